//! MachineDeployments. The rolling update itself is in `main_job`.

use crate::harness::*;

const REVISION: &str = "machinedeployment.clusters.k8s.io/revision";

async fn start(space: &Space<'_>, replicas: i64, spec: Value) -> Vec<String> {
    let deployment = merged(
        pool(DEPLOYMENT, "a", replicas, simulated(json!({}))),
        json!({"spec": spec}),
    );
    space.create(DEPLOYMENT, &deployment).await.ok();
    space.await_ready(DEPLOYMENT, "a").await;
    names(&space.list(MACHINE).await)
}

async fn edit(space: &Space<'_>, spec: Value) -> Reply {
    space.patch(DEPLOYMENT, "a", json!({"spec": spec})).await
}

fn template(machine_spec: Value) -> Value {
    json!({"template": {"spec": machine_spec}})
}

/// Waits until the sets, oldest revision first, have these revisions and sizes, and have acted on
/// them.
async fn await_sets(space: &Space<'_>, expected: &[(&str, i64)]) {
    let look = async || {
        let size = |set: &Value| {
            set["spec"]["replicas"]
                .as_i64()
                .filter(|size| set["status"]["replicas"] == *size)
                .unwrap_or(-1)
        };
        let mut sets: Vec<_> = space
            .list(SET)
            .await
            .iter()
            .map(|set| {
                (
                    text(&set["metadata"]["annotations"][REVISION]).to_owned(),
                    size(set),
                )
            })
            .collect();
        sets.sort();
        sets
    };
    until("the sets", look, |sets| {
        sets.iter()
            .map(|(revision, size)| (&**revision, *size))
            .eq(expected.iter().copied())
    })
    .await;
}

#[tokio::test]
async fn labels_annotations_taints_and_timeouts_change_in_place() {
    let space = space().await;
    let before = start(&space, 2, json!({})).await;
    let taint = json!({"key": "gpu", "effect": "NoSchedule"});
    let node = json!({"labels": {"zone": "b"}, "annotations": {"note": "node"}, "taints": [taint]});
    let metadata = json!({"labels": {"tier": "1"}, "annotations": {"note": "machine"}});
    let reply = edit(
        &space,
        json!({"template": {
            "metadata": metadata,
            "spec": {"node": node, "deletion": {"drainTimeoutSeconds": 5}},
        }}),
    )
    .await;
    assert_eq!((reply.code, reply.warnings), (200, vec![]));

    let marks = |node: &Value| {
        let metadata = &node["metadata"];
        [
            metadata["labels"]["zone"] == "b",
            metadata["annotations"]["note"] == "node",
            items(&node["spec"]["taints"]).contains(&taint),
        ]
    };
    until(
        "the Nodes to follow",
        async || space.nodes().await,
        |nodes| nodes.iter().all(|node| marks(node) == [true; 3]),
    )
    .await;
    for machine in space.list(MACHINE).await {
        let metadata = &machine["metadata"];
        let deletion = &machine["spec"]["deletion"];
        assert_eq!(
            json!([
                metadata["labels"]["tier"],
                metadata["annotations"]["note"],
                deletion
            ]),
            json!(["1", "machine", {"drainTimeoutSeconds": 5}])
        );
    }

    edit(
        &space,
        json!({"template": {"metadata": {"labels": {"tier": null}}, "spec": {"node": null}}}),
    )
    .await
    .ok();
    until(
        "the Nodes to follow",
        async || space.nodes().await,
        |nodes| nodes.iter().all(|node| marks(node) == [false; 3]),
    )
    .await;
    let machines = space.list(MACHINE).await;
    assert!(
        machines
            .iter()
            .all(|machine| machine["metadata"]["labels"]["tier"].is_null())
    );
    assert_eq!((names(&machines), space.list(SET).await.len()), (before, 1));
}

#[tokio::test]
async fn a_dry_run_says_how_many_machines_an_update_would_replace_and_why() {
    let space = space().await;
    start(&space, 2, json!({})).await;
    for (kind, spec, field) in [
        (DEPLOYMENT, json!({"version": kubelet(1)}), "spec.version"),
        (
            DEPLOYMENT.old(),
            json!({"providerSpec": {"value": {"bootSeconds": 1}}}),
            "spec.providerSpec.value",
        ),
    ] {
        let reply = space
            .patch(kind, "a?dryRun=All", json!({"spec": template(spec)}))
            .await;
        let warning =
            format!(r#"299 - "spec.template.{field}: this change will replace 2 Machines""#);
        let warnings = if space.site.relays_warnings() {
            vec![warning]
        } else {
            Vec::new()
        };
        assert_eq!((reply.code, reply.warnings), (200, warnings));
    }
    assert_eq!(
        space.get(DEPLOYMENT, "a").await["metadata"]["generation"],
        1
    );
}

#[tokio::test]
async fn on_delete_replaces_a_machine_only_when_it_is_deleted() {
    let space = space().await;
    let before = start(&space, 2, json!({"strategy": {"type": "OnDelete"}})).await;
    edit(&space, template(json!({"version": kubelet(1)})))
        .await
        .ok();
    await_sets(&space, &[("1", 2), ("2", 0)]).await;
    assert_eq!(names(&space.list(MACHINE).await), before);

    let history = space.history(MACHINE).await;
    space.delete(MACHINE, &before[0]).await.ok();
    await_sets(&space, &[("1", 1), ("2", 1)]).await;
    space.delete(MACHINE, &before[1]).await.ok();
    let is_new = |machine: &Value| machine["spec"]["version"] == "1.34.1";
    let seen = history
        .states(|machines| machines.len() == 2 && machines.iter().all(is_new))
        .await
        .concat();
    assert!(
        seen.iter()
            .all(|machine| is_new(machine) || before.iter().any(|old| old == name(machine))),
        "the old set made another"
    );
}

#[tokio::test]
async fn a_stuck_rollout_passes_its_deadline_scales_in_proportion_and_rolls_back() {
    let space = space().await;
    let strategy = json!({"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}});
    start(
        &space,
        4,
        json!({"strategy": strategy, "progressDeadlineSeconds": 2}),
    )
    .await;
    edit(&space, template(simulated(json!({"fault": "NeverReady"}))))
        .await
        .ok();
    await_sets(&space, &[("1", 3), ("2", 3)]).await;
    let stuck = space
        .await_reason(DEPLOYMENT, "a", "Progressing", "ProgressDeadlineExceeded")
        .await;
    assert_eq!(
        json!([
            condition(&stuck, "Progressing")["status"],
            condition(&stuck, "Available")["status"]
        ]),
        json!(["False", "True"])
    );

    edit(&space, json!({"replicas": 6, "paused": true}))
        .await
        .ok();
    await_sets(&space, &[("1", 4), ("2", 4)]).await;

    edit(
        &space,
        json!({"paused": false, "template": {"spec": {"provider": {"config": {"fault": null}}}}}),
    )
    .await
    .ok();
    await_sets(&space, &[("2", 0), ("3", 6)]).await;
    let done = space
        .await_reason(DEPLOYMENT, "a", "Progressing", "NewMachineSetAvailable")
        .await;
    assert_eq!(done["metadata"]["annotations"][REVISION], "3");
}

#[tokio::test]
async fn pausing_holds_the_rollout_and_old_sets_are_trimmed_to_the_limit() {
    let space = space().await;
    start(&space, 1, json!({"revisionHistoryLimit": 1})).await;
    edit(
        &space,
        merged(
            json!({"paused": true, "replicas": 2}),
            template(json!({"version": kubelet(1)})),
        ),
    )
    .await
    .ok();
    space
        .await_reason(DEPLOYMENT, "a", "Progressing", "DeploymentPaused")
        .await;
    await_sets(&space, &[("1", 2)]).await;

    edit(&space, json!({"paused": false})).await.ok();
    await_sets(&space, &[("1", 0), ("2", 2)]).await;
    edit(&space, template(json!({"version": kubelet(2)})))
        .await
        .ok();
    await_sets(&space, &[("2", 0), ("3", 2)]).await;
}

#[tokio::test]
async fn a_set_whose_name_is_taken_gets_another() {
    let space = space().await;
    start(&space, 0, json!({})).await;
    let taken = names(&space.list(SET).await).remove(0);
    space.delete(DEPLOYMENT, "a").await.ok();
    space.await_gone(DEPLOYMENT, "a").await;
    space
        .create(SET, &pool(SET, &taken, 0, json!({})))
        .await
        .ok();

    let machine = start(&space, 1, json!({})).await.remove(0);
    assert!(!machine.starts_with(&taken), "{machine}");
    assert!(space.get(SET, &taken).await["metadata"]["ownerReferences"].is_null());
}

#[tokio::test]
async fn a_restart_amid_a_burst_of_edits_makes_exactly_one_set() {
    let space = space().await;
    let before = start(&space, 2, json!({"revisionHistoryLimit": 10})).await;
    for burst in 0..20 {
        let annotations = json!({"cluster.k8s.io/restarted-at": "now", "burst": burst.to_string()});
        edit(
            &space,
            json!({"template": {"metadata": {"annotations": annotations}}}),
        )
        .await
        .ok();
    }
    space.await_ready(DEPLOYMENT, "a").await;
    await_sets(&space, &[("1", 0), ("2", 2)]).await;
    assert!(
        names(&space.list(MACHINE).await)
            .iter()
            .all(|name| !before.contains(name))
    );
}

#[tokio::test]
async fn a_hook_from_the_template_stays_removed_and_a_deleted_sets_machines_still_count() {
    let space = space().await;
    let hook = "pre-drain.delete.hook.machine.cluster.k8s.io/backup";
    let before = start(
        &space,
        2,
        json!({"template": {"metadata": {"annotations": {hook: ""}}}}),
    )
    .await;
    let set = names(&space.list(SET).await).remove(0);
    let history = space.history(MACHINE).await;
    space.delete(SET, &set).await.ok();
    let lacks_room = |set: &Value| condition(set, "Ready")["reason"] == "WaitingForRoom";
    until(
        "a new set that lacks room",
        async || space.list(SET).await,
        |sets| sets.iter().any(lacks_room),
    )
    .await;
    let unhook = async |machine: &str| {
        space
            .await_reason(MACHINE, machine, "Deleting", "WaitingForPreDrainHook")
            .await;
        space
            .patch(MACHINE, machine, annotated(hook, Value::Null))
            .await
            .ok();
        space.await_gone(MACHINE, machine).await;
    };
    unhook(&before[0]).await;
    unhook(&before[1]).await;
    let states = history
        .states(|machines| {
            machines.len() == 2 && machines.iter().all(is_ready) && names(machines) != before
        })
        .await;
    assert_eq!(
        states.iter().map(Vec::len).max(),
        Some(3),
        "replicas + maxSurge"
    );

    // This Machine's set still exists, and must not put the hook back during the Machine's
    // deletion.
    let machine = name(&states.last().unwrap()[0]);
    space
        .patch(
            MACHINE,
            machine,
            json!({"metadata": {"finalizers": ["machine.cluster.k8s.io", "example.com/keep"]}}),
        )
        .await
        .ok();
    space.delete(MACHINE, machine).await.ok();
    space
        .await_reason(MACHINE, machine, "Deleting", "WaitingForPreDrainHook")
        .await;
    space
        .patch(MACHINE, machine, annotated(hook, Value::Null))
        .await
        .ok();
    let has_been_seen = |machine: &Value| {
        !text(&machine["metadata"]["annotations"]["cluster.k8s.io/inherited"]).contains(hook)
    };
    let seen = space
        .await_object(MACHINE, machine, "its set to take note", has_been_seen)
        .await;
    assert!(seen["metadata"]["annotations"][hook].is_null());
}

#[tokio::test]
async fn deleting_its_set_or_itself_with_cascade_orphan_replaces_nothing() {
    let space = space().await;
    let before = start(&space, 2, json!({})).await;
    let set = space.list(SET).await.remove(0);
    // Another controller's finalizer keeps the set for a while after the garbage collector has
    // finished with it.
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    space
        .patch(
            SET,
            name(&set),
            finalizers(&["cluster.k8s.io/pool", "example.com/slow"]),
        )
        .await
        .ok();
    space
        .kubectl(&[
            "delete",
            "ms",
            name(&set),
            space.site.orphan_flag(),
            "--wait=false",
        ])
        .await
        .ok();
    let is_left = |set: &Value| set["metadata"]["finalizers"] == json!(["example.com/slow"]);
    space
        .await_object(SET, name(&set), "the other finalizer alone", is_left)
        .await;
    space
        .patch(DEPLOYMENT, "a", json!({"spec": {"minReadySeconds": 1}}))
        .await
        .ok();
    space
        .await_reason(DEPLOYMENT, "a", "Available", "MinimumReplicasUnavailable")
        .await;
    assert_eq!(names(&space.list(SET).await), [name(&set)]);
    space.patch(SET, name(&set), finalizers(&[])).await.ok();
    let is_new =
        |current: &Value| is_ready(current) && current["metadata"]["uid"] != set["metadata"]["uid"];
    space
        .await_object(SET, name(&set), "a successor", is_new)
        .await;
    until(
        "the same Machines",
        async || names(&space.list(MACHINE).await),
        |now| *now == before,
    )
    .await;

    space
        .kubectl(&["delete", "md", "a", space.site.orphan_flag()])
        .await
        .ok();
    assert_eq!(start(&space, 2, json!({})).await, before);
}
