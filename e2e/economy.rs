//! What the controllers cost the API server. `hack/bench` has the times and the memory.

use crate::harness::*;

mod isolated {
    use super::*;

    #[tokio::test]
    async fn a_machine_costs_at_most_seven_writes_and_no_needless_webhook_call() {
        let metrics = slipway_testenv::free_port().unwrap();
        let (site, _manager) =
            Site::installed(&[&format!("--metrics-bind-address=127.0.0.1:{metrics}")]).await;
        let calls = async |hook: &str| {
            let scraped = http_get(metrics, "/metrics").await;
            let is_of_hook = |line: &&str| {
                line.contains("requests_total") && line.contains(&format!("/{hook}/machines."))
            };
            scraped
                .lines()
                .filter(is_of_hook)
                .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
                .sum::<u32>()
        };
        let space = site.space().await;
        let before = space.requests().await;
        let mutated = calls("mutate").await;
        space
            .create(DEPLOYMENT, &pool(DEPLOYMENT, "a", 60, simulated(json!({}))))
            .await
            .ok();
        // `kubectl wait` uses a watch. Polling would add requests to those that are counted.
        space
            .kubectl(&[
                "wait",
                "--for=condition=Ready",
                &format!("--timeout={PATIENCE}s"),
                "machinedeployment/a",
            ])
            .await
            .ok();

        let after = space.requests().await;
        let writes = after.writes - before.writes;
        // A Machine reads the Clusters before its claim, and itself before its server is created.
        assert!(
            after.all - before.all - writes < 3.0 * 60.0,
            "{before:?} {after:?}"
        );
        assert!((4.0..=7.0).contains(&(writes / 60.0)), "{writes} writes");
        assert!(calls("validate").await >= 120);
        assert_eq!(
            calls("mutate").await == mutated,
            site.minor() >= 28,
            "only match conditions can spare that call"
        );
        assert!(
            space
                .list(MACHINE)
                .await
                .iter()
                .all(|machine| machine["metadata"]["finalizers"]
                    == json!(["machine.cluster.k8s.io"]))
        );
    }

    #[tokio::test]
    async fn a_new_machine_is_served_while_a_large_set_holds_every_worker() {
        let (site, _manager) = Site::installed(&[]).await;
        let crowded = site.space().await;
        let quiet = site.space().await;
        crowded
            .create(MACHINE, &object(MACHINE, "probe", json!({})))
            .await
            .ok();
        let calls = crowded.silent_webhook("UPDATE").await;
        let await_calls = async |count| {
            until(
                "calls to hang",
                async || *calls.borrow(),
                |calls| *calls >= count,
            )
            .await
        };
        let probe = async || {
            crowded
                .patch(MACHINE, "probe", annotated("probe", ""))
                .await
        };
        tokio::select! {
            _ = await_calls(1) => {}
            _ = until("the rival to be called", probe, |reply| reply.code != 200) => {
                panic!("the probe did not hang")
            }
        }
        crowded
            .create(SET, &pool(SET, "a", 24, simulated(json!({}))))
            .await
            .ok();
        let hanging = await_calls(1 + 16).await;

        quiet
            .create(MACHINE, &object(MACHINE, "newcomer", simulated(json!({}))))
            .await
            .ok();
        quiet.await_ready(MACHINE, "newcomer").await;
        assert_eq!(
            *calls.borrow(),
            hanging,
            "it had to wait until a worker gave up"
        );
    }
}
