//! The manager as a process: its start, its certificate, its endpoints and its Lease.

use crate::harness::*;
use slipway_testenv::free_port;

async fn ca_bundles(space: &Space<'_>) -> Vec<Value> {
    let configurations = [space.list(MUTATING).await, space.list(VALIDATING).await].concat();
    let webhooks = configurations
        .iter()
        .flat_map(|configuration| items(&configuration["webhooks"]));
    let crds = space.list(CRD).await;
    let conversions = crds
        .iter()
        .filter_map(|crd| crd["spec"]["conversion"].get("webhook"));
    webhooks
        .chain(conversions)
        .map(|webhook| webhook["clientConfig"]["caBundle"].clone())
        .collect()
}

#[tokio::test]
async fn bad_flags_are_named() {
    let site = Site::shared().await;
    let manager = async |flag: &str| {
        run(site.slipway(&[
            "manager",
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
            flag,
        ]))
        .await
    };
    manager(&format!(
        "--webhook-bind-address=127.0.0.1:{}",
        site.webhook_port
    ))
    .await
    .fails(1, "change --webhook-bind-address");
    manager("--webhook-bind-address=banana")
        .await
        .fails(2, "change --webhook-bind-address");
    manager("--controllers=pod").await.fails(
        2,
        "--controllers takes cluster, controlplane, machine, machineset, machinedeployment",
    );
    manager("--providers=cloud")
        .await
        .fails(2, "possible values: none, simulated, ssh");
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn it_may_start_first_keeps_its_ca_everywhere_and_its_webhooks_fail_closed() {
        let site = Site::bare().await;
        let probes = free_port().unwrap();
        let metrics = free_port().unwrap();
        let system = site.space_named("slipway-system");
        let addresses = [
            format!("--health-probe-bind-address=127.0.0.1:{probes}"),
            format!("--metrics-bind-address=127.0.0.1:{metrics}"),
        ];
        let manager = site.manager(&[&addresses[0], &addresses[1]]).await;
        until(
            "liveness",
            async || http_get(probes, "/healthz").await,
            |reply| reply.contains(" 200 "),
        )
        .await;
        assert!(
            http_get(probes, "/readyz")
                .await
                .contains("no trusted certificate")
        );

        site.install().await.ok();
        until(
            "readiness",
            async || http_get(probes, "/readyz").await,
            |reply| reply.contains(" 200 "),
        )
        .await;
        site.await_webhooks().await;
        let ca = system.get(SECRET, "slipway-webhook").await["data"]["ca.crt"].take();
        let is_everywhere = |bundles: &Vec<Value>| {
            bundles.len() >= 15 && bundles.iter().all(|bundle| *bundle == ca)
        };
        assert!(ca.is_string() && is_everywhere(&ca_bundles(&system).await));

        let wipe =
            json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": null}}}}});
        system
            .patch(CRD, "machines.cluster.k8s.io", wipe)
            .await
            .ok();
        until(
            "the bundle to come back",
            async || ca_bundles(&system).await,
            is_everywhere,
        )
        .await;
        site.await_webhooks().await;

        let space = site.space().await;
        space
            .create(MACHINE, &object(MACHINE, "a", simulated(json!({}))))
            .await
            .ok();
        space.await_ready(MACHINE, "a").await;
        let counted =
            r#"controller_runtime_reconcile_total{controller="machine",result="success"}"#;
        until(
            "metrics",
            async || http_get(metrics, "/metrics").await,
            |text| text.contains(counted),
        )
        .await;

        assert!(manager.stop("TERM").await.success());
        let refusal = space
            .create(MACHINE, &object(MACHINE, "b", json!({})))
            .await;
        assert!(
            refusal.code == 500
                && text(&refusal.body["message"]).contains("failed calling webhook"),
            "{refusal:?}"
        );

        let _restarted = site
            .manager(&["--controllers=none", "--providers=none"])
            .await;
        site.await_webhooks().await;
        assert_eq!(
            system.get(SECRET, "slipway-webhook").await["data"]["ca.crt"],
            ca
        );
    }

    #[tokio::test]
    async fn one_replica_leads_and_hands_over_when_it_stops() {
        let (site, first) = Site::running(&["--leader-elect"]).await;
        first.await_log("controllers started").await;
        let second = site
            .manager(&["--leader-elect", "--webhook-bind-address=127.0.0.1:0"])
            .await;
        second.await_log("waiting to lead").await;

        let space = site.space().await;
        space
            .create(SET, &pool(SET, "a", 2, simulated(json!({}))))
            .await
            .ok();
        space.await_ready(SET, "a").await;
        assert!(!second.log().contains("controllers started"));

        let system = site.space_named("slipway-system");
        let history = system.history(LEASE).await;
        assert!(first.stop("TERM").await.success());
        let states = history
            .states(|leases| leases[0]["spec"]["leaseTransitions"] == 1)
            .await;
        assert!(
            states
                .iter()
                .any(|leases| leases[0]["spec"]["holderIdentity"].is_null()),
            "it was released, not left to expire"
        );
        second.await_log("controllers started").await;
    }

    #[tokio::test]
    async fn moving_the_installation_leaves_no_second_manager() {
        let site = Site::bare().await;
        let install =
            async |args: &[&str]| run(site.slipway(&[&["install"], args].concat())).await.ok();
        install(&["--namespace=first", "--image=a", "--wait=false"]).await;
        let deleted = r#"deployment.apps "slipway-controller-manager" deleted"#;
        assert!(install(&["--namespace=second"]).await.contains(deleted));
        assert!(
            install(&["--namespace=second", "--webhook-url=https://127.0.0.1:1"])
                .await
                .contains(deleted)
        );
        assert_eq!(
            site.space_named("default")
                .kubectl(&["get", "deployments", "-A", "-o", "name"])
                .await
                .ok(),
            ""
        );

        // A manager that runs with an admin's kubeconfig keeps its rights when the installation moves.
        // It must not go on leading under the old Lease.
        let mut command = site.slipway(&[
            "manager",
            "--leader-elect",
            "--webhook-bind-address=127.0.0.1:0",
        ]);
        command.args(["--metrics-bind-address=0", "--health-probe-bind-address=0"]);
        let move_again = async {
            site.space_named("second")
                .await_object(
                    LEASE,
                    "slipway-controller-manager",
                    "a leader",
                    Value::is_object,
                )
                .await;
            install(&["--namespace=third"]).await;
        };
        tokio::join!(run(command), move_again)
            .0
            .fails(1, "the installation moved");
    }
}
