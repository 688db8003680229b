//! Slipway at work on deployments of 100 replicas.

use crate::{
    figures::Figures,
    gauge,
    harness::{simulated as simulated_machine, *},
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

pub const SIZES: [usize; 4] = [1000, 2000, 5000, 10_000];
pub const PER_POOL: usize = 100;
/// Longer than any controller's debounce.
pub const QUIET: Duration = Duration::from_secs(5);

/// Turns on the metrics and the probes, as the default flags do and the tests' flags do not.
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
    let mut waiting: HashSet<&str> = objects.iter().map(name).collect();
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

/// A number of objects for a controller to make, in pools of [`PER_POOL`].
pub struct Work<'a> {
    /// The name that its figures are listed under.
    pub name: &'a str,
    pub size: usize,
    pub kind: Kind,
    /// Makes a pool from its index and its replicas.
    pub pool: fn(usize, usize) -> Value,
    /// The status field that reaches the replicas when a pool is done.
    pub counter: &'a str,
}

/// Measures `process` while it does the work, after a pool of one has warmed it up.
pub async fn fill(space: &Space<'_>, process: u32, work: Work<'_>, figures: &mut Figures) {
    let size = work.size;
    let is_full = |pool: &Value| pool["status"][work.counter] == pool["spec"]["replicas"];
    create_and_await(space, work.kind, &[(work.pool)(size, 1)], is_full).await;
    let pools: Vec<Value> = (0..size / PER_POOL)
        .map(|index| (work.pool)(index, PER_POOL))
        .collect();
    let before = space.requests().await;
    let cpu_before = gauge::cpu_seconds(process);
    let seconds = create_and_await(space, work.kind, &pools, is_full).await;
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
    figures.add(work.name, &measured);
}

/// Creates Machines that no provider serves.
pub async fn unserved(size: usize, name: &str, figures: &mut Figures) {
    let (site, manager) = Site::installed(&[&SERVING[..], &["--providers=none"]].concat()).await;
    manager.await_log("controllers started").await;
    let process = manager.process.id();
    figures.add(
        name,
        &[("idle MiB", gauge::peak_mebibytes(process).unwrap())],
    );

    let work = Work {
        name,
        size,
        kind: DEPLOYMENT,
        pool: deployment,
        counter: "replicas",
    };
    fill(&site.space().await, process, work, figures).await;
}

/// Creates Machines, and waits until each is Running with its Node.
pub async fn simulated(space: &Space<'_>, manager: &Manager, size: usize, figures: &mut Figures) {
    let name = &format!("simulated {size}");
    let work = Work {
        name,
        size,
        kind: DEPLOYMENT,
        pool: deployment,
        counter: "readyReplicas",
    };
    fill(space, manager.process.id(), work, figures).await;
}
