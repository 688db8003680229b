//! A Machine from its creation to its Node. A simulated server is its Node, so two servers would
//! show as two Nodes.

use crate::harness::*;

const EVENT: Kind = Kind {
    name: "Event",
    ..SECRET
};
const CLAIM: &str = "cluster.k8s.io/claim";
pub const POWERED_OFF: &str = "simulated.cluster.k8s.io/powered-off";

/// The name of a Machine's Node. Tests share one cluster and Nodes have no namespace, so the name
/// starts with the test's namespace.
pub fn node_name(space: &Space<'_>, machine: &str) -> String {
    format!("{}-{machine}", space.name)
}

pub fn machine(space: &Space<'_>, name: &str, knobs: Value) -> Value {
    object(
        MACHINE,
        name,
        merged(
            simulated(knobs),
            json!({"node": {"generateName": node_name(space, "")}}),
        ),
    )
}

/// Starts a simulated Machine with `patch` applied, and returns its Node's name.
pub async fn start(space: &Space<'_>, name: &str, patch: Value) -> String {
    space
        .create(MACHINE, &merged(machine(space, name, json!({})), patch))
        .await
        .ok();
    text(&space.await_ready(MACHINE, name).await["status"]["nodeRef"]["name"]).to_owned()
}

pub fn readiness(status: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": status, "reason": "Reported"}]}})
}

/// Registers a ready Node that none of our providers made.
pub async fn join(space: &Space<'_>, name: &str, patch: Value) -> Value {
    let node = merged(
        object(NODE, &node_name(space, name), json!({})),
        readiness("True"),
    );
    space.create(NODE, &merged(node, patch)).await.ok()
}

/// Triggers a reconcile with a harmless edit, and returns the Machine once the controller has
/// observed that edit.
pub async fn await_reconcile(space: &Space<'_>, name: &str) -> Value {
    let edit = json!({
        "spec": {"deletion": {"volumeDetachTimeoutSeconds": fastrand::i32(100_000..1_000_000)}},
    });
    let generation = space.patch(MACHINE, name, edit).await.ok()["metadata"]["generation"].take();
    space
        .await_object(MACHINE, name, "another look", |machine| {
            machine["status"]["observedGeneration"] == generation
        })
        .await
}

pub async fn await_event(space: &Space<'_>, machine: &str, type_: &str, reason: &str) {
    let is_expected = |event: &Value| {
        event["involvedObject"]["name"] == machine
            && event["type"] == type_
            && event["reason"] == reason
    };
    until(
        &format!("the event {reason}"),
        async || space.list(EVENT).await,
        |events| events.iter().any(is_expected),
    )
    .await;
}

/// Checks that nothing has written to the Node since it was read.
pub async fn assert_untouched(space: &Space<'_>, node: &Value) {
    assert_eq!(
        space.get(NODE, name(node)).await["metadata"],
        node["metadata"]
    );
}

async fn await_failure(space: &Space<'_>, name: &str, reason: &str) -> Value {
    let failed = space.await_reason(MACHINE, name, "Ready", "Failed").await;
    assert_eq!(
        [
            &failed["status"]["phase"],
            &failed["status"]["failureReason"]
        ],
        ["Failed", reason],
        "{failed}"
    );
    failed
}

fn claim() -> String {
    json!({"provider": "simulated", "config": {"kind": "SimulatedMachine"}}).to_string()
}

#[tokio::test]
async fn it_reports_its_phases_conditions_addresses_and_events() {
    let space = space().await;
    let history = space.history(MACHINE).await;
    let node = node_name(&space, "a");
    let member = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": "c"}}});
    space
        .create(
            MACHINE,
            &merged(machine(&space, "a", json!({"bootSeconds": 1})), member),
        )
        .await
        .ok();
    space
        .await_reason(MACHINE, "a", "Ready", "WaitingForCluster")
        .await;
    space.create(CLUSTER, &cluster("c")).await.ok();

    let states = history
        .states(|machines| machines.iter().any(is_ready))
        .await
        .concat();
    let mut phases: Vec<_> = states
        .iter()
        .filter_map(|machine| machine["status"]["phase"].as_str())
        .collect();
    phases.dedup();
    assert_eq!(phases, ["Pending", "Provisioning", "Running"]);
    let running = space.await_ready(MACHINE, "a").await;
    assert_eq!(
        running["spec"]["providerID"],
        format!("simulated://{0}/a_{0}", space.name)
    );
    assert_eq!(condition(&running, "InfrastructureReady")["status"], "True");
    assert_eq!(
        running["status"]["nodeRef"]["uid"],
        space.get(NODE, &node).await["metadata"]["uid"]
    );
    assert_eq!(
        running["status"]["addresses"],
        json!([{"type": "Hostname", "address": node}])
    );
    assert_eq!(running["status"]["versions"]["kubelet"], "v1.34.0");
    await_event(&space, "a", "Normal", "NodeReady").await;

    let addresses = json!([
        {"type": "Hostname", "address": node},
        {"type": "InternalIP", "address": "192.0.2.1"},
    ]);
    let report = merged(
        readiness("False"),
        json!({"status": {"addresses": addresses}}),
    );
    space
        .patch(NODE, &format!("{node}/status"), report)
        .await
        .ok();
    let unready = space
        .await_reason(MACHINE, "a", "Ready", "NodeNotReady")
        .await;
    assert_eq!(unready["status"]["addresses"], addresses);
    assert_eq!(
        [
            &unready["status"]["phase"],
            &unready["status"]["nodeConditions"][0]["status"]
        ],
        ["Running", "False"]
    );
    await_event(&space, "a", "Warning", "NodeNotReady").await;
}

#[tokio::test]
async fn a_terminal_error_is_final_and_a_retryable_one_passes() {
    let space = space().await;
    space
        .create(
            MACHINE,
            &machine(&space, "doomed", json!({"fault": "CreateTerminal"})),
        )
        .await
        .ok();
    space
        .create(
            MACHINE,
            &machine(
                &space,
                "slow",
                json!({"fault": "CreateRetryable", "faultSeconds": 1}),
            ),
        )
        .await
        .ok();
    await_event(&space, "slow", "Warning", "ProviderError").await;
    assert_eq!(
        space.await_ready(MACHINE, "slow").await["status"]["failureReason"],
        Value::Null
    );

    let failed = await_failure(&space, "doomed", "CreateError").await;
    assert_eq!(
        failed["status"]["failureMessage"],
        "simulated terminal fault"
    );
    await_event(&space, "doomed", "Warning", "CreateError").await;
    space
        .patch(
            MACHINE,
            "doomed",
            json!({"spec": {"provider": {"config": {"fault": null}}}}),
        )
        .await
        .ok();
    await_failure(&space, "doomed", "CreateError").await;
    assert_eq!(names(&space.nodes().await), [node_name(&space, "slow")]);
    space.delete(MACHINE, "doomed").await.ok();
    space.await_gone(MACHINE, "doomed").await;
}

#[tokio::test]
async fn a_server_that_vanished_is_not_built_again() {
    let space = space().await;
    space
        .delete(NODE, &start(&space, "a", json!({})).await)
        .await
        .ok();
    let failed = await_failure(&space, "a", "ServerGone").await;
    assert_eq!(condition(&failed, "InfrastructureReady")["status"], "False");

    let pardon = json!({"status": {"failureReason": null, "failureMessage": null}});
    space.patch(MACHINE, "a/status", pardon).await.ok();
    assert_eq!(
        await_reconcile(&space, "a").await["status"]["failureReason"],
        "ServerGone"
    );
    assert!(space.nodes().await.is_empty());
}

#[tokio::test]
async fn it_waits_for_its_class_and_then_outlives_it() {
    let space = space().await;
    let by_class = json!({"spec": {"provider": {"config": null, "classRef": {"name": "small"}}}});
    space
        .create(MACHINE, &merged(machine(&space, "a", json!({})), by_class))
        .await
        .ok();
    assert_eq!(
        space
            .await_reason(MACHINE, "a", "Ready", "WaitingForClass")
            .await["status"]["phase"],
        "Pending"
    );
    space
        .create(
            CLASS,
            &object(
                CLASS,
                "small",
                json!({"config": {"kind": "SimulatedMachine"}}),
            ),
        )
        .await
        .ok();
    space.await_ready(MACHINE, "a").await;

    let node = space.nodes().await.remove(0);
    space
        .patch(
            CLASS,
            "small",
            json!({"spec": {"config": {"fault": "DeleteRetryable"}}}),
        )
        .await
        .ok();
    assert!(is_ready(&await_reconcile(&space, "a").await));
    space.delete(CLASS, "small").await.ok();
    assert!(is_ready(&await_reconcile(&space, "a").await));
    assert_untouched(&space, &node).await;
    space.delete(MACHINE, "a").await.ok();
    space.await_gone(MACHINE, "a").await;
    assert!(space.nodes().await.is_empty());
}

#[tokio::test]
async fn a_machine_of_no_provider_is_linked_by_provider_id_or_either_annotation() {
    let space = space().await;
    let by_id = json!({"spec": {"providerID": format!("other://{}", space.name)}});
    for (name, on_machine, on_node) in [
        ("id", by_id.clone(), by_id),
        (
            "new",
            json!({}),
            annotated("cluster.k8s.io/machine", format!("{}/new", space.name)),
        ),
        (
            "old",
            json!({}),
            annotated("machine", format!("{}/old", space.name)),
        ),
    ] {
        let unclaimed = object(MACHINE, name, json!({"node": {"labels": {"ours": "1"}}}));
        space
            .create(MACHINE, &merged(unclaimed, on_machine))
            .await
            .ok();
        assert_eq!(
            await_reconcile(&space, name).await["status"]["phase"],
            "Pending"
        );
        let node = join(&space, name, on_node).await;
        let linked = space.await_ready(MACHINE, name).await;
        assert_eq!(
            [
                &linked["status"]["phase"],
                &linked["status"]["nodeRef"]["name"]
            ],
            ["Running", &node_name(&space, name)]
        );
        assert_untouched(&space, &node).await;

        space.delete(NODE, &node_name(&space, name)).await.ok();
        space
            .await_reason(MACHINE, name, "Ready", "NodeNotFound")
            .await;
    }
}

#[tokio::test]
async fn its_node_follows_the_spec_and_keeps_what_others_set() {
    let space = space().await;
    let taint = |key, value| json!({"key": key, "value": value, "effect": "NoSchedule"});
    let first = json!({"kept": "1", "dropped": "1"});
    let settings = json!({
        "labels": first,
        "annotations": first,
        "taints": [taint("kept", "1"), taint("dropped", "1")],
    });
    let name = start(&space, "a", json!({"spec": {"node": settings}})).await;

    // Another client adds keys of its own to the Node, and removes the Machine's.
    let meddled = json!({"theirs": "1", "kept": null});
    let taints = [taint("theirs", "1"), taint("dropped", "1")];
    let patch = json!({
        "metadata": {"labels": meddled, "annotations": meddled},
        "spec": {"taints": taints},
    });
    space.patch(NODE, &name, patch).await.ok();
    space
        .await_object(NODE, &name, "our label", |node| {
            node["metadata"]["labels"]["kept"] == "1"
        })
        .await;

    let second = json!({"kept": "2", "dropped": null, "added": "2"});
    let taints = [
        taint("kept", "2"),
        taint("added", "2"),
        taint("node.kubernetes.io/unschedulable", ""),
    ];
    let settings = json!({"labels": second, "annotations": second, "taints": taints});
    space
        .patch(MACHINE, "a", json!({"spec": {"node": settings}}))
        .await
        .ok();
    space.await_ready(MACHINE, "a").await;
    let node = space.get(NODE, &name).await;
    let records = json!({"cluster.k8s.io/inherited": null, "cluster.k8s.io/machine": null});
    let expected = json!({"theirs": "1", "kept": "2", "added": "2"});
    assert_eq!(node["metadata"]["labels"], expected);
    assert_eq!(
        merged(node["metadata"]["annotations"].clone(), records),
        expected
    );
    assert_eq!(
        node["spec"]["taints"],
        json!([
            taint("theirs", "1"),
            taint("kept", "2"),
            taint("added", "2")
        ])
    );
}

#[tokio::test]
async fn a_lost_reply_makes_no_second_server() {
    let space = space().await;
    space
        .create(
            MACHINE,
            &machine(&space, "a", json!({"fault": "CreateReplyLost"})),
        )
        .await
        .ok();
    await_event(&space, "a", "Warning", "ProviderError").await;
    space.await_ready(MACHINE, "a").await;
    assert_eq!(space.nodes().await.len(), 1);
}

#[tokio::test]
async fn what_an_old_client_drops_from_status_comes_back() {
    let space = space().await;
    start(&space, "a", json!({})).await;
    let nodes = space.nodes().await;
    let old = merged(
        space.get(MACHINE.old(), "a").await,
        json!({"status": {"v1beta1": null}}),
    );
    let written = space
        .call("PUT", MACHINE.old(), "/a/status", "application/json", &old)
        .await
        .ok();
    assert_eq!(written["status"]["v1beta1"], Value::Null);

    let restored = space.await_ready(MACHINE, "a").await;
    assert_eq!(
        restored["status"]["confirmedProviderID"],
        restored["spec"]["providerID"]
    );
    assert_eq!(
        condition(&restored, "InfrastructureReady")["status"],
        "True"
    );
    assert_eq!(space.nodes().await, nodes);
}

#[tokio::test]
async fn it_cannot_touch_a_node_that_its_provider_did_not_make_for_it() {
    let other = space().await;
    let space = space().await;
    let node = other.get(NODE, &start(&other, "a", json!({})).await).await;
    let by_id = json!({"spec": {"providerID": node["spec"]["providerID"]}});
    let confirmed = json!({
        "confirmedProviderID": node["spec"]["providerID"],
        "nodeRef": {"name": name(&node)},
    });
    let forged = merged(
        merged(by_id.clone(), annotated(CLAIM, claim())),
        json!({"status": confirmed}),
    );
    let relabel = json!({
        "spec": {"node": {"labels": {"a": "b"}, "taints": [{"key": "a", "effect": "NoExecute"}]}},
    });
    for (patch, reason) in [
        (by_id.clone(), "ServerGone"),
        (
            json!({"spec": {"node": {"name": name(&node)}}}),
            "InvalidConfiguration",
        ),
        (
            merged(forged, json!({"spec": {"provider": null}})),
            "ServerGone",
        ),
    ] {
        space
            .create(
                MACHINE,
                &merged(
                    merged(machine(&space, "a", json!({})), relabel.clone()),
                    patch,
                ),
            )
            .await
            .ok();
        await_failure(&space, "a", reason).await;
        space.delete(MACHINE, "a").await.ok();
        space.await_gone(MACHINE, "a").await;
        assert_untouched(&space, &node).await;
    }

    // A Machine with no provider is linked to the Node. A provider's annotation that is added
    // afterwards must not give it any power over that Node.
    space
        .create(
            MACHINE,
            &merged(merged(object(MACHINE, "a", json!({})), relabel), by_id),
        )
        .await
        .ok();
    space.await_ready(MACHINE, "a").await;
    space.delete(MACHINE, "a").await.ok();
    space
        .await_reason(MACHINE, "a", "Deleting", "WaitingForOtherController")
        .await;
    space
        .patch(MACHINE, "a", annotated(CLAIM, claim()))
        .await
        .ok();
    space.await_gone(MACHINE, "a").await;
    assert_untouched(&space, &node).await;
}

#[tokio::test]
async fn a_settled_machine_causes_no_writes_even_on_heartbeats() {
    let space = space().await;
    let settings =
        json!({"labels": {"a": "b"}, "taints": [{"key": "a", "value": "", "effect": "NoExecute"}]});
    let node = start(&space, "a", json!({"spec": {"node": settings}})).await;
    let history = space.history(MACHINE).await;
    let status = format!("{node}/status");
    let mut ready = condition(&space.get(NODE, &node).await, "Ready").clone();
    for second in 0..5 {
        ready["lastHeartbeatTime"] = json!(format!("2030-01-01T00:00:0{second}Z"));
        space
            .patch(NODE, &status, json!({"status": {"conditions": [ready]}}))
            .await
            .ok();
        // Unlike a heartbeat, a changed annotation on the Node triggers a reconcile.
        space
            .patch(NODE, &node, annotated("theirs", second.to_string()))
            .await
            .ok();
    }
    let last = space.patch(NODE, &status, readiness("False")).await.ok();
    assert_eq!(
        history
            .states(|machines| !is_ready(&machines[0]))
            .await
            .len(),
        2
    );
    assert_untouched(&space, &last).await;
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn a_kill_between_the_create_and_the_status_write_makes_no_second_server() {
        let (site, manager) = Site::installed(&[]).await;
        let space = site.space().await;

        // A webhook that never answers blocks every write to the Machine until the manager has been
        // killed.
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let resources = ["machines", "machines/status"];
        let webhook = json!({
            "name": "silent.example.com",
            "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
            "rules": [{
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "operations": ["UPDATE"],
                "resources": resources,
            }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 1,
        });
        space
            .create(
                VALIDATING,
                &json!({"metadata": {"name": "silent"}, "webhooks": [webhook]}),
            )
            .await
            .ok();
        space
            .create(MACHINE, &object(MACHINE, "probe", json!({})))
            .await
            .ok();
        let probe = async || {
            space
                .patch(MACHINE, "probe?dryRun=All", annotated("a", "b"))
                .await
        };
        until("writes to fail", probe, |reply| {
            text(&reply.body["message"]).contains("silent.example.com")
        })
        .await;

        // The Machine is created with the annotations that the manager would write, since the webhook
        // blocks the manager's updates.
        let records = merged(
            annotated(CLAIM, claim()),
            annotated("cluster.k8s.io/placement", "{}"),
        );
        let created = space
            .create(MACHINE, &merged(machine(&space, "a", json!({})), records))
            .await
            .ok();
        let nodes = until(
            "the server",
            async || space.nodes().await,
            |nodes| !nodes.is_empty(),
        )
        .await;
        assert!(!manager.stop("KILL").await.success());
        assert_eq!(space.get(MACHINE, "a").await, created);

        space.delete(VALIDATING, "silent").await.ok();
        let _restarted = site.manager(&[]).await;
        space.await_ready(MACHINE, "a").await;
        assert_eq!(space.nodes().await, nodes);
    }
}
