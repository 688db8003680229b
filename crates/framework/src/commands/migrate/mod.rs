//! The `migrate` command, which moves a live API onto CRDs.

mod crds;
mod etcd_flags;
mod flags;
mod old_kinds;
mod parity;
mod parity_check;
mod server_flags;
mod subcommands;
mod terminal;

pub use crds::CrdsArgs;
pub use parity::ParityArgs;
pub use server_flags::ServerFlags;
pub use subcommands::{BackupArgs, PlanArgs, RollbackArgs, RunArgs, StatusArgs};

use super::connection::Connection;
use crate::Program;

// `Flags` are the program's own install flags, which `plan` and `run` accept too.
/// Move a live API from an aggregated server, or from older CRDs, with nothing lost.
#[derive(clap::Subcommand)]
pub enum Command<Flags: clap::Args> {
    /// Show what a migration would move, and what stands in its way. Changes nothing, and fails if
    /// a run would stop.
    Plan(PlanArgs<Flags>),
    /// Back up, install, copy, verify and cut over. Run it again to resume.
    Run(RunArgs<Flags>),
    /// Only write a backup, for `run --from-backup` in another cluster. Works before Kubernetes
    /// 1.17 too.
    Backup(BackupArgs),
    /// Say where a migration stands.
    Status(StatusArgs),
    /// Give the API back to its old server or its older CRDs, from any step.
    Rollback(RollbackArgs),
    /// Print CRDs for an aggregated API, from its OpenAPI document and, with --probe, its answers.
    Crds(CrdsArgs),
    /// Send the same requests to the old server and to the new CRDs or operator, and list where
    /// their answers differ. Exits with 1 if any do, and with 2 on an error.
    Parity(ParityArgs),
}

impl<Flags: clap::Args> Command<Flags> {
    /// The program's own install flags, if the subcommand is one that takes them: `plan` or `run`.
    ///
    /// Turn them into settings with [`Program::with_settings`] before calling [`run`](Self::run).
    pub fn flags(&self) -> Option<&Flags> {
        match self {
            Self::Plan(args) => Some(&args.flags),
            Self::Run(args) => Some(&args.flags),
            _ => None,
        }
    }

    /// Runs the subcommand. `run` and `rollback` ask before they act, unless given `--yes`.
    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        match self {
            Self::Plan(args) => args.run(program, connection).await,
            Self::Run(args) => args.run(program, connection).await,
            Self::Backup(args) => args.run(&program, connection).await,
            Self::Status(args) => args.run(&program, connection).await,
            Self::Rollback(args) => args.run(program, connection).await,
            Self::Parity(args) => args.run(&program, connection).await,
            Self::Crds(args) => args.run(connection).await,
        }
    }
}
