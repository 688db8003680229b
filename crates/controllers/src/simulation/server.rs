//! The API server: objects with versions, and every past state, for the caches to lag behind.

use crate::{fixtures::at, metadata::is_deleting};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use serde_json::json;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineDeploymentSpec, MachineSet},
    well_known::{annotation::DELETE_MACHINE, condition::READY},
};
use std::{collections::BTreeMap, sync::Arc};

/// Counts writes, as a resourceVersion does.
pub(super) type Clock = usize;
pub(super) type Objects<K> = BTreeMap<String, Arc<K>>;

/// One kind's objects, after each write to them.
pub(super) struct Log<K> {
    states: Vec<(Clock, Objects<K>)>,
}

impl<K: Resource + Clone> Log<K> {
    fn new(initial: Objects<K>) -> Self {
        Self {
            states: vec![(0, initial)],
        }
    }

    pub(super) fn at(&self, clock: Clock) -> &Objects<K> {
        let (_, objects) = &self.states[self.index_at(clock)];
        objects
    }

    pub(super) fn now(&self) -> &Objects<K> {
        self.at(Clock::MAX)
    }

    /// The states from the one at `clock` to the present.
    pub(super) fn since(&self, clock: Clock) -> impl Iterator<Item = &Objects<K>> {
        let states = &self.states[self.index_at(clock)..];
        states.iter().map(|(_, objects)| objects)
    }

    fn index_at(&self, clock: Clock) -> usize {
        self.states
            .partition_point(|(written, _)| *written <= clock)
            - 1
    }

    /// Whether a write from this copy of the object would succeed, and not conflict.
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
        self.states.push((*clock, objects));
    }

    pub(super) fn remove(&mut self, clock: &mut Clock, name: &str) {
        *clock += 1;
        let mut objects = self.now().clone();
        objects.remove(name);
        self.states.push((*clock, objects));
    }
}

pub(super) struct Server {
    pub(super) clock: Clock,
    pub(super) deployments: Log<MachineDeployment>,
    pub(super) sets: Log<MachineSet>,
    pub(super) machines: Log<Machine>,
}

impl Server {
    pub(super) fn new(deployment: MachineDeployment) -> Self {
        let deployments = Objects::from([(deployment.name_any(), Arc::new(deployment))]);
        Self {
            clock: 0,
            deployments: Log::new(deployments),
            sets: Log::new(Objects::new()),
            machines: Log::new(Objects::new()),
        }
    }

    pub(super) fn deployment_at(&self, clock: Clock) -> &Arc<MachineDeployment> {
        self.deployments.at(clock).values().next().unwrap()
    }

    pub(super) fn deployment(&self) -> &MachineDeployment {
        self.deployment_at(self.clock)
    }

    /// Every state so far, one line each, to read when a history goes wrong.
    pub(super) fn describe_history(&self) -> String {
        let mut text = String::new();
        for clock in 0..=self.clock {
            let spec = &self.deployment_at(clock).spec;
            let version = &spec.template.spec.version;
            let wanted = json!([version, spec.replicas, spec.strategy, spec.paused]);
            text += &format!("{clock}: {wanted}");
            for set in self.sets.at(clock).values() {
                text += &format!(" {}", self.describe_set(set, clock));
            }
            text.push('\n');
        }
        text
    }

    /// The set's version and replicas, and a [`letter`] for each of its Machines.
    fn describe_set(&self, set: &MachineSet, clock: Clock) -> String {
        let mut letters = String::new();
        for (name, machine) in self.machines.at(clock) {
            if name.starts_with(&set.name_any()) {
                letters.push(letter(machine));
            }
        }
        let version = &set.spec.template.spec.version;
        format!("{version:?}={} [{letters}]", set.spec.replicas())
    }

    /// Edits the spec of the deployment.
    pub(super) fn edit_spec(&mut self, edit: impl FnOnce(&mut MachineDeploymentSpec)) {
        let mut deployment = self.deployment().clone();
        edit(&mut deployment.spec);
        self.deployments.put(&mut self.clock, deployment);
    }

    pub(super) fn edit_machine(&mut self, machine: &Machine, edit: impl FnOnce(&mut Machine)) {
        let mut machine = machine.clone();
        edit(&mut machine);
        self.machines.put(&mut self.clock, machine);
    }

    /// Sets the deletion timestamp. The finalizer keeps the Machine until its server is gone.
    pub(super) fn delete_machine(&mut self, machine: &Machine) {
        self.edit_machine(machine, |machine| {
            machine.metadata.deletion_timestamp = Some(Time(at(0)))
        });
    }
}

pub(super) fn is_available(machine: &Machine) -> bool {
    let status = machine.status.as_ref();
    !is_deleting(machine) && status.is_some_and(|status| status.conditions.is_true(READY))
}

/// `a` for available, `u` for unavailable or `d` for being deleted. A capital has the
/// `delete-machine` annotation.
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
