//! Opens and probes the connection to one workload cluster.
//!
//! The errors here are messages for a status condition.

use super::{
    kubeconfig::{self, secret_name},
    state::Connected,
};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, Config, api::ListParams};
use slipway_operator::{Cache, Key, describe};
use slipway_provider::Node;
use std::time::Duration;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::{BoxError, service_fn};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// The time limit for the first list of the cluster's Nodes.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes a client for another cluster, as [`slipway_operator::Context::connector`] does.
pub(super) type Connector = dyn Fn(Config) -> kube::Result<Client> + Send + Sync;

/// An open connection. Dropping it stops its cache of Nodes, and all work that uses it.
pub(super) struct Connection {
    pub(super) connected: Connected,
    /// The kubeconfig that it was opened with.
    secret: Secret,
    _close_on_drop: DropGuard,
}

impl Connection {
    /// Connects with the kubeconfig in `secret`, and waits until the cluster's Nodes are cached.
    pub(super) async fn open(
        cluster: &Key,
        secret: Secret,
        connector: &Connector,
        stopping: &CancellationToken,
    ) -> Result<Self, String> {
        let client = client_from(&secret, connector).map_err(|reason| {
            format!("the Secret {} is unusable: {reason}", secret_name(cluster))
        })?;
        probe(&client).await?;

        let closed = stopping.child_token();
        let close_on_drop = closed.clone().drop_guard();
        let nodes = Cache::start(until_closed(client, closed.clone()), closed.clone());
        if timeout(SYNC_TIMEOUT, nodes.synced()).await.is_err() {
            return Err("listing its Nodes took too long".to_owned());
        }
        Ok(Self {
            connected: Connected::new(nodes, closed),
            secret,
            _close_on_drop: close_on_drop,
        })
    }

    /// Whether the Secret still holds the kubeconfig that the connection was opened with.
    pub(super) fn uses(&self, secret: &Secret) -> bool {
        self.secret.data == secret.data
    }

    /// Checks that the cluster still answers.
    pub(super) async fn probe(&self) -> Result<(), String> {
        probe(self.connected.workload.client()).await
    }
}

fn client_from(secret: &Secret, connector: &Connector) -> Result<Client, String> {
    let kubeconfig = kubeconfig::parse(secret)?;
    let mut config = slipway_operator::kubeconfig::config(kubeconfig, None)
        .map_err(|error| error.to_string())?;
    config.connect_timeout = Some(PROBE_TIMEOUT);
    connector(config).map_err(|error| describe(&error))
}

/// Makes every request fail as soon as the connection is closed. One to a cluster that has gone
/// silent would otherwise keep its worker for 30 s, while the other clusters wait.
fn until_closed(client: Client, closed: CancellationToken) -> Client {
    let namespace = client.default_namespace().to_owned();
    let send = move |request| {
        let client = client.clone();
        let closed = closed.clone();
        async move {
            match closed.run_until_cancelled(client.send(request)).await {
                Some(result) => result.map_err(BoxError::from),
                None => Err("the connection to the workload cluster was lost".into()),
            }
        }
    };
    Client::new(service_fn(send), namespace)
}

async fn probe(client: &Client) -> Result<(), String> {
    let nodes = Api::<Node>::all(client.clone());
    let one = ListParams::default().limit(1);

    // The kubeconfig may point anywhere, so the message never repeats what the other end said.
    let reason = match timeout(PROBE_TIMEOUT, nodes.list_metadata(&one)).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(kube::Error::Api(status))) => {
            format!("it answers a list of Nodes with HTTP {}", status.code)
        }
        Ok(Err(kube::Error::SerdeError(_))) => {
            "it does not answer as a Kubernetes API server".to_owned()
        }
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("no answer in {PROBE_TIMEOUT:?}"),
    };
    Err(format!("the workload cluster cannot be reached: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use kube::client::Body;
    use std::future::pending;

    #[tokio::test]
    async fn closing_the_connection_ends_a_request_that_gets_no_answer() {
        let closed = CancellationToken::new();
        let on_request = closed.clone();
        let silent = service_fn(move |_| {
            on_request.cancel();
            pending::<Result<http::Response<Body>, BoxError>>()
        });
        let client = until_closed(Client::new(silent, "default"), closed);

        let error = client.apiserver_version().await.unwrap_err();
        assert!(describe(&error).contains("was lost"), "{error}");
    }
}
