//! Several managers at once.

use super::*;

#[tokio::test]
async fn a_rolling_restart_fails_no_write() {
    let site = Site::bare().await;
    site.install().await.ok();
    let balancer = Balancer::start(&site).await;
    let args = ["--leader-elect", "--shutdown-delay=3s"];
    let (first, second) = tokio::join!(
        balancer.add_replica(&site, &args),
        balancer.add_replica(&site, &args)
    );
    let restart = async {
        let mut successors = Vec::new();
        for (old, port) in [first, second] {
            successors.push(balancer.add_replica(&site, &args).await.0);
            // A Service drops a Pod only after the Pod has been told to stop.
            let drop_late = async {
                old.await_log("stopping").await;
                balancer.remove(port);
            };
            old.process.signal("TERM").unwrap();
            drop_late.await;
            assert!(old.exit().await.success());
        }
        eventually("a new leader", async || {
            successors
                .iter()
                .any(|successor| successor.log().contains("controllers started"))
        })
        .await;
        successors
    };
    under_steady_writes(&site.space().await, restart).await;
}

#[tokio::test]
async fn a_frozen_leader_writes_nothing_once_it_has_a_successor() {
    let site = Site::bare().await;
    site.install().await.ok();
    let _webhooks = site.manager(&["--controllers=none"]).await;
    let args = ["--leader-elect", "--webhook-bind-address=127.0.0.1:0"];
    let first = site.manager(&args).await;
    let space = site.space().await;
    first.await_log("controllers started").await;
    let second = site.manager(&args).await;
    first.process.signal("STOP").unwrap();
    // The frozen leader will see this set when it resumes, and must not act on it.
    space
        .create(SET, &pool(SET, "a", 2, simulated(json!({}))))
        .await
        .ok();
    second.await_log("controllers started").await;
    space.await_ready(SET, "a").await;
    let history = space.history(MACHINE).await;
    let log = first.log_path().to_owned();
    assert_eq!(first.stop("CONT").await.code(), Some(1));
    let log = std::fs::read_to_string(log).unwrap();
    assert!(
        log.contains("lost the leader's Lease") && !log.contains("CreatedMachines"),
        "{log}"
    );
    space
        .create(MACHINE, &object(MACHINE, "last", json!({})))
        .await
        .ok();
    assert!(
        history
            .states(|all| names(all).contains(&"last".to_owned()))
            .await
            .iter()
            .all(|all| all.len() <= 3)
    );
}

#[tokio::test]
async fn managers_share_out_namespaces_and_report_on_their_own() {
    let (site, _webhooks) = Site::installed(&["--controllers=none"]).await;
    let spaces = [site.space().await, site.space().await, site.space().await];
    let metrics = slipway_testenv::free_port().unwrap();
    for space in spaces.iter().rev() {
        space
            .create(SET, &pool(SET, &space.name, 2, simulated(json!({}))))
            .await
            .ok();
    }
    let mut shards = Vec::new();
    for (space, address) in spaces
        .iter()
        .zip([format!("127.0.0.1:{metrics}"), "0".to_owned()])
    {
        let flags = [
            format!("--watch-namespace={}", space.name),
            format!("--metrics-bind-address={address}"),
        ];
        shards.push(
            site.manager(&[
                &flags[0],
                &flags[1],
                "--leader-elect",
                "--log-format=json",
                "--webhook-bind-address=127.0.0.1:0",
            ])
            .await,
        );
        space.await_ready(SET, &space.name).await;
    }
    assert!(spaces[2].list(MACHINE).await.is_empty());
    let lines: Vec<_> = shards[0]
        .log()
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    assert!(
        lines.iter().any(|line| line["reason"] == "CreatedMachines"
            && line["span"]["controller"] == "machineset")
    );

    let odd = name(&spaces[0].list(MACHINE).await[0]).to_owned();
    let scraped = until(
        "metrics",
        async || http_get(metrics, "/metrics").await,
        |scraped| scraped.contains(r#"slipway_machines{phase="Running"} 2"#),
    )
    .await;
    for series in [
        &format!(
            r#"leader_election_master_status{{name="slipway-controller-manager.{}"}} 1"#,
            spaces[0].name
        ),
        r#"workqueue_depth{controller="machine",name="machine"}"#,
        r#"controller_runtime_max_concurrent_reconciles{controller="machineset"} 16"#,
        "slipway_webhook_certificate_expiration_timestamp_seconds",
        "process_cpu_seconds_total",
        "process_resident_memory_bytes",
    ] {
        assert!(scraped.contains(series), "no {series} in {scraped}");
    }
    assert!(!scraped.contains(&odd));
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_before_its_lease_ends() {
    let (site, leader) = Site::installed(&["--leader-elect"]).await;
    leader.await_log("controllers started").await;
    let system = site.space_named("slipway-system");
    let name = "slipway-controller-manager";
    let log = leader.log_path().to_owned();
    system.kubectl(&["delete", "rolebinding", name]).await.ok();
    assert_eq!(leader.exit().await.code(), Some(1));

    let lease = system
        .get(
            Kind {
                api_version: "coordination.k8s.io/v1",
                name: "Lease",
                ..SECRET
            },
            name,
        )
        .await["spec"]
        .take();
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("lost the leader's Lease"), "{log}");
    let stopped = log
        .lines()
        .find(|line| line.ends_with("stopping"))
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let [renewed, stopped] =
        [text(&lease["renewTime"]), stopped].map(|time| time.parse::<jiff::Timestamp>().unwrap());
    assert!(
        stopped.duration_since(renewed).as_secs() < lease["leaseDurationSeconds"].as_i64().unwrap(),
        "{log}"
    );
}
