//! `dev`

use super::{output, signals};
use crate::{LocalCluster, Program};
use anyhow::Context;
use kube::Client;
use slipway_operator::{InstallationError, KubernetesVersion};
use slipway_testenv::ControlPlane;
use std::{path::Path, time::Duration};
use tokio::time::sleep;

/// Run the operator on a local control plane, until Ctrl-C.
#[derive(clap::Args)]
pub struct Args {
    /// The Kubernetes release to run, such as 1.29. The default is whichever is installed, or else 1.34.
    #[arg(long, value_name = "VERSION", value_parser = supported_release)]
    kubernetes_version: Option<String>,
}

fn supported_release(text: &str) -> Result<String, InstallationError> {
    text.parse::<KubernetesVersion>().map(|_| text.to_owned())
}

impl Args {
    pub async fn run(self, program: Program) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        tokio::select! {
            () = stop => {
                output::progress("Stopped. The control plane and its data are gone.");
                Ok(())
            }
            result = self.serve(program) => result,
        }
    }

    async fn serve(self, program: Program) -> anyhow::Result<()> {
        output::progress("Starting etcd and the API server...");
        let builder = self
            .kubernetes_version
            .iter()
            .fold(ControlPlane::builder(), |it, version| {
                it.kubernetes_version(version)
            });
        let control_plane = builder.start().await?;
        output::progress(format_args!("Installing {}...", program.name));
        let mut local = LocalCluster::start_on(control_plane, program.operator).await?;

        output::progress("Ready. Press Ctrl-C to stop. In another shell, run:");
        let control_plane = local.control_plane();
        let client = local.client();
        let kubectl_folder = control_plane
            .kubectl_path()
            .parent()
            .context("kubectl is in no folder")?;
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
        output::print(format_args!(
            "export PATH={}:\"$PATH\"",
            quoted(kubectl_folder)?
        ))?;
        output::print(format_args!(
            "export KUBECONFIG={}",
            quoted(control_plane.kubeconfig())?
        ))?;
        tokio::select! {
            error = local.stopped() => Err(error).context("the manager stopped"),
            result = watch_over(&client) => result,
        }
    }
}

/// Returns only if the control plane dies. A slow answer is waited for, since the machine may just be busy.
async fn watch_over(client: &Client) -> anyhow::Result<()> {
    loop {
        sleep(Duration::from_secs(2)).await;
        if client.apiserver_version().await.is_err() {
            client
                .apiserver_version()
                .await
                .context("the local API server has stopped")?;
        }
    }
}
