use super::*;
use crate::fixtures::{annotated, condition, controlled_by, merged, object, pool};
use jiff::Timestamp;
use kube::api::Patch;
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet},
    well_known::{annotation, label},
};

const NOW: Timestamp = Timestamp::constant(1000, 0);

/// An [`Error`] has no `PartialEq`, so its message is compared.
fn comparable<T>(result: Result<T, Error>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

fn deployment(version: &str, fields: Value) -> MachineDeployment {
    let stored = json!({"metadata": {"resourceVersion": "7"}});
    object("d", merged(merged(pool(2, version), stored), fields))
}

fn with_config(config: Value) -> MachineDeployment {
    let mut deployment = deployment("1.0.0", annotated(annotation::CHANGE_CAUSE, "latest"));
    deployment.spec.template.spec.provider.config = Some(config.into());
    deployment
}

/// Revision N has the Nth deployment's template.
fn history(deployment: &MachineDeployment, past: &[MachineDeployment]) -> History {
    let mut sets = Vec::new();
    for (earlier, number) in past.iter().zip(1..) {
        let revision = annotated(annotation::REVISION, &format!("{number}"));
        let fields = merged(revision, controlled_by("d"));
        let mut set: MachineSet = object(&format!("s{number}"), fields);
        set.spec.template = earlier.spec.template.clone();
        let labels = &mut set.spec.template.metadata.labels;
        labels.insert(label::TEMPLATE_HASH.to_owned(), "hash".to_owned());
        sets.push(set);
    }
    sets.push(object("unrelated", annotated(annotation::REVISION, "9")));
    History::new(deployment, sets)
}

fn patched(deployment: &MachineDeployment, patch: &Patch<Value>) -> MachineDeployment {
    let mut object = json!(deployment);
    match patch {
        Patch::Json(steps) => json_patch::patch(&mut object, steps).unwrap(),
        Patch::Merge(fields) => json_patch::merge(&mut object, fields),
        other => panic!("{other:?}"),
    }
    serde_json::from_value(object).unwrap()
}

#[test]
fn the_previous_revision_is_the_newest_that_is_not_current() {
    let past = ["1.0.0", "2.0.0", "3.0.0"].map(|version| deployment(version, json!({})));
    for (version, kept, asked, expected) in [
        ("3.0.0", 3, 0, Ok(2)),
        ("4.0.0", 3, 0, Ok(3)),
        ("2.0.0", 3, 0, Ok(3)),
        ("3.0.0", 3, 1, Ok(1)),
        ("3.0.0", 3, 9, Err(Error::NoSuchRevision(9))),
        ("1.0.0", 1, 0, Err(Error::NoHistory)),
    ] {
        let history = history(&deployment(version, json!({})), &past[..kept]);
        assert_eq!(
            comparable(history.get(asked).map(|revision| revision.number)),
            comparable(expected),
            "{version} {asked}"
        );
    }
}

#[test]
fn undo_restores_the_whole_template_and_yields_to_other_edits() {
    let old = with_config(json!({"a": null}));
    let new = with_config(json!({"a": 1, "b": 2}));
    let history = history(&new, &[old.clone(), new.clone()]);
    let edit = undo(&new, history.get(0).unwrap()).unwrap().unwrap();
    let after = patched(&new, &edit.patch);
    assert_eq!(after.spec, old.spec);
    assert_eq!(
        json!(after.metadata.annotations),
        json!({annotation::ROLLED_BACK_TO: "s1"})
    );
    assert!(undo(&new, history.get(2).unwrap()).unwrap().is_none());

    let mut scaled = new.clone();
    scaled.spec.replicas = Some(9);
    assert!(edit.can_retry(&new, &scaled));
    assert!(!edit.can_retry(&new, &with_config(json!({"c": 3}))));
}

#[test]
fn a_pause_refuses_all_but_resume() {
    let running = deployment("1.0.0", json!({}));
    let paused = patched(&running, &pause(&running).unwrap().patch);
    let history = history(&paused, &[deployment("0.9.0", json!({}))]);
    assert!(matches!(pause(&paused), Err(Error::AlreadyPaused)));
    assert!(matches!(restart(&paused, NOW), Err(Error::Paused)));
    assert!(matches!(
        undo(&paused, history.get(0).unwrap()),
        Err(Error::Paused)
    ));
    assert_eq!(patched(&paused, &resume(&paused).unwrap().patch), running);
    assert!(matches!(resume(&running), Err(Error::NotPaused)));
}

#[test]
fn two_restarts_at_one_instant_differ() {
    let restarted =
        |before: &MachineDeployment| patched(before, &restart(before, NOW).unwrap().patch);
    let once = restarted(&deployment("1.0.0", json!({})));
    assert_ne!(once.spec.template, restarted(&once).spec.template);
}

#[test]
fn progress_names_the_step_that_is_left() {
    let waiting = |step: &str| Ok(Progress::Waiting(step.to_owned()));
    let overdue = [condition(
        "Progressing",
        "False",
        "ProgressDeadlineExceeded",
    )];
    for (status, revision, expected) in [
        (json!({}), 0, Ok(Progress::Done)),
        (json!({}), 3, Ok(Progress::Done)),
        (
            json!({}),
            2,
            Err(Error::OtherRevision {
                desired: 2,
                running: 3,
            }),
        ),
        (
            json!({"conditions": overdue}),
            0,
            Err(Error::DeadlineExceeded(String::new())),
        ),
        (
            json!({"conditions": overdue, "observedGeneration": 0}),
            2,
            waiting("the latest spec has not been observed yet"),
        ),
        (
            json!({"updatedReplicas": 1}),
            0,
            waiting("1 out of 2 new Machines have been updated"),
        ),
        (
            json!({"replicas": 3}),
            0,
            waiting("1 old Machines are pending termination"),
        ),
        (
            json!({"deletingReplicas": 2}),
            0,
            waiting("2 old Machines are pending termination"),
        ),
        (
            json!({"availableReplicas": 1}),
            0,
            waiting("1 of 2 updated Machines are available"),
        ),
    ] {
        let done = json!({
            "observedGeneration": 1,
            "replicas": 2,
            "updatedReplicas": 2,
            "availableReplicas": 2,
        });
        let fields = merged(
            annotated(annotation::REVISION, "3"),
            json!({"status": merged(done, status)}),
        );
        assert_eq!(
            comparable(progress(&deployment("1.0.0", fields), revision)),
            comparable(expected)
        );
    }
}
