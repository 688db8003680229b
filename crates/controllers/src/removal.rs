//! What an uninstall would leave running with nothing to manage it.

use crate::{origin::is_migrated, protection::is_protected, report::listed};
use kube::{Client, ResourceExt};
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_operator::{Cached, Key, live};

/// Why Slipway may not be uninstalled now, one reason a line. Empty if it may.
pub(crate) async fn obstacles(client: Client) -> kube::Result<Vec<String>> {
    let client = &client;
    if let Some(machines) = find::<Machine>(client, "Machines exist", |_| true).await? {
        return Ok(vec![machines]);
    }
    let wants_machines = |replicas: Option<i32>| replicas != Some(0);
    let has_infrastructure = |cluster: &Cluster| {
        let is_claimed = cluster.annotations().contains_key(annotation::CLAIM);
        let has_status = cluster
            .status
            .as_ref()
            .is_some_and(|status| status.provider_status.is_some());
        is_claimed || has_status || (is_migrated(cluster) && !cluster.spec.provider.is_empty())
    };
    let obstacles = [
        find(
            client,
            "MachineDeployments want Machines",
            |it: &MachineDeployment| wants_machines(it.spec.replicas),
        )
        .await?,
        find(client, "MachineSets want Machines", |it: &MachineSet| {
            wants_machines(it.spec.replicas)
        })
        .await?,
        find(client, "Clusters have infrastructure", has_infrastructure).await?,
        find::<Cluster>(client, "Clusters are protected", is_protected).await?,
        find::<MachineDeployment>(client, "MachineDeployments are protected", is_protected).await?,
        find::<MachineSet>(client, "MachineSets are protected", is_protected).await?,
    ];
    Ok(obstacles.into_iter().flatten().collect())
}

async fn find<K: Cached>(
    client: &Client,
    what: &str,
    holds: impl Fn(&K) -> bool,
) -> kube::Result<Option<String>> {
    let found: Vec<Key> = live::list::<K>(client, "")
        .await?
        .iter()
        .filter(|object| holds(object))
        .map(Key::of)
        .collect();
    Ok((!found.is_empty()).then(|| format!("{what}: {}", listed(found))))
}
