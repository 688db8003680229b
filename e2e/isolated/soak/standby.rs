//! After an API server restart each watch comes back in its own time, so a standby's caches can
//! disagree.

use crate::harness::*;

/// Starts a leader, and a standby that can list `plural` but not watch it.
async fn replicas(site: &Site, plural: &'static str) -> (Manager, Manager, Proxy) {
    let args = ["--leader-elect", "--webhook-bind-address=127.0.0.1:0"];
    let leader = site.manager(&args).await;
    let proxy = Proxy::start(site).await;
    leader.await_log("controllers started").await;
    proxy.refuse_watches(Some(plural));
    let standby = site
        .manager(&[
            args[0],
            args[1],
            &format!("--kubeconfig={}", proxy.kubeconfig.display()),
        ])
        .await;
    standby.await_log("waiting to lead").await;
    (leader, standby, proxy)
}

#[tokio::test]
async fn a_new_leader_whose_watch_fell_behind_makes_no_machine_again() {
    let (site, _webhooks) = Site::installed(&["--controllers=none"]).await;
    let (leader, standby, proxy) = replicas(&site, "machines").await;
    let space = site.space().await;
    standby
        .await_log("watch failed; retrying kind=Machine ")
        .await;
    space
        .create(SET, &pool(SET, "a", 2, simulated(json!({}))))
        .await
        .ok();
    space.await_ready(SET, "a").await;
    let made = names(&space.list(MACHINE).await);
    leader.stop("TERM").await;
    standby.await_log("controllers started").await;
    proxy.refuse_watches(None);

    space
        .patch(SET, "a", json!({"spec": {"minReadySeconds": 1}}))
        .await
        .ok();
    let is_seen =
        |set: &Value| set["status"]["observedGeneration"] == set["metadata"]["generation"];
    space
        .await_object(SET, "a", "the new leader's first look", is_seen)
        .await;
    assert!(
        !standby.log().contains("CreatedMachines"),
        "it made the set's Machines again"
    );
    assert_eq!(names(&space.list(MACHINE).await), made);
}

#[tokio::test]
async fn a_new_leader_whose_watch_fell_behind_keeps_to_a_pause() {
    let (site, _webhooks) = Site::installed(&["--controllers=none"]).await;
    let (leader, standby, proxy) = replicas(&site, "customresourcedefinitions").await;
    let space = site.space().await;
    space
        .kubectl(&[
            "annotate",
            "crd",
            "machines.cluster.k8s.io",
            "operator.slipway/paused=",
        ])
        .await
        .ok();
    leader.await_log("stay idle").await;
    leader.stop("TERM").await;
    standby.await_log("leading").await;
    standby.await_log("stay idle").await;
    assert!(!standby.log().contains("controllers started"));

    proxy.refuse_watches(None);
    space
        .kubectl(&[
            "annotate",
            "crd",
            "machines.cluster.k8s.io",
            "operator.slipway/paused-",
        ])
        .await
        .ok();
    standby.await_log("controllers started").await;
}
