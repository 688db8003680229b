//! `slipway provider check`

use crate::scope::parse_name;
use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};
use slipway_api::{records::may_join, v1beta1::RegisteredProvider, well_known::label};
use slipway_apply::manifest;
use slipway_core::Opaque;
use slipway_framework::commands::{connection::Connection, output, signals};
use slipway_operator::{Key, live};
use slipway_provider::{Conformance, Remote};
use std::path::PathBuf;

/// Run the conformance suite against a registered provider. It builds two real servers, and
/// destroys them.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Provider's name.
    #[arg(value_parser = parse_name)]
    name: String,
    /// A file with the provider config to build the servers from, as in spec.provider.config.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The namespace whose Secrets the provider gets, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = parse_name)]
    namespace: Option<String>,
    /// Where to reach the provider from here, such as a port that is forwarded to its Service.
    #[arg(long, value_parser = parse_https)]
    url: Option<String>,
    /// The Machines' Kubernetes version.
    #[arg(long)]
    version: Option<String>,
    /// Do not wait for the servers to become Nodes, as in a mock of a cloud they never do.
    #[arg(long)]
    no_nodes: bool,
    /// How long each step may take.
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    timeout: humantime::Duration,
}

/// The token and the Secrets are sent to this address.
fn parse_https(text: &str) -> Result<String, &'static str> {
    if !text.starts_with("https://") {
        return Err("it must start with https://");
    }
    Ok(text.trim_end_matches('/').to_owned())
}

/// The suite's user data holds tokens for this cluster, which the namespace's keys can read back.
async fn require_trust(client: &Client, namespace: &str) -> anyhow::Result<()> {
    let found = Api::<Namespace>::all(client.clone()).get(namespace).await;
    let found = found.with_context(|| format!("cannot read the namespace {namespace}"))?;
    ensure!(
        may_join(&found),
        "the suite's servers join this cluster, so it needs a namespace that is labelled {}=true, \
         and {namespace} is not",
        label::JOINS_MANAGEMENT_CLUSTER
    );
    Ok(())
}

impl Args {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let config = Opaque::from(manifest::read_document(&self.config)?);
        let client = connection.client()?;
        let provider = live::get::<RegisteredProvider>(&client, &Key::new("", &self.name))
            .await?
            .with_context(|| format!("there is no Provider {:?}; apply it first", self.name))?;
        let kinds: Vec<&str> = provider
            .spec
            .machines
            .iter()
            .map(|served| served.kind.as_str())
            .collect();
        ensure!(
            config
                .kind()
                .is_some_and(|kind| kinds.contains(&kind.as_str())),
            "{} must hold a provider config, whose kind is one of {kinds:?}",
            self.config.display()
        );

        let url = self.url.unwrap_or_else(|| provider.spec.address());
        let remote = Remote::at(&url, &provider, client.clone());
        let namespace = self
            .namespace
            .unwrap_or_else(|| client.default_namespace().to_owned());
        if provider.spec.cloud_init.is_some() {
            require_trust(&client, &namespace).await?;
        }
        let mut suite = Conformance::new(client, &namespace, config);
        suite.version = self.version;
        suite.expects_nodes = !self.no_nodes;
        suite.step_timeout = self.timeout.into();
        suite.on_pass =
            Box::new(|rule| output::progress(format_args!("ok: {}", output::plain(rule))));

        let interrupted = suite.interruption.clone();
        let stop = signals::stop_requested()?;
        let give_up = async {
            stop.await;
            output::progress("Deleting the suite's servers. Press Ctrl-C again to leave them.");
            interrupted.cancel();
            signals::stop_requested()?.await;
            bail!("the servers of conformance-a and conformance-b in {namespace} may be left")
        };
        tokio::select! {
            result = suite.run_remote(remote) => result?,
            result = give_up => return result,
        }
        Ok(output::print(format_args!(
            "The provider {} conforms.",
            self.name
        ))?)
    }
}
