//! Slipway at work on deployments of 100 replicas.

use crate::{
    Figures, gauge,
    harness::{simulated as simulated_machine, *},
};
use futures::{AsyncBufReadExt, StreamExt, future::join_all};
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};
use tokio::time::{sleep, timeout};

pub const PER_POOL: usize = 100;
/// Longer than any controller lets changes gather.
const QUIET: Duration = Duration::from_secs(5);

/// The tests' managers turn these off, and the default flags do not.
const SERVING: [&str; 2] = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"];

pub fn deployment(index: usize, replicas: usize) -> Value {
    pool(DEPLOYMENT, &format!("pool{index}"), replicas as i64, simulated_machine(json!({})))
}

/// Creates the objects, and returns once a watch has shown each as `is_done`.
pub async fn create_and_await(
    space: &Space<'_>,
    kind: Kind,
    objects: &[Value],
    is_done: impl Fn(&Value) -> bool,
) -> f64 {
    let only =
        if let [one] = objects { format!("&fieldSelector=metadata.name%3D{}", name(one)) } else { String::new() };
    let url = format!("{}?watch=1&resourceVersion=0{only}", kind.url(&space.name));
    let stream = space.client.request_stream(http::Request::get(url).body(Vec::new()).unwrap()).await.unwrap();
    let (mut events, mut waiting) = (Box::pin(stream.lines()), HashSet::<&str>::from_iter(objects.iter().map(name)));
    let started = Instant::now();
    join_all(objects.iter().map(async |object| space.create(kind, object).await.ok())).await;
    while !waiting.is_empty() {
        let line = timeout(Duration::from_secs(PATIENCE), events.next()).await.expect("nothing moves");
        let event: Value = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        if is_done(&event["object"]) {
            waiting.remove(name(&event["object"]));
        }
    }
    started.elapsed().as_secs_f64()
}

/// Has `process` fill pools until each one's status has `count` at its replicas. One pool of one warms it up.
pub async fn fill(
    (space, process): (&Space<'_>, u32),
    (kind, pool): (Kind, fn(usize, usize) -> Value),
    (size, count): (usize, &str),
    (work, figures): (&str, &mut Figures),
) {
    let is_full = |pool: &Value| pool["status"][count] == pool["spec"]["replicas"];
    create_and_await(space, kind, &[pool(size, 1)], is_full).await;
    let pools = Vec::from_iter((0..size / PER_POOL).map(|index| pool(index, PER_POOL)));
    let (before, cpu_before) = (space.requests().await, gauge::cpu_seconds(process));
    let seconds = create_and_await(space, kind, &pools, is_full).await;
    // What it does afterwards is part of the cost.
    sleep(QUIET).await;
    let (after, cpu) = (space.requests().await, gauge::cpu_seconds(process) - cpu_before);
    let per_machine = |total: f64| (total - pools.len() as f64) / size as f64;
    let measured = [
        ("seconds", seconds),
        ("CPU seconds", cpu),
        ("CPU ms per Machine", cpu * 1000.0 / size as f64),
        ("peak MiB", gauge::peak_mebibytes(process).unwrap()),
        ("requests per Machine", per_machine(after.all - before.all)),
        ("writes per Machine", per_machine(after.writes - before.writes)),
    ];
    figures.add(work, &measured);
}

pub async fn unserved(size: usize, work: &str, figures: &mut Figures) {
    let (site, manager) = Site::installed(&[&SERVING[..], &["--providers=none"]].concat()).await;
    manager.await_log("controllers started").await;
    let process = manager.process.id();
    figures.add(work, &[("idle MiB", gauge::peak_mebibytes(process).unwrap())]);
    fill((&site.space().await, process), (DEPLOYMENT, deployment), (size, "replicas"), (work, figures)).await;
}

pub async fn simulated(size: usize, figures: &mut Figures) {
    let (site, manager) = Site::installed(&SERVING).await;
    let (space, work) = (site.space().await, format!("simulated {size}"));
    fill((&space, manager.process.id()), (DEPLOYMENT, deployment), (size, "readyReplicas"), (&work, figures)).await;
    if size < 10_000 {
        return;
    }

    let (before, started) = (space.requests().await, Instant::now());
    let (manager, metrics) = restart(&site, manager).await;
    let seconds = started.elapsed().as_secs_f64();
    sleep(QUIET).await;
    eventually("every Machine to be checked", async || machines_waiting(metrics).await == 0.0).await;
    sleep(QUIET * 2).await;
    let (process, writes) = (manager.process.id(), space.requests().await.writes - before.writes);
    let (cpu, peak) = (gauge::cpu_seconds(process), gauge::peak_mebibytes(process).unwrap());
    figures.add(
        &format!("restart {size}"),
        &[("seconds", seconds), ("CPU seconds", cpu), ("peak MiB", peak), ("writes", writes)],
    );

    let (manager, metrics) = restart(&site, manager).await;
    let (in_restart, waiting) = tokio::join!(serve_newcomer(&space, 0), machines_waiting(metrics));
    assert!(waiting > 0.0, "the check was over before the new Machine came");
    // A quarter of every pool at once.
    let rollout = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "25%"}}, "template": {"spec": {"version": "1.34.1"}}}});
    for index in 0..size / PER_POOL {
        space.patch(DEPLOYMENT, &format!("pool{index}"), rollout.clone()).await.ok();
    }
    let (mut in_rollout, mut for_pool) = (0f64, 0f64);
    for number in 1..=10 {
        sleep(Duration::from_secs(2)).await;
        in_rollout = in_rollout.max(serve_newcomer(&space, number).await);
        let small = [deployment(size + number, 1)];
        for_pool = for_pool.max(create_and_await(&space, DEPLOYMENT, &small, is_ready).await);
    }
    let peak = gauge::peak_mebibytes(manager.process.id()).unwrap();
    let measured = [
        ("seconds in a restart", in_restart),
        ("Machines waiting in a restart", waiting),
        ("seconds in a rollout", in_rollout),
        ("seconds for a new pool in a rollout", for_pool),
        ("peak MiB in a rollout", peak),
    ];
    figures.add(&format!("newcomer {size}"), &measured);
}

/// Returns the new manager and the port of its metrics, as it begins to check every object.
async fn restart(site: &Site, manager: Manager) -> (Manager, u16) {
    manager.stop("TERM").await;
    let metrics = slipway_testenv::free_port().unwrap();
    let manager = site.manager(&[&format!("--metrics-bind-address=127.0.0.1:{metrics}"), SERVING[1]]).await;
    let started = Instant::now();
    while !manager.log().contains("controllers started") {
        assert!(started.elapsed().as_secs() < PATIENCE, "the controllers did not start");
        sleep(Duration::from_millis(5)).await;
    }
    (manager, metrics)
}

async fn machines_waiting(metrics: u16) -> f64 {
    let scraped = http_get(metrics, "/metrics").await;
    let line = scraped.lines().find(|line| line.starts_with(r#"workqueue_depth{controller="machine","#));
    line.unwrap().rsplit_once(' ').unwrap().1.parse().unwrap()
}

async fn serve_newcomer(space: &Space<'_>, number: usize) -> f64 {
    let machine = object(MACHINE, &format!("newcomer{number}"), simulated_machine(json!({})));
    create_and_await(space, MACHINE, &[machine], is_ready).await
}
