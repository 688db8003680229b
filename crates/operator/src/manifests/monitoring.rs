//! The alerts and dashboard panels that an operator can add to its monitoring.

/// A Prometheus alerting rule, to add with [`Operator::alert`](crate::Operator::alert).
///
/// It is installed only if the setting `monitoring.enabled` is on, and its severity is `warning`.
#[derive(Clone, Debug)]
pub struct Alert {
    pub(super) name: String,
    pub(super) expression: String,
    pub(super) duration: String,
    pub(super) summary: String,
}

impl Alert {
    /// Makes an alert that fires once the PromQL `expression` has held for `duration`, such as
    /// `15m`. Neither is checked here.
    pub fn new(name: &str, expression: &str, duration: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            expression: expression.into(),
            duration: duration.into(),
            summary: summary.into(),
        }
    }
}

/// A graph on the Grafana dashboard, to add with [`Operator::panel`](crate::Operator::panel).
///
/// The dashboard is installed only if the setting `monitoring.enabled` is on.
#[derive(Clone, Debug)]
pub struct Panel {
    pub(super) title: String,
    pub(super) expression: String,
    pub(super) legend: String,
}

impl Panel {
    /// Makes a panel that draws the PromQL `expression` over time.
    ///
    /// `legend` is Grafana's template for the name of each series, such as `{{namespace}}`.
    pub fn new(title: &str, expression: &str, legend: &str) -> Self {
        Self {
            title: title.into(),
            expression: expression.into(),
            legend: legend.into(),
        }
    }
}
