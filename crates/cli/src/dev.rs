//! `slipway dev`

use crate::{
    connection::Connection,
    install::DEFAULT_NAMESPACE,
    logs, output,
    providers::{self, Provider},
    signals,
};
use anyhow::{Context, bail};
use kube::{Api, Client, ResourceExt, api::PostParams};
use slipway_api::v1alpha1::Machine;
use slipway_controllers::operator;
use slipway_operator::{Installation, InstallationError, KubernetesVersion, ManagerOptions, describe};
use slipway_testenv::{ControlPlane, free_port};
use std::{future::pending, time::Duration};
use tokio::time::{Instant, sleep};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Kubernetes release to run, such as 1.29. The default is whichever is installed, or else 1.34.
    #[arg(long, value_name = "VERSION", value_parser = supported_release)]
    kubernetes_version: Option<String>,
}

fn supported_release(text: &str) -> Result<String, InstallationError> {
    text.parse::<KubernetesVersion>().map(|_| text.to_owned())
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    logs::start("warn", logs::Format::Text);
    tokio::select! {
        () = stop => {
            output::progress("Stopped. The control plane and its data are gone.");
            Ok(())
        }
        result = serve(args) => result,
    }
}

async fn serve(args: Args) -> anyhow::Result<()> {
    output::progress("Starting etcd and the API server...");
    let builder =
        args.kubernetes_version.iter().fold(ControlPlane::builder(), |it, version| it.kubernetes_version(version));
    let control_plane = builder.start().await?;

    output::progress("Installing Slipway...");
    let (client, operator) = (control_plane.client()?, operator(providers::settings(&[Provider::Simulated])));
    let mut options = ManagerOptions::default();
    options.webhook_bind_address = format!("127.0.0.1:{}", free_port()?);
    (options.metrics_bind_address, options.health_probe_bind_address) = (None, None);
    let installation = Installation::at_url(DEFAULT_NAMESPACE, &format!("https://{}", options.webhook_bind_address))?;
    operator.install(&client, installation, drop).await?;

    let config = Connection { kubeconfig: Some(control_plane.kubeconfig().to_owned()), context: None }.config().await?;
    let manager = async { operator.run(config, options, pending()).await.context("the manager stopped") };
    let announce = async {
        await_webhooks(client.clone()).await?;
        control_plane.start_controller_manager().await?;
        output::progress("Ready, with the simulated provider. Press Ctrl-C to stop. In another shell, run:");
        let kubectl_folder = control_plane.kubectl_path().parent().context("kubectl is in no folder")?;
        let quoted = |path: &std::path::Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
        output::print(format_args!("export PATH={}:\"$PATH\"", quoted(kubectl_folder)?))?;
        Ok(output::print(format_args!("export KUBECONFIG={}", quoted(control_plane.kubeconfig())?))?)
    };
    tokio::try_join!(manager, announce, watch_over(&client)).map(drop)
}

/// Returns only if the control plane dies. A slow answer is waited for, since the machine may just be busy.
async fn watch_over(client: &Client) -> anyhow::Result<()> {
    loop {
        sleep(Duration::from_secs(2)).await;
        if client.apiserver_version().await.is_err() {
            client.apiserver_version().await.context("the local API server has stopped")?;
        }
    }
}

/// A dry run at the old version passes through all three webhooks, and comes back with a finalizer.
async fn await_webhooks(client: Client) -> anyhow::Result<()> {
    let (machines, probe) = (Api::<Machine>::default_namespaced(client), Machine::new("probe", Default::default()));
    let (dry_run, deadline) = (PostParams { dry_run: true, field_manager: None }, Instant::now() + WEBHOOK_TIMEOUT);
    loop {
        let reason = match machines.create(&dry_run, &probe).await {
            Ok(machine) if !machine.finalizers().is_empty() => return Ok(()),
            Ok(_) => "the API server does not call them".to_owned(),
            Err(error) => describe(&error),
        };
        if Instant::now() > deadline {
            bail!("the webhooks did not answer in {WEBHOOK_TIMEOUT:?}: {reason}");
        }
        sleep(Duration::from_millis(100)).await;
    }
}
