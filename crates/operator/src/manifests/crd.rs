//! A kind's CRD, with its conversion webhook and without what the server would not know.

use super::{
    Installation, KubernetesVersion, RELEASE_ANNOTATION, version::Feature, webhooks::client_config,
};
use crate::{Operator, webhook::Hook};
use serde_json::{Value, json};
use slipway_core::Kind;

const CEL_RULES: &str = "x-kubernetes-validations";

pub(super) fn object(operator: &Operator, kind: &Kind, installation: &Installation) -> Value {
    let mut crd = json!(kind.crd());
    // Deleting a CRD deletes its objects, which no change in a Git repository should set off.
    for (key, value) in [
        (
            "argocd.argoproj.io/sync-options",
            "Prune=false,Delete=false",
        ),
        ("helm.sh/resource-policy", "keep"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ] {
        crd["metadata"]["annotations"][key] = json!(value);
    }
    if let Some(release) = installation.release() {
        crd["metadata"]["annotations"][RELEASE_ANNOTATION] = json!(release);
    }
    if kind.versions().count() > 1 {
        let client_config = client_config(operator, Hook::Convert, kind, installation);
        let webhook = json!({"clientConfig": client_config, "conversionReviewVersions": ["v1"]});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    }
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        let optional = [
            ("deprecated", Feature::VersionDeprecation),
            ("deprecationWarning", Feature::VersionDeprecation),
            ("selectableFields", Feature::SelectableFields),
        ];
        drop_lacking(version, &optional, installation.kubernetes);
        fit_rules(
            &mut version["schema"]["openAPIV3Schema"],
            installation.kubernetes,
        );
    }
    crd
}

fn fit_rules(schema: &mut Value, kubernetes: KubernetesVersion) {
    drop_lacking(schema, &[(CEL_RULES, Feature::CelRules)], kubernetes);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            (CEL_RULES, Value::Array(rules)) => {
                // Such a rule takes `oldSelf` for an optional, and would not compile.
                rules.retain(|rule| {
                    rule["optionalOldSelf"] != true || kubernetes.has(Feature::CelOptionalOldSelf)
                });
                let optional = [
                    ("messageExpression", Feature::CelMessageExpression),
                    ("reason", Feature::CelReasonAndPath),
                    ("fieldPath", Feature::CelReasonAndPath),
                    ("optionalOldSelf", Feature::CelOptionalOldSelf),
                ];
                rules
                    .iter_mut()
                    .for_each(|rule| drop_lacking(rule, &optional, kubernetes));
            }
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|it| fit_rules(it, kubernetes))
            }
            ("items" | "additionalProperties", inner) => fit_rules(inner, kubernetes),
            _ => {}
        }
    }
}

fn drop_lacking(object: &mut Value, optional: &[(&str, Feature)], kubernetes: KubernetesVersion) {
    let is_lacking = |key: &str| {
        optional
            .iter()
            .any(|(name, feature)| *name == key && !kubernetes.has(*feature))
    };
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|key, _| !is_lacking(key)));
}
