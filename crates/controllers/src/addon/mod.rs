//! The ClusterAddon controller: keeps manifests applied to workload clusters.
//!
//! A reconcile never talks to a workload cluster, so a slow cluster holds up only itself. It reads
//! the add-on's state ([`observe`]), decides what each cluster should get ([`plan`]), and starts a
//! background task for each ([`tasks`]). The task applies and prunes the objects ([`sync`]), and
//! the next reconcile reports what it found.

mod contents;
mod goal;
mod identity;
mod inventory;
mod observe;
mod one_off;
mod plan;
mod prune;
mod sources;
mod sync;
mod tasks;

#[cfg(test)]
mod tests;

pub(crate) use goal::goal;

use crate::{
    fleet::queue_all,
    metadata::{has_finalizer, namespace_of},
    moving::is_moving,
    workloads::{ConnectionState, Workloads},
};
use jiff::Timestamp;
use kube::ResourceExt;
use observe::Observer;
use plan::Plan;
use slipway_api::{
    v1beta1::{Cluster, ClusterAddon},
    well_known::finalizer,
};
use slipway_operator::{
    Cache, Context, Controller, EventType, Key, Next, Queue, ReconcileError, Writer,
};
use std::sync::Arc;
use tasks::SyncTasks;

/// The controller for ClusterAddons.
pub(crate) struct Addons {
    addons: Cache<ClusterAddon>,
    clusters: Cache<Cluster>,
    workloads: Workloads,
    observer: Observer,
    tasks: SyncTasks,
}

impl Controller for Addons {
    type Object = ClusterAddon;

    async fn reconcile(
        &self,
        addon: Arc<ClusterAddon>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let observed = self.observer.observe(addon.clone()).await?;
        let plan = plan::plan(&observed, Timestamp::now());
        self.execute(&addon, plan, writer).await
    }

    fn watch(&self, queue: &Queue) {
        self.tasks.report_to(queue);
        self.stop_tasks_on_removal();
        self.follow_clusters(queue);
        self.follow_workloads(queue);
    }
}

impl Addons {
    pub(crate) fn new(context: &Context) -> Self {
        let tasks = SyncTasks::new(context);
        Self {
            addons: context.cache(),
            clusters: context.cache(),
            workloads: Workloads::new(context),
            observer: Observer::new(context, tasks.clone()),
            tasks,
        }
    }

    async fn execute(
        &self,
        addon: &Arc<ClusterAddon>,
        plan: Plan,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let addons = &self.addons;
        for event in self.tasks.take_events(addon) {
            writer
                .event(
                    addons,
                    addon,
                    EventType::Normal,
                    event.reason,
                    &event.message,
                )
                .await;
        }
        self.tasks.retain(addon, &plan.syncs);

        // The finalizer and the status are written before any sync starts. They say which clusters
        // have to be cleaned up, which a crash must not lose.
        let mut desired = ClusterAddon {
            status: Some(plan.status),
            ..ClusterAddon::clone(addon)
        };
        if plan.needs_finalizer != has_finalizer(&**addon, finalizer::ADDON) {
            if plan.needs_finalizer {
                desired.finalizers_mut().push(finalizer::ADDON.to_owned());
            } else {
                desired
                    .finalizers_mut()
                    .retain(|name| name != finalizer::ADDON);
            }
            writer.update(addons, addon, &desired).await?;
            return Ok(Next::ON_CHANGE);
        }
        writer.update_status(addons, addon, &desired).await?;

        for (cluster, input) in plan.syncs {
            let key = Key::new(namespace_of(&**addon), &cluster);
            if let ConnectionState::Up(connected) = self.workloads.state(&key) {
                self.tasks.start_if_due(addon, cluster, input, &connected);
            }
        }
        for failure in plan.new_failures {
            writer
                .event(
                    addons,
                    addon,
                    EventType::Warning,
                    failure.reason,
                    &failure.message,
                )
                .await;
        }
        Ok(plan.next)
    }

    /// An add-on that is gone or being moved is not reconciled again, so its tasks are stopped from
    /// the watch.
    fn stop_tasks_on_removal(&self) {
        let tasks = self.tasks.clone();
        self.addons.on_change(move |old, new| {
            if let Some(old) = old
                && new.is_none_or(|new| new.uid() != old.uid() || is_moving(new))
            {
                tasks.stop_all(old);
            }
        });
    }

    fn follow_clusters(&self, queue: &Queue) {
        let addons = self.addons.clone();
        let queue = queue.clone();
        self.clusters.on_change(move |old, new| {
            if let Some(cluster) = new.or(old) {
                queue_all(&queue, addons.in_namespace(namespace_of(cluster)));
            }
        });
    }

    fn follow_workloads(&self, queue: &Queue) {
        let addons = self.addons.clone();
        let queue = queue.clone();
        self.workloads.on_change(move |cluster, _| {
            queue_all(&queue, addons.in_namespace(cluster.namespace()));
        });
    }
}
