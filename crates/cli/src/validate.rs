//! `slipway validate`

use crate::{
    findings::Findings,
    input,
    providers::{self, Provider},
};
use slipway_api::{ConfigCheck, Policy, kinds};
use slipway_core::{Fault, Opaque, Path, names::misspelling_of};
use slipway_provider::Providers;
use std::sync::Arc;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The providers that the manager runs, to warn of configurations that none claims. Without it, the built-in
    /// providers check their own configurations, a misspelling of their kinds gets a warning, and others pass.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    providers: Option<Vec<Provider>>,
    /// The most replicas that a MachineSet or MachineDeployment may ask for.
    #[arg(long, value_name = "COUNT", default_value_t = Policy::default().max_replicas)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    max_replicas: i32,
}

impl Args {
    fn policy(&self) -> Policy {
        let mut settings =
            providers::settings(self.providers.as_deref().unwrap_or(&providers::ALL));
        settings.max_replicas = self.max_replicas;
        let mut policy = settings.policy();
        if self.providers.is_none() {
            policy.providers = Some(Arc::new(AmongOthers(settings.providers)));
        }
        policy
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let kinds = kinds::all(&args.policy());
    let mut findings = Findings::default();
    for manifest in args.input.read(&mut findings)? {
        match input::kind_of(&kinds, &manifest.object) {
            Ok(Some(kind)) => findings.verdict(&manifest, &kind.validate_offline(&manifest.object)),
            Ok(None) => findings.foreign(&manifest),
            Err(fault) => findings.verdict(&manifest, &fault.into()),
        }
    }
    findings.conclude("checked", "skipped")
}

/// These providers, and unknown ones that accept whatever is not one of their kinds, or a misspelling of one.
struct AmongOthers(Providers);

impl AmongOthers {
    fn is_foreign(&self, config: &Opaque) -> bool {
        let machines = self.0.machines().iter().map(|provider| provider.kind());
        let kinds: Vec<&str> = machines
            .chain(self.0.clusters().iter().map(|provider| provider.kind()))
            .collect();
        config.kind().is_none_or(|kind| {
            !kinds.contains(&kind.as_str()) && misspelling_of(&kind, &kinds).is_none()
        })
    }
}

impl ConfigCheck for AmongOthers {
    fn check_machine(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        self.0
            .check_machine(config, path)
            .or_else(|| self.is_foreign(config).then(Vec::new))
    }

    fn check_node_name(&self, config: &Opaque, name: &str) -> Option<&'static str> {
        self.0.check_node_name(config, name)
    }

    fn check_cluster(&self, config: &Opaque, path: &Path) -> Option<Vec<Fault>> {
        self.0
            .check_cluster(config, path)
            .or_else(|| self.is_foreign(config).then(Vec::new))
    }
}
