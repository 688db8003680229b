//! Machines whose kubelet version is outside the skew that their cluster allows.

use super::*;

fn version(minors_ahead: i32) -> Value {
    json!({"version": format!("1.{}.3", cluster_minor().strict_add_signed(minors_ahead))})
}

#[tokio::test]
async fn a_machine_or_a_set_builds_nothing_until_its_version_fits() {
    let space = space().await;
    space
        .create(
            MACHINE,
            &object(MACHINE, "new", merged(simulated(json!({})), version(9))),
        )
        .await
        .ok();
    space
        .create(
            SET,
            &pool(SET, "old", 1, merged(simulated(json!({})), version(-4))),
        )
        .await
        .ok();
    for (kind, name, why) in [
        (MACHINE, "new", "may not be newer"),
        (SET, "old", "minor versions older"),
    ] {
        let object = space
            .await_reason(kind, name, "Stalled", "VersionSkew")
            .await;
        assert!(
            text(&condition(&object, "Ready")["message"]).contains(why),
            "{object}"
        );
    }
    assert_eq!(
        (space.list(MACHINE).await.len(), space.nodes().await.len()),
        (1, 0)
    );

    space
        .patch(MACHINE, "new", json!({"spec": version(0)}))
        .await
        .ok();
    space
        .patch(
            SET,
            "old",
            json!({"spec": {"template": {"spec": version(-2)}}}),
        )
        .await
        .ok();
    assert!(condition(&space.await_ready(MACHINE, "new").await, "Stalled").is_null());
    space.await_ready(SET, "old").await;
    // A control-plane Machine may be ahead of the cluster, since that is how a cluster is upgraded.
    let leading = merged(
        version(1),
        json!({"controlPlaneVersion": version(1)["version"]}),
    );
    space
        .create(
            MACHINE,
            &object(MACHINE, "leading", merged(simulated(json!({})), leading)),
        )
        .await
        .ok();
    space.await_ready(MACHINE, "leading").await;
}

#[tokio::test]
async fn a_rollout_or_a_repair_replaces_nothing_with_a_kubelet_that_does_not_fit() {
    let space = space().await;
    let eager =
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 2}}}});
    space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "a", 2, simulated(json!({}))), eager),
        )
        .await
        .ok();
    space
        .create(SET, &pool(SET, "b", 1, simulated(json!({}))))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.await_ready(SET, "b").await;
    let before = names(&space.list(MACHINE).await);

    let too_new = json!({"spec": {"template": {"spec": version(1)}}});
    space.patch(DEPLOYMENT, "a", too_new.clone()).await.ok();
    space
        .await_reason(DEPLOYMENT, "a", "Stalled", "VersionSkew")
        .await;
    space.patch(SET, "b", too_new).await.ok();
    space.await_ready(SET, "b").await;
    space.report_node(&before[2], "False", LONG_AGO).await;
    let check = json!({"selector": {"matchLabels": {"pool": "b"}}, "maxUnhealthy": "100%"});
    space
        .create(HEALTH_CHECK, &object(HEALTH_CHECK, "b", check))
        .await
        .ok();
    space
        .await_reason(HEALTH_CHECK, "b", "Ready", "VersionSkew")
        .await;
    let machines = space.list(MACHINE).await;
    assert!(
        names(&machines) == before && !machines.iter().any(is_deleting),
        "{machines:?}"
    );

    space
        .patch(DEPLOYMENT, "a", json!({"spec": {"replicas": 3}}))
        .await
        .ok();
    space
        .await_object(DEPLOYMENT, "a", "a third Machine", |pool| {
            pool["status"]["availableReplicas"] == 3
        })
        .await;
    assert_eq!(space.list(SET).await.len(), 2);
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn a_workload_cluster_is_judged_by_its_own_version() {
        let space = space().await;
        let old = slipway_testenv::ControlPlane::builder()
            .kubernetes_version("1.17")
            .start()
            .await
            .unwrap();
        add_cluster(&space, "old", fs::read_to_string(old.kubeconfig()).unwrap()).await;
        space
            .create(
                DEPLOYMENT,
                &pool(
                    DEPLOYMENT,
                    "a",
                    1,
                    merged(simulated(json!({})), json!({"version": "1.18.0"})),
                ),
            )
            .await
            .ok();
        let pool = space
            .await_reason(DEPLOYMENT, "a", "Stalled", "VersionSkew")
            .await;
        assert!(
            text(&condition(&pool, "Stalled")["message"]).contains("a cluster of 1.17"),
            "{pool}"
        );
        let set_version = async |version: &str| {
            space
                .patch(
                    DEPLOYMENT,
                    "a",
                    json!({"spec": {"template": {"spec": {"version": version}}}}),
                )
                .await
                .ok();
        };
        set_version("1.17.0").await;
        space.await_ready(DEPLOYMENT, "a").await;

        set_version("1.18.0").await;
        space.delete(SECRET, "old-kubeconfig").await.ok();
        space
            .await_reason(DEPLOYMENT, "a", "ReplicaFailure", "WorkloadUnreachable")
            .await;
        assert_eq!(
            space.list(SET).await.len(),
            1,
            "losing the cluster must not let the rollout begin"
        );
    }
}
