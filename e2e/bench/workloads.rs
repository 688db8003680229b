//! A manager with many workload clusters, first at rest and then while some stop answering.

use crate::{
    figures::Figures,
    fleet::{QUIET, SERVING},
    gauge,
    harness::*,
    outage::{BlackHole, Tenant, kubeconfig},
};
use std::{
    env,
    time::{Duration, Instant},
};
use tokio::time::sleep;

/// Several periods of every poll and watch.
const REST: Duration = Duration::from_secs(60);
const NODES: usize = 3;

pub async fn measure(figures: &mut Figures) {
    let count = env::var("SLIPWAY_CLUSTERS").map_or(500, |count| count.parse().unwrap());
    // The simulated provider would play the kubelets of every cluster, which a real one does not.
    let (site, manager) = Site::installed(&[&SERVING[..], &["--providers=none"]].concat()).await;
    // One API server stands in for them all. The manager shares nothing between its connections.
    let workload = Site::start().await;
    for index in 0..NODES {
        let node = json!({"metadata": {"name": format!("node{index}")}});
        workload.space_named("").create(NODE, &node).await.ok();
    }
    let healthy = Tenant::connected(&site, &kubeconfig(&workload), count).await;
    sleep(QUIET).await;
    let cores = cores_at_rest(&manager).await;
    let peak = gauge::peak_mebibytes(manager.process.id()).unwrap();
    figures.add("workloads", &[("cores at rest", cores), ("peak MiB", peak)]);

    manager.stop("TERM").await;
    let manager = site.manager(&SERVING).await;
    site.await_webhooks().await;
    let black_hole = BlackHole::before(&site).await;
    let doomed = Tenant::connected(&site, &black_hole.kubeconfig, count / 5).await;
    Tenant::equip(&doomed).await;
    Tenant::equip(&healthy[..1]).await;
    sleep(QUIET).await;
    time_work("all reachable", &site, &workload, &healthy[0], figures).await;

    black_hole.swallow();
    Tenant::give_work(&doomed).await;
    time_work("as they fail", &site, &workload, &healthy[0], figures).await;

    Tenant::await_unreachable(&doomed).await;
    for _ in 0..5 {
        Tenant::give_work(&doomed).await;
        sleep(QUIET).await;
        time_work("once unreachable", &site, &workload, &healthy[0], figures).await;
    }
    drop(manager);
}

async fn cores_at_rest(manager: &Manager) -> f64 {
    let process = manager.process.id();
    let before = gauge::cpu_seconds(process);
    sleep(REST).await;
    (gauge::cpu_seconds(process) - before) / REST.as_secs_f64()
}

/// Times three things at once, none of which needs an unreachable cluster.
async fn time_work(
    when: &str,
    site: &Site,
    workload: &Site,
    tenant: &Tenant<'_>,
    figures: &mut Figures,
) {
    let connect = async {
        let start = Instant::now();
        Tenant::connected(site, &kubeconfig(workload), 1).await;
        start.elapsed()
    };
    let (machine, addon, cluster) =
        tokio::join!(tenant.time_edit(MACHINE), tenant.time_edit(ADDON), connect);
    figures.add(
        &format!("workloads, {when}"),
        &[
            ("seconds for a Machine", machine.as_secs_f64()),
            ("seconds for an add-on", addon.as_secs_f64()),
            ("seconds for a new Cluster", cluster.as_secs_f64()),
        ],
    );
}
