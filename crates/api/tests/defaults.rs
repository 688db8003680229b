//! What the mutating webhook fills in.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_api::{Policy, kinds, well_known::annotation};
use slipway_core::{admission::Request, testing::Generator};

/// Returns `object` as the mutating webhook leaves it. `stored` makes the request an update.
fn mutated(kind_name: &str, version: &str, object: Value, stored: Option<Value>) -> Value {
    let kind = kinds::all(&Policy::default())
        .into_iter()
        .find(|kind| kind.name() == kind_name)
        .unwrap();
    let object = with_version_and_name(object, version);
    let stored = stored.map(|stored| with_version_and_name(stored, version));
    kind.mutate(Request::new(&object, stored.as_ref())).unwrap()
}

fn with_version_and_name(mut object: Value, version: &str) -> Value {
    object["apiVersion"] = json!(format!("cluster.k8s.io/{version}"));
    object["metadata"]["name"] = json!("a");
    object
}

/// Whether everything in `part` is still in `whole`, apart from the unset values that a default may
/// fill.
fn is_kept(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| is_kept(field, &whole[name])),
        _ => part == whole || part.is_null() || part == "",
    }
}

#[test]
fn it_is_idempotent_and_only_adds() {
    let mut generator = Generator::new(11);
    let mut checked = 0;
    for kind in kinds::all(&Policy::default()) {
        for version in kind.versions().collect::<Vec<_>>().repeat(100) {
            let mut object = generator.object(&kind, version, 0.6);
            object["metadata"]["name"] = json!("a");
            object["fromTheFuture"] = json!({"a": null});
            let Ok(once) = kind.mutate(Request::new(&object, None)) else {
                continue;
            };
            assert!(is_kept(&object, &once), "{object}\n{once}");
            assert_eq!(kind.mutate(Request::new(&once, None)).unwrap(), once);
            checked += 1;
        }
    }
    assert!(checked > 800, "only {checked} objects were let in");
}

#[test]
fn it_sets_exactly_the_defaults_and_keeps_unknown_fields_beside_them() {
    let spec =
        json!({"new": 1, "strategy": {"new": 2, "rollingUpdate": {"maxSurge": "10%", "new": 3}}});
    let expected = json!({
        "new": 1,
        "replicas": 1,
        "minReadySeconds": 0,
        "revisionHistoryLimit": 1,
        "progressDeadlineSeconds": 600,
        "strategy": {
            "new": 2,
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0, "new": 3},
        },
    });
    for version in ["v1alpha1", "v1beta1"] {
        let deployment = mutated("MachineDeployment", version, json!({"spec": spec}), None);
        assert_eq!(deployment["spec"], expected);
        assert_eq!(deployment["metadata"], json!({"name": "a"}));
    }

    let on_delete = json!({"type": "OnDelete"});
    let sent = json!({"spec": {"strategy": on_delete}});
    let deployment = mutated("MachineDeployment", "v1beta1", sent, None);
    assert_eq!(deployment["spec"]["strategy"], on_delete);
}

#[test]
fn a_finalizer_is_added_on_create_only_and_records_are_kept_on_update() {
    assert_eq!(
        mutated("Machine", "v1beta1", json!({}), None)["metadata"]["finalizers"],
        json!(["machine.cluster.k8s.io"])
    );
    let records = json!({annotation::CLAIM: "{}", annotation::PLACEMENT: "{}"});
    let stored =
        json!({"metadata": {"finalizers": ["machine.cluster.k8s.io"], "annotations": records}});
    assert_eq!(
        mutated("Machine", "v1alpha1", json!({}), Some(stored))["metadata"],
        json!({"name": "a", "annotations": records})
    );
}

#[test]
fn unset_replicas_stay_within_the_autoscalers_bounds() {
    for (min, max, stored, expected) in [
        ("2", "20", Some(12), 12),
        ("2", "20", Some(1), 2),
        ("2", "20", Some(50), 20),
        ("2", "20", None, 2),
        ("20", "2", Some(12), 1),
        ("two", "20", Some(12), 1),
    ] {
        let set = json!({"metadata": {
            "annotations": {annotation::AUTOSCALER_MIN: min, annotation::AUTOSCALER_MAX: max},
        }});
        let stored = stored.map(|replicas| json!({"spec": {"replicas": replicas}}));
        assert_eq!(
            mutated("MachineSet", "v1beta1", set, stored)["spec"]["replicas"],
            expected
        );
    }
}
