//! The flags that `slipway validate` adds to the framework's command.

use crate::providers::{self, Provider};
use slipway_api::{ConfigCheck, Policy, kinds};
use slipway_core::{Fault, Opaque, Path, names::misspelling_of};
use slipway_framework::Program;
use slipway_operator::{Operator, Registration};
use slipway_provider::Providers;
use std::sync::Arc;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The providers that the manager runs, to warn of configurations that none claims. Without it,
    /// the built-in providers check their own configurations, a misspelling of their kinds gets a
    /// warning, and others pass.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    providers: Option<Vec<Provider>>,
    /// The most replicas that a MachineSet or MachineDeployment may ask for.
    #[arg(long, value_name = "COUNT", default_value_t = Policy::default().max_replicas)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    max_replicas: i32,
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            providers: None,
            max_replicas: Policy::default().max_replicas,
        }
    }
}

impl Flags {
    /// A program that has only Slipway's kinds, under the policy that the flags choose.
    pub(crate) fn program(&self) -> Program {
        let mut operator = Operator::new("slipway");
        for kind in kinds::all(&self.policy()) {
            operator = operator.register(Registration::new(kind));
        }
        Program::new("slipway", env!("CARGO_PKG_VERSION"), operator)
    }

    fn policy(&self) -> Policy {
        let chosen = self.providers.as_deref().unwrap_or(&providers::ALL);
        let mut settings = providers::settings(chosen);
        settings.max_replicas = self.max_replicas;
        let mut policy = settings.policy();
        if self.providers.is_none() {
            policy.providers = Some(Arc::new(AllowUnknownProviders(settings.providers)));
        }
        policy
    }
}

/// Checks a configuration with the built-in providers. One of any other kind is accepted, since a
/// provider that we do not know may serve it, unless its kind is a misspelling of a built-in one.
struct AllowUnknownProviders(Providers);

impl AllowUnknownProviders {
    fn is_foreign(&self, config: &Opaque) -> bool {
        let kinds: Vec<&str> = self.0.all().flat_map(|provider| provider.kinds()).collect();
        config.kind().is_none_or(|kind| {
            !kinds.contains(&kind.as_str()) && misspelling_of(&kind, &kinds).is_none()
        })
    }
}

impl ConfigCheck for AllowUnknownProviders {
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        self.0
            .check_machine(config, path)
            .or_else(|| self.is_foreign(config).then(Vec::new))
    }

    fn check_node_name(&self, config: &Opaque, name: &str) -> Option<&'static str> {
        self.0.check_node_name(config, name)
    }

    fn uses_cloud_init(&self, config: &Opaque) -> Option<bool> {
        self.0.uses_cloud_init(config)
    }

    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        self.0
            .check_cluster(config, path)
            .or_else(|| self.is_foreign(config).then(Vec::new))
    }
}
