//! Moves that must not begin.

use super::*;

/// Checks that the command fails for all these reasons, and that it has written nothing.
async fn assert_refused(pair: &Pair<'_>, args: &[&str], reasons: &[&str]) {
    let before = objects(&pair.source).await;
    let ran = pair.command(args).await.fails(1, "nothing was moved");
    for reason in reasons {
        assert!(ran.stderr.contains(reason), "expected {reason:?}: {ran:#?}");
    }
    let after = objects(&pair.source).await;
    assert!(after.keys().eq(before.keys()) && !after.values().any(is_moving));
    for space in [&pair.source, &pair.target] {
        assert_eq!(space.get(CONFIG_MAP, RECORD).await, Value::Null);
    }
}

#[tokio::test]
async fn every_obstacle_among_the_objects_is_named_at_once() {
    let pair = Pair::new().await;
    let Pair { source, target } = &pair;
    source.create(CLUSTER, &cluster("local")).await.ok();
    let in_local = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": "local"}}});
    let machine = merged(object(MACHINE, "m", simulated(json!({}))), in_local);
    source.create(MACHINE, &machine).await.ok();
    source.await_ready(MACHINE, "m").await;

    let owner = source
        .create(CONFIG_MAP, &json!({"metadata": {"name": "tool"}}))
        .await
        .ok();
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "tool", "uid": owner["metadata"]["uid"], "controller": true});
    source
        .patch(
            CLUSTER,
            "c",
            json!({"metadata": {"ownerReferences": [reference]}}),
        )
        .await
        .ok();

    target
        .create(NAMESPACE, &json!({"metadata": {"name": target.name}}))
        .await
        .ok();
    target.create(CLUSTER, &cluster("other")).await.ok();
    put_secret(target, "c-kubeconfig", "another").await;

    let reasons = [
        "the Machine m is for Nodes of the source cluster itself",
        "the Cluster c belongs to the ConfigMap tool, which cannot move",
        "the target namespace has the Cluster other",
        "has the Secret c-kubeconfig already, with other contents",
    ];
    assert_refused(&pair, &[], &reasons).await;
    assert_refused(&pair, &["--dry-run"], &reasons).await;

    let to_itself = Pair {
        source: source.clone(),
        target: source.clone(),
    };
    assert_refused(&to_itself, &[], &["are the same cluster"]).await;
}

#[tokio::test]
async fn a_user_who_could_not_finish_does_not_begin() {
    let pair = Pair::new().await;
    let Pair { source, target } = &pair;
    let role = format!("{}-reader", source.name);
    let rules =
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "patch"]}]);
    source
        .create(
            CLUSTER_ROLE,
            &json!({"metadata": {"name": role}, "rules": rules}),
        )
        .await
        .ok();
    source
        .kubectl(&["create", "serviceaccount", "user"])
        .await
        .ok();
    let account = format!("--serviceaccount={}:user", source.name);
    source
        .kubectl(&[
            "create",
            "clusterrolebinding",
            &role,
            "--clusterrole",
            &role,
            &account,
        ])
        .await
        .ok();
    let control_plane = &source.site.control_plane;
    let kubeconfig = control_plane
        .service_account_kubeconfig(&source.name, "user")
        .await
        .unwrap();

    let flag = format!("--kubeconfig={}", kubeconfig.display());
    assert_refused(
        &pair,
        &[&flag],
        &["you may not delete clusters in the source cluster"],
    )
    .await;
    assert_eq!(target.get(NAMESPACE, &target.name).await, Value::Null);
}

#[tokio::test]
async fn the_target_needs_a_running_manager_that_is_not_older() {
    let source = Pair::new().await.source;
    let site = Site::bare().await;
    let target = site.space_named(&source.name);
    let pair = Pair { source, target };
    assert_refused(
        &pair,
        &[],
        &["Slipway is not installed in the target cluster"],
    )
    .await;

    site.install().await.ok();
    assert_refused(&pair, &[], &["a dry run failed", "failed calling webhook"]).await;

    let _manager = site.manager(&[ALONE, "--controllers=none"]).await;
    site.await_webhooks().await;
    assert_refused(
        &pair,
        &["--timeout=1s"],
        &["no manager runs the controllers"],
    )
    .await;
    assert_eq!(objects(&pair.target).await, Objects::new());

    let crd = "hosts.cluster.k8s.io";
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/jumpHost";
    let older = json!([
        {"op": "remove", "path": field},
        {"op": "add", "path": "/metadata/annotations/operator.slipway~1paused", "value": "true"},
    ]);
    let tail = format!("/{crd}");
    pair.target
        .call("PATCH", CRD, &tail, "application/json-patch+json", &older)
        .await
        .ok();
    let reasons = [
        "is too old",
        "jumpHost",
        "the controllers in the target cluster are idle",
    ];
    assert_refused(&pair, &[], &reasons).await;
}
