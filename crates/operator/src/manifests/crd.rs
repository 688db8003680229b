//! A kind's CRD, with its conversion webhook, and without the fields that the server lacks.

use super::{
    installation::Installation,
    metadata::RELEASE_ANNOTATION,
    version::{Feature, KubernetesVersion},
    webhooks::client_config,
};
use crate::{Operator, registration::crd_name, stand_aside::keep_subresources, webhook::Hook};
use serde_json::{Value, json};
use slipway_core::Kind;

const CEL_RULES: &str = "x-kubernetes-validations";

/// These tell Argo CD, Helm and Flux never to delete the CRD. That would delete all its objects,
/// which no change in a Git repository should be able to do.
const KEEP_ANNOTATIONS: [(&str, &str); 3] = [
    (
        "argocd.argoproj.io/sync-options",
        "Prune=false,Delete=false",
    ),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// The fields of a CRD's version that only some servers know.
const VERSION_FIELDS: [(&str, Feature); 3] = [
    ("deprecated", Feature::VersionDeprecation),
    ("deprecationWarning", Feature::VersionDeprecation),
    ("selectableFields", Feature::SelectableFields),
];

/// The fields of a CEL rule that only some servers know.
const RULE_FIELDS: [(&str, Feature); 4] = [
    ("messageExpression", Feature::CelMessageExpression),
    ("reason", Feature::CelReasonAndPath),
    ("fieldPath", Feature::CelReasonAndPath),
    ("optionalOldSelf", Feature::CelOptionalOldSelf),
];

pub(super) fn object(operator: &Operator, kind: &Kind, installation: &Installation) -> Value {
    let mut crd = json!(kind.crd());
    let annotations = &mut crd["metadata"]["annotations"];
    for (key, value) in KEEP_ANNOTATIONS {
        annotations[key] = json!(value);
    }
    if let Some(release) = installation.release() {
        annotations[RELEASE_ANNOTATION] = json!(release);
    }

    if kind.versions().count() > 1 {
        crd["spec"]["conversion"] = json!({
            "strategy": "Webhook",
            "webhook": {
                "clientConfig": client_config(operator, Hook::Convert, kind, installation),
                "conversionReviewVersions": ["v1"],
            },
        });
    }

    let mut older_subresources = installation.recorded_subresources.clone();
    older_subresources.extend(installation.chosen_subresources(operator));
    if let Some(version) = operator.predecessor_version()
        && let Some(kept) = older_subresources.get(&crd_name(kind))
    {
        keep_subresources(&mut crd, version, kept);
    }

    let kubernetes = installation.kubernetes;
    if let Some(versions) = crd["spec"]["versions"].as_array_mut() {
        for version in versions {
            remove_unsupported(version, &VERSION_FIELDS, kubernetes);
            fit_schema(&mut version["schema"]["openAPIV3Schema"], kubernetes);
        }
    }
    crd
}

/// Fits a schema, and all the schemas within it, to the server.
fn fit_schema(schema: &mut Value, kubernetes: KubernetesVersion) {
    remove_unsupported(schema, &[(CEL_RULES, Feature::CelRules)], kubernetes);
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            (CEL_RULES, Value::Array(rules)) => fit_rules(rules, kubernetes),
            // An old server silently cuts the CRD off at a null, with its conversion webhook.
            ("enum", Value::Array(values)) if !kubernetes.has(Feature::NullInEnum) => {
                values.retain(|value| !value.is_null());
            }
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut() {
                    fit_schema(property, kubernetes);
                }
            }
            ("items" | "additionalProperties", inner) => fit_schema(inner, kubernetes),
            _ => {}
        }
    }
}

fn fit_rules(rules: &mut Vec<Value>, kubernetes: KubernetesVersion) {
    // A rule that treats `oldSelf` as an optional would not compile without that field, so the
    // whole rule must go.
    if !kubernetes.has(Feature::CelOptionalOldSelf) {
        rules.retain(|rule| rule["optionalOldSelf"] != true);
    }
    for rule in rules {
        remove_unsupported(rule, &RULE_FIELDS, kubernetes);
    }
}

/// Removes each of the `fields` whose feature the server lacks.
fn remove_unsupported(
    object: &mut Value,
    fields: &[(&str, Feature)],
    kubernetes: KubernetesVersion,
) {
    let Some(object) = object.as_object_mut() else {
        return;
    };
    for &(field, feature) in fields {
        if !kubernetes.has(feature) {
            object.remove(field);
        }
    }
}
