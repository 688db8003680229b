//! Prometheus metrics, under controller-runtime's names so that existing dashboards work.
//!
//! No label takes its value from a request. A gauge has only the series of its last sample.

use crate::Next;
use parking_lot::Mutex;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::{collections::HashMap, sync::atomic::AtomicU64, time::Duration};

pub(crate) type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    reconciles: Family<Labels, Counter>,
    reconcile_errors: Family<Labels, Counter>,
    reconcile_seconds: Histograms,
    queue_adds: Family<Labels, Counter>,
    queue_retries: Family<Labels, Counter>,
    queue_work_seconds: Histograms,
    webhook_requests: Family<Labels, Counter>,
    webhook_seconds: Histograms,
    cpu_seconds: Counter<f64, AtomicU64>,
    sampled: Mutex<Sampled>,
}

/// The gauges, which are read at each scrape.
#[derive(Default)]
struct Sampled {
    registry: Registry,
    gauges: HashMap<String, Family<Labels, Gauge>>,
    samplers: Vec<Box<dyn Fn() + Send>>,
}

pub(crate) fn queue_labels(controller: &str) -> Labels {
    vec![
        ("controller", controller.to_owned()),
        ("name", controller.to_owned()),
    ]
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let seconds = || {
            Histograms::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0005, 2.0, 17))
            })
        };
        let mut metrics = Self {
            reconciles: Family::default(),
            reconcile_errors: Family::default(),
            reconcile_seconds: seconds(),
            queue_adds: Family::default(),
            queue_retries: Family::default(),
            queue_work_seconds: seconds(),
            webhook_requests: Family::default(),
            webhook_seconds: seconds(),
            cpu_seconds: Counter::default(),
            sampled: Mutex::default(),
        };
        let root = &mut metrics.sampled.get_mut().registry;
        root.register(
            "process_cpu_seconds",
            "CPU time used",
            metrics.cpu_seconds.clone(),
        );
        let registry = root.sub_registry_with_prefix("controller_runtime");
        registry.register(
            "reconcile",
            "Reconciles, by result",
            metrics.reconciles.clone(),
        );
        registry.register(
            "reconcile_errors",
            "Reconciles that failed",
            metrics.reconcile_errors.clone(),
        );
        registry.register(
            "reconcile_time_seconds",
            "How long reconciles take",
            metrics.reconcile_seconds.clone(),
        );
        registry.register(
            "webhook_requests",
            "Webhook calls, by HTTP status",
            metrics.webhook_requests.clone(),
        );
        registry.register(
            "webhook_latency_seconds",
            "How long webhook calls take",
            metrics.webhook_seconds.clone(),
        );
        let registry = root.sub_registry_with_prefix("workqueue");
        registry.register(
            "adds",
            "Objects that passed through the queue",
            metrics.queue_adds.clone(),
        );
        registry.register(
            "retries",
            "Objects queued again after a failure",
            metrics.queue_retries.clone(),
        );
        registry.register(
            "work_duration_seconds",
            "How long objects are worked on",
            metrics.queue_work_seconds.clone(),
        );
        metrics.gauge("process_resident_memory_bytes", "Memory in use", || {
            Vec::from_iter(resident_bytes().map(|it| (Labels::new(), it)))
        });
        metrics
    }

    /// Adds series to a gauge. `sample` gives their values at each scrape.
    pub(crate) fn gauge(
        &self,
        name: &str,
        help: &str,
        sample: impl Fn() -> Vec<(Labels, i64)> + Send + 'static,
    ) {
        let Sampled {
            registry,
            gauges,
            samplers,
        } = &mut *self.sampled.lock();
        let family = gauges.entry(name.to_owned()).or_insert_with(|| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            family
        });
        let family = family.clone();
        samplers.push(Box::new(move || {
            for (mut labels, value) in sample() {
                // The encoder writes a label's value as it is.
                for (_, text) in &mut labels {
                    *text = text
                        .replace('\\', "\\\\")
                        .replace('"', "\\\"")
                        .replace('\n', "\\n");
                }
                family.get_or_create(&labels).set(value);
            }
        }));
    }

    /// `next` is `None` for a failure.
    pub(crate) fn reconciled(&self, controller: &str, next: Option<Next>, took: Duration) {
        let mut labels = vec![("controller", controller.to_owned())];
        let queue = queue_labels(controller);
        self.queue_adds.get_or_create(&queue).inc();
        self.queue_retries
            .get_or_create(&queue)
            .inc_by(next.is_none().into());
        self.queue_work_seconds
            .get_or_create(&queue)
            .observe(took.as_secs_f64());
        self.reconcile_seconds
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
        self.reconcile_errors
            .get_or_create(&labels)
            .inc_by(next.is_none().into());
        let result = next.map_or("error", |next| {
            if next.delay().is_some() {
                "requeue_after"
            } else {
                "success"
            }
        });
        labels.push(("result", result.to_owned()));
        self.reconciles.get_or_create(&labels).inc();
    }

    /// `path` must be a registered one, so that callers cannot invent labels.
    pub(crate) fn webhook_served(&self, path: &str, code: u16, took: Duration) {
        let mut labels = vec![("webhook", path.to_owned())];
        self.webhook_seconds
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
        labels.push(("code", code.to_string()));
        self.webhook_requests.get_or_create(&labels).inc();
    }

    pub(crate) fn encode(&self) -> String {
        let sampled = self.sampled.lock();
        let mut text = String::new();
        for gauge in sampled.gauges.values() {
            gauge.clear();
        }
        for sample in &sampled.samplers {
            sample();
        }
        self.cpu_seconds
            .inc_by(cpu_seconds().map_or(0.0, |now| (now - self.cpu_seconds.get()).max(0.0)));
        prometheus_client::encoding::text::encode(&mut text, &sampled.registry)
            .map_or(String::new(), |()| text)
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}

/// The 14th and 15th fields count hundredths of a second. The second is a name, in brackets.
fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / 100.0)
}
