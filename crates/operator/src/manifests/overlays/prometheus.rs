//! Has Prometheus scrape the managers, and alert on them.

use super::{object, overlay};
use crate::{Operator, manifests::NAME_LABEL};
use serde_json::{Value, json};

pub(super) fn files(operator: &Operator, namespace: &str) -> Vec<(&'static str, Value)> {
    let (name, prefix) = (operator.manager_name(), operator.metric_prefix());
    let resource = |kind, spec| object("monitoring.coreos.com/v1", kind, &name, namespace, spec);
    let monitor =
        json!({"selector": {"matchLabels": {NAME_LABEL: operator.name}}, "podMetricsEndpoints": [{"port": "metrics"}]});
    let job = format!(r#"job="{namespace}/{name}""#);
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
            &format!("sum by (controller) (rate(controller_runtime_reconcile_errors_total{{{job}}}[10m])) > 0.5"),
            "30m",
            "A controller keeps failing",
        ),
        Alert::new(
            "WebhookErrors",
            &format!(r#"sum(rate(controller_runtime_webhook_requests_total{{{job},code!="200"}}[5m])) > 0"#),
            "10m",
            "The webhooks reject the API server's calls",
        ),
        Alert::new(
            "CertificateExpiring",
            &format!("min({prefix}_webhook_certificate_expiration_timestamp_seconds{{{job}}}) - time() < 14 * 86400"),
            "1h",
            "The webhook certificate has not been renewed",
        ),
    ];
    let rule = |alert: &Alert| {
        let (labels, annotations) =
            (json!({"severity": "warning", "operator": operator.name}), json!({"summary": alert.summary}));
        json!({"alert": alert.name, "expr": alert.expression, "for": alert.duration, "labels": labels, "annotations": annotations})
    };
    let rules = json!({"groups": [{"name": operator.name, "rules": Value::from_iter(common.iter().chain(&operator.alerts).map(rule))}]});
    vec![
        ("prometheus/podmonitor.yaml", resource("PodMonitor", monitor)),
        ("prometheus/alerts.yaml", resource("PrometheusRule", rules)),
        ("prometheus/kustomization.yaml", overlay(&["podmonitor.yaml", "alerts.yaml"])),
    ]
}

/// An alert rule for the Prometheus overlay.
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
        Self { name: name.into(), expression: expression.into(), duration: duration.into(), summary: summary.into() }
    }
}
