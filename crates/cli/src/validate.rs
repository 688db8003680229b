//! `slipway validate`

use crate::{
    findings::Findings,
    input,
    providers::{self, Provider},
};
use slipway_api::{ConfigCheck, Policy, kinds};
use slipway_core::{Fault, Opaque, Path};
use slipway_provider::Providers;
use std::sync::Arc;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The providers that the manager runs, to warn of configurations that none claims. Without it, the built-in
    /// providers check their own configurations, and others pass.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    providers: Option<Vec<Provider>>,
    /// The most replicas that a MachineSet or MachineDeployment may ask for.
    #[arg(long, value_name = "COUNT", default_value_t = Policy::default().max_replicas)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    max_replicas: i32,
}

impl Args {
    fn policy(&self) -> Policy {
        let mut settings = providers::settings(self.providers.as_deref().unwrap_or(&providers::ALL));
        settings.max_replicas = self.max_replicas;
        let mut policy = settings.policy();
        if self.providers.is_none() {
            policy.providers = Some(Arc::new(AmongOthers(settings.providers)));
        }
        policy
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (kinds, mut findings) = (kinds::all(&args.policy()), Findings::default());
    for manifest in args.input.read(&mut findings)? {
        match input::kind_of(&kinds, &manifest.object) {
            Ok(Some(kind)) => findings.verdict(&manifest, &kind.validate_offline(&manifest.object)),
            Ok(None) => findings.foreign(&manifest),
            Err(fault) => findings.verdict(&manifest, &fault.into()),
        }
    }
    findings.conclude("checked", "skipped")
}

/// These providers, and unknown ones that accept whatever these have never heard of.
struct AmongOthers(Providers);

impl ConfigCheck for AmongOthers {
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        // A class is tried as a Machine's configuration first, and must still get to be tried as a Cluster's.
        self.0.check_machine(config, path).or_else(|| self.0.check_cluster(config, path).is_none().then(Vec::new))
    }

    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        self.0.check_cluster(config, path).or_else(|| self.0.check_machine(config, path).is_none().then(Vec::new))
    }
}
