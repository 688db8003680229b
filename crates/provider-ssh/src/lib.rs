//! A provider for bare metal and existing VMs: it claims a `Host`, and joins it to the cluster with kubeadm, over SSH.
//!
//! It keeps nothing in memory. The claim is in the Host, and the rest is on the server, where long steps run detached. So
//! each call looks at the server, takes one step and returns, and any manager can take the next.
//!
//! ```
//! let providers = slipway_provider_ssh::Ssh::add_to(slipway_provider::Providers::default());
//! assert_eq!(providers.machines()[0].name(), "ssh");
//! ```

mod actuator;
mod agent;
mod claim;
mod credentials;
mod digest;
mod host_key;
mod join;
mod plan;
mod session;

use slipway_provider::Providers;

/// The SSH provider. It claims `kind: SshMachine`.
#[non_exhaustive]
pub struct Ssh;

impl Ssh {
    /// Its name in `--providers` and in claims.
    pub const NAME: &str = "ssh";

    /// Adds its actuator.
    pub fn add_to(providers: Providers) -> Providers {
        providers.with_machines(actuator::SshMachines)
    }
}
