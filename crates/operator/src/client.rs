//! The manager's Kubernetes clients. They notice a dead connection, and stop writing when the Lease
//! runs out.
//!
//! A connection can die without a FIN, as when an API server behind a load balancer loses power.
//! kube's client has no keepalive. So the server is asked to end each watch and to answer each
//! request within a time limit, and a connection that stays silent for longer is taken for dead.

use crate::leader::LeaseDeadline;
use http::{Request, Uri};
use kube::{
    Client, Config,
    client::{Body, ClientBuilder},
};
use std::time::Duration;
use tower::{BoxError, filter::FilterLayer};

/// How long the server keeps a watch open. kube's watcher gives up after 5 s more of silence.
pub(crate) const WATCH_SECONDS: u32 = 15;
/// How long the server may work on any other request. It is less than [`SILENCE_LIMIT`], so that no
/// write lands after we have given up on it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(25);
/// A connection that is silent for this long is closed, also while it is idle in the pool.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

/// Makes a client that behaves as a manager's do, for a program that holds no Lease.
pub fn unleased_client(config: Config) -> kube::Result<Client> {
    connect(config, LeaseDeadline::default())
}

/// Makes a client that refuses to write after `lease_deadline`.
///
/// It never retries by itself, since a repeated create or eviction is not harmless.
pub(crate) fn connect(mut config: Config, lease_deadline: LeaseDeadline) -> kube::Result<Client> {
    config.default_retry = false;
    config.read_timeout = Some(SILENCE_LIMIT);
    config.write_timeout = Some(SILENCE_LIMIT);
    config.reset_reader_on_write = true;

    let layer = FilterLayer::new(move |request: Request<Body>| limit(request, &lease_deadline));
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

/// Gives a request its time limit. A write must end before another manager can take the Lease.
fn limit(
    mut request: Request<Body>,
    lease_deadline: &LeaseDeadline,
) -> Result<Request<Body>, BoxError> {
    let mut timeout = REQUEST_TIMEOUT;
    if !request.method().is_safe() {
        lease_deadline.check()?;
        timeout = lease_deadline.time_until_takeover().unwrap_or(timeout);
    }
    *request.uri_mut() = with_timeout(request.uri(), timeout).parse()?;
    Ok(request)
}

/// The path and query of `uri`, with our time limit in place of any other. A watch gets
/// [`WATCH_SECONDS`], and anything else gets `timeout`.
fn with_timeout(uri: &Uri, timeout: Duration) -> String {
    let mut parameters = Vec::new();
    for parameter in uri.query().unwrap_or_default().split('&') {
        let name = parameter.split('=').next().unwrap_or_default();
        if !matches!(name, "" | "timeout" | "timeoutSeconds") {
            parameters.push(parameter);
        }
    }

    let limit = if parameters.contains(&"watch=true") {
        format!("timeoutSeconds={WATCH_SECONDS}")
    } else {
        format!("timeout={}s", timeout.as_secs())
    };
    parameters.push(&limit);
    format!("{}?{}", uri.path(), parameters.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::describe;
    use k8s_openapi::api::core::v1::Node;
    use kube::{Api, config::Kubeconfig};
    use slipway_testenv::ControlPlane;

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
        let control_plane = ControlPlane::start().await.unwrap();
        let kubeconfig = Kubeconfig::read_from(control_plane.kubeconfig()).unwrap();
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap();
        let lease_deadline = LeaseDeadline::default();
        let client = connect(config, lease_deadline.clone()).unwrap();

        let nodes = Api::<Node>::all(client);
        let mut node = Node::default();
        node.metadata.name = Some("a".to_owned());
        nodes.create(&Default::default(), &node).await.unwrap();

        lease_deadline.expire();
        let error = nodes.delete("a", &Default::default()).await.unwrap_err();
        assert!(describe(&error).contains("no longer leads"), "{error}");
        assert!(nodes.get_opt("a").await.unwrap().is_some());
    }
}
