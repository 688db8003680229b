//! A REST client for plain JSON.
//!
//! kube's typed calls hide the status code and the warnings of a response, so this sends its
//! requests through [`Client::send`].

use crate::{ApplyError, warnings};
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::BodyExt;
use kube::{Client, client::Body, core::Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::{fmt::Display, time::Duration};
use tokio::time::{error::Elapsed, sleep, timeout};

/// The limit for one attempt. It is longer than the 60 s after which the API server gives up.
const TIMEOUT: Duration = Duration::from_secs(65);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
pub(crate) const JSON: &str = "application/json";

/// Percent-encodes text for use as one segment of a path, or as one value of a query.
pub fn escaped(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

/// Sends JSON requests to an API server, for kinds that are known only at run time.
///
/// Each attempt may take 65 s. A request is repeated as its [`Retry`] says, on top of any retries
/// that the [`Client`] is configured to make. Clones share their connections.
///
/// ```no_run
/// use serde_json::Value;
/// use slipway_apply::{JsonRequest, RequestError, Retry, RestClient};
///
/// # async fn example(client: kube::Client) -> Result<(), RequestError> {
/// let request = JsonRequest {
///     retry: Retry::Transient,
///     ..JsonRequest::new(http::Method::GET, "/version")
/// };
/// let reply = RestClient::new(client).request::<Value>(&request).await?;
/// println!("{}", reply.body["gitVersion"]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RestClient(pub(crate) Client);

/// A request for a [`RestClient`] to send. The body may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct JsonRequest<'a> {
    /// The HTTP method.
    pub method: Method,
    /// The path and the query. Names in it must be [`escaped`].
    pub url: &'a str,
    /// The `Accept` header.
    pub accept: &'a str,
    /// The `Content-Type` header, which for a patch selects the patch type.
    pub content_type: &'a str,
    /// The body. Null is sent as an empty one.
    pub body: &'a Value,
    /// The failures after which to send it again.
    pub retry: Retry,
}

/// The failures after which a [`RestClient`] sends a request again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// None: the request is sent once.
    Never,
    /// Only a 429, up to 10 times and a second apart. That is safe for any request, since a
    /// throttled one has had no effect.
    Throttled,
    /// A 429, and any failure that is not a 4xx, up to 7 times over about 11 s. An earlier attempt
    /// may have taken effect, so the request must be safe to repeat.
    Transient,
}

/// A successful response.
#[non_exhaustive]
pub struct Reply<T = Value> {
    /// Whether the status was 201 Created.
    pub is_created: bool,
    /// The decoded body.
    pub body: T,
    /// The text of each `Warning` header, such as a deprecation or an admission webhook's warning.
    pub warnings: Vec<String>,
}

/// Why a [`RestClient`] got no successful response.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The URL or a header is not valid HTTP, so nothing was sent.
    #[error(transparent)]
    Invalid(http::Error),
    /// The connection or the authentication failed.
    #[error(transparent)]
    Transport(Box<kube::Error>),
    /// The response did not come in time.
    #[error("no answer in {TIMEOUT:?}")]
    Timeout(#[source] Elapsed),
    /// The server answered with an error.
    #[error("{}", .status.as_ref().map_or(.body, |status| &status.message).trim())]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        code: StatusCode,
        /// The body, if it is a `Status`. A proxy's or an old server's may not be.
        status: Option<Box<Status>>,
        /// The body as text.
        body: String,
    },
    /// The body of a successful response is not the JSON that was expected.
    #[error("Error deserializing response: {0}")]
    Decode(#[source] serde_json::Error),
}

impl<'a> JsonRequest<'a> {
    /// A request that has no body, accepts JSON, and is sent once.
    pub fn new(method: Method, url: &'a str) -> Self {
        Self {
            method,
            url,
            accept: JSON,
            content_type: JSON,
            body: &Value::Null,
            retry: Retry::Never,
        }
    }

    fn to_http(&self) -> Result<http::Request<Body>, http::Error> {
        let body = if self.body.is_null() {
            Vec::new()
        } else {
            self.body.to_string().into_bytes()
        };
        http::Request::builder()
            .method(&self.method)
            .uri(self.url)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .body(body.into())
    }
}

impl Retry {
    /// The pause before each retry, in milliseconds.
    fn pauses_ms(self) -> &'static [u64] {
        match self {
            Self::Never => &[],
            Self::Throttled => &[1000; 10],
            Self::Transient => &[100, 200, 400, 800, 1600, 3200, 5000],
        }
    }

    fn covers(self, error: &RequestError) -> bool {
        match error.code() {
            Some(429) => true,
            Some(400..500) => false,
            _ => self == Self::Transient && !matches!(error, RequestError::Invalid(_)),
        }
    }
}

impl RequestError {
    /// The HTTP status, if the server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(code.as_u16()),
            _ => None,
        }
    }
}

impl From<RequestError> for ApplyError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Invalid(error) => Self::unreachable(error),
            RequestError::Transport(error) => Self::unreachable(*error),
            RequestError::Timeout(error) => Self::unreachable(error),
            RequestError::Decode(error) => Self::unreachable(error),
            RequestError::Refused { code, status, .. } => {
                let status = match status {
                    Some(status) if !status.message.is_empty() => *status,
                    _ => Status::failure(&format!("the server answered {code}"), ""),
                };
                Self::Refused(status.with_code(code.as_u16()).boxed())
            }
        }
    }
}

impl RestClient {
    /// Sends its requests through `client`, with that client's credentials.
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// The underlying client, for what is not one request and one response, such as a watch.
    pub fn client(&self) -> &Client {
        &self.0
    }

    /// Sends a request and decodes the response. After retries, the error is the last attempt's.
    pub async fn request<T: DeserializeOwned>(
        &self,
        request: &JsonRequest<'_>,
    ) -> Result<Reply<T>, RequestError> {
        self.request_with(request, |bytes| serde_json::from_slice(&bytes))
            .await
    }

    /// As [`request`](Self::request), but the body is not decoded. A large one can then be read in
    /// place, without a second copy.
    pub async fn request_bytes(
        &self,
        request: &JsonRequest<'_>,
    ) -> Result<Reply<Vec<u8>>, RequestError> {
        self.request_with(request, Ok).await
    }

    async fn request_with<T>(
        &self,
        request: &JsonRequest<'_>,
        decode: fn(Vec<u8>) -> serde_json::Result<T>,
    ) -> Result<Reply<T>, RequestError> {
        let mut pauses = request.retry.pauses_ms().iter();
        loop {
            let error = match self.attempt(request, decode).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match pauses.next() {
                Some(pause) if request.retry.covers(&error) => {
                    sleep(Duration::from_millis(*pause)).await;
                }
                _ => return Err(error),
            }
        }
    }

    async fn attempt<T>(
        &self,
        request: &JsonRequest<'_>,
        decode: fn(Vec<u8>) -> serde_json::Result<T>,
    ) -> Result<Reply<T>, RequestError> {
        let request = request.to_http().map_err(RequestError::Invalid)?;
        let exchange = async {
            let (head, mut body) = self.0.send(request).await?.into_parts();
            // Collecting the frames first would hold the body twice.
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
            }
            Ok::<_, kube::Error>((head, bytes))
        };
        let (head, bytes) = timeout(TIMEOUT, exchange)
            .await
            .map_err(RequestError::Timeout)?
            .map_err(|error| RequestError::Transport(Box::new(error)))?;

        let headers = head.headers.get_all(header::WARNING);
        let warnings: Vec<String> = headers.iter().filter_map(warning_text).collect();
        // The applier reports the warnings of a refused request too.
        for warning in &warnings {
            warnings::note(warning.clone());
        }

        if !head.status.is_success() {
            return Err(RequestError::Refused {
                code: head.status,
                status: serde_json::from_slice(&bytes).ok(),
                body: String::from_utf8_lossy(&bytes).into_owned(),
            });
        }
        Ok(Reply {
            is_created: head.status == StatusCode::CREATED,
            body: decode(bytes).map_err(RequestError::Decode)?,
            warnings,
        })
    }

    /// Sends a request for the applier. Its writes are not all safe to repeat, so only a throttled
    /// request is retried.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, ApplyError> {
        let request = JsonRequest {
            content_type,
            body,
            retry: Retry::Throttled,
            ..JsonRequest::new(method, url)
        };
        Ok(self.request(&request).await?)
    }

    /// Reads a URL for the applier. Returns `None` for a 404.
    pub(crate) async fn get(&self, url: &str) -> Result<Option<Value>, ApplyError> {
        match self.send(Method::GET, url, JSON, &Value::Null).await {
            Ok(reply) => Ok(Some(reply.body)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sends a JSON patch that fails with a 409 if the object has changed since `live` was read.
    pub(crate) async fn patch_unless_changed(
        &self,
        url: &str,
        live: &Value,
        mut operations: Vec<Value>,
    ) -> Result<Reply, ApplyError> {
        operations.push(json!({
            "op": "replace",
            "path": "/metadata/resourceVersion",
            "value": live["metadata"]["resourceVersion"],
        }));
        let patch = Value::Array(operations);
        self.send(Method::PATCH, url, "application/json-patch+json", &patch)
            .await
    }
}

/// The text of a `Warning` header, which reads `299 - "TEXT"` with the text escaped as in JSON.
fn warning_text(header: &HeaderValue) -> Option<String> {
    let quoted = header.as_bytes().strip_prefix(b"299 - ")?;
    serde_json::from_slice(quoted).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(code: u16, body: &str) -> RequestError {
        RequestError::Refused {
            code: StatusCode::from_u16(code).unwrap(),
            status: serde_json::from_str(body).ok(),
            body: body.to_owned(),
        }
    }

    #[test]
    fn only_requests_that_are_safe_to_repeat_are_retried_after_a_server_error() {
        for (code, if_throttled, if_transient) in
            [(409, false, false), (429, true, true), (503, false, true)]
        {
            let error = refused(code, "");
            assert_eq!(Retry::Throttled.covers(&error), if_throttled, "{code}");
            assert_eq!(Retry::Transient.covers(&error), if_transient, "{code}");
        }
        assert!(Retry::Never.pauses_ms().is_empty());
    }

    #[test]
    fn a_refusal_has_a_message_with_or_without_a_status() {
        let with_status = refused(403, r#"{"message": "forbidden", "code": 403}"#);
        assert_eq!(with_status.to_string(), "forbidden");
        assert_eq!(ApplyError::from(with_status).to_string(), "forbidden");

        let plain = refused(502, "no upstream\n");
        assert_eq!(plain.to_string(), "no upstream");
        assert_eq!(
            ApplyError::from(plain).to_string(),
            "the server answered 502 Bad Gateway"
        );
    }
}
