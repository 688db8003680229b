//! Prometheus metrics, under controller-runtime's names so that existing dashboards work.

use crate::Next;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::time::Duration;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    registry: Registry,
    reconciles: Family<Labels, Counter>,
    reconcile_errors: Family<Labels, Counter>,
    reconcile_seconds: Histograms,
    webhook_requests: Family<Labels, Counter>,
    webhook_seconds: Histograms,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let seconds = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 17)));
        let mut metrics = Self {
            registry: Registry::with_prefix("controller_runtime"),
            reconciles: Family::default(),
            reconcile_errors: Family::default(),
            reconcile_seconds: seconds(),
            webhook_requests: Family::default(),
            webhook_seconds: seconds(),
        };
        let registry = &mut metrics.registry;
        registry.register("reconcile", "Reconciles, by result", metrics.reconciles.clone());
        registry.register("reconcile_errors", "Reconciles that failed", metrics.reconcile_errors.clone());
        registry.register("reconcile_time_seconds", "How long reconciles take", metrics.reconcile_seconds.clone());
        registry.register("webhook_requests", "Webhook calls, by HTTP status", metrics.webhook_requests.clone());
        registry.register("webhook_latency_seconds", "How long webhook calls take", metrics.webhook_seconds.clone());
        metrics
    }

    /// `next` is `None` for a failure.
    pub(crate) fn reconciled(&self, controller: &str, next: Option<Next>, took: Duration) {
        let mut labels = vec![("controller", controller.to_owned())];
        self.reconcile_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        self.reconcile_errors.get_or_create(&labels).inc_by(next.is_none().into());
        let result = next.map_or("error", |next| if next.delay().is_some() { "requeue_after" } else { "success" });
        labels.push(("result", result.to_owned()));
        self.reconciles.get_or_create(&labels).inc();
    }

    /// `path` must be a registered one, so that callers cannot invent labels.
    pub(crate) fn webhook_served(&self, path: &str, code: u16, took: Duration) {
        let mut labels = vec![("webhook", path.to_owned())];
        self.webhook_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        labels.push(("code", code.to_string()));
        self.webhook_requests.get_or_create(&labels).inc();
    }

    pub(crate) fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map_or(String::new(), |()| text)
    }
}
