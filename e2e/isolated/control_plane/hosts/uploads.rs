//! The objects that `kubeadm init` leaves in a cluster.

use super::{
    Rack,
    client::{Client, retry},
};
use crate::harness::*;
use anyhow::Result;
use k8s_openapi::ByteString;
use std::{collections::BTreeMap, fs};

pub const DAEMON_SET: Kind = Kind {
    name: "DaemonSet",
    ..APPS_DEPLOYMENT
};
const CLUSTER_ROLE_BINDING: Kind = Kind {
    name: "ClusterRoleBinding",
    ..CLUSTER_ROLE
};
const ROLE: Kind = Kind {
    name: "Role",
    is_namespaced: true,
    ..CLUSTER_ROLE
};
const ROLE_BINDING: Kind = Kind {
    name: "RoleBinding",
    ..ROLE
};

/// Uploads the ClusterConfiguration, and what an admin and a joining server need.
pub async fn configuration(rack: &Rack, client: &Client, cluster: &str) -> Result<()> {
    let admins = binding("kubeadm:cluster-admins", "ClusterRole", "cluster-admin");
    create(client, CLUSTER_ROLE_BINDING, "", admins).await?;

    let config = json!({
        "metadata": {"name": "kubeadm-config"},
        "data": {"ClusterConfiguration": cluster},
    });
    create(client, CONFIG_MAP, "kube-system", config).await?;

    let role = "kubeadm:nodes-kubeadm-config";
    let rule = json!({
        "apiGroups": [""],
        "resources": ["configmaps"],
        "resourceNames": ["kubeadm-config"],
        "verbs": ["get"],
    });
    let readers = json!({"metadata": {"name": role}, "rules": [rule]});
    create(client, ROLE, "kube-system", readers).await?;
    let tokens = "system:bootstrappers:kubeadm:default-node-token";
    let tokens = binding(tokens, "Role", role);
    create(client, ROLE_BINDING, "kube-system", tokens).await?;

    let server = json!({
        "server": format!("https://{}", rack.endpoint()),
        "certificate-authority-data": ByteString(fs::read(rack.pki("ca.crt"))?),
    });
    let kubeconfig = json!({"clusters": [{"name": "", "cluster": server}]});
    let info = json!({
        "metadata": {"name": "cluster-info"},
        "data": {"kubeconfig": kubeconfig.to_string()},
    });
    create(client, CONFIG_MAP, "kube-public", info).await
}

/// Creates kube-proxy and CoreDNS. Nothing makes their Pods.
pub async fn addons(
    client: &Client,
    images: &BTreeMap<String, String>,
    skipped_phases: &[Value],
) -> Result<()> {
    for (kind, name) in [(DAEMON_SET, "kube-proxy"), (APPS_DEPLOYMENT, "coredns")] {
        let is_this = |phase: &Value| phase == "addon" || *phase == format!("addon/{name}");
        if skipped_phases.iter().any(is_this) {
            continue;
        }
        let labels = json!({"k8s-app": name});
        let spec = json!({
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": name, "image": images[name]}]},
            },
        });
        create(client, kind, "kube-system", object(kind, name, spec)).await?;
    }
    Ok(())
}

fn binding(group: &str, role_kind: &str, role: &str) -> Value {
    json!({
        "metadata": {"name": group},
        "subjects": [{"kind": "Group", "name": group}],
        "roleRef": {"kind": role_kind, "name": role},
    })
}

async fn create(client: &Client, kind: Kind, namespace: &str, object: Value) -> Result<()> {
    let url = kind.url(namespace);
    let what = format!("create the {} {}", kind.name, name(&object));
    retry(&what, || client.create(&url, &object)).await
}
