//! The plain HTTP endpoints: health probes and metrics.

use crate::metrics::Metrics;
use http::StatusCode;
use std::sync::Arc;
use tokio::{net::TcpListener, sync::watch, task::spawn_blocking};
use warp::{
    Filter, Reply,
    reply::{self, Response},
};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves `/healthz` and `/readyz`. `namespace` is set once the webhooks can be reached.
///
/// Readiness does not wait for the caches, since their first list may need this very process's
/// conversion webhook.
pub(super) async fn serve_probes(
    listener: TcpListener,
    namespace: watch::Receiver<Option<String>>,
) {
    let alive = warp::path!("healthz").map(|| plain_text("ok", StatusCode::OK));
    let ready = warp::path!("readyz").map(move || {
        if namespace.borrow().is_some() {
            plain_text("ok", StatusCode::OK)
        } else {
            let text = "the webhooks have no trusted certificate yet";
            plain_text(text, StatusCode::SERVICE_UNAVAILABLE)
        }
    });
    warp::serve(warp::get().and(alive.or(ready)))
        .incoming(listener)
        .run()
        .await;
}

fn plain_text(line: &str, status: StatusCode) -> Response {
    reply::with_status(format!("{line}\n"), status).into_response()
}

pub(super) async fn serve_metrics(listener: TcpListener, metrics: Arc<Metrics>) {
    let route = warp::path!("metrics").then(move || scrape(metrics.clone()));
    warp::serve(warp::get().and(route))
        .incoming(listener)
        .run()
        .await;
}

async fn scrape(metrics: Arc<Metrics>) -> Response {
    // A controller's gauge may read a whole cache, which must not hold up the webhooks.
    match spawn_blocking(move || metrics.encode()).await {
        Ok(text) => reply::with_header(text, "content-type", OPENMETRICS).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
