//! The set, the deployment, the ControlPlane and the Cluster above an object.
//!
//! A deletion reads them from the server. Watches keep no order between them, so a cache could show
//! a Machine's deletion before the change to its owner that caused it, or before an annotation that
//! forbids it.

use crate::{
    fleet::{Fleet, parent},
    metadata::{is_deleting, namespace_of},
    namespaces::Namespace,
    ownership::{controller_key, controller_of, is_in_our_group, live_owner},
    placement,
    pool::{
        kinds::{Pool, PoolKind},
        restore::awaits_adoption,
    },
};
use kube::{Client, Resource, ResourceExt};
use slipway_api::{
    records::control_plane_of,
    v1beta1::{Cluster, ControlPlane, Machine, MachineDeployment, MachineSet},
};
use slipway_operator::{Cache, Key, live};
use std::sync::Arc;

/// Everything above an object that has a say in its deletion.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ancestors {
    pub(crate) set: Option<Arc<MachineSet>>,
    pub(crate) deployment: Option<Arc<MachineDeployment>>,
    pub(crate) control_plane: Option<Arc<ControlPlane>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) is_namespace_deleted: bool,
    /// Whether the object has owners of our kinds, and none of them exists. The garbage collector
    /// deletes such an object.
    pub(crate) are_owners_gone: bool,
}

impl Ancestors {
    /// Reads a Machine's ancestors from the server.
    pub(crate) async fn of_machine(client: &Client, machine: &Machine) -> kube::Result<Self> {
        let clusters = live_clusters(client, namespace_of(machine)).await?;
        let cluster = placement::cluster_of_machine(machine, || placement::only_cluster(&clusters));

        let set = live_pool::<MachineSet>(client, machine).await?;
        let deployment = match &set {
            Some(set) => live_pool::<MachineDeployment>(client, &**set).await?,
            None => None,
        };
        Ok(Self {
            are_owners_gone: set.is_none() && are_owners_gone(client, machine).await?,
            is_namespace_deleted: is_namespace_deleted(client, machine).await?,
            cluster: find_by_name(clusters, cluster),
            control_plane: match control_plane_key(machine) {
                Some(key) => live::get(client, &key).await?.map(Arc::new),
                None => None,
            },
            deployment,
            set,
        })
    }

    /// Reads a ControlPlane's ancestors from the server.
    pub(crate) async fn of_control_plane(
        client: &Client,
        control_plane: &ControlPlane,
    ) -> kube::Result<Self> {
        let cluster = live::get(client, &Key::of(control_plane)).await?;
        Ok(Self {
            cluster: cluster.map(Arc::new),
            is_namespace_deleted: is_namespace_deleted(client, control_plane).await?,
            ..Self::default()
        })
    }

    /// Reads a set's ancestors from the server.
    pub(crate) async fn of_set(client: &Client, set: &MachineSet) -> kube::Result<Self> {
        let deployment = live_pool::<MachineDeployment>(client, set).await?;
        Self::of_pool(client, set, deployment).await
    }

    /// Reads a deployment's ancestors from the server.
    pub(crate) async fn of_deployment(
        client: &Client,
        deployment: &MachineDeployment,
    ) -> kube::Result<Self> {
        Self::of_pool(client, deployment, None).await
    }

    async fn of_pool(
        client: &Client,
        pool: &impl Pool,
        deployment: Option<Arc<MachineDeployment>>,
    ) -> kube::Result<Self> {
        let clusters = live_clusters(client, namespace_of(pool)).await?;
        let only_cluster = || placement::only_cluster(&clusters);
        let cluster = placement::cluster_of_pool(pool, pool.template(), || None, only_cluster);
        Ok(Self {
            are_owners_gone: deployment.is_none() && are_owners_gone(client, pool).await?,
            is_namespace_deleted: is_namespace_deleted(client, pool).await?,
            cluster: find_by_name(clusters, cluster),
            deployment,
            set: None,
            control_plane: None,
        })
    }

    /// A Machine's ancestors as the caches show them.
    ///
    /// `are_owners_gone` is always false, since a cache cannot tell an owner that is gone from one
    /// that it has yet to see.
    pub(crate) fn cached(fleet: &Fleet, machine: &Machine) -> Self {
        let namespace = namespace_of(machine);
        let cluster = fleet.cluster_of_machine(machine);
        let set = cached_pool(&fleet.sets, machine);
        let deployment = set
            .as_deref()
            .and_then(|set| cached_pool(&fleet.deployments, set));
        Self {
            set,
            deployment,
            control_plane: control_plane_key(machine)
                .and_then(|key| fleet.control_planes.get(&key)),
            cluster: fleet.cluster(namespace, cluster.as_deref()),
            is_namespace_deleted: fleet.namespaces.is_terminating(namespace),
            are_owners_gone: false,
        }
    }
}

fn control_plane_key(machine: &Machine) -> Option<Key> {
    Some(Key::new(namespace_of(machine), control_plane_of(machine)?))
}

async fn is_namespace_deleted(client: &Client, object: &impl Resource) -> kube::Result<bool> {
    let namespace = live::get::<Namespace>(client, &Key::new("", namespace_of(object))).await?;
    Ok(namespace.as_ref().is_none_or(is_deleting))
}

async fn live_clusters(client: &Client, namespace: &str) -> kube::Result<Vec<Arc<Cluster>>> {
    let clusters = live::list(client, namespace).await?;
    Ok(clusters.into_iter().map(Arc::new).collect())
}

fn find_by_name(clusters: Vec<Arc<Cluster>>, name: Option<String>) -> Option<Arc<Cluster>> {
    clusters
        .into_iter()
        .find(|cluster| cluster.metadata.name == name)
}

/// The pool that controls the object.
///
/// A restored object has no controller yet, and a paused pool does not adopt it. It counts as a
/// member of the pool that selects it, so that it is protected meanwhile.
async fn live_pool<P: Pool>(
    client: &Client,
    object: &impl Resource,
) -> kube::Result<Option<Arc<P>>> {
    let namespace = namespace_of(object);
    let pool = if awaits_adoption(object) {
        let pools: Vec<P> = live::list(client, namespace).await?;
        pools.into_iter().find(|pool| pool.selects(object.labels()))
    } else if controller_key::<P>(object).is_some()
        && let Some(reference) = controller_of(object)
    {
        live_owner(client, namespace, reference).await?
    } else {
        None
    };
    Ok(pool.map(Arc::new))
}

/// As [`live_pool`], from a cache.
fn cached_pool<P: Pool>(pools: &Cache<P>, object: &impl Resource) -> Option<Arc<P>> {
    if awaits_adoption(object) {
        return pools
            .in_namespace(namespace_of(object))
            .into_iter()
            .find(|pool| pool.selects(object.labels()));
    }
    parent(pools, object)
}

async fn are_owners_gone(client: &Client, object: &impl Resource) -> kube::Result<bool> {
    let namespace = namespace_of(object);
    let mut is_any_gone = false;
    for reference in object.owner_references() {
        if !is_in_our_group(reference) {
            continue;
        }
        let exists = if let Some(kind) = PoolKind::from_name(&reference.kind) {
            kind.exists(client, namespace, reference).await?
        } else if reference.kind == Cluster::kind(&()) {
            let cluster = live_owner::<Cluster>(client, namespace, reference).await?;
            cluster.is_some()
        } else if reference.kind == ControlPlane::kind(&()) {
            let control_plane = live_owner::<ControlPlane>(client, namespace, reference).await?;
            control_plane.is_some()
        } else {
            continue;
        };
        if exists {
            return Ok(false);
        }
        is_any_gone = true;
    }
    Ok(is_any_gone)
}
