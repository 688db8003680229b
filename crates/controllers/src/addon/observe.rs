//! Reads what the planner needs to know about an add-on. Nothing here asks a workload cluster.

use super::{
    goal::goal,
    sources::{self, Revisions},
    sync::{SyncInput, SyncResult},
    tasks::SyncTasks,
};
use crate::{
    crds::is_crd_deleted,
    fleet::is_paused,
    metadata::{is_deleting, namespace_of},
    workloads::{ConnectionState, Workloads},
};
use kube::{Client, ResourceExt};
use slipway_api::v1beta1::{Cluster, ClusterAddon};
use slipway_operator::{Cache, Context, Key, ReconcileError};
use std::sync::Arc;

/// An add-on, its sources and its Clusters.
pub(super) struct Observed {
    pub(super) addon: Arc<ClusterAddon>,
    pub(super) targets: Vec<Target>,
    /// Empty while the add-on is paused, invalid or being deleted.
    pub(super) revisions: Revisions,
    /// Whether the add-on is being deleted because its CRD is. That says nothing about what the
    /// clusters should have, so nothing is removed from them.
    pub(super) is_uninstalling: bool,
}

/// A Cluster that the add-on is to be applied to or removed from.
pub(super) struct Target {
    pub(super) cluster: Arc<Cluster>,
    pub(super) reachability: Reachability,
    /// The last sync that ended over the current connection.
    pub(super) last_sync: Option<(SyncInput, SyncResult)>,
}

/// Whether a Cluster's own API server answers.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reachability {
    Connecting,
    NoSecret,
    Unreachable(String),
    Up,
}

/// Fills in an [`Observed`].
pub(super) struct Observer {
    client: Client,
    clusters: Cache<Cluster>,
    workloads: Workloads,
    tasks: SyncTasks,
}

impl Observer {
    pub(super) fn new(context: &Context, tasks: SyncTasks) -> Self {
        Self {
            client: context.client().clone(),
            clusters: context.cache(),
            workloads: Workloads::new(context),
            tasks,
        }
    }

    /// Reads the caches. Sources and CRDs have none, so it asks the API server about those.
    pub(super) async fn observe(
        &self,
        addon: Arc<ClusterAddon>,
    ) -> Result<Observed, ReconcileError> {
        let mut targets = Vec::new();
        for cluster in self.clusters.in_namespace(namespace_of(&*addon)) {
            if goal(&addon, &cluster).is_some() {
                targets.push(Target {
                    last_sync: self.tasks.last_sync(&addon, &cluster.name_any()),
                    reachability: self.reachability(&cluster),
                    cluster,
                });
            }
        }

        let is_active = !is_paused(&*addon) && !is_deleting(&*addon) && addon.faults().is_empty();
        let revisions = if is_active {
            sources::revisions(&self.client, &addon).await?
        } else {
            Vec::new()
        };
        let is_uninstalling =
            is_deleting(&*addon) && is_crd_deleted::<ClusterAddon>(&self.client).await?;

        Ok(Observed {
            addon,
            targets,
            revisions,
            is_uninstalling,
        })
    }

    /// A Cluster without a kubeconfig Secret gets no add-ons. Unlike its Machines, they never fall
    /// back on the cluster that the manager runs in.
    fn reachability(&self, cluster: &Cluster) -> Reachability {
        match self.workloads.state(&Key::of(cluster)) {
            ConnectionState::Up(connected) if !connected.closed.is_cancelled() => Reachability::Up,
            ConnectionState::Up(_) | ConnectionState::Connecting => Reachability::Connecting,
            ConnectionState::NoSecret => Reachability::NoSecret,
            ConnectionState::Unreachable(reason) => Reachability::Unreachable(reason),
        }
    }
}
