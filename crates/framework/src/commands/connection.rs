//! Finds the cluster, as kubectl does.

use anyhow::Context;
use kube::{
    Client, Config,
    client::{ClientBuilder, ConfigExt},
};
use slipway_operator::kubeconfig;
use std::{env, panic, path::PathBuf, time::Duration};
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
    pub fn config(&self) -> anyhow::Result<Config> {
        let mut paths = self.named_paths();
        // Only with no kubeconfig asked for, or a typo would send a Pod's commands to the wrong cluster.
        let may_be_in_pod = paths.is_empty() && self.context.is_none();
        if paths.is_empty() {
            paths.push(env::home_dir().unwrap_or_default().join(".kube/config"));
        }
        let config = match kubeconfig::read(&paths)
            .and_then(|read| kubeconfig::config(read, self.context.as_deref()))
        {
            Err(error) if may_be_in_pod && error.names_no_cluster() => {
                Config::incluster().map_err(|_| error)
            }
            result => result,
        };
        let config = config
            .context("cannot find a cluster; check --kubeconfig, --context and KUBECONFIG")?;
        check_plugin(&config)?;
        Ok(config)
    }

    fn named_paths(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let list = env::var_os("KUBECONFIG").unwrap_or_default();
        env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect()
    }

    /// It never retries by itself: a write is not harmless to repeat, and commands that poll keep their own time.
    pub fn client(&self) -> anyhow::Result<Client> {
        let mut config = self.config()?;
        config.default_retry = false;
        Ok(ClientBuilder::try_from(config)?
            .with_layer(&TimeoutLayer::new(ANSWER_TIMEOUT))
            .build())
    }
}

/// kube panics on a credential plugin's token that cannot go in a header, and has no way to ask first.
fn check_plugin(config: &Config) -> anyhow::Result<()> {
    if config.auth_info.exec.is_none() && config.auth_info.auth_provider.is_none() {
        return Ok(());
    }
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| config.auth_layer()));
    panic::set_hook(hook);
    let unusable = |_| {
        anyhow::anyhow!(
            "the credential plugin's token has a line break or another control character"
        )
    };
    outcome.map_err(unusable)??;
    Ok(())
}
