//! The flags of the commands that ask the old server about writes.

use crate::commands::{connection::Connection, output};
use anyhow::bail;
use kube::Client;
use serde_json::Value;
use slipway_apply::manifest::{self, Folders};
use slipway_parity::{Server, ServerOptions};
use std::{num::NonZero, path::PathBuf};

/// How to ask the old server what it would do with a write.
#[derive(clap::Args)]
pub struct ServerFlags {
    /// Valid objects to start from, besides the stored ones: files or folders. May be repeated.
    #[arg(long, value_name = "PATH")]
    samples: Vec<PathBuf>,
    /// The most requests to send to the old server in a second.
    #[arg(long, value_name = "N", default_value_t = ServerOptions::default().rate)]
    rate: NonZero<u32>,
    /// The server is a scratch copy that no controller watches. Really create and delete objects
    /// on it, in place of dry runs.
    #[arg(long)]
    scratch: bool,
    /// The namespace of the objects in the requests. It must exist.
    #[arg(long, value_name = "NAME", default_value = "default")]
    request_namespace: String,
}

impl ServerFlags {
    /// The old server, through the kubeconfig's cluster.
    pub fn server(&self, connection: &Connection) -> anyhow::Result<Server> {
        let mut options = ServerOptions::default();
        options.rate = self.rate;
        options.is_scratch = self.scratch;
        options.namespace.clone_from(&self.request_namespace);

        let mut config = connection.config()?;
        if self.scratch {
            let url = &config.cluster_url;
            output::progress(format_args!(
                "Really creating and deleting objects at {url}"
            ));
        }
        // kube's retries would get around the rate limit.
        config.default_retry = false;
        Ok(Server::old(Client::try_from(config)?, &options))
    }

    /// The objects in the sample files.
    pub fn samples(&self) -> anyhow::Result<Vec<Value>> {
        let input = manifest::read(&self.samples, Folders::Shallow);
        if let Some(error) = input.errors.into_iter().next() {
            bail!(error);
        }
        let manifests = input.manifests.into_iter();
        Ok(manifests.map(|manifest| manifest.object).collect())
    }
}
