//! The manager's Deployment, with its Service, PodDisruptionBudget and PriorityClass.

use super::{
    installation::{Installation, Manager},
    metadata::{add_missing, namespaced_object, pod_labels},
    version::{Feature, KubernetesVersion},
};
use crate::Operator;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The objects that run the manager. There are none if it runs outside the cluster.
pub(super) fn objects(
    operator: &Operator,
    installation: &Installation,
    settings: &Value,
) -> Vec<Value> {
    let Manager::Pods { image } = &installation.manager else {
        return Vec::new();
    };
    let namespace = &installation.namespace;
    let pod_spec = pod_spec(operator, image, installation.kubernetes, settings);

    let mut objects = Vec::new();
    if let Some(priority_class) = priority_class(operator, settings) {
        objects.push(priority_class);
    }
    objects.push(service(operator, namespace));
    objects.push(deployment(operator, namespace, pod_spec, settings));
    objects.push(disruption_budget(operator, installation));
    objects
}

/// The operator's own PriorityClass, unless it has none or the admin has chosen another.
fn priority_class(operator: &Operator, settings: &Value) -> Option<Value> {
    let value = operator.priority?;
    let name = operator.manager_name();
    if settings["priorityClassName"] != name {
        return None;
    }
    Some(json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    }))
}

fn service(operator: &Operator, namespace: &str) -> Value {
    let spec = json!({
        "selector": pod_labels(operator),
        "ports": [{"name": "webhook", "port": 443, "protocol": "TCP", "targetPort": "webhook"}],
    });
    namespaced_object("v1", "Service", &operator.webhook_name(), namespace, spec)
}

fn deployment(operator: &Operator, namespace: &str, pod_spec: Value, settings: &Value) -> Value {
    let labels = pod_labels(operator);
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod_spec});
    add_missing(&mut template, "labels", &settings["podLabels"]);
    add_missing(&mut template, "labels", &settings["commonLabels"]);
    add_missing(&mut template, "annotations", &settings["podAnnotations"]);
    add_missing(&mut template, "annotations", &settings["commonAnnotations"]);

    let mut spec = json!({
        "selector": {"matchLabels": labels},
        // The webhooks fail closed, so an upgrade must never leave them without a server.
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
        },
        "template": template,
    });
    copy_setting(&mut spec, settings, "replicas");

    let name = operator.manager_name();
    namespaced_object("apps/v1", "Deployment", &name, namespace, spec)
}

fn disruption_budget(operator: &Operator, installation: &Installation) -> Value {
    let api_version = if installation.kubernetes.has(Feature::PolicyV1) {
        "policy/v1"
    } else {
        "policy/v1beta1"
    };
    let mut spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": pod_labels(operator)}});
    if installation.kubernetes.has(Feature::UnhealthyPodEviction) {
        // A manager that cannot start must not block the drain of its Node.
        spec["unhealthyPodEvictionPolicy"] = json!("AlwaysAllow");
    }

    let name = operator.manager_name();
    let namespace = &installation.namespace;
    namespaced_object(api_version, "PodDisruptionBudget", &name, namespace, spec)
}

fn pod_spec(
    operator: &Operator,
    image: &str,
    kubernetes: KubernetesVersion,
    settings: &Value,
) -> Value {
    let mut spec = json!({
        "serviceAccountName": operator.manager_name(),
        "tolerations": append_setting(tolerations(), &settings["tolerations"]),
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532},
        "containers": [container(image, settings)],
    });
    copy_setting(&mut spec, settings, "affinity");
    copy_setting(&mut spec, settings, "imagePullSecrets");
    copy_setting(&mut spec, settings, "nodeSelector");
    copy_setting(&mut spec, settings, "priorityClassName");

    if kubernetes.has(Feature::SeccompProfile) {
        spec["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    if kubernetes.has(Feature::TopologySpread) {
        spec["topologySpreadConstraints"] = json!([spread_over_nodes(operator, kubernetes)]);
    }
    spec
}

fn tolerations() -> Vec<Value> {
    let mut tolerations = Vec::new();
    // A new cluster may have only control-plane Nodes until the manager has made others.
    for role in ["control-plane", "master"] {
        tolerations.push(json!({
            "key": format!("node-role.kubernetes.io/{role}"),
            "effect": "NoSchedule",
        }));
    }
    // By default a Pod stays on a dead Node for five minutes. For that long, there might be no
    // manager to replace that very Node.
    for state in ["not-ready", "unreachable"] {
        tolerations.push(json!({
            "key": format!("node.kubernetes.io/{state}"),
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 30,
        }));
    }
    tolerations
}

fn spread_over_nodes(operator: &Operator, kubernetes: KubernetesVersion) -> Value {
    let mut constraint = json!({
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": pod_labels(operator)},
    });
    if kubernetes.has(Feature::SpreadByRevision) {
        // If the old Pods counted, a rolling update could leave both new ones on one Node.
        constraint["matchLabelKeys"] = json!(["pod-template-hash"]);
    }
    constraint
}

fn container(image: &str, settings: &Value) -> Value {
    let node_name = json!({
        "name": "NODE_NAME",
        "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}},
    });
    let mut container = json!({
        "name": "manager",
        "image": image,
        "args": append_setting(manager_arguments(settings), &settings["extraArgs"]),
        "env": append_setting(vec![node_name], &settings["env"]),
        "ports": [port("webhook", 9443), port("metrics", 8080), port("probes", 8081)],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
    });
    copy_setting(&mut container, settings, "imagePullPolicy");
    copy_setting(&mut container, settings, "resources");
    container
}

fn port(name: &str, number: u16) -> Value {
    json!({"name": name, "containerPort": number, "protocol": "TCP"})
}

fn probe(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": "probes"}, "periodSeconds": 5})
}

/// The manager's command line, with a flag for each setting that differs from its default.
fn manager_arguments(settings: &Value) -> Vec<Value> {
    let mut arguments = vec![json!("manager"), json!("--leader-elect")];
    let providers = provider_list(settings);
    if !providers.is_empty() {
        arguments.push(json!(format!("--providers={providers}")));
    }
    if let Some(level) = settings["logLevel"].as_str()
        && level != "info"
    {
        arguments.push(json!(format!("--log-level={level}")));
    }
    if let Some(format) = settings["logFormat"].as_str()
        && format != "text"
    {
        arguments.push(json!(format!("--log-format={format}")));
    }
    arguments
}

/// The chosen providers, sorted, without duplicates, and joined by commas.
fn provider_list(settings: &Value) -> String {
    let Some(names) = settings["providers"].as_array() else {
        return String::new();
    };
    let names: BTreeSet<&str> = names.iter().filter_map(Value::as_str).collect();
    names.into_iter().collect::<Vec<_>>().join(",")
}

/// Copies a setting into the object's field of the same name, unless the setting is empty.
fn copy_setting(object: &mut Value, settings: &Value, name: &str) {
    let empty = [json!(null), json!(""), json!([]), json!({})];
    if !empty.contains(&settings[name]) {
        object[name] = settings[name].clone();
    }
}

/// The generated items of a list, followed by those that a setting adds.
fn append_setting(mut items: Vec<Value>, setting: &Value) -> Vec<Value> {
    if let Some(extra) = setting.as_array() {
        items.extend_from_slice(extra);
    }
    items
}
