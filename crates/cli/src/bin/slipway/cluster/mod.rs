//! The commands for whole clusters: `create cluster`, `delete cluster` and `kubeconfig`.
//!
//! A cluster can neither build nor destroy itself. So both jobs run on a local control plane, whose
//! objects are kept on disk until they have moved into the new cluster, or its servers are gone.

mod checks;
mod create;
mod definition;
mod delete;
mod endpoint;
#[cfg(test)]
mod fixtures;
pub(crate) mod kubeconfig;
mod local;
mod objects;
mod obstacles;
mod progress;
mod registered;
mod state;
mod validity;

use slipway_framework::commands::{connection::Connection, output::usage};

#[derive(clap::Subcommand)]
pub(crate) enum Create {
    /// Build a cluster from bare servers, and leave it managing itself. Needs no other cluster.
    ///
    /// If it is interrupted, run the same command again.
    Cluster(Box<create::Args>),
}

#[derive(clap::Subcommand)]
pub(crate) enum Delete {
    /// Destroy a Cluster with all its servers, even one that manages itself or is half made.
    ///
    /// If it is interrupted, run the same command again.
    Cluster(delete::Args),
}

impl Create {
    pub(crate) async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        if connection.is_chosen() {
            return Err(usage(
                "create cluster uses no other cluster, so it takes no --kubeconfig or --context; \
                 --write-kubeconfig names the file that it writes",
            ));
        }
        let Self::Cluster(args) = self;
        create::run(*args).await
    }
}

impl Delete {
    pub(crate) async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let Self::Cluster(args) = self;
        delete::run(args, connection).await
    }
}
