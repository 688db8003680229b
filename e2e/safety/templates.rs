//! An unchanged file replaces nothing, and a rollback returns to what was there.

use super::*;

#[tokio::test]
async fn a_null_in_the_config_replaces_nothing_through_any_mix_of_clients() {
    // Only v1alpha1 admits a field that the provider does not know.
    let nested = json!({"kind": "SimulatedMachine", "fault": null, "disks": {"spare": null}});
    let old = json!({"versions": {"kubelet": kubelet(0)}, "providerSpec": {"value": nested}});
    let new = json!({
        "version": kubelet(0),
        "provider": {"config": {"kind": "SimulatedMachine", "fault": null}},
    });
    let trial = async |file: String, first: usize| {
        let space = counted_space().await;
        let clients = [
            "slipway --client-side",
            "kubectl",
            "slipway --force-conflicts",
            "kubectl --server-side --force-conflicts",
        ];
        for client in clients
            .iter()
            .cycle()
            .skip(first)
            .take(5)
            .flat_map(|client| [client, client])
        {
            let (program, flags) = client.split_once(' ').unwrap_or((client, "--overwrite"));
            let words = format!("apply -f - {flags}");
            match program {
                "kubectl" => space
                    .kubectl_with_input(&words.split(' ').collect::<Vec<_>>(), &file)
                    .await
                    .ok(),
                _ => cli(&space, &words, &file).await.ok(),
            };
            space.await_ready(DEPLOYMENT, "a").await;
            space.assert_servers(2, 0);
        }
    };
    for file in [
        pool(DEPLOYMENT.old(), "a", 2, old),
        pool(DEPLOYMENT, "a", 2, new),
    ] {
        futures::future::join_all((0..4).map(|first| trial(file.to_string(), first))).await;
    }
}

#[tokio::test]
async fn undo_returns_to_what_the_class_said_and_status_shows_drift() {
    let space = counted_space().await;
    let class = |seconds| {
        json!({
            "spec": {"config": {"kind": "SimulatedMachine", "faultSeconds": seconds}},
        })
    };
    let assert_built_from = async |seconds: u32| {
        space.await_ready(DEPLOYMENT, "a").await;
        for machine in space.list(MACHINE).await {
            let claim: Value = text(&machine["metadata"]["annotations"]["cluster.k8s.io/claim"])
                .parse()
                .unwrap();
            assert_eq!(claim["config"], class(seconds)["spec"]["config"]);
        }
    };
    space
        .create(CLASS, &merged(object(CLASS, "small", json!({})), class(1)))
        .await
        .ok();
    let provider = json!({"config": null, "classRef": {"name": "small"}});
    start_pool(
        &space,
        2,
        json!({"spec": {"template": {"spec": {"provider": provider}}}}),
    )
    .await;
    assert!(!cli(&space, "status", "").await.stdout.contains("Drifted"));

    space.patch(CLASS, "small", class(2)).await.ok();
    let status = cli(&space, "status", "").await;
    assert!(status.stdout.contains("Drifted"), "{status:?}");
    space.assert_servers(2, 0);
    cli(&space, "rollout restart md/a", "").await.ok();
    assert_built_from(2).await;
    cli(&space, "rollout undo md/a", "").await.ok();
    assert_built_from(1).await;
    space.assert_servers(6, 4);
}

#[tokio::test]
async fn force_restart_rolls_a_pool_once() {
    let space = counted_space().await;
    start_pool(&space, 2, json!({})).await;
    let restart = json!({"spec": {"template": annotated("forceRestart", "1700000000")}});
    space.patch(DEPLOYMENT, "a", restart).await.ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.assert_servers(4, 2);

    // Replace the deployment with its original manifest, which lacks the restart's annotation.
    let manifest = pool(DEPLOYMENT, "a", 2, simulated(json!({})));
    space
        .kubectl_with_input(&["replace", "-f", "-"], &manifest.to_string())
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.assert_servers(4, 2);
}
