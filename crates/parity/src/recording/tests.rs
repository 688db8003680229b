use super::*;
use crate::{
    Subject,
    cases::{Base, Case, Edit, EditKind, Question},
    outcome::{Fault, Outcome, any},
};
use serde_json::json;
use slipway_core::Location;
use std::fs;

fn recording() -> Recording {
    let edit = Edit {
        kind: EditKind::Wrong,
        location: Location::parse("spec.tags").field("a].0"),
        value: Some(json!("é")),
    };
    let fault = Fault {
        field: "spec.tags".to_owned(),
        message: "is wrong".to_owned(),
    };
    let accepted = Outcome::Accepted(json!({"spec": {"id": any(&json!(""))}}));
    let cases = [
        (Question::Create(None), accepted.clone()),
        (Question::Update(Some(edit)), Outcome::Refused(vec![fault])),
        (Question::View("v2".to_owned()), accepted),
    ];
    let base = |origin, value| Base {
        object: json!({"metadata": {"name": "a"}, "spec": {"tags": {"a].0": value}}}),
        origin,
        cases: cases
            .clone()
            .map(|(question, old)| Case { question, old })
            .into(),
    };
    let suite = Suite {
        subject: Subject::for_test(json!({"spec": {"type": "object", "description": "Prose."}})),
        bases: vec![
            base(Origin::Stored, "public"),
            base(Origin::Private("canary".to_owned()), "canary"),
        ],
    };
    Recording {
        seed: u64::MAX,
        kubernetes_version: None,
        has_stored_values: false,
        notes: Vec::new(),
        suites: vec![suite],
    }
}

#[test]
fn a_file_has_all_but_the_private_cases_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("parity.json");
    let recording = recording();
    recording.write(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    assert!(
        !text.contains("canary") && !text.contains("Prose"),
        "{text}"
    );

    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let read = Recording::read(&path).unwrap();
    assert_eq!(read.case_count(), 3);
    let [written, read_back] = [&recording, &read].map(|one| &one.suites[0].bases[0].cases);
    for (written, read_back) in written.iter().zip(read_back) {
        assert_eq!(written.question, read_back.question);
        assert_eq!(written.old, read_back.old);
    }
    read.write(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
}

#[test]
fn a_damaged_file_is_refused_with_the_reason_and_another_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("parity.json");
    recording().write(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let with = |old: &str, new: &str| text.replace(old, new);
    for (damaged, reason) in [
        (text[..text.len() - 5].to_owned(), "not whole JSON"),
        (with(r#"Version":1"#, r#"Version":2"#), "its format is 2"),
        (with(r#""base":0"#, r#""base":9"#), "cases[0] has no base"),
        (
            with(r#""resource":0"#, r#""resource":9"#),
            "bases[0] has no resource",
        ),
        (with(r#""stored""#, r#""private""#), "bases[0].origin"),
        (with("/spec/tags", "/nothing"), "cases[0]: operation"),
        ("[]".to_owned(), "did not write it"),
    ] {
        fs::write(&path, damaged).unwrap();
        let error = Recording::read(&path).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }

    let error = recording().write(&path).unwrap_err().to_string();
    assert!(error.contains("not a recording has that name"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "[]");
}
