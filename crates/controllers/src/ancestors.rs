//! The set, the deployment and the Cluster above an object.
//!
//! A deletion asks the server for them. Watches keep no order between them, so a cache could show a Machine's deletion
//! before the change to its owner that caused it, or before an annotation that forbids it.

use crate::{
    fleet::{Fleet, parent},
    metadata::{namespace_of, uid_of},
    ownership::{controller_key, controller_of, is_ours},
    placement,
};
use kube::{Client, Resource, ResourceExt};
use slipway_api::v1beta1::{Cluster, Machine, MachineDeployment, MachineSet};
use slipway_operator::{Cached, Key, live};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ancestors {
    pub(crate) set: Option<Arc<MachineSet>>,
    pub(crate) deployment: Option<Arc<MachineDeployment>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    /// Whether the object has owners of our kinds, and none of them exists. The garbage collector deletes such an object.
    pub(crate) are_owners_gone: bool,
}

impl Ancestors {
    pub(crate) async fn of_machine(client: &Client, machine: &Machine) -> kube::Result<Self> {
        let clusters = clusters_beside(client, machine).await?;
        let set = controller::<MachineSet>(client, machine).await?;
        let deployment = match &set {
            Some(set) => controller::<MachineDeployment>(client, &**set).await?,
            None => None,
        };
        let cluster = placement::cluster_of_machine(machine, || placement::only_cluster(&clusters));
        let are_owners_gone = set.is_none() && are_owners_gone(client, machine).await?;
        Ok(Self { set, deployment, cluster: named(clusters, cluster), are_owners_gone })
    }

    pub(crate) async fn of_set(client: &Client, set: &MachineSet) -> kube::Result<Self> {
        let clusters = clusters_beside(client, set).await?;
        let deployment = controller::<MachineDeployment>(client, set).await?;
        let cluster =
            placement::cluster_of_pool(set, &set.spec.template, || None, || placement::only_cluster(&clusters));
        let are_owners_gone = deployment.is_none() && are_owners_gone(client, set).await?;
        Ok(Self { set: None, deployment, cluster: named(clusters, cluster), are_owners_gone })
    }

    pub(crate) async fn of_deployment(client: &Client, deployment: &MachineDeployment) -> kube::Result<Self> {
        let clusters = clusters_beside(client, deployment).await?;
        let template = &deployment.spec.template;
        let cluster = placement::cluster_of_pool(deployment, template, || None, || placement::only_cluster(&clusters));
        let are_owners_gone = are_owners_gone(client, deployment).await?;
        Ok(Self { cluster: named(clusters, cluster), are_owners_gone, ..Self::default() })
    }

    /// As the caches show them, which cannot tell an owner that is gone from one that they have yet to see.
    pub(crate) fn cached(fleet: &Fleet, machine: &Machine) -> Self {
        let set = parent(&fleet.sets, machine);
        Self {
            deployment: set.as_ref().and_then(|set| parent(&fleet.deployments, &**set)),
            cluster: fleet.cluster(namespace_of(machine), fleet.cluster_of_machine(machine).as_deref()),
            set,
            are_owners_gone: false,
        }
    }
}

async fn clusters_beside(client: &Client, object: &impl Resource) -> kube::Result<Vec<Arc<Cluster>>> {
    Ok(live::list(client, namespace_of(object)).await?.into_iter().map(Arc::new).collect())
}

fn named(clusters: Vec<Arc<Cluster>>, name: Option<String>) -> Option<Arc<Cluster>> {
    clusters.into_iter().find(|cluster| cluster.metadata.name == name)
}

async fn controller<K: Cached>(client: &Client, object: &impl Resource) -> kube::Result<Option<Arc<K>>> {
    let Some((key, reference)) = controller_key::<K>(object).zip(controller_of(object)) else { return Ok(None) };
    Ok(owner(client, &key, &reference.uid).await?.map(Arc::new))
}

async fn owner<K: Cached>(client: &Client, key: &Key, uid: &str) -> kube::Result<Option<K>> {
    Ok(live::get::<K>(client, key).await?.filter(|owner| uid_of(owner) == uid))
}

async fn are_owners_gone(client: &Client, object: &impl Resource) -> kube::Result<bool> {
    let mut has_lost_one = false;
    for reference in object.owner_references().iter().filter(|reference| is_ours(reference)) {
        let key = Key::new(namespace_of(object), &reference.name);
        let exists = match reference.kind.as_str() {
            "Cluster" => owner::<Cluster>(client, &key, &reference.uid).await?.is_some(),
            "MachineDeployment" => owner::<MachineDeployment>(client, &key, &reference.uid).await?.is_some(),
            "MachineSet" => owner::<MachineSet>(client, &key, &reference.uid).await?.is_some(),
            _ => continue,
        };
        if exists {
            return Ok(false);
        }
        has_lost_one = true;
    }
    Ok(has_lost_one)
}
