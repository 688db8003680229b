//! A cluster that an admin builds with kubeadm alone.

use super::hosts::{Host, Rack};
use crate::harness::*;
use slipway_provider::bootstrap::{ClusterInfo, Join, token};
use std::fs;

const V1BETA4: &str = "kubeadm.k8s.io/v1beta4";

/// Runs `kubeadm init`, which makes the CAs. The Node is named after the host.
pub async fn init(rack: &Rack, host: &Host) {
    let init = json!({
        "apiVersion": V1BETA4,
        "kind": "InitConfiguration",
        "nodeRegistration": {"name": host.name},
    });
    let cluster = json!({
        "apiVersion": V1BETA4,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{}", host.installed_version()),
        "controlPlaneEndpoint": rack.endpoint(),
        "networking": {"podSubnet": "10.1.0.0/16", "serviceSubnet": "10.2.0.0/16"},
    });
    fs::write(host.file("init.yaml"), format!("{init}\n---\n{cluster}\n")).unwrap();
    host.run(r#"kubeadm init --config "$PWD/init.yaml""#)
        .await
        .ok();
}

/// Copies the first member's keys to the host, and runs `kubeadm join`.
pub async fn join(rack: &Rack, first: &Host, host: &Host) -> Ran {
    fs::create_dir_all(host.pki("etcd")).unwrap();
    for key in ["ca", "etcd/ca", "front-proxy-ca", "sa"] {
        let public = if key == "sa" { "pub" } else { "crt" };
        for file in [format!("{key}.key"), format!("{key}.{public}")] {
            fs::copy(first.pki(&file), host.pki(&file)).unwrap();
        }
    }

    let client = rack.workload("kube-system").client;
    let machine = json!({"metadata": {"name": host.name}, "spec": {}});
    let join = Join {
        machine: &serde_json::from_value(machine).unwrap(),
        provider_id: "",
        settings: &Default::default(),
        cluster: &ClusterInfo::read(&client).await.unwrap(),
        token: &token::create_for_one_join(&client, &host.name)
            .await
            .unwrap(),
    };
    let as_member = json!({"controlPlane": {}, "nodeRegistration": {"taints": null}});
    let configuration = merged(join.configuration(None), as_member);
    fs::write(host.file("join.yaml"), configuration.to_string()).unwrap();
    host.run(r#"kubeadm join --config "$PWD/join.yaml""#).await
}
