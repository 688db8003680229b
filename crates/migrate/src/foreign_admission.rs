//! Finds other people's admission webhooks and policies that match a group. It never changes one.

use crate::{
    api::Api,
    destination::Destination,
    error::Error,
    lock,
    object::{Key, items, name, text},
};
use serde_json::Value;
use slipway_apply::Resource;
use std::fmt;

pub(crate) const ADMISSION: &str = "admissionregistration.k8s.io";
/// Policies are in different stages in different releases.
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];
const SORTS: [&str; 2] = ["Mutating", "Validating"];

/// One webhook or policy.
pub(crate) struct Hook {
    /// The configuration or the policy.
    owner: Key,
    /// The entry in the configuration. It is null for a policy.
    webhook: Value,
}

/// What matches the group, and where we may not look.
#[derive(Default)]
pub(crate) struct ForeignAdmission {
    pub(crate) hooks: Vec<Hook>,
    /// The plurals that we may not list.
    pub(crate) forbidden: Vec<String>,
}

impl Hook {
    pub(crate) fn is_mutating(&self) -> bool {
        self.owner.kind.starts_with("Mutating")
    }

    /// The reference to the Service without which every write that it matches fails, or null.
    pub(crate) fn required_service(&self) -> &Value {
        if self.webhook["failurePolicy"] == "Ignore" {
            return &Value::Null;
        }
        &self.webhook["clientConfig"]["service"]
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.webhook["name"].as_str() {
            Some(webhook) => write!(f, "the webhook {webhook} of {}", self.owner),
            None => write!(f, "{}", self.owner),
        }
    }
}

impl ForeignAdmission {
    /// Finds all that matches one of the destination's kinds, but for its own and the write lock.
    pub(crate) async fn find(api: &Api, destination: &Destination) -> Result<Self, Error> {
        let manifests = destination.operator_manifests();
        let ours: Vec<Key> = manifests.iter().map(Key::of).collect();
        let is_match = |rules: &Value| {
            let mut crds = destination.crds.iter();
            crds.any(|crd| items(rules).iter().any(|rule| matches(rule, crd)))
        };

        let mut found = Self::default();
        for sort in SORTS {
            let kind = format!("{sort}WebhookConfiguration");
            for configuration in found.list(api, &kind).await? {
                let owner = Key::of(&configuration);
                for webhook in items(&configuration["webhooks"]) {
                    let is_ours = ours.contains(&owner) || webhook["name"] == lock::WEBHOOK;
                    if !is_ours && is_match(&webhook["rules"]) {
                        found.hooks.push(Hook {
                            owner: owner.clone(),
                            webhook: webhook.clone(),
                        });
                    }
                }
            }

            let kind = format!("{sort}AdmissionPolicy");
            let bindings = found.list(api, &format!("{kind}Binding")).await?;
            for policy in found.list(api, &kind).await? {
                let is_bound = bindings.iter().any(|binding| {
                    let narrowed_to = &binding["spec"]["matchResources"]["resourceRules"];
                    binding["spec"]["policyName"] == name(&policy)
                        && (items(narrowed_to).is_empty() || is_match(narrowed_to))
                });
                if is_bound && is_match(&policy["spec"]["matchConstraints"]["resourceRules"]) {
                    found.hooks.push(Hook {
                        owner: Key::of(&policy),
                        webhook: Value::Null,
                    });
                }
            }
        }
        Ok(found)
    }

    /// The objects of a kind, at the first version that serves it.
    async fn list(&mut self, api: &Api, kind: &str) -> Result<Vec<Value>, Error> {
        let plural = match kind.to_lowercase() {
            singular if singular.ends_with("policy") => singular.replace("policy", "policies"),
            singular => singular + "s",
        };
        for version in VERSIONS {
            let kind = Resource::new(ADMISSION, version, kind, &plural);
            let mut objects = Vec::new();
            match api.list(&kind, |object| objects.push(object)).await {
                Ok(_) => return Ok(objects),
                Err(error) if error.code() == Some(404) => {}
                Err(error) if error.code() == Some(403) => {
                    self.forbidden.push(plural);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Vec::new())
    }
}

/// Whether a rule can match a write to the CRD's kind or to one of its subresources.
///
/// Selectors and match conditions are left aside, since they depend on objects yet to come.
fn matches(rule: &Value, crd: &Value) -> bool {
    let spec = &crd["spec"];
    let covers = |field: &str, wanted: &Value| {
        items(&rule[field]).iter().any(|entry| {
            let before_subresource = text(entry).split('/').next().unwrap_or_default();
            before_subresource == "*" || wanted == before_subresource
        })
    };
    let has_version = items(&spec["versions"])
        .iter()
        .any(|version| covers("apiVersions", &version["name"]));
    let is_in_scope = matches!(text(&rule["scope"]), "" | "*") || rule["scope"] == spec["scope"];
    let is_write = items(&rule["operations"])
        .iter()
        .any(|operation| operation != "CONNECT");

    covers("apiGroups", &spec["group"])
        && covers("resources", &spec["names"]["plural"])
        && has_version
        && is_in_scope
        && is_write
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_rule_matches_by_name_or_by_wildcard() {
        let crd = json!({"spec": {
            "group": "a.io",
            "names": {"plural": "things"},
            "scope": "Namespaced",
            "versions": [{"name": "v1"}, {"name": "v2"}],
        }});
        for (patch, expected) in [
            (json!({}), true),
            (json!({"apiGroups": ["*"], "apiVersions": ["*"]}), true),
            (json!({"resources": ["*"], "scope": "*"}), true),
            (json!({"resources": ["*/*"], "scope": "Namespaced"}), true),
            (json!({"resources": ["pods", "things/status"]}), true),
            (json!({"apiGroups": ["", "b.a.io"]}), false),
            (json!({"apiGroups": ["*"], "resources": ["pods/*"]}), false),
            (json!({"apiVersions": ["v3"]}), false),
            (json!({"scope": "Cluster"}), false),
            (json!({"operations": ["CONNECT"]}), false),
        ] {
            let mut rule = json!({
                "apiGroups": ["a.io"],
                "apiVersions": ["v2"],
                "resources": ["things"],
                "operations": ["CREATE"],
            });
            json_patch::merge(&mut rule, &patch);
            assert_eq!(matches(&rule, &crd), expected, "{patch}");
        }
    }
}
