//! The manager's identity, and no more rights than its registrations ask for.

use super::Installation;
use crate::{Operator, registration::crd_name};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn objects(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let (name, namespace) = (operator.manager_name(), &installation.namespace);
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}})];
    for (kind, metadata, rules) in [
        ("ClusterRole", json!({"name": name}), cluster_rules(operator)),
        ("Role", json!({"name": name, "namespace": namespace}), namespace_rules(operator)),
    ] {
        objects.push(json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }));
    }
    objects
}

fn cluster_rules(operator: &Operator) -> Vec<Value> {
    let mut granted: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for permission in operator.registrations.iter().flat_map(|registration| &registration.permissions) {
        granted.entry((&permission.group, &permission.resource)).or_default().extend(&permission.verbs);
    }
    let registered = granted.into_iter().map(|((group, resource), verbs)| rule(group, resource, verbs));

    // To keep the CA bundles current.
    let verbs = ["get", "list", "patch", "watch"];
    let configuration =
        |resource| only([operator.webhook_name()], rule("admissionregistration.k8s.io", resource, verbs));
    let own = [
        only(operator.kinds().map(crd_name), rule("apiextensions.k8s.io", "customresourcedefinitions", verbs)),
        configuration("mutatingwebhookconfigurations"),
        configuration("validatingwebhookconfigurations"),
        // To tell whether an aggregated server still has the group.
        only(operator.api_services(), rule("apiregistration.k8s.io", "apiservices", ["get", "list", "watch"])),
    ];
    registered.chain(own).collect()
}

/// RBAC cannot limit `create` to a name.
fn namespace_rules(operator: &Operator) -> Vec<Value> {
    vec![
        rule("", "secrets", ["create"]),
        only([operator.webhook_name()], rule("", "secrets", ["get", "list", "update", "watch"])),
        rule("coordination.k8s.io", "leases", ["create"]),
        only([operator.manager_name()], rule("coordination.k8s.io", "leases", ["get", "update"])),
    ]
}

fn rule<'a>(group: &str, resource: &str, verbs: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": Value::from_iter(verbs)})
}

fn only(names: impl IntoIterator<Item = String>, mut rule: Value) -> Value {
    rule["resourceNames"] = Value::from_iter(names);
    rule
}
