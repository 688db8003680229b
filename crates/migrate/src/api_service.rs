//! Changes the APIServices that decide who answers a version, and which version clients prefer.

use crate::{
    api::{Api, concurrently, ignore_not_found},
    error::{Error, NotReadyError},
    object::{Key, items, name},
    objects::{Objects, Packed},
    source::Source,
    state::State,
    wait,
};
use serde_json::{Value, json};
use slipway_apply::escaped;
use std::time::Duration;

pub(crate) const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
/// The API server keeps an APIService with this label in line with the CRDs.
const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
/// The `versionPriority` that the API server gives each version of a CRD.
const CRD_PRIORITY: i64 = 100;
/// A higher one, which keeps kubectl from preferring a version that has only incomplete copies.
const PINNED_PRIORITY: i64 = 200;
/// The highest that the API server accepts.
const MAX_PRIORITY: i64 = 1000;

/// Switches all of the source's versions between the old server and the CRDs.
///
/// Each APIService is changed in place. Deleting it would leave a gap in service, and creating it
/// again would race with the API server's own registration of the CRDs.
pub(crate) struct ApiServiceSwitch<'a> {
    api: &'a Api,
    /// The APIServices as they were before the migration.
    originals: Vec<Value>,
    timeout: Duration,
}

impl<'a> ApiServiceSwitch<'a> {
    pub(crate) fn new(api: &'a Api, source: &Source, timeout: Duration) -> Self {
        Self {
            api,
            originals: source.api_services().into_iter().cloned().collect(),
            timeout,
        }
    }

    /// Lets the old server answer its versions, and makes those the preferred ones.
    pub(crate) async fn route_to_old_server(&self) -> Result<(), Error> {
        let writes = self.originals.iter().map(async |original| {
            let priority = original["spec"]["versionPriority"].as_i64().unwrap_or(0);
            let mut preferred = original.clone();
            preferred["spec"]["versionPriority"] =
                json!(MAX_PRIORITY.min(priority + PINNED_PRIORITY));
            self.write(&preferred).await
        });
        concurrently(writes).await?;
        Ok(())
    }

    /// Returns the old server's objects, once clients get those and not the `copies`.
    pub(crate) async fn wait_for_old_server(
        &self,
        state: &State,
        copies: &Objects,
    ) -> Result<Objects, Error> {
        wait::until(self.timeout, "the old server to answer", async || {
            self.check_route(Backend::OldServer).await?;
            let shown = self.api.objects(&state.source.kinds).await?;
            self.check_old_server(state, &shown, copies).await?;
            Ok(shown)
        })
        .await
    }

    /// Fails unless the objects that clients were `shown` are the old server's, and not the `copies`.
    pub(crate) async fn check_old_server(
        &self,
        state: &State,
        shown: &Objects,
        copies: &Objects,
    ) -> Result<(), Error> {
        self.check_route(Backend::OldServer).await?;
        let mut kinds = state.source.kinds.iter();
        let shows_copies = if state.through_etcd {
            shows_new_revisions
        } else {
            shows_new_uids
        };
        if kinds.any(|kind| shows_copies(&kind.kind, shown, copies)) {
            return Err(NotReadyError::CrdsStillAnswer.into());
        }
        Ok(())
    }

    /// Lets the CRDs answer the source's versions, and waits until they do.
    ///
    /// The API server deletes the APIService of a version that no CRD serves.
    pub(crate) async fn route_to_crds(&self) -> Result<(), Error> {
        let patch = json!({
            "metadata": {"labels": {AUTOMANAGED: "true"}},
            "spec": {"service": null, "caBundle": null, "insecureSkipTLSVerify": null},
        });
        let patches = self.originals.iter().map(async |original| {
            ignore_not_found(self.api.patch(&url(name(original)), &patch).await)
        });
        concurrently(patches).await?;

        let check = async || self.check_route(Backend::Crds).await;
        wait::until(self.timeout, "the CRDs to answer", check).await
    }

    /// Fails unless the status of each APIService says that `expected` answers.
    pub(crate) async fn check_route(&self, expected: Backend) -> Result<(), Error> {
        for original in &self.originals {
            let live = self.api.get_or_null(&url(name(original))).await?;
            let available = items(&live["status"]["conditions"])
                .iter()
                .find(|condition| condition["type"] == "Available")
                .unwrap_or(&Value::Null);
            let backend = if live.is_null() || available["reason"] == "Local" {
                Backend::Crds
            } else {
                Backend::OldServer
            };

            let is_available = live.is_null() || available["status"] == "True";
            if !is_available || backend != expected {
                return Err(Error::NotReady(NotReadyError::NotRouted {
                    api_service: name(original).to_owned(),
                    message: available["message"].clone(),
                }));
            }
        }
        Ok(())
    }

    /// Puts the APIServices back exactly as they were, their priority included.
    pub(crate) async fn restore(&self) -> Result<(), Error> {
        concurrently(self.originals.iter().map(|original| self.write(original))).await?;
        Ok(())
    }

    async fn write(&self, wanted: &Value) -> Result<(), Error> {
        let url = url(name(wanted));
        if self.api.get(&url).await?.is_none() {
            self.api.create(API_SERVICES, wanted).await?;
        }
        let update = |live: &mut Value| {
            live["spec"] = wanted["spec"].clone();
            if let Some(Value::Object(labels)) = live["metadata"].get_mut("labels") {
                labels.remove(AUTOMANAGED);
            }
        };
        self.api.edit(&url, update).await
    }
}

/// Whether clients were `shown` a copy of this kind that was made through the API.
fn shows_new_uids(kind: &str, shown: &Objects, copies: &Objects) -> bool {
    // An object that is not marked as a copy may be the old server's own, in a kind whose keys the
    // two share. So those count only if there are no others.
    let is_marked = |copy: &Packed| copy.original_uid.is_some();
    let has_marked = copies.packed().values().any(is_marked);
    copies.packed().iter().any(|(key, copy)| {
        let is_shown = shown
            .packed()
            .get(key)
            .is_some_and(|object| object.uid == copy.uid);
        key.kind == kind && is_shown && (is_marked(copy) || !has_marked)
    })
}

/// Whether clients were `shown` the copies of this kind that were written to etcd. Only their
/// resourceVersions tell them from the originals, and a few of those may be equal by chance.
fn shows_new_revisions(kind: &str, shown: &Objects, copies: &Objects) -> bool {
    let is_shown = |(key, copy): &(&Key, &Packed)| {
        let object = shown.packed().get(key);
        key.kind == kind
            && object.is_some_and(|object| object.resource_version == copy.resource_version)
    };
    copies.packed().iter().filter(is_shown).count() * 2 > copies.count_of(kind)
}

/// What answers the source's version.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Backend {
    OldServer,
    Crds,
}

/// Makes kubectl prefer one version of the CRDs while another is added or removed.
///
/// Discovery lists a version a moment before it is served, and for a moment after. Only legacy
/// discovery heeds the pin: aggregated discovery gives every CRD the same priority.
pub(crate) async fn pin_version(api: &Api, group: &str, version: &str) -> Result<(), Error> {
    let patch = json!({
        "metadata": {"labels": {AUTOMANAGED: null}},
        "spec": {"versionPriority": PINNED_PRIORITY},
    });
    api.patch(&url(&format!("{version}.{group}")), &patch)
        .await?;
    Ok(())
}

/// Undoes [`pin_version`], and leaves the order of the versions to the API server again.
pub(crate) async fn unpin_version(api: &Api, group: &str, version: &str) -> Result<(), Error> {
    let patch = json!({
        "metadata": {"labels": {AUTOMANAGED: "true"}},
        "spec": {"versionPriority": CRD_PRIORITY},
    });
    api.patch(&url(&format!("{version}.{group}")), &patch)
        .await?;
    Ok(())
}

fn url(name: &str) -> String {
    format!("{API_SERVICES}/{}", escaped(name))
}
