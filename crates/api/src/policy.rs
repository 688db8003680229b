//! The settings that validation depends on.

use slipway_core::{Fault, Opaque, Path};
use std::sync::Arc;

/// Lets the running providers check the configurations that they claim.
///
/// A provider configuration is opaque to this crate, so validation asks through this trait. It is
/// called during admission, and must not block.
pub trait ConfigCheck: Send + Sync + 'static {
    /// Returns the faults in a Machine's configuration, which is at `path`, or `None` if no
    /// provider claims it.
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>>;

    /// Returns the reason why the provider that claims a Machine's configuration cannot give its
    /// Node this name, or `None` if it can.
    fn check_node_name(&self, _config: &Opaque, _name: &str) -> Option<&'static str> {
        None
    }

    /// Whether the provider that claims a Machine's configuration boots its server with cloud-init,
    /// or `None` if no provider claims it.
    fn uses_cloud_init(&self, _config: &Opaque) -> Option<bool> {
        None
    }

    /// Returns the faults in a Cluster's configuration, which is at `path`, or `None` if no
    /// provider claims it.
    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>>;
}

/// What the registered Provider that claims an object's configuration says about it.
///
/// Asking takes requests, so the manager does it before validation, and hands this to the rules
/// through [`Faults::looked_up`](slipway_core::Faults::looked_up).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ProviderVerdict {
    /// What is wrong with the configuration.
    pub faults: Vec<Fault>,
    /// Why the provider could not be asked, if it could not.
    pub unchecked: Option<String>,
    /// Whether it boots its servers with cloud-init.
    pub uses_cloud_init: bool,
}

/// The settings of an installation that validation depends on.
///
/// The default allows 10,000 replicas and has no providers, which suits conversion and the
/// generation of CRDs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Policy {
    /// The most replicas that a set or a deployment may ask for.
    pub max_replicas: i32,
    /// The running providers. Without them, configurations are neither checked nor warned about.
    pub providers: Option<Arc<dyn ConfigCheck>>,
    /// Whether another controller runs the Machines, sets and deployments. Admission then adds
    /// nothing that only Slipway's controllers would read or remove. It is asked for each request.
    pub stands_aside: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Policy {
    pub(crate) fn is_standing_aside(&self) -> bool {
        (self.stands_aside)()
    }

    /// The providers that a Machine's configuration is meant for.
    pub(crate) fn machine_providers(&self) -> Option<&Arc<dyn ConfigCheck>> {
        self.providers
            .as_ref()
            .filter(|_| !self.is_standing_aside())
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_replicas: 10_000,
            providers: None,
            stands_aside: Arc::new(|| false),
        }
    }
}
