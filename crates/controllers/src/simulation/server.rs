//! The API server: objects with versions, and every past state, for the caches to lag behind.

use super::judge::{Judge, is_available};
use crate::{fixtures::at, metadata::is_deleting};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use serde_json::json;
use slipway_api::v1beta1::{Machine, MachineDeployment, MachineSet};
use slipway_api::well_known::annotation::DELETE_MACHINE;
use std::{collections::BTreeMap, sync::Arc};

/// Counts writes, as a resourceVersion does.
pub(super) type Clock = usize;
pub(super) type Objects<K> = BTreeMap<String, Arc<K>>;

/// One kind's objects, after each write to them.
pub(super) struct Log<K>(Vec<(Clock, Objects<K>)>);

impl<K: Resource + Clone> Log<K> {
    pub(super) fn at(&self, clock: Clock) -> &Objects<K> {
        &self.0[self.0.partition_point(|(written, _)| *written <= clock) - 1].1
    }

    pub(super) fn now(&self) -> &Objects<K> {
        self.at(Clock::MAX)
    }

    /// The states from the one at `clock` to the present.
    pub(super) fn since(&self, clock: Clock) -> impl Iterator<Item = &Objects<K>> {
        self.0[self.0.partition_point(|(written, _)| *written <= clock) - 1..]
            .iter()
            .map(|(_, objects)| objects)
    }

    pub(super) fn is_current(&self, observed: &K) -> bool {
        self.now()
            .get(&observed.name_any())
            .is_some_and(|live| live.resource_version() == observed.resource_version())
    }

    pub(super) fn put(&mut self, clock: &mut Clock, mut object: K) {
        *clock += 1;
        let metadata = object.meta_mut();
        metadata.resource_version = Some(clock.to_string());
        metadata.uid.get_or_insert_with(|| {
            format!("{:x}", fastrand::Rng::with_seed(*clock as u64).u64(..))
        });
        metadata
            .creation_timestamp
            .get_or_insert(Time(at(*clock as i64)));
        let mut objects = self.now().clone();
        objects.insert(object.name_any(), Arc::new(object));
        self.0.push((*clock, objects));
    }

    pub(super) fn remove(&mut self, clock: &mut Clock, name: &str) {
        *clock += 1;
        let mut objects = self.now().clone();
        objects.remove(name);
        self.0.push((*clock, objects));
    }
}

pub(super) struct Server {
    pub(super) clock: Clock,
    pub(super) deployments: Log<MachineDeployment>,
    pub(super) sets: Log<MachineSet>,
    pub(super) machines: Log<Machine>,
    pub(super) judge: Judge,
}

impl Server {
    pub(super) fn new(deployment: MachineDeployment) -> Self {
        Self {
            clock: 0,
            deployments: Log(vec![(
                0,
                [(deployment.name_any(), Arc::new(deployment))].into(),
            )]),
            sets: Log(vec![(0, Objects::new())]),
            machines: Log(vec![(0, Objects::new())]),
            judge: Judge::default(),
        }
    }

    pub(super) fn deployment_at(&self, clock: Clock) -> &Arc<MachineDeployment> {
        self.deployments.at(clock).values().next().unwrap()
    }

    pub(super) fn deployment(&self) -> &MachineDeployment {
        self.deployment_at(self.clock)
    }

    /// Every state so far, one line each, to read when a history goes wrong.
    pub(super) fn story(&self) -> String {
        let line = |clock| {
            let spec = &self.deployment_at(clock).spec;
            let sets = self.sets.at(clock).values().map(|set| {
                let is_its =
                    |machine: &&Arc<Machine>| machine.name_any().starts_with(&set.name_any());
                let machines: String = self
                    .machines
                    .at(clock)
                    .values()
                    .filter(is_its)
                    .map(|it| letter(it))
                    .collect();
                format!(
                    "{:?}={} [{machines}]",
                    set.spec.template.spec.version,
                    set.spec.replicas()
                )
            });
            let wanted = json!([
                spec.template.spec.version,
                spec.replicas,
                spec.strategy,
                spec.paused
            ]);
            format!("{clock}: {wanted} {}\n", sets.collect::<Vec<_>>().join(" "))
        };
        (0..=self.clock).map(line).collect()
    }

    pub(super) fn edit_deployment(&mut self, edit: impl FnOnce(&mut MachineDeployment)) {
        let mut deployment = self.deployment().clone();
        edit(&mut deployment);
        self.deployments.put(&mut self.clock, deployment);
    }

    pub(super) fn edit_machine(&mut self, machine: &Machine, edit: impl FnOnce(&mut Machine)) {
        let mut machine = machine.clone();
        edit(&mut machine);
        self.machines.put(&mut self.clock, machine);
    }

    /// It stays, held by its finalizer, until its server is gone.
    pub(super) fn delete_machine(&mut self, machine: &Machine) {
        self.edit_machine(machine, |machine| {
            machine.metadata.deletion_timestamp = Some(Time(at(0)))
        });
    }
}

/// Available, unavailable or being deleted. A capital is marked.
fn letter(machine: &Machine) -> char {
    let letter = if is_available(machine) {
        'a'
    } else if is_deleting(machine) {
        'd'
    } else {
        'u'
    };
    if machine.annotations().contains_key(DELETE_MACHINE) {
        letter.to_ascii_uppercase()
    } else {
        letter
    }
}
