//! MachineSets.

use crate::harness::*;
use k8s_openapi::ByteString;

fn set(replicas: i64, spec: Value) -> Value {
    merged(
        pool(SET, "a", replicas, simulated(json!({}))),
        json!({"spec": spec}),
    )
}

async fn scale(space: &Space<'_>, replicas: usize) -> Vec<String> {
    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": replicas}}))
        .await
        .ok();
    space.await_ready(SET, "a").await;
    names(
        &until(
            "the surplus to go",
            async || space.list(MACHINE).await,
            |machines| machines.len() == replicas,
        )
        .await,
    )
}

#[tokio::test]
async fn it_adopts_what_matches_releases_what_stops_and_reports_in_full() {
    let space = space().await;
    let orphan = merged(
        object(MACHINE, "orphan", simulated(json!({}))),
        json!({"metadata": {"labels": {"pool": "a"}}}),
    );
    space.create(MACHINE, &orphan).await.ok();
    space.await_ready(MACHINE, "orphan").await;
    let uid = space.create(SET, &set(2, json!({}))).await.ok()["metadata"]["uid"].take();
    let status = merged(
        space.await_ready(SET, "a").await["status"].take(),
        json!({"conditions": null}),
    );
    let counts = json!({
        "replicas": 2,
        "fullyLabeledReplicas": 2,
        "readyReplicas": 2,
        "availableReplicas": 2,
        "deletingReplicas": 0,
    });
    assert_eq!(
        status,
        merged(
            counts,
            json!({"observedGeneration": 1, "selector": "pool=a"})
        )
    );
    assert_eq!(
        space.get(MACHINE, "orphan").await["metadata"]["ownerReferences"][0]["uid"],
        uid
    );
    assert_eq!(space.list(MACHINE).await.len(), 2);

    space
        .patch(
            MACHINE,
            "orphan",
            json!({"metadata": {"labels": {"pool": "quarantine"}}}),
        )
        .await
        .ok();
    let machines = until(
        "a replacement",
        async || space.list(MACHINE).await,
        |machines| machines.len() == 3,
    )
    .await;
    let released = machines
        .iter()
        .find(|machine| name(machine) == "orphan")
        .unwrap();
    assert!(
        is_ready(released) && items(&released["metadata"]["ownerReferences"]).is_empty(),
        "{released}"
    );
}

#[tokio::test]
async fn marked_machines_go_first_then_unready_ones_then_the_oldest() {
    let space = space().await;
    space
        .create(SET, &set(4, json!({"deletePolicy": "Oldest"})))
        .await
        .ok();
    let [marked, unready, oldest, kept] = &scale(&space, 4).await[..] else {
        panic!()
    };
    let annotate = async |name, key: &str, value: &str| {
        space.patch(MACHINE, name, annotated(key, value)).await.ok()
    };
    annotate(
        oldest,
        "migration.cluster.k8s.io/original-creation-time",
        "2018-01-01T00:00:00Z",
    )
    .await;
    annotate(marked, "cluster.k8s.io/delete-machine", "yes").await;
    space.report_node(unready, "False", LONG_AGO).await;
    space
        .await_reason(MACHINE, unready, "Ready", "NodeNotReady")
        .await;

    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": 3}}))
        .await
        .ok();
    space.await_gone(MACHINE, marked).await;
    assert_eq!(scale(&space, 2).await, [oldest.as_str(), kept]);
    assert_eq!(scale(&space, 1).await, [kept.as_str()]);
}

#[tokio::test]
async fn a_ready_machine_becomes_available_with_no_further_event() {
    let space = space().await;
    let history = space.history(SET).await;
    space
        .create(SET, &set(1, json!({"minReadySeconds": 8})))
        .await
        .ok();
    let states = history
        .states(|sets| sets.iter().any(is_ready))
        .await
        .concat();
    assert!(
        states
            .iter()
            .any(|set| set["status"]["readyReplicas"] == 1
                && set["status"]["availableReplicas"] == 0)
    );
}

#[tokio::test]
async fn a_webhook_that_rewrites_the_selected_label_costs_one_machine() {
    let space = space().await;
    let patch = json!([{"op": "add", "path": "/metadata/labels", "value": {"pool": "rewritten"}}]);
    let response = json!({
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": ByteString(patch.to_string().into()),
    });
    space.rival_webhook("CREATE", response).await;
    let probe = async || {
        space
            .dry_create(MACHINE, &object(MACHINE, "probe", json!({})))
            .await
    };
    until("the rival to be called", probe, |reply| {
        reply.body["metadata"]["labels"].is_object()
    })
    .await;

    space.create(SET, &set(50, json!({}))).await.ok();
    space
        .await_reason(SET, "a", "ReplicaFailure", "LabelsRewritten")
        .await;
    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": 60}}))
        .await
        .ok();
    space
        .await_reason(SET, "a", "ReplicaFailure", "LabelsRewritten")
        .await;
    let strays = names(&space.list(MACHINE).await);
    assert_eq!(
        strays.len(),
        1,
        "the first batch is one Machine, and there is no second"
    );

    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": 2}}))
        .await
        .ok();
    space.delete(MUTATING, &space.name).await.ok();
    until("the rival to be gone", probe, |reply| {
        reply.code == 201 && reply.body["metadata"]["labels"].is_null()
    })
    .await;
    space.delete(MACHINE, &strays[0]).await.ok();
    space.await_ready(SET, "a").await;
}

#[tokio::test]
async fn a_refusal_that_looks_like_a_conflict_is_reported_and_retried() {
    let space = space().await;
    space.create(SET, &set(2, json!({}))).await.ok();
    let machine = scale(&space, 2).await.remove(0);
    space
        .rival_webhook(
            "DELETE",
            json!({
                "allowed": false,
                "status": {"code": 409, "reason": "Conflict", "message": "not now"},
            }),
        )
        .await;
    until(
        "the rival to be called",
        async || {
            space
                .delete(MACHINE, &format!("{machine}?dryRun=All"))
                .await
        },
        |reply| reply.code == 409,
    )
    .await;

    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": 1}}))
        .await
        .ok();
    let failing = space
        .await_reason(SET, "a", "ReplicaFailure", "RequestFailed")
        .await;
    assert!(
        text(&condition(&failing, "ReplicaFailure")["message"]).ends_with("not now"),
        "{failing}"
    );
    space.delete(MUTATING, &space.name).await.ok();
    scale(&space, 1).await;
}
