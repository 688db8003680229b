//! Reaching a cluster as kubectl does. These tests use `0.0.0.0`, which leads to loopback but,
//! unlike loopback, is not exempt from proxies.

use super::*;
use slipway_testenv::{ControlPlane, Process, free_port};

const DEAD_PROXY: &str = "http://127.0.0.1:1";
const VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];

fn edited(site: &Site, cluster: Value, user: Value) -> Value {
    let mut kubeconfig = kubeconfig_of(site);
    json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &cluster);
    json_patch::merge(&mut kubeconfig["users"][0]["user"], &user);
    kubeconfig
}

fn off_loopback(site: &Site, proxy_url: Option<&str>) -> Value {
    let server = text(&kubeconfig_of(site)["clusters"][0]["cluster"]["server"])
        .replace("127.0.0.1", "0.0.0.0");
    edited(
        site,
        json!({"server": server, "tls-server-name": "127.0.0.1", "proxy-url": proxy_url}),
        json!({}),
    )
}

/// Makes a dry run with `command`, which succeeds only if it can reach the server.
async fn attempt(mut command: Command, kubeconfig: &str, environment: &[(&str, &str)]) -> Ran {
    for variable in VARIABLES {
        command.env_remove(variable);
    }
    command
        .args(["apply", "--dry-run=server", "-f", "-"])
        .env("KUBECONFIG", kubeconfig)
        .envs(environment.iter().copied());
    run_with_input(command, &named(CONFIG_MAP, "a", json!({})).to_string()).await
}

struct Proxies {
    http: String,
    socks: String,
    _processes: [Process; 2],
}

async fn start_proxies(folder: &Path) -> Proxies {
    let http = free_port().unwrap();
    let socks = free_port().unwrap();
    let config = write(
        folder,
        "tinyproxy.conf",
        format!("Listen 127.0.0.1\nPort {http}\nTimeout 60\nBasicAuth me secret\n"),
    );
    let processes = [
        Process::spawn(
            tool("tinyproxy", &["-d", "-c", &config]),
            &folder.join("http.log"),
        )
        .unwrap(),
        Process::spawn(
            tool("microsocks", &["-i", "127.0.0.1", "-p", &socks.to_string()]),
            &folder.join("socks.log"),
        )
        .unwrap(),
    ];
    await_listening(http).await;
    await_listening(socks).await;
    Proxies {
        http: format!("http://me:secret@127.0.0.1:{http}"),
        socks: format!("socks5://127.0.0.1:{socks}"),
        _processes: processes,
    }
}

#[tokio::test]
async fn a_command_connects_exactly_where_kubectl_does() {
    let site = Site::shared().await;
    let folder = tempfile::tempdir().unwrap();
    let proxies = start_proxies(folder.path()).await;
    let file = |name: &str, kubeconfig: Value| write(folder.path(), name, kubeconfig);
    let local = file("local", kubeconfig_of(site));
    let remote = file("remote", off_loopback(site, None));
    let by_http = file("http", off_loopback(site, Some(&proxies.http)));
    let by_socks = file("socks", off_loopback(site, Some(&proxies.socks)));
    let by_dead = file("dead", off_loopback(site, Some(DEAD_PROXY)));
    let list = format!(
        "/nonexistent:{}::{local}",
        file("empty", json!({"current-context": ""}))
    );
    let wrong_password = proxies.http.replace("secret", "wrong");
    for (kubeconfig, environment, connects) in [
        (&local, vec![("HTTPS_PROXY", DEAD_PROXY)], true),
        (&remote, vec![("HTTPS_PROXY", DEAD_PROXY)], false),
        (
            &remote,
            vec![
                ("HTTPS_PROXY", DEAD_PROXY),
                ("NO_PROXY", ",example.com, 0.0.0.0/8,"),
            ],
            true,
        ),
        (
            &remote,
            vec![("https_proxy", proxies.http.trim_start_matches("http://"))],
            true,
        ),
        (&remote, vec![("HTTPS_PROXY", &wrong_password)], false),
        (&remote, vec![("HTTPS_PROXY", &proxies.socks)], true),
        (&by_http, vec![("HTTPS_PROXY", DEAD_PROXY)], true),
        (&by_socks, vec![], true),
        (&by_dead, vec![("NO_PROXY", "*")], false),
        (&list, vec![], true),
    ] {
        let mut kubectl = Command::new(site.control_plane.kubectl_path());
        kubectl.arg("--cache-dir").arg(folder.path().join("cache"));
        for command in [kubectl, slipway(&[])] {
            let description = format!("{command:?} with {kubeconfig} and {environment:?}");
            let ran = attempt(command, kubeconfig, &environment).await;
            assert_eq!(ran.code == 0, connects, "{description}: {ran:?}");
        }
    }
}

#[tokio::test]
async fn a_certificate_that_rustls_cannot_take_is_named_with_its_cure() {
    let site = Site::shared().await;
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut openssl = tool("openssl", &arguments.split(' ').collect::<Vec<_>>());
        openssl.current_dir(folder.path());
        openssl
    };
    for arguments in [
        "req -x509 -newkey rsa:2048 -nodes -keyout key -out ca -subj /CN=ca -addext \
         subjectAltName=IP:127.0.0.1",
        "req -new -key key -out request -subj /CN=me",
        "x509 -req -in request -CA ca -CAkey key -out v1",
    ] {
        run(openssl(arguments)).await.ok();
    }
    let port = free_port().unwrap();
    let server = openssl(&format!(
        "s_server -www -accept 127.0.0.1:{port} -cert ca -key key"
    ));
    let _server = Process::spawn(server, &folder.path().join("log")).unwrap();
    await_listening(port).await;

    let trusting =
        |path: &Path| json!({"certificate-authority-data": null, "certificate-authority": path});
    let own_ca = merged(
        trusting(Path::new("ca")),
        json!({"server": format!("https://127.0.0.1:{port}")}),
    );
    let old = json!({
        "client-certificate-data": null,
        "client-key-data": null,
        "client-certificate": "v1",
        "client-key": "key",
    });
    for (cluster, user, reason) in [
        (
            json!({}),
            old,
            "is an X.509 v1 certificate, which rustls cannot use; sign the same key again",
        ),
        (
            trusting(&site.control_plane.dir().join("kube-apiserver.crt")),
            json!({}),
            "put in the certificate of the CA",
        ),
        (own_ca, json!({}), "issue it one with CA:FALSE"),
        (
            json!({"server": "127.0.0.1:6443"}),
            json!({}),
            "must be a URL with a scheme",
        ),
    ] {
        attempt(
            slipway(&[]),
            &write(folder.path(), "kubeconfig", edited(site, cluster, user)),
            &[],
        )
        .await
        .fails(1, reason);
    }
    for (token, expected) in [
        ("a\nb", "the credential plugin's token has a line break"),
        ("unknown", "Unauthorized"),
    ] {
        let version = "client.authentication.k8s.io/v1";
        let answer =
            json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
        let exec = json!({
            "apiVersion": version,
            "command": "cat",
            "args": [write(folder.path(), "answer", answer)],
        });
        let user = json!({"client-certificate-data": null, "client-key-data": null, "exec": exec});
        let kubeconfig = write(folder.path(), "kubeconfig", edited(site, json!({}), user));
        assert!(
            !attempt(slipway(&[]), &kubeconfig, &[])
                .await
                .fails(1, expected)
                .stderr
                .contains("panicked")
        );
    }
    let damaged = write(
        folder.path(),
        "kubeconfig",
        "users:\n- user: {token: hunter2, [\n",
    );
    assert!(
        !attempt(slipway(&[]), &damaged, &[])
            .await
            .fails(1, "is not a kubeconfig: see line")
            .stderr
            .contains("hunter2")
    );
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn the_manager_reaches_its_own_cluster_and_a_workload_cluster_through_proxies() {
        let site = Site::bare().await;
        let folder = site.control_plane.dir();
        let proxies = start_proxies(folder).await;
        site.install().await.ok();
        let own = write(folder, "by-proxy", off_loopback(&site, Some(&proxies.http)));
        let _manager = site.manager(&[&format!("--kubeconfig={own}")]).await;
        site.await_webhooks().await;

        let space = site.space().await;
        add_cluster(&space, "socks", off_loopback(&site, Some(&proxies.socks))).await;
        add_cluster(&space, "dead", off_loopback(&site, Some(DEAD_PROXY))).await;
        space
            .await_reason(CLUSTER, "socks", "WorkloadReachable", "Connected")
            .await;
        space
            .await_reason(CLUSTER, "dead", "WorkloadReachable", "WorkloadUnreachable")
            .await;
        for (name, cluster, user, reason) in [
            (
                "bare",
                json!({"server": "127.0.0.1:1"}),
                json!({}),
                "must be a URL with a scheme",
            ),
            (
                "token",
                json!({}),
                json!({"token": "a\nb"}),
                "token has a line break",
            ),
            (
                "oidc",
                json!({}),
                json!({"auth-provider": {"name": "oidc"}}),
                "it uses auth-provider",
            ),
        ] {
            add_cluster(&space, name, edited(&site, cluster, user)).await;
            let cluster = space
                .await_reason(CLUSTER, name, "WorkloadReachable", "WorkloadUnreachable")
                .await;
            assert!(
                text(&condition(&cluster, "Ready")["message"]).contains(reason),
                "{cluster}"
            );
        }
    }

    #[tokio::test]
    async fn an_expired_oidc_token_is_refreshed() {
        // The claims are `{"exp":99999999999}`. The API server knows the token from a file, and so
        // needs no issuer.
        const FRESH: &str = "e30.eyJleHAiOjk5OTk5OTk5OTk5fQ.c2ln";
        let folder = tempfile::tempdir().unwrap();
        let tokens = write(
            folder.path(),
            "tokens",
            format!("{FRESH},me,1,system:masters\n"),
        );
        let builder = ControlPlane::builder().api_server_arg(format!("--token-auth-file={tokens}"));
        let site = Site {
            control_plane: builder.start().await.unwrap(),
            webhook_port: 0,
        };
        let (port, certificate) = serve_https(|head, _| {
            let host = head
                .lines()
                .find_map(|line| line.strip_prefix("host: "))
                .unwrap();
            (
                200,
                json!({"token_endpoint": format!("https://{host}/token"), "id_token": FRESH}),
            )
        })
        .await;
        let issuer = format!("https://127.0.0.1:{port}/");
        let config = json!({
            "idp-issuer-url": issuer,
            "client-id": "a",
            "refresh-token": "r",
            "id-token": "e30.eyJleHAiOjF9.c2ln",
        });
        let user = json!({
            "client-certificate-data": null,
            "client-key-data": null,
            "auth-provider": {"name": "oidc", "config": config},
        });
        let kubeconfig = write(folder.path(), "kubeconfig", edited(&site, json!({}), user));

        attempt(slipway(&[]), &kubeconfig, &[])
            .await
            .fails(1, "name that in SSL_CERT_FILE");
        attempt(
            slipway(&[]),
            &kubeconfig,
            &[("SSL_CERT_FILE", &write(folder.path(), "ca", certificate))],
        )
        .await
        .ok();
    }
}
