//! How soon one new Machine is served while the manager is busy with a whole fleet.

use crate::{
    figures::Figures,
    fleet::{PER_POOL, create_and_await, deployment, watch},
    gauge,
    harness::*,
    restart::{machines_waiting, restart},
};
use futures::StreamExt;
use std::{
    future::ready,
    time::{Duration, Instant},
};
use tokio::time::sleep;

pub async fn measure(space: &Space<'_>, manager: Manager, size: usize, figures: &mut Figures) {
    let (manager, metrics) = restart(space.site, manager).await;
    let (in_restart, waiting) = tokio::join!(serve_newcomer(space, 0), machines_waiting(metrics));
    assert!(
        waiting > 0.0,
        "the check was over before the new Machine came"
    );
    let work = format!("newcomer {size}");
    figures.add(
        &work,
        &[
            ("seconds in a restart", in_restart),
            ("Machines waiting in a restart", waiting),
        ],
    );

    let steady = [pool(
        DEPLOYMENT,
        "steady",
        PER_POOL as i64,
        simulated(json!({})),
    )];
    create_and_await(space, DEPLOYMENT, &steady, is_ready).await;
    // Every pool but the steady one replaces a quarter of its Machines at once.
    let rollout = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "25%"}}, "template": {"spec": {"version": kubelet(1)}}}});
    for index in 0..size / PER_POOL {
        space
            .patch(DEPLOYMENT, &format!("pool{index}"), rollout.clone())
            .await
            .ok();
    }
    let mut alone = 0f64;
    let mut new_pool = 0f64;
    let mut added = 0f64;
    let mut scaled = 0f64;
    for number in 1..=10 {
        sleep(Duration::from_secs(2)).await;
        alone = alone.max(serve_newcomer(space, number).await);
        new_pool = new_pool.max(
            create_and_await(space, DEPLOYMENT, &[deployment(size + number, 1)], is_ready).await,
        );
        sleep(Duration::from_secs(2)).await;
        let (since_creation, since_scaling) = add_replica(space, "steady", PER_POOL + number).await;
        added = added.max(since_creation);
        scaled = scaled.max(since_scaling);
    }
    let peak = gauge::peak_mebibytes(manager.process.id()).unwrap();
    let unfinished = space
        .list(DEPLOYMENT)
        .await
        .iter()
        .filter(|pool| !is_ready(pool))
        .count();
    assert!(
        unfinished > size / PER_POOL / 2,
        "most of the rollout was over before the last new Machine came"
    );
    let measured = [
        ("seconds in a rollout", alone),
        ("seconds for a new pool in a rollout", new_pool),
        ("seconds for an added replica in a rollout", added),
        ("seconds from scaling by one in a rollout", scaled),
        ("peak MiB in a rollout", peak),
    ];
    figures.add(&work, &measured);
}

async fn serve_newcomer(space: &Space<'_>, number: usize) -> f64 {
    let machine = object(MACHINE, &format!("newcomer{number}"), simulated(json!({})));
    create_and_await(space, MACHINE, &[machine], is_ready).await
}

/// Scales a ready pool up by one. Returns the time until the Machine is ready, from its creation
/// and from the scaling.
async fn add_replica(space: &Space<'_>, pool: &str, replicas: usize) -> (f64, f64) {
    let mut machines = watch(space, MACHINE, &format!("&labelSelector=pool%3D{pool}")).await;
    for _ in 1..replicas {
        assert!(is_ready(&machines.next().await.unwrap()));
    }
    let scaled = Instant::now();
    let scale = async {
        space
            .patch(DEPLOYMENT, pool, json!({"spec": {"replicas": replicas}}))
            .await
            .ok()
    };
    let follow = async {
        let new = machines.next().await.unwrap();
        let created = Instant::now();
        assert!(!is_ready(&new), "an old Machine changed");
        machines
            .filter(|machine| ready(name(machine) == name(&new) && is_ready(machine)))
            .next()
            .await
            .unwrap();
        (
            created.elapsed().as_secs_f64(),
            scaled.elapsed().as_secs_f64(),
        )
    };
    tokio::join!(scale, follow).1
}
