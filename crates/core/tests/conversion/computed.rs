//! Computed steps, and the originals that they keep.

use crate::fixtures::*;
use serde_json::{Value, json};
use slipway_core::testing::{Generator, check_conversion};

#[test]
fn only_what_a_function_loses_is_kept_and_it_comes_back() {
    let kind = app();
    for (address, expected, is_kept) in [
        ("a:80", json!({"host": "a", "port": 80}), false),
        (":80", json!({"port": 80}), false),
        ("a:080", json!({"host": "a", "port": 80}), true),
        ("", json!({}), true),
        ("a:http", json!({}), true),
        ("boom", json!({}), true),
    ] {
        let original = object("v1", json!({"address": address}));
        let converted = kind.convert(&original, "v2").unwrap();
        assert_eq!(converted["spec"], expected, "{address}");

        let annotation =
            &converted["metadata"]["annotations"]["conversion.example.com/v1.spec.address"];
        assert_eq!(
            annotation.as_str(),
            is_kept.then_some(&*json!(address).to_string())
        );
        assert_eq!(kind.convert(&converted, "v1").unwrap(), original);
    }
}

#[test]
fn an_edit_wins_over_the_original_and_an_edit_elsewhere_does_not() {
    let kind = app();
    for (address, edited, expected) in [
        (
            "a:080",
            json!({"host": "a", "port": 81}),
            json!({"address": "a:81"}),
        ),
        ("a:080", json!({}), json!({})),
        ("a:http", json!({"host": "b"}), json!({"address": "b"})),
        (
            "a:http",
            json!({"replicas": 1}),
            json!({"address": "a:http", "size": 1}),
        ),
        (
            "a:080",
            json!({"host": "a", "port": 80, "replicas": 1}),
            json!({"address": "a:080", "size": 1}),
        ),
    ] {
        let original = object("v1", json!({"address": address}));
        assert_eq!(after_edit(&kind, &original, "v2", edited), expected);
    }
}

#[test]
fn an_original_lasts_through_several_versions_and_an_edit_at_the_last_wins() {
    let kind = app();
    let original = object("v1", json!({"address": "a:080"}));
    for (url, expected) in [("tcp://a:80", "a:080"), ("tcp://b:80", "b:80")] {
        let spec = after_edit(&kind, &original, "v3", json!({"url": url}));
        assert_eq!(spec, json!({"address": expected}));
    }
}

#[test]
fn a_null_inside_free_form_json_is_data() {
    let spec = json!({"values": {"a": null, "b": [{"c": null}]}});
    let converted = app().convert(&object("v1", spec.clone()), "v2").unwrap();
    assert_eq!(converted, object("v2", spec));
}

#[test]
fn parts_that_give_no_value_still_show_as_present() {
    let kind = app();
    let original = object("v2", json!({"host": "a", "port": "not a number"}));
    let converted = kind.convert(&original, "v1").unwrap();
    assert_eq!(converted["spec"], json!({"address": null}));
}

#[test]
fn an_annotation_that_is_damaged_or_misplaced_brings_in_nothing() {
    let kind = app();
    let deep = "[".repeat(100) + &"]".repeat(100);
    for (version, to, text) in [
        ("v2", "v1", "{"),
        ("v2", "v1", "7"),
        ("v2", "v1", deep.as_str()),
        ("v1", "v2", r#""a:http""#),
    ] {
        let mut original = object(version, json!({}));
        original["metadata"]["annotations"] =
            json!({"conversion.example.com/v1.spec.address": text});
        assert_eq!(
            kind.convert(&original, to).unwrap(),
            object(to, json!({})),
            "{text}"
        );
    }
}

#[test]
fn a_value_that_is_too_deep_to_parse_fails_no_list() {
    let deep = "[".repeat(500) + &"]".repeat(500);
    let text =
        format!(r#"[{{"apiVersion":"example.com/v1","spec":{{"address":{deep},"size":1}}}}]"#);
    let mut output = Vec::new();
    app().convert_list(&text, &[], "v2", &mut output).unwrap();
    assert!(
        String::from_utf8(output)
            .unwrap()
            .contains(r#""replicas":1"#)
    );
}

#[test]
fn every_pair_of_versions_keeps_the_laws() {
    check_conversion(&app(), 1, 150).unwrap();
}

#[test]
fn text_converts_as_a_tree_does() {
    let kind = app();
    let mut generator = Generator::new(3);
    let mut objects = Vec::new();
    for version in ["v1", "v2", "v3"].repeat(40) {
        let mut object = generator.object(&kind, version, 0.8);
        objects.push(kind.convert(&object, "v2").unwrap());
        generator.damage(&mut object);
        objects.push(object);
    }

    for to in ["v1", "v2", "v3"] {
        let mut output = Vec::new();
        let list = serde_json::to_string(&objects).unwrap();
        kind.convert_list(&list, &[], to, &mut output).unwrap();
        let from_text: Vec<Value> = serde_json::from_slice(&output).unwrap();
        for (object, from_text) in objects.iter().zip(from_text) {
            assert_eq!(from_text, kind.convert(object, to).unwrap(), "{object}");
        }
    }
}
