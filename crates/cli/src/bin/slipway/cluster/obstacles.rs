//! Why a cluster that holds its own objects must not be taken down.

use super::state::ClusterName;
use crate::lists;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use slipway::overview::{Kind, Row};
use slipway_api::{
    v1beta1::{Cluster, ControlPlane, Machine, MachineDeployment, MachineSet},
    well_known::annotation::{ABANDON, PAUSED, PROTECT},
};
use slipway_core::has_marker;
use std::fmt::Debug;

/// One line for each obstacle.
pub(super) async fn find(client: &Client, cluster: &ClusterName) -> anyhow::Result<Vec<String>> {
    let roots = lists::snapshot(client, None).await?.rows(None);
    let mut obstacles = others(&roots, cluster);

    // The Machines of an abandoned owner would be left with no cluster to keep them in.
    let on_owner = [PROTECT, PAUSED, ABANDON];
    let namespace = &cluster.namespace;
    obstacles.extend(marked::<Cluster>(client, namespace, &on_owner).await?);
    obstacles.extend(marked::<ControlPlane>(client, namespace, &on_owner).await?);
    obstacles.extend(marked::<MachineDeployment>(client, namespace, &[PROTECT, PAUSED]).await?);
    obstacles.extend(marked::<MachineSet>(client, namespace, &[PROTECT, PAUSED]).await?);
    obstacles.extend(marked::<Machine>(client, namespace, &[PROTECT, PAUSED]).await?);
    Ok(obstacles)
}

/// The Clusters and Machines whose only record would go down with this cluster.
pub(super) fn others(roots: &[Row], cluster: &ClusterName) -> Vec<String> {
    let mut others = Vec::new();
    for row in roots {
        let is_own = row.kind == Kind::Cluster
            && row.namespace == cluster.namespace
            && row.name == cluster.name;
        if !is_own && row.kind != Kind::ClusterAddon {
            let Row {
                kind,
                namespace,
                name,
                ..
            } = row;
            others.push(format!("it also manages the {kind} {namespace}/{name}"));
        }
    }
    others
}

async fn marked<K>(
    client: &Client,
    namespace: &str,
    markers: &[&str],
) -> anyhow::Result<Vec<String>>
where
    K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>,
    K: Clone + Debug + DeserializeOwned,
{
    let api = Api::<K>::namespaced(client.clone(), namespace);
    let mut found = Vec::new();
    for object in api.list_metadata(&Default::default()).await? {
        for marker in markers.iter().filter(|marker| has_marker(&object, marker)) {
            let kind = K::kind(&());
            found.push(format!(
                "the {kind} {:?} has the annotation {marker}",
                object.name_any()
            ));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{json, value::to_raw_value};
    use slipway::overview::Snapshot;

    #[test]
    fn whatever_has_servers_outside_the_cluster_is_an_obstacle() {
        let mut snapshot = Snapshot::default();
        for (kind, namespace, name) in [
            (Kind::Cluster, "team", "prod"),
            (Kind::Machine, "team", "own"),
            (Kind::Cluster, "other", "prod"),
            (Kind::Machine, "loose", "m"),
            (Kind::ClusterAddon, "loose", "cni"),
        ] {
            let metadata = json!({"namespace": namespace, "name": name, "uid": name});
            let object = json!({"metadata": metadata, "spec": {}});
            snapshot.add(kind, &to_raw_value(&object).unwrap());
        }
        let cluster = ClusterName {
            namespace: "team".to_owned(),
            name: "prod".to_owned(),
        };
        assert_eq!(
            others(&snapshot.rows(None), &cluster),
            [
                "it also manages the Machine loose/m",
                "it also manages the Cluster other/prod"
            ]
        );
    }
}
