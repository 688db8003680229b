//! Workload clusters that cannot be reached must not hold up the others.

mod scene;

use crate::harness::*;
use scene::{BlackHole, Tenant, kubeconfig};
use std::time::{Duration, Instant};

/// As many as a controller has workers, with the spare ones.
const CLUSTERS: usize = 20;
/// A request to a silent cluster ends by itself after this long. The manager notices the silence
/// within 10 s.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

#[tokio::test]
async fn clusters_that_go_silent_in_the_middle_of_writes_keep_no_worker() {
    let (site, _manager) = Site::installed(&[ALONE]).await;
    let black_hole = BlackHole::before(&site).await;
    let healthy = Tenant::connected(&site, &kubeconfig(&site), 1).await;
    let doomed = Tenant::connected(&site, &black_hole.kubeconfig, CLUSTERS).await;
    Tenant::equip(&healthy).await;
    Tenant::equip(&doomed).await;

    black_hole.swallow();
    let start = Instant::now();
    Tenant::give_work(&doomed).await;
    tokio::join!(healthy[0].time_edit(MACHINE), healthy[0].time_edit(ADDON));
    Tenant::await_unreachable(&doomed).await;
    assert!(start.elapsed() < SILENCE_LIMIT, "{:?}", start.elapsed());
}
