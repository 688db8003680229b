//! Puts a server on loopback behind a real APIService.

use crate::harness::*;

pub const API_SERVICE: Kind = Kind {
    api_version: "apiregistration.k8s.io/v1",
    name: "APIService",
    is_namespaced: false,
};

/// Returns once the cluster passes requests for this API version on to the port.
pub async fn register(site: &Site, api_version: &str, port: u16) {
    let (group, version) = api_version.split_once('/').unwrap();
    let aggregated = site.control_plane.aggregate(group, version, port);
    aggregated.await.unwrap();
}

/// The flags that give a migration the cluster's etcd. It must run in the control plane's folder.
pub fn etcd_flags(site: &Site) -> [String; 4] {
    [
        format!("--etcd-endpoints={}", site.control_plane.etcd_url()),
        "--etcd-cacert=etcd-ca.crt".to_owned(),
        "--etcd-cert=etcd.crt".to_owned(),
        "--etcd-key=etcd.key".to_owned(),
    ]
}
