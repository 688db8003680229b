//! Tests the inference on small schemas, which are written as examples of their objects.

use super::{
    infer,
    render::call,
    table::{Step, Table},
};
use crate::port::api::{Api, ApiKind};
use serde_json::{Map, Value, json};
use slipway_core::Location;
use std::collections::BTreeMap;

/// An object whose one key is `*` is a map.
fn schema_of(example: &Value) -> Value {
    match example {
        Value::Object(map) if map.contains_key("*") => {
            json!({"type": "object", "additionalProperties": schema_of(&map["*"])})
        }
        Value::Object(fields) => {
            let properties: Map<String, Value> = fields
                .iter()
                .map(|(name, field)| (name.clone(), schema_of(field)))
                .collect();
            json!({"type": "object", "properties": properties})
        }
        Value::Array(items) => json!({"type": "array", "items": schema_of(&items[0])}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        _ => json!({"type": "string"}),
    }
}

/// The stored version is the first.
fn kind(versions: &[(&str, Value)]) -> ApiKind {
    let entry = |(name, example): &(&str, Value)| {
        let schema = json!({"openAPIV3Schema": schema_of(example)});
        json!({"name": name, "schema": schema, "subresources": {"status": {}}})
    };
    let versions: Value = versions.iter().map(entry).collect();
    let spec = json!({"group": "example.com", "names": {"kind": "App"}, "versions": versions});
    Api::new(&[json!({"spec": spec})]).unwrap().kinds.remove(0)
}

fn lines(table: &Table) -> Vec<String> {
    let line = |step: &Step| {
        let call = call(step).replace('"', "").replace("spec.", "");
        match step {
            Step::Moved { evidence, .. } => format!("{call} {evidence:?}"),
            _ => call,
        }
    };
    table.steps.iter().map(line).collect()
}

/// The steps between two specs. Each of the `views` is an old spec and the same at the new version.
fn steps(old: Value, new: Value, views: &[[Value; 2]]) -> Vec<String> {
    let mut kind = kind(&[("v2", json!({"spec": new})), ("v1", json!({"spec": old}))]);
    let views: Vec<Vec<Value>> = views
        .iter()
        .map(|[old, new]| vec![json!({"spec": new}), json!({"spec": old})])
        .collect();
    lines(&infer(&mut kind, &views, &BTreeMap::new())[0])
}

#[test]
fn the_schemas_alone_give_guesses_and_keep_the_rest() {
    let cases: [(Value, Value, &[&str]); 9] = [
        (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 1}]}), &[]),
        (
            json!({"a": [{"id": 1, "size": 1}]}),
            json!({"a": [{"id": 1, "disk": {"size": 1, "zone": ""}}]}),
            &[
                ".moved(a[*].size, a[*].disk.size) Schema",
                ".only_in_new(a[*].disk.zone)",
            ],
        ),
        // An object whose fields all go one way moves as a whole, after what moves in its maps.
        (
            json!({"from": {"a": 1, "m": {"*": {"x": {"y": 1}}}}}),
            json!({"to": {"a": 1, "m": {"*": {"y": 1}}}}),
            &[
                ".moved(from.m[*].x.y, from.m[*].y) Schema",
                ".moved(from, to) Schema",
            ],
        ),
        // Another name, another type, two equal rivals, too far away, and across a list.
        (
            json!({"a": 1}),
            json!({"b": 1}),
            &[".only_in_old(a)", ".only_in_new(b)"],
        ),
        (
            json!({"a": 1}),
            json!({"b": {"a": ""}}),
            &[".only_in_old(a)", ".only_in_new(b)"],
        ),
        (
            json!({"a": 1}),
            json!({"b": {"a": 1}, "c": {"a": 1}}),
            &[".only_in_old(a)", ".only_in_new(b)", ".only_in_new(c)"],
        ),
        (
            json!({"a": 1}),
            json!({"b": {"c": {"d": {"a": 1}}}}),
            &[".only_in_old(a)", ".only_in_new(b)"],
        ),
        (
            json!({"a": 1}),
            json!({"b": [{"a": 1}]}),
            &[".only_in_old(a)", ".only_in_new(b)"],
        ),
        (
            json!({"a": [1]}),
            json!({"a": [""]}),
            &[".computed(a, a, unconverted, unconverted)"],
        ),
    ];
    for (old, new, expected) in cases {
        assert_eq!(
            steps(old.clone(), new.clone(), &[]),
            expected,
            "{old} {new}"
        );
    }
}

#[test]
fn a_seen_move_decides_between_rivals_for_its_siblings_too() {
    let old = json!({"items": [{"class": "", "count": 1}]});
    let new =
        json!({"items": [{"one": {"class": "", "count": 1}, "any": {"class": "", "count": 1}}]});
    let view = [
        json!({"items": [{"class": "gpu"}]}),
        json!({"items": [{"one": {"class": "gpu"}}]}),
    ];
    let expected = [
        ".moved(items[*].class, items[*].one.class) Seen",
        ".moved(items[*].count, items[*].one.count) Sibling",
        ".only_in_new(items[*].any)",
    ];
    assert_eq!(steps(old, new, &[view]), expected);
}

#[test]
fn values_show_a_renamed_list_and_a_renamed_field_of_its_items() {
    let old = json!({"disks": [{"id": "data", "size": 7}]});
    let new = json!({"volumes": [{"name": "data", "size": 7}]});
    let expected = [
        ".moved(disks[*].id, disks[*].name) Values",
        ".moved(disks, volumes) Values",
    ];
    assert_eq!(steps(old.clone(), new.clone(), &[[old, new]]), expected);
}

#[test]
fn other_values_refute_a_guess() {
    let old = json!({"timeout": 2});
    let new = json!({"limits": {"timeout": 2000}});
    let expected = [".only_in_old(timeout)", ".only_in_new(limits)"];
    assert_eq!(steps(old.clone(), new.clone(), &[[old, new]]), expected);
}

#[test]
fn a_string_that_is_shown_empty_creates_no_object() {
    let view = [json!({"class": ""}), json!({})];
    let inferred = steps(json!({"class": ""}), json!({"one": {"class": ""}}), &[view]);
    assert_eq!(
        inferred,
        [".computed(class, one.class, none_if_empty, empty_if_none) Schema"]
    );
}

#[test]
fn every_version_gets_every_field_of_the_status() {
    let mut kind = kind(&[
        (
            "v1",
            json!({"spec": {"a": 1}, "status": {"pods": [{"stored": 1}]}}),
        ),
        (
            "v2alpha1",
            json!({"spec": {"a": 1}, "status": {"pods": [{"newer": 1}]}}),
        ),
        (
            "v1beta1",
            json!({"spec": {"a": 1, "b": 1}, "status": {"older": {"b": 1}}}),
        ),
    ]);
    let tables = infer(&mut kind, &[], &BTreeMap::new());

    let functions: Vec<String> = tables.iter().map(Table::function).collect();
    assert_eq!(functions, ["v1_to_v2alpha1", "v1beta1_to_v1"]);
    assert_eq!(lines(&tables[0]), [""; 0]);
    assert_eq!(lines(&tables[1]), [".only_in_old(b)"]);
    for version in &mut kind.versions {
        for path in [
            "status.pods[*].stored",
            "status.pods[*].newer",
            "status.older.b",
        ] {
            let field = super::schema_at(&mut version.schema, &Location::parse(path));
            assert_eq!(field["type"], "integer", "{} {path}", version.name);
        }
    }
}

#[test]
fn a_field_that_no_path_can_name_is_pointed_out() {
    let mut kind = kind(&[
        ("v2", json!({"spec": {"c": 1}})),
        ("v1", json!({"spec": {"a.b": 1, "c": 1}})),
    ]);
    let file = super::file("App", &infer(&mut kind, &[], &BTreeMap::new()));
    assert!(file.contains("// Check: \"spec.a.b\" differs"), "{file}");
    assert!(!file.contains("only_in"), "{file}");
}

#[test]
fn different_fields_at_one_path_do_not_share_an_annotation() {
    let mut kind = kind(&[
        ("v1", json!({"spec": {"a": 1}})),
        (
            "v1beta1",
            json!({"spec": {"a": 1, "alike": 1, "unlike": {"b": 1}}}),
        ),
        (
            "v1alpha1",
            json!({"spec": {"a": 1, "alike": 1, "unlike": {"b": 1, "c": 1}}}),
        ),
    ]);
    let tables = infer(&mut kind, &[], &BTreeMap::new());
    assert_eq!(lines(&tables[0]), [".only_in_old(alike)"]);
    assert_eq!(
        lines(&tables[1]),
        [".only_in_old(alike)", ".only_in_old(unlike.c)"]
    );
}
