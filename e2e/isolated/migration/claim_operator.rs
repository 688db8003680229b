//! An operator for the real server's group, which converts claims between its three versions.

use super::real_server::RESOURCES;
use crate::harness::Site;
use slipway_framework::prelude::*;
use slipway_migrate::{Console, Destination, EtcdOptions, Migration, Options, Risk};
use slipway_operator::{Installation, ManagerOptions, kubeconfig};
use std::{future::pending, path::Path, time::Duration};

macro_rules! claim_at {
    ($module:ident, $version:literal, $request:ident) => {
        mod $module {
            use schemars::JsonSchema;
            use serde::{Deserialize, Serialize};
            use slipway_framework::prelude::*;

            #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
            #[kube(group = "resource.k8s.io", version = $version, kind = "ResourceClaim")]
            #[kube(namespaced, status = "ClaimStatus")]
            #[kube(annotation("api-approved.kubernetes.io", "unapproved, for a test"))]
            pub struct ClaimSpec {
                pub devices: Option<Devices>,
            }

            #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
            pub struct Devices {
                pub requests: Option<Vec<super::$request>>,
            }

            #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
            pub struct ClaimStatus {}
        }
    };
}

claim_at!(v1, "v1", Request);
claim_at!(v1beta2, "v1beta2", Request);
claim_at!(v1beta1, "v1beta1", FlatRequest);

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct Request {
    name: String,
    exactly: Option<ExactRequest>,
}

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExactRequest {
    device_class_name: Option<String>,
    allocation_mode: Option<String>,
    count: Option<i64>,
}

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlatRequest {
    name: String,
    device_class_name: Option<String>,
    allocation_mode: Option<String>,
    count: Option<i64>,
}

pub fn operator() -> Operator {
    let mut nesting = Conversion::new();
    for field in ["deviceClassName", "allocationMode", "count"] {
        nesting = nesting.moved(
            format!("spec.devices.requests[*].{field}"),
            format!("spec.devices.requests[*].exactly.{field}"),
        );
    }
    let kind = Kind::stored_as::<v1::ResourceClaim>()
        .also_serves::<v1beta2::ResourceClaim>(Conversion::new())
        .also_serves::<v1beta1::ResourceClaim>(nesting)
        .build();
    Operator::new("claims").register(Registration::new(kind))
}

fn config(path: &Path) -> kube::Config {
    kubeconfig::config(kubeconfig::read(&[path.to_owned()]).unwrap(), None).unwrap()
}

pub fn destination(site: &Site) -> Destination {
    let url = format!("https://127.0.0.1:{}", site.webhook_port);
    let installation = Installation::at_url(&operator().default_namespace(), &url).unwrap();
    Destination::operator(operator(), installation)
}

/// Runs the operator's manager until the test ends.
pub async fn start_manager(site: &Site) {
    let operator = operator();
    let namespace = operator.default_namespace();
    let account = operator.manager_name();
    let path = site
        .control_plane
        .service_account_kubeconfig(&namespace, &account);
    let config = config(&path.await.unwrap());

    let mut options = ManagerOptions::default();
    options.webhook_bind_address = format!("127.0.0.1:{}", site.webhook_port);
    options.metrics_bind_address = None;
    options.health_probe_bind_address = None;
    options.leader_elect = false;
    tokio::spawn(operator.run(config, options, pending()));
}

/// A migration of the group through the cluster's etcd, which asks nothing.
pub fn migration(site: &Site) -> Migration {
    let folder = site.control_plane.dir();
    let mut etcd = EtcdOptions::new([site.control_plane.etcd_url()]);
    etcd.cacert = Some(folder.join("etcd-ca.crt"));
    etcd.cert = Some(folder.join("etcd.crt"));
    etcd.key = Some(folder.join("etcd.key"));

    let mut options = Options::default();
    options.etcd = Some(etcd);
    options.accept.insert(Risk::Finalizers);
    options.backup = Some(folder.join("claims.json"));
    options.quiet_period = Duration::from_secs(2);
    let config = config(site.control_plane.kubeconfig());
    Migration::new(config, RESOURCES, options, Unattended).unwrap()
}

struct Unattended;

impl Console for Unattended {
    fn progress(&self, line: &str) {
        eprintln!("{line}");
    }

    fn confirm(&self, _question: &str) -> bool {
        true
    }
}
