//! A provider for bare metal and existing VMs. It claims a `Host`, and joins that server to the
//! cluster with kubeadm, over SSH.
//!
//! It keeps nothing in memory. The claim is in the Host, and all other state is on the server,
//! where long steps run detached. So each call inspects the server, takes one step and returns, and
//! any manager can take the next.
//!
//! ```
//! let providers = slipway_provider_ssh::Ssh::add_to(slipway_provider::Providers::default());
//! assert_eq!(providers.machines()[0].name(), "ssh");
//! ```

mod actuator;
mod agent;
mod claim;
mod config;
mod credentials;
mod execute;
mod host_key;
mod member_plan;
mod members;
mod plan;
mod report;
mod session;

use slipway_provider::Providers;

/// The SSH provider. It claims `kind: SshMachine`.
///
/// It joins workers, and the members of a ControlPlane. It has no actuator for Clusters.
#[non_exhaustive]
pub struct Ssh;

impl Ssh {
    /// Its name in `--providers` and in claims.
    pub const NAME: &str = actuator::NAME;

    /// Adds its actuator.
    pub fn add_to(providers: Providers) -> Providers {
        providers.with_machines(actuator::SshMachines)
    }
}
