//! `migrate`

mod terminal;

use super::{connection::Connection, install, output};
use crate::Program;
use anyhow::{bail, ensure};
use serde::Serialize;
use serde_json::Value;
use slipway_apply::manifest::{self, Folders};
use slipway_migrate::{Destination, Migration, OldController, Options, generate_crds};
use slipway_operator::Installation;
use std::{fmt::Display, path::PathBuf};
use terminal::Terminal;

/// Move a live API from an aggregated server, or from older CRDs, with nothing lost.
#[derive(clap::Subcommand)]
pub enum Command<Flags: clap::Args> {
    /// Show what a migration would move, and what stands in its way. Only reads.
    Plan {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        flags: Flags,
        #[command(flatten)]
        format: Format,
    },
    /// Back up, install, copy, verify and cut over. Run it again to resume.
    Run {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        flags: Flags,
        #[command(flatten)]
        conduct: Conduct,
        /// Go on even if the copies will lack fields. The backup has them.
        #[arg(long)]
        accept_dropped_fields: bool,
        /// How long the source must be without a write, before the cut-over and after it.
        #[arg(long, value_name = "DURATION", default_value = "5s")]
        quiet_period: humantime::Duration,
        #[command(flatten)]
        format: Format,
    },
    /// Only write a backup, for `run --from-backup` in another cluster. Works before Kubernetes 1.17 too.
    Backup {
        #[command(flatten)]
        group: Group,
        /// Where to write it. The default is a dated file in this folder.
        #[arg(long, value_name = "FILE")]
        backup: Option<PathBuf>,
    },
    /// Say where a migration stands.
    Status {
        #[command(flatten)]
        group: Group,
        #[command(flatten)]
        format: Format,
    },
    /// Give the API back to its old server or its older CRDs, from any step.
    Rollback {
        #[command(flatten)]
        group: Group,
        #[command(flatten)]
        conduct: Conduct,
    },
    /// Print CRDs for an aggregated API, from its OpenAPI document.
    Crds {
        /// The API group.
        #[arg(long)]
        group: String,
        /// Read the document from this file, or - for stdin. Then no cluster is needed.
        #[arg(short = 'f', long, value_name = "FILE", aliases = ["file", "filename"])]
        openapi: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    install: install::Args,
    /// Move another API onto these CRDs, and install nothing else.
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["image", "namespace", "webhook_url", "manager_arg", "values", "set"])]
    crds: Option<PathBuf>,
    /// Take the objects from a backup, into a cluster that has none.
    #[arg(long, value_name = "FILE")]
    from_backup: Option<PathBuf>,
    /// An old controller to stop: a Deployment, or statefulset/NAMESPACE/NAME. May be repeated.
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    scale_down: Vec<OldController>,
}

#[derive(clap::Args)]
pub struct Group {
    /// The API group that is being moved. The default is the operator's.
    #[arg(long)]
    group: Option<String>,
    /// Take the group from these CRDs.
    #[arg(long, value_name = "FILE", conflicts_with = "group")]
    crds: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Conduct {
    /// Where to write the backup. The default is a dated file in this folder.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Do not ask.
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for any one thing, such as the manager or a quiet source.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: humantime::Duration,
}

#[derive(clap::Args)]
pub struct Format {
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    output: String,
}

impl<Flags: clap::Args> Command<Flags> {
    /// The program's own flags, if this command installs it.
    pub fn flags(&self) -> Option<&Flags> {
        match self {
            Self::Plan { flags, .. } | Self::Run { flags, .. } => Some(flags),
            _ => None,
        }
    }

    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let connect = async |group: &str, options, assumes_yes| {
            anyhow::Ok(Migration::new(
                connection.config()?,
                group,
                options,
                Terminal { assumes_yes },
            )?)
        };
        match self {
            Self::Plan { target, format, .. } => {
                let (destination, options) =
                    target.resolve(program, Options::default(), Purpose::Plan)?;
                format.print(
                    &connect(destination.group(), options, false)
                        .await?
                        .plan(&destination)
                        .await?,
                )
            }
            Self::Run {
                target,
                conduct,
                accept_dropped_fields,
                quiet_period,
                format,
                ..
            } => {
                let (destination, mut options) =
                    target.resolve(program, conduct.options(), Purpose::Run)?;
                options.accept_dropped_fields = accept_dropped_fields;
                options.quiet_period = *quiet_period;
                let status = connect(destination.group(), options, conduct.yes)
                    .await?
                    .run(&destination)
                    .await?;
                if status.phase.is_none() {
                    output::progress(
                        "Nothing to migrate: no aggregated server or older CRD serves the group.",
                    );
                }
                format.print(&status)
            }
            Self::Backup { group, backup } => {
                let mut options = Options::default();
                options.backup = backup;
                Ok(output::print(
                    connect(&group.name(&program)?, options, false)
                        .await?
                        .back_up_now()
                        .await?
                        .display(),
                )?)
            }
            Self::Status { group, format } => format.print(
                &connect(&group.name(&program)?, Options::default(), false)
                    .await?
                    .status()
                    .await?,
            ),
            Self::Rollback { group, conduct } => {
                let migration =
                    connect(&group.name(&program)?, conduct.options(), conduct.yes).await?;
                // It finds out for itself where the operator was installed.
                let anywhere = Installation::in_pods(
                    &program.operator.default_namespace(),
                    &program.placeholder_image(),
                )?;
                let was_begun = migration
                    .rollback(Some(&Destination::operator(program.operator, anywhere)))
                    .await?;
                Ok(output::print(if was_begun {
                    "Rolled back."
                } else {
                    "There is no migration to roll back."
                })?)
            }
            Self::Crds { group, openapi } => {
                let generated = match openapi {
                    Some(path) => {
                        generate_crds(&manifest::read_document(&path)?, &group, &Value::Null)?
                    }
                    None => {
                        connect(&group, Options::default(), false)
                            .await?
                            .generate_crds()
                            .await?
                    }
                };
                generated.notes.iter().for_each(|note| {
                    output::progress(format_args!("not expressed: {}", output::plain(note)))
                });
                Ok(output::print(output::yaml(&generated.crds)?.trim_end())?)
            }
        }
    }
}

#[derive(PartialEq)]
enum Purpose {
    Plan,
    Run,
}

impl Target {
    fn resolve(
        self,
        mut program: Program,
        mut options: Options,
        purpose: Purpose,
    ) -> anyhow::Result<(Destination, Options)> {
        options.scale_down = self.scale_down;
        options.from_backup = self.from_backup;
        if let Some(path) = self.crds {
            if let Some(flag) = program
                .settings
                .as_object()
                .and_then(|chosen| chosen.keys().next())
            {
                return Err(output::usage(format!(
                    "--crds installs no manager, so it takes no --{flag}"
                )));
            }
            return Ok((read_crds(path)?, options));
        }
        let mut request = self.install.read(&program)?;
        if purpose == Purpose::Plan {
            request = request.or_placeholder_image(&program);
        }
        let installation = request.resolve(&mut program)?;
        Ok((
            Destination::operator(program.operator, installation),
            options,
        ))
    }
}

impl Group {
    fn name(self, program: &Program) -> anyhow::Result<String> {
        let own = || {
            program
                .operator
                .kinds()
                .next()
                .map(|kind| kind.group().to_owned())
                .unwrap_or_default()
        };
        self.crds
            .map_or(Ok(self.group.unwrap_or_else(own)), |path| {
                Ok(read_crds(path)?.group().to_owned())
            })
    }
}

impl Conduct {
    fn options(&self) -> Options {
        let mut options = Options::default();
        options.backup = self.backup.clone();
        options.timeout = *self.timeout;
        options
    }
}

impl Format {
    fn print(&self, report: &(impl Display + Serialize)) -> anyhow::Result<()> {
        let text = if self.output == "json" {
            output::json(report)?
        } else {
            report.to_string()
        };
        let lines = text.lines().map(|line| {
            if self.output == "json" {
                line.to_owned()
            } else {
                output::plain(line)
            }
        });
        Ok(output::print(Vec::from_iter(lines).join("\n"))?)
    }
}

fn read_crds(path: PathBuf) -> anyhow::Result<Destination> {
    let input = manifest::read(std::slice::from_ref(&path), Folders::Shallow);
    if let Some(error) = input.errors.into_iter().next() {
        bail!(error);
    }
    ensure!(!input.manifests.is_empty(), "no CRDs in {}", path.display());
    Ok(Destination::crds(
        input
            .manifests
            .into_iter()
            .map(|manifest| manifest.object)
            .collect(),
    )?)
}
