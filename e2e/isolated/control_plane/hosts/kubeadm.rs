//! The stand-in for kubeadm. It takes the real one's steps, in the same order.
//!
//! It leaves out what would hide a fault of Slipway's: `reset` does not remove the host from etcd,
//! and `upgrade node` does not update the add-ons.

use super::{
    Call, Host, MINOR, Rack, api_server,
    client::{Client, retry},
    etcd,
    host::PKI,
    kubelet::{NODES, PODS},
    manifests::{self, API_COMPONENTS, parse_one},
    real_kubeadm::{self, RealKubeadm, document},
    uploads,
};
use crate::harness::*;
use anyhow::{Context, Result, bail, ensure};
use slipway_provider::bootstrap::{parse_version, sha256};
use std::{collections::BTreeMap, fs, io::Cursor, sync::Arc};
use x509_parser::pem::Pem;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config";
/// The tag that kubeadm 1.33 installs.
const OLD_COREDNS: &str = "v1.12.0";

/// A way for a member's join to go wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinFault {
    /// The learner is added, and the kubelet never starts. So there is no Node, and kubeadm fails.
    NeverStarts,
    /// The learner is added and the Node registers, but etcd does not start while `etcd` is held.
    /// Call `hold("etcd")` first.
    Stalls,
    /// kubeadm succeeds and the Pods are ready, but the member is still a learner.
    StaysLearner,
    /// kubeadm succeeds, the Pods are ready and the member votes, but it hears no peer any more.
    FallsBehind,
}

pub async fn run(rack: &Rack, host: &Host, arguments: &[&str]) -> Result<()> {
    let command = *arguments.first().context("there is no command")?;
    let members = rack.members().await;
    let url = etcd::peer_url(host);
    rack.calls.lock().unwrap().push(Call {
        host: host.name.clone(),
        command: command.to_owned(),
        was_member: members.iter().any(|member| member.peer_url == url),
        voters: members.iter().filter(|member| !member.is_learner).count(),
    });
    rack.await_release(command).await;

    match arguments {
        ["init", "--config", file] | ["init", "--config", file, "--skip-token-print"] => {
            init(rack, host, file).await
        }
        ["join", "--config", file] => join(rack, host, file).await,
        ["upgrade", "node", ..] => upgrade(rack, host).await,
        ["certs", "renew", "all"] => {
            let cluster = &read_cluster_configuration(&admin(rack)?).await?;
            RealKubeadm {
                rack,
                host,
                cluster,
            }
            .renew()
            .await
        }
        ["reset", "--force", ..] => reset(rack, host),
        _ => bail!("the stand-in does not know this command"),
    }
}

async fn init(rack: &Rack, host: &Host, file: &str) -> Result<()> {
    ensure!(!rack.has_cluster(), "these hosts have a cluster already");
    let init = document(file, "InitConfiguration")?;
    let cluster = &document(file, "ClusterConfiguration")?;
    require_endpoint(rack, &cluster["controlPlaneEndpoint"])?;
    let defaulted = RealKubeadm {
        rack,
        host,
        cluster,
    }
    .defaulted()
    .await?;
    real_kubeadm::validate(rack, file).await?;
    preflight(host, cluster)?;

    let cluster = &parse_one(&defaulted)?;
    let real = RealKubeadm {
        rack,
        host,
        cluster,
    };
    real.issue().await?;
    let mut images = real.images().await?;
    write_api_manifests(host, cluster, &images)?;
    let registration = &init["nodeRegistration"];
    let flags = etcd::flags(host, text(&registration["name"]), &[]);
    manifests::write(host, "etcd", &images, &flags)?;
    start_kubelet(host, registration)?;
    host.state().can_serve = true;

    retry("reach etcd", || async {
        ensure!(host.is_serving(), "it does not answer");
        Ok(())
    })
    .await?;
    let client = api_server::start(rack, host, cluster).await?;
    host.state().looks_ready = true;
    uploads::configuration(rack, &client, &defaulted).await?;
    mark_control_plane(&client, registration).await?;

    if minor(&host.installed_version())? < MINOR.into() {
        let (name, _) = images["coredns"].rsplit_once(':').context("no tag")?;
        let old = format!("{name}:{OLD_COREDNS}");
        images.insert("coredns".to_owned(), old);
    }
    uploads::addons(&client, &images, items(&init["skipPhases"])).await
}

async fn join(rack: &Rack, host: &Host, file: &str) -> Result<()> {
    let join = document(file, "JoinConfiguration")?;
    real_kubeadm::validate(rack, file).await?;
    let cluster = &discover(rack, &join["discovery"]["bootstrapToken"]).await?;
    let registration = &join["nodeRegistration"];
    if join["controlPlane"].is_null() {
        return start_kubelet(host, registration);
    }

    preflight(host, cluster)?;
    real_kubeadm::require_shared_files(host)?;
    let real = RealKubeadm {
        rack,
        host,
        cluster,
    };
    real.issue().await?;
    let images = real.images().await?;
    write_api_manifests(host, cluster, &images)?;

    let fault = rack.faults.lock().unwrap().pop_front();
    let (learner, others) = etcd::add_learner(rack, host).await?;
    ensure!(
        fault != Some(JoinFault::NeverStarts),
        "the kubelet did not start"
    );
    start_kubelet(host, registration)?;
    if fault == Some(JoinFault::Stalls) {
        rack.await_release("etcd").await;
    }
    let flags = etcd::flags(host, text(&registration["name"]), &others);
    manifests::write(host, "etcd", &images, &flags)?;
    retry("reach etcd", || etcd::status(host)).await?;

    if fault != Some(JoinFault::StaysLearner) {
        etcd::promote(rack, &learner).await?;
        retry("see the promotion", || async {
            ensure!(etcd::status(host).await?["isLearner"] != true, "not yet");
            Ok(())
        })
        .await?;
    }
    match fault {
        Some(JoinFault::FallsBehind) => etcd::isolate(rack, host).await?,
        Some(JoinFault::StaysLearner) => {}
        _ => host.state().can_serve = true,
    }
    host.state().looks_ready = true;
    mark_control_plane(&admin(rack)?, registration).await
}

async fn upgrade(rack: &Rack, host: &Host) -> Result<()> {
    let client = admin(rack)?;
    let cluster = &read_cluster_configuration(&client).await?;
    check_version(host, cluster)?;
    let real = RealKubeadm {
        rack,
        host,
        cluster,
    };
    let images = real.images().await?;
    real.renew().await?;

    let flags = manifests::flags(&host.read(&manifests::path("etcd")))?;
    manifests::write(host, "etcd", &images, &flags)?;
    write_api_manifests(host, cluster, &images)?;
    host.service_cuts.send_replace(());

    let node = host.node_name().context("the host has no Node")?;
    for component in API_COMPONENTS.into_iter().chain(["etcd"]) {
        let url = format!("{PODS}/{component}-{node}");
        retry("see the new Pod", || async {
            let pod = client.get(&url).await?;
            let is_new = pod["spec"]["containers"][0]["image"] == images[component];
            ensure!(is_new && is_ready(&pod), "{component} is not ready");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

fn reset(rack: &Rack, host: &Host) -> Result<()> {
    host.stop_etcd();
    *host.state() = Default::default();
    for folder in ["etc/kubernetes", "var/lib/etcd"] {
        fs::remove_dir_all(host.file(folder)).ok();
    }
    for folder in ["etc/kubernetes/manifests", PKI] {
        fs::create_dir_all(host.file(folder))?;
    }

    let has_data = |host: &Arc<Host>| host.file("var/lib/etcd").exists();
    if !rack.all().iter().any(has_data) {
        rack.api_server.lock().unwrap().take();
    }
    Ok(())
}

fn preflight(host: &Host, cluster: &Value) -> Result<()> {
    for file in [
        "etc/kubernetes/kubelet.conf",
        "var/lib/etcd/member",
        &manifests::path("kube-apiserver"),
    ] {
        ensure!(!host.file(file).exists(), "{file} already exists");
    }
    std::net::TcpListener::bind((host.address, etcd::CLIENT_PORT))
        .context("the port 2379 is in use")?;
    check_version(host, cluster)
}

fn check_version(host: &Host, cluster: &Value) -> Result<()> {
    let installed = host.installed_version();
    let wanted = text(&cluster["kubernetesVersion"]);
    ensure!(
        (minor(wanted)?..=minor(wanted)? + 1).contains(&minor(&installed)?),
        "kubeadm {installed} cannot run Kubernetes {wanted}"
    );
    Ok(())
}

fn minor(version: &str) -> Result<u64> {
    Ok(parse_version(version).context("no version")?.minor)
}

/// The stand-in talks to no other address than its own rack's.
fn require_endpoint(rack: &Rack, endpoint: &Value) -> Result<()> {
    let expected = rack.endpoint().to_string();
    ensure!(*endpoint == expected, "{endpoint} is not {expected}");
    Ok(())
}

/// Checks the CA's hash, and reads the ClusterConfiguration with the token.
async fn discover(rack: &Rack, discovery: &Value) -> Result<Value> {
    require_endpoint(rack, &discovery["apiServerEndpoint"])?;
    let (pem, _) = Pem::read(Cursor::new(fs::read(rack.pki("ca.crt"))?))?;
    let hash = format!("sha256:{}", sha256(pem.parse_x509()?.public_key().raw));
    let hashes = items(&discovery["caCertHashes"]);
    ensure!(hashes.contains(&json!(hash)), "the CA is not pinned");

    let user = json!({"token": discovery["token"]});
    let client = Client::new(rack.endpoint(), &rack.pki("ca.crt"), user)?;
    read_cluster_configuration(&client).await
}

async fn read_cluster_configuration(client: &Client) -> Result<Value> {
    let config = retry("read kubeadm-config", || client.get(KUBEADM_CONFIG)).await?;
    parse_one(text(&config["data"]["ClusterConfiguration"]))
}

fn admin(rack: &Rack) -> Result<Client> {
    rack.client().context("there is no cluster")
}

fn write_api_manifests(
    host: &Host,
    cluster: &Value,
    images: &BTreeMap<String, String>,
) -> Result<()> {
    let fields = ["apiServer", "controllerManager", "scheduler"];
    for (component, field) in API_COMPONENTS.into_iter().zip(fields) {
        let flag = |extra: &Value| format!("--{}={}", text(&extra["name"]), text(&extra["value"]));
        let flags: Vec<String> = items(&cluster[field]["extraArgs"])
            .iter()
            .map(flag)
            .collect();
        manifests::write(host, component, images, &flags)?;
    }
    Ok(())
}

fn start_kubelet(host: &Host, registration: &Value) -> Result<()> {
    ensure!(registration["name"].is_string(), "the Node has no name");
    let credentials = host.file("etc/kubernetes/kubelet.conf");
    fs::File::options()
        .create(true)
        .append(true)
        .open(credentials)?;
    let mut state = host.state();
    state.kubelet_version = host.installed_version();
    state.registration = Some(registration.clone());
    Ok(())
}

async fn mark_control_plane(client: &Client, registration: &Value) -> Result<()> {
    let mut patch = json!({"metadata": {"labels": {CONTROL_PLANE: ""}}});
    // kubeadm adds its taint only if the configuration has no list of taints, even an empty one.
    if registration["taints"].is_null() {
        patch["spec"] = json!({"taints": [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]});
    }
    let url = format!("{NODES}/{}", text(&registration["name"]));
    retry("label the Node", || client.patch(&url, &patch)).await?;
    Ok(())
}
