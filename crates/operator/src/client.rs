//! The manager's Kubernetes clients. They notice a dead connection, and stop writing when the Lease runs out.
//!
//! A connection can die without a FIN, as when an API server behind a load balancer loses power. kube's client has no
//! keepalive, so the server is asked to end each watch and answer each request in time. Any longer silence is death.

use crate::leader::LeaseDeadline;
use http::{Request, Uri};
use kube::{
    Client, Config,
    client::{Body, ClientBuilder},
};
use std::time::Duration;
use tower::{BoxError, filter::FilterLayer};

/// How long the server keeps a watch open. kube's watcher gives up on one that is silent for 5 s longer.
pub(crate) const WATCH_SECONDS: u32 = 15;
/// How long the server may work on any other request. It ends first, so no write lands after we have given up on it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(25);
/// A connection that is silent for this long is closed, also while it is idle in the pool.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

/// The client never retries by itself, since a repeated create or eviction is not harmless.
pub(crate) fn connect(mut config: Config, lease_deadline: LeaseDeadline) -> kube::Result<Client> {
    config.default_retry = false;
    config.read_timeout = Some(SILENCE_LIMIT);
    config.write_timeout = Some(SILENCE_LIMIT);
    config.reset_reader_on_write = true;
    let prepare = move |mut request: Request<Body>| -> Result<Request<Body>, BoxError> {
        let mut timeout = REQUEST_TIMEOUT;
        if !request.method().is_safe() {
            lease_deadline.check()?;
            timeout = lease_deadline.time_to_land().unwrap_or(timeout);
        }
        *request.uri_mut() = with_timeout(request.uri(), timeout).parse()?;
        Ok(request)
    };
    Ok(ClientBuilder::try_from(config)?
        .with_layer(&FilterLayer::new(prepare))
        .build())
}

fn with_timeout(uri: &Uri, timeout: Duration) -> String {
    let is_kept = |pair: &&str| {
        !matches!(
            pair.split('=').next(),
            Some("" | "timeout" | "timeoutSeconds")
        )
    };
    let mut query: Vec<&str> = uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(is_kept)
        .collect();
    let timeout = if query.contains(&"watch=true") {
        format!("timeoutSeconds={WATCH_SECONDS}")
    } else {
        format!("timeout={}s", timeout.as_secs())
    };
    query.push(&timeout);
    format!("{}?{}", uri.path(), query.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_tells_the_server_when_to_end() {
        for (uri, expected) in [
            ("/version", "/version?timeout=25s"),
            (
                "/pods?&labelSelector=watch%3Dtrue",
                "/pods?labelSelector=watch%3Dtrue&timeout=25s",
            ),
            (
                "/pods?&watch=true&timeoutSeconds=290&limit=1",
                "/pods?watch=true&limit=1&timeoutSeconds=15",
            ),
        ] {
            assert_eq!(
                with_timeout(&uri.parse().unwrap(), REQUEST_TIMEOUT),
                expected
            );
        }
    }

    #[tokio::test]
    async fn nothing_is_written_once_the_lease_has_run_out() {
        let control_plane = slipway_testenv::ControlPlane::start().await.unwrap();
        let kubeconfig = kube::config::Kubeconfig::read_from(control_plane.kubeconfig()).unwrap();
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap();
        let lease_deadline = LeaseDeadline::default();
        let nodes = kube::Api::<k8s_openapi::api::core::v1::Node>::all(
            connect(config, lease_deadline.clone()).unwrap(),
        );
        let node = serde_json::from_value(serde_json::json!({"metadata": {"name": "a"}})).unwrap();
        nodes.create(&Default::default(), &node).await.unwrap();

        lease_deadline.end();
        let error = nodes.delete("a", &Default::default()).await.unwrap_err();
        assert!(
            crate::describe(&error).contains("no longer leads"),
            "{error}"
        );
        assert!(nodes.get_opt("a").await.unwrap().is_some());
    }
}
