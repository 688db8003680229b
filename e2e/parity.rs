//! Replays what the 2018 aggregated server was asked, and expects its answers.

use crate::harness::*;

/// Removes empty values before a comparison, since Go's encoder adds and omits them freely. A zero
/// that has a meaning is kept.
fn comparable(value: &Value, field: &str) -> Value {
    const VERBATIM: [&str; 4] = ["labels", "matchLabels", "annotations", "value"];
    const ZERO_COUNTS: [&str; 5] = [
        "replicas",
        "maxSurge",
        "maxUnavailable",
        "revisionHistoryLimit",
        "progressDeadlineSeconds",
    ];
    let is_empty = |name: &str, value: &Value| match value {
        Value::Null => true,
        _ if name == "value" => false,
        Value::Number(_) => *value == 0 && !ZERO_COUNTS.contains(&name),
        _ => [json!(false), json!(""), json!([]), json!({})].contains(value),
    };
    match value {
        _ if VERBATIM.contains(&field) => value.clone(),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| (name.clone(), comparable(value, name)));
            fields
                .filter(|(name, value)| !is_empty(name, value))
                .collect()
        }
        Value::Array(items) => items.iter().map(|item| comparable(item, "")).collect(),
        _ => value.clone(),
    }
}

fn matches(recording: &Value, reply: &Reply) -> bool {
    let body = &reply.body;
    if recording["accepted"] == true {
        return reply.code == 201
            && comparable(&body["spec"], "") == comparable(&recording["spec"], "")
            && items(&body["metadata"]["finalizers"]) == items(&recording["finalizers"])
            && body["status"].is_null();
    }
    let is_named = |field: &Value| {
        items(&body["details"]["causes"])
            .iter()
            .any(|cause| text(&cause["field"]).eq_ignore_ascii_case(text(field)))
    };
    let fields = items(&recording["fields"]);
    [400, 422].contains(&reply.code) && (fields.is_empty() || fields.iter().any(is_named))
}

#[tokio::test]
async fn all_313_recorded_creates_get_the_old_answer() {
    let space = space().await;
    let mut matched = 0;
    for line in include_str!("legacy/create.jsonl").lines() {
        let recording: Value = serde_json::from_str(line).unwrap();
        let kind = [CLUSTER, MACHINE, SET, DEPLOYMENT]
            .into_iter()
            .find(|kind| recording["request"]["kind"] == kind.name);
        let reply = space
            .dry_create(kind.unwrap().old(), &recording["request"])
            .await;
        match matches(&recording, &reply) {
            true => matched += 1,
            false => eprintln!("{recording}\n  got {} {}", reply.code, reply.body),
        }
    }
    assert_eq!(matched, 313);
}

#[tokio::test]
async fn v1alpha1_has_every_field_of_the_old_schemas() {
    fn missing(old: &Value, ours: &Value, definitions: &Value, path: &str) -> Vec<String> {
        let old = old["$ref"].as_str().map_or(old, |name| {
            &definitions[name.trim_start_matches("#/definitions/")]
        });
        if ours["x-kubernetes-preserve-unknown-fields"] == true {
            return Vec::new();
        } else if old["type"] == "array" {
            return missing(&old["items"], &ours["items"], definitions, path);
        }
        let fields = old["properties"].as_object().into_iter().flatten();
        let check = |(name, field): (&String, &Value)| match &ours["properties"][name] {
            Value::Null => vec![format!("{path}.{name}")],
            ours => missing(field, ours, definitions, &format!("{path}.{name}")),
        };
        fields.flat_map(check).collect()
    }
    let space = space().await;
    let document = serde_json::from_str::<Value>(include_str!("legacy/openapi.json")).unwrap();
    let definitions = &document["definitions"];
    for kind in [CLUSTER, MACHINE, SET, DEPLOYMENT] {
        let crd = space
            .get(CRD, &format!("{}.cluster.k8s.io", kind.plural()))
            .await;
        let ours = items(&crd["spec"]["versions"])
            .iter()
            .find(|version| version["name"] == "v1alpha1")
            .unwrap();
        let is_kind =
            |(name, _): &(&String, &Value)| name.ends_with(&format!("v1alpha1.{}", kind.name));
        let (_, old) = definitions
            .as_object()
            .unwrap()
            .iter()
            .find(is_kind)
            .unwrap();
        let missing = missing(old, &ours["schema"]["openAPIV3Schema"], definitions, "");
        assert_eq!(
            missing,
            [".apiVersion", ".kind", ".metadata"],
            "the API server adds those three to {}",
            kind.name
        );
    }
}

#[tokio::test]
async fn nulls_and_times_are_read_as_go_read_them() {
    let space = space().await;
    let taints = |time| json!([{"key": "a", "effect": "NoExecute", "timeAdded": time}]);
    let spec = |label: Value, time| {
        json!({
            "metadata": {"labels": {"role": label}},
            "taints": taints(time),
        })
    };
    let machine = object(
        MACHINE.old(),
        "a",
        spec(json!(null), "2018-06-27T02:00:00.9+02:00"),
    );
    assert_eq!(
        space.dry_create(MACHINE.old(), &machine).await.ok()["spec"],
        spec(json!(""), "2018-06-27T00:00:00Z")
    );

    let mut set = pool(SET.old(), "a", 0, json!({}));
    set["spec"]["selector"]["matchLabels"]["role"] = json!(null);
    let refusal = space.dry_create(SET.old(), &set).await.body;
    assert!(
        text(&refusal["message"]).contains("do not match the selector pool=a,role="),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_go_clients_unchanged_write_leaves_the_generation_alone() {
    let space = space().await;
    let empties = json!({
        "metadata": {"creationTimestamp": null},
        "versions": {},
        "providerConfig": {"value": 1, "ValueFrom": null},
    });
    let manifest = pool(DEPLOYMENT.old(), "a", 0, empties).to_string();
    for _ in 0..3 {
        space
            .kubectl_with_input(&["apply", "--server-side", "-f", "-"], &manifest)
            .await
            .ok();
    }
    assert_eq!(
        space.get(DEPLOYMENT, "a").await["metadata"]["generation"],
        1
    );
}
