//! What an uninstall would leave running with nothing to manage it.

use crate::{origin::is_migrated, report::listed};
use kube::{Api, Client, ResourceExt, api::ListParams};
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_operator::{Cached, Key};

/// Why Slipway may not be uninstalled now, one reason a line. Empty if it may.
pub(crate) async fn obstacles(client: Client) -> kube::Result<Vec<String>> {
    let client = &client;
    let machines = Api::<Machine>::all(client.clone()).list_metadata(&ListParams::default()).await;
    let machines = unless_absent(machines.map(|list| list.iter().map(Key::of).collect()))?;
    if !machines.is_empty() {
        return Ok(vec![format!("Machines exist: {}", listed(machines))]);
    }
    let wants_machines = |replicas: Option<i32>| replicas != Some(0);
    let has_infrastructure = |cluster: &Cluster| {
        let is_claimed = cluster.annotations().contains_key(annotation::CLAIM);
        let has_status = cluster.status.as_ref().is_some_and(|status| status.provider_status.is_some());
        is_claimed || has_status || (is_migrated(cluster) && !cluster.spec.provider.is_empty())
    };
    let obstacles = [
        find(client, "MachineDeployments want Machines", |it: &MachineDeployment| wants_machines(it.spec.replicas))
            .await?,
        find(client, "MachineSets want Machines", |it: &MachineSet| wants_machines(it.spec.replicas)).await?,
        find(client, "Clusters have infrastructure", has_infrastructure).await?,
        find::<Cluster>(client, "Clusters are protected", is_protected).await?,
        find::<MachineDeployment>(client, "MachineDeployments are protected", is_protected).await?,
    ];
    Ok(obstacles.into_iter().flatten().collect())
}

fn is_protected(object: &impl ResourceExt) -> bool {
    object.annotations().contains_key(annotation::PROTECT)
}

async fn find<K: Cached>(client: &Client, what: &str, holds: impl Fn(&K) -> bool) -> kube::Result<Option<String>> {
    let all = Api::<K>::all(client.clone()).list(&ListParams::default()).await;
    let found = unless_absent(all.map(|list| list.iter().filter(|it| holds(it)).map(Key::of).collect()))?;
    Ok((!found.is_empty()).then(|| format!("{what}: {}", listed(found))))
}

/// A kind that is not installed has no objects.
fn unless_absent(keys: kube::Result<Vec<Key>>) -> kube::Result<Vec<Key>> {
    match keys {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Vec::new()),
        keys => keys,
    }
}
