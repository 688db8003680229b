//! Conversion and its property checks, on a kind that has nothing to do with the rest of Slipway.
#![allow(clippy::unwrap_used)]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_core::{Conversion, Kind, testing::check_conversion};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Crate",
    root = "OldCrate"
)]
struct OldSpec {
    size: Option<Size>,
    stencil: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Size {
    width: Option<i32>,
    height: Option<i32>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Crate")]
struct Spec {
    width: Option<i32>,
    height: Option<i32>,
    fragile: Option<bool>,
}

fn kind(table: Conversion) -> Kind {
    Kind::stored_as::<Crate>()
        .also_serves::<OldCrate>(table)
        .build()
}

fn split() -> Conversion {
    Conversion::new()
        .moved("spec.size.width", "spec.width")
        .moved("spec.size.height", "spec.height")
}

fn complete() -> Conversion {
    split()
        .only_in_old("spec.stencil")
        .only_in_new("spec.fragile")
}

#[test]
fn a_complete_table_keeps_the_laws() {
    check_conversion(&kind(complete()), 1, 200).unwrap();
}

#[test]
fn a_field_without_a_conversion_fails_the_very_first_case() {
    for (table, complaint) in [
        (
            split().only_in_old("spec.stencil"),
            "v1 has no place for spec.fragile",
        ),
        (
            split().only_in_new("spec.fragile"),
            "v2 has no place for spec.stencil",
        ),
        (
            split()
                .only_in_new("spec.fragile")
                .moved("spec.stencil", "spec.fragile"),
            "must be a boolean",
        ),
        (
            complete().moved("spec.height", "spec.width"),
            "a round trip through v2 gave",
        ),
    ] {
        let error = check_conversion(&kind(table), 1, 1)
            .unwrap_err()
            .to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_move_leaves_a_field_alone_if_its_way_is_blocked_by_another() {
    let convert = |table, spec| {
        kind(table)
            .convert(&json!({"apiVersion": "example.com/v1", "spec": spec}), "v2")
            .unwrap()["spec"]
            .take()
    };
    let moved = |from, to| Conversion::new().moved(from, to);
    assert_eq!(
        convert(moved("spec.a", "spec.b.c"), json!({"a": 1, "b": [2]})),
        json!({"a": 1, "b": [2]})
    );
    assert_eq!(
        convert(moved("spec.a", "spec.a.b"), json!({"a": 1})),
        json!({"a": {"b": 1}})
    );
}

#[test]
fn what_is_not_of_the_kind_is_refused_by_name() {
    let error = |object, to| {
        kind(complete())
            .convert(&object, to)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(error(json!([1]), "v1"), "not an object with an apiVersion");
    assert_eq!(
        error(json!({"apiVersion": "example.com/v2"}), "v3"),
        r#"Crate has no version "v3"; it has v2, v1"#
    );
    assert!(
        error(json!({"apiVersion": "other.com/v2"}), "v1").contains(r#"no version "other.com/v2""#)
    );
}
