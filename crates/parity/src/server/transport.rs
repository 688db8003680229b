//! Sends requests at a limited rate, and tells an answer from a failure.

use crate::{Answer, Error, Refusal, Subject};
use http::Method;
use kube::Client;
use serde_json::{Map, Value};
use slipway_apply::{JsonRequest, RequestError, RestClient, escaped, json::text};
use std::{
    num::NonZero,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Interval, MissedTickBehavior, interval, sleep},
};

/// A slow server gets fewer requests than the rate allows.
const MAX_IN_FLIGHT: usize = 8;
const CONFLICT_RETRIES: usize = 5;
const THROTTLED_RETRIES: usize = 10;
const THROTTLED_PAUSE: Duration = Duration::from_secs(1);
const PAGE_SIZE: usize = 500;

pub(super) struct Transport {
    rest: RestClient,
    pace: Option<Mutex<Interval>>,
    in_flight: Semaphore,
    sent: AtomicU64,
}

impl Transport {
    pub(super) fn new(client: Client, rate: Option<NonZero<u32>>) -> Self {
        let pace = |rate: NonZero<u32>| {
            let period = Duration::from_secs(1) / rate.get();
            let mut pace = interval(period.max(Duration::from_micros(1)));
            // An idle time earns no burst.
            pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
            Mutex::new(pace)
        };
        Self {
            rest: RestClient::new(client),
            pace: rate.map(pace),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            sent: AtomicU64::default(),
        }
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    pub(super) async fn create(
        &self,
        subject: &Subject,
        object: &Value,
        is_dry_run: bool,
    ) -> Result<Answer, Error> {
        let namespace = text(&object["metadata"]["namespace"]);
        let url = subject.resource.collection_url(namespace) + query(is_dry_run);
        self.ask(Method::POST, &url, object).await
    }

    /// Starts over if the object has changed meanwhile. Returns `None` if it is gone.
    pub(super) async fn update(
        &self,
        subject: &Subject,
        stored: &Value,
        edit: impl Fn(&mut Value),
        is_dry_run: bool,
    ) -> Result<Option<Answer>, Error> {
        let url = subject.resource.object_url(stored);
        let write_url = url.clone() + query(is_dry_run);
        let mut object = stored.clone();
        for _ in 0..CONFLICT_RETRIES {
            edit(&mut object);
            match self.send(Method::PUT, &write_url, &object).await {
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                reply => return answer(Method::PUT, &url, reply).map(Some),
            }
            match self.get(&url).await? {
                Some(current) => object = current,
                None => break,
            }
        }
        Ok(None)
    }

    /// Returns `None` for a 404.
    pub(super) async fn get(&self, url: &str) -> Result<Option<Value>, Error> {
        self.call(Method::GET, url, &Value::Null).await
    }

    /// For a request that is expected to succeed. Returns `None` for a 404.
    pub(super) async fn call(
        &self,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Option<Value>, Error> {
        match self.send(method.clone(), url, body).await {
            Ok(body) => Ok(Some(body)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(cause) => Err(failed(method, url, cause)),
        }
    }

    /// For a request that may well be refused.
    pub(super) async fn ask(
        &self,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Answer, Error> {
        let reply = self.send(method.clone(), url, body).await;
        answer(method, url, reply)
    }

    pub(super) async fn list(
        &self,
        subject: &Subject,
        mut visit: impl FnMut(Value),
    ) -> Result<(), Error> {
        let collection = subject.resource.collection_url("");
        let mut token = String::new();
        loop {
            let url = format!(
                "{collection}?limit={PAGE_SIZE}&continue={}",
                escaped(&token)
            );
            let page = self.send(Method::GET, &url, &Value::Null).await;
            let mut page = page.map_err(|cause| failed(Method::GET, &url, cause))?;
            if let Value::Array(objects) = page["items"].take() {
                for object in objects.into_iter().filter(Value::is_object) {
                    visit(subject.resource.with_type_meta(object));
                }
            }
            token = text(&page["metadata"]["continue"]).to_owned();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Accepts only a JSON object as the response, so that callers can set its fields.
    async fn send(&self, method: Method, url: &str, body: &Value) -> Result<Value, RequestError> {
        let _permit = self.in_flight.acquire().await;
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = JsonRequest {
            body,
            content_type,
            ..JsonRequest::new(method, url)
        };
        // The retries are made here, so that they keep to the rate too.
        let mut retries = 0;
        loop {
            if let Some(pace) = &self.pace {
                pace.lock().await.tick().await;
            }
            self.sent.fetch_add(1, Ordering::Relaxed);
            match self.rest.request::<Map<String, Value>>(&request).await {
                Err(error) if error.code() == Some(429) && retries < THROTTLED_RETRIES => {
                    retries += 1
                }
                reply => return Ok(Value::Object(reply?.body)),
            }
            sleep(THROTTLED_PAUSE).await;
        }
    }
}

fn query(is_dry_run: bool) -> &'static str {
    if is_dry_run { "?dryRun=All" } else { "" }
}

/// A 500 is an answer too, since that is how some servers pass on a decoding or validation error.
fn answer(method: Method, url: &str, reply: Result<Value, RequestError>) -> Result<Answer, Error> {
    match reply {
        Ok(object) => Ok(Answer::Accepted(object)),
        Err(cause) if lacks_namespace(&cause) => Err(Error::NoNamespace {
            reason: cause.to_string(),
        }),
        Err(cause) if lacks_permission(&cause) => Err(failed(method, url, cause)),
        Err(RequestError::Refused { code, body, .. })
            if matches!(code.as_u16(), 400 | 403 | 409 | 413 | 422 | 500) =>
        {
            Ok(Answer::Refused(Refusal::parse(code.as_u16(), &body)))
        }
        Err(cause) => Err(failed(method, url, cause)),
    }
}

fn lacks_namespace(error: &RequestError) -> bool {
    let message = error.to_string();
    match error.code() {
        Some(404) => message.starts_with("namespaces \""),
        Some(403) => message.ends_with("because it is being terminated"),
        _ => false,
    }
}

/// Admission answers 403 too, but about the object. These are the words of authorization.
fn lacks_permission(error: &RequestError) -> bool {
    error.code() == Some(403) && error.to_string().contains("forbidden: User \"")
}

fn failed(method: Method, url: &str, cause: RequestError) -> Error {
    let path = url.split('?').next().unwrap_or_default().to_owned();
    Error::Request {
        method,
        path,
        cause,
    }
}
