//! One cached connection to each workload cluster.

mod connection;
mod kubeconfig;

pub(crate) use connection::CHECK_PERIOD;
pub(crate) use kubeconfig::secret_name;

use crate::{
    fleet::Fleet,
    metadata::{is_deleting, namespace_of},
    placement::Placement,
};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, Config};
use parking_lot::{Mutex, RwLock};
use slipway_api::v1beta1::Machine;
use slipway_operator::{Cache, Context, Key};
use slipway_provider::{Node, Workload};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// A workload cluster that answers.
#[derive(Clone)]
pub(crate) struct Connected {
    pub(crate) workload: Workload,
    /// Cancelled when it stops answering, which frees every worker that waits for it.
    pub(crate) closed: CancellationToken,
    /// Its API server's version. `None` until that has answered, and `Some(None)` if the answer is of no use.
    pub(crate) version: Arc<Mutex<Option<Option<[u64; 3]>>>>,
}

impl Connected {
    fn new(nodes: Cache<Node>, closed: CancellationToken) -> Self {
        let connected = Self {
            workload: Workload::new(nodes),
            closed,
            version: Arc::default(),
        };
        tokio::spawn(
            connected
                .closed
                .clone()
                .run_until_cancelled_owned(connection::follow_version(connected.clone())),
        );
        connected
    }
}

/// What is known of a Cluster's own API server.
#[derive(Clone, Default)]
pub(crate) enum Link {
    #[default]
    Connecting,
    NoSecret,
    Unreachable(String),
    Up(Connected),
}

/// Whether the workload cluster's Nodes can be seen.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Connecting,
    Unreachable(String),
    Up,
}

/// Each connection has a task of its own, so asking about one never waits.
#[derive(Clone)]
pub(crate) struct Workloads(Arc<Shared>);

type Listener = Box<dyn Fn(&Key, &Link) + Send + Sync>;

struct Shared {
    client: Client,
    connect: Box<dyn Fn(Config) -> kube::Result<Client> + Send + Sync>,
    fleet: Fleet,
    local: Connected,
    links: Mutex<HashMap<Key, (Link, Arc<Notify>)>>,
    listeners: RwLock<Vec<Listener>>,
}

impl Workloads {
    pub(crate) fn new(context: &Context) -> Self {
        context.shared(|| {
            let local = Connected::new(context.cache(), context.stopping());
            Self(Arc::new(Shared {
                client: context.client().clone(),
                connect: Box::new(context.connector()),
                fleet: Fleet::new(context),
                local,
                links: Mutex::default(),
                listeners: RwLock::default(),
            }))
        })
    }

    /// The cluster that the manager runs in.
    pub(crate) fn local(&self) -> &Connected {
        &self.0.local
    }

    /// The state of a Cluster's connection. The first call starts it.
    pub(crate) fn link(&self, cluster: &Key) -> Link {
        let mut links = self.0.links.lock();
        let (link, _) = links.entry(cluster.clone()).or_insert_with(|| {
            let wake = Arc::new(Notify::new());
            let maintain = connection::maintain(self.clone(), cluster.clone(), wake.clone());
            tokio::spawn(
                self.0
                    .local
                    .closed
                    .clone()
                    .run_until_cancelled_owned(maintain),
            );
            (Link::Connecting, wake)
        });
        link.clone()
    }

    /// The cluster that a Machine's Node joins: as recorded, or else as it would be recorded now.
    pub(crate) fn of_machine(&self, machine: &Machine) -> Result<Connected, Access> {
        let is_remote = Placement::of(machine).map(|placement| placement.remote);
        let Some(name) = self
            .0
            .fleet
            .cluster_of_machine(machine)
            .filter(|_| is_remote != Some(false))
        else {
            return Ok(self.local().clone());
        };
        let cluster = Key::new(namespace_of(machine), &name);
        if is_remote.is_none() && self.0.fleet.clusters.get(&cluster).is_none() {
            return Ok(self.local().clone());
        }
        match self.link(&cluster) {
            Link::Up(connected) => Ok(connected),
            Link::Connecting => Err(Access::Connecting),
            Link::Unreachable(reason) => Err(Access::Unreachable(reason)),
            Link::NoSecret if is_remote.is_none() && !self.0.fleet.is_remote(&cluster) => {
                Ok(self.local().clone())
            }
            Link::NoSecret => Err(Access::Unreachable(format!(
                "the Secret {} is gone",
                secret_name(&cluster)
            ))),
        }
    }

    /// Calls `listener` for every connection as it is now, and after every change.
    pub(crate) fn on_change(&self, listener: impl Fn(&Key, &Link) + Send + Sync + 'static) {
        let mut listeners = self.0.listeners.write();
        let links: Vec<_> = self
            .0
            .links
            .lock()
            .iter()
            .map(|(key, (link, _))| (key.clone(), link.clone()))
            .collect();
        links
            .iter()
            .for_each(|(cluster, link)| listener(cluster, link));
        listeners.push(Box::new(listener));
    }

    /// Asks the server whether the Cluster has a kubeconfig. A placement is for good, so it needs today's answer.
    pub(crate) async fn has_secret(&self, cluster: &Key) -> kube::Result<bool> {
        let exists = self
            .secrets(cluster)
            .get_metadata_opt(&secret_name(cluster))
            .await?
            .is_some();
        if exists && let Some((link @ Link::NoSecret, wake)) = self.0.links.lock().get_mut(cluster)
        {
            *link = Link::Connecting;
            wake.notify_one();
        }
        Ok(exists)
    }

    fn secrets(&self, cluster: &Key) -> Api<Secret> {
        Api::namespaced(self.0.client.clone(), cluster.namespace())
    }

    /// Whether the Cluster or its namespace is being deleted, which may take the Secret before the Machines.
    fn is_being_deleted(&self, cluster: &Key) -> bool {
        let fleet = &self.0.fleet;
        fleet.namespaces.is_terminating(cluster.namespace())
            || fleet
                .clusters
                .get(cluster)
                .is_some_and(|cluster| is_deleting(&*cluster))
    }

    fn publish(&self, cluster: &Key, link: Link) {
        let listeners = self.0.listeners.read();
        let old = self
            .0
            .links
            .lock()
            .get_mut(cluster)
            .map(|(old, _)| std::mem::replace(old, link.clone()));
        let is_same = match (&old, &link) {
            (Some(Link::NoSecret), Link::NoSecret) => true,
            (Some(Link::Unreachable(old)), Link::Unreachable(new)) => old == new,
            _ => false,
        };
        listeners
            .iter()
            .filter(|_| !is_same)
            .for_each(|listener| listener(cluster, &link));
    }

    /// Forgets a Cluster that nothing needs any more, and says whether it did.
    fn retire(&self, cluster: &Key) -> bool {
        let mut links = self.0.links.lock();
        let fleet = &self.0.fleet;
        fleet.clusters.get(cluster).is_none()
            && !fleet.has_remote_machines(cluster)
            && links.remove(cluster).is_some()
    }
}
