//! The MachineHealthCheck controller: replaces unhealthy Machines, slowly, and stops when too many are.

mod diagnosis;
mod plan;

#[cfg(test)]
mod tests;

use crate::{
    Settings, deletion_request,
    fleet::{Fleet, is_paused, parent},
    metadata::{is_deleting, namespace_of},
    origin::created,
    placement::Placement,
    protection::is_protected,
    report::{Wait, count},
    skew::Skew,
    workloads::{Access, Workloads},
};
use diagnosis::{Diagnosis, Patient, diagnose};
use jiff::Timestamp;
use kube::ResourceExt;
use plan::Observed;
use slipway_api::{
    v1beta1::{Machine, MachineHealthCheck, MachineSet},
    well_known::condition,
};
use slipway_operator::{
    Cache, Context, Controller, EventType, Next, Queue, ReconcileError, WriteError, Writer,
};
use std::{collections::BTreeMap, sync::Arc};

pub(crate) struct HealthChecks {
    checks: Cache<MachineHealthCheck>,
    fleet: Fleet,
    workloads: Workloads,
    skew: Skew,
}

impl Controller for HealthChecks {
    type Object = MachineHealthCheck;

    async fn reconcile(
        &self,
        check: Arc<MachineHealthCheck>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let Some(observed) = self.observe(check.clone()).await else {
            return Ok(Next::ON_CHANGE);
        };
        let mut plan = plan::plan(&observed, Timestamp::now());
        if !plan.repairs.is_empty() {
            self.refresh_nodes(&observed, writer).await?;
            let Some(observed) = self.observe(check.clone()).await else {
                return Ok(Next::ON_CHANGE);
            };
            plan = plan::plan(&observed, Timestamp::now());
        }

        // The status goes first. It holds the count that slows repairs down, which a crash must not lose.
        let desired = MachineHealthCheck {
            status: Some(plan.status),
            ..MachineHealthCheck::clone(&check)
        };
        writer.update_status(&self.checks, &check, &desired).await?;
        if let Some(stop) = plan.newly_stopped {
            writer
                .event(
                    &self.checks,
                    &check,
                    EventType::Warning,
                    stop.reason,
                    &stop.message,
                )
                .await;
        }
        for (machine, why) in plan.repairs {
            deletion_request::delete(&self.fleet.machines, &machine, writer).await?;
            let message = format!("deleted the Machine {}: {why}", machine.name_any());
            writer
                .event(
                    &self.checks,
                    &check,
                    EventType::Warning,
                    "Repairing",
                    &message,
                )
                .await;
        }
        Ok(plan.next)
    }

    /// A change to a Node shows in its Machine's status, so Nodes need no trigger of their own.
    fn watch(&self, queue: &Queue) {
        let checks = self.checks.clone();
        let fleet = self.fleet.clone();
        let queue = queue.clone();
        let wake =
            Arc::new(move |namespace: &str| fleet.queue_surveys(&queue, checks.keys_in(namespace)));
        let [for_machines, for_sets, for_deployments, for_clusters] =
            std::array::from_fn(|_| wake.clone());
        self.fleet
            .deployments
            .on_change(move |old, new| for_deployments(new.or(old).map_or("", namespace_of)));
        self.fleet
            .machines
            .on_change(move |old, new| for_machines(new.or(old).map_or("", namespace_of)));
        self.fleet
            .sets
            .on_change(move |old, new| for_sets(new.or(old).map_or("", namespace_of)));
        self.fleet
            .clusters
            .on_change(move |old, new| for_clusters(new.or(old).map_or("", namespace_of)));
        self.workloads
            .on_change(move |cluster, _| wake(cluster.namespace()));
    }

    /// Checks may overlap. Taking turns, each sees the others' repairs before it starts one.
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
            skew: Skew::new(context, settings),
        }
    }

    /// `None` while a workload cluster is still being connected to.
    async fn observe(&self, check: Arc<MachineHealthCheck>) -> Option<Observed> {
        let machines = self
            .fleet
            .machines
            .each(self.fleet.machines.keys_in(namespace_of(&*check)));
        let mut patients = Vec::new();
        let mut healthy = 0;
        let now = Timestamp::now();
        for machine in machines {
            // The webhooks share this thread.
            tokio::task::consume_budget().await;
            if !check.spec.selector.matches(machine.labels()) {
                continue;
            }
            let patient = self.examine(machine)?;
            match diagnose(&patient, &check.spec, now) {
                Diagnosis::Healthy => healthy += 1,
                _ => patients.push(Patient {
                    skew: self.skew_of_replacement(&patient.machine),
                    ..patient
                }),
            }
        }
        Some(Observed {
            is_paused: is_paused(&*check),
            missing: self.missing(&check),
            check,
            patients,
            healthy,
        })
    }

    /// Brings the caches of Nodes up to date. Behind a dead connection, one would go on showing trouble that is over.
    async fn refresh_nodes(&self, observed: &Observed, writer: &Writer) -> Result<(), WriteError> {
        let mut refreshed = Vec::new();
        for patient in &observed.patients {
            let placement = Placement::of(&*patient.machine);
            if !refreshed.contains(&placement)
                && let Ok(connected) = self.workloads.of_machine(&patient.machine)
            {
                writer.refresh(connected.workload.nodes()).await?;
                refreshed.push(placement);
            }
        }
        Ok(())
    }

    /// A deployment counts as one pool, since its sets pass replicas between them.
    fn missing(&self, check: &MachineHealthCheck) -> i32 {
        let fleet = &self.fleet;
        let mut shortfalls = BTreeMap::new();
        let is_watched = |set: &&Arc<MachineSet>| {
            check
                .spec
                .selector
                .matches(&set.spec.template.metadata.labels)
        };
        for set in fleet
            .sets
            .in_namespace(namespace_of(check))
            .iter()
            .filter(is_watched)
        {
            let (pool, wanted) = match parent(&fleet.deployments, &**set) {
                Some(deployment) => (deployment.uid(), deployment.spec.replicas()),
                None => (set.uid(), set.spec.replicas()),
            };
            shortfalls.entry(pool).or_insert_with(|| {
                (wanted
                    - count(
                        fleet
                            .family_of(set)
                            .iter()
                            .map(|set| fleet.staying_in(set))
                            .sum(),
                    ))
                .max(0)
            });
        }
        shortfalls.into_values().fold(0, i32::saturating_add)
    }

    /// Reads the Node itself. After a restart, a Machine's status may tell of trouble that is long over.
    fn examine(&self, machine: Arc<Machine>) -> Option<Patient> {
        let node = match self.workloads.of_machine(&machine) {
            Ok(connected) => Ok(connected
                .workload
                .node_of(&machine, machine.status.as_ref())),
            Err(Access::Unreachable(reason)) => Err(reason),
            Err(_) => return None,
        };
        let name = self.fleet.cluster_of_machine(&machine);
        let cluster = self.fleet.cluster(namespace_of(&*machine), name.as_deref());
        let infrastructure = cluster.as_ref().and_then(|it| {
            it.status
                .as_ref()?
                .conditions
                .get(condition::INFRASTRUCTURE_READY)
        });
        let starting_since = match infrastructure {
            None if cluster.is_none() && name.is_some() => None,
            Some(infrastructure) if infrastructure.status == "False" => None,
            infrastructure => {
                Some(created(&*machine)).max(infrastructure.and_then(|it| it.since()))
            }
        };
        let set = parent(&self.fleet.sets, &*machine)
            .filter(|set| !is_deleting(&**set) && !is_paused(&**set));
        let deployment = set
            .as_ref()
            .and_then(|set| parent(&self.fleet.deployments, &**set));
        let is_replaceable = set.is_some()
            && !deployment.is_some_and(|it| is_paused(&*it))
            && !is_paused(&*machine)
            && !is_protected(&*machine)
            && !cluster.as_deref().is_some_and(is_paused);
        Some(Patient {
            machine,
            node,
            starting_since,
            is_replaceable,
            skew: None,
        })
    }

    fn skew_of_replacement(&self, machine: &Machine) -> Option<Wait> {
        let set = parent(&self.fleet.sets, machine)?;
        self.skew.of_set(&set)
    }
}
