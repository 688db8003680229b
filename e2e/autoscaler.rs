//! The calls that the cluster autoscaler's clusterapi provider makes.

use crate::harness::*;

async fn scale(space: &Space<'_>, replicas: i64) {
    space
        .patch(
            DEPLOYMENT,
            "a/scale",
            json!({"spec": {"replicas": replicas}}),
        )
        .await
        .ok();
}

/// Removes a Machine as the autoscaler does: marks it with a PUT, and then lowers the replica count
/// by one.
async fn remove(space: &Space<'_>, machine: &str) {
    let mark = annotated(
        "cluster.k8s.io/delete-machine",
        "2026-01-01 00:00:00 +0000 UTC",
    );
    let put = async || {
        let marked = merged(space.get(MACHINE, machine).await, mark.clone());
        space
            .call(
                "PUT",
                MACHINE,
                &format!("/{machine}"),
                "application/json",
                &marked,
            )
            .await
    };
    until("the mark to be written", put, |reply| reply.code != 409)
        .await
        .ok();
    scale(
        space,
        space.get(DEPLOYMENT, "a/scale").await["spec"]["replicas"]
            .as_i64()
            .unwrap()
            - 1,
    )
    .await;
    space.await_gone(MACHINE, machine).await;
}

#[tokio::test]
async fn it_finds_scales_and_removes_the_machine_that_it_chose_even_in_mid_rollout() {
    let space = space().await;
    let group: Value = serde_json::from_str(
        &space
            .kubectl(&["get", "--raw", "/apis/cluster.k8s.io"])
            .await
            .ok(),
    )
    .unwrap();
    assert_eq!(
        group["preferredVersion"]["groupVersion"],
        DEPLOYMENT.api_version
    );
    let bound = |end: &str| format!("cluster.k8s.io/cluster-api-autoscaler-node-group-{end}-size");
    let bounds = json!({"metadata": {"annotations": {bound("min"): "0", bound("max"): "9"}}});
    space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "a", 0, simulated(json!({}))), bounds),
        )
        .await
        .ok();
    scale(&space, 5).await;
    space.await_ready(DEPLOYMENT, "a").await;

    // The autoscaler goes from a Node to its Machine, and up the owner references to the node
    // group.
    let machines = space.list(MACHINE).await;
    let set = space.list(SET).await.remove(0);
    for node in space.nodes().await {
        let machine = machines
            .iter()
            .find(|machine| machine["spec"]["providerID"] == node["spec"]["providerID"])
            .unwrap();
        assert_eq!(machine["status"]["nodeRef"]["name"], name(&node));
        assert_eq!(
            machine["metadata"]["ownerReferences"][0]["name"],
            name(&set)
        );
    }
    assert_eq!(
        set["metadata"]["ownerReferences"][0]["kind"],
        "MachineDeployment"
    );
    let mut old = names(&machines);
    remove(&space, &old.remove(2)).await;
    assert_eq!(names(&space.list(MACHINE).await), old);

    // Start a rollout whose new Machine fails, so that the rollout stays unfinished.
    let failing =
        json!({"spec": {"template": {"spec": simulated(json!({"fault": "CreateTerminal"}))}}});
    space.patch(DEPLOYMENT, "a", failing).await.ok();
    let failed = async || {
        space
            .list(MACHINE)
            .await
            .into_iter()
            .find(|machine| machine["status"]["phase"] == "Failed")
    };
    let machine = until("a failed Machine", failed, Option::is_some)
        .await
        .unwrap();
    assert_eq!(
        machine["status"]["failureMessage"],
        "simulated terminal fault"
    );
    let sets = space
        .call(
            "GET",
            SET,
            "?labelSelector=cluster.x-k8s.io/deployment-name%3Da",
            "",
            &Value::Null,
        )
        .await
        .ok();
    let revision = |set: &Value| {
        text(&set["metadata"]["annotations"]["machinedeployment.clusters.x-k8s.io/revision"])
            .to_owned()
    };
    assert_eq!(
        items(&sets["items"])
            .iter()
            .map(revision)
            .collect::<std::collections::BTreeSet<_>>(),
        ["1".into(), "2".into()].into()
    );

    remove(&space, &old.remove(1)).await;
    assert!(
        !space.get(MACHINE, name(&machine)).await.is_null(),
        "the marked Machine goes, though a failed one is cheaper"
    );
    remove(&space, name(&machine)).await;
    let survivors = space.list(MACHINE).await;
    assert!(
        survivors.iter().filter(|machine| is_ready(machine)).count() >= 2,
        "{survivors:?}"
    );
}

#[tokio::test]
async fn a_pool_at_zero_says_what_its_nodes_would_be_like() {
    let space = space().await;
    let key = |name: &str| format!("capacity.cluster-autoscaler.kubernetes.io/{name}");
    let bound = |end: &str| format!("cluster.k8s.io/cluster-api-autoscaler-node-group-{end}-size");
    let node = json!({
        "node": {"labels": {"a": "1", "b": ""}, "taints": [{"key": "gpu", "effect": "NoSchedule"}]},
    });
    let bounds = json!({
        "metadata": {"annotations": {bound("min"): "0", bound("max"): "9", key("cpu"): "4"}},
    });
    let created = space
        .create(
            DEPLOYMENT,
            &merged(
                pool(DEPLOYMENT, "a", 0, merged(simulated(json!({})), node)),
                bounds,
            ),
        )
        .await;
    let warning = format!("cannot scale up from 0 without {}", key("memory"));
    assert_eq!(
        created.warnings.concat().contains(&warning),
        space.site.relays_warnings(),
        "{created:?}"
    );
    let await_hints = async |labels: Value, taints: Value| {
        let hints = |pool: &Value| {
            ["labels", "taints"].map(|name| pool["metadata"]["annotations"][key(name)].clone())
        };
        space
            .await_object(DEPLOYMENT, "a", "its hints", |pool| {
                hints(pool) == [labels.clone(), taints.clone()]
            })
            .await;
    };
    await_hints(json!("a=1,b="), json!("gpu=:NoSchedule")).await;

    let edit =
        json!({"spec": {"template": {"spec": {"node": {"labels": {"a": "2"}, "taints": null}}}}});
    space
        .patch(
            DEPLOYMENT,
            "a",
            merged(edit, annotated(&key("labels"), "mine=1")),
        )
        .await
        .ok();
    await_hints(json!("mine=1"), Value::Null).await;
}

#[tokio::test]
async fn its_role_allows_its_calls_and_namesakes_have_provider_ids_that_it_can_tell_apart() {
    let mut last_segments = Vec::new();
    for space in [space().await, space().await] {
        space
            .create(MACHINE, &object(MACHINE, "namesake", simulated(json!({}))))
            .await
            .ok();
        let machine = space.await_ready(MACHINE, "namesake").await;
        last_segments.push(
            text(&machine["spec"]["providerID"])
                .rsplit('/')
                .next()
                .unwrap()
                .to_owned(),
        );
    }
    assert_ne!(last_segments[0], last_segments[1]);

    let space = space().await;
    space
        .kubectl(&[
            "create",
            "rolebinding",
            "a",
            "--clusterrole=slipway-cluster-autoscaler",
            "--user=autoscaler",
        ])
        .await
        .ok();
    let may = async |request: &str| {
        let arguments = ["auth", "can-i", "--as=autoscaler"]
            .into_iter()
            .chain(request.split(' '));
        space.kubectl(&arguments.collect::<Vec<_>>()).await.code == 0
    };
    for request in [
        "watch machinedeployments",
        "list machinesets",
        "update machines",
        "patch machinedeployments --subresource=scale",
        "get machinesets --subresource=scale",
    ] {
        eventually(request, async || may(request).await).await;
    }
    assert!(!may("update machinedeployments").await && !may("delete machines").await);
}
