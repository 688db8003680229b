//! Holds the controllers while the kinds' objects are not yet, or not all, in the operator's own CRDs.
//!
//! A controller that saw half a fleet would build the other half again.

use crate::{
    Context, Operator, describe, messages::program_name, registration::crd_name, watch::changes,
};
use futures::{
    FutureExt, StreamExt,
    stream::{BoxStream, SelectAll},
};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition as Crd, CustomResourceDefinitionStatus,
    },
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta},
};
use serde::Deserialize;
use slipway_core::has_marker;
use std::{collections::BTreeSet, time::Duration};
use tokio::time::timeout;
use tracing::{info, warn};

/// The user that a migration impersonates. Admission lets its writes through as they are, and it alone passes the lock.
pub const MIGRATION_USER: &str = "system:slipway:migration";
/// While a CRD has this annotation, the controllers are held.
pub const MIGRATION_ANNOTATION: &str = "operator.slipway/migration";
/// The webhook that refuses everybody but [`MIGRATION_USER`].
pub const MIGRATION_LOCK_PATH: &str = "/migration-lock";

/// An admin puts this on any of the CRDs to hold the controllers.
const PAUSE_ANNOTATION: &str = "operator.slipway/paused";
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const RECHECK_PERIOD: Duration = Duration::from_secs(600);

/// Where to look for a reason to hold.
pub(crate) struct Signs {
    crds: Vec<String>,
    api_services: BTreeSet<String>,
    older_version: Option<String>,
}

pub(crate) struct Hold {
    client: Client,
    signs: Signs,
    changes: SelectAll<BoxStream<'static, ()>>,
}

impl Operator {
    /// The names of the APIServices that could hand one of the kinds' versions to another server.
    pub(crate) fn api_services(&self) -> BTreeSet<String> {
        self.kinds()
            .flat_map(|kind| {
                kind.versions()
                    .map(|version| format!("{version}.{}", kind.group()))
            })
            .collect()
    }

    pub(crate) fn signs(&self) -> Signs {
        let crds = self.kinds().map(crd_name).collect();
        Signs {
            crds,
            api_services: self.api_services(),
            older_version: self.older_version.clone(),
        }
    }
}

impl Signs {
    /// Why the cluster needs a migration, or the end of one.
    pub(crate) async fn find(&self, client: &Client) -> kube::Result<Option<String>> {
        self.find_noting_pause(client, &mut None).await
    }

    async fn reason_to_hold(&self, client: &Client) -> kube::Result<Option<String>> {
        let mut pause = None;
        let migration = self.find_noting_pause(client, &mut pause).await?;
        Ok(migration
            .map(|reason| format!("{reason}; see `{} migrate`", program_name()))
            .or(pause))
    }

    async fn find_noting_pause(
        &self,
        client: &Client,
        pause: &mut Option<String>,
    ) -> kube::Result<Option<String>> {
        for name in &self.crds {
            let Some(crd) = Api::<Outline>::all(client.clone()).get_opt(name).await? else {
                continue;
            };
            if has_marker(&crd, PAUSE_ANNOTATION) {
                *pause = Some(format!(
                    "the CRD {name} has the annotation {PAUSE_ANNOTATION}"
                ));
            }
            let mut stored = crd.status.stored_versions.iter().flatten();
            if crd.annotations().contains_key(MIGRATION_ANNOTATION) {
                return Ok(Some(format!(
                    "a migration of {} is under way",
                    name.split_once('.').map_or(&**name, |(_, group)| group)
                )));
            } else if let Some(version) = stored.find(|it| Some(*it) == self.older_version.as_ref())
            {
                return Ok(Some(format!(
                    "the CRD {name} is an older one, which stores {version}"
                )));
            }
        }
        for name in &self.api_services {
            match Api::<APIService>::all(client.clone()).get_opt(name).await {
                Ok(Some(APIService {
                    spec: Some(spec), ..
                })) if spec.service.is_some() => {
                    return Ok(Some(format!("an aggregated server serves {name}")));
                }
                // The role may be an earlier release's, and that release ran without looking.
                Err(kube::Error::Api(status)) if status.is_forbidden() => {}
                result => drop(result?),
            }
        }
        Ok(None)
    }
}

/// A CRD without its schemas, which take megabytes to decode.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = Crd)]
struct Outline {
    metadata: ObjectMeta,
    #[serde(default)]
    status: CustomResourceDefinitionStatus,
}

impl Hold {
    pub(crate) fn new(client: Client, signs: Signs) -> Self {
        let watch = |resource: ApiResource, name: &String| {
            changes(Api::all_with(client.clone(), &resource), name)
        };
        let crds = signs
            .crds
            .iter()
            .map(|name| watch(ApiResource::erase::<Crd>(&()), name));
        let api_services = signs
            .api_services
            .iter()
            .map(|name| watch(ApiResource::erase::<APIService>(&()), name));
        Self {
            changes: crds.chain(api_services).collect(),
            client,
            signs,
        }
    }

    /// Waits until there is a reason to hold or, if not `is_held`, none.
    pub(crate) async fn until(&mut self, is_held: bool) {
        let mut said = None;
        loop {
            while let Some(Some(())) = self.changes.next().now_or_never() {}
            let pause = match self.signs.reason_to_hold(&self.client).await {
                Ok(reason) if reason.is_some() == is_held => return,
                Ok(reason) => {
                    if let Some(reason) = reason.as_ref().filter(|_| reason != said) {
                        warn!(reason, "the controllers stay idle");
                    }
                    said = reason;
                    RECHECK_PERIOD
                }
                Err(error) => {
                    warn!(
                        error = describe(&error),
                        "cannot tell whether a migration is needed"
                    );
                    RETRY_PERIOD
                }
            };
            timeout(pause, self.changes.next()).await.ok();
        }
    }

    /// Holds and releases running controllers, for ever.
    pub(crate) async fn govern(&mut self, context: &Context) {
        loop {
            self.until(true).await;
            // The CRDs may be deleted and made anew, which a watch is slow to notice.
            self.catch_up(context).await;
            info!("controllers released");
        }
    }

    /// Holds the controllers until the server shows no reason to, and every cache has read a new list.
    pub(crate) async fn catch_up(&mut self, context: &Context) {
        context.is_held.send_replace(true);
        self.until(false).await;
        context.list_again().await;
        context.is_held.send_replace(false);
    }
}
