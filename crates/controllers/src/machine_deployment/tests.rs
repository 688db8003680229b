use super::{
    observe::{Observed, ObservedSet},
    plan::{Plan, plan},
    status,
};
use crate::{fixtures::*, ownership::adopt};
use kube::ResourceExt;
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet},
    well_known::{annotation, label},
};
use std::sync::Arc;

/// A deployment at version 2, and its sets as `(replicas, Machines)` from version 1 up.
fn observed(replicas: i32, patch: Value, sets: &[(i32, &str)]) -> Observed {
    let deployment: MachineDeployment = object("md", merged(pool(replicas, "2"), patch));
    let mut owned = Vec::new();
    for (index, (size, letters)) in sets.iter().enumerate() {
        let number = (index + 1).to_string();
        let name = format!("v{number}");
        let fields = json!({
            "metadata": {"annotations": {
                annotation::REVISION: number,
                annotation::DESIRED_REPLICAS: replicas.to_string(),
            }},
            "status": {"observedGeneration": 1},
        });
        let mut set: MachineSet = object(&name, merged(pool(*size, &number), fields));
        adopt(&mut set, &deployment);
        owned.push(ObservedSet::new(
            Arc::new(set),
            machines(&name, letters),
            now(),
        ));
    }
    Observed {
        skew: None,
        deployment: Arc::new(deployment),
        all_sets: owned.iter().map(|owned| owned.set.clone()).collect(),
        sets: owned,
        class: None,
        is_paused: false,
    }
}

fn limits(surge: impl Into<Value>, unavailable: impl Into<Value>) -> Value {
    let limits = json!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
    json!({"spec": {"strategy": {"rollingUpdate": limits}}})
}

fn patched(mut observed: Observed, patch: Value) -> Observed {
    observed.deployment =
        Arc::new(serde_json::from_value(merged(json!(*observed.deployment), patch)).unwrap());
    observed
}

fn scaled(observed: Observed, replicas: i32) -> Observed {
    patched(observed, json!({"spec": {"replicas": replicas}}))
}

/// The sets once the plan has been carried out, and before any of them has acted on it.
fn after(mut observed: Observed, plan: &Plan) -> Observed {
    for owned in &mut observed.sets {
        for (old, new) in &plan.updates {
            if old.name_any() == owned.set.name_any() {
                *owned = ObservedSet::new(Arc::new(new.clone()), owned.machines.clone(), now());
            }
        }
    }
    if let Some(set) = &plan.create {
        let created = Arc::new(object("new", json!(set)));
        observed
            .sets
            .push(ObservedSet::new(created, Vec::new(), now()));
    }
    observed
}

fn step(observed: Observed) -> Observed {
    let plan = plan(&observed, now());
    after(observed, &plan)
}

fn sizes(observed: &Observed) -> Vec<i32> {
    observed
        .sets
        .iter()
        .map(|owned| owned.set.spec.replicas())
        .collect()
}

#[test]
fn a_rolling_update_keeps_to_both_limits() {
    for (replicas, patch, sets, expected) in [
        (3, json!({}), vec![], vec![3]),
        (3, json!({}), vec![(3, "aaa")], vec![3, 1]),
        (3, json!({}), vec![(3, "aaa"), (1, "u")], vec![3, 1]),
        (3, json!({}), vec![(3, "aaa"), (1, "a")], vec![2, 2]),
        (3, limits(0, 1), vec![(3, "aaa")], vec![2, 1]),
        (
            10,
            limits("25%", "25%"),
            vec![(10, "aaaaaaaaaa")],
            vec![8, 5],
        ),
        // Old Machines that are down go first, but no faster than new ones come up.
        (3, json!({}), vec![(3, "uuu"), (1, "u")], vec![3, 1]),
        (3, json!({}), vec![(3, "aau"), (1, "a")], vec![2, 2]),
        // A Machine that cannot be seen may be running Pods, so deleting it is not free.
        (3, limits(1, 1), vec![(3, "???"), (1, "a")], vec![3, 1]),
        (0, json!({}), vec![(3, "aaa"), (1, "u")], vec![0, 0]),
    ] {
        assert_eq!(
            sizes(&step(observed(replicas, patch, &sets))),
            expected,
            "{sets:?}"
        );
    }
}

#[test]
fn a_restored_deployment_waits_for_its_current_set_and_its_replicas() {
    let restored = || {
        merged(
            annotated(annotation::IDENTITY, "md/earlier"),
            annotated(annotation::REVISION, "2"),
        )
    };
    for (sets, second, is_waiting) in [
        (vec![], 599, true),
        (vec![], 600, false),
        (vec![(3, "aaa")], 1, true),
        (vec![(0, ""), (2, "aa")], 1, true),
        (vec![(1, "a"), (2, "aa")], 1, false),
    ] {
        let plan = plan(&observed(3, restored(), &sets), at(second));
        assert_eq!(plan.wait.is_some(), is_waiting, "{sets:?}");
        assert_eq!(
            plan.create.is_none() && plan.updates.is_empty(),
            is_waiting,
            "{sets:?}"
        );
    }
}

#[test]
fn an_empty_object_in_the_config_reaches_new_machines_and_replaces_none() {
    let configured =
        |config| json!({"spec": {"template": {"spec": {"provider": {"config": config}}}}});
    let first = step(observed(1, configured(json!({"kind": "K"})), &[]));
    let edited = step(patched(first, configured(json!({"spot": {}}))));
    assert_eq!(sizes(&edited), [1]);
    assert_eq!(
        json!(edited.sets[0].set.spec.template.spec.provider.config),
        json!({"kind": "K", "spot": {}})
    );
}

#[test]
fn a_set_that_has_not_acted_yet_is_not_counted_twice() {
    let once = step(observed(6, limits(3, 1), &[(5, "aaaaaa"), (3, "aaa")]));
    assert_eq!(sizes(&once), [2, 6]);
    assert_eq!(sizes(&step(once)), [2, 6], "5 stay available");
}

#[test]
fn scaling_in_mid_rollout_keeps_the_proportion() {
    let rollout = || observed(10, limits(3, 2), &[(8, "aaaaaaaa"), (5, "uuuuu")]);
    let paused = || patched(rollout(), json!({"spec": {"paused": true}}));
    assert_eq!(sizes(&step(scaled(rollout(), 15))), [11, 7]);
    assert_eq!(sizes(&step(step(scaled(paused(), 15)))), [11, 7]);
    assert_eq!(sizes(&step(scaled(paused(), 5))), [4, 3]);
}

#[test]
fn scaling_that_stopped_after_one_write_is_finished_and_not_done_twice() {
    let paused = json!({"spec": {"paused": true}});
    for (replicas, patch, sets, new_replicas) in [
        (4, json!({}), [(4, "Aaaa"), (1, "u")], 3),
        (4, paused.clone(), [(4, "AAaa"), (1, "u")], 3),
        (10, limits(3, 2), [(8, "aaaaaaaa"), (5, "uuuuu")], 15),
        (
            10,
            merged(limits(3, 2), paused),
            [(8, "aaaaaaaa"), (5, "uuuuu")],
            5,
        ),
    ] {
        let start = || scaled(observed(replicas, patch.clone(), &sets), new_replicas);
        let mut interrupted = plan(&start(), now());
        assert_eq!(interrupted.updates.len(), 2);
        interrupted.updates.pop();

        let resumed = step(after(start(), &interrupted));
        assert_eq!(sizes(&resumed), sizes(&step(start())), "{sets:?}");
    }
}

#[test]
fn scaling_down_takes_the_marked_machine_from_whichever_set_has_it() {
    for (old, new, expected) in [("aaa", "Au", [3, 1]), ("Aaa", "au", [2, 2])] {
        let scaled = step(scaled(observed(4, json!({}), &[(3, old), (2, new)]), 3));
        assert!(sizes(&scaled)[..] <= expected[..], "{:?}", sizes(&scaled));
        // The marked Machine stays surplus, however often the deployment plans before the set acts.
        let later = step(step(scaled));
        let index = usize::from(new.contains('A'));
        assert!(
            sizes(&later)[index] <= expected[index],
            "{:?}",
            sizes(&later)
        );
    }
}

#[test]
fn on_delete_replaces_only_what_was_deleted() {
    for (replicas, sets, expected) in [
        (3, vec![(3, "aaa")], [3, 0]),
        (3, vec![(3, "aad"), (0, "")], [2, 1]),
        (5, vec![(3, "aaa"), (0, "")], [3, 2]),
        (2, vec![(2, "aa"), (1, "a")], [1, 1]),
    ] {
        let on_delete = json!({"spec": {"strategy": {"type": "OnDelete"}}});
        assert_eq!(
            sizes(&step(observed(replicas, on_delete, &sets))),
            expected,
            "{sets:?}"
        );
    }
}

#[test]
fn a_paused_deployment_scales_but_does_not_roll() {
    let paused = || observed(3, json!({"spec": {"paused": true}}), &[(3, "aaa")]);
    assert_eq!(sizes(&step(paused())), [3]);
    assert_eq!(sizes(&step(scaled(paused(), 5))), [5]);

    let mut annotated = paused();
    annotated.is_paused = true;
    assert_eq!(sizes(&step(scaled(annotated, 5))), [3]);
}

#[test]
fn a_rollback_reuses_its_set_under_the_next_number() {
    let back = patched(
        observed(1, json!({}), &[(0, ""), (1, "a")]),
        json!({"spec": {"template": {"spec": {"version": "1"}}}}),
    );
    let plan = plan(&back, now());
    assert_eq!(plan.revision, Some(3));
    assert_eq!(plan.create, None);
    let annotations = after(back, &plan).sets[0].set.annotations().clone();
    for (key, value) in [
        (annotation::REVISION, "3"),
        (annotation::AUTOSCALER_REVISION, "3"),
        (annotation::REVISION_HISTORY, "1"),
    ] {
        assert_eq!(annotations[key], value);
    }
}

#[test]
fn history_is_trimmed_only_after_the_rollout() {
    for (limit, third, expected) in [
        (1, "", "v1 v2"),
        (0, "", "v1 v2 v3"),
        (5, "", ""),
        (0, "d", ""),
    ] {
        let patch = json!({"spec": {
            "revisionHistoryLimit": limit,
            "template": {"spec": {"version": "4"}},
        }});
        let observed = observed(1, patch, &[(0, ""), (0, ""), (0, third), (1, "a")]);
        let plan = plan(&observed, now());
        let deleted: Vec<String> = plan.deletes.iter().map(|set| set.name_any()).collect();
        assert_eq!(deleted.join(" "), expected);
    }
}

#[test]
fn a_name_that_is_taken_gets_another_hash() {
    let mut observed = observed(1, json!({}), &[]);
    let first = plan(&observed, now()).create.unwrap();
    observed
        .all_sets
        .push(Arc::new(object(&first.name_any(), pool(1, "other"))));
    let second = plan(&observed, now()).create.unwrap();
    assert_ne!(first.name_any(), second.name_any());
    assert_eq!(
        second.name_any(),
        format!(
            "md-{}",
            second.spec.selector.match_labels[label::TEMPLATE_HASH]
        )
    );
}

#[test]
fn an_in_place_edit_reaches_every_set_with_machines_and_makes_no_new_one() {
    let edit = json!({
        "metadata": {"labels": {"tier": "1"}},
        "spec": {"node": {"taints": [{"key": "a", "effect": "NoSchedule"}]}},
    });
    let edited = step(observed(
        3,
        json!({"spec": {"template": edit}}),
        &[(3, "aaa"), (1, "u")],
    ));
    assert_eq!(sizes(&edited), [3, 1]);
    for (owned, version) in edited.sets.iter().zip(["1", "2"]) {
        assert_eq!(
            json!(owned.set.spec.template),
            merged(pool(0, version)["spec"]["template"].take(), edit.clone())
        );
    }
    assert!(plan(&edited, now()).updates.is_empty());
}

#[test]
fn a_template_that_gains_empty_or_in_place_fields_replaces_nothing() {
    let defaulted = json!({
        "controlPlaneVersion": "",
        "configSource": {},
        "deletion": {"drainTimeoutSeconds": 600},
    });
    let patch = json!({"spec": {"template": {"spec": defaulted}}});
    let plan = plan(&observed(1, patch, &[(0, ""), (1, "a")]), now());
    assert_eq!(plan.create, None);
    for (old, new) in &plan.updates {
        assert_eq!(old.spec.replicas, new.spec.replicas);
    }
}

#[test]
fn an_invalid_deployment_does_nothing_and_says_why() {
    for (patch, reason) in [
        (limits("five", 0), "InvalidStrategy"),
        (json!({"spec": {"selector": null}}), "InvalidSelector"),
    ] {
        let plan = plan(&observed(1, patch, &[(1, "a")]), now());
        assert_eq!(plan.failure.unwrap().reason, reason);
        assert_eq!(plan.create, None);
        assert_eq!(plan.updates, []);
    }
}

#[test]
fn the_progress_deadline_counts_from_the_last_advance() {
    let mut last = json!(null);
    for (second, old, new, expected) in [
        (1000, "aa", "u", "MachineSetUpdated"),
        (1599, "aa", "u", "MachineSetUpdated"),
        (1600, "aa", "u", "ProgressDeadlineExceeded"),
        (1700, "aa", "a", "MachineSetUpdated"),
        (2299, "aa", "a", "MachineSetUpdated"),
        (2400, "", "aa", "NewMachineSetAvailable"),
        (9000, "", "au", "NewMachineSetAvailable"),
    ] {
        let observed = observed(2, json!({"status": last}), &[(2, old), (2, new)]);
        let (status, _) = status::derive(&observed, &Plan::default(), at(second));
        assert_eq!(
            status.conditions.get("Progressing").unwrap().reason,
            expected,
            "at {second}"
        );
        assert_eq!(status.conditions.is_true("Ready"), second == 2400);
        last = json!(status);
    }
}
