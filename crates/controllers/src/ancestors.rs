//! The set, the deployment and the Cluster above an object.
//!
//! A deletion asks the server for them. Watches keep no order between them, so a cache could show a Machine's deletion
//! before the change to its owner that caused it, or before an annotation that forbids it.

use crate::{
    fleet::{Fleet, parent},
    metadata::{is_deleting, namespace_of, uid_of},
    namespaces::Namespace,
    ownership::{controller_key, controller_of, is_ours},
    placement,
    pool::restore::awaits_adoption,
};
use kube::{Client, Resource, ResourceExt};
use slipway_api::v1beta1::{Cluster, Machine, MachineDeployment, MachineSet};
use slipway_operator::{Cache, Cached, Key, live};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ancestors {
    pub(crate) set: Option<Arc<MachineSet>>,
    pub(crate) deployment: Option<Arc<MachineDeployment>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) is_namespace_deleted: bool,
    /// Whether the object has owners of our kinds, and none of them exists. The garbage collector deletes such an object.
    pub(crate) are_owners_gone: bool,
}

trait Pool: Cached {
    fn selects(&self, labels: &BTreeMap<String, String>) -> bool;
}

impl Pool for MachineSet {
    fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.spec.selector.matches(labels)
    }
}

impl Pool for MachineDeployment {
    fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.spec.selector.matches(labels)
    }
}

impl Ancestors {
    pub(crate) async fn of_machine(client: &Client, machine: &Machine) -> kube::Result<Self> {
        let clusters = clusters_beside(client, machine).await?;
        let set = pool::<MachineSet>(client, machine).await?;
        let deployment = match &set {
            Some(set) => pool::<MachineDeployment>(client, &**set).await?,
            None => None,
        };
        let cluster = placement::cluster_of_machine(machine, || placement::only_cluster(&clusters));
        Ok(Self {
            are_owners_gone: set.is_none() && are_owners_gone(client, machine).await?,
            is_namespace_deleted: is_namespace_deleted(client, machine).await?,
            cluster: named(clusters, cluster),
            deployment,
            set,
        })
    }

    pub(crate) async fn of_set(client: &Client, set: &MachineSet) -> kube::Result<Self> {
        let clusters = clusters_beside(client, set).await?;
        let deployment = pool::<MachineDeployment>(client, set).await?;
        let cluster = placement::cluster_of_pool(
            set,
            &set.spec.template,
            || None,
            || placement::only_cluster(&clusters),
        );
        Ok(Self {
            are_owners_gone: deployment.is_none() && are_owners_gone(client, set).await?,
            is_namespace_deleted: is_namespace_deleted(client, set).await?,
            cluster: named(clusters, cluster),
            deployment,
            set: None,
        })
    }

    pub(crate) async fn of_deployment(
        client: &Client,
        deployment: &MachineDeployment,
    ) -> kube::Result<Self> {
        let clusters = clusters_beside(client, deployment).await?;
        let template = &deployment.spec.template;
        let cluster = placement::cluster_of_pool(
            deployment,
            template,
            || None,
            || placement::only_cluster(&clusters),
        );
        Ok(Self {
            are_owners_gone: are_owners_gone(client, deployment).await?,
            is_namespace_deleted: is_namespace_deleted(client, deployment).await?,
            cluster: named(clusters, cluster),
            ..Self::default()
        })
    }

    /// As the caches show them, which cannot tell an owner that is gone from one that they have yet to see.
    pub(crate) fn cached(fleet: &Fleet, machine: &Machine) -> Self {
        let set = cached_pool(&fleet.sets, machine);
        Self {
            deployment: set
                .as_ref()
                .and_then(|set| cached_pool(&fleet.deployments, &**set)),
            cluster: fleet.cluster(
                namespace_of(machine),
                fleet.cluster_of_machine(machine).as_deref(),
            ),
            set,
            is_namespace_deleted: fleet.namespaces.is_terminating(namespace_of(machine)),
            are_owners_gone: false,
        }
    }
}

async fn is_namespace_deleted(client: &Client, object: &impl Resource) -> kube::Result<bool> {
    let namespace = live::get::<Namespace>(client, &Key::new("", namespace_of(object))).await?;
    Ok(namespace.as_ref().is_none_or(is_deleting))
}

async fn clusters_beside(
    client: &Client,
    object: &impl Resource,
) -> kube::Result<Vec<Arc<Cluster>>> {
    Ok(live::list(client, namespace_of(object))
        .await?
        .into_iter()
        .map(Arc::new)
        .collect())
}

fn named(clusters: Vec<Arc<Cluster>>, name: Option<String>) -> Option<Arc<Cluster>> {
    clusters
        .into_iter()
        .find(|cluster| cluster.metadata.name == name)
}

/// The object's controller. A restored object counts as the member of a pool that has yet to adopt it, as a paused one.
async fn pool<K: Pool>(client: &Client, object: &impl Resource) -> kube::Result<Option<Arc<K>>> {
    if awaits_adoption(object) {
        let pools: Vec<K> = live::list(client, namespace_of(object)).await?;
        return Ok(pools
            .into_iter()
            .find(|pool| pool.selects(object.labels()))
            .map(Arc::new));
    }
    let Some((key, reference)) = controller_key::<K>(object).zip(controller_of(object)) else {
        return Ok(None);
    };
    Ok(owner(client, &key, &reference.uid).await?.map(Arc::new))
}

fn cached_pool<K: Pool>(pools: &Cache<K>, object: &impl Resource) -> Option<Arc<K>> {
    if awaits_adoption(object) {
        return pools
            .in_namespace(namespace_of(object))
            .into_iter()
            .find(|pool| pool.selects(object.labels()));
    }
    parent(pools, object)
}

async fn owner<K: Cached>(client: &Client, key: &Key, uid: &str) -> kube::Result<Option<K>> {
    Ok(live::get::<K>(client, key)
        .await?
        .filter(|owner| uid_of(owner) == uid))
}

async fn are_owners_gone(client: &Client, object: &impl Resource) -> kube::Result<bool> {
    let mut has_lost_one = false;
    for reference in object
        .owner_references()
        .iter()
        .filter(|reference| is_ours(reference))
    {
        let key = Key::new(namespace_of(object), &reference.name);
        let exists = match reference.kind.as_str() {
            "Cluster" => owner::<Cluster>(client, &key, &reference.uid)
                .await?
                .is_some(),
            "MachineDeployment" => owner::<MachineDeployment>(client, &key, &reference.uid)
                .await?
                .is_some(),
            "MachineSet" => owner::<MachineSet>(client, &key, &reference.uid)
                .await?
                .is_some(),
            _ => continue,
        };
        if exists {
            return Ok(false);
        }
        has_lost_one = true;
    }
    Ok(has_lost_one)
}
