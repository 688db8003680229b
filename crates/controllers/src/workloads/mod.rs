//! One cached connection to each workload cluster.
//!
//! A workload cluster is the cluster that a Machine's Node joins. For a Cluster with a kubeconfig
//! Secret, that is the cluster which the Secret leads to. Otherwise it is the manager's own.

mod connection;
mod kubeconfig;
mod state;

pub use kubeconfig::parse as parse_kubeconfig;
pub(crate) use kubeconfig::{describe_lost_secret, secret_name};
pub(crate) use state::{Access, CHECK_PERIOD, Connected, ConnectionState};

use crate::{
    fleet::Fleet,
    metadata::{is_deleting, namespace_of},
    placement::Placement,
};
use connection::{Connection, Connector};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use parking_lot::{Mutex, RwLock};
use slipway_api::v1beta1::Machine;
use slipway_operator::{Context, Key, describe};
use std::{collections::HashMap, mem, sync::Arc};
use tokio::{sync::Notify, time::timeout};

/// The connections that all controllers share.
///
/// Each connection is kept up by a task of its own, so asking for one never waits.
#[derive(Clone)]
pub(crate) struct Workloads(Arc<Shared>);

type Listener = Box<dyn Fn(&Key, &ConnectionState) + Send + Sync>;

/// Code that needs both locks takes `listeners` first.
struct Shared {
    client: Client,
    connector: Box<Connector>,
    fleet: Fleet,
    local: Connected,
    listeners: RwLock<Vec<Listener>>,
    /// By the key of the Cluster.
    entries: Mutex<HashMap<Key, Entry>>,
}

struct Entry {
    state: ConnectionState,
    /// Makes the connection's task check again at once.
    wake: Arc<Notify>,
    /// Whether a reconcile has found the Secret since the task last began to read it. If so, a
    /// "not found" from that read is out of date.
    is_secret_new: bool,
}

impl Workloads {
    pub(crate) fn new(context: &Context) -> Self {
        context.shared(|| {
            Self(Arc::new(Shared {
                client: context.client().clone(),
                connector: Box::new(context.connector()),
                fleet: Fleet::new(context),
                local: Connected::new(context.cache(), context.stopping()),
                listeners: RwLock::default(),
                entries: Mutex::default(),
            }))
        })
    }

    /// The cluster that the manager runs in.
    pub(crate) fn local(&self) -> &Connected {
        &self.0.local
    }

    /// The state of a Cluster's connection. The first call starts to connect.
    pub(crate) fn state(&self, cluster: &Key) -> ConnectionState {
        let mut entries = self.0.entries.lock();
        let entry = entries.entry(cluster.clone()).or_insert_with(|| {
            let wake = Arc::new(Notify::new());
            let task = self.clone().maintain(cluster.clone(), wake.clone());
            tokio::spawn(self.local().closed.clone().run_until_cancelled_owned(task));
            Entry {
                state: ConnectionState::Connecting,
                wake,
                is_secret_new: false,
            }
        });
        entry.state.clone()
    }

    /// The cluster that a Machine's Node joins. For a Machine without a recorded placement, this
    /// is the cluster that would be recorded now.
    pub(crate) fn of_machine(&self, machine: &Machine) -> Result<Connected, Access> {
        let fleet = &self.0.fleet;
        let placement = Placement::of(machine);
        if placement
            .as_ref()
            .is_some_and(|placement| !placement.remote)
        {
            return Ok(self.local().clone());
        }
        let Some(name) = fleet.cluster_of_machine(machine) else {
            return Ok(self.local().clone());
        };
        let cluster = Key::new(namespace_of(machine), &name);
        if placement.is_none() && fleet.clusters.get(&cluster).is_none() {
            return Ok(self.local().clone());
        }

        match self.state(&cluster) {
            ConnectionState::Up(connected) => Ok(connected),
            ConnectionState::Connecting => Err(Access::Connecting),
            ConnectionState::Unreachable(reason) => Err(Access::Unreachable(reason)),
            ConnectionState::NoSecret if placement.is_none() && !fleet.is_remote(&cluster) => {
                Ok(self.local().clone())
            }
            ConnectionState::NoSecret => Err(Access::Unreachable(describe_lost_secret(&cluster))),
        }
    }

    /// Whether this is the manager's own cluster, as reached with the manager's own rights.
    pub(crate) fn is_local(&self, connected: &Connected) -> bool {
        Arc::ptr_eq(&connected.version, &self.local().version)
    }

    /// Calls `listener` with the current state of every connection, and again after each change.
    /// It must not block, or add another listener here.
    pub(crate) fn on_change(
        &self,
        listener: impl Fn(&Key, &ConnectionState) + Send + Sync + 'static,
    ) {
        // Holding this lock keeps `publish` out, so the listener hears of each state exactly once.
        let mut listeners = self.0.listeners.write();

        let mut states = Vec::new();
        for (cluster, entry) in self.0.entries.lock().iter() {
            states.push((cluster.clone(), entry.state.clone()));
        }
        for (cluster, state) in &states {
            listener(cluster, state);
        }
        listeners.push(Box::new(listener));
    }

    /// Asks the API server whether the Cluster has a kubeconfig Secret, and starts to connect if
    /// that is new. A placement is permanent, so it cannot rest on the answer of the last poll.
    pub(crate) async fn has_secret(&self, cluster: &Key) -> kube::Result<bool> {
        let name = secret_name(cluster);
        let exists = self
            .secrets(cluster)
            .get_metadata_opt(&name)
            .await?
            .is_some();

        if exists
            && let Some(entry) = self.0.entries.lock().get_mut(cluster)
            && matches!(
                entry.state,
                ConnectionState::NoSecret | ConnectionState::Connecting
            )
        {
            entry.state = ConnectionState::Connecting;
            entry.is_secret_new = true;
            entry.wake.notify_one();
        }
        Ok(exists)
    }

    /// Keeps one Cluster's connection up, until nothing needs it any more.
    async fn maintain(self, cluster: Key, wake: Arc<Notify>) {
        let mut connection = None;
        let mut last_secret = None;
        while !self.remove_if_unused(&cluster) {
            let secret = self.read_secret(&cluster, &mut last_secret).await;

            // A connection is closed only after its successor or its failure is published.
            // Otherwise a reconcile on another thread could be given a cache that has stopped.
            match self.check(&cluster, secret, connection.as_ref()).await {
                Ok(None) => {}
                Ok(Some(opened)) => {
                    self.publish(&cluster, ConnectionState::Up(opened.connected.clone()));
                    connection = Some(opened);
                }
                Err(failure) => {
                    self.publish(&cluster, failure);
                    connection = None;
                }
            }

            // Being woken and timing out both mean that it is time to check again.
            let _ = timeout(CHECK_PERIOD, wake.notified()).await;
        }
    }

    /// Reads the Cluster's kubeconfig Secret, and keeps a copy in `last`.
    ///
    /// The deletion of a Cluster or its namespace may take the Secret before the Machines, which
    /// still have to be drained. The copy is returned then.
    async fn read_secret(
        &self,
        cluster: &Key,
        last: &mut Option<Secret>,
    ) -> kube::Result<Option<Secret>> {
        if let Some(entry) = self.0.entries.lock().get_mut(cluster) {
            entry.is_secret_new = false;
        }
        match self.secrets(cluster).get_opt(&secret_name(cluster)).await? {
            Some(secret) => {
                *last = Some(secret.clone());
                Ok(Some(secret))
            }
            None if self.is_being_deleted(cluster) => Ok(last.clone()),
            None => Ok(None),
        }
    }

    /// Probes the open connection, or returns a new one if there is none for this Secret.
    async fn check(
        &self,
        cluster: &Key,
        secret: kube::Result<Option<Secret>>,
        open: Option<&Connection>,
    ) -> Result<Option<Connection>, ConnectionState> {
        let result = match (secret, open) {
            (Ok(None), _) => return Err(ConnectionState::NoSecret),
            (Ok(Some(secret)), Some(open)) if open.uses(&secret) => {
                open.probe().await.map(|()| None)
            }
            (Ok(Some(secret)), _) => {
                let stopping = &self.local().closed;
                Connection::open(cluster, secret, &*self.0.connector, stopping)
                    .await
                    .map(Some)
            }
            // Trouble with our own API server says nothing about the workload cluster's.
            (Err(_), Some(open)) => open.probe().await.map(|()| None),
            (Err(error), None) => {
                let name = secret_name(cluster);
                Err(format!(
                    "cannot read the Secret {name}: {}",
                    describe(&error)
                ))
            }
        };
        result.map_err(ConnectionState::Unreachable)
    }

    /// Stores a connection's new state, and tells the listeners if it is news.
    fn publish(&self, cluster: &Key, state: ConnectionState) {
        let listeners = self.0.listeners.read();
        let old = {
            let mut entries = self.0.entries.lock();
            let Some(entry) = entries.get_mut(cluster) else {
                return;
            };
            if entry.is_secret_new && matches!(state, ConnectionState::NoSecret) {
                return;
            }
            mem::replace(&mut entry.state, state.clone())
        };

        if !old.is_same_failure(&state) {
            for listener in listeners.iter() {
                listener(cluster, &state);
            }
        }
    }

    /// Forgets a Cluster that is gone and has no Machines left, and says whether it did.
    fn remove_if_unused(&self, cluster: &Key) -> bool {
        // The lock is taken before the caches are read. A reconcile for a Cluster that has just
        // come back then either keeps this entry alive or finds none and starts a new task.
        let mut entries = self.0.entries.lock();
        let fleet = &self.0.fleet;
        if fleet.clusters.get(cluster).is_some() || fleet.has_remote_machines(cluster) {
            return false;
        }
        entries.remove(cluster);
        true
    }

    /// Whether the Cluster or its namespace is being deleted.
    fn is_being_deleted(&self, cluster: &Key) -> bool {
        let fleet = &self.0.fleet;
        fleet.namespaces.is_terminating(cluster.namespace())
            || fleet
                .clusters
                .get(cluster)
                .is_some_and(|cluster| is_deleting(&*cluster))
    }

    fn secrets(&self, cluster: &Key) -> Api<Secret> {
        Api::namespaced(self.0.client.clone(), cluster.namespace())
    }
}
