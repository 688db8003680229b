//! The settings of an installation.
//!
//! `install`, `manifests` and the Helm chart all take these, under the same names.

use super::error::InstallationError;
use crate::Operator;
use k8s_openapi::api::{
    core::v1::{Affinity, EnvVar, LocalObjectReference, ResourceRequirements, Toleration},
    networking::v1::NetworkPolicyPeer,
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, num::NonZeroU16};

type StringMap = BTreeMap<String, String>;

// This type serves to validate settings and to generate their schema. The manifests are built from
// the settings' JSON. Each doc comment is copied into the chart, where a field's must be one line.
/// Checks the settings and describes them. Manifests are made from their JSON, as the chart's are.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The manager's container image. Required.
    image: String,
    /// Always, IfNotPresent or Never. Empty leaves it to Kubernetes.
    image_pull_policy: PullPolicy,
    /// The Secrets to pull the image with, each as {name: NAME}.
    image_pull_secrets: Vec<LocalObjectReference>,
    /// How many managers run. All serve the webhooks, which fail closed, and one runs the controllers.
    replicas: Option<NonZeroU16>,
    /// The manager's requests and limits.
    resources: ResourceRequirements,
    /// The labels of the Nodes that the managers may run on.
    node_selector: StringMap,
    /// Tolerations beyond the managers' own, which are for control-plane Nodes and for 30 s on a dead Node.
    tolerations: Vec<Toleration>,
    /// The Pods' affinity.
    affinity: Affinity,
    /// The Pods' PriorityClass, or empty for none. It must exist, unless it is the default here.
    priority_class_name: String,
    /// More environment variables, as in a container: HTTPS_PROXY and NO_PROXY, for instance.
    env: Vec<EnvVar>,
    /// Labels for every object, and for the Pods.
    common_labels: StringMap,
    /// Annotations for every object, and for the Pods.
    common_annotations: StringMap,
    /// Labels for the Pods.
    pod_labels: StringMap,
    /// Annotations for the Pods.
    pod_annotations: StringMap,
    /// error, warn, info, debug or trace.
    log_level: LogLevel,
    /// text or json.
    log_format: LogFormat,
    /// More arguments for the manager.
    extra_args: Vec<String>,
    /// The providers that the manager runs, and gets the rights of.
    providers: Vec<String>,
    /// While standing aside for older controllers: the only subresources of the older version, by each kind's plural.
    older_subresources: BTreeMap<String, Vec<Subresource>>,
    /// Has cert-manager issue the webhooks' certificate. Otherwise the managers do.
    cert_manager: CertManager,
    /// A PodMonitor and alerts for the Prometheus operator, and a dashboard for Grafana's sidecar. They get `labels`.
    monitoring: Monitoring,
    /// Admits calls to the webhooks and probes from anywhere, and to the metrics only from the peers in `metricsFrom`.
    network_policy: NetworkPolicy,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Subresource {
    Scale,
    Status,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
enum PullPolicy {
    #[default]
    #[serde(rename = "")]
    Unset,
    Always,
    IfNotPresent,
    Never,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct CertManager {
    enabled: bool,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Monitoring {
    enabled: bool,
    labels: StringMap,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct NetworkPolicy {
    enabled: bool,
    metrics_from: Vec<NetworkPolicyPeer>,
}

/// Refuses a setting that does not exist, at any depth, or that has the wrong type.
pub(super) fn check(chosen: &Value) -> Result<(), InstallationError> {
    // A null is allowed anywhere, since it only removes a default. A merge patch drops the nulls.
    let mut without_nulls = json!({});
    json_patch::merge(&mut without_nulls, chosen);

    let mut unknown = Vec::new();
    // serde_ignored writes `?` for each Option on the way to a field.
    let mut on_unknown =
        |path: serde_ignored::Path<'_>| unknown.push(path.to_string().replace(".?", ""));
    let deserializer = serde_ignored::Deserializer::new(without_nulls, &mut on_unknown);
    if let Err(error) = serde_path_to_error::deserialize::<_, Settings>(deserializer) {
        return Err(InstallationError::BadSetting(error.to_string()));
    }

    if let Some(path) = unknown.first() {
        let problem = format!("{path}: there is no such setting");
        return Err(InstallationError::BadSetting(problem));
    }
    Ok(())
}

impl Operator {
    /// Every install setting with its default, as a JSON object.
    pub fn default_settings(&self) -> Value {
        let mut defaults = json!(Settings::default());
        defaults["replicas"] = json!(2);
        defaults["resources"] = json!({
            "requests": {"cpu": "50m", "memory": "64Mi"},
            "limits": {"memory": "1Gi"},
        });
        defaults["networkPolicy"]["metricsFrom"] = json!([
            {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}},
            {"namespaceSelector": {"matchLabels": {"metrics": "enabled"}}},
        ]);
        if self.priority.is_some() {
            defaults["priorityClassName"] = json!(self.manager_name());
        }
        defaults
    }
}

/// A JSON Schema that describes each install setting, for a Helm chart's `values.schema.json`.
///
/// It refuses the same mistakes as an install does, including settings that do not exist.
pub fn settings_schema() -> Value {
    let generator = SchemaSettings::draft07()
        .with_transform(RecursiveTransform(remove_default))
        .with_transform(RecursiveTransform(deny_unknown_properties))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>().to_value();

    if let Some(definitions) = schema["definitions"].as_object_mut() {
        for (name, definition) in definitions {
            // Kubernetes accepts `cpu: 1` as well as `cpu: "1"`.
            if name.ends_with(".Quantity") {
                *definition = json!({"type": ["string", "number"]});
            }
            drop_descriptions(definition);
        }
    }
    schema
}

/// The derived defaults are only empty values. The real ones come from `default_settings`.
fn remove_default(schema: &mut Schema) {
    schema.remove("default");
}

fn deny_unknown_properties(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
}

/// Kubernetes' own types come with pages of text, which would bury the settings.
fn drop_descriptions(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.remove("description");
        for inner in keywords.values_mut() {
            drop_descriptions(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_at_any_depth() {
        let fine = json!({
            "resources": {"limits": {"cpu": 1, "memory": null}, "requests": {"cpu": 0.5}},
            "env": null,
        });
        check(&fine).unwrap();
        check(&Operator::new("a").default_settings()).unwrap();
        for (chosen, expected) in [
            (json!({"replica": 3}), "replica: there is no such setting"),
            (json!({"replicas": 0}), "replicas: invalid value"),
            (json!({"logFormat": "JSON"}), "logFormat: unknown variant"),
            (
                json!({"monitoring": {"enable": true}}),
                "monitoring.enable: there is no such setting",
            ),
            (
                json!({"tolerations": [{"efect": "NoSchedule"}]}),
                "tolerations.0.efect: there is no such setting",
            ),
            (
                json!({"podLabels": {"team": 7}}),
                "podLabels.team: invalid type",
            ),
        ] {
            let error = check(&chosen).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
