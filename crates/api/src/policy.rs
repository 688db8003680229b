//! The settings that validation depends on.

use slipway_core::{Fault, Opaque, Path};
use std::sync::Arc;

/// Lets the running providers check the configurations that they claim.
pub trait ConfigCheck: Send + Sync + 'static {
    /// The faults in a Machine's configuration, which is at `path`. `None` if no provider claims it.
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>>;

    /// Why the provider that claims a Machine's configuration could not give its Node this name.
    fn check_node_name(&self, _config: &Opaque, _name: &str) -> Option<&'static str> {
        None
    }

    /// The faults in a Cluster's configuration, which is at `path`. `None` if no provider claims it.
    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>>;
}

/// What an installation allows.
#[derive(Clone)]
#[non_exhaustive]
pub struct Policy {
    /// The most replicas that a set or a deployment may ask for.
    pub max_replicas: i32,
    /// The running providers. Without them, configurations are neither checked nor warned about.
    pub providers: Option<Arc<dyn ConfigCheck>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_replicas: 10_000,
            providers: None,
        }
    }
}
