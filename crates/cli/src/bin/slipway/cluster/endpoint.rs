//! Reaches a cluster at its endpoint.

use crate::retry::retrying;
use kube::{Client, Config};
use slipway_framework::commands::connection::Connection;
use slipway_operator::kubeconfig;
use std::{path::Path, time::Duration};
use tokio::time::timeout;

/// A load balancer with no server behind it may hold a connection open.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn connect(kubeconfig: &Path) -> anyhow::Result<Client> {
    let connection = Connection::to(kubeconfig.to_owned(), None);
    Ok(retrying(connection.client()?))
}

/// The `HOST:PORT` that a configuration leads to.
pub(super) fn of_config(config: &Config) -> Option<String> {
    Some(config.cluster_url.authority()?.to_string())
}

pub(super) fn of_kubeconfig(kubeconfig: &kube::config::Kubeconfig) -> Option<String> {
    of_config(&kubeconfig::config(kubeconfig.clone(), None).ok()?)
}

/// Whether any Kubernetes API server answers at `HOST:PORT`. It is sent no credentials.
pub(super) async fn has_api_server(endpoint: &str) -> anyhow::Result<bool> {
    let mut config = Config::new(format!("https://{endpoint}").parse()?);
    config.accept_invalid_certs = true;
    config.root_cert = Some(Vec::new());
    config.default_retry = false;
    let client = Client::try_from(config)?;

    let answer = timeout(PROBE_TIMEOUT, client.apiserver_version()).await;
    Ok(match answer {
        Ok(Ok(_)) => true,
        Ok(Err(kube::Error::Api(status))) => matches!(status.code, 401 | 403 | 429),
        _ => false,
    })
}
