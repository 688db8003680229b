//! A Grafana dashboard, with the operator's own panels above those that every manager has.

use crate::Operator;
use serde_json::{Value, json};

const COLUMNS: usize = 3;
const WIDTH: usize = 24 / COLUMNS;
const HEIGHT: usize = 8;

/// A graph on the Grafana dashboard.
#[derive(Clone, Debug)]
pub struct Panel {
    title: String,
    expression: String,
    legend: String,
}

impl Panel {
    /// It draws the PromQL `expression`. `legend` names each series, as `{{namespace}}` does.
    pub fn new(title: &str, expression: &str, legend: &str) -> Self {
        Self {
            title: title.into(),
            expression: expression.into(),
            legend: legend.into(),
        }
    }

    fn at(&self, index: usize) -> Value {
        let datasource = json!({"type": "prometheus", "uid": "${datasource}"});
        json!({
            "id": index + 1,
            "type": "timeseries",
            "title": self.title,
            "datasource": datasource,
            "gridPos": {"x": index % COLUMNS * WIDTH, "y": index / COLUMNS * HEIGHT, "w": WIDTH, "h": HEIGHT},
            "targets": [{"refId": "A", "expr": self.expression, "legendFormat": self.legend}],
        })
    }
}

/// `job` is the matcher that picks the managers' series.
pub(super) fn model(operator: &Operator, job: &str) -> Value {
    let rate =
        |metric: &str, labels: &str| format!("sum by ({labels}) (rate({metric}{{{job}}}[5m]))");
    let latency = rate("controller_runtime_webhook_latency_seconds_bucket", "le");
    let common = [
        Panel::new(
            "Leader",
            &format!("leader_election_master_status{{{job}}}"),
            "{{pod}}",
        ),
        Panel::new(
            "Reconciles a second",
            &rate("controller_runtime_reconcile_total", "controller"),
            "{{controller}}",
        ),
        Panel::new(
            "Failed reconciles a second",
            &rate("controller_runtime_reconcile_errors_total", "controller"),
            "{{controller}}",
        ),
        Panel::new(
            "Queue depth",
            &format!("max by (controller) (workqueue_depth{{{job}}})"),
            "{{controller}}",
        ),
        Panel::new(
            "Webhook latency in seconds",
            &format!("histogram_quantile(0.99, {latency})"),
            "99th percentile",
        ),
        Panel::new(
            "Memory in bytes",
            &format!("process_resident_memory_bytes{{{job}}}"),
            "{{pod}}",
        ),
    ];
    let panels: Value = operator
        .panels
        .iter()
        .chain(&common)
        .enumerate()
        .map(|(index, panel)| panel.at(index))
        .collect();
    json!({
        "uid": operator.name,
        "title": operator.name,
        "schemaVersion": 39,
        "refresh": "1m",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}]},
        "panels": panels,
    })
}
