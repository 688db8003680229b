//! Objects that other controllers made, or that never went through admission.

use crate::harness::*;
use std::collections::HashMap;

/// Stores the recorded fleet as it was, with its owner references pointed at the new UIDs.
async fn store_fleet(space: &Space<'_>) {
    let fleet: Value = serde_json::from_str(include_str!("../legacy/fleet.json")).unwrap();
    let mut uids = HashMap::new();
    for kind in [
        CLUSTER.old(),
        DEPLOYMENT.old(),
        SET.old(),
        MACHINE.old(),
        NODE,
    ] {
        for recorded in items(&fleet[kind.plural()]["items"])
            .iter()
            .filter(|object| !is_deleting(object))
        {
            let fresh = json!({
                "apiVersion": kind.api_version,
                "kind": kind.name,
                "metadata": {"uid": null, "resourceVersion": null},
            });
            let mut object = merged(recorded.clone(), fresh);
            if let Some(uid) = object.pointer_mut("/metadata/ownerReferences/0/uid") {
                *uid = Value::clone(&uids[&*uid]);
            }
            let created = until(
                "admission to be off",
                async || space.create(kind, &object).await,
                |reply| reply.code == 201,
            )
            .await;
            uids.insert(
                recorded["metadata"]["uid"].clone(),
                created.body["metadata"]["uid"].clone(),
            );
            space
                .patch(
                    kind,
                    &format!("{}/status", name(recorded)),
                    json!({"status": recorded["status"]}),
                )
                .await
                .ok();
        }
    }
}

async fn versions(space: &Space<'_>) -> Vec<String> {
    let mut versions = Vec::new();
    for kind in [CLUSTER, DEPLOYMENT, SET, MACHINE, NODE] {
        versions.extend(
            space.list(kind).await.iter().map(|object| {
                format!("{} {}", name(object), object["metadata"]["resourceVersion"])
            }),
        );
    }
    versions
}

#[tokio::test]
async fn a_2018_fleet_is_taken_over_with_nothing_replaced_and_a_restart_writes_nothing() {
    let (site, converter) = Site::installed(&["--controllers=none"]).await;
    let space = site.space_named("default");
    let undefaulted = site.space().await;
    for kind in [MUTATING, VALIDATING] {
        space.delete(kind, "slipway-webhook").await.ok();
    }
    store_fleet(&space).await;
    let bare = merged(
        pool(DEPLOYMENT, "bare", 0, simulated(json!({}))),
        json!({"spec": {"replicas": null}}),
    );
    let probe = async || undefaulted.dry_create(DEPLOYMENT, &bare).await;
    until("defaulting to be off", probe, |reply| {
        reply.body["spec"] == bare["spec"]
    })
    .await;
    undefaulted.create(DEPLOYMENT, &bare).await.ok();
    let machines = names(&space.list(MACHINE).await);
    let sets = names(&space.list(SET).await);
    let history = space.history(MACHINE).await;

    site.install().await.ok();
    site.await_webhooks().await;
    converter.stop("TERM").await;
    let manager = site.manager(&[]).await;
    undefaulted.await_ready(DEPLOYMENT, "bare").await;
    assert_eq!(undefaulted.list(MACHINE).await.len(), 1);

    let workers = space.await_ready(DEPLOYMENT, "workers").await;
    assert_eq!(
        json!([
            workers["status"]["updatedReplicas"],
            workers["metadata"]["annotations"]["machinedeployment.clusters.k8s.io/revision"]
        ]),
        json!([3, "2"])
    );
    space.await_ready(SET, "batch").await;
    space.await_ready(CLUSTER, "prod").await;
    let broken = space
        .await_reason(SET, "broken", "ReplicaFailure", "InvalidSelector")
        .await;
    assert!(
        text(&broken["status"]["failureMessage"]).contains("do not match the selector pool=other"),
        "{broken}"
    );

    let states = history.states(|now| now.iter().all(is_ready)).await;
    assert!(
        states
            .iter()
            .all(|state| names(state) == machines && !state.iter().any(is_deleting))
    );
    assert_eq!(names(&space.list(SET).await), sets);
    assert!(
        space
            .list(NODE)
            .await
            .iter()
            .filter(|node| machines.iter().any(|machine| machine == name(node)))
            .all(|node| node["metadata"]["annotations"].as_object().unwrap().len() == 1)
    );

    // A new Machine's whole life after a restart is long enough for every other object to have been
    // looked at.
    for set in &sets {
        let has_records =
            |set: &Value| set["metadata"]["annotations"]["cluster.k8s.io/identity"].is_string();
        let is_current = |set: &Value| {
            condition(set, "Ready")["observedGeneration"] == set["metadata"]["generation"]
        };
        space
            .await_object(SET, set, "its first report", |set| {
                has_records(set) && is_current(set)
            })
            .await;
    }
    let mut last = Vec::new();
    eventually("the fleet to settle", async || {
        std::mem::replace(&mut last, versions(&space).await) == last
    })
    .await;
    manager.stop("TERM").await;
    let _restarted = site.manager(&[]).await;
    site.await_webhooks().await;
    undefaulted
        .create(
            MACHINE,
            &object(MACHINE, "later", simulated(json!({"bootSeconds": 1}))),
        )
        .await
        .ok();
    undefaulted.await_ready(MACHINE, "later").await;
    let after = versions(&space).await;
    assert_eq!(
        last.iter()
            .filter(|version| !after.contains(version))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
