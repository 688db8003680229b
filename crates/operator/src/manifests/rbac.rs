//! The manager's identity, and no more rights than its registrations ask for.

use super::{Installation, SETTINGS_ANNOTATION};
use crate::{Operator, Registration, registration::crd_name};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn objects(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let name = operator.manager_name();
    let namespace = &installation.namespace;
    let mut account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}});
    // Every installation has this object, and it is no easier to read than the Deployment that has the same values.
    if installation.chosen != json!({}) {
        account["metadata"]["annotations"][SETTINGS_ANNOTATION] =
            json!(installation.chosen.to_string());
    }
    let mut objects = vec![account];
    let permissions = || {
        operator
            .registrations
            .iter()
            .flat_map(|registration| &registration.permissions)
    };
    let elsewhere = BTreeSet::from_iter(permissions().filter_map(|it| it.namespace.as_deref()))
        .into_iter()
        .map(|other| {
            (
                "Role",
                json!({"name": format!("{name}-in-{other}"), "namespace": other}),
                registered_rules(operator, Some(other)),
            )
        });
    let own = [
        (
            "ClusterRole",
            json!({"name": name}),
            cluster_rules(operator),
        ),
        (
            "Role",
            json!({"name": name, "namespace": namespace}),
            namespace_rules(operator),
        ),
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
    let kinds = |is_open: fn(&Registration) -> bool| {
        operator.registrations.iter().filter(move |it| is_open(it))
    };
    let reads = user_rules(kinds(|it| it.users_may_read), &["get", "list", "watch"]);
    let writes = user_rules(
        kinds(|it| it.users_may_write),
        &["create", "delete", "deletecollection", "patch", "update"],
    );
    objects.extend(user_role(
        format!("{}-view", operator.name),
        &["view", "edit", "admin"],
        reads,
    ));
    objects.extend(user_role(
        format!("{}-edit", operator.name),
        &["edit", "admin"],
        writes,
    ));
    for (name, permissions) in &operator.roles {
        let rules = permissions.iter().map(|wanted| {
            rule(
                &wanted.group,
                &wanted.resource,
                wanted.verbs.iter().copied(),
            )
        });
        objects.extend(user_role(
            format!("{}-{name}", operator.name),
            &[],
            rules.collect(),
        ));
    }
    objects
}

/// A role for others than the manager. It adds to those of Kubernetes' own that `aggregates` names.
fn user_role(name: String, aggregates: &[&str], rules: Vec<Value>) -> Option<Value> {
    let labels = Value::from_iter(
        aggregates
            .iter()
            .map(|role| (format!("{GROUP}/aggregate-to-{role}"), "true")),
    );
    let metadata = json!({"name": name, "labels": labels});
    (!rules.is_empty()).then(
        || json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
    )
}

fn user_rules<'a>(
    registrations: impl Iterator<Item = &'a Registration>,
    verbs: &[&str],
) -> Vec<Value> {
    let scale_verbs = || {
        verbs
            .iter()
            .copied()
            .filter(|verb| ["get", "patch", "update"].contains(verb))
    };
    let rules = registrations.flat_map(|Registration { kind, .. }| {
        let scale = kind.has_scale().then(|| {
            rule(
                kind.group(),
                &format!("{}/scale", kind.plural()),
                scale_verbs(),
            )
        });
        [rule(kind.group(), kind.plural(), verbs.iter().copied())]
            .into_iter()
            .chain(scale)
    });
    rules.collect()
}

fn registered_rules(operator: &Operator, namespace: Option<&str>) -> Vec<Value> {
    let mut granted: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    let permissions = operator
        .registrations
        .iter()
        .flat_map(|registration| &registration.permissions);
    for permission in permissions.filter(|it| it.namespace.as_deref() == namespace) {
        granted
            .entry((&permission.group, &permission.resource))
            .or_default()
            .extend(&permission.verbs);
    }
    granted
        .into_iter()
        .map(|((group, resource), verbs)| rule(group, resource, verbs))
        .collect()
}

fn cluster_rules(operator: &Operator) -> Vec<Value> {
    // To keep the CA bundles current.
    let verbs = ["get", "list", "patch", "watch"];
    let configuration = |resource| {
        only(
            [operator.webhook_name()],
            rule("admissionregistration.k8s.io", resource, verbs),
        )
    };
    let own = [
        only(
            operator.kinds().map(crd_name),
            rule("apiextensions.k8s.io", "customresourcedefinitions", verbs),
        ),
        configuration("mutatingwebhookconfigurations"),
        configuration("validatingwebhookconfigurations"),
        // To tell whether an aggregated server still has the group.
        only(
            operator.api_services(),
            rule(
                "apiregistration.k8s.io",
                "apiservices",
                ["get", "list", "watch"],
            ),
        ),
    ];
    registered_rules(operator, None)
        .into_iter()
        .chain(own)
        .collect()
}

/// RBAC cannot limit `create` to a name.
fn namespace_rules(operator: &Operator) -> Vec<Value> {
    vec![
        rule("", "secrets", ["create"]),
        only(
            [operator.webhook_name()],
            rule("", "secrets", ["get", "list", "update", "watch"]),
        ),
        // A manager that watches one namespace has a Lease named after it.
        rule(
            "coordination.k8s.io",
            "leases",
            ["create", "get", "list", "update"],
        ),
    ]
}

fn rule<'a>(group: &str, resource: &str, verbs: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": Value::from_iter(verbs)})
}

fn only(names: impl IntoIterator<Item = String>, mut rule: Value) -> Value {
    rule["resourceNames"] = Value::from_iter(names);
    rule
}
