//! Has Prometheus scrape the managers and alert on them, and Grafana show them.

use super::dashboard;
use crate::{
    Operator,
    manifests::{
        metadata::{NAME_LABEL, add_missing, namespaced_object},
        monitoring::Alert,
    },
};
use serde_json::{Value, json};

const API_VERSION: &str = "monitoring.coreos.com/v1";

pub(super) fn objects(operator: &Operator, namespace: &str, setting: &Value) -> Vec<Value> {
    // The Prometheus operator names a PodMonitor's job after the PodMonitor itself.
    let job = format!(r#"job="{namespace}/{}""#, operator.manager_name());
    let mut objects = vec![
        pod_monitor(operator, namespace),
        prometheus_rule(operator, namespace, &job),
        dashboard_config_map(operator, namespace, &job),
    ];
    for object in &mut objects {
        add_missing(object, "labels", &setting["labels"]);
    }
    objects
}

fn pod_monitor(operator: &Operator, namespace: &str) -> Value {
    let spec = json!({
        "selector": {"matchLabels": {NAME_LABEL: operator.name}},
        // Without `honorLabels`, the manager's namespace would replace the `namespace` label of a
        // series that is about some object.
        "podMetricsEndpoints": [{"port": "metrics", "honorLabels": true}],
    });
    let name = operator.manager_name();
    namespaced_object(API_VERSION, "PodMonitor", &name, namespace, spec)
}

/// Grafana's sidecar loads a dashboard from any ConfigMap that has the label `grafana_dashboard`.
fn dashboard_config_map(operator: &Operator, namespace: &str, job: &str) -> Value {
    let file_name = format!("{}.json", operator.name);
    let model = format!("{:#}\n", dashboard::model(operator, job));
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": format!("{}-dashboard", operator.manager_name()),
            "namespace": namespace,
            "labels": {"grafana_dashboard": "1"},
        },
        "data": {file_name: model},
    })
}

fn prometheus_rule(operator: &Operator, namespace: &str, job: &str) -> Value {
    let common = common_alerts(&operator.metric_prefix(), job);
    let mut rules = Vec::new();
    for alert in common.iter().chain(&operator.alerts) {
        rules.push(json!({
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.duration,
            "labels": {"severity": "warning", "operator": operator.name},
            "annotations": {"summary": alert.summary},
        }));
    }
    let spec = json!({"groups": [{"name": operator.name, "rules": rules}]});
    let name = operator.manager_name();
    namespaced_object(API_VERSION, "PrometheusRule", &name, namespace, spec)
}

/// The alerts that every operator has. `job` is the PromQL label matcher for the managers' series.
fn common_alerts(prefix: &str, job: &str) -> [Alert; 6] {
    let reconcile_errors = format!("controller_runtime_reconcile_errors_total{{{job}}}");
    let rejections = format!(r#"controller_runtime_webhook_requests_total{{{job},code!="200"}}"#);
    let expiry = format!("{prefix}_webhook_certificate_expiration_timestamp_seconds{{{job}}}");
    [
        Alert::new(
            "ManagerDown",
            &format!("absent(up{{{job}}} == 1)"),
            "5m",
            "No manager runs, so nothing can be written",
        ),
        Alert::new(
            "NoLeader",
            &format!("max by (name) (leader_election_master_status{{{job}}}) == 0"),
            "15m",
            "No replica runs the controllers",
        ),
        Alert::new(
            "ControllersHeld",
            &format!("max({prefix}_controllers_held{{{job}}}) == 1"),
            "1h",
            "A pause, a migration or a stuck takeover has paused the controllers",
        ),
        Alert::new(
            "ReconcileErrors",
            &format!("sum by (controller) (rate({reconcile_errors}[10m])) > 0.5"),
            "30m",
            "A controller keeps failing",
        ),
        Alert::new(
            "WebhookErrors",
            &format!("sum(rate({rejections}[5m])) > 0"),
            "10m",
            "The webhooks reject the API server's calls",
        ),
        Alert::new(
            "CertificateExpiring",
            &format!("min({expiry}) - time() < 14 * 86400"),
            "1h",
            "The webhook certificate has not been renewed",
        ),
    ]
}
