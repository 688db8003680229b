//! A local cluster that gets `resource.k8s.io` from an aggregated server, which is a second
//! kube-apiserver. `docs/port.md` ports that API.

use slipway_framework::{
    testenv::{ControlPlane, GaveUp, wait_until},
    tokio::process::Command,
};

const GROUP: &str = "resource.k8s.io";
const VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];
/// The group's other kinds are switched off, to keep the tutorial short.
const OTHER_KINDS: [&str; 3] = ["deviceclasses", "resourceclaimtemplates", "resourceslices"];

/// Starts the cluster. Dropping the result stops it.
pub async fn start() -> anyhow::Result<ControlPlane> {
    let cluster = ControlPlane::builder()
        .kubernetes_version("1.34")
        .api_server_arg(format!("--runtime-config={GROUP}/v1=false"))
        .start()
        .await?;

    let mut served = Vec::new();
    for version in VERSIONS {
        served.push(format!("{GROUP}/{version}=true"));
        served.extend(OTHER_KINDS.map(|kind| format!("{GROUP}/{version}/{kind}=false")));
    }
    let served = format!("--runtime-config={}", served.join(","));
    let args = ["--etcd-prefix=/old", &served];
    let port = cluster.start_second_api_server(&args).await?;
    for version in VERSIONS {
        cluster.aggregate(GROUP, version, port).await?;
    }
    for version in VERSIONS {
        await_description(&cluster, version).await?;
    }
    Ok(cluster)
}

/// The cluster's discovery and OpenAPI documents get a version some seconds after it is served.
/// `kubectl explain` needs both.
async fn await_description(cluster: &ControlPlane, version: &str) -> Result<(), GaveUp> {
    let is_explained = async || {
        let mut kubectl = Command::from(cluster.kubectl());
        kubectl.args(["explain", "resourceclaims"]);
        kubectl.arg(format!("--api-version={GROUP}/{version}"));
        kubectl
            .output()
            .await
            .is_ok_and(|output| output.status.success())
    };
    wait_until("the API's documents", is_explained).await
}
