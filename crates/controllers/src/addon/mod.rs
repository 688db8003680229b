//! The ClusterAddon controller: keeps manifests applied to workload clusters.
//!
//! A reconcile never talks to a workload cluster. It plans an order for each, which a task of its own carries out as a
//! delivery, and reports what the deliveries found. So a slow cluster holds up only itself.

mod contents;
mod deliveries;
mod delivery;
mod identity;
mod inventory;
mod one_off;
mod plan;
mod prune;
mod sources;

#[cfg(test)]
mod tests;

pub(crate) use plan::goal;

use crate::{
    crds::is_crd_deleted,
    fleet::{is_paused, queue_all},
    metadata::{has_finalizer, is_deleting, namespace_of},
    workloads::{Link, Workloads},
};
use deliveries::Deliveries;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use plan::{Candidate, Observed, Reach};
use slipway_api::{
    v1beta1::{Cluster, ClusterAddon},
    well_known::finalizer,
};
use slipway_operator::{
    Cache, Context, Controller, EventType, Key, Next, Queue, ReconcileError, Writer,
};
use std::sync::Arc;

pub(crate) struct Addons {
    client: Client,
    addons: Cache<ClusterAddon>,
    clusters: Cache<Cluster>,
    workloads: Workloads,
    deliveries: Deliveries,
}

impl Controller for Addons {
    type Object = ClusterAddon;

    async fn reconcile(
        &self,
        addon: Arc<ClusterAddon>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let plan = plan::plan(&self.observe(addon.clone()).await?, Timestamp::now());
        for note in self.deliveries.take_notes(&addon) {
            writer
                .event(
                    &self.addons,
                    &addon,
                    EventType::Normal,
                    note.reason,
                    &note.message,
                )
                .await;
        }
        self.deliveries.keep_only(&addon, &plan.orders);

        // The finalizer and the status go first. They say which clusters to clean up, which a crash must not lose.
        let mut desired = ClusterAddon {
            status: Some(plan.status),
            ..ClusterAddon::clone(&addon)
        };
        if plan.needs_finalizer != has_finalizer(&*addon, finalizer::ADDON) {
            desired
                .finalizers_mut()
                .retain(|name| name != finalizer::ADDON);
            desired
                .finalizers_mut()
                .extend(plan.needs_finalizer.then(|| finalizer::ADDON.to_owned()));
            writer.update(&self.addons, &addon, &desired).await?;
            return Ok(Next::ON_CHANGE);
        }
        writer.update_status(&self.addons, &addon, &desired).await?;
        for (cluster, order) in plan.orders {
            if let Link::Up(connected) = self
                .workloads
                .link(&Key::new(namespace_of(&*addon), &cluster))
            {
                self.deliveries
                    .start_if_due(&addon, cluster, order, connected);
            }
        }
        for failure in plan.new_failures {
            writer
                .event(
                    &self.addons,
                    &addon,
                    EventType::Warning,
                    failure.reason,
                    &failure.message,
                )
                .await;
        }
        Ok(plan.next)
    }

    fn watch(&self, queue: &Queue) {
        self.deliveries.report_to(queue);
        let deliveries = self.deliveries.clone();
        self.addons.on_change(move |old, new| {
            if let Some(gone) = old.filter(|old| old.uid() != new.and_then(ResourceExt::uid)) {
                deliveries.keep_only(gone, &Default::default());
            }
        });
        let addons = self.addons.clone();
        let queue = queue.clone();
        let wake = move |namespace: &str| queue_all(&queue, addons.in_namespace(namespace));
        let for_clusters = wake.clone();
        self.clusters
            .on_change(move |old, new| for_clusters(new.or(old).map_or("", namespace_of)));
        self.workloads
            .on_change(move |cluster, _| wake(cluster.namespace()));
    }
}

impl Addons {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            client: context.client().clone(),
            addons: context.cache(),
            clusters: context.cache(),
            workloads: Workloads::new(context),
            deliveries: Deliveries::new(context),
        }
    }

    async fn observe(&self, addon: Arc<ClusterAddon>) -> Result<Observed, ReconcileError> {
        let mut candidates = Vec::new();
        for cluster in self.clusters.in_namespace(namespace_of(&*addon)) {
            if plan::goal(&addon, &cluster).is_some() {
                let last = self.deliveries.last(&addon, &cluster.name_any());
                candidates.push(Candidate {
                    reach: self.reach(&cluster),
                    last,
                    cluster,
                });
            }
        }
        let is_active = !is_paused(&*addon) && !is_deleting(&*addon) && addon.faults().is_empty();
        let revisions = if is_active {
            sources::revisions(&self.client, &addon).await?
        } else {
            Vec::new()
        };
        let is_uninstalling =
            is_deleting(&*addon) && is_crd_deleted::<ClusterAddon>(&self.client).await?;
        Ok(Observed {
            addon,
            candidates,
            revisions,
            is_uninstalling,
        })
    }

    /// Only a link is ever used, never the cluster that the manager runs in.
    fn reach(&self, cluster: &Cluster) -> Reach {
        match self.workloads.link(&Key::of(cluster)) {
            Link::Up(connected) if !connected.closed.is_cancelled() => Reach::Up,
            Link::Up(_) | Link::Connecting => Reach::Connecting,
            Link::NoSecret => Reach::NoSecret,
            Link::Unreachable(reason) => Reach::Unreachable(reason),
        }
    }
}
