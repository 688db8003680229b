//! `slipway install`

use crate::{
    connection::Connection,
    output::{self, usage},
    providers::{self, Provider},
};
use anyhow::Context;
use kube::Client;
use serde_json::Value;
use slipway_apply::{Applied, Applier, ApplyError, Options};
use slipway_controllers::operator;
use slipway_operator::{Installation, KubernetesVersion, Operator};

pub(crate) const DEFAULT_NAMESPACE: &str = "slipway-system";
const FIELD_MANAGER: &str = "slipway-install";

#[derive(clap::Args)]
#[group(id = "installation")]
pub(crate) struct Args {
    /// The manager's container image.
    #[arg(long, default_value = concat!("slipway:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// The namespace for the manager, its certificate and its Lease.
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with = "image")]
    webhook_url: Option<String>,
    /// The providers that the manager runs, and gets the permissions of.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "none")]
    providers: Vec<Provider>,
}

impl Args {
    pub(crate) fn resolve(&self) -> anyhow::Result<(Operator, Installation)> {
        let installation = match &self.webhook_url {
            Some(url) => Installation::at_url(&self.namespace, url),
            None => Installation::in_pods(&self.namespace, &self.image),
        };
        let installation = installation.map_err(usage)?.with_manager_args(providers::manager_args(&self.providers));
        Ok((operator(providers::settings(&self.providers)), installation))
    }
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let (operator, installation) = args.resolve()?;
    install(connection.client().await?, &operator, installation, |applied| drop(output::print(applied))).await
}

pub(crate) async fn install(
    client: Client,
    operator: &Operator,
    installation: Installation,
    mut report: impl FnMut(Applied),
) -> anyhow::Result<()> {
    let version: KubernetesVersion =
        client.apiserver_version().await.context("cannot reach the cluster")?.git_version.parse()?;
    let installation = installation.for_kubernetes(version);
    let superseded =
        operator.superseded_by(&installation, &client).await.context("cannot read the webhook registration")?;
    let mut options = Options::new(FIELD_MANAGER);
    (options.force_conflicts, options.report_changes, options.stop_on_error) = (true, true, true);
    let (applier, manifests) = (Applier::connect(client, options).await?, operator.manifests(&installation));
    let mut conclude = |object: &Value, outcome| match outcome {
        Err(ApplyError::Skipped) => Ok(()),
        outcome => {
            outcome.map(&mut report).with_context(|| format!("{} {}", object["kind"], object["metadata"]["name"]))
        }
    };
    manifests
        .iter()
        .zip(applier.apply(&manifests).await)
        .try_for_each(|(object, outcome)| conclude(object, outcome))?;
    for object in superseded {
        let outcomes = applier.delete(std::slice::from_ref(&object)).await.into_iter();
        let mut existed = outcomes.filter(|outcome| !outcome.as_ref().is_err_and(|error| error.code() == Some(404)));
        existed.try_for_each(|outcome| conclude(&object, outcome))?;
    }
    Ok(())
}
