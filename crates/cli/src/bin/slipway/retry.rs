//! A client that outlasts an API server's short failures, for commands that make many requests.
//!
//! A server answers 429 to the first list of each custom kind, and a load balancer may drop a
//! connection or pick a server that is starting. kube's own retries leave out dropped connections,
//! repeat a create after a timeout, and can go on for minutes.

use http::{Method, Request, Response, StatusCode};
use kube::{Client, client::Body};
use std::time::{Duration, Instant};
use tokio::time::sleep;

/// The pause before each retry, in milliseconds.
const PAUSES_MS: [u64; 6] = [100, 400, 1000, 1500, 2000, 3000];
/// A request that has timed out is not worth that wait again and again.
const RETRY_WINDOW: Duration = Duration::from_secs(15);

/// A client that sends its requests through `client`, and repeats those that fail in passing.
pub(crate) fn retrying(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request| send(client.clone(), request));
    Client::new(service, namespace)
}

async fn send(client: Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let mut pauses = PAUSES_MS.into_iter();
    let start = Instant::now();
    loop {
        let request = Request::from_parts(head.clone(), Body::from(body.clone()));
        let result = client.send(request).await;
        let status = result.as_ref().ok().map(Response::status);
        let is_repeated = should_repeat(&head.method, status) && start.elapsed() < RETRY_WINDOW;
        match pauses.next().filter(|_| is_repeated) {
            Some(pause) => sleep(Duration::from_millis(pause)).await,
            None => return result,
        }
    }
}

/// `status` is `None` if no answer came.
fn should_repeat(method: &Method, status: Option<StatusCode>) -> bool {
    if status == Some(StatusCode::TOO_MANY_REQUESTS) {
        return true;
    }
    // Any other failure may have taken effect, and a second create could make a second object.
    method != Method::POST && status.is_none_or(|status| status.is_server_error())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        io,
        sync::{Arc, Mutex},
    };

    /// The server gives these statuses in turn, where 0 drops the connection.
    async fn exchange(method: Method, statuses: [u16; 3]) -> (Option<u16>, usize) {
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let seen = bodies.clone();
        let server = tower::service_fn(move |request: Request<Body>| {
            let seen = seen.clone();
            async move {
                let body = request.into_body().collect_bytes().await.unwrap();
                let mut seen = seen.lock().unwrap();
                seen.push(body);
                let response = Response::builder().status(statuses[seen.len() - 1]);
                response.body(Body::empty()).map_err(io::Error::other)
            }
        });

        let request = Request::builder().method(method).uri("/");
        let request = request.body(Body::from(b"body".to_vec())).unwrap();
        let result = retrying(Client::new(server, "default")).send(request).await;
        let bodies = bodies.lock().unwrap();
        assert!(bodies.iter().all(|body| body == "body"));
        let status = result.ok().map(|response| response.status().as_u16());
        (status, bodies.len())
    }

    #[tokio::test]
    async fn a_request_is_repeated_if_that_is_safe_and_may_help() {
        for (method, statuses, expected) in [
            (Method::GET, [429, 0, 200], (Some(200), 3)),
            (Method::PATCH, [500, 409, 200], (Some(409), 2)),
            (Method::POST, [429, 504, 200], (Some(504), 2)),
            (Method::POST, [0, 200, 200], (None, 1)),
        ] {
            assert_eq!(exchange(method, statuses).await, expected, "{statuses:?}");
        }
    }
}
