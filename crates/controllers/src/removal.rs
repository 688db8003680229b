//! What an uninstall would leave running with nothing to manage it.

use crate::{
    cluster::has_signs_of_infrastructure,
    pool::kinds::{PoolKind, PoolSummary},
    protection::is_protected,
    report::listed,
};
use kube::{Client, ResourceExt};
use slipway_api::{
    v1beta1::{Cluster, ControlPlane, Machine},
    well_known::annotation,
};
use slipway_operator::{Key, live};

/// Why Slipway may not be uninstalled, one reason a line. Empty if it may.
pub(crate) async fn obstacles(client: Client) -> kube::Result<Vec<String>> {
    let mut obstacles = Vec::new();

    let machines: Vec<Machine> = live::list(&client, "").await?;
    if let Some(line) = obstacle("Machines exist", machines.iter().map(Key::of)) {
        return Ok(vec![line]);
    }

    let clusters: Vec<Cluster> = live::list(&client, "").await?;
    let mut pools_by_kind = Vec::new();
    for kind in PoolKind::ALL {
        pools_by_kind.push((kind.name(), kind.list(&client).await?));
    }

    for (kind, pools) in &pools_by_kind {
        let keys = pool_keys(pools, |pool| !pool.is_scaled_to_zero);
        obstacles.extend(obstacle(&format!("{kind}s want Machines"), keys));
    }

    let control_planes: Vec<ControlPlane> = live::list(&client, "").await?;
    let keys = control_planes.iter().map(Key::of);
    obstacles.extend(obstacle("ControlPlanes want Machines", keys));
    let keys = cluster_keys(&clusters, has_infrastructure);
    obstacles.extend(obstacle("Clusters have infrastructure", keys));

    let keys = cluster_keys(&clusters, is_protected);
    obstacles.extend(obstacle("Clusters are protected", keys));

    for (kind, pools) in &pools_by_kind {
        let keys = pool_keys(pools, |pool| pool.is_protected);
        obstacles.extend(obstacle(&format!("{kind}s are protected"), keys));
    }
    Ok(obstacles)
}

fn has_infrastructure(cluster: &Cluster) -> bool {
    cluster.annotations().contains_key(annotation::CLAIM) || has_signs_of_infrastructure(cluster)
}

fn cluster_keys(clusters: &[Cluster], matches: fn(&Cluster) -> bool) -> Vec<Key> {
    let matching = clusters.iter().filter(|cluster| matches(cluster));
    matching.map(Key::of).collect()
}

fn pool_keys(pools: &[PoolSummary], matches: fn(&PoolSummary) -> bool) -> Vec<Key> {
    let matching = pools.iter().filter(|pool| matches(pool));
    matching.map(|pool| pool.key.clone()).collect()
}

/// A line that names the objects which have this problem, or `None` if there are none.
fn obstacle(problem: &str, objects: impl IntoIterator<Item = Key>) -> Option<String> {
    let objects: Vec<Key> = objects.into_iter().collect();
    if objects.is_empty() {
        return None;
    }
    Some(format!("{problem}: {}", listed(objects)))
}
