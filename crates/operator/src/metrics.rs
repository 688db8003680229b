//! Prometheus metrics, under controller-runtime's names so that existing dashboards work.
//!
//! No label takes its value from a request, so a caller cannot make the number of series grow.

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::{collections::HashMap, fs, sync::atomic::AtomicU64, time::Duration};

pub(crate) type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    /// What the names of the operator's own metrics start with.
    prefix: String,
    reconciles: Counters,
    reconcile_errors: Counters,
    reconcile_seconds: Histograms,
    queue_adds: Counters,
    queue_retries: Counters,
    queue_work_seconds: Histograms,
    webhook_requests: Counters,
    webhook_seconds: Histograms,
    cpu_seconds: Counter<f64, AtomicU64>,
    exporter: Mutex<Exporter>,
}

/// What a scrape reads. Gauges are not kept current, but sampled at each scrape.
#[derive(Default)]
struct Exporter {
    registry: Registry,
    gauges: HashMap<String, Gauges>,
    samplers: Vec<Box<dyn Fn() + Send>>,
}

/// The `result` label of a reconcile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReconcileResult {
    Success,
    RequeueAfter,
    Error,
}

impl ReconcileResult {
    fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::RequeueAfter => "requeue_after",
            Self::Error => "error",
        }
    }
}

pub(crate) fn controller_labels(controller: &str) -> Labels {
    vec![("controller", controller.to_owned())]
}

pub(crate) fn queue_labels(controller: &str) -> Labels {
    vec![
        ("controller", controller.to_owned()),
        ("name", controller.to_owned()),
    ]
}

impl Metrics {
    pub(crate) fn new(prefix: String) -> Self {
        let metrics = Self {
            prefix,
            reconciles: Counters::default(),
            reconcile_errors: Counters::default(),
            reconcile_seconds: duration_histograms(),
            queue_adds: Counters::default(),
            queue_retries: Counters::default(),
            queue_work_seconds: duration_histograms(),
            webhook_requests: Counters::default(),
            webhook_seconds: duration_histograms(),
            cpu_seconds: Counter::default(),
            exporter: Mutex::default(),
        };
        metrics.register_all(&mut metrics.exporter.lock().registry);
        metrics.single_gauge(
            "process_resident_memory_bytes",
            "Memory in use",
            Labels::new(),
            resident_bytes,
        );
        metrics
    }

    fn register_all(&self, root: &mut Registry) {
        root.register(
            "process_cpu_seconds",
            "CPU time used",
            self.cpu_seconds.clone(),
        );

        let registry = root.sub_registry_with_prefix("controller_runtime");
        registry.register(
            "reconcile",
            "Reconciles, by result",
            self.reconciles.clone(),
        );
        registry.register(
            "reconcile_errors",
            "Reconciles that failed",
            self.reconcile_errors.clone(),
        );
        registry.register(
            "reconcile_time_seconds",
            "How long reconciles take",
            self.reconcile_seconds.clone(),
        );
        registry.register(
            "webhook_requests",
            "Webhook calls, by HTTP status",
            self.webhook_requests.clone(),
        );
        registry.register(
            "webhook_latency_seconds",
            "How long webhook calls take",
            self.webhook_seconds.clone(),
        );

        let registry = root.sub_registry_with_prefix("workqueue");
        registry.register(
            "adds",
            "Objects that passed through the queue",
            self.queue_adds.clone(),
        );
        registry.register(
            "retries",
            "Objects queued again after a failure",
            self.queue_retries.clone(),
        );
        registry.register(
            "work_duration_seconds",
            "How long objects are worked on",
            self.queue_work_seconds.clone(),
        );
    }

    /// The full name of one of the operator's own metrics.
    pub(crate) fn prefixed(&self, name: &str) -> String {
        format!("{}_{name}", self.prefix)
    }

    /// Adds series to a gauge. `sample` returns them at each scrape, and a series that it no longer
    /// returns disappears.
    pub(crate) fn gauge(
        &self,
        name: &str,
        help: &str,
        sample: impl Fn() -> Vec<(Labels, i64)> + Send + 'static,
    ) {
        let mut exporter = self.exporter.lock();
        let family = exporter.gauge_family(name, help);
        exporter.samplers.push(Box::new(move || {
            for (mut labels, value) in sample() {
                for (_, label_value) in &mut labels {
                    *label_value = escape(label_value);
                }
                family.get_or_create(&labels).set(value);
            }
        }));
    }

    /// Adds one series to a gauge. It is left out of a scrape for which `sample` returns `None`.
    pub(crate) fn single_gauge(
        &self,
        name: &str,
        help: &str,
        labels: Labels,
        sample: impl Fn() -> Option<i64> + Send + 'static,
    ) {
        self.gauge(name, help, move || match sample() {
            Some(value) => vec![(labels.clone(), value)],
            None => Vec::new(),
        });
    }

    pub(crate) fn reconciled(&self, controller: &str, result: ReconcileResult, took: Duration) {
        let seconds = took.as_secs_f64();
        // Adding 0 creates the series, so that an error rate exists before the first error.
        let errors = u64::from(result == ReconcileResult::Error);

        let labels = queue_labels(controller);
        self.queue_adds.get_or_create(&labels).inc();
        self.queue_retries.get_or_create(&labels).inc_by(errors);
        self.queue_work_seconds
            .get_or_create(&labels)
            .observe(seconds);

        let mut labels = controller_labels(controller);
        self.reconcile_errors.get_or_create(&labels).inc_by(errors);
        self.reconcile_seconds
            .get_or_create(&labels)
            .observe(seconds);
        labels.push(("result", result.label().to_owned()));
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

    /// Samples the gauges, and returns every metric in the OpenMetrics text format.
    pub(crate) fn encode(&self) -> String {
        let exporter = self.exporter.lock();
        for family in exporter.gauges.values() {
            family.clear();
        }
        for sample in &exporter.samplers {
            sample();
        }
        if let Some(total) = cpu_seconds() {
            let since_last_scrape = total - self.cpu_seconds.get();
            self.cpu_seconds.inc_by(since_last_scrape.max(0.0));
        }

        let mut output = String::new();
        match text::encode(&mut output, &exporter.registry) {
            Ok(()) => output,
            Err(_) => String::new(),
        }
    }
}

impl Exporter {
    /// The gauge with this name, which is registered on first use.
    fn gauge_family(&mut self, name: &str, help: &str) -> Gauges {
        if let Some(family) = self.gauges.get(name) {
            return family.clone();
        }
        let family = Gauges::default();
        self.registry.register(name, help, family.clone());
        self.gauges.insert(name.to_owned(), family.clone());
        family
    }
}

/// Histograms whose buckets run from 0.5 ms to 33 s.
fn duration_histograms() -> Histograms {
    Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 17)))
}

/// prometheus-client does not escape label values.
fn escape(label_value: &str) -> String {
    label_value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}

/// `None` on a system without `/proc`.
fn resident_bytes() -> Option<i64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let amount = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    let kibibytes: i64 = amount.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// `None` on a system without `/proc`.
fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The second field is the program's name, in parentheses, and may contain spaces.
    let (_, after_name) = stat.rsplit_once(')')?;
    // The 14th and 15th fields are the user and system time, in hundredths of a second.
    let mut fields = after_name.split_whitespace().skip(11);
    let user: f64 = fields.next()?.parse().ok()?;
    let system: f64 = fields.next()?.parse().ok()?;
    Some((user + system) / 100.0)
}
