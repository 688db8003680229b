//! A manager that restarts over a settled fleet.

use crate::{
    figures::Figures,
    fleet::{QUIET, SERVING},
    gauge,
    harness::*,
};
use std::time::{Duration, Instant};
use tokio::time::sleep;

pub async fn measure(
    space: &Space<'_>,
    manager: Manager,
    size: usize,
    figures: &mut Figures,
) -> Manager {
    let before = space.requests().await;
    let started = Instant::now();
    let (manager, metrics) = restart(space.site, manager).await;
    let seconds = started.elapsed().as_secs_f64();
    sleep(QUIET).await;
    eventually("every Machine to be checked", async || {
        machines_waiting(metrics).await == 0.0
    })
    .await;
    sleep(QUIET * 2).await;
    let process = manager.process.id();
    let writes = space.requests().await.writes - before.writes;
    let cpu = gauge::cpu_seconds(process);
    let peak = gauge::peak_mebibytes(process).unwrap();
    figures.add(
        &format!("restart {size}"),
        &[
            ("seconds", seconds),
            ("CPU seconds", cpu),
            ("peak MiB", peak),
            ("writes", writes),
        ],
    );
    manager
}

/// Returns the new manager and the port of its metrics, as it begins to check every object.
pub async fn restart(site: &Site, manager: Manager) -> (Manager, u16) {
    manager.stop("TERM").await;
    let metrics = slipway_testenv::free_port().unwrap();
    let manager = site
        .manager(&[
            &format!("--metrics-bind-address=127.0.0.1:{metrics}"),
            SERVING[1],
            SERVING[2],
        ])
        .await;
    let started = Instant::now();
    while !manager.log().contains("controllers started") {
        assert!(
            started.elapsed().as_secs() < PATIENCE,
            "the controllers did not start"
        );
        sleep(Duration::from_millis(5)).await;
    }
    (manager, metrics)
}

/// The depth of the Machine controller's queue. Its gauge appears once that controller has started.
pub async fn machines_waiting(metrics: u16) -> f64 {
    let depth = async || {
        let scraped = http_get(metrics, "/metrics").await;
        let line = scraped
            .lines()
            .find(|line| line.starts_with(r#"workqueue_depth{controller="machine","#))?;
        line.rsplit_once(' ')?.1.parse().ok()
    };
    until("the queue's gauge", depth, Option::is_some)
        .await
        .unwrap()
}
