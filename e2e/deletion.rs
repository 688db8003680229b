//! A Machine's deletion, from the request until it is gone. No kubelet runs, so the tests report
//! the status of Pods and volumes themselves.

use crate::{
    harness::*,
    machines::{
        POWERED_OFF, assert_untouched, await_event, await_reconcile, join, machine, readiness,
        start,
    },
};
use futures::future::join_all;

pub const POD: Kind = Kind {
    name: "Pod",
    ..SECRET
};
const VOLUME: Kind = Kind {
    name: "PersistentVolume",
    ..NODE
};
const VOLUME_CLAIM: Kind = Kind {
    name: "PersistentVolumeClaim",
    ..SECRET
};

const DAEMON_SET: Kind = Kind {
    api_version: "apps/v1",
    name: "DaemonSet",
    is_namespaced: true,
};

const PRE_DRAIN: &str = "pre-drain.delete.hook.machine.cluster.k8s.io/backup";
const PRE_TERMINATE: &str = "pre-terminate.delete.hook.machine.cluster.k8s.io/backup";
const ABANDON: &str = "cluster.k8s.io/abandon";
const FINALIZER: &str = "example.com/hold";

pub fn budget(space: &Space<'_>) -> Kind {
    let api_version = if space.site.minor() >= 21 {
        "policy/v1"
    } else {
        "policy/v1beta1"
    };
    Kind {
        api_version,
        name: "PodDisruptionBudget",
        is_namespaced: true,
    }
}

fn add_finalizer() -> Value {
    json!({"metadata": {"finalizers": [FINALIZER]}})
}

fn remove_finalizers() -> Value {
    json!({"metadata": {"finalizers": null}})
}

fn pod_template(name: &str) -> Value {
    json!({
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    })
}

pub async fn run_pod(space: &Space<'_>, name: &str, node: &str, patch: Value) {
    let pod = merged(
        merged(pod_template(name), json!({"spec": {"nodeName": node}})),
        patch,
    );
    until(
        "the default ServiceAccount",
        async || space.create(POD, &pod).await,
        |reply| reply.code != 403,
    )
    .await
    .ok();
    let running = merged(readiness("True"), json!({"status": {"phase": "Running"}}));
    space
        .patch(POD, &format!("{name}/status"), running)
        .await
        .ok();
}

/// Runs the Pod `db` under a budget that allows no disruption.
pub async fn run_guarded_pod(space: &Space<'_>, node: &str) {
    run_pod(space, "db", node, json!({})).await;
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}});
    space
        .create(budget(space), &object(budget(space), "quorum", spec))
        .await
        .ok();
    space
        .await_object(budget(space), "quorum", "counted", |budget| {
            budget["status"]["currentHealthy"] == 1
        })
        .await;
}

/// Creates a DaemonSet, and returns the patch that makes it a Pod's owner.
async fn daemon_set(space: &Space<'_>) -> Value {
    let spec =
        json!({"selector": {"matchLabels": {"app": "agent"}}, "template": pod_template("agent")});
    let uid = space
        .create(DAEMON_SET, &object(DAEMON_SET, "agent", spec))
        .await
        .ok()["metadata"]["uid"]
        .take();
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": "agent",
        "uid": uid,
        "controller": true,
    });
    json!({"metadata": {"ownerReferences": [owner]}})
}

/// Binds a claim to a CSI volume whose handle is the claim's name.
async fn bind_volume(space: &Space<'_>, claim: &str) {
    let name = format!("{}-{claim}", space.name);
    let size = json!({"storage": "1Gi"});
    let modes = ["ReadWriteOnce"];
    let spec = json!({
        "capacity": size,
        "accessModes": modes,
        "csi": {"driver": "disk", "volumeHandle": claim},
    });
    space
        .create(VOLUME, &object(VOLUME, &name, spec))
        .await
        .ok();
    let spec = json!({"resources": {"requests": size}, "accessModes": modes, "volumeName": name});
    space
        .create(VOLUME_CLAIM, &object(VOLUME_CLAIM, claim, spec))
        .await
        .ok();
}

async fn report_attached(space: &Space<'_>, node: &str, handles: &[&str]) {
    let volume =
        |handle| json!({"name": format!("kubernetes.io/csi/disk^{handle}"), "devicePath": ""});
    let attached: Vec<_> = handles.iter().map(volume).collect();
    space
        .patch(
            NODE,
            &format!("{node}/status"),
            json!({"status": {"volumesAttached": attached}}),
        )
        .await
        .ok();
}

/// Waits until the deletion of the Machine `a` reaches the step `reason`, and returns the
/// condition's message.
async fn await_step(space: &Space<'_>, reason: &str) -> String {
    let machine = space.await_reason(MACHINE, "a", "Deleting", reason).await;
    assert_eq!(machine["status"]["phase"], "Deleting");
    text(&condition(&machine, "Deleting")["message"]).to_owned()
}

/// Waits until the Machine `a` reaches its pre-terminate hook, and removes the hook. Returns the
/// Machine as it was while it waited there.
async fn finish(space: &Space<'_>) -> Value {
    let machine = space
        .await_reason(MACHINE, "a", "Deleting", "WaitingForPreTerminateHook")
        .await;
    space
        .patch(MACHINE, "a", annotated(PRE_TERMINATE, Value::Null))
        .await
        .ok();
    await_destroyed(space).await;
    machine
}

async fn await_destroyed(space: &Space<'_>) {
    space.await_gone(MACHINE, "a").await;
    assert!(space.nodes().await.is_empty());
}

pub async fn is_running(space: &Space<'_>, pod: &str) -> bool {
    let pod = space.get(POD, pod).await;
    !pod.is_null() && !is_deleting(&pod)
}

/// Names the last step of a deletion that shows on `node`. Panics if an earlier step was skipped.
fn progress(node: &Value) -> &'static str {
    match (
        node["spec"]["unschedulable"] == true,
        node["metadata"]["annotations"].get(POWERED_OFF),
        is_deleting(node),
    ) {
        (false, None, false) => "in service",
        (true, None, false) => "cordoned",
        (true, Some(_), false) => "destroyed",
        (true, Some(_), true) => "deleted",
        _ => panic!("a step was skipped: {node}"),
    }
}

#[tokio::test]
async fn it_takes_each_step_in_order() {
    let space = space().await;
    let hooks = merged(annotated(PRE_DRAIN, ""), annotated(PRE_TERMINATE, ""));
    let slow = json!({"spec": {"provider": {"config": {"deleteSeconds": 1}}}});
    let node = start(&space, "a", merged(merged(hooks, slow), add_finalizer())).await;
    let stage = async || progress(&space.get(NODE, &node).await);
    space.patch(NODE, &node, add_finalizer()).await.ok();
    run_pod(&space, "web", &node, add_finalizer()).await;
    report_attached(&space, &node, &["data"]).await;

    space.delete(MACHINE, "a").await.ok();
    assert!(
        await_step(&space, "WaitingForPreDrainHook")
            .await
            .contains(PRE_DRAIN)
    );
    assert_eq!(
        (stage().await, is_running(&space, "web").await),
        ("in service", true)
    );

    space
        .patch(MACHINE, "a", annotated(PRE_DRAIN, Value::Null))
        .await
        .ok();
    assert!(
        await_step(&space, "Draining")
            .await
            .contains(&format!("{}/web", space.name))
    );
    assert_eq!(
        (stage().await, is_running(&space, "web").await),
        ("cordoned", false)
    );

    space.patch(POD, "web", remove_finalizers()).await.ok();
    assert!(
        await_step(&space, "WaitingForVolumes")
            .await
            .contains("disk^data")
    );

    report_attached(&space, &node, &[]).await;
    assert!(
        await_step(&space, "WaitingForPreTerminateHook")
            .await
            .contains(PRE_TERMINATE)
    );
    let emptied = space.get(MACHINE, "a").await;
    assert_eq!(
        ["Drained", "VolumesDetached"].map(|type_| &condition(&emptied, type_)["status"]),
        ["True", "True"]
    );
    assert_eq!(stage().await, "cordoned");

    let machines = space.history(MACHINE).await;
    let nodes = space.history(NODE).await;
    space
        .patch(MACHINE, "a", annotated(PRE_TERMINATE, Value::Null))
        .await
        .ok();
    let machines = machines
        .states(|all| all[0]["metadata"]["finalizers"] == json!([FINALIZER]))
        .await
        .concat();
    let mut nodes = nodes
        .states(|all| {
            all.iter()
                .any(|state| name(state) == node && is_deleting(state))
        })
        .await
        .concat();
    nodes.retain(|state| name(state) == node);
    nodes.dedup();
    assert!(
        machines
            .iter()
            .any(|machine| condition(machine, "Deleting")["reason"] == "DeletingServer")
    );
    assert_eq!(
        nodes.iter().map(progress).collect::<Vec<_>>(),
        ["cordoned", "destroyed", "deleted"]
    );
    // etcd numbers the writes to all kinds in one sequence, so resourceVersions show whether the
    // Node or the Machine was written first.
    let moment = |states: &[Value]| {
        text(&states.last().unwrap()["metadata"]["resourceVersion"])
            .parse::<u64>()
            .unwrap()
    };
    assert!(moment(&nodes) < moment(&machines));
    await_step(&space, "WaitingForFinalizers").await;
}

#[tokio::test]
async fn a_budget_blocks_the_drain_until_it_can_be_met() {
    let space = space().await;
    let node = start(&space, "a", json!({})).await;
    run_guarded_pod(&space, &node).await;
    run_pod(&space, "web", &node, json!({})).await;
    space.delete(MACHINE, "a").await.ok();
    let message = await_step(&space, "DrainBlocked").await;
    assert!(
        message.contains(&format!("{}/db", space.name)) && message.contains("quorum"),
        "{message}"
    );
    await_event(&space, "a", "Warning", "DrainBlocked").await;
    space.await_gone(POD, "web").await;
    assert!(is_running(&space, "db").await);

    run_pod(
        &space,
        "replica",
        "elsewhere",
        json!({"metadata": {"labels": {"app": "db"}}}),
    )
    .await;
    await_destroyed(&space).await;
    assert_eq!(names(&space.list(POD).await), ["replica"]);
}

#[tokio::test]
async fn the_timeout_ends_a_drain_whose_budget_can_never_be_met() {
    let space = space().await;
    let node = start(&space, "a", annotated(PRE_TERMINATE, "")).await;
    run_guarded_pod(&space, &node).await;
    space
        .patch(
            MACHINE,
            "a",
            json!({"spec": {"deletion": {"drainTimeoutSeconds": 3}}}),
        )
        .await
        .ok();
    space.delete(MACHINE, "a").await.ok();
    let machine = finish(&space).await;
    let drained = condition(&machine, "Drained");
    assert!(
        drained["reason"] == "TimedOut" && text(&drained["message"]).contains("/db"),
        "{drained}"
    );
    assert!(is_running(&space, "db").await);
}

#[tokio::test]
async fn a_dead_node_is_not_waited_for_beyond_its_pods_grace_period() {
    let space = space().await;
    let node = start(&space, "a", json!({})).await;
    run_pod(
        &space,
        "web",
        &node,
        json!({"spec": {"terminationGracePeriodSeconds": 2}}),
    )
    .await;
    report_attached(&space, &node, &["data"]).await;
    space
        .patch(NODE, &format!("{node}/status"), readiness("Unknown"))
        .await
        .ok();
    space
        .await_reason(MACHINE, "a", "Ready", "NodeNotReady")
        .await;
    let history = space.history(MACHINE).await;
    space.delete(MACHINE, "a").await.ok();
    await_destroyed(&space).await;
    let states = history.states(<[Value]>::is_empty).await.concat();
    assert!(
        states
            .iter()
            .any(|state| text(&condition(state, "Deleting")["message"]).ends_with("/web")),
        "status names the Pod"
    );
    assert!(
        is_deleting(&space.get(POD, "web").await),
        "evicted, though nothing confirmed that it stopped"
    );
}

#[tokio::test]
async fn daemon_set_and_mirror_pods_are_skipped() {
    let space = space().await;
    let node = start(&space, "a", json!({})).await;
    run_pod(&space, "agent", &node, daemon_set(&space).await).await;
    run_pod(
        &space,
        "mirror",
        &node,
        annotated("kubernetes.io/config.mirror", "hash"),
    )
    .await;
    run_pod(&space, "web", &node, json!({})).await;
    space.delete(MACHINE, "a").await.ok();
    await_destroyed(&space).await;
    assert!(is_running(&space, "agent").await && is_running(&space, "mirror").await);
    assert_eq!(space.get(POD, "web").await, Value::Null);
}

#[tokio::test]
async fn the_timeout_ends_the_wait_for_a_volume() {
    let space = space().await;
    let timeout = json!({"spec": {"deletion": {"volumeDetachTimeoutSeconds": 3}}});
    let node = start(&space, "a", merged(annotated(PRE_TERMINATE, ""), timeout)).await;
    report_attached(&space, &node, &["stuck"]).await;
    space
        .patch(NODE, &format!("{node}/status"), readiness("True"))
        .await
        .ok();
    // The condition was reported after the volume, so once the Machine shows it the controller has
    // seen the volume too.
    space
        .await_object(MACHINE, "a", "the report", |machine| {
            machine["status"]["nodeConditions"][0]["reason"] == "Reported"
        })
        .await;
    space.delete(MACHINE, "a").await.ok();
    let machine = finish(&space).await;
    let detached = condition(&machine, "VolumesDetached");
    assert!(
        detached["reason"] == "TimedOut" && text(&detached["message"]).contains("disk^stuck"),
        "{detached}"
    );
}

#[tokio::test]
async fn a_daemon_sets_volumes_are_not_waited_for_but_a_finished_pods_are() {
    let space = space().await;
    let node = start(&space, "a", json!({})).await;
    let claims = ["logs", "agent-scratch", "results"];
    join_all(claims.map(|claim| bind_volume(&space, claim))).await;
    report_attached(&space, &node, &claims).await;
    let claimed = |claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    let template = json!({
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let ephemeral = json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}});
    let volumes = [
        claimed("logs"),
        if space.site.minor() >= 21 {
            ephemeral
        } else {
            claimed("agent-scratch")
        },
    ];
    run_pod(
        &space,
        "agent",
        &node,
        merged(
            daemon_set(&space).await,
            json!({"spec": {"volumes": volumes}}),
        ),
    )
    .await;
    run_pod(
        &space,
        "job",
        &node,
        json!({"spec": {"volumes": [claimed("results")]}}),
    )
    .await;
    space
        .patch(POD, "job/status", json!({"status": {"phase": "Succeeded"}}))
        .await
        .ok();

    space.delete(MACHINE, "a").await.ok();
    let message = await_step(&space, "WaitingForVolumes").await;
    assert_eq!(
        message,
        "waiting for volumes to detach: kubernetes.io/csi/disk^results"
    );
    report_attached(&space, &node, &claims[..2]).await;
    await_destroyed(&space).await;
}

#[tokio::test]
async fn more_waiting_machines_than_workers_do_not_hold_up_a_new_one() {
    let space = space().await;
    let waiting: Vec<_> = (0..20).map(|index| format!("m{index}")).collect();
    let block = async |name: &String| {
        run_pod(
            &space,
            name,
            &start(&space, name, json!({})).await,
            add_finalizer(),
        )
        .await;
        space.delete(MACHINE, name).await.ok();
        space
            .await_reason(MACHINE, name, "Deleting", "Draining")
            .await;
    };
    for batch in waiting.chunks(5) {
        join_all(batch.iter().map(block)).await;
    }
    start(&space, "new", json!({})).await;
    let machines = space.list(MACHINE).await;
    assert_eq!(
        machines
            .iter()
            .filter(|machine| condition(machine, "Deleting")["reason"] == "Draining")
            .count(),
        waiting.len()
    );
    for name in &waiting {
        space.patch(POD, name, remove_finalizers()).await.ok();
    }
    until(
        "the rest to go",
        async || names(&space.list(MACHINE).await),
        |left| *left == ["new"],
    )
    .await;
}

#[tokio::test]
async fn a_failing_provider_keeps_the_machine_and_its_node() {
    let space = space().await;
    let node = start(
        &space,
        "a",
        json!({"spec": {"provider": {"config": {"fault": "DeleteRetryable"}}}}),
    )
    .await;
    space.delete(MACHINE, "a").await.ok();
    assert_eq!(
        await_step(&space, "ProviderError").await,
        "simulated retryable fault"
    );
    assert_eq!(progress(&space.get(NODE, &node).await), "cordoned");
    space.patch(MACHINE, "a", annotated(ABANDON, "")).await.ok();
    space.await_gone(MACHINE, "a").await;
}

#[tokio::test]
async fn a_machine_deleted_while_it_boots_leaves_no_server() {
    let space = space().await;
    space
        .create(MACHINE, &machine(&space, "a", json!({"bootSeconds": 600})))
        .await
        .ok();
    space
        .await_reason(MACHINE, "a", "Ready", "Provisioning")
        .await;
    space.delete(MACHINE, "a").await.ok();
    await_destroyed(&space).await;
}

#[tokio::test]
async fn an_old_clients_status_write_does_not_skip_the_drain() {
    let space = space().await;
    run_guarded_pod(&space, &start(&space, "a", json!({})).await).await;
    space.delete(MACHINE, "a").await.ok();
    await_step(&space, "DrainBlocked").await;
    space
        .patch(
            MACHINE.old(),
            "a/status",
            json!({"status": {"v1beta1": null}}),
        )
        .await
        .ok();
    await_step(&space, "DrainBlocked").await;
    space.delete(budget(&space), "quorum").await.ok();
    await_destroyed(&space).await;
}

#[tokio::test]
async fn skip_drain_ends_a_blocked_drain_and_the_wait_for_volumes() {
    let space = space().await;
    let node = start(&space, "a", json!({})).await;
    run_guarded_pod(&space, &node).await;
    report_attached(&space, &node, &["data"]).await;
    space.delete(MACHINE, "a").await.ok();
    await_step(&space, "DrainBlocked").await;
    space
        .patch(MACHINE, "a", annotated("cluster.k8s.io/skip-drain", ""))
        .await
        .ok();
    await_destroyed(&space).await;
    assert!(is_running(&space, "db").await);
}

#[tokio::test]
async fn an_abandoned_server_is_untouched_and_a_machine_of_the_same_name_may_adopt_it() {
    let space = space().await;
    let node = space
        .get(NODE, &start(&space, "a", annotated(ABANDON, "")).await)
        .await;
    run_pod(&space, "web", name(&node), json!({})).await;
    space.delete(MACHINE, "a").await.ok();
    space.await_gone(MACHINE, "a").await;
    await_event(&space, "a", "Warning", "Abandoned").await;
    assert!(is_running(&space, "web").await);
    start(&space, "a", annotated("cluster.k8s.io/adopt-server", "")).await;
    assert_eq!(names(&space.nodes().await), [name(&node)]);
    assert_untouched(&space, &node).await;
}

#[tokio::test]
async fn a_protected_cluster_or_deployment_cannot_be_deleted() {
    let space = space().await;
    let protect = "cluster.k8s.io/protect";
    for (kind, object) in [
        (DEPLOYMENT, pool(DEPLOYMENT, "a", 0, simulated(json!({})))),
        (CLUSTER, cluster("a")),
    ] {
        space
            .create(kind, &merged(object, annotated(protect, "")))
            .await
            .ok();
        for version in [kind, kind.old()] {
            let refusal = space.delete(version, "a").await;
            assert!(
                refusal.code >= 400 && text(&refusal.body["message"]).contains(protect),
                "{refusal:?}"
            );
        }
        space
            .patch(kind, "a", annotated(protect, Value::Null))
            .await
            .ok();
        space.delete(kind, "a").await.ok();
        space.await_gone(kind, "a").await;
    }
}

#[tokio::test]
async fn another_controllers_machine_is_left_to_it_if_it_may_have_a_server() {
    let space = space().await;
    let of_kind = |name, kind| {
        object(
            MACHINE,
            name,
            json!({"provider": {"config": {"kind": kind}}}),
        )
    };
    let node = join(
        &space,
        "linked",
        annotated("machine", format!("{}/linked", space.name)),
    )
    .await;
    for machine in [
        of_kind("declared", "ForeignMachine"),
        of_kind("linked", "Unknown"),
        merged(
            of_kind("identified", "Unknown"),
            json!({"spec": {"providerID": "other://1"}}),
        ),
        merged(
            of_kind("migrated", "Unknown"),
            annotated("migration.cluster.k8s.io/original-uid", "1"),
        ),
    ] {
        let name = name(&machine);
        space.create(MACHINE, &machine).await.ok();
        if name == "linked" {
            space.await_ready(MACHINE, name).await;
        }
        space.delete(MACHINE, name).await.ok();
        let waiting = space
            .await_reason(MACHINE, name, "Deleting", "WaitingForOtherController")
            .await;
        assert!(
            text(&condition(&waiting, "Deleting")["message"]).contains(ABANDON),
            "{waiting}"
        );
        space
            .patch(MACHINE, name, annotated(ABANDON, ""))
            .await
            .ok();
        space.await_gone(MACHINE, name).await;
    }
    assert_untouched(&space, &node).await;

    space
        .create(MACHINE, &of_kind("mistyped", "Unknown"))
        .await
        .ok();
    assert_eq!(
        condition(&await_reconcile(&space, "mistyped").await, "Ready")["reason"],
        "NoProvider"
    );
    space.delete(MACHINE, "mistyped").await.ok();
    space.await_gone(MACHINE, "mistyped").await;
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn the_manager_moves_off_its_own_node_before_that_is_destroyed() {
        let (site, manager) = Site::running(&["--node-name=home"]).await;
        let space = site.space().await;
        let node = start(&space, "a", json!({"spec": {"node": {"name": "home"}}})).await;
        run_pod(&space, "manager", &node, json!({})).await;
        space.delete(MACHINE, "a").await.ok();
        await_step(&space, "WaitingForManagerToMove").await;
        assert!(!is_running(&space, "manager").await);
        assert_eq!(progress(&space.get(NODE, &node).await), "cordoned");

        manager.stop("TERM").await;
        let _moved = site.manager(&["--node-name=elsewhere"]).await;
        await_destroyed(&space).await;
    }
}
