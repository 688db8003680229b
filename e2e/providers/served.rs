//! A Rust actuator behind the protocol: its conformance, its zones, its capacity and its leaks.

use super::{
    assert_refused, await_message,
    cloud::{Cloud, Trick, says},
    shared, space,
};
use crate::harness::*;
use slipway_api::v1beta1::RegisteredProvider;
use std::{collections::BTreeMap, fs};

const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

pub(super) async fn check(space: &Space<'_>, provider: &str, config: Value, flags: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    let mut command = space
        .site
        .slipway(&["provider", "check", provider, "-n", &space.name]);
    command.arg("--config").arg(file.path()).args(flags);
    run(command).await
}

/// Waits until the pool has this many Machines, all ready, and returns the sizes of its zones.
async fn zone_sizes(space: &Space<'_>, replicas: usize) -> Vec<usize> {
    let is_settled =
        |machines: &Vec<Value>| machines.len() == replicas && machines.iter().all(is_ready);
    let machines = until(
        "the pool to settle",
        async || space.list(MACHINE).await,
        is_settled,
    )
    .await;
    let mut sizes = BTreeMap::new();
    for machine in &machines {
        *sizes
            .entry(text(&machine["spec"]["failureDomain"]))
            .or_insert(0) += 1;
    }
    let mut sizes: Vec<usize> = sizes.into_values().collect();
    sizes.sort();
    sizes
}

#[tokio::test]
async fn the_simulated_provider_passes_the_check_and_leaves_nothing() {
    let space = space().await;
    let config = json!({"kind": "SimulatedMachine", "failureDomains": ["a", "b"]});
    let checked = check(&space, "simulated", config, &[]).await;
    assert!(
        checked.stderr.contains("ok: list drops a deleted server"),
        "{checked:?}"
    );
    assert!(checked.ok().contains("conforms"));
    space.assert_servers(2, 2);
    assert_eq!(space.nodes().await, [] as [Value; 0]);

    // Its Provider has no schema, and its own type still refuses a field at admission.
    let misspelt = object(MACHINE, "m", simulated(json!({"bootSecs": 1})));
    assert_refused(
        space.dry_create(MACHINE, &misspelt).await,
        "spec.provider.config.bootSecs",
    );
}

#[tokio::test]
async fn the_check_names_the_rule_that_a_provider_breaks_and_cleans_up() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    let config = json!({"kind": cloud.name});
    let checked = check(&space, &cloud.name, config.clone(), &["--no-nodes"]).await;
    checked.fails(1, "an unknown kind gets an error: got Ok(None)");

    let kind = cloud.name.clone();
    cloud.play(move |call, request| {
        let is_known = request["config"]["kind"] == kind;
        let trick = if is_known {
            says(json!({"result": "NotFound"}))
        } else {
            Trick::Reply(400, String::new())
        };
        (call == "machines/find").then_some(trick)
    });
    let checked = check(&space, &cloud.name, config, &["--no-nodes"]).await;
    checked.fails(1, "find sees what create made, at once");
    assert!(!cloud.calls("machines/create").is_empty() && cloud.servers().is_empty());
}

#[tokio::test]
async fn a_service_is_known_by_its_dns_name() {
    let space = space().await;
    let cloud = Cloud::start().await;
    // The manager would look the name up in DNS, so this Provider is never stored.
    let spec = json!({
        "service": {"namespace": "a", "name": "b"},
        "secretRef": {"namespace": space.name, "name": "s"},
    });
    let provider: RegisteredProvider = serde_json::from_value(object(PROVIDER, "p", spec)).unwrap();
    assert_eq!(provider.spec.address(), "https://b.a.svc:443");

    let secret = json!({"metadata": {"name": "s"}, "stringData": {"token": "t", "ca.crt": cloud.certificate}});
    space.create(SECRET, &secret).await.ok();
    let remote = slipway_provider::Remote::at(&cloud.url, &provider, space.client.clone());
    let message = remote.probe().await.unwrap_err().message;
    assert!(
        message.contains("not valid for name \"b.a.svc\""),
        "{message}"
    );
}

#[tokio::test]
async fn a_cluster_gets_its_endpoint_and_is_deleted() {
    let space = space().await;
    let config = json!({"kind": "SimulatedCluster", "bootSeconds": 1, "deleteSeconds": 1});
    let spec = json!({"spec": {"provider": {"config": config}}});
    space
        .create(CLUSTER, &merged(cluster("c"), spec))
        .await
        .ok();
    let built = space
        .await_reason(CLUSTER, "c", "InfrastructureReady", "Provisioned")
        .await;
    let host = format!("c.{}.simulated.invalid", space.name);
    assert_eq!(built["status"]["apiEndpoints"][0]["host"], host);

    space.delete(CLUSTER, "c").await.ok();
    space.await_gone(CLUSTER, "c").await;
}

#[tokio::test]
async fn a_pool_at_zero_gets_its_capacity_and_keeps_its_zones_level() {
    let space = space().await;
    let config = |cpu| {
        simulated(
            json!({"failureDomains": ["a", "b", "c"], "capacity": {"cpu": cpu, "memory": "16Gi"}}),
        )
    };
    let bounds = json!({"metadata": {"annotations": {
        "cluster.k8s.io/cluster-api-autoscaler-node-group-min-size": "0",
        "cluster.k8s.io/cluster-api-autoscaler-node-group-max-size": "9",
    }}});
    let created = space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "d", 0, config("4")), bounds),
        )
        .await;
    assert_eq!(created.warnings, [""; 0]);
    let capacity =
        |pool: &Value, name| pool["metadata"]["annotations"][format!("{CAPACITY}/{name}")].clone();
    let has_cpu = |cpu| move |pool: &Value| capacity(pool, "cpu") == cpu;
    let empty = space
        .await_object(DEPLOYMENT, "d", "its capacity", has_cpu("4"))
        .await;
    assert_eq!(capacity(&empty, "memory"), "16Gi");

    for (replicas, expected) in [(7, vec![2, 2, 3]), (3, vec![1, 1, 1])] {
        space
            .patch(DEPLOYMENT, "d", json!({"spec": {"replicas": replicas}}))
            .await
            .ok();
        assert_eq!(zone_sizes(&space, replicas).await, expected);
    }

    space
        .patch(
            DEPLOYMENT,
            "d",
            json!({"spec": {"template": {"spec": config("8")}}}),
        )
        .await
        .ok();
    space
        .await_object(DEPLOYMENT, "d", "the new capacity", has_cpu("8"))
        .await;
    space.await_ready(DEPLOYMENT, "d").await;
    assert_eq!(zone_sizes(&space, 3).await, [1, 1, 1]);
    space.assert_servers(10, 7);
}

#[tokio::test]
async fn a_pool_that_is_applied_before_its_class_is_spread_too() {
    let space = space().await;
    let spec = json!({"provider": {"classRef": {"name": "late"}}});
    space.create(SET, &pool(SET, "s", 4, spec)).await.ok();
    eventually("its Machines", async || {
        space.list(MACHINE).await.len() == 4
    })
    .await;

    let config = json!({"kind": "SimulatedMachine", "failureDomains": ["a", "b"]});
    space
        .create(CLASS, &object(CLASS, "late", json!({"config": config})))
        .await
        .ok();
    assert_eq!(zone_sizes(&space, 4).await, [2, 2]);
}

#[tokio::test]
async fn a_pool_waits_for_its_zones_unless_it_is_pinned_to_one() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    cloud.on(
        "machines/describe",
        Trick::Reply(500, json!({"message": "no subnets"}).to_string()),
    );
    space
        .create(SET, &pool(SET, "spread", 1, cloud.spec(json!({}))))
        .await
        .ok();
    await_message(&space, SET, "spread", "no subnets").await;

    let pinned = merged(cloud.spec(json!({})), json!({"failureDomain": "z"}));
    space
        .create(SET, &pool(SET, "pinned", 1, pinned))
        .await
        .ok();
    let create = cloud
        .await_calls("machines/create", 1)
        .await
        .remove(0)
        .request;
    assert_eq!(create["machine"]["spec"]["failureDomain"], "z");
    assert_eq!(
        names(&space.list(MACHINE).await),
        [name(&create["machine"])]
    );

    let moved = json!({"spec": {"failureDomain": "y"}});
    assert_refused(
        space.patch(MACHINE, name(&create["machine"]), moved).await,
        "a server cannot move",
    );
}

#[tokio::test]
async fn an_abandoned_server_shows_as_leaked_and_is_left_alone() {
    let space = space().await;
    let machine = |name| object(MACHINE, name, simulated(json!({})));
    for name in ["kept", "abandoned"] {
        space.create(MACHINE, &machine(name)).await.ok();
        space.await_ready(MACHINE, name).await;
    }
    let id = space
        .patch(
            MACHINE,
            "abandoned",
            annotated("cluster.k8s.io/abandon", ""),
        )
        .await
        .ok()["spec"]["providerID"]
        .take();
    space.delete(MACHINE, "abandoned").await.ok();

    let leaked_here = |provider: &Value| {
        let leaked = items(&provider["status"]["leakedServers"]).iter();
        let here = leaked.filter(|server| server["namespace"] == space.name);
        here.map(|server| server["providerID"].clone())
            .collect::<Vec<_>>()
    };
    let is_reported = |provider: &Value| leaked_here(provider) == [id.clone()];
    space
        .await_object(PROVIDER, "simulated", "the leak", is_reported)
        .await;

    let status = run(space.site.slipway(&["status", "-n", &space.name]))
        .await
        .ok();
    let line = status
        .lines()
        .find(|line| line.contains("Server/"))
        .unwrap();
    assert!(
        line.contains(text(&id)) && line.contains("Leaked"),
        "{status}"
    );
    let metrics = async || http_get(shared().await.metrics_port, "/metrics").await;
    let has_gauge =
        |text: &String| text.contains("slipway_provider_leaked_servers{provider=\"simulated\"} 1");
    until("the metric", metrics, has_gauge).await;
    space.assert_servers(2, 0);
}
