//! A Grafana dashboard, with the operator's own panels above those that every manager has.

use crate::{Operator, manifests::monitoring::Panel};
use serde_json::{Value, json};

const COLUMNS: usize = 3;
/// Grafana's grid is 24 units wide.
const WIDTH: usize = 24 / COLUMNS;
const HEIGHT: usize = 8;

/// The dashboard's JSON model. `job` is the PromQL label matcher for the managers' series.
pub(super) fn model(operator: &Operator, job: &str) -> Value {
    let common = common_panels(job);
    let mut panels = Vec::new();
    for (index, panel) in operator.panels.iter().chain(&common).enumerate() {
        panels.push(panel_model(panel, index));
    }
    json!({
        "uid": operator.name,
        "title": operator.name,
        "schemaVersion": 39,
        "refresh": "1m",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {
            "list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}],
        },
        "panels": panels,
    })
}

/// Panels fill the grid row by row, so `index` decides the position.
fn panel_model(panel: &Panel, index: usize) -> Value {
    let column = index % COLUMNS;
    let row = index / COLUMNS;
    json!({
        "id": index + 1,
        "type": "timeseries",
        "title": panel.title,
        "datasource": {"type": "prometheus", "uid": "${datasource}"},
        "gridPos": {"x": column * WIDTH, "y": row * HEIGHT, "w": WIDTH, "h": HEIGHT},
        "targets": [{"refId": "A", "expr": panel.expression, "legendFormat": panel.legend}],
    })
}

fn common_panels(job: &str) -> [Panel; 6] {
    let leader = format!("leader_election_master_status{{{job}}}");
    let reconciles = rate_by("controller", "controller_runtime_reconcile_total", job);
    let errors = rate_by(
        "controller",
        "controller_runtime_reconcile_errors_total",
        job,
    );
    let queue_depth = format!("max by (controller) (workqueue_depth{{{job}}})");
    let buckets = rate_by(
        "le",
        "controller_runtime_webhook_latency_seconds_bucket",
        job,
    );
    let latency = format!("histogram_quantile(0.99, {buckets})");
    let memory = format!("process_resident_memory_bytes{{{job}}}");
    [
        Panel::new("Leader", &leader, "{{pod}}"),
        Panel::new("Reconciles a second", &reconciles, "{{controller}}"),
        Panel::new("Failed reconciles a second", &errors, "{{controller}}"),
        Panel::new("Queue depth", &queue_depth, "{{controller}}"),
        Panel::new("Webhook latency in seconds", &latency, "99th percentile"),
        Panel::new("Memory in bytes", &memory, "{{pod}}"),
    ]
}

fn rate_by(label: &str, metric: &str, job: &str) -> String {
    format!("sum by ({label}) (rate({metric}{{{job}}}[5m]))")
}
