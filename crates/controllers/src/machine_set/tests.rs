use super::{
    execute::batch_size,
    observe::{Observed, Owner},
    plan::{Plan, plan},
    status,
    template::{new_machine, updated},
};
use crate::fixtures::*;
use kube::ResourceExt;
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{Machine, MachineSet},
    well_known::annotation,
};
use std::sync::Arc;

fn observed(replicas: i32, letters: &str, patch: Value) -> Observed {
    let set = Arc::new(object("set", merged(pool(replicas, "1.0.0"), patch)));
    Observed {
        skew: None,
        described: Default::default(),
        set,
        machines: machines("m", letters),
        orphans: Vec::new(),
        left_behind: Vec::new(),
        owner: None,
        is_paused: false,
    }
}

fn deleted_names(plan: &Plan) -> String {
    plan.deletes
        .iter()
        .map(|machine| machine.name_any())
        .collect::<Vec<_>>()
        .join(" ")
}

fn edited(machine: &Machine, patch: Value) -> Arc<Machine> {
    Arc::new(serde_json::from_value(merged(json!(machine), patch)).unwrap())
}

#[test]
fn marked_machines_go_first_then_failed_unready_and_unknown_ones_then_by_policy() {
    // In these fixtures a later Machine is an older one.
    for (policy, letters, expected) in [
        (None, "a?ufA", "m4 m3 m2 m1"),
        (None, "aaad", "m0 m1"),
        (Some("Oldest"), "aaa", "m2 m1"),
        (Some("Newest"), "aaa", "m0 m1"),
        (Some("Newest"), "aau", "m2 m0"),
    ] {
        let plan = plan(
            &observed(1, letters, json!({"spec": {"deletePolicy": policy}})),
            now(),
        );
        assert_eq!(deleted_names(&plan), expected, "{policy:?} {letters}");
    }
}

#[test]
fn a_protected_machine_is_skipped_and_named() {
    for (replicas, letters, expected, is_named) in [
        (1, "Pa", "m1", false),
        (0, "pa", "m1", true),
        (1, "pp", "", true),
    ] {
        let plan = plan(&observed(replicas, letters, json!({})), now());
        assert_eq!(deleted_names(&plan), expected, "{letters}");
        assert_eq!(
            plan.delay
                .is_some_and(|wait| wait.message.contains("skips m0")),
            is_named,
            "{letters}"
        );
    }
}

#[test]
fn a_restored_set_builds_nothing_until_ten_minutes_after_the_last_arrival() {
    // The set is from second 0, and its first Machine from second 100.
    for (identity, letters, second, creates) in [
        ("set/earlier", "", 599, 0),
        ("set/earlier", "", 600, 2),
        ("set/earlier", "a", 699, 0),
        ("set/earlier", "a", 700, 1),
        ("set/set", "a", 101, 1),
        ("copied/earlier", "", 1, 2),
    ] {
        let plan = plan(
            &observed(2, letters, annotated(annotation::IDENTITY, identity)),
            at(second),
        );
        let case = format!("{identity} {letters} {second}");
        assert_eq!(plan.creates, creates, "{case}");
        assert_eq!(plan.is_restoring, creates == 0, "{case}");
    }
}

#[test]
fn machines_that_lost_their_set_are_not_built_again() {
    let mut observed = observed(4, "a", json!({}));
    observed.left_behind = vec!["x".to_owned(), "y".to_owned()];
    let plan = plan(&observed, now());
    assert_eq!(plan.creates, 1);
    assert!(plan.delay.unwrap().message.contains("still count: x, y"));
}

#[test]
fn age_goes_by_the_time_before_a_migration() {
    let mut observed = observed(1, "aa", json!({"spec": {"deletePolicy": "Oldest"}}));
    observed.machines[0] = edited(
        &observed.machines[0],
        annotated(annotation::ORIGINAL_CREATION_TIME, "1970-01-01T00:00:01Z"),
    );
    assert_eq!(deleted_names(&plan(&observed, now())), "m0");
}

#[test]
fn creation_is_bounded() {
    let mismatch = json!({"spec": {"selector": {"matchLabels": {"pool": "b"}}}});
    for (replicas, letters, patch, creates, reason) in [
        (3, "af", json!({}), 1, "ScalingUp"),
        (3, "ad", json!({}), 2, "ScalingUp"),
        (2, "addd", json!({}), 0, "WaitingForRoom"),
        (10_000, "", json!({}), 200, "ScalingUp"),
        (3, "", json!({"spec": {"replicas": null}}), 1, "ScalingUp"),
        (3, "", deleted(), 0, "ScalingUp"),
        (3, "", mismatch, 0, "InvalidSelector"),
        (
            3,
            "",
            json!({"spec": {"selector": null}}),
            0,
            "InvalidSelector",
        ),
    ] {
        let observed = observed(replicas, letters, patch);
        let plan = plan(&observed, now());
        let status = status::derive(&observed, &plan, now());
        let ready = status.conditions.get("Ready").unwrap();
        assert_eq!(plan.creates, creates, "{letters}");
        assert_eq!(ready.reason, reason, "{letters}");
    }
}

#[test]
fn released_machines_count_towards_the_limit() {
    for (record, letters, creates, reason) in [
        ("set", "a", 2, None),
        ("set", "aaa", 1, Some("TooManyReleased")),
        ("set", "aaaa", 0, Some("TooManyReleased")),
        ("set:on-create", "a", 0, Some("LabelsRewritten")),
        ("other", "aaaa", 2, None),
    ] {
        let released = merged(
            annotated(annotation::RELEASED_BY, record),
            json!({"metadata": {"labels": {"pool": "x"}}}),
        );
        let mut observed = observed(2, "", json!({}));
        for machine in machines("o", letters) {
            observed.orphans.push(edited(&machine, released.clone()));
        }

        let plan = plan(&observed, now());
        let failure = plan.failure.map(|failure| failure.reason);
        assert_eq!(plan.creates, creates, "{record} {letters}");
        assert_eq!(failure, reason, "{record} {letters}");
    }
}

#[test]
fn a_deployments_set_creates_only_within_its_surge_and_never_as_an_old_on_delete_set() {
    let on_delete = json!({"spec": {"strategy": {"type": "OnDelete"}}});
    for (deployment, total, creates) in [
        (pool(3, "1.0.0"), 2, 2),
        (pool(3, "1.0.0"), 3, 1),
        (pool(3, "1.0.0"), 4, 0),
        (merged(pool(3, "1.0.0"), on_delete.clone()), 1, 2),
        (merged(pool(3, "2.0.0"), on_delete), 1, 0),
    ] {
        let mut observed = observed(3, "a", json!({}));
        observed.owner = Some(Owner {
            deployment: Arc::new(object("md", deployment)),
            sets: vec![observed.set.clone()],
            machines: total,
        });
        assert_eq!(plan(&observed, now()).creates, creates);
    }
}

#[test]
fn it_adopts_and_releases_before_it_counts() {
    let mut observed = observed(5, "a", json!({}));
    let owner = json!([{
        "apiVersion": "cluster.k8s.io/v1alpha1",
        "kind": "MachineSet",
        "name": "set",
        "uid": "set",
        "controller": true,
    }]);
    observed.machines[0] = edited(
        &observed.machines[0],
        json!({"metadata": {"labels": {"pool": "x"}, "ownerReferences": owner}}),
    );
    observed.orphans = machines("o", "ad");
    let plan = plan(&observed, now());
    let owners: Vec<_> = plan
        .owner_changes
        .iter()
        .map(|(_, new)| (new.name_any(), new.owner_references().len()))
        .collect();
    assert_eq!(owners, [("o0".to_owned(), 1), ("m0".to_owned(), 0)]);
    assert_eq!(plan.creates, 0);
}

#[test]
fn a_machine_counts_as_available_after_min_ready_seconds() {
    let observed = observed(4, "aa?ud", json!({"spec": {"minReadySeconds": 1030}}));
    for (second, expected, requeue_seconds) in
        [(1000, [4, 2, 0, 1], Some(30)), (1030, [4, 2, 2, 1], None)]
    {
        let plan = plan(&observed, at(second));
        let status = status::derive(&observed, &plan, at(second));
        let counts = [
            status.replicas,
            status.ready_replicas,
            status.available_replicas,
            status.deleting_replicas,
        ];
        assert_eq!(counts.map(Option::unwrap), expected);
        assert_eq!(
            plan.requeue().delay().map(|delay| delay.as_secs()),
            requeue_seconds
        );
    }
}

#[test]
fn a_machine_follows_its_template_in_place_and_keeps_what_others_added() {
    let set = |patch| object::<MachineSet>(&"s".repeat(200), merged(pool(1, "1.0.0"), patch));
    let first = set(json!({
        "metadata": {"annotations": {
            annotation::SPELLING: "providerConfig",
            "conversion.cluster.k8s.io/x": "1",
        }},
        "spec": {"template": {
            "metadata": {
                "labels": {"tier": "1"},
                "annotations": {"note": "1", annotation::CLAIM: "forged"},
            },
            "spec": {
                "node": {"taints": [{"key": "a", "effect": "NoSchedule"}]},
                "deletion": {"drainTimeoutSeconds": 5},
            },
        }},
    }));
    let machine = new_machine(&first, &mut fastrand::Rng::with_seed(1));
    let annotations: Vec<&String> = machine.annotations().keys().collect();
    assert_eq!(machine.name_any().len(), 63);
    assert_eq!(
        annotations,
        [annotation::INHERITED, annotation::SPELLING, "note"]
    );
    assert_eq!(updated(&machine, &first), None);

    let theirs = json!({
        "metadata": {"labels": {"theirs": "1"}},
        "spec": {"deletion": {"volumeDetachTimeoutSeconds": 9}},
    });
    let second = set(json!({"spec": {"template": {"spec": {
        "version": "2.0.0",
        "node": {"labels": {"zone": "b"}},
    }}}}));
    let machine = updated(&edited(&machine, theirs), &second).unwrap();
    assert_eq!(json!(machine.labels()), json!({"pool": "a", "theirs": "1"}));
    let spec = json!({
        "version": "1.0.0",
        "node": {"labels": {"zone": "b"}},
        "deletion": {"volumeDetachTimeoutSeconds": 9},
    });
    assert_eq!(json!(machine.spec), spec);
}

#[test]
fn batches_start_at_one_and_double() {
    let mut sizes: Vec<usize> = Vec::new();
    while sizes.iter().sum::<usize>() < 50 {
        sizes.push(batch_size(sizes.iter().sum(), 50));
    }
    assert_eq!(sizes, [1, 2, 4, 8, 16, 16, 3]);
}
