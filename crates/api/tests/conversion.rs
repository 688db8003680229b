//! The mapping between the versions, and that round trips lose nothing.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_api::{Policy, kinds, samples, well_known::annotation::SPELLING};
use slipway_core::{
    Kind,
    testing::{Generator, check_conversion, without_empty_fields},
};

const DRAIN_TIMEOUT: &str = "conversion.cluster.k8s.io/spec.deletion.drainTimeoutSeconds";
const NAMESPACE: &str = "conversion.cluster.k8s.io/spec.metadata.namespace";

fn kind(name: &str) -> Kind {
    kinds::all(&Policy::default())
        .into_iter()
        .find(|kind| kind.name() == name)
        .unwrap()
}

/// Completes `fields` to an object of this version.
fn at(version: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = json!(format!("cluster.k8s.io/{version}"));
    fields["metadata"] = fields.get("metadata").cloned().unwrap_or(json!({}));
    fields
}

fn annotated(key: &str, value: &str, mut fields: Value) -> Value {
    fields["metadata"]["annotations"][key] = json!(value);
    fields
}

#[test]
fn every_kind_round_trips_without_loss() {
    for kind in kinds::all(&Policy::default()) {
        let result = check_conversion(&kind, 7, 150);
        if let Err(violation) = result {
            panic!("{}: {violation}", kind.name());
        }
    }
}

/// Converts one object as the webhook does, without parsing it whole.
fn convert_text(kind: &Kind, object: &str, to: &str) -> String {
    let mut list = Vec::new();
    kind.convert_list(&format!("[{object}]"), &[], to, &mut list)
        .unwrap();
    String::from_utf8(list[1..list.len() - 1].to_vec()).unwrap()
}

#[test]
fn text_converts_as_a_tree_does() {
    let sample = &samples::files()["v1alpha1/machinedeployment.yaml"];
    let kind = kind("MachineDeployment");
    let text = convert_text(&kind, &sample.to_string(), "v1beta1");
    assert_eq!(
        serde_json::from_str::<Value>(&text).unwrap(),
        kind.convert(sample, "v1beta1").unwrap()
    );
}

#[test]
fn repeated_keys_and_needless_escapes_change_no_conversion() {
    let kind = kind("Machine");
    let long = format!(
        r#"{{"metadata":{{"selfLink":"{}"}}}}"#,
        r"\u003c".repeat(50_000)
    );
    for (spec, kept) in [(r#"{"taints":[1],"taints":[2]}"#, "[2]"), (&long, "<<<")] {
        let text = format!(r#"{{"apiVersion":"cluster.k8s.io/v1alpha1","spec":{spec}}}"#);
        let from_tree = kind
            .convert(&serde_json::from_str(&text).unwrap(), "v1beta1")
            .unwrap()
            .to_string();
        assert!(from_tree.contains(kept));
        assert_eq!(convert_text(&kind, &text, "v1beta1"), from_tree);
    }
}

#[test]
fn the_mapping_holds_both_ways_and_a_fragment_gains_nothing() {
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    let taints = json!([{"key": "a"}]);
    let spec = |spec: Value| json!({"spec": spec});
    let status = |status: Value| json!({"status": status});
    let machine = [
        (json!({}), json!({})),
        (spec(json!({})), spec(json!({}))),
        (
            spec(json!({"providerID": "a"})),
            spec(json!({"providerID": "a"})),
        ),
        (
            spec(json!({"versions": {"kubelet": "1"}})),
            spec(json!({"version": "1"})),
        ),
        (
            spec(json!({"versions": {"controlPlane": "1"}})),
            spec(json!({"controlPlaneVersion": "1"})),
        ),
        (
            spec(json!({"taints": taints})),
            spec(json!({"node": {"taints": taints}})),
        ),
        (
            spec(json!({"metadata": {"name": "a"}})),
            spec(json!({"node": {"name": "a"}})),
        ),
        (
            spec(json!({"providerSpec": {"value": {"a": null}}})),
            spec(json!({"provider": {"config": {"a": null}}})),
        ),
        (
            spec(json!({
                "providerSpec": {"valueFrom": {"machineClass": {"name": "a", "provider": "b"}}},
            })),
            spec(json!({"provider": {"classRef": {"name": "a", "provider": "b"}}})),
        ),
        (
            annotated(
                SPELLING,
                "providerConfig",
                spec(json!({"providerConfig": {"value": 1}})),
            ),
            annotated(
                SPELLING,
                "providerConfig",
                spec(json!({"provider": {"config": 1}})),
            ),
        ),
        (
            annotated(SPELLING, "providerConfig", json!({})),
            annotated(SPELLING, "providerConfig", json!({})),
        ),
        (
            annotated(DRAIN_TIMEOUT, "5", spec(json!({}))),
            spec(json!({"deletion": {"drainTimeoutSeconds": 5}})),
        ),
        (
            spec(json!({"metadata": {"namespace": "a"}})),
            annotated(NAMESPACE, "\"a\"", spec(json!({}))),
        ),
        (
            status(json!({"errorReason": "A"})),
            status(json!({"failureReason": "A"})),
        ),
        (
            status(json!({"conditions": conditions})),
            status(json!({"nodeConditions": conditions})),
        ),
        (
            status(json!({"v1beta1": {"conditions": conditions}})),
            status(json!({"conditions": conditions})),
        ),
        (
            spec(json!({"fromTheFuture": 1})),
            spec(json!({"fromTheFuture": 1})),
        ),
    ];
    let policy = "conversion.cluster.k8s.io/spec.deletePolicy";
    let on_delete = spec(json!({"strategy": {"type": "OnDelete"}}));
    let others = [
        (
            "MachineClass",
            json!({"providerSpec": {}}),
            spec(json!({"config": {}})),
        ),
        (
            "Cluster",
            status(json!({"errorMessage": "a"})),
            status(json!({"failureMessage": "a"})),
        ),
        (
            "MachineSet",
            spec(json!({"deletePolicy": "Oldest"})),
            spec(json!({"deletePolicy": "Oldest"})),
        ),
        (
            "MachineDeployment",
            annotated(policy, "\"Oldest\"", spec(json!({}))),
            spec(json!({"deletePolicy": "Oldest"})),
        ),
        ("MachineDeployment", on_delete.clone(), on_delete),
    ];

    let machine_kind = kind("Machine");
    for (old, new) in machine {
        assert_converts_both_ways(&machine_kind, old, new);
    }
    for (name, old, new) in others {
        assert_converts_both_ways(&kind(name), old, new);
    }
}

#[track_caller]
fn assert_converts_both_ways(kind: &Kind, old: Value, new: Value) {
    let old = at("v1alpha1", old);
    let new = at("v1beta1", new);
    assert_eq!(kind.convert(&old, "v1beta1").unwrap(), new);
    assert_eq!(kind.convert(&new, "v1alpha1").unwrap(), old);
}

#[test]
fn what_the_2018_server_stored_round_trips_and_gains_only_the_spelling_annotation() {
    let fleet: Value =
        serde_json::from_str(include_str!("../../../e2e/legacy/fleet.json")).unwrap();
    let mut checked = 0;
    for kind in kinds::all(&Policy::default()) {
        let Some(objects) = fleet[kind.plural()]["items"].as_array() else {
            continue;
        };
        for object in objects {
            let old = at("v1alpha1", object.clone());
            let new = kind.convert(&old, "v1beta1").unwrap();
            let expected = annotated(SPELLING, "providerConfig", old);
            assert_eq!(new["metadata"], expected["metadata"]);
            assert_eq!(
                without_empty_fields(&kind, &kind.convert(&new, "v1alpha1").unwrap()),
                without_empty_fields(&kind, &expected)
            );
            checked += 1;
        }
    }
    assert_eq!(checked, 13);
}

#[test]
fn a_status_is_never_preserved_in_an_annotation() {
    let mut generator = Generator::new(3);
    for kind in kinds::all(&Policy::default()) {
        if !kind.has_status() {
            continue;
        }
        for from in kind.versions() {
            for to in kind.versions() {
                let status = generator.object(&kind, from, 1.0)["status"].take();
                let object = at(from, json!({"status": status}));
                assert_eq!(kind.convert(&object, to).unwrap()["metadata"], json!({}));
            }
        }
    }
}

#[test]
fn a_damaged_annotation_is_dropped_and_a_field_beats_its_annotation() {
    let machine = kind("Machine");
    let deep = "[".repeat(10_000);
    for damaged in ["", "{", "\"five\"", "1.5", "99999999999", "null", &deep] {
        let converted = machine.convert(
            &at("v1alpha1", annotated(DRAIN_TIMEOUT, damaged, json!({}))),
            "v1beta1",
        );
        assert_eq!(converted.unwrap(), at("v1beta1", json!({})));
    }
    let nested = format!(r#"{{"result":{}{}}}"#, "[".repeat(110), "]".repeat(110));
    let too_deep = annotated(
        "conversion.cluster.k8s.io/spec.metadata.initializers",
        &nested,
        json!({}),
    );
    assert_eq!(
        machine
            .convert(&at("v1beta1", too_deep), "v1alpha1")
            .unwrap(),
        at("v1alpha1", json!({}))
    );

    let stale = annotated(
        DRAIN_TIMEOUT,
        "1",
        json!({"spec": {"deletion": {"drainTimeoutSeconds": 2}}}),
    );
    assert_eq!(
        machine.convert(&at("v1beta1", stale), "v1alpha1").unwrap()["metadata"]["annotations"]
            [DRAIN_TIMEOUT],
        "2"
    );
}

#[test]
fn an_object_with_no_room_to_preserve_a_field_stays_readable() {
    let full = annotated(
        "pad",
        &"x".repeat(262_140),
        json!({"spec": {"deletion": {"drainTimeoutSeconds": 2}}}),
    );
    let converted = kind("Machine")
        .convert(&at("v1beta1", full.clone()), "v1alpha1")
        .unwrap();
    assert_eq!(
        converted["metadata"], full["metadata"],
        "the API server would refuse anything larger"
    );
}
