//! Sends requests to one provider, within the limits that keep it from harming anything else.

use super::{
    no_reply::{NoReply, transport},
    pauses::{ALL, Pauses},
    session::{CONNECT_TIMEOUT, Sessions},
};
use crate::protocol::{Call, INFO_PATH, Request};
use bytes::Bytes;
use http::{
    HeaderValue, Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use slipway_api::v1beta1::ProviderSpec;
use slipway_operator::describe;
use std::time::Duration;
use tokio::{sync::Semaphore, time::timeout};

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_LIST_BYTES: usize = 8 << 20;
/// How many calls to `describe` and `list` run at once. They take no slot of a Machine's.
const MAX_QUERIES: usize = 4;

/// A provider's reply, of any status.
pub(super) struct Response {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
    /// The pause that it asks for.
    pub(super) retry_after: Option<Duration>,
}

/// What a request has in its `Authorization` header.
pub(crate) enum Authorization {
    /// The Provider's token.
    Own,
    /// Something else, to see whether the provider notices.
    Other(&'static str),
    None,
}

pub(super) struct Connection {
    sessions: Sessions,
    pauses: Mutex<Pauses>,
    calls: Semaphore,
    queries: Semaphore,
    /// A provider that gets each namespace's own Secrets is throttled in each one's own account.
    is_throttled_by_namespace: bool,
    info_timeout: Duration,
}

impl Connection {
    pub(super) fn new(spec: &ProviderSpec, address: String, management: Client) -> Self {
        Self {
            sessions: Sessions::new(spec, address, management),
            pauses: Mutex::default(),
            calls: Semaphore::new(spec.max_concurrent_calls()),
            queries: Semaphore::new(MAX_QUERIES),
            is_throttled_by_namespace: !spec.secrets.is_empty(),
            info_timeout: spec.timeout().min(CONNECT_TIMEOUT),
        }
    }

    /// Makes one call. The wait for a free slot counts towards `time_limit`.
    pub(super) async fn post(
        &self,
        call: Call,
        request: &Request,
        time_limit: Duration,
    ) -> Result<Response, NoReply> {
        let body = serde_json::to_vec(request).map_err(transport)?;
        let scope = self.scope(request.namespace());
        let (slots, max_bytes) = match call {
            Call::ListMachines => (&self.queries, MAX_LIST_BYTES),
            Call::DescribeMachine => (&self.queries, MAX_REPLY_BYTES),
            _ => (&self.calls, MAX_REPLY_BYTES),
        };
        let exchange = async {
            let _slot = slots.acquire().await.map_err(transport)?;
            self.pauses.lock().check(scope)?;
            let request = build(Method::POST, &call.path(), body)?;
            self.exchange(request, Authorization::Own, scope, max_bytes)
                .await
        };
        within(time_limit, exchange).await
    }

    /// Asks for `/info`, even during a pause.
    pub(super) async fn get_info(&self, authorization: Authorization) -> Result<Response, NoReply> {
        let request = build(Method::GET, INFO_PATH, Vec::new())?;
        within(
            self.info_timeout,
            self.exchange(request, authorization, ALL, MAX_REPLY_BYTES),
        )
        .await
    }

    /// Fails if a call about this namespace would not be sent now.
    pub(super) fn check_pauses(&self, namespace: &str) -> Result<(), NoReply> {
        self.pauses.lock().check(self.scope(namespace))
    }

    fn scope<'a>(&self, namespace: &'a str) -> &'a str {
        if self.is_throttled_by_namespace {
            namespace
        } else {
            ALL
        }
    }

    pub(super) fn set_outage(&self, cause: Option<NoReply>) {
        self.pauses.lock().set_outage(cause);
    }

    async fn exchange(
        &self,
        mut request: http::Request<Body>,
        authorization: Authorization,
        scope: &str,
        max_bytes: usize,
    ) -> Result<Response, NoReply> {
        let session = self.sessions.current().await?;
        let header = match authorization {
            Authorization::Own => Some(session.authorization),
            Authorization::Other(text) => Some(HeaderValue::from_static(text)),
            Authorization::None => None,
        };
        request
            .headers_mut()
            .extend(header.map(|header| (AUTHORIZATION, header)));

        let (head, body) = session
            .client
            .send(request)
            .await
            .map_err(transport)?
            .into_parts();
        // The token may have been replaced since it was read.
        if head.status == StatusCode::UNAUTHORIZED {
            self.sessions.expire().await;
        }
        let retry_after = match head.status {
            StatusCode::TOO_MANY_REQUESTS => self.pauses.lock().obey(&head.headers, scope),
            StatusCode::SERVICE_UNAVAILABLE => self.pauses.lock().obey(&head.headers, ALL),
            _ => None,
        };

        match Limited::new(body, max_bytes).collect().await {
            Ok(body) => Ok(Response {
                status: head.status,
                body: body.to_bytes(),
                retry_after,
            }),
            Err(error) if error.is::<LengthLimitError>() => Err(NoReply::TooLarge(max_bytes)),
            Err(error) => Err(NoReply::Transport(describe(&*error))),
        }
    }
}

async fn within(
    time_limit: Duration,
    exchange: impl Future<Output = Result<Response, NoReply>>,
) -> Result<Response, NoReply> {
    let outcome = timeout(time_limit, exchange).await;
    outcome.unwrap_or(Err(NoReply::Timeout(time_limit)))
}

fn build(method: Method, path: &str, body: Vec<u8>) -> Result<http::Request<Body>, NoReply> {
    let request = http::Request::builder().method(method).uri(path);
    request
        .header(CONTENT_TYPE, "application/json")
        .body(Body::from(body))
        .map_err(transport)
}
