//! What the controllers can know about the connection to a workload cluster.

use crate::version::parse_version;
use parking_lot::Mutex;
use slipway_operator::Cache;
use slipway_provider::{Node, Workload};
use std::{sync::Arc, time::Duration};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// How often a workload cluster's kubeconfig Secret, health and version are checked. The Secret is
/// polled and not watched, so that the manager needs no right to list Secrets.
pub(crate) const CHECK_PERIOD: Duration = Duration::from_secs(5);

/// The state of the connection to a Cluster's own API server.
#[derive(Clone)]
pub(crate) enum ConnectionState {
    Connecting,
    /// The Cluster has no kubeconfig Secret.
    NoSecret,
    Unreachable(String),
    Up(Connected),
}

impl ConnectionState {
    /// Whether both are the same failure, so that a change from one to the other is no news.
    pub(super) fn is_same_failure(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NoSecret, Self::NoSecret) => true,
            (Self::Unreachable(reason), Self::Unreachable(other)) => reason == other,
            _ => false,
        }
    }
}

/// Whether the Nodes of the cluster that a Machine joins can be seen.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Connecting,
    Unreachable(String),
    Up,
}

/// A workload cluster that answers.
#[derive(Clone)]
pub(crate) struct Connected {
    pub(crate) workload: Workload,
    /// Cancelled when the cluster stops answering, which frees every worker that waits for it.
    pub(crate) closed: CancellationToken,
    /// Its API server's version. This is `None` until the server has answered, and `Some(None)` if
    /// the server hides its version or gives one that does not parse.
    pub(crate) version: Arc<Mutex<Option<Option<[u64; 3]>>>>,
}

impl Connected {
    /// Also starts a task that keeps `version` current until `closed` is cancelled.
    pub(super) fn new(nodes: Cache<Node>, closed: CancellationToken) -> Self {
        let connected = Self {
            workload: Workload::new(nodes),
            closed: closed.clone(),
            version: Arc::default(),
        };
        tokio::spawn(closed.run_until_cancelled_owned(connected.clone().poll_version()));
        connected
    }

    /// No watch shows an upgrade, so the version is polled. A failed request keeps the last answer.
    async fn poll_version(self) {
        loop {
            match self.workload.client().apiserver_version().await {
                Ok(info) => *self.version.lock() = Some(parse_version(&info.git_version)),
                // A cluster that hides its version must still get its Machines.
                Err(kube::Error::Api(status)) if status.is_forbidden() || status.is_not_found() => {
                    *self.version.lock() = Some(None);
                }
                Err(_) => {}
            }
            sleep(CHECK_PERIOD).await;
        }
    }
}
