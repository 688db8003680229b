//! The switch between the old server and the CRDs.
//!
//! The APIService is changed in place. Deleting it would leave a gap, and lose to the API server's own registration.

use crate::{
    Error, Migration,
    api::escaped,
    object::{items, name},
};
use serde_json::{Value, json};

pub(crate) const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
/// With less, kubectl would prefer the version that has only half-made copies.
const ABOVE_CRDS: i64 = 200;
const OF_CRDS: i64 = 100;

fn url(api_service: &Value) -> String {
    format!("{API_SERVICES}/{}", escaped(name(api_service)))
}

impl Migration {
    /// Lets the old server answer its version, and makes that the preferred one.
    pub(crate) async fn route_to_old_server(&self, original: &Value) -> Result<(), Error> {
        let mut preferred = original.clone();
        let priority = original["spec"]["versionPriority"]
            .as_i64()
            .unwrap_or(0)
            .max(ABOVE_CRDS);
        preferred["spec"]["versionPriority"] = json!(priority);
        self.restore_api_service(&preferred).await
    }

    pub(crate) async fn restore_api_service(&self, original: &Value) -> Result<(), Error> {
        if self.admin.get(&url(original)).await?.is_none() {
            self.admin.create(API_SERVICES, original).await?;
        }
        let restore = |live: &mut Value| {
            live["spec"] = original["spec"].clone();
            if let Some(Value::Object(labels)) = live["metadata"].get_mut("labels") {
                labels.remove(AUTOMANAGED);
            }
        };
        self.admin.edit(&url(original), restore).await
    }

    pub(crate) async fn route_to_crds(&self, original: &Value) -> Result<(), Error> {
        let spec = json!({"service": null, "caBundle": null, "insecureSkipTLSVerify": null});
        let patch = json!({"metadata": {"labels": {AUTOMANAGED: "true"}}, "spec": spec});
        self.admin.patch(&url(original), &patch).await.map(drop)
    }

    /// Keeps kubectl on one version of the CRDs or, if not `is_pinned`, leaves the order to the API server again.
    ///
    /// Discovery lists a version a moment before it is served, and for a moment after. Only its older form heeds the pin:
    /// aggregated discovery gives every CRD the same priority.
    pub(crate) async fn pin_version(&self, version: &str, is_pinned: bool) -> Result<(), Error> {
        let (label, priority) = if is_pinned {
            (None, ABOVE_CRDS)
        } else {
            (Some("true"), OF_CRDS)
        };
        let patch = json!({"metadata": {"labels": {AUTOMANAGED: label}}, "spec": {"versionPriority": priority}});
        let url = format!(
            "{API_SERVICES}/{}",
            escaped(&format!("{version}.{}", self.group))
        );
        self.admin.patch(&url, &patch).await.map(drop)
    }

    /// Fails unless the API server's last word is that it serves the version itself or, if not `local`, through the old server.
    pub(crate) async fn check_route(&self, original: &Value, local: bool) -> Result<(), Error> {
        let live = self.admin.get(&url(original)).await?.unwrap_or_default();
        let available = items(&live["status"]["conditions"])
            .iter()
            .find(|it| it["type"] == "Available");
        match available.unwrap_or(&Value::Null) {
            it if it["status"] == "True" && (it["reason"] == "Local") == local => Ok(()),
            it => Err(Error::Unfit(format!(
                "the APIService {} says {}",
                name(original),
                it["message"]
            ))),
        }
    }
}
