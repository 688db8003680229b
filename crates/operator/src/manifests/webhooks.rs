//! The webhook configurations, and the address that the CRDs convert at.
//!
//! None has a `caBundle`. The manager owns that field, so applying these again leaves it alone.

use super::{Installation, NAMESPACE_ANNOTATION, installation::Manager, version::Feature};
use crate::{Operator, Registration, registration::crd_name, webhook::Hook};
use serde_json::{Value, json};
use slipway_core::Kind;

pub(super) fn configurations(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let configuration = |(hook, name): (Hook, &str)| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": name,
            "metadata": {"name": operator.webhook_name(), "annotations": {NAMESPACE_ANNOTATION: installation.namespace}},
            "webhooks": operator.registrations.iter().map(|it| webhook(operator, hook, it, installation)).collect::<Value>(),
        })
    };
    [
        (Hook::Mutate, "MutatingWebhookConfiguration"),
        (Hook::Validate, "ValidatingWebhookConfiguration"),
    ]
    .map(configuration)
    .into()
}

fn webhook(
    operator: &Operator,
    hook: Hook,
    registration: &Registration,
    installation: &Installation,
) -> Value {
    let kind = &*registration.kind;
    // Naming every version makes the API server send each object as the client wrote it.
    let rule = |resource: &str, operations: &[&str]| {
        let versions: Vec<&str> = kind.versions().collect();
        json!({"apiGroups": [kind.group()], "apiVersions": versions, "resources": [resource], "operations": operations, "scope": kind.crd().spec.scope})
    };
    let validates = hook == Hook::Validate;
    let guards_deletion = kind.guards_deletion() || registration.deletion_check.is_some();
    let operations: &[&str] = if validates && guards_deletion {
        &["CREATE", "UPDATE", "DELETE"]
    } else {
        &["CREATE", "UPDATE"]
    };
    let mut rules = vec![rule(kind.plural(), operations)];
    rules.extend(
        (validates && kind.has_scale())
            .then(|| rule(&format!("{}/scale", kind.plural()), &["UPDATE"])),
    );
    let mut webhook = json!({
        "name": format!("{}.{}", hook.verb(), crd_name(kind)),
        "clientConfig": client_config(operator, hook, kind, installation),
        "rules": rules,
        "admissionReviewVersions": ["v1"],
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "sideEffects": "None",
        "timeoutSeconds": 10,
    });
    if !validates {
        webhook["reinvocationPolicy"] = json!("IfNeeded");
    }
    let exemptions = Vec::from_iter(
        registration.exemptions.iter().chain(
            registration
                .default_exemptions
                .iter()
                .filter(|_| !validates),
        ),
    );
    if installation.kubernetes.has(Feature::MatchConditions) {
        let condition = |(name, exempt): &(String, String)| json!({"name": name, "expression": format!("!({exempt})")});
        webhook["matchConditions"] = exemptions.into_iter().map(condition).collect();
    }
    webhook
}

pub(super) fn client_config(
    operator: &Operator,
    hook: Hook,
    kind: &Kind,
    installation: &Installation,
) -> Value {
    let path = hook.path(kind);
    match &installation.manager {
        Manager::Elsewhere { url } => json!({"url": format!("{url}{path}")}),
        Manager::Pods { .. } => {
            json!({"service": {"namespace": installation.namespace, "name": operator.webhook_name(), "path": path, "port": 443}})
        }
    }
}
