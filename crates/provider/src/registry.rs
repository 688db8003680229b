//! The providers that a manager runs.

use crate::{
    ClusterActuator, ClusterProvider, MachineActuator, MachineProvider, Provider, actuator::Erased,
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
/// assert_eq!(providers.machines()[0].kind(), "SimulatedMachine");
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
        check(&self.machines, config, path)
    }

    fn check_node_name(&self, config: &Opaque, name: &str) -> Option<&'static str> {
        self.machines
            .iter()
            .find(|provider| provider.claims(config))?
            .check_node_name(name)
    }

    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        check(&self.clusters, config, path)
    }
}

fn check<P: Provider + ?Sized>(
    providers: &[Arc<P>],
    config: &Opaque,
    path: &Path,
) -> Option<Vec<Fault>> {
    providers
        .iter()
        .find(|provider| provider.claims(config))
        .map(|provider| provider.check(config, path))
}
