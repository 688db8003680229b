//! Conversion by `From` and `TryFrom` between whole objects.

use crate::fixtures::{after_edit, kept, object};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_core::{
    Conversion, Fault, Faults, Kind, Path, admission::Request, testing::check_conversion,
};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "App",
    root = "Older",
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
    root = "Newer",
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

impl TryFrom<Older> for Newer {
    type Error = &'static str;

    fn try_from(old: Older) -> Result<Self, Self::Error> {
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

impl From<Newer> for Older {
    fn from(new: Newer) -> Self {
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

fn validate(app: &Newer, faults: &mut Faults) {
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
    Kind::stored_as::<Newer>()
        .also_serves::<Older>(Conversion::whole::<Older, Newer>())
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
        ("http", 2000, &["v1.spec.millis", "v1.spec.port"]),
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
fn a_fragment_without_the_required_fields_converts_to_what_it_implies() {
    let fragment = object("v1", json!({"size": 2}));
    assert_eq!(
        kind().convert(&fragment, "v2").unwrap(),
        object("v2", json!({"replicas": 2}))
    );

    let fragment = object(
        "v2",
        json!({"seconds": 1, "tasks": [{"name": "a", "retries": 1}]}),
    );
    let converted = kind().convert(&fragment, "v1").unwrap();
    assert_eq!(
        converted["spec"],
        json!({"millis": 1000, "jobs": [{"name": "a"}]})
    );
    assert_eq!(kept(&converted), ["v2.spec.tasks.item.retries"]);
}

#[test]
fn an_apply_that_lost_one_of_its_own_fields_is_refused() {
    let mut stored = object("v2", json!({"port": 1, "seconds": 1, "replicas": 1}));
    stored["metadata"]["managedFields"] = json!([{
        "manager": "m",
        "operation": "Apply",
        "apiVersion": "example.com/v2",
        "fieldsV1": {"f:spec": {"f:replicas": {}}},
    }]);
    let mut applied = stored.clone();
    applied["spec"] = json!({"port": 1, "seconds": 1});

    let request = Request::new(&applied, Some(&stored)).by_field_manager(Some("m"));
    let refusal = kind().mutate(request).unwrap_err().refusals[0].to_string();
    assert!(
        refusal.starts_with("spec.replicas: Forbidden: server-side apply would drop"),
        "{refusal}"
    );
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
            Conversion::whole::<Older, Newer>().moved("spec.a", "spec.b"),
            "takes no further steps",
        ),
        (
            Conversion::whole::<Newer, Older>(),
            "its functions convert v2 to v1",
        ),
    ] {
        let result = Kind::stored_as::<Newer>()
            .also_serves::<Older>(table)
            .try_build();
        let error = result.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
