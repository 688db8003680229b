//! Carries out a Cluster's step.

use super::{
    Clusters,
    plan::{FAILED, Step, has_finalizer},
};
use crate::{claim::call, metadata::is_deleting, placement::Placement, report::Wait};
use kube::ResourceExt;
use slipway_api::{
    restore::identity,
    v1beta1::{Cluster, ClusterStatus},
    well_known::{annotation, finalizer},
};
use slipway_operator::{Cache, Cached, EventType, Next, ReconcileError, WriteError, Writer};
use slipway_provider::{ClusterRequest, Error, Progress};
use std::sync::Arc;

pub(super) enum Outcome {
    Settled,
    Waiting(Wait),
    /// The Cluster itself was written, which either ends it or brings it back for another look.
    Rewritten,
}

impl Clusters {
    pub(super) async fn execute(
        &self,
        step: Step,
        cluster: &Cluster,
        status: &mut ClusterStatus,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        let providers = self.settings.providers.clusters();
        let request = ClusterRequest::new(cluster, writer);
        let pending = |reason, message, retry_after| {
            Outcome::Waiting(Wait::new(reason, message).until(Next::after(retry_after)))
        };
        Ok(match step {
            Step::Rest => Outcome::Settled,
            Step::Wait(wait) => Outcome::Waiting(wait),
            Step::Record(claim) => {
                let mut desired = cluster.clone();
                claim.record(&mut desired.metadata, &mut desired.spec.provider);
                desired
                    .finalizers_mut()
                    .extend((!has_finalizer(cluster)).then(|| finalizer::CLUSTER.to_owned()));
                writer
                    .update(&self.fleet.clusters, cluster, &desired)
                    .await?;
                Outcome::Rewritten
            }
            Step::RecordIdentity => {
                let mut desired = cluster.clone();
                desired
                    .annotations_mut()
                    .insert(annotation::IDENTITY.to_owned(), identity(cluster));
                writer
                    .update(&self.fleet.clusters, cluster, &desired)
                    .await?;
                Outcome::Rewritten
            }
            Step::RecordRemote => {
                let mut desired = cluster.clone();
                Placement {
                    cluster: None,
                    remote: true,
                }
                .record(&mut desired);
                writer
                    .update(&self.fleet.clusters, cluster, &desired)
                    .await?;
                Outcome::Rewritten
            }
            Step::Build(claim) => {
                match call(
                    writer,
                    claim.provider(providers)?.reconcile(&claim.config, request),
                )
                .await
                {
                    Ok(Progress::Done(infrastructure)) => {
                        status.api_endpoints = infrastructure.endpoints;
                        status.provider_status = infrastructure.status;
                        status.failure_reason = None;
                        status.failure_message = None;
                        Outcome::Settled
                    }
                    Ok(Progress::Pending {
                        retry_after,
                        message,
                    }) => pending("Provisioning", message, retry_after),
                    Err(Error::Terminal { reason, message }) => {
                        status.failure_reason = Some(reason);
                        status.failure_message = Some(message.clone());
                        Outcome::Waiting(Wait::new(FAILED, message))
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            Step::Remove(members, wait) => {
                delete_all(&self.fleet.deployments, &members.deployments, writer).await?;
                delete_all(&self.fleet.sets, &members.sets, writer).await?;
                delete_all(&self.fleet.machines, &members.machines, writer).await?;
                Outcome::Waiting(wait)
            }
            Step::Destroy(claim) => match call(
                writer,
                claim.provider(providers)?.delete(&claim.config, request),
            )
            .await?
            {
                Progress::Done(()) => self.release(cluster, None, writer).await?,
                Progress::Pending {
                    retry_after,
                    message,
                } => pending("DeletingInfrastructure", message, retry_after),
            },
            Step::Release(abandoned_because) => {
                self.release(cluster, abandoned_because, writer).await?
            }
        })
    }

    async fn release(
        &self,
        cluster: &Cluster,
        abandoned_because: Option<&str>,
        writer: &Writer,
    ) -> Result<Outcome, WriteError> {
        let mut desired = cluster.clone();
        desired
            .finalizers_mut()
            .retain(|name| name != finalizer::CLUSTER);
        writer
            .update(&self.fleet.clusters, cluster, &desired)
            .await?;
        if let Some(why) = abandoned_because {
            let message =
                format!("its Machines and infrastructure were left as they are, because {why}");
            writer
                .event(
                    &self.fleet.clusters,
                    cluster,
                    EventType::Warning,
                    "Abandoned",
                    &message,
                )
                .await;
        }
        Ok(Outcome::Rewritten)
    }
}

async fn delete_all<K: Cached>(
    cache: &Cache<K>,
    objects: &[Arc<K>],
    writer: &Writer,
) -> Result<(), WriteError> {
    for object in objects.iter().filter(|object| !is_deleting(&***object)) {
        writer.delete(cache, object).await?;
    }
    Ok(())
}
