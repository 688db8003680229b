//! Sends requests to one provider, within the limits that keep it from harming anything else.

use crate::protocol::{Call, INFO_PATH, Request, TOKEN_KEY};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, Config, client::Body};
use parking_lot::Mutex;
use slipway_api::v1beta1::{ProviderSpec, ServiceReference};
use slipway_operator::describe;
use std::time::{Duration, Instant};
use tokio::{sync::Semaphore, time::timeout};
use x509_parser::pem::Pem;

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_LIST_BYTES: usize = 8 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_REFRESH_PERIOD: Duration = Duration::from_secs(30);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
/// How long calls fail at once after the provider was found to be down, unless it is found up.
const OUTAGE_PAUSE: Duration = Duration::from_secs(15);

/// Why a request got no whole reply.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum NoReply {
    #[error("has a Secret that {0}")]
    Secret(String),
    #[error("cannot be reached: {0}")]
    Transport(String),
    #[error("did not answer in {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("sent a reply of more than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("has asked for a pause, with Retry-After")]
    Paused,
    /// The request was not sent, because an earlier one failed for this reason.
    #[error(transparent)]
    Outage(Box<Self>),
}

/// A provider's reply, of any status.
pub(super) struct Response {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
}

pub(super) struct Connection {
    spec: ProviderSpec,
    /// Where to connect. The certificate is still checked against the spec.
    address: String,
    management: Client,
    calls: Semaphore,
    session: tokio::sync::Mutex<Option<Session>>,
    paused_until: Mutex<Option<Instant>>,
    outage: Mutex<Option<(Instant, NoReply)>>,
}

/// A client, with its pool of connections, for one version of the Provider's Secret.
struct Session {
    client: Client,
    token: HeaderValue,
    secret_version: Option<String>,
    refresh_at: Instant,
}

impl Connection {
    pub(super) fn new(spec: ProviderSpec, address: String, management: Client) -> Self {
        Self {
            calls: Semaphore::new(spec.max_concurrent_calls()),
            spec,
            address,
            management,
            session: tokio::sync::Mutex::default(),
            paused_until: Mutex::default(),
            outage: Mutex::default(),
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
        let max_bytes = match call {
            Call::ListMachines => MAX_LIST_BYTES,
            _ => MAX_REPLY_BYTES,
        };
        let exchange = async {
            let _slot = self.calls.acquire().await.map_err(transport)?;
            self.require_available()?;
            let (client, token) = self.session().await?;
            let request = build(Method::POST, &call.path(), Some(token), body)?;
            self.exchange(&client, request, max_bytes).await
        };
        within(time_limit, exchange).await
    }

    /// Asks for `/info`, whatever has become of other calls. `token` replaces the Provider's own.
    pub(super) async fn get_info(
        &self,
        token: impl FnOnce(HeaderValue) -> Option<HeaderValue>,
    ) -> Result<Response, NoReply> {
        let exchange = async {
            let (client, own_token) = self.session().await?;
            let request = build(Method::GET, INFO_PATH, token(own_token), Vec::new())?;
            self.exchange(&client, request, MAX_REPLY_BYTES).await
        };
        within(self.spec.timeout().min(CONNECT_TIMEOUT), exchange).await
    }

    /// Makes calls fail at once for a while, or no longer. Otherwise each Machine of a provider that
    /// hangs would wait out a timeout of its own, and delay the next one's status.
    pub(super) fn set_outage(&self, cause: Option<NoReply>) {
        *self.outage.lock() = cause.map(|cause| (Instant::now() + OUTAGE_PAUSE, cause));
    }

    fn require_available(&self) -> Result<(), NoReply> {
        let now = Instant::now();
        if self.paused_until.lock().is_some_and(|until| now < until) {
            return Err(NoReply::Paused);
        }
        match &*self.outage.lock() {
            Some((until, cause)) if now < *until => Err(NoReply::Outage(Box::new(cause.clone()))),
            _ => Ok(()),
        }
    }

    async fn exchange(
        &self,
        client: &Client,
        request: http::Request<Body>,
        max_bytes: usize,
    ) -> Result<Response, NoReply> {
        let (head, body) = client.send(request).await.map_err(transport)?.into_parts();
        match head.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                if let Some(pause) = retry_after(&head.headers, Timestamp::now()) {
                    let mut paused_until = self.paused_until.lock();
                    *paused_until = (*paused_until).max(Some(Instant::now() + pause));
                }
            }
            // The token may have been replaced since it was read.
            StatusCode::UNAUTHORIZED => {
                if let Some(session) = &mut *self.session.lock().await {
                    session.refresh_at = Instant::now();
                }
            }
            _ => {}
        }

        match Limited::new(body, max_bytes).collect().await {
            Ok(body) => Ok(Response {
                status: head.status,
                body: body.to_bytes(),
            }),
            Err(error) if error.is::<LengthLimitError>() => Err(NoReply::TooLarge(max_bytes)),
            Err(error) => Err(NoReply::Transport(describe(&*error))),
        }
    }

    /// The client and the token, after reading the Secret again if that is due.
    async fn session(&self) -> Result<(Client, HeaderValue), NoReply> {
        let mut slot = self.session.lock().await;
        let session = match slot.take() {
            Some(session) if Instant::now() < session.refresh_at => session,
            stale => self.refreshed(stale).await?,
        };
        let session = slot.insert(session);
        Ok((session.client.clone(), session.token.clone()))
    }

    async fn refreshed(&self, stale: Option<Session>) -> Result<Session, NoReply> {
        let reference = &self.spec.secret_ref;
        let secret = Api::<Secret>::namespaced(self.management.clone(), &reference.namespace)
            .get(&reference.name)
            .await
            .map_err(|error| NoReply::Secret(format!("cannot be read: {}", describe(&error))))?;
        let secret_version = secret.metadata.resource_version.clone();

        let client = match stale {
            Some(stale) if stale.secret_version == secret_version => stale.client,
            _ => self.client(value(&secret, "ca.crt"))?,
        };
        Ok(Session {
            client,
            token: bearer(value(&secret, TOKEN_KEY))?,
            secret_version,
            refresh_at: Instant::now() + SECRET_REFRESH_PERIOD,
        })
    }

    /// kube's client is a plain HTTPS client with a pool of connections. It follows no redirect.
    fn client(&self, ca_bundle: &[u8]) -> Result<Client, NoReply> {
        let mut config = Config::new(self.address.parse().map_err(transport)?);
        config.tls_server_name = self.spec.service.as_ref().map(ServiceReference::host);
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;
        if !ca_bundle.is_empty() {
            let blocks = Pem::iter_from_buffer(ca_bundle).map_while(Result::ok);
            let authorities: Vec<Vec<u8>> = blocks.map(|block| block.contents).collect();
            if authorities.is_empty() {
                return Err(NoReply::Secret("has no certificate in ca.crt".to_owned()));
            }
            config.root_cert = Some(authorities);
        }
        Client::try_from(config).map_err(transport)
    }
}

async fn within(
    time_limit: Duration,
    exchange: impl Future<Output = Result<Response, NoReply>>,
) -> Result<Response, NoReply> {
    let outcome = timeout(time_limit, exchange).await;
    outcome.unwrap_or(Err(NoReply::Timeout(time_limit)))
}

fn build(
    method: Method,
    path: &str,
    token: Option<HeaderValue>,
    body: Vec<u8>,
) -> Result<http::Request<Body>, NoReply> {
    let mut request = http::Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, "application/json");
    if let Some(token) = token {
        request = request.header(AUTHORIZATION, token);
    }
    request.body(Body::from(body)).map_err(transport)
}

fn bearer(token: &[u8]) -> Result<HeaderValue, NoReply> {
    let token = token.trim_ascii();
    let mut header = HeaderValue::from_bytes(&[b"Bearer ", token].concat())
        .ok()
        .filter(|_| !token.is_empty() && token.iter().all(u8::is_ascii_graphic))
        .ok_or_else(|| NoReply::Secret(format!("needs one word of ASCII under {TOKEN_KEY}")))?;
    header.set_sensitive(true);
    Ok(header)
}

fn value<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map_or(&[], |value| &value.0)
}

/// The header holds a number of seconds, or a date.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let until = DateTimeParser::new().parse_timestamp(text).ok()?;
            until.duration_since(now).try_into().ok()?
        }
    };
    Some(pause.min(MAX_RETRY_AFTER))
}

fn transport(error: impl std::error::Error + 'static) -> NoReply {
    NoReply::Transport(describe(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_capped() {
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            ("18446744073709551615", Some(300)),
            ("Fri, 01 Jan 2027 00:01:00 GMT", Some(60)),
            ("Thu, 31 Dec 2026 00:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            let expected = seconds.map(Duration::from_secs);
            assert_eq!(retry_after(&headers, now), expected, "{text}");
        }
    }
}
