//! Moved and preserved fields, and conversion as text.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_core::{
    Conversion, Kind, ListConversionError,
    testing::{Generator, check_conversion},
};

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
    for (destination, spec, expected) in [
        (
            "spec.b.c",
            json!({"a": 1, "b": [2]}),
            json!({"a": 1, "b": [2]}),
        ),
        ("spec.a.b", json!({"a": 1}), json!({"a": {"b": 1}})),
    ] {
        let kind = kind(Conversion::new().moved("spec.a", destination));
        let object = json!({"apiVersion": "example.com/v1", "spec": spec});
        assert_eq!(kind.convert(&object, "v2").unwrap()["spec"], expected);
    }
}

fn error_converting(object: Value, to: &str) -> String {
    let error = kind(complete()).convert(&object, to).unwrap_err();
    error.to_string()
}

#[test]
fn what_is_not_of_the_kind_is_refused_by_name() {
    assert_eq!(
        error_converting(json!([1]), "v1"),
        "not an object with an apiVersion"
    );
    assert_eq!(
        error_converting(json!({"apiVersion": "example.com/v2"}), "v3"),
        r#"Crate has no version "v3"; it has v2, v1"#
    );
    let error = error_converting(json!({"apiVersion": "other.com/v2"}), "v1");
    assert!(error.contains(r#"no version "other.com/v2""#));
}

#[test]
fn a_list_converts_as_text_as_its_items_do_one_by_one() {
    let kind = kind(complete());
    let mut generator = Generator::new(2);
    let mut objects = Vec::new();
    for version in ["v1", "v2"].repeat(100) {
        let mut object = generator.object(&kind, version, 0.7);
        objects.push(object.clone());
        generator.damage(&mut object);
        objects.push(object);
    }
    let list = serde_json::to_string(&json!({"before": [1], "items": objects})).unwrap();

    for to in ["v1", "v2"] {
        let mut output = Vec::new();
        kind.convert_list(&list, &["items"], to, &mut output)
            .unwrap();
        let from_text: Vec<Value> = serde_json::from_slice(&output).unwrap();
        let one_by_one: Vec<Value> = objects
            .iter()
            .map(|object| kind.convert(object, to).unwrap())
            .collect();
        assert_eq!(from_text, one_by_one);
    }
}

#[test]
fn text_that_is_not_a_well_formed_list_is_refused() {
    let object = r#"{"apiVersion":"example.com/v1"}"#;
    for text in ["", "{}", "[", "[{]", &format!("[{object},]")] {
        let result = kind(complete()).convert_list(text, &[], "v2", &mut Vec::new());
        assert!(
            matches!(result, Err(ListConversionError::NotAList)),
            "{text}"
        );
    }
}
