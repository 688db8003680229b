//! The settings of an installation. `install`, `manifests` and the Helm chart all take these, under the same names.

use super::InstallationError;
use crate::Operator;
use k8s_openapi::api::{
    core::v1::{Affinity, EnvVar, LocalObjectReference, ResourceRequirements, Toleration},
    networking::v1::NetworkPolicyPeer,
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, num::NonZeroU16};

type Texts = BTreeMap<String, String>;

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
    node_selector: Texts,
    /// Tolerations beyond the managers' own, which are for control-plane Nodes and for 30 s on a dead Node.
    tolerations: Vec<Toleration>,
    /// The Pods' affinity.
    affinity: Affinity,
    /// The Pods' PriorityClass, or empty for none. It must exist, unless it is the default here.
    priority_class_name: String,
    /// More environment variables, as in a container: HTTPS_PROXY and NO_PROXY, for instance.
    env: Vec<EnvVar>,
    /// Labels for every object, and for the Pods.
    common_labels: Texts,
    /// Annotations for every object, and for the Pods.
    common_annotations: Texts,
    /// Labels for the Pods.
    pod_labels: Texts,
    /// Annotations for the Pods.
    pod_annotations: Texts,
    /// error, warn, info, debug or trace.
    log_level: LogLevel,
    /// text or json.
    log_format: LogFormat,
    /// More arguments for the manager.
    extra_args: Vec<String>,
    /// The providers that the manager runs, and gets the rights of.
    providers: Vec<String>,
    /// Has cert-manager issue the webhooks' certificate. Otherwise the managers do.
    cert_manager: CertManager,
    /// A PodMonitor and alerts for the Prometheus operator, and a dashboard for Grafana's sidecar. They get `labels`.
    monitoring: Monitoring,
    /// Admits calls to the webhooks and probes from anywhere, and to the metrics only from the peers in `metricsFrom`.
    network_policy: NetworkPolicy,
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
    labels: Texts,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct NetworkPolicy {
    enabled: bool,
    metrics_from: Vec<NetworkPolicyPeer>,
}

/// Refuses a setting that does not exist, at any depth, or that has the wrong type. A null takes a default away.
pub(super) fn check(chosen: &Value) -> Result<(), InstallationError> {
    let mut without_nulls = json!({});
    json_patch::merge(&mut without_nulls, chosen);
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| unknown.push(path.to_string().replace(".?", ""));
    let decoded = serde_path_to_error::deserialize::<_, Settings>(
        serde_ignored::Deserializer::new(without_nulls, &mut note),
    );
    if let Err(error) = decoded {
        return Err(InstallationError::BadSetting(error.to_string()));
    }
    match unknown.first() {
        Some(path) => Err(InstallationError::BadSetting(format!(
            "{path}: there is no such setting"
        ))),
        None => Ok(()),
    }
}

impl Operator {
    /// Every install setting, with its default.
    pub fn default_settings(&self) -> Value {
        let in_namespaces = |labels: Value| json!({"namespaceSelector": {"matchLabels": labels}});
        let scrapers = [
            json!({"kubernetes.io/metadata.name": "monitoring"}),
            json!({"metrics": "enabled"}),
        ];
        let mut defaults = json!(Settings::default());
        defaults["replicas"] = json!(2);
        defaults["resources"] =
            json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}});
        defaults["networkPolicy"]["metricsFrom"] = json!(scrapers.map(in_namespaces));
        if self.priority.is_some() {
            defaults["priorityClassName"] = json!(self.manager_name());
        }
        defaults
    }
}

/// A JSON Schema that describes each install setting, and refuses what an install would.
pub fn settings_schema() -> Value {
    let generator = SchemaSettings::draft07()
        .with_transform(RecursiveTransform(close))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>().to_value();
    for (name, definition) in schema["definitions"].as_object_mut().into_iter().flatten() {
        if name.ends_with(".Quantity") {
            *definition = json!({"type": ["string", "number"]});
        }
        drop_descriptions(definition);
    }
    schema
}

fn close(schema: &mut Schema) {
    schema.remove("default");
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
        let fine = json!({"resources": {"limits": {"cpu": 1, "memory": null}, "requests": {"cpu": 0.5}}, "env": null});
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
