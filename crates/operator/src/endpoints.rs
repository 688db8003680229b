//! The plain HTTP endpoints: health probes and metrics.

use crate::metrics::Metrics;
use http::StatusCode;
use std::sync::Arc;
use tokio::{net::TcpListener, sync::watch};
use warp::{Filter, reply};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `namespace` is set once the webhooks can be reached.
///
/// Readiness does not wait for the caches: their first list may need this very process's conversion webhook.
pub(crate) async fn serve_probes(
    listener: TcpListener,
    namespace: watch::Receiver<Option<String>>,
) {
    let answer = |text: &str, status| reply::with_status(format!("{text}\n"), status);
    let alive = warp::path!("healthz").map(move || answer("ok", StatusCode::OK));
    let ready = warp::path!("readyz").map(move || match namespace.borrow().is_some() {
        true => answer("ok", StatusCode::OK),
        false => answer(
            "the webhooks have no trusted certificate yet",
            StatusCode::SERVICE_UNAVAILABLE,
        ),
    });
    warp::serve(warp::get().and(alive.or(ready)))
        .incoming(listener)
        .run()
        .await;
}

pub(crate) async fn serve_metrics(listener: TcpListener, metrics: Arc<Metrics>) {
    let route = warp::path!("metrics")
        .map(move || reply::with_header(metrics.encode(), "content-type", OPENMETRICS));
    warp::serve(warp::get().and(route))
        .incoming(listener)
        .run()
        .await;
}
