//! The groups of flags that several subcommands of `migrate` share.

use super::{etcd_flags::EtcdFlags, parity_check::QuickCheck, terminal::Terminal};
use crate::{
    Program,
    commands::{
        connection::Connection, install_request::InstallFlags, output, stand_aside::StandAsideFlag,
    },
    new_side::NewSide,
};
use anyhow::{bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use serde::Serialize;
use serde_json::Value;
use slipway_apply::manifest::{self, Folders};
use slipway_migrate::{Destination, Migration, OldController, Options, Risk};
use slipway_parity::ServerOptions;
use std::{
    fmt::Display,
    num::NonZero,
    path::{Path, PathBuf},
};

const ALL_RISKS: &str = "all";
pub(super) const MAX_CASES: i64 = 10_000;

/// What to migrate onto, and what to migrate from.
#[derive(clap::Args)]
pub(super) struct TargetFlags {
    #[command(flatten)]
    install: InstallFlags,
    #[command(flatten)]
    choice: StandAsideFlag,
    /// Move another API onto these CRDs, and install nothing else.
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = [
        "image", "namespace", "webhook_url", "manager_arg", "values", "set", "stand_aside",
    ])]
    crds: Option<PathBuf>,
    /// Take the objects from a backup, into a cluster that has none.
    #[arg(long, value_name = "FILE")]
    from_backup: Option<PathBuf>,
    /// An old controller to stop: a Deployment, or statefulset/NAMESPACE/NAME. May be repeated.
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    scale_down: Vec<OldController>,
    /// A workload to restart at the end, so that no watch stays with the old server: that server,
    /// or a client of it. May be repeated.
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    restart: Vec<OldController>,
    #[command(flatten)]
    etcd: EtcdFlags,
    /// The risks that do not stop a run, by the names that `plan` gives them. May be repeated.
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = risk_names())]
    accept: Vec<String>,
    /// The same as --accept dropped-fields.
    #[arg(long)]
    accept_dropped_fields: bool,
    /// How many changed creates the check of parity sends, for each kind at each version. 0 leaves
    /// that check out.
    #[arg(long, value_name = "N", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=MAX_CASES))]
    parity_cases: u32,
    /// The most requests that the check of parity sends to the old server in a second.
    #[arg(long, value_name = "N", default_value_t = ServerOptions::default().rate)]
    parity_rate: NonZero<u32>,
}

fn risk_names() -> PossibleValuesParser {
    let risks = Risk::ALL.iter();
    let names = risks.map(|risk| PossibleValue::new(risk.name()).help(risk.summary()));
    let all = PossibleValue::new(ALL_RISKS).help("Every risk");
    PossibleValuesParser::new(names.chain([all]))
}

/// Whether a subcommand needs `--image`. A plan installs nothing, so it does not.
#[derive(PartialEq)]
pub(super) enum ImageNeed {
    Optional,
    Required,
}

impl TargetFlags {
    fn apply_to(&self, options: &mut Options) {
        options.scale_down = self.scale_down.clone();
        options.restart = self.restart.clone();
        options.etcd = self.etcd.options();
        options.from_backup = self.from_backup.clone();
        options.accept_dropped_fields = self.accept_dropped_fields;
        for name in &self.accept {
            let risks = Risk::ALL.iter();
            let named = risks.filter(|risk| name == ALL_RISKS || name == risk.name());
            options.accept.extend(named);
        }
    }

    /// The migration that these flags ask for, with `options` for what they do not set.
    pub(super) fn migration(
        self,
        program: Program,
        image: ImageNeed,
        connection: &Connection,
        mut options: Options,
        terminal: Terminal,
    ) -> anyhow::Result<(Migration, Destination)> {
        self.apply_to(&mut options);
        let cases = self.parity_cases as usize;
        let mut server_options = ServerOptions::default();
        server_options.rate = self.parity_rate;
        let (destination, new_side) = self.destination(program, image)?;

        let config = connection.config()?;
        let group = destination.group().to_owned();
        let mut migration = Migration::new(config.clone(), &group, options, terminal)?;
        if cases > 0 {
            migration = migration.with_parity_check(QuickCheck {
                config,
                group,
                new_side: new_side.into(),
                cases,
                server_options,
            });
        }
        Ok((migration, destination))
    }

    /// The CRDs that `--crds` names, or else the program's own operator.
    fn destination(
        self,
        mut program: Program,
        image: ImageNeed,
    ) -> anyhow::Result<(Destination, NewSide)> {
        if let Some(path) = &self.crds {
            // clap cannot find this conflict, because it does not know the program's own flags.
            if let Some(settings) = program.settings.as_object()
                && let Some(flag) = settings.keys().next()
            {
                return Err(output::usage(format!(
                    "--crds installs no manager, so it takes no --{flag}"
                )));
            }
            let crds = read_crd_file(path)?;
            return Ok((Destination::crds(crds.clone())?, NewSide::Crds(crds)));
        }

        let mut request = self.install.read(&program)?;
        if image == ImageNeed::Optional {
            request = request.or_placeholder_image(&program);
        }
        let installation = request.resolve(&mut program)?;
        let installation = installation.standing_aside(self.choice.stand_aside);
        let new_side = NewSide::operator(&program.operator);
        Ok((
            Destination::operator(program.operator, installation),
            new_side,
        ))
    }
}

/// Which API group's migration is meant.
#[derive(clap::Args)]
pub(super) struct GroupFlags {
    /// The API group that is being moved. The default is the operator's.
    #[arg(long)]
    group: Option<String>,
    /// Take the group from these CRDs.
    #[arg(long, value_name = "FILE", conflicts_with = "group")]
    crds: Option<PathBuf>,
}

impl GroupFlags {
    pub(super) fn name(self, program: &Program) -> anyhow::Result<String> {
        if let Some(path) = &self.crds {
            return Ok(read_crds(path)?.group().to_owned());
        }
        if let Some(group) = self.group {
            return Ok(group);
        }
        let first_kind = program.operator.kinds().next();
        Ok(first_kind.map_or("", |kind| kind.group()).to_owned())
    }
}

/// The flags of the subcommands that change the cluster.
#[derive(clap::Args)]
pub(super) struct ChangeFlags {
    /// Where to write the backup. The default is a dated file in this folder.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Do not ask.
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for any one thing, such as the manager.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: humantime::Duration,
}

impl ChangeFlags {
    pub(super) fn options(&self) -> Options {
        let mut options = Options::default();
        options.backup = self.backup.clone();
        options.timeout = *self.timeout;
        options
    }

    pub(super) fn terminal(&self) -> Terminal {
        Terminal::new(self.yes)
    }
}

/// How to print a plan or a status.
#[derive(clap::Args)]
pub(super) struct OutputFlags {
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = ["text", "json"])]
    output: String,
}

impl OutputFlags {
    pub(super) fn print(&self, report: &(impl Display + Serialize)) -> anyhow::Result<()> {
        if self.output == "json" {
            output::print(output::json(report)?)?;
        } else {
            let lines: Vec<String> = report.to_string().lines().map(output::plain).collect();
            output::print(lines.join("\n"))?;
        }
        Ok(())
    }
}

fn read_crds(path: &Path) -> anyhow::Result<Destination> {
    Ok(Destination::crds(read_crd_file(path)?)?)
}

pub(super) fn read_crd_file(path: &Path) -> anyhow::Result<Vec<Value>> {
    let input = manifest::read(&[path.to_owned()], Folders::Shallow);
    if let Some(error) = input.errors.into_iter().next() {
        bail!(error);
    }
    ensure!(!input.manifests.is_empty(), "no CRDs in {}", path.display());

    let crds = input.manifests.into_iter().map(|manifest| manifest.object);
    Ok(crds.collect())
}
