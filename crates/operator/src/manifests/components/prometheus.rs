//! Has Prometheus scrape the managers and alert on them, and Grafana show them.

use super::{dashboard, object};
use crate::{
    Operator,
    manifests::{NAME_LABEL, add_missing},
};
use serde_json::{Value, json};

pub(super) fn objects(operator: &Operator, namespace: &str, setting: &Value) -> Vec<Value> {
    let name = operator.manager_name();
    let resource = |kind, spec| object("monitoring.coreos.com/v1", kind, &name, namespace, spec);
    // Otherwise the manager's namespace would replace that of the object which a series is about.
    let endpoint = json!({"port": "metrics", "honorLabels": true});
    let monitor = json!({"selector": {"matchLabels": {NAME_LABEL: operator.name}}, "podMetricsEndpoints": [endpoint]});
    let job = format!(r#"job="{namespace}/{name}""#);
    let dashboard = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("{name}-dashboard"), "namespace": namespace, "labels": {"grafana_dashboard": "1"}},
        "data": {format!("{}.json", operator.name): format!("{:#}\n", dashboard::model(operator, &job))},
    });
    let mut objects = vec![
        resource("PodMonitor", monitor),
        resource("PrometheusRule", rules(operator, &job)),
        dashboard,
    ];
    for object in &mut objects {
        add_missing(object, "labels", &setting["labels"]);
    }
    objects
}

/// `job` is the matcher that picks the managers' series.
fn rules(operator: &Operator, job: &str) -> Value {
    let prefix = operator.metric_prefix();
    let common = [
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
            "A pause, a migration or a stuck takeover holds the controllers",
        ),
        Alert::new(
            "ReconcileErrors",
            &format!(
                "sum by (controller) (rate(controller_runtime_reconcile_errors_total{{{job}}}[10m])) > 0.5"
            ),
            "30m",
            "A controller keeps failing",
        ),
        Alert::new(
            "WebhookErrors",
            &format!(
                r#"sum(rate(controller_runtime_webhook_requests_total{{{job},code!="200"}}[5m])) > 0"#
            ),
            "10m",
            "The webhooks reject the API server's calls",
        ),
        Alert::new(
            "CertificateExpiring",
            &format!(
                "min({prefix}_webhook_certificate_expiration_timestamp_seconds{{{job}}}) - time() < 14 * 86400"
            ),
            "1h",
            "The webhook certificate has not been renewed",
        ),
    ];
    let rule = |alert: &Alert| {
        let labels = json!({"severity": "warning", "operator": operator.name});
        let annotations = json!({"summary": alert.summary});
        json!({"alert": alert.name, "expr": alert.expression, "for": alert.duration, "labels": labels, "annotations": annotations})
    };
    let rules: Value = common.iter().chain(&operator.alerts).map(rule).collect();
    json!({"groups": [{"name": operator.name, "rules": rules}]})
}

/// An alert rule, which is installed with monitoring.
#[derive(Clone, Debug)]
pub struct Alert {
    name: String,
    expression: String,
    duration: String,
    summary: String,
}

impl Alert {
    /// It fires once the PromQL `expression` has held for `duration`, such as `15m`.
    pub fn new(name: &str, expression: &str, duration: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            expression: expression.into(),
            duration: duration.into(),
            summary: summary.into(),
        }
    }
}
