//! Finds the cluster, as kubectl does.

use anyhow::{Context, bail};
use kube::{
    Client, Config,
    client::{ClientBuilder, ConfigExt},
};
use slipway_operator::kubeconfig;
use std::{env, panic, path::PathBuf, time::Duration};
use tower::timeout::TimeoutLayer;

/// How long to wait for a response's headers. The API server gives up on a request after 60 s.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(70);

/// The global flags `--kubeconfig` and `--context`. Flatten it into the top-level command.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use, instead of KUBECONFIG, ~/.kube/config or the Pod's service account.
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use, instead of its current one.
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    /// A second cluster, which a command names with flags of its own.
    pub fn to(kubeconfig: PathBuf, context: Option<String>) -> Self {
        Self {
            kubeconfig: Some(kubeconfig),
            context,
        }
    }

    /// Whether either flag was given.
    pub fn is_chosen(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Makes a client for a command that runs once, as opposed to a manager.
    ///
    /// The client never retries by itself: a write is not always safe to repeat, and a command that
    /// polls has its own deadline. A request fails if its response does not begin within 70 s.
    pub fn client(&self) -> anyhow::Result<Client> {
        let mut config = self.config()?;
        config.default_retry = false;
        let builder = ClientBuilder::try_from(config)?;
        Ok(builder
            .with_layer(&TimeoutLayer::new(RESPONSE_TIMEOUT))
            .build())
    }

    /// The cluster's address and credentials, for a library that makes its own clients.
    pub fn config(&self) -> anyhow::Result<Config> {
        let config = self
            .load()
            .context("cannot find a cluster; check --kubeconfig, --context and KUBECONFIG")?;
        check_credential_plugin(&config)?;
        Ok(config)
    }

    fn load(&self) -> Result<Config, kubeconfig::Error> {
        let paths = self.explicit_paths();
        if !paths.is_empty() {
            return self.load_from(&paths);
        }

        // The Pod's service account is used only if the user named no kubeconfig and no context.
        // Otherwise a typo in either would send the command to the Pod's own cluster.
        let default_path = env::home_dir().unwrap_or_default().join(".kube/config");
        match self.load_from(&[default_path]) {
            Err(error) if self.context.is_none() && error.names_no_cluster() => {
                Config::incluster().map_err(|_| error)
            }
            result => result,
        }
    }

    fn load_from(&self, paths: &[PathBuf]) -> Result<Config, kubeconfig::Error> {
        kubeconfig::config(kubeconfig::read(paths)?, self.context.as_deref())
    }

    /// The files that `--kubeconfig` names, or else those in `KUBECONFIG`.
    fn explicit_paths(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let list = env::var_os("KUBECONFIG").unwrap_or_default();
        env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect()
    }
}

/// Runs the credential plugin, if there is one, and turns an unusable token into an error.
///
/// kube panics on a token that is not a valid header value, and has no way to check one first. The
/// panic hook is process-wide, so call this before starting other tasks.
fn check_credential_plugin(config: &Config) -> anyhow::Result<()> {
    if config.auth_info.exec.is_none() && config.auth_info.auth_provider.is_none() {
        return Ok(());
    }

    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| config.auth_layer()));
    panic::set_hook(hook);

    let Ok(auth_layer) = outcome else {
        bail!("the credential plugin's token has a line break or another control character");
    };
    auth_layer?;
    Ok(())
}
