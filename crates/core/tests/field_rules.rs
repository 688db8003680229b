//! A table of field rules, by itself and in a kind's admission.

#![allow(clippy::unwrap_used)]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_core::{Conversion, Fault, FieldRules, Format, Kind, admission::Request};

fn paths(faults: &[Fault]) -> String {
    let paths: Vec<String> = faults
        .iter()
        .map(|fault| fault.path().to_string())
        .collect();
    paths.join(" ")
}

#[test]
fn each_rule_refuses_what_it_says_and_takes_an_empty_string_for_unset() {
    let new = FieldRules::new;
    let table = [
        (
            new().required("a[*].b"),
            json!([{"a": [{"b": ""}]}, {}]),
            json!({"a": [{"b": 1}, {"b": null}]}),
            "a[1].b",
        ),
        (
            new().not_empty("a"),
            json!([{}, {"a": [0]}]),
            json!({"a": {}}),
            "a",
        ),
        (
            new().one_of("a", ["X"]),
            json!([{"a": "X"}, {"a": ""}]),
            json!({"a": "x"}),
            "a",
        ),
        (
            new().format("a[*]", Format::DnsLabel),
            json!([{"a": {"k": ""}}]),
            json!({"a": {"k.l": "A"}}),
            "a[k.l]",
        ),
        (
            new().pattern("a", "b"),
            json!([{"a": "abc"}, {"a": 1}]),
            json!({"a": "c"}),
            "a",
        ),
        (
            new().min_length("a", 2),
            json!([{"a": ""}, {"a": "ab"}]),
            json!({"a": "é"}),
            "a",
        ),
        (
            new().max_length("a", 2),
            json!([{"a": "éé"}]),
            json!({"a": "abc"}),
            "a",
        ),
        (
            new().max_items("a", 1),
            json!([{"a": [1]}]),
            json!({"a": [1, 2]}),
            "a",
        ),
        (
            new().minimum("a", 1),
            json!([{"a": 1}, {"a": "0"}]),
            json!({"a": 0.5}),
            "a",
        ),
        (
            new().maximum("a", i64::MAX - 1),
            json!([{"a": i64::MAX - 1}]),
            json!({"a": i64::MAX}),
            "a",
        ),
        (
            new().any_set("s", ["a", "b"]),
            json!([{"s": {"b": ""}}, {}]),
            json!({"s": {}}),
            "s",
        ),
        (
            new().any_not_empty("s", ["a", "b"]),
            json!([{"s": {"b": {}}}]),
            json!({"s": {"b": ""}}),
            "s",
        ),
        (
            new().exclusive("s", ["a", "b"]),
            json!([{"s": {"a": 1, "b": 0}}]),
            json!({"s": {"a": 1, "b": 1}}),
            "s",
        ),
        (
            new().needs("a", ["b"]),
            json!([{"a": false}, {"a": 1, "b": 1}]),
            json!({"a": true}),
            "a",
        ),
        (
            new().value_needs("a", "On", ["b"]),
            json!([{"a": "Off"}]),
            json!({"a": "On", "b": []}),
            "a",
        ),
    ];
    for (rules, good, bad, expected) in table {
        for good in good.as_array().unwrap() {
            assert_eq!(paths(&rules.faults(good)), "", "{good}");
        }
        assert_eq!(paths(&rules.faults(&bad)), expected, "{bad}");
    }
}

#[test]
fn an_update_may_add_and_drop_empty_values_but_change_no_fixed_one() {
    let rules = FieldRules::new().immutable("a[*].b").fixed_once_set("c");
    let stored = json!({"a": [{"b": {"x": 1}}, {}], "c": "one"});
    for (object, expected) in [
        (
            json!({"a": [{"b": {"x": 1, "y": []}}, {"b": {}}], "c": "one"}),
            "",
        ),
        (json!({"a": [{"b": {"x": 1}}]}), ""),
        (json!({"a": [{"b": {"x": 2}}], "c": "two"}), "a[0].b c"),
        (json!({"a": [{}, {"b": {"x": 1}}]}), "a[1].b"),
        (json!({}), "a[0].b"),
    ] {
        assert_eq!(
            paths(&rules.change_faults(&object, &stored)),
            expected,
            "{object}"
        );
    }
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Job", root = "OldJob")]
struct OldSpec {
    cmd: Option<String>,
    retries: Option<i32>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Job")]
struct Spec {
    command: Option<String>,
    retries: Option<i32>,
}

fn old_job(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_kind_applies_its_table_at_every_version_and_lets_a_stored_fault_through() {
    let rules = FieldRules::new()
        .defaults_to("spec.retries", 3)
        .max_length("spec.command", 4)
        .immutable("spec.retries");
    let kind = Kind::stored_as::<Job>()
        .also_serves::<OldJob>(Conversion::new().moved("spec.cmd", "spec.command"))
        .field_rules(rules)
        .build();
    let refusals =
        |object: &Value, stored| paths(&kind.validate(Request::new(object, stored)).refusals);

    let job = kind
        .mutate(Request::new(&old_job(json!({"cmd": "sleep"})), None))
        .unwrap();
    assert_eq!(job["spec"], json!({"cmd": "sleep", "retries": 3}));
    assert_eq!(refusals(&job, None), "spec.cmd");
    assert_eq!(refusals(&job, Some(&job)), "");
    let changed = old_job(json!({"cmd": "sleep 1", "retries": 4}));
    assert_eq!(refusals(&changed, Some(&job)), "spec.cmd spec.retries");
}

#[test]
fn a_mistyped_rule_fails_the_build() {
    let new = FieldRules::new;
    for (rules, expected) in [
        (
            new().required("spec.cmd"),
            "names spec.cmd, which the stored version does not",
        ),
        (
            new().exclusive("spec", ["command", "tries"]),
            "names spec.tries",
        ),
        (
            new().pattern("spec.command", "("),
            "the pattern for spec.command is not valid",
        ),
        (
            new().defaults_to("spec.retries", "3"),
            "the default for spec.retries does not have its type",
        ),
    ] {
        let error = Kind::stored_as::<Job>()
            .field_rules(rules)
            .try_build()
            .err()
            .unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
