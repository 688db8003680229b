//! How a manager is configured.

use std::{path::PathBuf, time::Duration};

/// A Service goes on sending calls to a Pod for a moment after the Pod is told to stop.
const SHUTDOWN_DELAY_IN_POD: Duration = Duration::from_secs(5);

/// The settings of [`Operator::run`](crate::Operator::run).
///
/// Start from the default, which suits a Pod, and change fields. An address is `HOST:PORT`, or
/// `:PORT` for every interface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ManagerOptions {
    /// Where to serve the webhooks.
    pub webhook_bind_address: String,
    /// Where to serve `/metrics`, if anywhere.
    pub metrics_bind_address: Option<String>,
    /// Where to serve `/healthz` and `/readyz`, if anywhere.
    pub health_probe_bind_address: Option<String>,
    /// Whether the controllers wait for a Lease, so that no two managers act at once. It is on by
    /// default.
    pub leader_elect: bool,
    /// The controllers to run, by their [names](crate::Operator::controller_names). `None` runs
    /// all.
    pub controllers: Option<Vec<String>>,
    /// The one namespace whose objects the controllers serve, under a Lease of its own. The
    /// webhooks still serve all.
    ///
    /// Such a manager stops its controllers while one that serves every namespace is leading.
    pub watch_namespace: Option<String>,
    /// A folder with `tls.crt` and `tls.key` to serve. The manager then issues no certificate, and
    /// writes no `caBundle`.
    pub cert_dir: Option<PathBuf>,
    /// How long to go on taking webhook calls once asked to stop. The default is 5 s in a Pod,
    /// whose Service is slow to drop it, and none elsewhere.
    pub shutdown_delay: Duration,
}

impl Default for ManagerOptions {
    fn default() -> Self {
        let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let shutdown_delay = if is_in_pod {
            SHUTDOWN_DELAY_IN_POD
        } else {
            Duration::ZERO
        };
        Self {
            webhook_bind_address: ":9443".to_owned(),
            metrics_bind_address: Some(":8080".to_owned()),
            health_probe_bind_address: Some(":8081".to_owned()),
            leader_elect: true,
            controllers: None,
            watch_namespace: None,
            cert_dir: None,
            shutdown_delay,
        }
    }
}
