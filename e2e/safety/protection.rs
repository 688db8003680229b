//! The `protect` and `paused` annotations hold against every indirect deletion.

use super::*;
use crate::deletion::run_guarded_pod;

#[tokio::test]
async fn a_deleted_namespace_takes_no_protected_server() {
    for protected in [CLUSTER, DEPLOYMENT, SET, MACHINE] {
        let space = counted_space().await;
        space.create(CLUSTER, &cluster("c")).await.ok();
        let machine = start_pool(&space, 1, json!({})).await.remove(0);
        let holder = names(&space.list(protected).await).remove(0);
        space
            .patch(protected, &holder, annotated(PROTECT, ""))
            .await
            .ok();

        space.delete(NAMESPACE, &space.name).await.ok();
        let names_the_way_on = |machine: &Value| {
            machine["status"]["conditions"]
                .to_string()
                .contains(PROTECT)
        };
        space
            .await_object(MACHINE, &machine, "the way on", names_the_way_on)
            .await;
        let has_tried = |namespace: &Value| {
            condition(namespace, "NamespaceDeletionContentFailure")["status"] == "True"
        };
        space
            .await_object(NAMESPACE, &space.name, "a refused deletion", has_tried)
            .await;
        space.assert_servers(1, 0);

        space
            .patch(protected, &holder, annotated(PROTECT, "false"))
            .await
            .ok();
        space.await_gone(MACHINE, &machine).await;
        space.assert_servers(1, 1);
    }
}

#[tokio::test]
async fn a_protected_cluster_keeps_its_members_and_its_pools_still_roll_and_scale() {
    let space = counted_space().await;
    let protected = merged(cluster("c"), annotated(PROTECT, ""));
    space.create(CLUSTER, &protected).await.ok();
    let machine = start_pool(&space, 2, json!({})).await.remove(0);
    let set = names(&space.list(SET).await).remove(0);
    for (kind, member) in [(DEPLOYMENT, "a"), (SET, &set), (MACHINE, &machine)] {
        assert_refused(
            &space.delete(kind, member).await,
            r#"the Cluster "c" has the annotation"#,
        );
    }
    space.assert_servers(2, 0);

    space
        .patch(
            DEPLOYMENT,
            "a",
            json!({"spec": {"template": {"spec": {"version": kubelet(1)}}}}),
        )
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space
        .patch(DEPLOYMENT, "a/scale", json!({"spec": {"replicas": 1}}))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.assert_servers(4, 3);
}

#[tokio::test]
async fn delete_checks_its_whole_input_first() {
    let space = counted_space().await;
    let protected = merged(cluster("c"), annotated(PROTECT, ""));
    space.create(CLUSTER, &protected).await.ok();
    start_pool(&space, 2, json!({})).await;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}});
    space.create(SECRET, &secret).await.ok();

    let input = format!(
        "{secret}{protected}{}",
        pool(DEPLOYMENT, "a", 2, simulated(json!({})))
    );
    cli(&space, "delete -f -", &input).await.fails(1, PROTECT);
    assert!(
        is_ready(&space.get(DEPLOYMENT, "a").await) && space.get(SECRET, "s").await.is_object()
    );
    space.assert_servers(2, 0);
}

#[tokio::test]
async fn scaling_rollouts_and_a_deleted_pool_pass_over_a_protected_machine() {
    let space = counted_space().await;
    let kept = start_pool(&space, 3, json!({})).await.remove(0);
    let first_to_go = merged(
        annotated(PROTECT, ""),
        annotated("cluster.k8s.io/delete-machine", "yes"),
    );
    space.patch(MACHINE, &kept, first_to_go).await.ok();
    space
        .patch(DEPLOYMENT, "a/scale", json!({"spec": {"replicas": 2}}))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.assert_servers(3, 1);

    space
        .patch(
            DEPLOYMENT,
            "a",
            json!({"spec": {"template": {"spec": {"version": kubelet(1)}}}}),
        )
        .await
        .ok();
    let says_so =
        |deployment: &Value| text(&condition(deployment, "Ready")["message"]).contains(&kept);
    space
        .await_object(DEPLOYMENT, "a", "the Machine that it passed over", says_so)
        .await;
    let is_last_old_one = |machines: &Vec<Value>| {
        machines
            .iter()
            .all(|machine| name(machine) == kept || machine["spec"]["version"] == "1.34.1")
    };
    until(
        "the others' replacement",
        async || space.list(MACHINE).await,
        is_last_old_one,
    )
    .await;

    space.delete(DEPLOYMENT, "a").await.ok();
    until(
        "the others' end",
        async || names(&space.list(MACHINE).await),
        |left| *left == [&*kept],
    )
    .await;
    assert!(is_ready(&space.get(MACHINE, &kept).await));
    let ledger = std::fs::read_to_string(space.site.ledger()).unwrap();
    assert!(
        !ledger.contains(&format!("stopping {}/{kept}", space.name)),
        "{ledger}"
    );

    space
        .patch(MACHINE, &kept, annotated(PROTECT, Value::Null))
        .await
        .ok();
    space.await_gone(DEPLOYMENT, "a").await;
    assert!(space.nodes().await.is_empty());
}

#[tokio::test]
async fn a_repair_goes_on_in_a_protected_pool_and_passes_over_a_protected_machine() {
    let space = counted_space().await;
    let machines = start_pool(&space, 2, annotated(PROTECT, "")).await;
    space
        .patch(MACHINE, &machines[0], annotated(PROTECT, ""))
        .await
        .ok();
    for machine in &machines {
        space.report_node(machine, "Unknown", LONG_AGO).await;
    }
    let spec = json!({"selector": {"matchLabels": {"pool": "a"}}, "maxUnhealthy": "100%"});
    space
        .create(HEALTH_CHECK, &object(HEALTH_CHECK, "a", spec))
        .await
        .ok();
    space.await_gone(MACHINE, &machines[1]).await;
    let says_so = |check: &Value| {
        let message = text(&condition(check, "Ready")["message"]);
        check["status"]["currentHealthy"] == 1
            && message.contains(&machines[0])
            && message.contains("protect")
    };
    space
        .await_object(
            HEALTH_CHECK,
            "a",
            "the Machine that it passed over",
            says_so,
        )
        .await;
    space.assert_servers(3, 1);
}

#[tokio::test]
async fn a_paused_pool_that_is_deleted_destroys_nothing_until_it_is_resumed() {
    for policy in ["Background", "Foreground"] {
        let space = counted_space().await;
        let machines = start_pool(&space, 2, json!({})).await;
        space
            .patch(DEPLOYMENT, "a", annotated(PAUSED, ""))
            .await
            .ok();
        space
            .delete(DEPLOYMENT, &format!("a?propagationPolicy={policy}"))
            .await
            .ok();
        space
            .await_reason(DEPLOYMENT, "a", "Paused", "Paused")
            .await;
        // In a foreground deletion the garbage collector deletes the pool's Machines, whether or
        // not it is paused.
        for machine in machines.iter().filter(|_| policy == "Foreground") {
            space
                .await_reason(MACHINE, machine, "Deleting", "Paused")
                .await;
        }
        space.assert_servers(2, 0);

        space
            .patch(DEPLOYMENT, "a", annotated(PAUSED, Value::Null))
            .await
            .ok();
        space.await_gone(DEPLOYMENT, "a").await;
        space.assert_servers(2, 2);
    }
}

#[tokio::test]
async fn a_marker_set_to_false_is_off_and_an_empty_one_is_on() {
    let space = counted_space().await;
    let skip_drain = "cluster.k8s.io/skip-drain";
    let node = crate::machines::start(&space, "a", annotated(skip_drain, "false")).await;
    run_guarded_pod(&space, &node).await;
    space.delete(MACHINE, "a").await.ok();
    let is_blocked =
        |machine: &Value| text(&condition(machine, "Deleting")["message"]).contains("quorum");
    space
        .await_object(MACHINE, "a", "the budget", is_blocked)
        .await;
    space.assert_servers(1, 0);

    space
        .patch(MACHINE, "a", annotated(skip_drain, ""))
        .await
        .ok();
    space.await_gone(MACHINE, "a").await;
    space.assert_servers(1, 1);
}

#[tokio::test]
async fn abandon_keeps_the_servers_under_it_whatever_deletes_it() {
    let trial = async |(abandoned, deleted, query): (Kind, Kind, &str)| {
        let space = counted_space().await;
        space.create(CLUSTER, &cluster("a")).await.ok();
        start_pool(&space, 2, json!({})).await;
        space
            .patch(abandoned, "a", annotated(ABANDON, ""))
            .await
            .ok();
        let target = if deleted == NAMESPACE {
            &space.name
        } else {
            "a"
        };
        space
            .delete(deleted, &format!("{target}{query}"))
            .await
            .ok();
        space.await_gone(deleted, target).await;
        space.assert_servers(2, 0);
        assert_eq!(space.nodes().await.len(), 2);
    };
    let cases = [
        (DEPLOYMENT, DEPLOYMENT, ""),
        (DEPLOYMENT, DEPLOYMENT, "?propagationPolicy=Foreground"),
        (DEPLOYMENT, CLUSTER, ""),
        (DEPLOYMENT, NAMESPACE, ""),
        (CLUSTER, NAMESPACE, ""),
    ];
    futures::future::join_all(cases.map(trial)).await;
}
