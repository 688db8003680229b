//! Carries out one step for a Cluster.

use super::{
    observe::Members,
    plan::{FAILED, Step},
};
use crate::{
    Settings,
    claim::{Claim, call},
    fleet::Fleet,
    metadata::{has_finalizer, is_deleting},
    namespaces,
    placement::Placement,
    providers::Registry,
    report::Wait,
};
use kube::ResourceExt;
use slipway_api::{
    restore::identity,
    v1beta1::{Cluster, ClusterStatus},
    well_known::{annotation, finalizer},
};
use slipway_operator::{
    Cache, Cached, Context, EventType, Next, ReconcileError, WriteError, Writer,
};
use slipway_provider::{ClusterRequest, Error, Progress, Secrets};
use std::sync::Arc;

/// How a step ended.
pub(super) enum Outcome {
    Done,
    Waiting(Wait),
    /// The Cluster itself was written. It is either gone or reconciled again at once, so this
    /// reconcile writes no status.
    Updated,
}

/// Executes steps.
pub(super) struct Executor {
    fleet: Fleet,
    registry: Registry,
    secrets: Secrets,
}

impl Executor {
    pub(super) fn new(context: &Context, settings: &Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            registry: Registry::new(context, settings),
            secrets: namespaces::secrets(context),
        }
    }

    /// Carries out the step, and copies what the provider reports into `status`.
    pub(super) async fn execute(
        &self,
        step: Step,
        cluster: &Cluster,
        status: &mut ClusterStatus,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        match step {
            Step::NothingToDo => Ok(Outcome::Done),
            Step::Wait(wait) => Ok(Outcome::Waiting(wait)),
            Step::RecordClaim(claim) => {
                let mut desired = cluster.clone();
                claim.record(&mut desired.metadata, &mut desired.spec.provider);
                if !has_finalizer(cluster, finalizer::CLUSTER) {
                    desired.finalizers_mut().push(finalizer::CLUSTER.to_owned());
                }
                self.update(cluster, &desired, writer).await
            }
            Step::RecordIdentity => {
                let mut desired = cluster.clone();
                desired
                    .annotations_mut()
                    .insert(annotation::IDENTITY.to_owned(), identity(cluster));
                self.update(cluster, &desired, writer).await
            }
            Step::RecordRemote => {
                let placement = Placement {
                    cluster: None,
                    remote: true,
                };
                let mut desired = cluster.clone();
                placement.record(&mut desired);
                self.update(cluster, &desired, writer).await
            }
            Step::Provision(claim) => self.provision(cluster, &claim, status, writer).await,
            Step::DeleteMembers(members, wait) => {
                self.delete_members(&members, writer).await?;
                Ok(Outcome::Waiting(wait))
            }
            Step::Destroy(claim) => self.destroy(cluster, &claim, writer).await,
            Step::RemoveFinalizer { abandoned_because } => {
                self.remove_finalizer(cluster, abandoned_because, writer)
                    .await
            }
        }
    }

    async fn provision(
        &self,
        cluster: &Cluster,
        claim: &Claim,
        status: &mut ClusterStatus,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        let current = self.registry.current();
        let provider = claim.provider(current.providers.clusters())?;
        let request = ClusterRequest::new(cluster, writer, &self.secrets);
        match call(writer, provider.reconcile(&claim.config, request)).await {
            Ok(Progress::Done(infrastructure)) => {
                status.api_endpoints = infrastructure.endpoints;
                status.provider_status = infrastructure.status;
                status.failure_reason = None;
                status.failure_message = None;
                Ok(Outcome::Done)
            }
            Ok(Progress::Pending {
                retry_after,
                message,
            }) => {
                let wait = Wait::new("Provisioning", message);
                Ok(Outcome::Waiting(wait.until(Next::after(retry_after))))
            }
            Err(Error::Terminal { reason, message }) => {
                status.failure_reason = Some(reason);
                status.failure_message = Some(message.clone());
                Ok(Outcome::Waiting(Wait::new(FAILED, message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn delete_members(&self, members: &Members, writer: &Writer) -> Result<(), WriteError> {
        let control_plane = members.control_plane.as_slice();
        delete_all(&self.fleet.control_planes, control_plane, writer).await?;
        delete_all(&self.fleet.deployments, &members.deployments, writer).await?;
        delete_all(&self.fleet.sets, &members.sets, writer).await?;
        delete_all(&self.fleet.machines, &members.machines, writer).await
    }

    async fn destroy(
        &self,
        cluster: &Cluster,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        let current = self.registry.current();
        let provider = claim.provider(current.providers.clusters())?;
        let request = ClusterRequest::new(cluster, writer, &self.secrets);
        match call(writer, provider.delete(&claim.config, request)).await? {
            Progress::Done(()) => self.remove_finalizer(cluster, None, writer).await,
            Progress::Pending {
                retry_after,
                message,
            } => {
                let wait = Wait::new("DeletingInfrastructure", message);
                Ok(Outcome::Waiting(wait.until(Next::after(retry_after))))
            }
        }
    }

    async fn remove_finalizer(
        &self,
        cluster: &Cluster,
        abandoned_because: Option<&str>,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        let mut desired = cluster.clone();
        desired
            .finalizers_mut()
            .retain(|name| name != finalizer::CLUSTER);
        let outcome = self.update(cluster, &desired, writer).await?;

        if let Some(why) = abandoned_because {
            let clusters = &self.fleet.clusters;
            let message =
                format!("its Machines and infrastructure were left as they are, because {why}");
            writer
                .event(clusters, cluster, EventType::Warning, "Abandoned", &message)
                .await;
        }
        Ok(outcome)
    }

    async fn update(
        &self,
        cluster: &Cluster,
        desired: &Cluster,
        writer: &Writer,
    ) -> Result<Outcome, ReconcileError> {
        writer
            .update(&self.fleet.clusters, cluster, desired)
            .await?;
        Ok(Outcome::Updated)
    }
}

async fn delete_all<K: Cached>(
    cache: &Cache<K>,
    objects: &[Arc<K>],
    writer: &Writer,
) -> Result<(), WriteError> {
    for object in objects {
        if !is_deleting(&**object) {
            writer.delete(cache, object).await?;
        }
    }
    Ok(())
}
