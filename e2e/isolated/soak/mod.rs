//! Two managers scale and roll out pools while faults strike. `SLIPWAY_FAULTS` and `SLIPWAY_SEED`
//! choose the run.

mod faults;
mod judge;
mod pools;
mod standby;

use crate::harness::*;
use faults::{FAULTS, Managers, PROVIDER_FAULTS, Provider};
use pools::Pools;
use std::fs;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn faults_leak_no_server_make_none_twice_and_break_no_bound() {
    soak(Provider::CompiledIn).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_same_holds_through_the_protocol() {
    soak(Provider::Served).await;
}

async fn soak(provider: Provider) {
    let mut all_faults = FAULTS.to_vec();
    if provider == Provider::Served {
        all_faults.extend(PROVIDER_FAULTS);
    }
    let per_round = all_faults.len() as u64;
    let seed = setting("SLIPWAY_SEED", 1);
    let rounds = setting("SLIPWAY_FAULTS", per_round).div_ceil(per_round);
    let site = Site::bare().await;
    site.install().await.ok();
    let ledger = site.ledger();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut managers = Managers::start(&site, &ledger, provider).await;
    site.control_plane.start_controller_manager().await.unwrap();
    let mut pools = Pools::create(site.space().await, &ledger, random.fork()).await;
    managers.supervise(pools.settle()).await;

    for round in 0..rounds {
        let mut faults = all_faults.clone();
        random.shuffle(&mut faults);
        for &fault in &faults {
            pools.keep_busy().await;
            managers.inject(fault, &pools, &mut random).await;
        }
        let is_over = async || {
            let is_over = managers.is_quiet().await;
            if !is_over {
                pools.keep_busy().await;
            }
            is_over
        };
        eventually("the last request to be spoiled", is_over).await;
        let servers = managers.supervise(pools.settle()).await;
        println!("seed {seed}, round {round}: {faults:?}, then {servers} servers as wanted");
    }
    let made = fs::read_to_string(&ledger)
        .unwrap()
        .matches("created ")
        .count();
    let failed = managers.requests_failed();
    println!(
        "{} changes, {made} servers made, and requests failed on purpose: {failed:?}",
        pools.changes
    );
    assert_eq!(
        failed.len(),
        4,
        "429s, 500s, lost replies and silences must each land"
    );
    let provider_errors = managers.provider_errors();
    println!("the provider failed {provider_errors} times");
    assert!(provider_errors > 0, "provider errors must land");
}
