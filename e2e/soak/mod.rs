//! Two managers scale and roll out pools while faults strike. `SLIPWAY_FAULTS` and `SLIPWAY_SEED` choose the run.

mod faults;
mod judge;
mod proxy;

use crate::harness::*;
use faults::Rig;
use judge::{Limits, judge};
use std::{collections::BTreeSet, fs, io::Write, path::Path};

/// Each pool's name, maxSurge and maxUnavailable.
const POOLS: [(&str, i64, i64); 3] = [("a", 1, 0), ("b", 0, 1), ("c", 2, 2)];
const FAULTS_PER_ROUND: u64 = 8;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn faults_leak_no_server_make_none_twice_and_break_no_bound() {
    let (seed, faults) = (setting("SLIPWAY_SEED", 1), setting("SLIPWAY_FAULTS", FAULTS_PER_ROUND));
    let site = Site::bare().await;
    site.install().await.ok();
    let (space, ledger) = (site.space().await, site.control_plane.dir().join("ledger"));
    let (mut random, mut rig) = (fastrand::Rng::with_seed(seed), Rig::start(&site, &ledger).await);

    let mut sizes = [3; POOLS.len()];
    for (name, surge, unavailable) in POOLS {
        announce(&ledger, name, Limits { fewest_booted: 0, most: 3 + surge });
        let strategy =
            json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}});
        space.create(DEPLOYMENT, &merged(pool(DEPLOYMENT, name, 3, simulated(json!({}))), strategy)).await.ok();
    }
    settle(&space, &ledger).await;

    for round in 0..faults.div_ceil(FAULTS_PER_ROUND) {
        for ((name, surge, unavailable), size) in POOLS.into_iter().zip(&mut sizes) {
            let (scales, rolls) = random.choice([(true, false), (false, true), (true, true)]).unwrap();
            let before = std::mem::replace(size, if scales { random.i64(1..=6) } else { *size });
            announce(
                &ledger,
                name,
                Limits { fewest_booted: before.min(*size) - unavailable, most: before.max(*size) + surge },
            );
            let config =
                json!({"bootSeconds": 1, "deleteSeconds": random.u8(..2), "fault": random.bool().then_some("Flaky")});
            let template = if rolls {
                json!({"spec": {"version": format!("1.34.{}", round + 1), "provider": {"config": config}}})
            } else {
                json!({})
            };
            space.patch(DEPLOYMENT, name, json!({"spec": {"replicas": size, "template": template}})).await.ok();
        }
        let struck = rig.strike(&mut random).await;
        let servers = settle(&space, &ledger).await;
        println!("seed {seed}, round {round}: {struck:?}, then {servers} servers as wanted");
    }
    let made = fs::read_to_string(&ledger).unwrap().matches("created ").count();
    println!("{made} servers made, and {} requests failed on purpose", rig.requests_failed());
    assert!(made > 3 * POOLS.len() && rig.requests_failed() > 0);
}

/// Puts a pool's bounds in the ledger, where they hold for the lines after them.
fn announce(ledger: &Path, pool: &str, Limits { fewest_booted, most }: Limits) {
    let mut file = fs::File::options().append(true).create(true).open(ledger).unwrap();
    file.write_all(format!("limits {pool} {fewest_booted} {most}\n").as_bytes()).unwrap();
}

/// Waits for every rollout's end. By then the servers, the Machines and the Nodes must be the same ones.
async fn settle(space: &Space<'_>, ledger: &Path) -> usize {
    space.site.await_webhooks().await;
    for (name, ..) in POOLS {
        space.await_ready(DEPLOYMENT, name).await;
    }
    let text = fs::read_to_string(ledger).unwrap();
    let servers = judge(&text).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    assert_eq!(servers, BTreeSet::from_iter(names(&space.list(MACHINE).await)), "{text}");
    assert_eq!(servers, BTreeSet::from_iter(names(&space.nodes().await)), "{text}");
    servers.len()
}
