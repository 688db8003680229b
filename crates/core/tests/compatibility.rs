//! Which changes to a CRD are breaks.
#![allow(clippy::unwrap_used)]

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use slipway_core::testing::breaking_changes;

fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// A CRD after merge patches of its own spec, of its one version, and of its objects' spec.
fn crd(of_crd: Value, of_version: Value, of_spec: Value) -> CustomResourceDefinition {
    let spec = json!({"type": "object", "required": ["size"], "properties": {
        "size": {"type": "integer", "format": "int32", "minimum": 1, "maximum": 9},
        "mode": {"type": "string", "enum": ["a", "b"], "nullable": true},
        "tags": {"type": "array", "items": {"type": "string", "maxLength": 5}},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let schema = json!({"type": "object", "properties": {"spec": merged(spec, of_spec)}});
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": schema},
        "selectableFields": [{"jsonPath": ".spec.mode"}],
        "subresources": {"status": {}},
    });
    let crd_spec = json!({
        "group": "a.b",
        "scope": "Namespaced",
        "names": {"kind": "Job", "plural": "jobs", "shortNames": ["j"]},
        "versions": [merged(version, of_version)],
    });
    let crd = json!({"metadata": {"name": "jobs.a.b"}, "spec": merged(crd_spec, of_crd)});
    serde_json::from_value(crd).unwrap()
}

fn baseline() -> [CustomResourceDefinition; 1] {
    [crd(json!({}), json!({}), json!({}))]
}

/// What these patches break.
fn breaks(of_crd: Value, of_version: Value, of_spec: Value) -> Vec<String> {
    let patched = crd(of_crd, of_version, of_spec);
    let changes = breaking_changes(&baseline(), [&patched]);
    changes.iter().map(ToString::to_string).collect()
}

fn field(name: &str, patch: Value) -> Value {
    json!({"properties": {name: patch}})
}

#[test]
fn a_removed_crd_is_a_break() {
    let changes = breaking_changes(&baseline(), []);
    assert_eq!(changes[0].to_string(), "jobs.a.b: the CRD was removed");
}

#[test]
fn each_break_of_a_schema_is_found_with_its_path() {
    for (patch, expected) in [
        (field("mode", json!(null)), ".mode: the field was removed"),
        (
            field("size", json!({"type": "string"})),
            ".size: the type changed from integer to string",
        ),
        (
            json!({"required": ["size", "mode"]}),
            r#": "mode" is newly required"#,
        ),
        (
            field("size", json!({"minimum": 2})),
            ".size: minimum changed from 1.0 to 2.0",
        ),
        (
            field("size", json!({"maximum": 8})),
            ".size: maximum changed from 9.0 to 8.0",
        ),
        (
            field("size", json!({"exclusiveMaximum": true})),
            ".size: exclusiveMaximum changed from null to true",
        ),
        (
            field("size", json!({"default": 1})),
            ".size: default changed from null to 1",
        ),
        (
            field("tags", json!({"minItems": 1})),
            ".tags: minItems changed from null to 1",
        ),
        (
            field("tags", json!({"items": {"maxLength": 4}})),
            ".tags[]: maxLength changed from 5 to 4",
        ),
        (
            field("tags", json!({"x-kubernetes-list-type": "set"})),
            r#".tags: x-kubernetes-list-type changed from null to "set""#,
        ),
        (
            field("env", json!({"additionalProperties": {"pattern": "x"}})),
            r#".env.*: pattern changed from null to "x""#,
        ),
        (
            field("env", json!({"maxProperties": 3})),
            ".env: maxProperties changed from null to 3",
        ),
        (
            field("mode", json!({"enum": ["a", "c"]})),
            r#".mode: enum changed from ["a","b"] to ["a","c"]"#,
        ),
        (
            field("mode", json!({"nullable": null})),
            ".mode: null is no longer allowed",
        ),
        (
            field("free", field("a", json!({"type": "string"}))),
            ".free.a: the type changed from any to string",
        ),
        (
            field(
                "free",
                json!({"x-kubernetes-preserve-unknown-fields": null}),
            ),
            ".free: fields that the schema does not name are now dropped",
        ),
        (
            json!({"x-kubernetes-validations": [{"rule": "false"}]}),
            r#": the rule "false" is new"#,
        ),
    ] {
        assert_eq!(
            breaks(json!({}), json!({}), patch),
            [format!("jobs.a.b v1 .spec{expected}")]
        );
    }
}

#[test]
fn each_break_of_a_name_or_subresource_is_found() {
    for (of_crd, of_version, expected) in [
        (
            json!({}),
            json!({"subresources": null}),
            " v1: the status subresource was removed or changed",
        ),
        (
            json!({"names": {"singular": "task"}}),
            json!({}),
            r#": the singular changed from "job" to "task""#,
        ),
        (
            json!({}),
            json!({"selectableFields": []}),
            r#" v1: ".spec.mode" is no longer selectable"#,
        ),
        (
            json!({"scope": "Cluster"}),
            json!({}),
            r#": the scope changed from "Namespaced" to "Cluster""#,
        ),
        (
            json!({"names": {"shortNames": []}}),
            json!({}),
            r#": "j" left shortNames"#,
        ),
    ] {
        assert_eq!(
            breaks(of_crd, of_version, json!({})),
            [format!("jobs.a.b{expected}")]
        );
    }
}

#[test]
fn a_schema_that_accepts_more_breaks_nothing() {
    for patch in [
        json!({"description": "new", "required": null}),
        field(
            "new",
            json!({"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}}}),
        ),
        field(
            "size",
            json!({"minimum": 0, "exclusiveMinimum": true, "maximum": null, "format": "int64"}),
        ),
        field(
            "size",
            json!({"type": null, "format": null, "x-kubernetes-int-or-string": true}),
        ),
        field("mode", json!({"enum": ["a", "b", "c"]})),
        field(
            "tags",
            json!({"x-kubernetes-list-type": "atomic", "minItems": 0, "items": {"maxLength": 6}}),
        ),
    ] {
        assert_eq!(breaks(json!({}), json!({}), patch), [""; 0]);
    }
}

/// A CRD with these versions. `*` marks the stored one, and `-` one that is not served.
fn with_versions(versions: &str) -> CustomResourceDefinition {
    let [mut crd] = baseline();
    let template = crd.spec.versions.remove(0);
    for marked_name in versions.split(' ') {
        let mut version = template.clone();
        version.name = marked_name.trim_matches(['*', '-']).to_owned();
        version.storage = marked_name.contains('*');
        version.served = !marked_name.contains('-');
        crd.spec.versions.push(version);
    }
    crd
}

const STORE_ANOTHER_FIRST: &str = "first make a release that stores another version";
const MOVE_CLIENTS_FIRST: &str = "move its clients to another version first";
const ONLY_SERVE_FIRST: &str = "first make a release that only serves this version";

#[test]
fn versions_may_be_added_and_the_stored_one_changed() {
    for (old, new) in [
        ("v1*", "v1* v2"),
        ("v1*", "v1* v2 v3"),
        ("v1* v2", "v2* v1"),
        ("v2* v1", "v1* v2"),
        ("v1* v2 v3", "v3* v2 v1 v4"),
        ("v2* v1-", "v2*"),
    ] {
        let changes = breaking_changes(&[with_versions(old)], [&with_versions(new)]);
        assert_eq!(changes, [], "{old} to {new}");
    }
}

#[test]
fn a_step_that_comes_too_soon_is_reported_with_the_one_to_take_first() {
    for (old, new, expected) in [
        ("v1* v2", "v2*", &[("v1", STORE_ANOTHER_FIRST, true)][..]),
        ("v2* v1", "v2*", &[("v1", MOVE_CLIENTS_FIRST, true)]),
        ("v2* v1", "v2* v1-", &[("v1", MOVE_CLIENTS_FIRST, true)]),
        ("v1* v2 v3", "v1* v3", &[("v2", MOVE_CLIENTS_FIRST, true)]),
        ("v1*", "v2* v1", &[("v2", ONLY_SERVE_FIRST, false)]),
        (
            "v1*",
            "v2*",
            &[
                ("v1", STORE_ANOTHER_FIRST, true),
                ("v2", ONLY_SERVE_FIRST, false),
            ],
        ),
    ] {
        let changes = breaking_changes(&[with_versions(old)], [&with_versions(new)]);
        assert_eq!(changes.len(), expected.len(), "{old} to {new}: {changes:?}");
        for (change, (version, advice, drops_data)) in changes.iter().zip(expected) {
            assert_eq!(change.place, format!("jobs.a.b {version}"));
            assert!(change.change.contains(advice), "{old} to {new}: {change}");
            assert_eq!(change.drops_data(), *drops_data, "{change}");
        }
    }
}

#[test]
fn a_version_in_a_clusters_stored_versions_counts_as_stored() {
    let mut live = with_versions("v2* v1-");
    live.status.get_or_insert_default().stored_versions = Some(vec!["v1".into(), "v2".into()]);
    let changes = breaking_changes(&[live], [&with_versions("v2*")]);
    assert_eq!(changes.len(), 1);
    assert!(changes[0].change.contains(STORE_ANOTHER_FIRST));
}

#[test]
fn a_break_inside_list_items_and_maps_is_found_at_each_version() {
    let with_ports = |port: Value| {
        let ports = json!({"type": "array", "items": {"type": "object", "properties": port}});
        let hosts = json!({"type": "object", "additionalProperties": ports});
        let mut crd = crd(json!({}), json!({}), field("hosts", hosts));
        crd.spec.versions.remove(0).schema
    };
    let mut old = with_versions("v1* v2 v3");
    for version in &mut old.spec.versions {
        version.schema =
            with_ports(json!({"name": {"type": "string"}, "port": {"type": "integer"}}));
    }

    for name in ["v1", "v2", "v3"] {
        let mut new = with_versions("v3* v2 v1");
        for version in &mut new.spec.versions {
            version.schema = if version.name == name {
                with_ports(json!({"port": {"type": "string"}}))
            } else {
                old.spec.versions[0].schema.clone()
            };
        }
        let changes = breaking_changes(std::slice::from_ref(&old), [&new]);
        let changes: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let item = format!("jobs.a.b {name} .spec.hosts.*[]");
        assert_eq!(
            changes,
            [
                format!("{item}.name: the field was removed"),
                format!("{item}.port: the type changed from integer to string"),
            ]
        );
    }
}
