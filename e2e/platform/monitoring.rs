//! The fleet's metrics, and the alerts and the dashboard that read them.

use super::*;
use slipway_testenv::free_port;

fn component(file: &str) -> Value {
    parse(
        &fs::read_to_string(repository().join("config/components/prometheus").join(file)).unwrap(),
    )
    .remove(0)
}

fn dashboard_queries() -> Vec<Value> {
    let dashboard: Value = serde_json::from_str(
        &fs::read_to_string(repository().join("config/grafana/dashboard.json")).unwrap(),
    )
    .unwrap();
    items(&dashboard["panels"])
        .iter()
        .map(|panel| panel["targets"][0]["expr"].clone())
        .collect()
}

#[tokio::test]
async fn promtool_sees_every_alert_fire_and_parses_every_panel() {
    let folder = tempfile::tempdir().unwrap();
    let rules = component("prometheusrule.yaml")["spec"].take();
    let cases = include_str!("alerts.yaml");
    for rule in items(&rules["groups"][0]["rules"]) {
        assert!(
            cases.contains(&format!("alertname=\"{}\"", text(&rule["alert"]))),
            "{} has no test",
            rule["alert"]
        );
    }
    write(folder.path(), "rules.json", rules);
    run(tool(
        "promtool",
        &["test", "rules", &write(folder.path(), "cases.yaml", cases)],
    ))
    .await
    .ok();

    let recordings: Value = dashboard_queries()
        .iter()
        .map(|query| json!({"record": "panel", "expr": query}))
        .collect();
    let panels = write(
        folder.path(),
        "panels.json",
        json!({"groups": [{"name": "panels", "rules": recordings}]}),
    );
    run(tool("promtool", &["check", "rules", &panels]))
        .await
        .ok();
    assert_eq!(
        component("podmonitor.yaml")["spec"]["podMetricsEndpoints"][0]["honorLabels"],
        true
    );
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn each_kind_of_trouble_moves_a_gauge_and_no_series_names_a_machine() {
        let port = free_port().unwrap();
        let (site, _manager) =
            Site::installed(&[&format!("--metrics-bind-address=127.0.0.1:{port}")]).await;
        let space = site.space_named("default");
        let in_prod = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": "prod"}}});
        space.create(CLUSTER, &cluster("prod")).await.ok();
        add_cluster(&space, "dead", "not a kubeconfig").await;
        let stuck = merged(
            pool(
                DEPLOYMENT,
                "a",
                2,
                simulated(json!({"fault": "NeverReady"})),
            ),
            in_prod,
        );
        space
            .create(
                DEPLOYMENT,
                &merged(stuck, json!({"spec": {"progressDeadlineSeconds": 1}})),
            )
            .await
            .ok();
        let check = object(
            HEALTH_CHECK,
            "a",
            json!({"selector": {"matchLabels": {"pool": "a"}}, "maxUnhealthy": 1}),
        );
        space.create(HEALTH_CHECK, &check).await.ok();
        space.create(ADDON, &addon("net")).await.ok();
        let dead = json!({"url": "https://127.0.0.1:1", "clusters": [{"kind": "Dead"}]});
        space
            .register("dead", "token", "no certificate", dead)
            .await;
        space
            .await_reason(PROVIDER, "dead", "Ready", "Unreachable")
            .await;
        let listed_before = json!({"status": {"leakedServerCount": 3}});
        space
            .patch(PROVIDER, "dead/status", listed_before)
            .await
            .ok();

        let spec =
            json!({"replicas": 3, "version": "1.34.3", "provider": {"config": {"kind": "A"}}});
        let unbuilt = object(CONTROL_PLANE, "unbuilt", spec);
        space.create(CONTROL_PLANE, &unbuilt).await.ok();
        let read_before = json!({"status": {"authoritiesExpire": "1970-01-01T00:01:00Z"}});
        space
            .patch(CONTROL_PLANE, "unbuilt/status", read_before)
            .await
            .ok();

        let unbuilt = r#"namespace="default",cluster="unbuilt""#;
        let expiry = "slipway_control_plane_certificate_expiry_timestamp_seconds";
        let pool = r#"{namespace="default",cluster="prod",pool="a"}"#;
        let expected = [
            format!("slipway_unready_machines{pool} 2"),
            format!("slipway_pool_desired_machines{pool} 2"),
            format!("slipway_pool_available_machines{pool} 0"),
            format!("slipway_pool_stalled{pool} 1"),
            format!("slipway_repairs_blocked{pool} 1"),
            format!("slipway_control_plane_missing_members{{{unbuilt}}} 3"),
            format!(r#"{expiry}{{{unbuilt},certificate="authorities"}} 60"#),
            r#"slipway_cluster_unreachable{namespace="default",cluster="dead"} 1"#.to_owned(),
            r#"slipway_cluster_unreachable{namespace="default",cluster="prod"} 0"#.to_owned(),
            r#"slipway_addon_failed{namespace="default",cluster="",addon="net"} 1"#.to_owned(),
            r#"slipway_provider_ready{provider="dead"} 0"#.to_owned(),
            r#"slipway_provider_leaked_servers{provider="dead"} 3"#.to_owned(),
        ];
        let scrape = async || http_get(port, "/metrics").await;
        let metrics = until("the gauges", scrape, |metrics| {
            expected.iter().all(|line| metrics.contains(line))
        })
        .await;
        assert!(
            names(&space.list(MACHINE).await)
                .iter()
                .all(|machine| !metrics.contains(machine))
        );

        let queries = json!([
            dashboard_queries(),
            component("prometheusrule.yaml")["spec"]
        ])
        .to_string();
        let prefixes = [
            "slipway_",
            "controller_runtime_",
            "workqueue_",
            "process_",
            "leader_",
        ];
        for word in queries.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
            let is_metric = prefixes.iter().any(|prefix| word.starts_with(prefix));
            assert!(
                !is_metric || metrics.lines().any(|line| line.starts_with(word)),
                "nothing exports {word}"
            );
        }

        space.delete(DEPLOYMENT, "a").await.ok();
        until("the pool's series to go", scrape, |metrics| {
            !metrics.contains(r#"pool="a""#)
        })
        .await;
    }
}
