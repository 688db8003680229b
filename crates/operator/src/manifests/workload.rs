//! The manager's Deployment, with the Service and the disruption budget that go with it.

use super::{Installation, NAME_LABEL, add_missing, installation::Manager, version::Feature};
use crate::Operator;
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub(super) fn pod_labels(operator: &Operator) -> Value {
    json!({NAME_LABEL: operator.name, "app.kubernetes.io/component": "controller-manager"})
}

pub(super) fn objects(
    operator: &Operator,
    installation: &Installation,
    settings: &Value,
) -> Vec<Value> {
    let Manager::Pods { image } = &installation.manager else {
        return Vec::new();
    };
    let labels = pod_labels(operator);
    let object = |api_version: &str, kind: &str, name: String, spec: Value| {
        let metadata = json!({"name": name, "namespace": installation.namespace});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let port = json!({"name": "webhook", "port": 443, "protocol": "TCP", "targetPort": "webhook"});
    let pod = pod(operator, container(image, settings), installation, settings);
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod});
    add_missing(&mut template, "labels", &settings["podLabels"]);
    add_missing(&mut template, "labels", &settings["commonLabels"]);
    add_missing(&mut template, "annotations", &settings["podAnnotations"]);
    add_missing(&mut template, "annotations", &settings["commonAnnotations"]);
    let mut deployment = json!({
        "selector": {"matchLabels": labels},
        // The webhooks fail closed, so an upgrade must never leave them without a server.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": template,
    });
    copy_settings(&mut deployment, settings, &["replicas"]);
    let policy = if installation.kubernetes.has(Feature::PolicyV1) {
        "policy/v1"
    } else {
        "policy/v1beta1"
    };
    let mut budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels}});
    if installation.kubernetes.has(Feature::UnhealthyPodEviction) {
        // A manager that cannot start must not hold up the drain of its Node.
        budget["unhealthyPodEvictionPolicy"] = json!("AlwaysAllow");
    }
    let mut objects = Vec::from_iter(priority_class(operator, settings));
    objects.extend([
        object(
            "v1",
            "Service",
            operator.webhook_name(),
            json!({"selector": labels, "ports": [port]}),
        ),
        object("apps/v1", "Deployment", operator.manager_name(), deployment),
        object(
            policy,
            "PodDisruptionBudget",
            operator.manager_name(),
            budget,
        ),
    ]);
    objects
}

fn priority_class(operator: &Operator, settings: &Value) -> Option<Value> {
    let name = operator.manager_name();
    let value = operator
        .priority
        .filter(|_| settings["priorityClassName"] == name)?;
    let metadata = json!({"name": name});
    Some(
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata, "value": value}),
    )
}

fn container(image: &str, settings: &Value) -> Value {
    let port =
        |name: &str, number: u16| json!({"name": name, "containerPort": number, "protocol": "TCP"});
    let probe =
        |path: &str| json!({"httpGet": {"path": path, "port": "probes"}, "periodSeconds": 5});
    let node_name = json!({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}});
    let mut container = json!({
        "name": "manager",
        "image": image,
        "args": followed_by(own_arguments(settings), &settings["extraArgs"]),
        "env": followed_by([node_name], &settings["env"]),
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
    copy_settings(&mut container, settings, &["imagePullPolicy", "resources"]);
    container
}

fn own_arguments(settings: &Value) -> Vec<Value> {
    let providers: BTreeSet<&str> = settings["providers"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(Value::as_str)
        .collect();
    let providers = Vec::from_iter(providers).join(",");
    let mut arguments = vec![json!("manager"), json!("--leader-elect")];
    for (flag, value, default) in [
        ("providers", Some(providers.as_str()), ""),
        ("log-level", settings["logLevel"].as_str(), "info"),
        ("log-format", settings["logFormat"].as_str(), "text"),
    ] {
        if let Some(value) = value.filter(|value| *value != default) {
            arguments.push(json!(format!("--{flag}={value}")));
        }
    }
    arguments
}

fn pod(
    operator: &Operator,
    container: Value,
    installation: &Installation,
    settings: &Value,
) -> Value {
    let kubernetes = installation.kubernetes;
    // A new cluster has no other Nodes until the manager has made some.
    let toleration = |role: &str| json!({"key": format!("node-role.kubernetes.io/{role}"), "effect": "NoSchedule"});
    // The default is five minutes, in which nothing might replace the very Node that died.
    let briefly = |state: &str| {
        let key = format!("node.kubernetes.io/{state}");
        json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30})
    };
    let tolerations = [
        toleration("control-plane"),
        toleration("master"),
        briefly("not-ready"),
        briefly("unreachable"),
    ];
    let mut pod = json!({
        "serviceAccountName": operator.manager_name(),
        "tolerations": followed_by(tolerations, &settings["tolerations"]),
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532},
        "containers": [container],
    });
    copy_settings(
        &mut pod,
        settings,
        &[
            "affinity",
            "imagePullSecrets",
            "nodeSelector",
            "priorityClassName",
        ],
    );
    if kubernetes.has(Feature::SeccompProfile) {
        pod["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    if kubernetes.has(Feature::TopologySpread) {
        pod["topologySpreadConstraints"] = json!([{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": pod_labels(operator)},
        }]);
    }
    if kubernetes.has(Feature::SpreadByRevision) {
        // If the old Pods counted, a rolling update could leave both new ones on one Node.
        pod["topologySpreadConstraints"][0]["matchLabelKeys"] = json!(["pod-template-hash"]);
    }
    pod
}

/// Copies the settings that are named as the object's own fields, unless they are empty.
fn copy_settings(object: &mut Value, settings: &Value, fields: &[&str]) {
    let empty = [json!(null), json!(""), json!([]), json!({})];
    for field in fields
        .iter()
        .filter(|field| !empty.contains(&settings[field]))
    {
        object[field] = settings[field].clone();
    }
}

fn followed_by(own: impl IntoIterator<Item = Value>, setting: &Value) -> Value {
    own.into_iter()
        .chain(setting.as_array().into_iter().flatten().cloned())
        .collect()
}
