//! Keeps a manager's [`StandAside`] up to date, and the older version as the predecessor needs it.

use super::{
    record::{Record, keep_subresources},
    switch::StandAside,
};
use crate::{messages::describe, watch::changes};
use futures::{FutureExt, StreamExt, stream::select_all};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::json;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};

const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// How often to read without any sign of a change, in case a watch has missed one.
const RECHECK_PERIOD: Duration = Duration::from_secs(600);

/// It runs on every replica, since each answers admission calls.
pub(crate) struct Monitor {
    pub(crate) client: Client,
    pub(crate) stand_aside: StandAside,
    pub(crate) older_version: String,
    /// The CRDs that serve the older version.
    pub(crate) crd_names: Vec<String>,
}

impl Monitor {
    pub(crate) async fn run(self) {
        // A manager may start before it has its rights. Watches that began then would back off for
        // a long time.
        while let Err(error) = self.read().await {
            debug!(error = describe(&error), "cannot read the CRDs yet");
            sleep(RETRY_PERIOD).await;
        }
        let resource = ApiResource::erase::<CustomResourceDefinition>(&());
        let watch = |name: &String| changes(Api::all_with(self.client.clone(), &resource), name);
        let mut changes = select_all(self.crd_names.iter().map(watch));

        let mut period = RECHECK_PERIOD;
        loop {
            if let Ok(None) = timeout(period, changes.next()).await {
                // There is no CRD to watch.
                sleep(period).await;
            }
            // The read below covers every change so far.
            while let Some(Some(())) = changes.next().now_or_never() {}

            period = match self.sync().await {
                Ok(()) => RECHECK_PERIOD,
                Err(error) => {
                    let error = describe(&error);
                    debug!(error, "cannot check whether the operator stands aside");
                    RETRY_PERIOD
                }
            };
        }
    }

    async fn read(&self) -> kube::Result<Record> {
        let record = Record::read(&self.client, &self.crd_names).await?;
        let was_on = self.stand_aside.is_on();
        self.stand_aside.set(record.is_on());
        match (was_on, record.is_on()) {
            (false, true) => info!("standing aside for the older controllers"),
            (true, false) => info!("no longer standing aside"),
            _ => {}
        }
        Ok(record)
    }

    async fn sync(&self) -> kube::Result<()> {
        let record = self.read().await?;
        if record.is_on() {
            for (name, kept) in &record.subresources {
                let restored = self.restore_subresources(name, kept).await;
                restored.inspect_err(|error| {
                    let error = describe(error);
                    warn!(
                        crd = name,
                        error, "cannot check the older version's subresources"
                    );
                })?;
            }
        }
        Ok(())
    }

    /// Undoes what manifests do that were made with no knowledge of this cluster. With a status
    /// subresource that it does not know of, the predecessor would lose its writes without an
    /// error.
    async fn restore_subresources(&self, name: &str, kept: &[String]) -> kube::Result<()> {
        // A typed CRD would drop the fields that this release does not know.
        let resource = ApiResource::erase::<CustomResourceDefinition>(&());
        let crds = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let mut crd = crds.get(name).await?;
        if !keep_subresources(&mut crd.data, &self.older_version, kept) {
            return Ok(());
        }

        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": crd.metadata.resource_version},
            "spec": {"versions": crd.data["spec"]["versions"]},
        }));
        crds.patch_metadata(name, &PatchParams::default(), &patch)
            .await?;
        warn!(
            crd = name,
            "took subresources away from the older version again; \
             give the manifests the setting olderSubresources"
        );
        Ok(())
    }
}
