//! The MachineSet controller: as many Machines as the set asks for.

mod execute;
pub(crate) mod plan;
mod status;
pub(crate) mod template;

#[cfg(test)]
mod tests;

use crate::{
    Settings,
    ancestors::Ancestors,
    debounce::{self, COALESCE},
    fleet::{Fleet, child_keys, children, follow_holds, orphans, parent, queue_all},
    machine::Machines,
    metadata::{is_deleting, namespace_of, uid_of},
    ownership::{controller_key, controller_of},
    placement::Placement,
    pool::{records, restore::awaits_adoption, teardown},
    report::{Wait, count, is_outdated},
    skew::Skew,
};
use jiff::Timestamp;
use kube::ResourceExt;
use plan::{Observed, Owner, Plan};
use slipway_api::{
    v1beta1::{Machine, MachineSet},
    well_known::{annotation, label},
};
use slipway_operator::{
    Context, Controller, Key, Next, Queue, ReconcileError, WriteError, Writer, describe,
};
use std::{collections::HashSet, slice, sync::Arc, time::Duration};

pub(crate) struct MachineSets {
    fleet: Fleet,
    machine_controller: Machines,
    skew: Skew,
}

impl Controller for MachineSets {
    type Object = MachineSet;
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        set: Arc<MachineSet>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if is_deleting(&*set) {
            return self.tear_down(set, writer).await;
        }
        let now = Timestamp::now();
        let mut observed = self.observe(set.clone());
        let mut plan = plan::plan(&observed, now);
        let set = self.write_records(&observed, &plan, writer).await?;
        let result = self.execute(&set, &plan, writer).await;

        match &result {
            Err(error) if is_outdated(error) => return result.map(|()| Next::ON_CHANGE),
            Err(error) => plan.failure = Some(Wait::new("RequestFailed", describe(&**error))),
            // The status should count the new Machines, and not follow them with a second write.
            Ok(()) if plan.creates > 0 => {
                writer.settle().await;
                observed = self.observe(set.clone());
                plan = plan::plan(&observed, now);
                if plan.creates > 0 {
                    plan.roster.next = Next::after(Duration::ZERO);
                }
            }
            Ok(()) => {}
        }
        let desired = MachineSet {
            status: Some(status::derive(&observed, &plan, now)),
            ..MachineSet::clone(&set)
        };
        let next = plan
            .delay
            .iter()
            .chain(&plan.failure)
            .fold(plan.roster.next, |next, wait| next.or(wait.next));
        // A busy server keeps many reconciles waiting here, and each has decoded a whole pool.
        drop((observed, plan));
        writer
            .update_status(&self.fleet.sets, &set, &desired)
            .await?;
        result.map(|()| next)
    }

    fn watch(&self, queue: &Queue) {
        self.fleet.follow_clusters(&self.fleet.sets, queue);
        follow_holds(&self.fleet.deployments, &self.fleet.sets, queue);

        let fleet = self.fleet.clone();
        let waiting = queue.clone();
        self.fleet.machines.on_change(move |old, new| {
            for machine in old.into_iter().chain(new) {
                match controller_key::<MachineSet>(machine) {
                    Some(set) => waiting.add_after(
                        set.clone(),
                        fleet
                            .sets
                            .get(&set)
                            .map_or(COALESCE, |set| delay(&set, old, new)),
                    ),
                    None if controller_of(machine).is_none() => {
                        queue_all(&waiting, interested_in(&fleet, machine))
                    }
                    None => {}
                }
            }
            // One Machine fewer makes room for the deployment's other sets.
            let left =
                old.filter(|old| new.is_none_or(|new| controller_of(*old) != controller_of(new)));
            if let Some(left) = left {
                let family = parent(&fleet.sets, left).map(|set| fleet.family_of(&set));
                let family = family.unwrap_or_else(|| fleet.sets.in_namespace(namespace_of(left)));
                queue_all(
                    &waiting,
                    family.into_iter().filter(|set| shortfall(&fleet, set) > 0),
                );
            }
        });

        let fleet = self.fleet.clone();
        let waiting = queue.clone();
        self.fleet.sets.on_change(move |old, new| {
            let left =
                old.filter(|old| new.is_none_or(|new| controller_of(*old) != controller_of(new)));
            queue_all(&waiting, left.iter().flat_map(|set| fleet.family_of(set)));
        });

        let sets = self.fleet.sets.clone();
        let waiting = queue.clone();
        self.fleet.deployments.on_change(move |old, new| {
            if old.map(|old| &old.spec) != new.map(|new| &new.spec) {
                queue_all(
                    &waiting,
                    new.or(old)
                        .iter()
                        .flat_map(|deployment| children(&sets, *deployment)),
                );
            }
        });
    }

    /// A deployment's sets take turns, so that no two spend the same room under its surge limit.
    fn group(&self, set: &MachineSet) -> Option<String> {
        controller_of(set).map(|owner| owner.uid.clone())
    }

    fn is_bulk(&self, set: &MachineSet) -> bool {
        !debounce::is_small_work(shortfall(&self.fleet, set))
    }
}

impl MachineSets {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            skew: Skew::new(context, settings.clone()),
            machine_controller: Machines::new(context, settings),
        }
    }

    async fn tear_down(
        &self,
        set: Arc<MachineSet>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let Fleet { sets, machines, .. } = &self.fleet;
        let ancestors = Ancestors::of_set(sets.client(), &set).await?;
        let Some(wait) = teardown::advance(sets, &set, machines, &ancestors, writer).await? else {
            return Ok(Next::ON_CHANGE);
        };
        let now = Timestamp::now();
        let observed = self.observe(set.clone());
        let plan = Plan {
            delay: Some(wait),
            ..plan::plan(&observed, now)
        };
        let desired = MachineSet {
            status: Some(status::derive(&observed, &plan, now)),
            ..MachineSet::clone(&set)
        };
        writer.update_status(sets, &set, &desired).await?;
        Ok(Next::ON_CHANGE)
    }

    /// Returns the set as it is afterwards.
    async fn write_records(
        &self,
        observed: &Observed,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<Arc<MachineSet>, WriteError> {
        let set = &observed.set;
        // A deployment gives its sets its own placement.
        let placement = match controller_of(&**set) {
            Some(_) => Placement::of(&**set),
            None => {
                self.fleet
                    .placement_to_record(&**set, &set.spec.template, slice::from_ref(set))
            }
        };
        match records::updated(
            &**set,
            &set.spec.template,
            plan.is_restoring || observed.is_paused,
            placement.as_ref(),
        ) {
            Some(desired) => writer
                .update(&self.fleet.sets, set, &desired)
                .await
                .map(Arc::new),
            None => Ok(set.clone()),
        }
    }

    fn observe(&self, set: Arc<MachineSet>) -> Observed {
        let fleet = &self.fleet;
        let machines = children(&fleet.machines, &*set);
        let owner = parent(&fleet.deployments, &*set).map(|deployment| {
            let sets = fleet.family_of(&set);
            let owned: usize = sets
                .iter()
                .map(|set| child_keys(&fleet.machines, &**set).len())
                .sum();
            Owner {
                machines: count(owned),
                deployment,
                sets,
            }
        });
        // Only a set that is short needs the exact room, and finding it takes a scan.
        let is_short = count(
            machines
                .iter()
                .filter(|machine| !is_deleting(&***machine))
                .count(),
        ) < set.spec.replicas();
        Observed {
            left_behind: if is_short {
                self.left_behind(&set, owner.as_ref())
            } else {
                Vec::new()
            },
            skew: if is_short {
                self.skew.of_set(&set)
            } else {
                None
            },
            machines,
            orphans: orphans(&fleet.machines, namespace_of(&*set))
                .filter(|orphan| cares_for(&set, orphan))
                .collect(),
            is_paused: fleet.is_paused(&*set, || fleet.cluster_of_set(&set)),
            owner,
            set,
        }
    }

    /// An unlabelled pool stays in one place, whatever Clusters have come since its first Machine.
    fn inherited_placement(&self, set: &MachineSet) -> Option<Placement> {
        self.fleet
            .placement_to_record(set, &set.spec.template, &self.fleet.family_of(set))
    }

    /// The names of the pool's Machines whose set is gone, or is not back from a backup yet.
    fn left_behind(&self, set: &MachineSet, owner: Option<&Owner>) -> Vec<String> {
        let Fleet { sets, machines, .. } = &self.fleet;
        let selector = owner.map_or(&set.spec.selector, |owner| &owner.deployment.spec.selector);
        let neighbours = sets.in_namespace(namespace_of(set));
        let owned: HashSet<Key> = neighbours
            .iter()
            .flat_map(|set| child_keys(machines, &**set))
            .collect();
        let others = machines
            .keys_in(namespace_of(set))
            .into_iter()
            .filter(|key| !owned.contains(key));
        machines
            .each(others)
            .filter(|machine| selector.matches(machine.labels()))
            .filter(|machine| match controller_of(&**machine) {
                Some(_) => {
                    controller_key::<MachineSet>(&**machine).is_some()
                        && parent(sets, &**machine).is_none()
                }
                None => {
                    owner.is_some()
                        && awaits_adoption(&**machine)
                        && machine.labels().contains_key(label::TEMPLATE_HASH)
                }
            })
            .map(|machine| machine.name_any())
            .collect()
    }
}

/// How many Machines the set lacks, or has too many if negative. It decodes none of them.
fn shortfall(fleet: &Fleet, set: &MachineSet) -> i32 {
    set.spec
        .replicas()
        .saturating_sub(count(fleet.staying_in(set)))
}

fn interested_in(fleet: &Fleet, orphan: &Machine) -> impl Iterator<Item = Arc<MachineSet>> {
    fleet
        .sets
        .in_namespace(namespace_of(orphan))
        .into_iter()
        .filter(|set| cares_for(set, orphan))
}

/// Whether the set could adopt an orphan, or has released it.
fn cares_for(set: &MachineSet, orphan: &Machine) -> bool {
    let released_by = orphan.annotations().get(annotation::RELEASED_BY);
    set.spec.selector.matches(orphan.labels())
        || released_by.is_some_and(|it| it.starts_with(uid_of(set)))
}

fn delay(set: &MachineSet, old: Option<&Machine>, new: Option<&Machine>) -> Duration {
    let (available, deleting) = set.status.as_ref().map_or((None, None), |it| {
        (it.available_replicas, it.deleting_replicas)
    });
    let unsettled = set
        .spec
        .replicas()
        .saturating_sub(available.unwrap_or(0))
        .saturating_add(deleting.unwrap_or(0));
    debounce::for_pool(set.spec.replicas(), unsettled, old, new)
}
