//! What Helm, `status` and `wait` make of objects that are new, stuck or mistyped.

use super::*;

#[tokio::test]
async fn helm_waits_for_a_pool_and_fails_on_one_that_cannot_come_up() {
    let space = space().await;
    let chart = tempfile::tempdir().unwrap();
    write(
        chart.path(),
        "Chart.yaml",
        json!({"apiVersion": "v2", "name": "pool", "version": "1.0.0"}),
    );
    let release = async |knobs: Value| {
        write(
            chart.path(),
            "templates/pool.yaml",
            format!("{:#}", pool(DEPLOYMENT, "a", 2, simulated(knobs))),
        );
        let args = [
            "upgrade",
            "--install",
            "a",
            chart.path().to_str().unwrap(),
            "--wait",
            "--timeout=60s",
            "-n",
            &space.name,
        ];
        run(helm_on(space.site, &args)).await
    };
    release(json!({"fault": "CreateTerminal"}))
        .await
        .fails(1, "status: Failed");
    let failed = space
        .await_reason(DEPLOYMENT, "a", "Stalled", "MachineSetStalled")
        .await;
    assert!(
        text(&condition(&failed, "Stalled")["message"]).contains("simulated terminal fault"),
        "{failed}"
    );

    release(json!({"bootSeconds": 2})).await.ok();
    let mended = space.get(DEPLOYMENT, "a").await;
    assert!(
        is_ready(&mended) && condition(&mended, "Stalled").is_null(),
        "{mended}"
    );
}

#[tokio::test]
async fn a_new_object_of_every_kind_has_not_been_observed() {
    let space = space().await;
    let login = json!({"address": "a", "keySecret": {"name": "a"}, "hostKey": "ssh-ed25519 AAAA"});
    let host = Kind {
        name: "Host",
        ..CLUSTER
    };
    for (kind, object) in [
        (CLUSTER, cluster("a")),
        (DEPLOYMENT, pool(DEPLOYMENT, "a", 1, json!({}))),
        (SET, pool(SET, "a", 1, json!({}))),
        (MACHINE, object(MACHINE, "a", json!({}))),
        (
            HEALTH_CHECK,
            object(
                HEALTH_CHECK,
                "a",
                json!({"selector": {"matchLabels": {"a": "a"}}}),
            ),
        ),
        (ADDON, addon("a")),
        (host, object(host, "a", login)),
    ] {
        assert_eq!(
            space.dry_create(kind, &object).await.ok()["status"],
            json!({"observedGeneration": -1}),
            "{kind:?}"
        );
    }
}

#[tokio::test]
async fn a_typo_does_not_look_healthy() {
    let space = space().await;
    let check = |type_: &str| {
        let conditions = json!([{"type": type_, "status": "False", "timeoutSeconds": 60}]);
        object(
            HEALTH_CHECK,
            "a",
            json!({"selector": {"matchLabels": {"pool": "a"}}, "unhealthyConditions": conditions}),
        )
    };
    let validate = async |object: Value| {
        run_with_input(slipway(&["validate", "-f", "-"]), &object.to_string())
            .await
            .stderr
    };
    assert!(
        validate(check("ready"))
            .await
            .contains(r#"did you mean "Ready""#)
    );
    assert!(
        validate(check("KernelDeadlock"))
            .await
            .contains(r#"reports no condition "KernelDeadlock""#)
    );
    space.create(HEALTH_CHECK, &check("ready")).await.ok();
    space
        .await_reason(HEALTH_CHECK, "a", "Stalled", "UnknownConditionType")
        .await;
    space
        .await_reason(HEALTH_CHECK, "a", "Ready", "UnknownConditionType")
        .await;
    for (kind, is_flagged) in [
        ("SimulatedMachin", true),
        ("SSHMachine", true),
        ("AWSMachine", false),
    ] {
        let findings = validate(object(
            MACHINE,
            "a",
            json!({"provider": {"config": {"kind": kind}}}),
        ))
        .await;
        assert_eq!(
            findings.contains("no running provider claims"),
            is_flagged,
            "{findings}"
        );
    }

    space.create(ADDON, &addon("net")).await.ok();
    space
        .await_reason(ADDON, "net", "Stalled", "SourceMissing")
        .await;
    let ours =
        async |args: &[&str]| run(space.site.slipway(&[args, &["-n", &space.name]].concat())).await;
    assert!(
        ours(&["status"])
            .await
            .ok()
            .contains("it cannot find ConfigMap/net")
    );
    let unknown =
        json!({"apiVersion": "example.com/v1", "kind": "Unknown", "metadata": {"name": "a"}});
    publish(&space, "net", &[unknown]).await;
    space
        .await_reason(ADDON, "net", "Ready", "NoClusters")
        .await;

    add_cluster(&space, "prod", kubeconfig_of(space.site)).await;
    space
        .await_reason(ADDON, "net", "Stalled", "ClusterFailed")
        .await;
    space.await_ready(CLUSTER, "prod").await;
    ours(&["wait", "prod", "--timeout=0s"])
        .await
        .fails(1, "ClusterAddon/net is not ready (ApplyFailed)");
    publish(
        &space,
        "net",
        &[named(
            CONFIG_MAP,
            "applied",
            json!({"metadata": {"namespace": space.name}}),
        )],
    )
    .await;
    ours(&["wait", "prod"]).await.ok();
    assert!(space.get(CONFIG_MAP, "applied").await.is_object());
}

#[tokio::test]
async fn a_stuck_rollout_names_its_machines_and_removed_labels_leave_every_set() {
    let space = space().await;
    let labels = |cluster: Value, tier: Value| {
        json!({
            "metadata": {"labels": {"cluster.k8s.io/cluster-name": cluster}},
            "spec": {"template": {"metadata": {"labels": {"tier": tier}}}},
        })
    };
    space.create(CLUSTER, &cluster("prod")).await.ok();
    space
        .create(
            DEPLOYMENT,
            &merged(
                pool(DEPLOYMENT, "a", 1, simulated(json!({}))),
                labels(json!("prod"), json!("web")),
            ),
        )
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    let old = names(&space.list(MACHINE).await).remove(0);
    let stuck = json!({
        "progressDeadlineSeconds": 3,
        "template": {"spec": simulated(json!({"fault": "NeverReady"}))},
    });
    space
        .patch(DEPLOYMENT, "a", json!({"spec": stuck}))
        .await
        .ok();
    let says_why = |deployment: &Value| {
        text(&condition(deployment, "Stalled")["message"]).contains("NodeNotReady")
    };
    let deployment = space
        .await_object(DEPLOYMENT, "a", "an overdue rollout", says_why)
        .await;
    let new = names(&space.list(MACHINE).await)
        .into_iter()
        .find(|name| *name != old)
        .unwrap();
    let expected =
        format!("old: {old}; new: {new}; waiting for {new} to be available (NodeNotReady");
    assert!(
        text(&condition(&deployment, "Ready")["message"]).contains(&expected),
        "{deployment}"
    );
    run(space
        .site
        .slipway(&["rollout", "status", "a", "-n", &space.name]))
    .await
    .fails(1, &expected);

    space
        .patch(DEPLOYMENT, "a", labels(Value::Null, Value::Null))
        .await
        .ok();
    let is_bare = |set: &Value| {
        ["tier", "cluster.k8s.io/cluster-name"]
            .iter()
            .all(|key| set["metadata"]["labels"][key].is_null())
    };
    until(
        "the labels to go",
        async || space.list(SET).await,
        |sets| sets.len() == 2 && sets.iter().all(is_bare),
    )
    .await;
}
