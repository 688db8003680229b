//! Every deletion can finish, and one malformed object harms no other.

use super::*;
use crate::{
    deletion::{POD, budget, is_running, run_pod},
    machines::{join, start},
};

#[tokio::test]
async fn a_namespace_with_a_kubeconfig_tears_its_servers_down_and_goes() {
    let space = counted_space().await;
    let kubeconfig = std::fs::read_to_string(space.site.control_plane.kubeconfig()).unwrap();
    space
        .create(
            SECRET,
            &json!({"metadata": {"name": "c-kubeconfig"}, "stringData": {"value": kubeconfig}}),
        )
        .await
        .ok();
    space.create(CLUSTER, &cluster("c")).await.ok();
    space
        .await_reason(CLUSTER, "c", "WorkloadReachable", "Connected")
        .await;
    let hook = "pre-drain.delete.hook.machine.cluster.k8s.io/test";
    let machines = start_pool(
        &space,
        2,
        json!({"spec": {"template": {"spec": simulated(json!({"deleteSeconds": 2}))}}}),
    )
    .await;
    space
        .patch(MACHINE, &machines[0], annotated(hook, ""))
        .await
        .ok();

    space.delete(NAMESPACE, &space.name).await.ok();
    space.await_gone(SECRET, "c-kubeconfig").await;
    space
        .patch(MACHINE, &machines[0], annotated(hook, Value::Null))
        .await
        .ok();
    space.await_gone(NAMESPACE, &space.name).await;
    space.assert_servers(2, 2);
    assert!(space.nodes().await.is_empty());
}

#[tokio::test]
async fn a_drain_ends_though_one_pod_keeps_coming_back_and_another_opts_out() {
    let space = counted_space().await;
    let hook = "pre-terminate.delete.hook.machine.cluster.k8s.io/test";
    let node = start(&space, "a", annotated(hook, "")).await;
    let tolerant = json!({
        "metadata": {"finalizers": ["example.com/hold"]},
        "spec": {"tolerations": [{"operator": "Exists"}]},
    });
    run_pod(&space, "tolerant-0", &node, tolerant.clone()).await;
    run_pod(
        &space,
        "opted-out",
        &node,
        json!({"metadata": {"labels": {"cluster.k8s.io/drain": "skip"}}}),
    )
    .await;
    space.delete(MACHINE, "a").await.ok();

    // As a ReplicaSet and the scheduler would, this puts a replacement on the Node before the
    // evicted Pod has gone.
    let keep_replacing = async {
        for count in 0.. {
            let evicted = format!("tolerant-{count}");
            space
                .await_object(POD, &evicted, "its eviction", is_deleting)
                .await;
            run_pod(
                &space,
                &format!("tolerant-{}", count + 1),
                &node,
                tolerant.clone(),
            )
            .await;
            space
                .patch(POD, &evicted, json!({"metadata": {"finalizers": null}}))
                .await
                .ok();
        }
    };
    tokio::select! {
        () = keep_replacing => {}
        _ = space.await_reason(MACHINE, "a", "Deleting", "WaitingForPreTerminateHook") => {}
    }
    assert!(!is_running(&space, "tolerant-0").await && is_running(&space, "opted-out").await);
    space
        .patch(MACHINE, "a", annotated(hook, Value::Null))
        .await
        .ok();
    space.await_gone(MACHINE, "a").await;
    space.assert_servers(1, 1);
}

#[tokio::test]
async fn pods_that_came_back_do_not_go_down_together_against_their_budget() {
    let space = counted_space().await;
    let node = start(&space, "a", json!({})).await;
    run_pod(
        &space,
        "slow",
        &node,
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    )
    .await;
    space.delete(MACHINE, "a").await.ok();
    let machine = space
        .await_reason(MACHINE, "a", "Deleting", "Draining")
        .await;
    let began: jiff::Timestamp = text(&condition(&machine, "Drained")["lastTransitionTime"])
        .parse()
        .unwrap();
    eventually("a new second", async || {
        jiff::Timestamp::now().as_second() > began.as_second()
    })
    .await;
    for name in ["db-0", "db-1"] {
        let tolerant = json!({
            "metadata": {"labels": {"app": "db"}},
            "spec": {"tolerations": [{"operator": "Exists"}]},
        });
        run_pod(&space, name, &node, tolerant).await;
    }
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}});
    space
        .create(budget(&space), &object(budget(&space), "quorum", spec))
        .await
        .ok();
    space
        .await_object(budget(&space), "quorum", "counted", |budget| {
            budget["status"]["currentHealthy"] == 2
        })
        .await;

    space
        .patch(POD, "slow", json!({"metadata": {"finalizers": null}}))
        .await
        .ok();
    eventually("an eviction", async || {
        !is_running(&space, "db-0").await || !is_running(&space, "db-1").await
    })
    .await;
    space
        .await_reason(MACHINE, "a", "Deleting", "DrainBlocked")
        .await;
    space.assert_servers(1, 0);
}

#[tokio::test]
async fn every_node_of_a_server_is_drained_and_goes_with_it() {
    let space = counted_space().await;
    start(&space, "a", json!({})).await;
    // Simulate a server that was renamed and registered a second Node.
    let id = space.get(MACHINE, "a").await["spec"]["providerID"].take();
    let renamed = join(&space, "renamed", json!({"spec": {"providerID": id}})).await;
    run_pod(&space, "web", name(&renamed), json!({})).await;
    space.delete(MACHINE, "a").await.ok();
    space.await_gone(MACHINE, "a").await;
    assert!(space.nodes().await.is_empty() && !is_running(&space, "web").await);
    space.assert_servers(1, 1);
}

#[tokio::test]
async fn a_config_too_large_for_an_annotation_is_built_and_destroyed() {
    let space = counted_space().await;
    // Only v1alpha1 admits a field that the provider does not know.
    let provider_spec =
        json!({"value": {"kind": "SimulatedMachine", "userData": "x".repeat(270_000)}});
    let spec = json!({"versions": {"kubelet": kubelet(0)}, "providerSpec": provider_spec});
    space
        .create(MACHINE.old(), &object(MACHINE.old(), "inline", spec))
        .await
        .ok();
    let class = merged(
        object(CLASS.old(), "large", Value::Null),
        json!({"spec": null, "providerSpec": provider_spec["value"]}),
    );
    space.create(CLASS.old(), &class).await.ok();
    let by_class = json!({"provider": {"config": null, "classRef": {"name": "large"}}});
    start_pool(&space, 1, json!({"spec": {"template": {"spec": by_class}}})).await;
    space.await_ready(MACHINE, "inline").await;

    space.delete(CLASS, "large").await.ok();
    space
        .kubectl(&[
            "delete",
            "machinedeployment/a",
            "machine/inline",
            "--timeout=2m",
        ])
        .await
        .ok();
    space.assert_servers(2, 2);
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn an_odd_status_stops_no_watch_and_no_deletion() {
        let (site, manager) = Site::with_ledger(&[]).await;
        let space = site.space().await;
        let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
        let odd = [
            ("deep", &*deep),
            ("raw", r#"{"$serde_json::private::RawValue": "{"}"#),
        ];
        for (name, _) in odd {
            start(&space, name, json!({})).await;
        }
        for (name, status) in odd {
            // The patch is built as text, because a `serde_json::Value` cannot hold these statuses.
            let request =
                http::Request::patch(format!("{}/{name}/status", MACHINE.url(&space.name)));
            let body = format!(r#"{{"status": {{"providerStatus": {status}}}}}"#);
            let request = request
                .header("content-type", MERGE)
                .body(body.into_bytes())
                .unwrap();
            space.client.request_text(request).await.unwrap();
        }
        manager.stop("TERM").await;
        let _manager = site.ledger_manager(&[]).await;
        site.await_webhooks().await;
        start(&space, "plain", json!({})).await;

        let status_writes = async || {
            let metrics = space.kubectl(&["get", "--raw", "/metrics"]).await.ok();
            let is_counted = |line: &&str| {
                [
                    "apiserver_request_total{",
                    r#"resource="machines""#,
                    r#"subresource="status""#,
                ]
                .iter()
                .all(|part| line.contains(part))
            };
            metrics
                .lines()
                .filter(is_counted)
                .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
                .sum::<u32>()
        };
        space
            .kubectl(&["delete", "machines", "deep", "raw", "--timeout=2m"])
            .await
            .ok();
        space.assert_servers(3, 2);
        let writes = status_writes().await;
        assert!(writes < 60, "{writes} status writes for three Machines");
    }
}
