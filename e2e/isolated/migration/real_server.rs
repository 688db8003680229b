//! A real aggregated server: a second kube-apiserver, which serves `resource.k8s.io` in place of the
//! cluster's own. It has real protobuf storage, defaults, rules and conversion.

use super::aggregation::register;
use crate::harness::*;
use slipway_testenv::{ControlPlane, free_port};

pub const RESOURCES: &str = "resource.k8s.io";
/// v1 and v1beta2 have one schema. At v1beta1 a claim's requests and a slice's devices have another.
pub const VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];

pub const DEVICE_CLASS: Kind = Kind {
    api_version: "resource.k8s.io/v1beta2",
    name: "DeviceClass",
    is_namespaced: false,
};
pub const CLAIM: Kind = Kind {
    name: "ResourceClaim",
    is_namespaced: true,
    ..DEVICE_CLASS
};
pub const TEMPLATE: Kind = Kind {
    name: "ResourceClaimTemplate",
    ..CLAIM
};
pub const SLICE: Kind = Kind {
    name: "ResourceSlice",
    ..DEVICE_CLASS
};
/// A claim at each of the [`VERSIONS`].
pub const CLAIMS: [Kind; 3] = [
    Kind {
        api_version: "resource.k8s.io/v1",
        ..CLAIM
    },
    CLAIM,
    Kind {
        api_version: "resource.k8s.io/v1beta1",
        ..CLAIM
    },
];
pub const KINDS: [Kind; 4] = [DEVICE_CLASS, CLAIM, TEMPLATE, SLICE];

/// Starts a cluster that gets `versions` of the group from a second API server. That one stores
/// protobuf under `/old` in the cluster's etcd, unless `old_server_args` say otherwise.
pub async fn start(versions: &[&str], cluster_args: &[&str], old_server_args: &[&str]) -> Site {
    let mut builder = ControlPlane::builder()
        .kubernetes_version("1.34")
        .api_server_arg(format!("--runtime-config={RESOURCES}/v1=false"));
    for arg in cluster_args {
        builder = builder.api_server_arg(arg);
    }
    let site = Site {
        control_plane: builder.start().await.unwrap(),
        webhook_port: free_port().unwrap(),
    };

    let enabled = VERSIONS.map(|version| format!("{RESOURCES}/{version}=true"));
    let enabled = format!("--runtime-config={}", enabled.join(","));
    let args = [&["--etcd-prefix=/old", &enabled], old_server_args].concat();
    let port = site
        .control_plane
        .start_second_api_server(&args)
        .await
        .unwrap();
    for version in versions {
        register(&site, &format!("{RESOURCES}/{version}"), port).await;
    }
    site
}

/// As [`start`], with all three versions and no kind but ResourceClaim.
pub async fn start_with_only_claims(cluster_args: &[&str], old_server_args: &[&str]) -> Site {
    let mut disabled = Vec::new();
    for version in VERSIONS {
        for kind in [DEVICE_CLASS, TEMPLATE, SLICE] {
            disabled.push(format!("{RESOURCES}/{version}/{}=false", kind.plural()));
        }
    }
    let disabled = format!("--runtime-config={}", disabled.join(","));
    start(
        &VERSIONS,
        cluster_args,
        &[&[disabled.as_str()], old_server_args].concat(),
    )
    .await
}

/// A CRD that keeps every field. It stores the first of the `versions`.
pub fn open_crd(kind: Kind, versions: &[&str]) -> Value {
    let (group, _) = kind.api_version.split_once('/').unwrap();
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let subresources = (kind == CLAIM).then(|| json!({"status": {}}));
    let entry = |version: &&str| {
        json!({
            "name": version,
            "served": true,
            "storage": *version == versions[0],
            "schema": {"openAPIV3Schema": schema},
            "subresources": subresources,
        })
    };
    json!({
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {
            "name": format!("{}.{group}", kind.plural()),
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group,
            "names": {"kind": kind.name, "plural": kind.plural()},
            "scope": if kind.is_namespaced { "Namespaced" } else { "Cluster" },
            "versions": versions.iter().map(entry).collect::<Value>(),
        },
    })
}

pub fn claim(name: &str) -> Value {
    let request = json!({"name": "a", "exactly": {"deviceClassName": "gpu"}});
    object(CLAIM, name, json!({"devices": {"requests": [request]}}))
}

pub fn claim_at_v1beta1(name: &str) -> Value {
    let request = json!({"name": "a", "deviceClassName": "gpu"});
    object(CLAIMS[2], name, json!({"devices": {"requests": [request]}}))
}
