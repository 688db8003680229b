//! Reads the caches for a health check. Nothing here makes a request.

use super::target::{CheckResult, Target};
use crate::{
    Settings,
    fleet::{Fleet, is_paused, parent},
    metadata::{is_deleting, namespace_of},
    origin::created,
    protection::is_protected,
    report::{Wait, count},
    skew::Skew,
    stand_aside::NodeFinder,
    workloads::Access,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineHealthCheck},
    well_known::condition,
};
use slipway_operator::{Context, Key, StandAside};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// A health check and the Machines that it selects.
pub(super) struct Observed {
    pub(super) check: Arc<MachineHealthCheck>,
    /// The Machines that may need attention.
    pub(super) targets: Vec<Target>,
    /// How many further Machines are healthy. They are only counted, so that a large fleet is
    /// never decoded all at once.
    pub(super) healthy: i32,
    /// How many Machines the selected pools want and do not have. Each may be a replacement that
    /// could not be created.
    pub(super) missing: i32,
    pub(super) is_paused: bool,
}

/// Fills in an [`Observed`] from the caches.
pub(super) struct Observer {
    fleet: Fleet,
    nodes: NodeFinder,
    stand_aside: StandAside,
    skew: Skew,
}

impl Observer {
    pub(super) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            nodes: NodeFinder::new(context, settings.stand_aside.clone()),
            stand_aside: settings.stand_aside.clone(),
            skew: Skew::new(context, settings),
        }
    }

    /// Returns `None` while a workload cluster is still being connected to.
    pub(super) async fn observe(&self, check: Arc<MachineHealthCheck>) -> Option<Observed> {
        // The cache changes while we read it. A Machine that comes or goes meanwhile could be
        // neither a target nor missing, and one repair too many would start. So the missing ones
        // are counted both before and after.
        let missing_before = self.missing(&check);

        let now = Timestamp::now();
        let machines = &self.fleet.machines;
        let mut targets = Vec::new();
        let mut healthy = 0;
        for machine in machines.each(machines.keys_in(namespace_of(&*check))) {
            // Decoding thousands of Machines takes a while, so other tasks get their turns.
            tokio::task::consume_budget().await;
            if !check.spec.selector.matches(machine.labels()) {
                continue;
            }
            let target = self.target(machine)?;
            if target.health(&check.spec, now) == CheckResult::Healthy {
                healthy += 1;
            } else {
                targets.push(target);
            }
        }
        self.fill_in_skew(&mut targets);

        Some(Observed {
            targets,
            healthy,
            missing: missing_before.max(self.missing(&check)),
            is_paused: is_paused(&*check),
            check,
        })
    }

    /// Looks up the Node itself. After a restart, a Machine's status may still show trouble that
    /// ended long ago.
    fn target(&self, machine: Arc<Machine>) -> Option<Target> {
        let node = match self.nodes.node_of(&machine) {
            Ok(node) => Ok(node),
            Err(Access::Unreachable(reason)) => Err(reason),
            Err(_) => return None,
        };

        let name = self.fleet.cluster_of_machine(&machine);
        let cluster = self.fleet.cluster(namespace_of(&*machine), name.as_deref());
        let starting_since = match &cluster {
            Some(cluster) => starting_since(&machine, cluster),
            // It is waiting for a Cluster that does not exist.
            None if name.is_some() => None,
            None => Some(created(&*machine)),
        };

        Some(Target {
            node,
            starting_since,
            is_failure_final: !self.stand_aside.is_on(),
            is_replaceable: self.is_replaceable(&machine, cluster.as_deref()),
            skew: None,
            machine,
        })
    }

    fn is_replaceable(&self, machine: &Machine, cluster: Option<&Cluster>) -> bool {
        if is_paused(machine) || is_protected(machine) || cluster.is_some_and(is_paused) {
            return false;
        }
        let Some(set) = parent(&self.fleet.sets, machine) else {
            return false;
        };
        if is_deleting(&*set) {
            return false;
        }
        match parent(&self.fleet.deployments, &*set) {
            // Another controller copies a deployment's annotations to its sets, and never removes
            // them.
            Some(deployment) if self.stand_aside.is_on() => !is_paused(&*deployment),
            Some(deployment) => !is_paused(&*deployment) && !is_paused(&*set),
            None => !is_paused(&*set),
        }
    }

    /// A replacement comes from its set's template, so the skew is worked out once for each set.
    fn fill_in_skew(&self, targets: &mut [Target]) {
        let mut by_set: HashMap<Key, Option<Wait>> = HashMap::new();
        for target in targets {
            if let Some(set) = parent(&self.fleet.sets, &*target.machine) {
                let skew = by_set
                    .entry(Key::of(&*set))
                    .or_insert_with(|| self.skew.of_set(&set));
                target.skew.clone_from(skew);
            }
        }
    }

    /// How many Machines the selected pools lack. A deployment counts as one pool, since its sets
    /// pass replicas between them.
    fn missing(&self, check: &MachineHealthCheck) -> i32 {
        let fleet = &self.fleet;
        let mut counted_pools = HashSet::new();
        let mut missing = 0_i32;
        for set in fleet.sets.in_namespace(namespace_of(check)) {
            if !check
                .spec
                .selector
                .matches(&set.spec.template.metadata.labels)
            {
                continue;
            }
            let (pool, wanted) = match parent(&fleet.deployments, &*set) {
                Some(deployment) => (deployment.uid(), deployment.spec.replicas()),
                None => (set.uid(), set.spec.replicas()),
            };
            if counted_pools.insert(pool) {
                let sets = fleet.sibling_sets(&set);
                let present = count(sets.iter().map(|set| fleet.active_machine_count(set)).sum());
                missing = missing.saturating_add((wanted - present).max(0));
            }
        }
        missing
    }
}

/// When the Machine's start-up timeout began: at its creation, or once its Cluster's
/// infrastructure was ready if that came later.
fn starting_since(machine: &Machine, cluster: &Cluster) -> Option<Timestamp> {
    let created = created(machine);
    let status = cluster.status.as_ref();
    match status.and_then(|status| status.conditions.get(condition::INFRASTRUCTURE_READY)) {
        Some(infrastructure) if infrastructure.status == "False" => None,
        Some(infrastructure) => Some(created.max(infrastructure.since().unwrap_or(created))),
        None => Some(created),
    }
}
