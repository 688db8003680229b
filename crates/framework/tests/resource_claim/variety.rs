//! Checks that the claims are varied, so that agreeing on them means something.

use serde_json::{Value, json};
use slipway_framework::core::Kind;
use std::collections::BTreeSet;

/// Each field must be set in this many claims, and be absent from as many.
const MIN_CLAIMS_PER_FIELD: usize = 50;

/// It takes the claims that the server returns at v1, so a field that the server drops is missed.
pub(crate) fn assert_varied(kind: &Kind, claims: &[Value]) {
    let versions = &kind.crd().spec.versions;
    let v1 = json!(versions.iter().find(|version| version.name == "v1"));
    let root = &v1["schema"]["openAPIV3Schema"];
    let mut fields = Vec::new();
    collect_leaves(root, &[], &mut fields);
    assert!(fields.len() >= 70, "{fields:?}");

    let mut rarest = claims.len();
    for path in &fields {
        let set = count(claims, |claim| has_field(claim, path));
        let absent = claims.len() - set;
        assert!(
            set >= MIN_CLAIMS_PER_FIELD && absent >= MIN_CLAIMS_PER_FIELD,
            "{} is set in {set} claims",
            path.join(".")
        );
        rarest = rarest.min(set);
    }

    let specs: BTreeSet<String> = claims
        .iter()
        .map(|claim| claim["spec"].to_string())
        .collect();
    let mixed = count(claims, |claim| {
        has_field(claim, &["spec", "devices", "requests", "exactly"])
            && has_field(claim, &["spec", "devices", "requests", "firstAvailable"])
    });
    println!(
        "{} fields, the rarest in {rarest} claims; {} different specs; \
         {mixed} claims with both sorts of request",
        fields.len(),
        specs.len()
    );
    assert!(specs.len() >= 800, "{}", specs.len());
    assert!(mixed >= 400, "{mixed}");
}

/// Adds the path of each innermost field of the schema. A path passes through lists.
fn collect_leaves<'a>(schema: &'a Value, path: &[&'a str], leaves: &mut Vec<Vec<&'a str>>) {
    if let Some(item) = schema.get("items") {
        collect_leaves(item, path, leaves);
    } else if let Some(properties) = schema["properties"].as_object() {
        for (name, property) in properties {
            collect_leaves(property, &[path, &[name.as_str()]].concat(), leaves);
        }
    } else {
        leaves.push(path.to_vec());
    }
}

fn has_field(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (Value::Array(items), _) => items.iter().any(|item| has_field(item, path)),
        (_, [name, rest @ ..]) => has_field(&value[name], rest),
        (_, []) => !value.is_null(),
    }
}

fn count(claims: &[Value], holds: impl Fn(&Value) -> bool) -> usize {
    claims.iter().filter(|claim| holds(claim)).count()
}
