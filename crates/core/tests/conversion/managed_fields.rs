//! Who manages a field that is computed, or that moved within a list item.

use crate::fixtures::*;
use serde_json::{Value, json};
use slipway_core::admission::Request;

fn entry(manager: &str, version: &str, spec: Value) -> Value {
    json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": format!("example.com/{version}"),
        "fieldsV1": {"f:spec": spec},
    })
}

fn managed(mut object: Value, entries: &[Value]) -> Value {
    object["metadata"]["managedFields"] = json!(entries);
    object
}

#[test]
fn field_sets_follow_their_fields_in_both_directions() {
    let disks = json!([{"id": "z"}, {"id": "a", "class": "ssd", "timeout": "1s"}]);
    let old = object(
        "v1",
        json!({"address": "a:80", "disks": disks, "delays": ["1s"]}),
    );
    let at_v1 = entry(
        "m",
        "v1",
        json!({
            "f:address": {},
            "f:delays": {},
            "f:disks": {r#"k:{"id":"a"}"#: {".": {}, "f:id": {}, "f:class": {}}},
        }),
    );
    let at_v2 = entry(
        "m",
        "v2",
        json!({
            "f:host": {},
            "f:port": {},
            "f:delays": {},
            "f:volumes": {r#"k:{"name":"a"}"#: {".": {}, "f:name": {}, "f:storage": {"f:class": {}}}},
        }),
    );
    for (from, to, version) in [(&at_v1, &at_v2, "v2"), (&at_v2, &at_v1, "v1")] {
        let object = managed(old.clone(), std::slice::from_ref(from));
        assert_eq!(
            json!(app().convert_managed_fields(&object, version).unwrap()),
            json!([to])
        );
    }
}

#[test]
fn one_manager_keeps_one_entry_and_loses_only_fields_that_are_gone() {
    let entries = [
        entry("m", "v1", json!({"f:size": {}, "f:hosts": {}})),
        entry("m", "v2", json!({"f:port": {}})),
        entry("other", "v0", json!({"f:x": {}})),
    ];
    let object = managed(object("v2", json!({"replicas": 1, "port": 80})), &entries);
    let merged = entry("m", "v3", json!({"f:replicas": {}, "f:url": {}}));
    assert_eq!(
        app().convert_managed_fields(&object, "v3").unwrap(),
        [merged, entries[2].clone()]
    );
}

#[test]
fn an_apply_loses_the_parts_that_it_gave_up_and_nobody_else_manages() {
    let host = json!({"f:host": {}});
    let both = json!({"f:host": {}, "f:port": {}});
    let bystander = entry("b", "v1", json!({"f:size": {}}));
    let whole = entry("b", "v1", json!({"f:address": {}}));
    let before_at_v1 = entry("a", "v1", json!({"f:address": {}}));
    for (case, before, other, writer, keeps_port) in [
        (
            "given up",
            entry("a", "v2", both.clone()),
            &bystander,
            "a",
            false,
        ),
        ("changed version", before_at_v1, &bystander, "a", false),
        ("shared", entry("a", "v2", both.clone()), &whole, "a", true),
        (
            "never its own",
            entry("a", "v2", json!({"f:replicas": {}})),
            &bystander,
            "a",
            true,
        ),
        (
            "entry edited by another",
            entry("a", "v2", both.clone()),
            &bystander,
            "c",
            true,
        ),
    ] {
        let live = object("v2", json!({"host": "a", "port": 80, "replicas": 1}));
        let stored = managed(live.clone(), &[before, other.clone()]);
        let applied = managed(live, &[entry("a", "v2", host.clone()), other.clone()]);

        let request = Request::new(&applied, Some(&stored)).by_field_manager(Some(writer));
        let spec = app().mutate(request).unwrap()["spec"].take();
        assert_eq!(spec.get("port").is_some(), keeps_port, "{case}");
        assert_eq!(
            (&spec["host"], &spec["replicas"]),
            (&json!("a"), &json!(1)),
            "{case}"
        );
    }
}

#[test]
fn a_field_that_another_manager_has_in_a_released_item_is_put_back() {
    let item = |fields: Value| json!({"f:volumes": {r#"k:{"name":"x"}"#: fields}});
    let holder = entry(
        "holder",
        "v1",
        json!({"f:disks": {r#"k:{"id":"x"}"#: {".": {}, "f:id": {}}}}),
    );
    let patcher = entry("patcher", "v2", item(json!({"f:storage": {"f:zone": {}}})));
    let before = entry(
        "a",
        "v2",
        item(json!({".": {}, "f:name": {}, "f:storage": {"f:zone": {}}})),
    );

    let volume = json!({"name": "x", "storage": {"zone": "z"}});
    let stored = object("v2", json!({"volumes": [{"name": "gone"}, volume]}));
    let stored = managed(stored, &[before, holder.clone(), patcher.clone()]);
    let pruned = object("v2", json!({"volumes": [{"name": "x"}]}));
    let pruned = managed(pruned, std::slice::from_ref(&holder));

    let request = Request::new(&pruned, Some(&stored)).by_field_manager(Some("a"));
    let expected = managed(
        object("v2", json!({"volumes": [volume]})),
        &[holder, patcher],
    );
    assert_eq!(app().mutate(request).unwrap(), expected);
}

#[test]
fn an_update_by_a_manager_that_also_applies_gives_nothing_up() {
    let before = entry("m", "v1", json!({"f:address": {}}));
    let stored = managed(object("v2", json!({"host": "a", "port": 80})), &[before]);
    let mut update = entry("m", "v2", json!({"f:port": {}}));
    update["operation"] = json!("Update");
    let updated = managed(object("v2", json!({"host": "a", "port": 443})), &[update]);

    let request = Request::new(&updated, Some(&stored)).by_field_manager(Some("m"));
    assert_eq!(app().mutate(request).unwrap(), updated);
}
