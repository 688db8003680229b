//! What `check_conversion` finds in a faulty table, and how small it makes the counterexample.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_core::{Conversion, Fault, Faults, Kind, Path, testing::check_conversion};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "App",
    root = "Older",
    status = "Status"
)]
struct OldSpec {
    count: i32,
    notes: Option<Vec<Note>>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v2",
    kind = "App",
    root = "Newer",
    status = "Status"
)]
struct NewSpec {
    count: i32,
    notes: Option<Vec<Note>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Note {
    text: Option<String>,
    author: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Status {
    #[schemars(range(min = 0))]
    age: Option<i64>,
    phase: Option<String>,
}

/// The complaint, and the counterexample's spec and status.
fn failure(table: Conversion) -> (String, Value) {
    let kind = Kind::stored_as::<Newer>()
        .also_serves::<Older>(table)
        .build();
    let broken = check_conversion(&kind, 1, 50).unwrap_err();
    let mut object = broken.object().clone();
    object
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name == "spec" || name == "status");
    (broken.to_string(), object)
}

#[test]
fn a_wrong_step_in_a_list_shrinks_to_one_item_with_one_field() {
    let (complaint, object) =
        failure(Conversion::new().moved("spec.notes[*].text", "spec.notes[*].txet"));
    assert!(
        complaint.starts_with("v2 has no place for spec.notes[0].txet"),
        "{complaint}"
    );
    assert_eq!(
        object,
        json!({"spec": {"count": 0, "notes": [{"text": ""}]}})
    );
}

#[test]
fn a_status_step_must_be_lossless_by_itself() {
    let to_minutes = |seconds: &i64| seconds / 60;
    let to_seconds = |minutes: &i64| minutes.saturating_mul(60);
    for (table, status) in [
        (
            Conversion::new().computed("status.age", "status.age", to_minutes, to_seconds),
            json!({"age": 1}),
        ),
        (
            Conversion::new().only_in_old("status.phase"),
            json!({"phase": ""}),
        ),
    ] {
        let (complaint, object) = failure(table);
        assert!(
            complaint.starts_with("a status has no annotations"),
            "{complaint}"
        );
        assert_eq!(object, json!({"spec": {"count": 0}, "status": status}));
    }
}

#[test]
fn a_version_may_not_require_what_it_cannot_show_unless_such_values_are_refused() {
    let to_old = |count: &i32| {
        if *count < 0 {
            Err("negative")
        } else {
            Ok(*count)
        }
    };
    let table =
        Conversion::new().computed("spec.count", "spec.count", |count: &i32| *count, to_old);
    let (complaint, object) = failure(table.clone());
    assert!(
        complaint.starts_with("v1 requires spec.count but cannot show it"),
        "{complaint}"
    );
    assert_eq!(object, json!({"spec": {"count": -1}}));

    let validate = |app: &Newer, faults: &mut Faults| {
        if app.spec.count < 0 {
            faults.refuse(Fault::forbidden(Path::new("spec.count"), "negative"));
        }
    };
    let kind = Kind::stored_as::<Newer>()
        .also_serves::<Older>(table)
        .validator(validate)
        .build();
    check_conversion(&kind, 1, 50).unwrap();
}
