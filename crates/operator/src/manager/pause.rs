//! Pauses the controllers for as long as the cluster shows a reason to.
//!
//! An admin asks for a pause with an annotation on one of the operator's CRDs. The `migration`
//! module supplies the other reasons.

use crate::{
    control::Context, messages::describe, migration::MigrationCheck, operator::Operator,
    registration::crd_name, watch::changes,
};
use futures::{
    FutureExt, StreamExt,
    stream::{BoxStream, SelectAll},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, api::ApiResource};
use slipway_core::has_marker;
use std::{convert::Infallible, time::Duration};
use tokio::time::timeout;
use tracing::{info, warn};

const PAUSE_ANNOTATION: &str = "operator.slipway/paused";
/// How soon to ask again after an error.
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// How often to ask without any sign of a change, in case a watch has missed one.
const RECHECK_PERIOD: Duration = Duration::from_secs(600);

/// Sets `Context::is_paused` from the pause reasons that the API server shows.
pub(super) struct PauseGate {
    client: Client,
    crd_names: Vec<String>,
    migration: MigrationCheck,
    /// Yields whenever the reasons may have changed.
    changes: SelectAll<BoxStream<'static, ()>>,
}

impl PauseGate {
    pub(super) fn new(client: Client, operator: &Operator) -> Self {
        let crd_names: Vec<String> = operator.kinds().map(crd_name).collect();
        let migration = MigrationCheck::new(operator);

        let crds = ApiResource::erase::<CustomResourceDefinition>(&());
        let mut watches = SelectAll::new();
        for name in &crd_names {
            watches.push(changes(Api::all_with(client.clone(), &crds), name));
        }
        watches.extend(migration.watches(&client));

        Self {
            client,
            crd_names,
            migration,
            changes: watches,
        }
    }

    /// Pauses and resumes running controllers, for ever.
    pub(super) async fn run(&mut self, context: &Context) -> Infallible {
        loop {
            self.wait_for_reason().await;
            // During a pause the CRDs may be deleted and created again, which a watch is slow to
            // notice.
            self.pause_and_relist(context).await;
            info!("controllers resumed");
        }
    }

    /// Pauses the controllers until there is no reason to, and every cache has read a new list.
    pub(super) async fn pause_and_relist(&mut self, context: &Context) {
        context.is_paused.send_replace(true);
        self.wait_for_no_reason().await;
        context.relist_caches().await;
        context.is_paused.send_replace(false);
    }

    async fn wait_for_reason(&mut self) {
        while self.current_reason().await.is_none() {
            self.wait_for_change(RECHECK_PERIOD).await;
        }
    }

    async fn wait_for_no_reason(&mut self) {
        let mut logged = None;
        while let Some(reason) = self.current_reason().await {
            if logged.as_ref() != Some(&reason) {
                warn!(reason, "the controllers stay idle");
            }
            logged = Some(reason);
            self.wait_for_change(RECHECK_PERIOD).await;
        }
    }

    async fn wait_for_change(&mut self, at_most: Duration) {
        timeout(at_most, self.changes.next()).await.ok();
    }

    /// Why the controllers must pause, if they must. It retries until the server answers.
    async fn current_reason(&mut self) -> Option<String> {
        loop {
            // The read below covers every change so far.
            while let Some(Some(())) = self.changes.next().now_or_never() {}

            match read_reason(&self.client, &self.migration, &self.crd_names).await {
                Ok(reason) => return reason,
                Err(error) => warn!(
                    error = describe(&error),
                    "cannot tell whether the controllers must pause"
                ),
            }
            self.wait_for_change(RETRY_PERIOD).await;
        }
    }
}

async fn read_reason(
    client: &Client,
    migration: &MigrationCheck,
    crd_names: &[String],
) -> kube::Result<Option<String>> {
    if let Some(reason) = migration.pause_reason(client).await? {
        return Ok(Some(reason));
    }

    let crds = Api::<CustomResourceDefinition>::all(client.clone());
    for name in crd_names {
        if let Some(crd) = crds.get_metadata_opt(name).await?
            && has_marker(&crd, PAUSE_ANNOTATION)
        {
            let reason = format!("the CRD {name} has the annotation {PAUSE_ANNOTATION}");
            return Ok(Some(reason));
        }
    }
    Ok(None)
}
