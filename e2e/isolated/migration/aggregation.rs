//! Puts a server on loopback behind a real APIService.

use crate::harness::*;

pub const API_SERVICE: Kind = Kind {
    api_version: "apiregistration.k8s.io/v1",
    name: "APIService",
    is_namespaced: false,
};

/// Returns once the cluster passes requests for this API version on to the port.
pub async fn register(site: &Site, api_version: &str, port: u16) {
    let space = site.space_named("default");
    let service = Kind {
        name: "Service",
        ..SECRET
    };
    let (group, version) = api_version.split_once('/').unwrap();
    let api_service = format!("{version}.{group}");
    let name = group.replace('.', "-");
    // All versions of a group share one Service.
    if space.get(service, &name).await.is_null() {
        let spec = json!({"type": "ExternalName", "externalName": "localhost"});
        space
            .create(service, &object(service, &name, spec))
            .await
            .ok();
    }
    let spec = json!({
        "group": group, "version": version, "groupPriorityMinimum": 2000, "versionPriority": 10,
        "service": {"namespace": "default", "name": name, "port": port},
        "insecureSkipTLSVerify": true,
    });
    space
        .create(API_SERVICE, &object(API_SERVICE, &api_service, spec))
        .await
        .ok();
    let is_available =
        |api_service: &Value| condition(api_service, "Available")["status"] == "True";
    space
        .await_object(API_SERVICE, &api_service, "available", is_available)
        .await;
    // The aggregator sets up the route separately from the Available condition, and may do so
    // later.
    let discovery = || {
        http::Request::get(format!("/apis/{group}/{version}"))
            .body(Vec::new())
            .unwrap()
    };
    until(
        "the route to the old server",
        async || space.client.request_text(discovery()).await,
        Result::is_ok,
    )
    .await
    .unwrap();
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
