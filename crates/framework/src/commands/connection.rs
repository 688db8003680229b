//! Finds the cluster, as kubectl does.

use anyhow::Context;
use kube::{
    Client, Config,
    client::ClientBuilder,
    config::{KubeConfigOptions, Kubeconfig},
};
use std::{path::PathBuf, time::Duration};
use tower::timeout::TimeoutLayer;

/// How long an answer may take to begin. It is longer than the API server works on a request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(70);

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use, instead of KUBECONFIG, ~/.kube/config or the Pod's service account.
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use, instead of its current one.
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    pub async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => {
                let kubeconfig =
                    Kubeconfig::read_from(path).with_context(|| format!("cannot use {}", path.display()))?;
                Config::from_custom_kubeconfig(kubeconfig, &options).await
            }
            None => match Config::from_kubeconfig(&options).await {
                // Only with no kubeconfig asked for, or a typo would send a Pod's commands to the wrong cluster.
                Err(error) if self.context.is_none() && std::env::var_os("KUBECONFIG").is_none() => {
                    Config::incluster().map_err(|_| error)
                }
                result => result,
            },
        };
        config.context("cannot find a cluster; check --kubeconfig, --context and KUBECONFIG")
    }

    /// It never retries by itself: a write is not harmless to repeat, and commands that poll keep their own time.
    pub async fn client(&self) -> anyhow::Result<Client> {
        let mut config = self.config().await?;
        config.default_retry = false;
        Ok(ClientBuilder::try_from(config)?.with_layer(&TimeoutLayer::new(ANSWER_TIMEOUT)).build())
    }
}
