//! The `dev` command, which runs the operator on a throwaway control plane.

use super::{output, signals};
use crate::{LocalCluster, Program};
use anyhow::Context;
use kube::Client;
use slipway_operator::{InstallationError, KubernetesVersion};
use slipway_testenv::ControlPlane;
use std::{path::Path, time::Duration};
use tokio::time::sleep;

const HEALTH_CHECK_PERIOD: Duration = Duration::from_secs(2);

/// Run the operator on a local control plane, until Ctrl-C.
#[derive(clap::Args)]
pub struct Args {
    /// The Kubernetes release to run, such as 1.29. The default is whichever is installed, or else
    /// 1.34.
    #[arg(long, value_name = "VERSION", value_parser = supported_release)]
    kubernetes_version: Option<String>,
}

fn supported_release(text: &str) -> Result<String, InstallationError> {
    text.parse::<KubernetesVersion>()?;
    Ok(text.to_owned())
}

impl Args {
    /// Runs until Ctrl-C or SIGTERM, and then deletes the control plane with its data.
    ///
    /// It fails if the manager or the API server stops first.
    pub async fn run(self, program: Program) -> anyhow::Result<()> {
        self.run_with(program, async |_| Ok(())).await
    }

    /// As [`run`](Self::run), and calls `prepare` before it says that the cluster is ready.
    pub async fn run_with(
        self,
        program: Program,
        prepare: impl AsyncFnOnce(&LocalCluster) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        tokio::select! {
            () = stop => {
                output::progress("Stopped. The control plane and its data are gone.");
                Ok(())
            }
            result = self.serve(program, prepare) => result,
        }
    }

    async fn serve(
        self,
        program: Program,
        prepare: impl AsyncFnOnce(&LocalCluster) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        output::progress("Starting etcd and the API server...");
        let mut builder = ControlPlane::builder();
        if let Some(version) = &self.kubernetes_version {
            builder = builder.kubernetes_version(version);
        }
        let control_plane = builder.start().await?;

        output::progress(format_args!("Installing {}...", program.name));
        let mut cluster = LocalCluster::start_on(control_plane, program.operator).await?;
        prepare(&cluster).await?;

        output::progress("Ready. Press Ctrl-C to stop. In another shell, run:");
        print_exports(cluster.control_plane())?;

        Err(failure(&mut cluster).await)
    }
}

/// Waits until the manager or the API server stops, and returns why.
pub async fn failure(cluster: &mut LocalCluster) -> anyhow::Error {
    let client = cluster.client();
    tokio::select! {
        error = cluster.stopped() => anyhow::Error::new(error).context("the manager stopped"),
        error = api_server_failure(&client) => {
            anyhow::Error::new(error).context("the local API server has stopped")
        }
    }
}

/// Prints the shell commands that point kubectl at the control plane.
pub fn print_exports(control_plane: &ControlPlane) -> anyhow::Result<()> {
    let kubectl_folder = control_plane
        .kubectl_path()
        .parent()
        .context("kubectl is in no folder")?;
    let kubectl_folder = shell_quote(kubectl_folder)?;
    let kubeconfig = shell_quote(control_plane.kubeconfig())?;

    output::print(format_args!("export PATH={kubectl_folder}:\"$PATH\""))?;
    output::print(format_args!("export KUBECONFIG={kubeconfig}"))?;
    Ok(())
}

fn shell_quote(path: &Path) -> anyhow::Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}

/// Returns an error once the API server fails two requests in a row.
///
/// The requests have no timeout, because a slow answer may only mean that the machine is busy.
async fn api_server_failure(client: &Client) -> kube::Error {
    loop {
        sleep(HEALTH_CHECK_PERIOD).await;
        if client.apiserver_version().await.is_err()
            && let Err(error) = client.apiserver_version().await
        {
            return error;
        }
    }
}
