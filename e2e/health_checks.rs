//! MachineHealthChecks.

use crate::harness::*;

async fn start(space: &Space<'_>, replicas: i64, knobs: Value, spec: Value) -> Vec<String> {
    space
        .create(SET, &pool(SET, "a", replicas, simulated(knobs)))
        .await
        .ok();
    let spec = merged(json!({"selector": {"matchLabels": {"pool": "a"}}}), spec);
    space
        .create(HEALTH_CHECK, &object(HEALTH_CHECK, "a", spec))
        .await
        .ok();
    let count = |machines: &Vec<Value>| machines.len() as i64 == replicas;
    names(&until("the Machines", async || space.list(MACHINE).await, count).await)
}

/// Waits until the health check and the Machines all report health. The check reads the Nodes
/// itself, so it may be ready before the Machines are.
async fn await_running(space: &Space<'_>, machines: &[String]) {
    space.await_ready(SET, "a").await;
    let sees_all =
        |check: &Value| is_ready(check) && check["status"]["currentHealthy"] == machines.len();
    space
        .await_object(HEALTH_CHECK, "a", "all healthy", sees_all)
        .await;
}

#[tokio::test]
async fn it_replaces_a_machine_once_its_node_has_been_unhealthy_for_long_enough() {
    let space = space().await;
    let timeout = json!({
        "unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeoutSeconds": 4}],
    });
    let machines = start(&space, 2, json!({}), timeout).await;
    await_running(&space, &machines).await;

    let history = space.history(MACHINE).await;
    let since = jiff::Timestamp::now();
    space
        .report_node(&machines[0], "Unknown", &since.to_string())
        .await;
    let states = history
        .states(|machines| machines.iter().any(is_deleting))
        .await;
    let deleted = states
        .last()
        .unwrap()
        .iter()
        .find(|machine| is_deleting(machine))
        .unwrap();
    let deleted_at: jiff::Timestamp = text(&deleted["metadata"]["deletionTimestamp"])
        .parse()
        .unwrap();
    assert!(
        name(deleted) == machines[0] && deleted_at.as_second() >= since.as_second() + 4,
        "{deleted}"
    );

    space.await_gone(MACHINE, &machines[0]).await;
    let is_whole = |check: &Value| is_ready(check) && check["status"]["currentHealthy"] == 2;
    space
        .await_object(HEALTH_CHECK, "a", "both healthy", is_whole)
        .await;
    assert!(is_ready(&space.get(MACHINE, &machines[1]).await));
}

#[tokio::test]
async fn it_stops_when_most_nodes_are_unready_and_then_repairs_one_at_a_time() {
    let space = space().await;
    let machines = start(&space, 4, json!({"bootSeconds": 3}), json!({})).await;
    await_running(&space, &machines).await;
    // The first Node is still within its timeout when the others pass theirs, as happens in a real
    // outage.
    space
        .report_node(&machines[0], "Unknown", &jiff::Timestamp::now().to_string())
        .await;
    for machine in &machines[1..3] {
        space.report_node(machine, "Unknown", LONG_AGO).await;
    }
    let says_so = |check: &Value| {
        text(&condition(check, "RemediationAllowed")["message"])
            .contains("3 of 4 Machines look unhealthy")
    };
    space
        .await_object(HEALTH_CHECK, "a", "the breaker", says_so)
        .await;
    assert_eq!(names(&space.list(MACHINE).await), machines);

    let history = space.history(MACHINE).await;
    space
        .patch(HEALTH_CHECK, "a", json!({"spec": {"maxUnhealthy": "100%"}}))
        .await
        .ok();
    let is_gone = |now: &[Value], old: &String| {
        !now.iter()
            .any(|machine| name(machine) == old && !is_deleting(machine))
    };
    let states = history
        .states(|now| machines[1..3].iter().all(|old| is_gone(now, old)))
        .await;
    let deletions = states
        .iter()
        .flatten()
        .filter_map(|machine| machine["metadata"]["deletionTimestamp"].as_str());
    let second_deletion = deletions.max().unwrap();
    // Compare with the first new Node, not its Machine: the health check reads Nodes, and a Node
    // may be ready before its Machine says so.
    let is_new = |node: &&Value| {
        !machines
            .iter()
            .any(|old| text(&node["spec"]["providerID"]).ends_with(old.as_str()))
    };
    let nodes = space.nodes().await;
    let first_new = nodes
        .iter()
        .filter(is_new)
        .map(|node| text(&node["metadata"]["creationTimestamp"]))
        .min();
    assert!(
        first_new.is_some_and(|time| time <= second_deletion),
        "{first_new:?} is after {second_deletion}"
    );
}

#[tokio::test]
async fn a_machine_that_never_starts_is_replaced_and_its_replacement_less_eagerly() {
    let space = space().await;
    let first = start(
        &space,
        1,
        json!({"bootSeconds": 3600}),
        json!({"nodeStartupTimeoutSeconds": 3}),
    )
    .await;
    space.await_gone(MACHINE, &first[0]).await;
    let check = space
        .await_reason(HEALTH_CHECK, "a", "Ready", "BackingOff")
        .await;
    let second = names(&space.list(MACHINE).await);
    assert!(
        text(&condition(&check, "Ready")["message"]).contains(&second[0]),
        "{check}"
    );
}

#[tokio::test]
async fn a_machine_without_a_set_is_never_deleted_and_a_dangerous_spec_is_refused() {
    let space = space().await;
    let machine = object(
        MACHINE,
        "alone",
        simulated(json!({"fault": "CreateTerminal"})),
    );
    space
        .create(
            MACHINE,
            &merged(machine, json!({"metadata": {"labels": {"pool": "a"}}})),
        )
        .await
        .ok();
    space
        .create(
            HEALTH_CHECK,
            &object(
                HEALTH_CHECK,
                "a",
                json!({"selector": {"matchLabels": {"pool": "a"}}}),
            ),
        )
        .await
        .ok();
    space
        .await_reason(HEALTH_CHECK, "a", "Ready", "NotReplaceable")
        .await;
    assert!(!is_deleting(&space.get(MACHINE, "alone").await));

    let spec = json!({
        "unhealthyConditions": [{"type": "Ready", "status": "True"}],
        "maxUnhealthy": "200%",
        "maxInFlight": 0,
    });
    let refusal = space
        .create(HEALTH_CHECK, &object(HEALTH_CHECK, "b", spec))
        .await
        .body;
    for reason in [
        "empty selector",
        "would replace every healthy Machine",
        "timeoutSeconds: Required",
        "maxUnhealthy",
        "at least 1",
    ] {
        assert!(
            text(&refusal["message"]).contains(reason),
            "{reason}: {refusal}"
        );
    }
}

#[tokio::test]
async fn it_deletes_no_more_while_a_replacement_cannot_be_made() {
    let space = space().await;
    let machines = start(&space, 3, json!({}), json!({"maxUnhealthy": "100%"})).await;
    await_running(&space, &machines).await;
    space
        .rival_webhook(
            "CREATE",
            json!({"allowed": false, "status": {"message": "over quota"}}),
        )
        .await;
    let probe = async || {
        space
            .dry_create(MACHINE, &object(MACHINE, "probe", json!({})))
            .await
    };
    until("the rival to be called", probe, |reply| reply.code != 201).await;

    space.report_node(&machines[0], "Unknown", LONG_AGO).await;
    space.await_gone(MACHINE, &machines[0]).await;
    space.report_node(&machines[1], "Unknown", LONG_AGO).await;
    space
        .await_reason(HEALTH_CHECK, "a", "Ready", "WaitingForRepairs")
        .await;
    assert!(!is_deleting(&space.get(MACHINE, &machines[1]).await));
    space.delete(MUTATING, &space.name).await.ok();
    space.await_gone(MACHINE, &machines[1]).await;
}
