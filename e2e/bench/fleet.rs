//! Slipway at work on deployments of 100 replicas.

use crate::{
    Figures, gauge,
    harness::{simulated as simulated_machine, *},
    newcomers, restart,
};
use futures::{
    AsyncBufReadExt, StreamExt,
    future::join_all,
    stream::{self, BoxStream},
};
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};
use tokio::time::{sleep, timeout};

pub const PER_POOL: usize = 100;
/// Longer than any controller lets changes gather.
pub const QUIET: Duration = Duration::from_secs(5);

/// The tests' managers turn these off, and the default flags do not.
pub const SERVING: [&str; 3] = [
    "--metrics-bind-address=127.0.0.1:0",
    "--health-probe-bind-address=127.0.0.1:0",
    "--leader-elect=false",
];

pub fn deployment(index: usize, replicas: usize) -> Value {
    pool(
        DEPLOYMENT,
        &format!("pool{index}"),
        replicas as i64,
        simulated_machine(json!({})),
    )
}

/// Each object as it is now, and again at every change. `query` adds to the URL.
pub async fn watch(space: &Space<'_>, kind: Kind, query: &str) -> BoxStream<'static, Value> {
    let url = format!("{}?watch=1&resourceVersion=0{query}", kind.url(&space.name));
    let body = space
        .client
        .request_stream(http::Request::get(url).body(Vec::new()).unwrap())
        .await
        .unwrap();
    let objects = stream::unfold(Box::pin(body.lines()), |mut lines| async {
        let line = timeout(Duration::from_secs(PATIENCE), lines.next())
            .await
            .expect("nothing moves");
        Some((
            serde_json::from_str::<Value>(&line?.unwrap()).unwrap()["object"].take(),
            lines,
        ))
    });
    objects.boxed()
}

/// Creates the objects, and returns once a watch has shown each as `is_done`.
pub async fn create_and_await(
    space: &Space<'_>,
    kind: Kind,
    objects: &[Value],
    is_done: impl Fn(&Value) -> bool,
) -> f64 {
    let only = if let [one] = objects {
        format!("&fieldSelector=metadata.name%3D{}", name(one))
    } else {
        String::new()
    };
    let mut changes = watch(space, kind, &only).await;
    let mut waiting = HashSet::<&str>::from_iter(objects.iter().map(name));
    let started = Instant::now();
    join_all(
        objects
            .iter()
            .map(async |object| space.create(kind, object).await.ok()),
    )
    .await;
    while !waiting.is_empty() {
        let object = changes.next().await.unwrap();
        if is_done(&object) {
            waiting.remove(name(&object));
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
    let before = space.requests().await;
    let cpu_before = gauge::cpu_seconds(process);
    let seconds = create_and_await(space, kind, &pools, is_full).await;
    // What it does afterwards is part of the cost.
    sleep(QUIET).await;
    let after = space.requests().await;
    let cpu = gauge::cpu_seconds(process) - cpu_before;
    let per_machine = |total: f64| (total - pools.len() as f64) / size as f64;
    let measured = [
        ("seconds", seconds),
        ("CPU seconds", cpu),
        ("CPU ms per Machine", cpu * 1000.0 / size as f64),
        ("peak MiB", gauge::peak_mebibytes(process).unwrap()),
        ("requests per Machine", per_machine(after.all - before.all)),
        (
            "writes per Machine",
            per_machine(after.writes - before.writes),
        ),
    ];
    figures.add(work, &measured);
}

pub async fn unserved(size: usize, work: &str, figures: &mut Figures) {
    let (site, manager) = Site::installed(&[&SERVING[..], &["--providers=none"]].concat()).await;
    manager.await_log("controllers started").await;
    let process = manager.process.id();
    figures.add(
        work,
        &[("idle MiB", gauge::peak_mebibytes(process).unwrap())],
    );
    fill(
        (&site.space().await, process),
        (DEPLOYMENT, deployment),
        (size, "replicas"),
        (work, figures),
    )
    .await;
}

pub async fn simulated(size: usize, figures: &mut Figures) {
    let (site, manager) = Site::installed(&SERVING).await;
    let space = site.space().await;
    let work = format!("simulated {size}");
    fill(
        (&space, manager.process.id()),
        (DEPLOYMENT, deployment),
        (size, "readyReplicas"),
        (&work, figures),
    )
    .await;
    if size >= 10_000 {
        let manager = restart::measure(&space, manager, size, figures).await;
        newcomers::measure(&space, manager, size, figures).await;
    }
}
