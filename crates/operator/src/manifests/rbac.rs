//! The manager's ServiceAccount and roles, which grant no more than its registrations ask for, and
//! the roles for the operator's users.

use super::{installation::Installation, metadata::SETTINGS_ANNOTATION};
use crate::{Operator, Permission, registration::crd_name};
use serde_json::{Value, json};
use slipway_core::Kind;
use std::collections::{BTreeMap, BTreeSet};

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

const READ_VERBS: &[&str] = &["get", "list", "watch"];
const WRITE_VERBS: &[&str] = &["create", "delete", "deletecollection", "patch", "update"];
/// The only verbs that the scale subresource has.
const SCALE_VERBS: &[&str] = &["get", "patch", "update"];

impl Operator {
    /// The name of the manager's Role and RoleBinding in a namespace that a permission names.
    pub(crate) fn role_name_in(&self, namespace: &str) -> String {
        format!("{}-in-{namespace}", self.manager_name())
    }
}

pub(super) fn objects(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let account = service_account(operator, installation);
    let mut objects = vec![account.clone()];
    for role in manager_roles(operator, &installation.namespace) {
        let binding = binding(&role, &account);
        objects.push(role);
        objects.push(binding);
    }
    objects.extend(user_roles(operator));
    objects
}

fn service_account(operator: &Operator, installation: &Installation) -> Value {
    let mut account = json!({
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {"name": operator.manager_name(), "namespace": installation.namespace},
    });
    // The settings are recorded here because every installation has a ServiceAccount. That reveals
    // nothing: whoever may read it can usually read the Deployment, which has the same values.
    if installation.chosen_settings != json!({}) {
        let settings = installation.chosen_settings.to_string();
        account["metadata"]["annotations"][SETTINGS_ANNOTATION] = json!(settings);
    }
    account
}

/// A ClusterRole, a Role in the manager's namespace, and one in each that a permission names.
fn manager_roles(operator: &Operator, namespace: &str) -> Vec<Value> {
    let name = operator.manager_name();
    let in_own_namespace = json!({"name": name, "namespace": namespace});
    let mut roles = vec![
        role(
            "ClusterRole",
            json!({"name": name}),
            cluster_rules(operator),
        ),
        role("Role", in_own_namespace, own_namespace_rules(operator)),
    ];

    let other_namespaces: BTreeSet<&str> = permissions(operator)
        .filter_map(|permission| permission.namespace.as_deref())
        .collect();
    for other in other_namespaces {
        let metadata = json!({"name": operator.role_name_in(other), "namespace": other});
        let rules = registered_rules(operator, Some(other));
        roles.push(role("Role", metadata, rules));
    }
    roles
}

fn cluster_rules(operator: &Operator) -> Vec<Value> {
    let mut rules = registered_rules(operator, None);

    // The certificate rotator keeps the CA bundles in these objects up to date.
    let verbs = ["get", "list", "patch", "watch"];
    let crds = rule("apiextensions.k8s.io", "customresourcedefinitions", &verbs);
    rules.push(limit_to_names(crds, operator.kinds().map(crd_name)));
    for resource in [
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
    ] {
        let webhooks = rule("admissionregistration.k8s.io", resource, &verbs);
        rules.push(limit_to_names(webhooks, [operator.webhook_name()]));
    }

    // The manager checks whether an aggregated server still serves the group.
    let api_services = rule("apiregistration.k8s.io", "apiservices", READ_VERBS);
    rules.push(limit_to_names(api_services, operator.api_services()));
    rules
}

/// The rights on the certificate's Secret and on the leader election's Leases.
fn own_namespace_rules(operator: &Operator) -> Vec<Value> {
    // RBAC cannot limit `create` to a name, so that verb has a rule of its own.
    let create_secret = rule("", "secrets", &["create"]);
    let use_secret = rule("", "secrets", &["get", "list", "update", "watch"]);
    let use_secret = limit_to_names(use_secret, [operator.webhook_name()]);

    // The Leases' names are not known here, since `--watch-namespace` gives a manager its own.
    let lease_verbs = ["create", "get", "list", "update"];
    let leases = rule("coordination.k8s.io", "leases", &lease_verbs);
    vec![create_secret, use_secret, leases]
}

/// One rule for each resource that the registrations ask for in `namespace`, or cluster-wide.
fn registered_rules(operator: &Operator, namespace: Option<&str>) -> Vec<Value> {
    let mut verbs_by_resource: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for permission in permissions(operator) {
        if permission.namespace.as_deref() == namespace {
            verbs_by_resource
                .entry((&permission.group, &permission.resource))
                .or_default()
                .extend(&permission.verbs);
        }
    }

    let mut rules = Vec::new();
    for ((group, resource), verbs) in verbs_by_resource {
        let verbs: Vec<&str> = verbs.into_iter().collect();
        rules.push(rule(group, resource, &verbs));
    }
    rules
}

fn permissions(operator: &Operator) -> impl Iterator<Item = &Permission> {
    operator
        .registrations
        .iter()
        .flat_map(|registration| &registration.permissions)
}

/// The ClusterRoles for people and for other programs. Those that would have no rules are left out.
fn user_roles(operator: &Operator) -> Vec<Value> {
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    for registration in &operator.registrations {
        if registration.users_may_read {
            reads.extend(user_rules(&registration.kind, READ_VERBS));
        }
        if registration.users_may_write {
            writes.extend(user_rules(&registration.kind, WRITE_VERBS));
        }
    }
    let mut roles = vec![
        user_role(operator, "view", &["view", "edit", "admin"], reads),
        user_role(operator, "edit", &["edit", "admin"], writes),
    ];

    for (suffix, permissions) in &operator.roles {
        let rules = permissions
            .iter()
            .map(|permission| rule(&permission.group, &permission.resource, &permission.verbs))
            .collect();
        roles.push(user_role(operator, suffix, &[], rules));
    }
    roles.retain(|role| role["rules"] != json!([]));
    roles
}

/// The ClusterRole `OPERATOR-SUFFIX`. Its rules are added to the built-in roles in `aggregate_to`.
fn user_role(operator: &Operator, suffix: &str, aggregate_to: &[&str], rules: Vec<Value>) -> Value {
    let mut labels = json!({});
    for built_in in aggregate_to {
        labels[format!("{GROUP}/aggregate-to-{built_in}")] = json!("true");
    }
    let metadata = json!({"name": format!("{}-{suffix}", operator.name), "labels": labels});
    role("ClusterRole", metadata, rules)
}

/// Grants `verbs` on a kind, and on its scale subresource if it has one.
fn user_rules(kind: &Kind, verbs: &[&str]) -> Vec<Value> {
    let mut rules = vec![rule(kind.group(), kind.plural(), verbs)];
    if kind.has_scale() {
        let mut scale_verbs = verbs.to_vec();
        scale_verbs.retain(|verb| SCALE_VERBS.contains(verb));
        let scale = format!("{}/scale", kind.plural());
        rules.push(rule(kind.group(), &scale, &scale_verbs));
    }
    rules
}

fn role(kind: &str, metadata: Value, rules: Vec<Value>) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "rules": rules})
}

/// Binds a Role or a ClusterRole to a ServiceAccount, under the role's own name.
fn binding(role: &Value, account: &Value) -> Value {
    let role_kind = role["kind"].as_str().unwrap_or_default();
    json!({
        "apiVersion": API_VERSION,
        "kind": format!("{role_kind}Binding"),
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": GROUP, "kind": role_kind, "name": role["metadata"]["name"]},
        "subjects": [{
            "kind": "ServiceAccount",
            "name": account["metadata"]["name"],
            "namespace": account["metadata"]["namespace"],
        }],
    })
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

fn limit_to_names(mut rule: Value, names: impl IntoIterator<Item = String>) -> Value {
    rule["resourceNames"] = names.into_iter().collect();
    rule
}
