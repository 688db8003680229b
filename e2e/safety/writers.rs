//! Only one manager acts on a Machine, and a deployment's bounds hold whoever else writes.

use super::*;
use crate::machines::{assert_untouched, machine, start};

#[tokio::test]
async fn a_set_that_is_scaled_by_hand_keeps_its_deployments_bound() {
    let space = counted_space().await;
    let strategy =
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}});
    let machines = start_pool(&space, 6, strategy).await;
    let set = names(&space.list(SET).await).remove(0);
    for _ in 0..5 {
        space
            .patch(
                SET,
                &format!("{set}/scale"),
                json!({"spec": {"replicas": 0}}),
            )
            .await
            .ok();
        space
            .await_object(SET, &set, "its size back", |set| {
                set["spec"]["replicas"] == 6
            })
            .await;
        space.await_ready(SET, &set).await;
    }
    assert_eq!(names(&space.list(MACHINE).await), machines);
    space.assert_servers(6, 0);
}

#[tokio::test]
async fn a_machine_does_not_take_a_server_by_its_name() {
    let space = counted_space().await;
    let node = start(&space, "m", annotated(ABANDON, "")).await;
    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;
    let node = space.get(NODE, &node).await;

    let newer = merged(
        machine(&space, "m", json!({})),
        json!({"spec": {"version": kubelet(5)}}),
    );
    space.create(MACHINE, &newer).await.ok();
    let waiting = space
        .await_reason(MACHINE, "m", "Ready", "ServerExists")
        .await;
    assert!(
        text(&condition(&waiting, "Ready")["message"]).contains("cluster.k8s.io/adopt-server"),
        "{waiting}"
    );
    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;
    assert_untouched(&space, &node).await;
    space.assert_servers(1, 0);

    start(&space, "m", annotated("cluster.k8s.io/adopt-server", "")).await;
    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;
    space.assert_servers(1, 1);
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn more_managers_with_default_flags_build_nothing_twice() {
        let (site, first) = Site::with_ledger(&[]).await;
        let space = site.space().await;
        first.await_log("controllers started").await;
        let no_webhooks = "--webhook-bind-address=127.0.0.1:0";
        let scope = format!("--watch-namespace={}", space.name);
        let second = site.ledger_manager(&[no_webhooks]).await;
        let narrow = site.ledger_manager(&[no_webhooks, &scope]).await;
        second.await_log("waiting to lead").await;
        narrow.await_log("overlap").await;

        start_pool(&space, 20, json!({})).await;
        space.assert_servers(20, 0);
        assert!(
            !second.log().contains("controllers started")
                && !narrow.log().contains("controllers started")
        );
    }

    #[tokio::test]
    async fn a_manager_of_one_namespace_gives_way_to_one_of_all() {
        let site = Site::bare().await;
        site.install().await.ok();
        let space = site.space().await;
        let narrow = site
            .ledger_manager(&[&format!("--watch-namespace={}", space.name)])
            .await;
        site.await_webhooks().await;
        start_pool(&space, 2, json!({})).await;

        let wide = site
            .ledger_manager(&["--webhook-bind-address=127.0.0.1:0"])
            .await;
        wide.await_log("controllers started").await;
        let earlier = narrow.log().matches("CreatedMachines").count();
        space
            .patch(DEPLOYMENT, "a/scale", json!({"spec": {"replicas": 12}}))
            .await
            .ok();
        space.await_ready(DEPLOYMENT, "a").await;
        space.assert_servers(12, 0);
        assert_eq!(narrow.log().matches("CreatedMachines").count(), earlier);
    }
}
