//! The MachineHealthCheck controller: replaces unhealthy Machines, a few at a time, and stops when
//! too many are unhealthy.
//!
//! A reconcile reads the caches ([`observe`]), judges each Machine ([`target`]), and picks those to
//! repair ([`plan`]). To repair a Machine is to delete it, so that its set creates another.

mod node_trigger;
mod observe;
mod plan;
mod target;

#[cfg(test)]
mod tests;

use crate::{
    Settings, deletion_request,
    fleet::Fleet,
    metadata::namespace_of,
    placement::{Placement, cluster_label},
    stand_aside::NodeFinder,
    workloads::{ConnectionState, Workloads},
};
use jiff::Timestamp;
use kube::ResourceExt;
use node_trigger::NodeTrigger;
use observe::{Observed, Observer};
use plan::Plan;
use slipway_api::v1beta1::MachineHealthCheck;
use slipway_operator::{
    Cache, Cached, Context, Controller, EventType, Next, Queue, ReconcileError, StandAside,
    WriteError, Writer,
};
use std::sync::Arc;

/// The controller for MachineHealthChecks.
pub(crate) struct HealthChecks {
    checks: Cache<MachineHealthCheck>,
    fleet: Fleet,
    workloads: Workloads,
    nodes: NodeFinder,
    stand_aside: StandAside,
    observer: Observer,
}

impl Controller for HealthChecks {
    type Object = MachineHealthCheck;

    async fn reconcile(
        &self,
        check: Arc<MachineHealthCheck>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let Some(observed) = self.observer.observe(check.clone()).await else {
            return Ok(Next::ON_CHANGE);
        };
        let mut plan = plan::plan(&observed, Timestamp::now());

        // Behind a dead connection, a cache of Nodes would go on showing trouble that is over. So
        // before anything is deleted, the plan is made again from caches that are up to date.
        if !plan.repairs.is_empty() {
            self.refresh_nodes(&observed, writer).await?;
            let Some(observed) = self.observer.observe(check.clone()).await else {
                return Ok(Next::ON_CHANGE);
            };
            plan = plan::plan(&observed, Timestamp::now());
        }

        self.execute(&check, plan, writer).await
    }

    fn watch(&self, queue: &Queue) {
        self.follow(&self.fleet.deployments, queue);
        self.follow(&self.fleet.machines, queue);
        self.follow(&self.fleet.sets, queue);
        self.follow(&self.fleet.clusters, queue);

        let trigger = NodeTrigger {
            checks: self.checks.clone(),
            fleet: self.fleet.clone(),
            queue: queue.clone(),
            stand_aside: self.stand_aside.clone(),
        };
        trigger.follow(self.workloads.local());

        let checks = self.checks.clone();
        let fleet = self.fleet.clone();
        let queue = queue.clone();
        self.workloads.on_change(move |cluster, state| {
            if let ConnectionState::Up(connected) = state {
                trigger.follow(connected);
            }
            fleet.queue_scans(&queue, checks.keys_in(cluster.namespace()));
        });
    }

    /// The checks of a namespace may select the same Machines. They take turns, so that each sees
    /// the others' repairs before it starts one.
    fn group(&self, check: &MachineHealthCheck) -> Option<String> {
        check.namespace()
    }
}

impl HealthChecks {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            checks: context.cache(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            nodes: NodeFinder::new(context, settings.stand_aside.clone()),
            stand_aside: settings.stand_aside.clone(),
            observer: Observer::new(context, settings),
        }
    }

    /// Brings the cache of Nodes up to date in each cluster that a target is in.
    async fn refresh_nodes(&self, observed: &Observed, writer: &Writer) -> Result<(), WriteError> {
        let mut refreshed = Vec::new();
        for target in &observed.targets {
            let machine = &*target.machine;
            let placement = (Placement::of(machine), cluster_label(machine.labels()));
            if !refreshed.contains(&placement)
                && let Ok(connected) = self.nodes.cluster_of(machine)
            {
                writer.refresh(connected.workload.nodes()).await?;
                refreshed.push(placement);
            }
        }
        Ok(())
    }

    async fn execute(
        &self,
        check: &MachineHealthCheck,
        plan: Plan,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let checks = &self.checks;

        // The status is written first. It holds the count of failed replacements that slows
        // repairs down, which a crash must not lose.
        let desired = MachineHealthCheck {
            status: Some(plan.status),
            ..check.clone()
        };
        writer.update_status(checks, check, &desired).await?;
        if let Some(stop) = plan.newly_stopped {
            writer
                .event(
                    checks,
                    check,
                    EventType::Warning,
                    stop.reason,
                    &stop.message,
                )
                .await;
        }

        for (machine, why) in plan.repairs {
            if self.stand_aside.is_on() {
                // Nothing would read the request, or remove it if the deletion fails.
                writer.delete(&self.fleet.machines, &machine).await?;
            } else {
                deletion_request::delete(&self.fleet.machines, &machine, writer).await?;
            }
            let message = format!("deleted the Machine {}: {why}", machine.name_any());
            writer
                .event(checks, check, EventType::Warning, "Repairing", &message)
                .await;
        }
        Ok(plan.next)
    }

    /// On any change in `cache`, queues the health checks of that namespace.
    fn follow<K: Cached>(&self, cache: &Cache<K>, queue: &Queue) {
        let checks = self.checks.clone();
        let fleet = self.fleet.clone();
        let queue = queue.clone();
        cache.on_change(move |old, new| {
            if let Some(object) = new.or(old) {
                fleet.queue_scans(&queue, checks.keys_in(namespace_of(object)));
            }
        });
    }
}
