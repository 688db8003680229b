//! Providers that run beside the stock manager.
//!
//! These tests share a site of their own, since a Provider shows in every namespace's `status`.

mod actuator;
mod bootstrap;
pub mod cloud;
mod failures;
mod registration;
mod secrets;
mod served;
mod user_data;

use crate::harness::*;
use slipway_testenv::free_port;
use tokio::sync::OnceCell;

struct Shared {
    site: Site,
    manager: Manager,
    metrics_port: u16,
    _simulated: ServedProvider,
}

/// The manager has only the SSH provider compiled in, and the simulated one is served.
async fn shared() -> &'static Shared {
    static SHARED: OnceCell<Shared> = OnceCell::const_new();
    let start = async || {
        let site = Site::start().await;
        let metrics_port = free_port().unwrap();
        let metrics = format!("--metrics-bind-address=127.0.0.1:{metrics_port}");
        let args = ["--providers=ssh", "--log-level=trace", ALONE, &metrics];
        let manager = site.install_and_run(&args).await;
        site.control_plane.start_controller_manager().await.unwrap();
        site.control_plane.publish_cluster_info().await.unwrap();
        Shared {
            _simulated: site.serve_simulated(Some(&site.ledger())).await,
            site,
            manager,
            metrics_port,
        }
    };
    SHARED.get_or_init(start).await
}

async fn space() -> Space<'static> {
    shared().await.site.space().await
}

/// Waits until the message of the object's `Ready` condition has this text.
async fn await_message(space: &Space<'_>, kind: Kind, name: &str, part: &str) -> Value {
    let has_part = |object: &Value| text(&condition(object, "Ready")["message"]).contains(part);
    space.await_object(kind, name, part, has_part).await
}

/// Has the object reconciled now, whatever its backoff.
async fn poke(space: &Space<'_>, kind: Kind, name: &str) {
    let patch = annotated("poked", fastrand::u64(..).to_string());
    space.patch(kind, name, patch).await.ok();
}

#[track_caller]
fn assert_refused(reply: Reply, reason: &str) {
    let message = text(&reply.body["message"]);
    assert!(
        reply.code >= 400 && message.contains(reason),
        "expected {reason:?}: {reply:?}"
    );
}
