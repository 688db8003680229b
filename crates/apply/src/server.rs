//! Plain requests to the API server. kube's typed calls hide the status code and the warnings.

use crate::{ApplyError, warnings};
use http::{Method, Request, header};
use kube::{Client, core::Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use std::{fmt::Display, time::Duration};

/// Longer than the API server works on a request.
const TIMEOUT: Duration = Duration::from_secs(65);
const THROTTLED_ATTEMPTS: usize = 10;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
pub(crate) const JSON: &str = "application/json";

pub(crate) struct Reply {
    pub(crate) is_created: bool,
    pub(crate) body: Value,
}

pub(crate) struct Server(pub(crate) Client);

/// Text from a manifest, as one segment of a path or one value of a query.
pub fn escaped(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

impl Server {
    /// `None` if there is no such thing.
    pub(crate) async fn get(&self, url: &str) -> Result<Option<Value>, ApplyError> {
        match self.send(Method::GET, url, JSON, &Value::Null).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => Ok(Some(reply?.body)),
        }
    }

    /// Sends the steps of a JSON patch, which gets a 409 if the object has changed since `live` was read.
    pub(crate) async fn patch_unless_changed(
        &self,
        url: &str,
        live: &Value,
        mut steps: Vec<Value>,
    ) -> Result<Reply, ApplyError> {
        let version = &live["metadata"]["resourceVersion"];
        steps.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        self.send(
            Method::PATCH,
            url,
            "application/json-patch+json",
            &steps.into(),
        )
        .await
    }

    /// Only a 429 is retried, since that is sure to have done nothing.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, ApplyError> {
        for _ in 0..THROTTLED_ATTEMPTS {
            match self
                .send_once(method.clone(), url, content_type, body)
                .await
            {
                Err(error) if error.code() == Some(429) => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                result => return result,
            }
        }
        self.send_once(method, url, content_type, body).await
    }

    async fn send_once(
        &self,
        method: Method,
        url: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, ApplyError> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header(header::ACCEPT, JSON);
        let request = request
            .header(header::CONTENT_TYPE, content_type)
            .body(body.into())
            .map_err(ApplyError::unreachable)?;
        let exchange = async {
            let (head, body) = self.0.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let answer = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .map_err(ApplyError::unreachable)?;
        let (head, bytes) = answer.map_err(ApplyError::unreachable)?;
        for warning in head
            .headers
            .get_all(header::WARNING)
            .iter()
            .filter_map(warning_text)
        {
            warnings::note(warning);
        }
        if !head.status.is_success() {
            let plain = || Status::failure(&format!("the server answered {}", head.status), "");
            let status = serde_json::from_slice(&bytes)
                .ok()
                .filter(|it: &Status| !it.message.is_empty());
            return Err(ApplyError::Refused(
                status
                    .unwrap_or_else(plain)
                    .with_code(head.status.as_u16())
                    .boxed(),
            ));
        }
        Ok(Reply {
            is_created: head.status == http::StatusCode::CREATED,
            body: serde_json::from_slice(&bytes).map_err(ApplyError::unreachable)?,
        })
    }
}

/// The header reads `299 - "TEXT"`, with the text escaped as in JSON.
fn warning_text(header: &http::HeaderValue) -> Option<String> {
    serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok()
}
