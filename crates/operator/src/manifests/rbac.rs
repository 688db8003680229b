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
    let permissions = || operator.registrations.iter().flat_map(|registration| &registration.permissions);
    let elsewhere =
        BTreeSet::from_iter(permissions().filter_map(|it| it.namespace.as_deref())).into_iter().map(|other| {
            (
                "Role",
                json!({"name": format!("{name}-in-{other}"), "namespace": other}),
                registered_rules(operator, Some(other)),
            )
        });
    let own = [
        ("ClusterRole", json!({"name": name}), cluster_rules(operator)),
        ("Role", json!({"name": name, "namespace": namespace}), namespace_rules(operator)),
    ];
    for (kind, metadata, rules) in own.into_iter().chain(elsewhere) {
        objects.push(json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }));
    }
    objects.extend(["view", "edit", "admin"].map(|role| user_role(operator, role)));
    objects
}

/// Adds to one of Kubernetes' own roles, each of which includes the one before it. None writes a status.
fn user_role(operator: &Operator, role: &str) -> Value {
    let rules = operator.registrations.iter().flat_map(|registration| {
        let kind = &registration.kind;
        let writer = if registration.is_admins_only { "admin" } else { "edit" };
        let (verbs, scale_verbs): (&[&str], &[&str]) = match role {
            "view" => (&["get", "list", "watch"], &["get"]),
            _ if role == writer => (&["create", "delete", "deletecollection", "patch", "update"], &["patch", "update"]),
            _ => return Vec::new(),
        };
        let scale = kind
            .has_scale()
            .then(|| rule(kind.group(), &format!("{}/scale", kind.plural()), scale_verbs.iter().copied()));
        [rule(kind.group(), kind.plural(), verbs.iter().copied())].into_iter().chain(scale).collect()
    });
    let metadata = json!({"name": format!("{}-{role}", operator.name), "labels": {format!("{GROUP}/aggregate-to-{role}"): "true"}});
    let rules = Some(Vec::from_iter(rules)).filter(|rules| !rules.is_empty());
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules})
}

fn registered_rules(operator: &Operator, namespace: Option<&str>) -> Vec<Value> {
    let mut granted: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    let permissions = operator.registrations.iter().flat_map(|registration| &registration.permissions);
    for permission in permissions.filter(|it| it.namespace.as_deref() == namespace) {
        granted.entry((&permission.group, &permission.resource)).or_default().extend(&permission.verbs);
    }
    granted.into_iter().map(|((group, resource), verbs)| rule(group, resource, verbs)).collect()
}

fn cluster_rules(operator: &Operator) -> Vec<Value> {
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
    registered_rules(operator, None).into_iter().chain(own).collect()
}

/// RBAC cannot limit `create` to a name.
fn namespace_rules(operator: &Operator) -> Vec<Value> {
    vec![
        rule("", "secrets", ["create"]),
        only([operator.webhook_name()], rule("", "secrets", ["get", "list", "update", "watch"])),
        // A manager that watches one namespace has a Lease named after it.
        rule("coordination.k8s.io", "leases", ["create", "get", "update"]),
    ]
}

fn rule<'a>(group: &str, resource: &str, verbs: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": Value::from_iter(verbs)})
}

fn only(names: impl IntoIterator<Item = String>, mut rule: Value) -> Value {
    rule["resourceNames"] = Value::from_iter(names);
    rule
}
