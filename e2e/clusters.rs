//! Clusters, and Nodes that live in another cluster than the manager.

use crate::harness::*;

fn simulated_cluster(name: &str, knobs: Value) -> Value {
    let config = merged(json!({"kind": "SimulatedCluster"}), knobs);
    merged(
        cluster(name),
        json!({"spec": {"provider": {"config": config}}}),
    )
}

async fn put_kubeconfig(space: &Space<'_>, cluster: &str, kubeconfig: &str) {
    let name = format!("{cluster}-kubeconfig");
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "stringData": {"value": kubeconfig},
    });
    space.kubectl_apply(&secret).await.ok();
}

fn kubeconfig(server: &str, user: Value) -> String {
    let context = json!({"name": "a", "context": {"cluster": "a", "user": "a"}});
    let cluster =
        json!({"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": true}});
    json!({
        "clusters": [cluster],
        "users": [{"name": "a", "user": user}],
        "contexts": [context],
        "current-context": "a",
    })
    .to_string()
}

async fn node_watches(space: &Space<'_>) -> u32 {
    let metrics = space.kubectl(&["get", "--raw", "/metrics"]).await.ok();
    let metric = if space.site.minor() >= 23 {
        "apiserver_longrunning_requests{"
    } else {
        "apiserver_longrunning_gauge{"
    };
    let open = metrics.lines().filter(|line| line.starts_with(metric));
    open.filter(|line| line.contains(r#"resource="nodes""#))
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
        .sum()
}

#[tokio::test]
async fn machines_wait_for_their_clusters_infrastructure_and_for_its_pause_to_end() {
    let space = space().await;
    space
        .create(
            CLUSTER,
            &simulated_cluster("c", json!({"bootSeconds": 3600})),
        )
        .await
        .ok();
    space
        .await_reason(CLUSTER, "c", "InfrastructureReady", "Provisioning")
        .await;
    space
        .create(DEPLOYMENT, &pool(DEPLOYMENT, "a", 1, simulated(json!({}))))
        .await
        .ok();
    let machine = names(
        &until(
            "a Machine",
            async || space.list(MACHINE).await,
            |machines| !machines.is_empty(),
        )
        .await,
    )
    .remove(0);
    space
        .await_reason(MACHINE, &machine, "Ready", "WaitingForCluster")
        .await;

    space
        .patch(
            CLUSTER,
            "c",
            json!({"spec": {"provider": {"config": {"bootSeconds": 0}}}}),
        )
        .await
        .ok();
    let endpoint = json!({"host": format!("c.{}.simulated.invalid", space.name), "port": 6443});
    assert_eq!(
        space.await_ready(CLUSTER, "c").await["status"]["apiEndpoints"],
        json!([endpoint])
    );
    space.await_ready(DEPLOYMENT, "a").await;

    let pause = async |value| {
        space
            .patch(CLUSTER, "c", annotated("cluster.k8s.io/paused", value))
            .await
            .ok()
    };
    pause(json!("")).await;
    space
        .await_reason(MACHINE, &machine, "Paused", "Paused")
        .await;
    space
        .patch(DEPLOYMENT, "a/scale", json!({"spec": {"replicas": 2}}))
        .await
        .ok();
    space.delete(MACHINE, &machine).await.ok();
    space
        .await_reason(DEPLOYMENT, "a", "Paused", "Paused")
        .await;
    space
        .await_reason(MACHINE, &machine, "Paused", "Paused")
        .await;
    assert_eq!(
        (
            space.list(MACHINE).await.len(),
            &space.nodes().await[0]["spec"]["unschedulable"]
        ),
        (1, &Value::Null)
    );

    pause(json!(null)).await;
    space.await_gone(MACHINE, &machine).await;
    space.await_ready(DEPLOYMENT, "a").await;
}

#[tokio::test]
async fn deleting_a_cluster_takes_down_what_is_its_own_in_order() {
    let space = space().await;
    space
        .create(
            CLUSTER,
            &simulated_cluster("c", json!({"deleteSeconds": 1})),
        )
        .await
        .ok();
    space.await_ready(CLUSTER, "c").await;
    let keep = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    let control_plane = merged(
        simulated(json!({})),
        json!({"controlPlaneVersion": "1.34.0"}),
    );
    let members = [
        (
            DEPLOYMENT,
            pool(DEPLOYMENT, "deployment", 1, simulated(json!({}))),
            "DeletingDeployments",
        ),
        (
            SET,
            pool(SET, "set", 1, simulated(json!({}))),
            "DeletingSets",
        ),
        (
            MACHINE,
            object(MACHINE, "worker", simulated(json!({}))),
            "DeletingWorkers",
        ),
        (
            MACHINE,
            object(MACHINE, "master", control_plane),
            "DeletingControlPlane",
        ),
    ];
    for (kind, member, _) in &members {
        space
            .create(*kind, &merged(member.clone(), keep.clone()))
            .await
            .ok();
        space.await_ready(*kind, name(member)).await;
    }
    // A second Cluster in the namespace must neither adopt the first one's members nor lose its
    // own.
    space
        .create(CLUSTER, &simulated_cluster("other", json!({})))
        .await
        .ok();
    let label = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": "other"}}});
    space
        .create(
            SET,
            &merged(pool(SET, "bystander", 1, simulated(json!({}))), label),
        )
        .await
        .ok();
    space.await_ready(SET, "bystander").await;

    let history = space.history(CLUSTER).await;
    space.delete(CLUSTER, "c").await.ok();
    for (index, (kind, member, reason)) in members.iter().enumerate() {
        space.await_reason(CLUSTER, "c", "Deleting", reason).await;
        let has_one_finalizer_left = |object: &Value| {
            is_deleting(object) && items(&object["metadata"]["finalizers"]).len() == 1
        };
        space
            .await_object(
                *kind,
                name(member),
                "held only by the test",
                has_one_finalizer_left,
            )
            .await;
        for (kind, later, _) in &members[index + 1..] {
            assert!(
                !is_deleting(&space.get(*kind, name(later)).await),
                "{} went before {}",
                name(later),
                name(member)
            );
        }
        space
            .patch(
                *kind,
                name(member),
                json!({"metadata": {"finalizers": null}}),
            )
            .await
            .ok();
    }
    let states = history.states(|clusters| clusters.len() == 1).await;
    assert_eq!(
        condition(&states[states.len() - 2][0], "Deleting")["reason"],
        "DeletingInfrastructure"
    );
    assert!(is_ready(&space.get(SET, "bystander").await));
    assert_eq!(
        (space.list(MACHINE).await.len(), space.nodes().await.len()),
        (1, 1)
    );
}

#[tokio::test]
async fn a_kubeconfig_may_not_run_a_command_or_read_a_file() {
    let space = space().await;
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("marker");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "touch",
        "args": [marker],
    });
    for (field, value) in [("exec", exec), ("tokenFile", json!(marker))] {
        let name = field.to_lowercase();
        put_kubeconfig(
            &space,
            &name,
            &kubeconfig("https://127.0.0.1:1", json!({field: value})),
        )
        .await;
        space
            .create(CLUSTER, &simulated_cluster(&name, json!({})))
            .await
            .ok();
        let refused = space
            .await_reason(CLUSTER, &name, "WorkloadReachable", "WorkloadUnreachable")
            .await;
        assert!(
            text(&condition(&refused, "WorkloadReachable")["message"])
                .contains(&format!("it uses {field},")),
            "{refused}"
        );
    }
    assert!(!marker.exists());
}

#[tokio::test]
async fn deleting_a_cluster_with_cascade_orphan_keeps_what_is_in_it() {
    let space = space().await;
    space
        .create(CLUSTER, &simulated_cluster("c", json!({})))
        .await
        .ok();
    space
        .create(SET, &pool(SET, "a", 1, simulated(json!({}))))
        .await
        .ok();
    space.await_ready(SET, "a").await;
    space
        .kubectl(&["delete", "cluster", "c", space.site.orphan_flag()])
        .await
        .ok();
    assert!(is_ready(&space.get(SET, "a").await) && space.list(MACHINE).await.iter().all(is_ready));
}

#[tokio::test]
async fn an_empty_pool_does_not_fall_back_and_a_held_deletion_skips_no_drain() {
    let space = space().await;
    let real = std::fs::read_to_string(space.site.control_plane.kubeconfig()).unwrap();
    put_kubeconfig(&space, "c", &real).await;
    space
        .create(CLUSTER, &simulated_cluster("c", json!({})))
        .await
        .ok();
    space
        .await_reason(CLUSTER, "c", "WorkloadReachable", "Connected")
        .await;
    space.delete(SECRET, "c-kubeconfig").await.ok();
    space
        .await_reason(CLUSTER, "c", "Ready", "WorkloadUnreachable")
        .await;
    let protect = annotated("cluster.k8s.io/protect", "");
    space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "a", 1, simulated(json!({}))), protect),
        )
        .await
        .ok();
    let reports_secret_gone = |object: &Value| {
        text(&condition(object, "Ready")["message"]).contains("the Secret c-kubeconfig is gone")
    };
    let waiting = until(
        "the Machine to say so",
        async || space.list(MACHINE).await,
        |all| all.iter().any(reports_secret_gone),
    )
    .await;
    assert_eq!(space.nodes().await, [Value::Null; 0]);

    put_kubeconfig(&space, "c", &real).await;
    space.await_ready(DEPLOYMENT, "a").await;
    space.delete(CLUSTER, "c").await.ok();
    space
        .await_reason(CLUSTER, "c", "Deleting", "Protected")
        .await;
    let machine = name(&waiting[0]);
    let hook = annotated("pre-terminate.delete.hook.machine.cluster.k8s.io/a", "");
    space
        .patch(
            MACHINE,
            machine,
            merged(hook, annotated("cluster.k8s.io/confirm-deletion", "")),
        )
        .await
        .ok();
    space.delete(MACHINE, machine).await.ok();
    let held = space
        .await_reason(MACHINE, machine, "Deleting", "WaitingForPreTerminateHook")
        .await;
    assert_eq!(condition(&held, "Drained")["status"], "True");
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn nodes_join_the_workload_cluster_and_losing_it_stops_repair_but_never_falls_back() {
        let space = space().await;
        let other_site = Site::bare().await;
        let workload = other_site.space_named(&space.name);
        let real = std::fs::read_to_string(other_site.control_plane.kubeconfig()).unwrap();
        let its_own_watches = node_watches(&workload).await;
        put_kubeconfig(&space, "c", &real).await;
        space
            .create(CLUSTER, &simulated_cluster("c", json!({})))
            .await
            .ok();
        space
            .await_reason(CLUSTER, "c", "WorkloadReachable", "Connected")
            .await;
        space
            .create(SET, &pool(SET, "a", 2, simulated(json!({}))))
            .await
            .ok();
        space
            .create(
                HEALTH_CHECK,
                &object(
                    HEALTH_CHECK,
                    "a",
                    json!({"selector": {"matchLabels": {"pool": "a"}}}),
                ),
            )
            .await
            .ok();
        space.await_ready(SET, "a").await;
        let machines = names(&space.list(MACHINE).await);
        assert_eq!(
            (workload.nodes().await.len(), space.nodes().await.len()),
            (2, 0)
        );
        assert_eq!(
            node_watches(&workload).await,
            its_own_watches + 1,
            "three controllers share one connection"
        );

        // A server that takes connections and never answers is the slowest kind of unreachable.
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        put_kubeconfig(
            &space,
            "c",
            &kubeconfig(
                &format!("https://{}", silent.local_addr().unwrap()),
                json!({"token": "t"}),
            ),
        )
        .await;
        space
            .await_reason(CLUSTER, "c", "Ready", "WorkloadUnreachable")
            .await;
        space
            .await_reason(
                HEALTH_CHECK,
                "a",
                "RemediationAllowed",
                "WorkloadUnreachable",
            )
            .await;
        let unseen = space
            .await_reason(MACHINE, &machines[0], "Ready", "WorkloadUnreachable")
            .await;
        assert_eq!(condition(&unseen, "Ready")["status"], "Unknown");

        // Even when more Machines wait for that cluster than there are workers, another namespace is
        // still served.
        space
            .patch(SET, "a/scale", json!({"spec": {"replicas": 20}}))
            .await
            .ok();
        space
            .await_object(SET, "a", "20 Machines", |set| {
                set["status"]["replicas"] == 20
            })
            .await;
        let elsewhere = space.site.space().await;
        elsewhere
            .create(MACHINE, &object(MACHINE, "a", simulated(json!({}))))
            .await
            .ok();
        elsewhere.await_ready(MACHINE, "a").await;

        space.delete(SECRET, "c-kubeconfig").await.ok();
        let reports_secret_gone = |object: &Value| {
            text(&condition(object, "Ready")["message"]).contains("the Secret c-kubeconfig is gone")
        };
        space
            .await_object(CLUSTER, "c", "the Secret's loss", reports_secret_gone)
            .await;
        space
            .patch(SET, "a/scale", json!({"spec": {"replicas": 21}}))
            .await
            .ok();
        let all_report_secret_gone = |machines: &Vec<Value>| {
            machines.len() == 21 && machines.iter().all(reports_secret_gone)
        };
        until(
            "every Machine to say so",
            async || space.list(MACHINE).await,
            all_report_secret_gone,
        )
        .await;
        assert_eq!(space.nodes().await, [Value::Null; 0]);

        put_kubeconfig(&space, "c", &real).await;
        space.await_ready(SET, "a").await;
        let nodes = names(&workload.nodes().await);
        assert!(
            nodes.len() == 21 && machines.iter().all(|old| nodes.contains(old)),
            "{nodes:?}"
        );
        space.delete(CLUSTER, "c").await.ok();
        space.await_gone(CLUSTER, "c").await;
        assert_eq!(workload.nodes().await, [Value::Null; 0]);
    }
}
