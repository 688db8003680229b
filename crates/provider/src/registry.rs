//! The providers that a manager runs.

use crate::{
    ClusterActuator, ClusterProvider, MachineActuator, MachineProvider, Provider, Remote,
    actuator::Erased, remote::Serving,
};
use slipway_api::ConfigCheck;
use slipway_core::{Fault, Opaque, Path};
use std::sync::Arc;

/// The providers that a manager runs. Clones share the actuators.
///
/// If two providers claim one configuration, the first that was added gets it.
///
/// ```
/// use slipway_provider::{Providers, Simulated};
///
/// let providers = Simulated::add_to(Providers::default());
/// assert_eq!(providers.machines()[0].kinds(), ["SimulatedMachine"]);
/// ```
#[derive(Clone, Default)]
pub struct Providers {
    machines: Vec<Arc<dyn MachineProvider>>,
    clusters: Vec<Arc<dyn ClusterProvider>>,
}

impl Providers {
    /// Adds an actuator for Machines.
    pub fn with_machines(mut self, actuator: impl MachineActuator) -> Self {
        self.machines.push(Arc::new(Erased(actuator)));
        self
    }

    /// Adds an actuator for Clusters.
    pub fn with_clusters(mut self, actuator: impl ClusterActuator) -> Self {
        self.clusters.push(Arc::new(Erased(actuator)));
        self
    }

    /// Adds a provider that runs outside the manager.
    pub fn with_remote(mut self, remote: &Arc<Remote>) -> Self {
        let spec = remote.spec();
        self.machines
            .push(Arc::new(Serving::new(remote, &spec.machines)));
        self.clusters
            .push(Arc::new(Serving::new(remote, &spec.clusters)));
        self
    }

    /// As [`with_remote`](Self::with_remote), for one that only looks after the objects that it has
    /// already, and claims no others.
    pub fn with_remote_claiming_nothing(mut self, remote: &Arc<Remote>) -> Self {
        self.machines.push(Arc::new(Serving::new(remote, &[])));
        self.clusters.push(Arc::new(Serving::new(remote, &[])));
        self
    }

    /// The provider that claims this configuration of a Machine.
    pub fn for_machine(&self, config: &Opaque) -> Option<&Arc<dyn MachineProvider>> {
        self.machines
            .iter()
            .find(|provider| provider.claims(config))
    }

    /// The provider that claims this configuration of a Cluster.
    pub fn for_cluster(&self, config: &Opaque) -> Option<&Arc<dyn ClusterProvider>> {
        self.clusters
            .iter()
            .find(|provider| provider.claims(config))
    }

    /// Every provider, for Machines or for Clusters.
    pub fn all(&self) -> impl Iterator<Item = &dyn Provider> {
        let machines = self
            .machines
            .iter()
            .map(|provider| &**provider as &dyn Provider);
        machines.chain(
            self.clusters
                .iter()
                .map(|provider| &**provider as &dyn Provider),
        )
    }

    /// The providers for Machines.
    pub fn machines(&self) -> &[Arc<dyn MachineProvider>] {
        &self.machines
    }

    /// The providers for Clusters.
    pub fn clusters(&self) -> &[Arc<dyn ClusterProvider>] {
        &self.clusters
    }
}

impl ConfigCheck for Providers {
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        Some(self.for_machine(config)?.check(config, path))
    }

    fn check_node_name(&self, config: &Opaque, name: &str) -> Option<&'static str> {
        self.for_machine(config)?.check_node_name(name)
    }

    fn uses_cloud_init(&self, config: &Opaque) -> Option<bool> {
        Some(self.for_machine(config)?.uses_cloud_init())
    }

    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        Some(self.for_cluster(config)?.check(config, path))
    }
}
