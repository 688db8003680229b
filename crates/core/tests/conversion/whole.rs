//! Conversion by `From` and `TryFrom` between whole objects.

use crate::fixtures::{after_edit, kept, object};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_core::{Conversion, Fault, Faults, Kind, Path, testing::check_conversion};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "App",
    root = "Old",
    status = "Status"
)]
#[kube(scale(
    spec_replicas_path = ".spec.size",
    status_replicas_path = ".status.ready"
))]
struct OldSpec {
    #[schemars(example = &"80")]
    port: String,
    millis: i64,
    size: Option<i32>,
    jobs: Option<Vec<OldJob>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct OldJob {
    name: String,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v2",
    kind = "App",
    root = "New",
    status = "Status"
)]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.ready"
))]
struct NewSpec {
    port: i32,
    seconds: i64,
    replicas: Option<i32>,
    tasks: Option<Vec<Task>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Task {
    name: String,
    retries: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Status {
    ready: Option<i32>,
}

impl TryFrom<Old> for New {
    type Error = &'static str;

    fn try_from(old: Old) -> Result<Self, Self::Error> {
        let task = |job: OldJob| Task {
            name: job.name,
            retries: None,
        };
        let spec = NewSpec {
            port: old
                .spec
                .port
                .parse()
                .map_err(|_| "the port must be a number")?,
            seconds: old.spec.millis / 1000,
            replicas: old.spec.size,
            tasks: old
                .spec
                .jobs
                .map(|jobs| jobs.into_iter().map(task).collect()),
        };
        Ok(Self {
            status: old.status,
            ..Self::new("forgot-the-metadata", spec)
        })
    }
}

impl From<New> for Old {
    fn from(new: New) -> Self {
        let job = |task: Task| OldJob { name: task.name };
        let spec = OldSpec {
            port: new.spec.port.to_string(),
            millis: new.spec.seconds.saturating_mul(1000),
            size: new.spec.replicas,
            jobs: new
                .spec
                .tasks
                .map(|tasks| tasks.into_iter().map(job).collect()),
        };
        Self {
            status: new.status,
            ..Self::new("forgot-the-metadata", spec)
        }
    }
}

fn validate(app: &New, faults: &mut Faults) {
    if app.spec.replicas > Some(9) {
        faults.refuse(Fault::forbidden(Path::new("spec.replicas"), "too many"));
    }
    if app.spec.seconds < 0 {
        faults.refuse(Fault::forbidden(Path::new("spec.seconds"), "negative"));
    }
    for (index, task) in app.spec.tasks.iter().flatten().enumerate() {
        if task.name == "bad" {
            faults.refuse(Fault::forbidden(
                Path::new("spec.tasks").index(index).field("name"),
                "bad",
            ));
        }
    }
}

fn kind() -> Kind {
    Kind::stored_as::<New>()
        .also_serves::<Old>(Conversion::whole::<Old, New>())
        .validator(validate)
        .build()
}

#[test]
fn it_keeps_the_laws() {
    check_conversion(&kind(), 1, 200).unwrap();
}

#[test]
fn each_lost_field_has_an_annotation_and_nothing_else_has() {
    for (port, millis, expected) in [
        ("80", 2000, &[][..]),
        ("080", 2500, &["v1.spec.millis", "v1.spec.port"]),
        ("http", 2000, &["v1.spec"]),
    ] {
        let mut original = object("v1", json!({"port": port, "millis": millis}));
        original["status"] = json!({"ready": 1});
        let converted = kind().convert(&original, "v2").unwrap();
        assert_eq!(kept(&converted), expected);
        assert_eq!(converted["status"], original["status"]);
        assert_eq!(kind().convert(&converted, "v1").unwrap(), original);
    }
}

#[test]
fn an_edit_wins_in_its_own_field_alone() {
    let original = object("v1", json!({"port": "080", "millis": 2500}));
    let spec = after_edit(&kind(), &original, "v2", json!({"port": 80, "seconds": 3}));
    assert_eq!(spec, json!({"port": "080", "millis": 3000}));
}

#[test]
fn what_a_list_item_loses_follows_it() {
    let tasks = json!([{"name": "a", "retries": 1}, {"name": "b", "retries": 2}]);
    let original = object("v2", json!({"port": 1, "seconds": 0, "tasks": tasks}));
    let edited = json!({"port": "1", "millis": 0, "jobs": [{"name": "c"}, {"name": "b"}]});
    let spec = after_edit(&kind(), &original, "v1", edited);
    assert_eq!(spec["tasks"], json!([{"name": "c"}, tasks[1]]));
}

#[test]
fn a_fault_names_the_field_as_the_client_sent_it() {
    for (change, expected) in [
        (json!({"size": 10}), "spec.size: Forbidden: too many"),
        (json!({"millis": -1500}), "spec.millis: Forbidden: negative"),
        (
            json!({"jobs": [{"name": "a"}, {"name": "bad"}]}),
            "spec.jobs[1].name: Forbidden: bad",
        ),
        (
            json!({"port": "http"}),
            "spec: Invalid value: the port must be a number",
        ),
    ] {
        let mut spec = json!({"port": "80", "millis": 0});
        json_patch::merge(&mut spec, &change);
        let refusals = kind().validate_offline(&object("v1", spec)).refusals;
        let refusals: Vec<String> = refusals.iter().map(Fault::to_string).collect();
        assert_eq!(refusals, [expected]);
    }
}

#[test]
fn scaling_is_checked_though_the_functions_need_more_than_the_count() {
    for version in ["v1", "v2"] {
        let refusals = kind().validate_scale(version, 10, 1).refusals;
        assert_eq!(refusals[0].message(), "Forbidden: too many");
        assert_eq!(kind().validate_scale(version, 9, 1), Default::default());
    }
}

#[test]
fn managed_fields_follow_their_fields() {
    let mut original = object(
        "v1",
        json!({"port": "80", "millis": 1000, "jobs": [{"name": "a"}]}),
    );
    let spec = json!({"f:millis": {}, "f:jobs": {}});
    original["metadata"]["managedFields"] =
        json!([{"apiVersion": "example.com/v1", "fieldsV1": {"f:spec": spec}}]);
    let entries = kind().convert_managed_fields(&original, "v2").unwrap();
    assert_eq!(
        entries[0]["fieldsV1"],
        json!({"f:spec": {"f:seconds": {}, "f:tasks": {}}})
    );
}

#[test]
fn it_takes_no_steps_and_only_its_own_versions() {
    for (table, expected) in [
        (
            Conversion::whole::<Old, New>().moved("spec.a", "spec.b"),
            "takes no further steps",
        ),
        (
            Conversion::whole::<New, Old>(),
            "its functions convert v2 to v1",
        ),
    ] {
        let result = Kind::stored_as::<New>()
            .also_serves::<Old>(table)
            .try_build();
        let error = result.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
