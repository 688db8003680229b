//! The admission webhook configurations, and the address of every webhook.
//!
//! None has a `caBundle`. The manager owns that field, so applying these again leaves it alone.

use super::{
    installation::{Installation, Manager},
    metadata::NAMESPACE_ANNOTATION,
    version::Feature,
};
use crate::{Operator, Registration, registration::crd_name, webhook::Hook};
use serde_json::{Value, json};
use slipway_core::Kind;

/// The mutating and the validating configuration, each with one webhook for every kind.
pub(super) fn configurations(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let mut configurations = Vec::new();
    for (hook, kind) in [
        (Hook::Mutate, "MutatingWebhookConfiguration"),
        (Hook::Validate, "ValidatingWebhookConfiguration"),
    ] {
        let webhooks: Vec<Value> = operator
            .registrations
            .iter()
            .map(|registration| webhook(operator, hook, registration, installation))
            .collect();
        configurations.push(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {
                "name": operator.webhook_name(),
                "annotations": {NAMESPACE_ANNOTATION: installation.namespace},
            },
            "webhooks": webhooks,
        }));
    }
    configurations
}

fn webhook(
    operator: &Operator,
    hook: Hook,
    registration: &Registration,
    installation: &Installation,
) -> Value {
    let kind = &registration.kind;
    let mut webhook = json!({
        "name": format!("{}.{}", hook.verb(), crd_name(kind)),
        "clientConfig": client_config(operator, hook, kind, installation),
        "rules": rules(hook, registration),
        "admissionReviewVersions": ["v1"],
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "sideEffects": "None",
        "timeoutSeconds": 10,
    });
    if hook == Hook::Mutate {
        webhook["reinvocationPolicy"] = json!("IfNeeded");
    }
    let conditions = match_conditions(hook, registration);
    // The server drops an empty list, which would show as a difference for ever.
    if installation.kubernetes.has(Feature::MatchConditions) && !conditions.is_empty() {
        webhook["matchConditions"] = conditions.into();
    }
    webhook
}

/// Which requests the webhook is called for. Only validation sees deletions and scaling.
fn rules(hook: Hook, registration: &Registration) -> Vec<Value> {
    let kind = &registration.kind;
    let validates = hook == Hook::Validate;

    let mut operations = vec!["CREATE", "UPDATE"];
    if validates && (kind.guards_deletion() || registration.deletion_check.is_some()) {
        operations.push("DELETE");
    }
    let mut rules = vec![rule(kind, kind.plural(), &operations)];
    if validates && kind.has_scale() {
        rules.push(rule(kind, &format!("{}/scale", kind.plural()), &["UPDATE"]));
    }
    rules
}

fn rule(kind: &Kind, resource: &str, operations: &[&str]) -> Value {
    // Naming every version makes the API server send each object as the client wrote it.
    let versions: Vec<&str> = kind.versions().collect();
    json!({
        "apiGroups": [kind.group()],
        "apiVersions": versions,
        "resources": [resource],
        "operations": operations,
        "scope": kind.crd().spec.scope,
    })
}

/// The API server calls a webhook only if all its conditions hold, so each exemption is negated.
fn match_conditions(hook: Hook, registration: &Registration) -> Vec<Value> {
    let mut exemptions = registration.exemptions.clone();
    if hook == Hook::Mutate {
        exemptions.extend_from_slice(&registration.default_exemptions);
    }
    exemptions
        .iter()
        .map(|(name, expression)| json!({"name": name, "expression": format!("!({expression})")}))
        .collect()
}

/// How the API server reaches one webhook of one kind.
pub(super) fn client_config(
    operator: &Operator,
    hook: Hook,
    kind: &Kind,
    installation: &Installation,
) -> Value {
    let path = hook.path(kind);
    match &installation.manager {
        Manager::External { url } => json!({"url": format!("{url}{path}")}),
        Manager::Pods { .. } => json!({
            "service": {
                "namespace": installation.namespace,
                "name": operator.webhook_name(),
                "path": path,
                "port": 443,
            },
        }),
    }
}
