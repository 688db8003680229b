//! The arguments of each subcommand of `migrate`, and what it does with them.

use super::{
    flags::{ChangeFlags, GroupFlags, ImageNeed, OutputFlags, TargetFlags},
    terminal::Terminal,
};
use crate::{
    Program,
    commands::{connection::Connection, output},
};
use slipway_migrate::{Destination, Migration, Options};
use slipway_operator::Installation;
use std::path::PathBuf;

/// The arguments of `migrate plan`.
#[derive(clap::Args)]
pub struct PlanArgs<Flags: clap::Args> {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    pub(super) flags: Flags,
    #[command(flatten)]
    output: OutputFlags,
}

impl<Flags: clap::Args> PlanArgs<Flags> {
    pub(super) async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let (migration, destination) = self.target.migration(
            program,
            ImageNeed::Optional,
            connection,
            Options::default(),
            Terminal::default(),
        )?;
        let plan = migration.plan(&destination).await?;
        self.output.print(&plan)?;
        Ok(plan.check()?)
    }
}

/// The arguments of `migrate run`.
#[derive(clap::Args)]
pub struct RunArgs<Flags: clap::Args> {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    pub(super) flags: Flags,
    #[command(flatten)]
    change: ChangeFlags,
    /// How long after the switch to replay the writes that the old server still finishes. Give it
    /// that server's request timeout.
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    quiet_period: humantime::Duration,
    #[command(flatten)]
    output: OutputFlags,
}

impl<Flags: clap::Args> RunArgs<Flags> {
    pub(super) async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let mut options = self.change.options();
        options.quiet_period = *self.quiet_period;
        let terminal = self.change.terminal();
        let (migration, destination) =
            self.target
                .migration(program, ImageNeed::Required, connection, options, terminal)?;
        let status = migration.run(&destination).await?;
        if status.phase.is_none() {
            output::progress(
                "Nothing to migrate: no aggregated server or older CRD serves the group.",
            );
        }
        self.output.print(&status)
    }
}

/// The arguments of `migrate backup`.
#[derive(clap::Args)]
pub struct BackupArgs {
    #[command(flatten)]
    group: GroupFlags,
    /// Where to write it. The default is a dated file in this folder.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
}

impl BackupArgs {
    pub(super) async fn run(
        self,
        program: &Program,
        connection: &Connection,
    ) -> anyhow::Result<()> {
        let group = self.group.name(program)?;
        let mut options = Options::default();
        options.backup = self.backup;

        let migration = connect(connection, &group, options, Terminal::default())?;
        let path = migration.back_up().await?;
        output::print(path.display())?;
        Ok(())
    }
}

/// The arguments of `migrate status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    group: GroupFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl StatusArgs {
    pub(super) async fn run(
        self,
        program: &Program,
        connection: &Connection,
    ) -> anyhow::Result<()> {
        let group = self.group.name(program)?;
        let migration = connect(connection, &group, Options::default(), Terminal::default())?;
        let status = migration.status().await?;
        self.output.print(&status)
    }
}

/// The arguments of `migrate rollback`.
#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    group: GroupFlags,
    #[command(flatten)]
    change: ChangeFlags,
}

impl RollbackArgs {
    pub(super) async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let group = self.group.name(&program)?;
        let options = self.change.options();
        let migration = connect(connection, &group, options, self.change.terminal())?;

        // Any namespace and image will do, because a rollback looks up the real installation.
        let namespace = program.operator.default_namespace();
        let installation = Installation::in_pods(&namespace, &program.placeholder_image())?;
        let destination = Destination::operator(program.operator, installation);

        if migration.rollback(Some(&destination)).await? {
            output::print("Rolled back.")?;
        } else {
            output::print("There is no migration to roll back.")?;
        }
        Ok(())
    }
}

pub(super) fn connect(
    connection: &Connection,
    group: &str,
    options: Options,
    terminal: Terminal,
) -> anyhow::Result<Migration> {
    let config = connection.config()?;
    Ok(Migration::new(config, group, options, terminal)?)
}
