//! A move of every kind of object, there and back.

use super::*;

const PAUSED: &str = "cluster.k8s.io/paused";
const PROTECT: &str = "cluster.k8s.io/protect";
const ROLE_BINDING: Kind = Kind {
    name: "RoleBinding",
    is_namespaced: true,
    ..CLUSTER_ROLE
};

/// Builds two more servers.
async fn add_the_rest(space: &Space<'_>) {
    for name in ["ssh-key", "c-ca", "unrelated"] {
        put_secret(space, name, name).await;
    }
    let config = json!({"config": {"kind": "SimulatedMachine"}});
    space
        .create(CLASS, &object(CLASS, "small", config))
        .await
        .ok();
    let by_class = json!({"version": kubelet(0), "provider": {"classRef": {"name": "small"}}});
    let resting = pool(SET, "resting", 1, by_class);
    space
        .apply(SET, "resting?fieldManager=gitops", &resting)
        .await
        .ok();
    let booting = object(MACHINE, "booting", simulated(json!({"bootSeconds": 3600})));
    space.create(MACHINE, &booting).await.ok();
    let selector = json!({"selector": {"matchLabels": {"pool": "workers"}}});
    space
        .create(HEALTH_CHECK, &object(HEALTH_CHECK, "workers", selector))
        .await
        .ok();

    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": space.name, "namespace": "default"}});
    let source = json!({"metadata": {"name": "manifests"}, "data": {"a": manifest.to_string()}});
    space.create(CONFIG_MAP, &source).await.ok();
    let addon = json!({
        "clusterSelector": {"matchLabels": {"addons": "yes"}},
        "entries": [{"kind": "ConfigMap", "name": "manifests"}],
        "deletionPolicy": "Delete",
    });
    space.create(ADDON, &object(ADDON, "a", addon)).await.ok();

    space.await_ready(SET, "resting").await;
    space.await_ready(ADDON, "a").await;
    space.await_ready(HEALTH_CHECK, "workers").await;
    space
        .await_reason(MACHINE, "booting", "Ready", "Provisioning")
        .await;

    // If the move resumed this set, it would build a server.
    let pause = merged(
        annotated(PAUSED, "by hand"),
        json!({"spec": {"replicas": 2}}),
    );
    space.patch(SET, "resting", pause).await.ok();
    space.await_reason(SET, "resting", "Paused", "Paused").await;
    space
        .patch(DEPLOYMENT, "workers", annotated(PROTECT, ""))
        .await
        .ok();
}

/// What a move must keep of an object, with UIDs and generations replaced by what they mean.
fn essence(object: &Value, all: &Objects) -> Value {
    let metadata = &object["metadata"];
    let mut annotations = metadata["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    let created = annotations
        .remove("migration.cluster.k8s.io/original-creation-time")
        .unwrap_or(metadata["creationTimestamp"].clone());

    let mut status = object["status"].as_object().cloned().unwrap_or_default();
    status.remove("idempotencyKey");
    let is_current = |fields: &Value| fields["observedGeneration"] == metadata["generation"];
    status.insert(
        "observedGeneration".to_owned(),
        json!(is_current(&object["status"])),
    );
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        for condition in conditions {
            condition["observedGeneration"] = json!(is_current(condition));
        }
    }

    let mut essence = json!({
        "created": created,
        "labels": metadata["labels"],
        "annotations": annotations,
        "finalizers": metadata["finalizers"],
        "owners": metadata["ownerReferences"],
        "isDeleting": is_deleting(object),
        "spec": object["spec"],
        "status": status,
    })
    .to_string();
    for (key, other) in all {
        essence = essence.replace(text(&other["metadata"]["uid"]), key);
    }
    serde_json::from_str(&essence).unwrap()
}

async fn assert_moved(pair: &Pair<'_>, before: &Objects) {
    pair.assert_settled(&pair.target, before).await;
    let after = objects(&pair.target).await;
    for (key, original) in before {
        assert_eq!(
            essence(&after[key], &after),
            essence(original, before),
            "{key}"
        );
    }
    assert_eq!(pair.source.get(LEASE, RECORD).await, Value::Null);
}

#[tokio::test]
async fn everything_moves_into_the_workload_cluster_and_back_and_no_server_notices() {
    let pair = Pair::new().await;
    let Pair { source, target } = &pair;
    pair.add_small_fleet().await;
    add_the_rest(source).await;
    let before = objects(source).await;
    source.assert_servers(4, 0);

    let plan = pair.command(&["--dry-run"]).await.ok();
    for line in [
        "secret/c-kubeconfig would be moved",
        "secret/ssh-key would be copied",
        "machine/going would be moved",
    ] {
        assert!(plan.contains(line), "{plan}");
    }
    assert_eq!(plan.lines().count(), before.len() + 3, "{plan}");
    assert_eq!(target.get(NAMESPACE, &target.name).await, Value::Null);
    pair.assert_settled(source, &before).await;

    let output = pair.command(&[]).await.ok();
    assert_eq!(output, format!("Moved {} objects\n", before.len() + 3));
    assert_moved(&pair, &before).await;
    let secrets = async |space: &Space<'_>| {
        let mut secrets = space.list(SECRET).await;
        secrets.retain(|secret| secret["type"] == "Opaque");
        names(&secrets)
    };
    assert_eq!(secrets(source).await, ["c-ca", "ssh-key", "unrelated"]);
    assert_eq!(secrets(target).await, ["c-kubeconfig", "ssh-key"]);
    assert_eq!(target.list(ROLE_BINDING).await, [Value::Null; 0]);
    assert!(pair.command(&[]).await.ok().contains("nothing to move"));

    // The add-on left its object in place, and a manifest's fields are still its field manager's.
    let applied = target.site.space_named("default");
    assert!(applied.get(CONFIG_MAP, &target.name).await.is_object());
    let set = target.get(SET, "resting").await;
    let mut managers = items(&set["metadata"]["managedFields"]).iter();
    let gitops = managers.find(|entry| entry["manager"] == "gitops").unwrap();
    assert!(
        gitops["fieldsV1"]["f:spec"]["f:template"].is_object(),
        "{gitops}"
    );

    let scale = |replicas: i32| json!({"spec": {"replicas": replicas}});
    target.patch(DEPLOYMENT, "workers", scale(2)).await.ok();
    target.await_ready(DEPLOYMENT, "workers").await;
    target.await_ready(HEALTH_CHECK, "workers").await;
    source.assert_servers(5, 0);

    let back = pair.reversed();
    let before = objects(target).await;
    back.command(&[]).await.ok();
    back.assert_settled(source, &before).await;
    source.assert_servers(5, 0);

    release_hook(source).await;
    source.patch(DEPLOYMENT, "workers", scale(1)).await.ok();
    source.await_ready(DEPLOYMENT, "workers").await;
    eventually("a worker to go", async || {
        source.list(MACHINE).await.len() == 3
    })
    .await;
    source.assert_servers(5, 2);
}

#[tokio::test]
async fn a_control_plane_gets_its_role_bound() {
    let pair = Pair::new().await;
    let spec = json!({"replicas": 1, "version": "1.34.0", "provider": {"config": {"kind": "SimulatedMachine"}}});
    let control_plane = merged(object(CONTROL_PLANE, "c", spec), annotated(PAUSED, ""));
    put_secret(&pair.source, "c-ca", "a key").await;
    pair.source.create(CONTROL_PLANE, &control_plane).await.ok();
    pair.source
        .await_reason(CONTROL_PLANE, "c", "Paused", "Paused")
        .await;
    // With a record, admission takes the copy for a restored backup, which starts no first member.
    let record = annotated("cluster.k8s.io/control-plane-record", "{}");
    pair.source.patch(CONTROL_PLANE, "c", record).await.ok();
    let before = objects(&pair.source).await;

    pair.relocation().run().await.unwrap();
    assert_moved(&pair, &before).await;
    assert_eq!(pair.source.get(SECRET, "c-ca").await, Value::Null);
    assert!(pair.target.get(SECRET, "c-ca").await.is_object());
    let manager = "--as=system:serviceaccount:slipway-system:slipway-controller-manager";
    let may_write = async || {
        pair.target
            .kubectl(&["auth", "can-i", "create", "secrets", manager])
            .await
    };
    until("the right to write Secrets", may_write, |answer| {
        answer.code == 0
    })
    .await;
}

#[tokio::test]
async fn a_cluster_that_is_being_deleted_goes_on_being_deleted() {
    let pair = Pair::new().await;
    pair.add_small_fleet().await;
    pair.source.delete(CLUSTER, "c").await.ok();
    pair.source
        .await_reason(CLUSTER, "c", "Deleting", "DeletingWorkers")
        .await;
    // Admission would refuse to delete a copy that had this already.
    pair.source
        .patch(CLUSTER, "c", annotated(PROTECT, ""))
        .await
        .ok();
    pair.source
        .await_reason(CLUSTER, "c", "Deleting", "Protected")
        .await;

    pair.relocation().run().await.unwrap();
    let cluster = pair
        .target
        .await_reason(CLUSTER, "c", "Deleting", "Protected")
        .await;
    assert_eq!(
        cluster["metadata"]["annotations"]["cluster.k8s.io/confirm-deletion"],
        Value::Null
    );
    pair.source.assert_servers(2, 1);

    pair.target
        .patch(CLUSTER, "c", annotated(PROTECT, Value::Null))
        .await
        .ok();
    release_hook(&pair.target).await;
    pair.target.await_gone(CLUSTER, "c").await;
    pair.source.assert_servers(2, 2);
}
