//! What a running control plane offers. Set `SLIPWAY_KUBERNETES_VERSION` to try another version.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{self, Command},
    sync::LazyLock,
    thread,
};

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::{Api, api::PostParams};
use serde_json::{Value, json};
use slipway_testenv::{ControlPlane, Error};
use ureq::tls::{Certificate, ClientCert, PrivateKey, TlsConfig};

use crate::{procfs, wait_until};

/// The thread and the runtime that start it are gone before any test uses it.
static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
    let start = async {
        let plane = ControlPlane::start().await.unwrap();
        plane.start_controller_manager().await.unwrap();
        plane.start_controller_manager().await.unwrap();
        plane
    };
    thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(start))
        .join()
        .unwrap()
});

/// Stdout on success, and stderr on failure.
fn run(command: &mut Command, args: &str) -> Result<String, String> {
    let output = command.args(args.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

fn kubectl(args: &str) -> Result<String, String> {
    run(&mut PLANE.kubectl(), args)
}

fn servers(plane: &ControlPlane) -> Vec<u32> {
    procfs::children(process::id())
        .into_iter()
        .filter(|pid| procfs::logs_into(*pid, plane.dir()))
        .collect()
}

#[tokio::test]
async fn the_client_and_kubectl_reach_the_same_server() {
    let client = PLANE.client().unwrap();
    let version = client.apiserver_version().await.unwrap();
    assert!(
        version
            .git_version
            .starts_with(&format!("v1.{}.", PLANE.minor_version()))
    );

    kubectl("create configmap greeting").unwrap();
    Api::<ConfigMap>::default_namespaced(client)
        .get("greeting")
        .await
        .unwrap();

    // Unlike `create`, `get` needs discovery, which kubectl caches.
    kubectl("get configmap greeting").unwrap();
    assert!(PLANE.dir().join(".kube/cache").is_dir());
}

#[test]
fn a_client_needs_a_runtime() {
    assert!(matches!(PLANE.client(), Err(Error::Client(reason)) if reason.contains("runtime")));
}

#[test]
fn every_port_is_on_loopback() {
    let servers = servers(&PLANE);
    assert_eq!(servers.len(), 3);
    let addresses: Vec<_> = servers
        .into_iter()
        .flat_map(procfs::listening_addresses)
        .collect();
    assert_eq!(
        addresses.len(),
        3,
        "two for etcd, one for the API server: {addresses:?}"
    );
    assert!(
        addresses
            .iter()
            .all(|address| address.starts_with("0100007F:")),
        "{addresses:?}"
    );
}

#[test]
fn etcd_answers_only_to_its_own_certificate() {
    let read = |name: &str| fs::read(PLANE.dir().join(name)).unwrap();
    let get_version = |port: u16, identity: Option<&str>| {
        let client_cert = identity.map(|name| {
            let certificate = Certificate::from_pem(&read(&format!("{name}.crt"))).unwrap();
            ClientCert::new_with_certs(
                &[certificate],
                PrivateKey::from_pem(&read(&format!("{name}.key"))).unwrap(),
            )
        });
        #[expect(
            deprecated,
            reason = "ring has no post-quantum algorithms, but the workspace uses it throughout"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs([Certificate::from_pem(&read("etcd-ca.crt")).unwrap()].into())
            .client_cert(client_cert);
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .build()
            .new_agent();
        agent
            .get(format!("https://127.0.0.1:{port}/version"))
            .call()
    };
    let rejections = || {
        String::from_utf8(read("etcd.log"))
            .unwrap()
            .matches("tls: ")
            .count()
    };

    let etcd = servers(&PLANE)
        .into_iter()
        .find(|pid| procfs::logs_into(*pid, &PLANE.dir().join("etcd.log")));
    let addresses = procfs::listening_addresses(etcd.unwrap());
    assert_eq!(addresses.len(), 2);
    for address in addresses {
        let port = u16::from_str_radix(address.split_once(':').unwrap().1, 16).unwrap();
        get_version(port, Some("etcd")).unwrap();
        for identity in [None, Some("kube-apiserver")] {
            // The client may see a reset before the TLS alert, so the reason is taken from etcd's
            // log.
            let before = rejections();
            get_version(port, identity).unwrap_err();
            wait_until("etcd logs a rejected handshake", || rejections() > before);
        }
    }
}

#[test]
fn the_kubeconfig_is_private_and_self_contained() {
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(PLANE.dir()), mode(PLANE.kubeconfig())),
        (0o700, 0o600)
    );

    let elsewhere = tempfile::NamedTempFile::new().unwrap();
    fs::copy(PLANE.kubeconfig(), &elsewhere).unwrap();
    assert!(
        !fs::read_to_string(&elsewhere)
            .unwrap()
            .contains(PLANE.dir().to_str().unwrap())
    );
    run(
        PLANE.kubectl().env("KUBECONFIG", elsewhere.path()),
        "get namespace default",
    )
    .unwrap();
}

#[tokio::test]
async fn a_service_account_has_only_the_rights_bound_to_it_or_its_groups() {
    kubectl("create namespace rights").unwrap();
    let kubeconfig = PLANE
        .service_account_kubeconfig("rights", "robot")
        .await
        .unwrap();
    for (resource, subject) in [
        ("pods", "--serviceaccount=rights:robot"),
        ("services", "--group=system:serviceaccounts"),
        ("secrets", "--group=system:serviceaccounts:rights"),
    ] {
        let list = || {
            run(
                PLANE.kubectl().arg("--kubeconfig").arg(&kubeconfig),
                &format!("get {resource}"),
            )
        };
        let refusal = list().unwrap_err();
        assert!(
            refusal.contains(r#"User "system:serviceaccount:rights:robot" cannot list"#),
            "{refusal}"
        );

        kubectl(&format!(
            "-n rights create role {resource} --verb=list --resource={resource}"
        ))
        .unwrap();
        kubectl(&format!(
            "-n rights create rolebinding {resource} --role={resource} {subject}"
        ))
        .unwrap();
        wait_until("the binding applies", || list().is_ok());
    }
}

#[tokio::test]
async fn service_account_tokens_authenticate() {
    let client = PLANE.client().unwrap();
    let request =
        json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {} });
    let accounts = Api::<ServiceAccount>::default_namespaced(client.clone());
    let issued: Value = accounts
        .create_subresource("token", "default", &PostParams::default(), &request)
        .await
        .unwrap();

    let review = json!({ "spec": { "token": issued["status"]["token"] } });
    let post = http::Request::post("/apis/authentication.k8s.io/v1/tokenreviews")
        .body(review.to_string().into());
    let review: Value = client.request(post.unwrap()).await.unwrap();
    assert_eq!(
        review["status"]["user"]["username"],
        "system:serviceaccount:default:default"
    );
}

#[test]
fn the_aggregation_layer_is_configured() {
    wait_until("the front proxy's CA is published", || {
        let published =
            kubectl("-n kube-system get configmap extension-apiserver-authentication -o yaml");
        published.is_ok_and(|yaml| {
            yaml.contains("requestheader-client-ca-file") && yaml.contains("front-proxy-client")
        })
    });
}

#[test]
fn the_controllers_collect_garbage_and_aggregate_roles() {
    let orphan = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "orphan",
            "ownerReferences": [{ "apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0" }],
        },
    });
    let manifest = PLANE.dir().join("orphan.json");
    fs::write(&manifest, orphan.to_string()).unwrap();
    run(
        PLANE.kubectl().current_dir(PLANE.dir()),
        "create --validate=false -f orphan.json",
    )
    .unwrap();
    wait_until("the orphan is gone", || {
        kubectl("get configmap orphan").is_err_and(|error| error.contains("NotFound"))
    });
    wait_until("`view` has rules", || {
        kubectl("get clusterrole view -o yaml")
            .unwrap()
            .contains("configmaps")
    });
}

#[tokio::test]
async fn drop_stops_the_servers_and_removes_the_folder() {
    // Spawned, which shows that the future is `Send`.
    let plane = tokio::spawn(ControlPlane::start()).await.unwrap().unwrap();
    let servers = servers(&plane);
    let dir = plane.dir().to_owned();
    assert_eq!(servers.len(), 2);
    drop(plane);
    assert!(!servers.into_iter().any(procfs::is_alive));
    assert!(!dir.exists());
}

#[tokio::test]
async fn a_server_that_dies_is_reported_with_its_log() {
    let error = ControlPlane::builder()
        .api_server_arg("--no-such-flag")
        .start()
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("kube-apiserver ended") && error.contains("unknown flag: --no-such-flag"),
        "{error}"
    );
}
