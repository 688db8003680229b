//! Nothing is destroyed on stale or missing knowledge.

use super::*;
use std::time::{Duration, Instant};

mod isolated {
    use super::*;

    #[tokio::test]
    async fn a_node_that_recovered_behind_a_dead_watch_is_not_repaired() {
        let site = Site::bare().await;
        site.install().await.ok();
        let proxy = Proxy::start(&site).await;
        let _manager = site
            .ledger_manager(&[&format!("--kubeconfig={}", proxy.kubeconfig.display())])
            .await;
        site.await_webhooks().await;
        let space = site.space().await;
        let machines = start_pool(&space, 3, json!({})).await;
        let unhealthy = json!({"type": "Ready", "status": "Unknown", "timeoutSeconds": 3600});
        let spec =
            json!({"selector": {"matchLabels": {"pool": "a"}}, "unhealthyConditions": [unhealthy]});
        space
            .create(HEALTH_CHECK, &object(HEALTH_CHECK, "a", spec))
            .await
            .ok();
        let now = jiff::Timestamp::now().to_string();
        space.report_node(&machines[0], "Unknown", &now).await;
        space
            .await_object(HEALTH_CHECK, "a", "the outage", |check| {
                check["status"]["currentHealthy"] == 2
            })
            .await;

        proxy.silence(|url| url.contains("/nodes?") && url.contains("watch=true"));
        let silenced_at = Instant::now();
        eventually("the silence", async || {
            proxy.spoiled().contains_key(&Spoil::Silence)
        })
        .await;
        space.report_node(&machines[0], "True", &now).await;
        // Shorten the timeout, so that the Node is overdue according to the manager's stale cache.
        let overdue = merged(unhealthy, json!({"timeoutSeconds": 1}));
        space
            .patch(
                HEALTH_CHECK,
                "a",
                json!({"spec": {"unhealthyConditions": [overdue]}}),
            )
            .await
            .ok();
        space
            .await_object(HEALTH_CHECK, "a", "the recovery", |check| {
                check["status"]["currentHealthy"] == 3
            })
            .await;
        // The Machine controller reads Nodes only from the watch, so it recovers only when the dead
        // watch is replaced.
        space.await_ready(MACHINE, &machines[0]).await;
        assert!(
            silenced_at.elapsed() < Duration::from_secs(45),
            "{:?}",
            silenced_at.elapsed()
        );
        assert_eq!(names(&space.list(MACHINE).await), machines);
        space.assert_servers(3, 0);
    }
}
