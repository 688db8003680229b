//! The Cluster controller: builds shared infrastructure, and takes a Cluster down in order.
//!
//! A reconcile reads the caches ([`observe`]), picks one step ([`plan`]), carries it out
//! ([`execute`]), and writes the status ([`status`]).

mod execute;
mod observe;
mod plan;
mod status;

#[cfg(test)]
mod tests;

pub(crate) use plan::has_signs_of_infrastructure;
pub(crate) use status::{is_deleting_members, is_provisioned};

use crate::{
    Settings,
    claim::provider_name,
    fleet::Fleet,
    metadata::{is_deleting, namespace_of},
    providers::Registry,
    report::{Wait, is_outdated, retry},
    workloads::Workloads,
};
use execute::{Executor, Outcome};
use jiff::Timestamp;
use observe::{Observed, Observer};
use slipway_api::v1beta1::{Cluster, ClusterStatus};
use slipway_operator::{
    Bulkhead, Cache, Cached, Context, Controller, Key, Next, Queue, ReconcileError, WriteError,
    Writer,
};
use std::{sync::Arc, time::Duration};

/// The controller for Clusters.
pub(crate) struct Clusters {
    fleet: Fleet,
    workloads: Workloads,
    observer: Observer,
    executor: Executor,
    registry: Registry,
}

impl Controller for Clusters {
    type Object = Cluster;
    // A provider whose every answer differs would otherwise cause an endless run of status writes.
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        cluster: Arc<Cluster>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let observed = self.observer.observe(cluster.clone()).await?;
        let step = plan::plan(&observed);

        let mut status = cluster.status.clone().unwrap_or_default();
        let wait = match self
            .executor
            .execute(step, &cluster, &mut status, writer)
            .await
        {
            Ok(Outcome::Updated) => return Ok(revisit(&cluster, writer).await),
            Ok(Outcome::Done) => None,
            Ok(Outcome::Waiting(wait)) => Some(wait),
            Err(error) if is_outdated(&error) => return Err(error),
            Err(error) => {
                let wait = Wait::retrying(&error);
                self.report(&observed, status, Some(&wait), writer).await?;
                return retry(error);
            }
        };

        self.report(&observed, status, wait.as_ref(), writer)
            .await?;
        Ok(wait.map_or(Next::ON_CHANGE, |wait| wait.next))
    }

    fn bulkhead(&self, cluster: &Cluster) -> Option<Bulkhead> {
        self.registry.bulkhead(|current| {
            provider_name(
                cluster,
                &cluster.spec.provider,
                &self.fleet.classes,
                current.providers.clusters(),
            )
        })
    }

    fn watch(&self, queue: &Queue) {
        self.registry.follow(&self.fleet.clusters, queue);
        // A ControlPlane has the key of its Cluster.
        let for_control_planes = queue.clone();
        self.fleet.control_planes.on_change(move |old, new| {
            if let (Some(control_plane), None) | (None, Some(control_plane)) = (old, new) {
                for_control_planes.add(Key::of(control_plane));
            }
        });
        self.follow(&self.fleet.deployments, queue, is_deleting);
        self.follow(&self.fleet.sets, queue, is_deleting);
        self.follow(&self.fleet.machines, queue, is_deleting);
        self.follow(&self.fleet.classes, queue, |cluster| {
            cluster.spec.provider.class_ref.is_some()
        });

        let queue = queue.clone();
        self.workloads
            .on_change(move |cluster, _| queue.add(cluster.clone()));
    }
}

/// Asks for another reconcile at once, unless a webhook has undone this one's write.
async fn revisit(before: &Cluster, writer: &Writer) -> Next {
    let written = writer.settle().await;
    if written.last() == before.metadata.resource_version.as_ref() {
        return Next::ON_CHANGE;
    }
    Next::after(Duration::ZERO)
}

impl Clusters {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            observer: Observer::new(context, settings.clone()),
            executor: Executor::new(context, &settings),
            registry: Registry::new(context, &settings),
        }
    }

    /// Writes the Cluster's status, and an event if its readiness has changed.
    async fn report(
        &self,
        observed: &Observed,
        status: ClusterStatus,
        wait: Option<&Wait>,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let clusters = &self.fleet.clusters;
        let cluster = &*observed.cluster;
        let status = status::derive(observed, status, wait, Timestamp::now());
        let event = status::event(cluster.status.as_ref(), &status);

        let desired = Cluster {
            status: Some(status),
            ..cluster.clone()
        };
        writer.update_status(clusters, cluster, &desired).await?;
        if let Some((type_, reason, message)) = event {
            writer
                .event(clusters, cluster, type_, &reason, &message)
                .await;
        }
        Ok(())
    }

    /// On any change in `cache`, queues those Clusters of its namespace that `is_affected` picks.
    fn follow<K: Cached>(
        &self,
        cache: &Cache<K>,
        queue: &Queue,
        is_affected: fn(&Cluster) -> bool,
    ) {
        let fleet = self.fleet.clone();
        let queue = queue.clone();
        cache.on_change(move |old, new| {
            let Some(object) = new.or(old) else { return };
            let mut clusters = fleet.clusters.in_namespace(namespace_of(object));
            clusters.retain(|cluster| is_affected(cluster));
            fleet.queue_scans(&queue, clusters.iter().map(|cluster| Key::of(&**cluster)));
        });
    }
}
