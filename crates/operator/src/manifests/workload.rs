//! The manager's Deployment, with the Service and the disruption budget that go with it.

use super::{Installation, installation::Manager, version::Feature};
use crate::Operator;
use serde_json::{Value, json};

/// The highest that is not the system's own, whose use some clusters confine to kube-system.
pub(super) fn priority_class(operator: &Operator, installation: &Installation) -> Option<Value> {
    let metadata = json!({"name": operator.manager_name()});
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata, "value": 1_000_000_000});
    installation.pods_namespace().map(|_| class)
}

pub(super) fn objects(operator: &Operator, installation: &Installation) -> Vec<Value> {
    let Manager::Pods { image } = &installation.manager else { return Vec::new() };
    let labels = json!({"app.kubernetes.io/name": operator.name, "app.kubernetes.io/component": "controller-manager"});
    let object = |api_version: &str, kind: &str, name: String, spec: Value| {
        let metadata = json!({"name": name, "namespace": installation.namespace});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let port = json!({"name": "webhook", "port": 443, "protocol": "TCP", "targetPort": "webhook"});
    let pod = pod(operator, image, &labels, installation);
    let deployment = json!({
        "replicas": 2,
        "selector": {"matchLabels": labels},
        // The webhooks fail closed, so an upgrade must never leave them without a server.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    let policy = if installation.kubernetes.has(Feature::PolicyV1) { "policy/v1" } else { "policy/v1beta1" };
    let mut budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels}});
    if installation.kubernetes.has(Feature::UnhealthyPodEviction) {
        // A manager that cannot start must not hold up the drain of its Node.
        budget["unhealthyPodEvictionPolicy"] = json!("AlwaysAllow");
    }
    vec![
        object("v1", "Service", operator.webhook_name(), json!({"selector": labels, "ports": [port]})),
        object("apps/v1", "Deployment", operator.manager_name(), deployment),
        object(policy, "PodDisruptionBudget", operator.manager_name(), budget),
    ]
}

fn pod(operator: &Operator, image: &str, labels: &Value, installation: &Installation) -> Value {
    let (kubernetes, extra_args) = (installation.kubernetes, installation.manager_args.iter().map(String::as_str));
    let port = |name: &str, number: u16| json!({"name": name, "containerPort": number, "protocol": "TCP"});
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "probes"}, "periodSeconds": 5});
    let toleration = |role: &str| json!({"key": format!("node-role.kubernetes.io/{role}"), "effect": "NoSchedule"});
    // The default is five minutes, in which nothing might replace the very Node that died.
    let briefly = |state: &str| json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30});
    let mut pod = json!({
        "serviceAccountName": operator.manager_name(),
        "priorityClassName": operator.manager_name(),
        // A new cluster has no other Nodes until the manager has made some.
        "tolerations": [toleration("control-plane"), toleration("master"), briefly("not-ready"), briefly("unreachable")],
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532},
        "containers": [{
            "name": "manager",
            "image": image,
            "args": Value::from_iter(["manager", "--leader-elect"].into_iter().chain(extra_args)),
            "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}],
            "ports": [port("webhook", 9443), port("metrics", 8080), port("probes", 8081)],
            "livenessProbe": probe("/healthz"),
            "readinessProbe": probe("/readyz"),
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
            },
        }],
    });
    if kubernetes.has(Feature::SeccompProfile) {
        pod["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    if kubernetes.has(Feature::TopologySpread) {
        pod["topologySpreadConstraints"] = json!([{
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels},
            }]);
    }
    if kubernetes.has(Feature::SpreadByRevision) {
        // If the old Pods counted, a rolling update could leave both new ones on one Node.
        pod["topologySpreadConstraints"][0]["matchLabelKeys"] = json!(["pod-template-hash"]);
    }
    pod
}
