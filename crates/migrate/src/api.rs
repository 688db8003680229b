//! Requests on plain JSON, which ride out the errors that a changing API gives for a moment.

use crate::{
    Error,
    object::{Resource, text},
    objects::Objects,
};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use http::{Method, Request, header};
use kube::Client;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
pub(crate) use slipway_apply::escaped;
use slipway_operator::describe;
use std::{collections::BTreeMap, time::Duration};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

const CONCURRENCY: usize = 16;
const PAUSES_MS: [u64; 7] = [100, 200, 400, 800, 1600, 3200, 5000];
/// Longer than the API server works on a request.
const TIMEOUT: Duration = Duration::from_secs(65);
const JSON: &str = "application/json";
const METADATA_OR_JSON: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

type Fields = serde_json::Map<String, Value>;

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: Value,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Clone)]
pub(crate) struct Api(pub(crate) Client);

/// Runs the calls several at a time, up to the first error. The results keep their order, and a slow call holds up no other.
pub(crate) async fn all<T>(
    calls: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let numbered = stream::iter(calls)
        .enumerate()
        .map(|(index, call)| call.map_ok(move |result| (index, result)));
    let results: BTreeMap<usize, T> = numbered.buffer_unordered(CONCURRENCY).try_collect().await?;
    Ok(results.into_values().collect())
}

/// `None` in place of a 404.
pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        result => result.map(Some),
    }
}

impl Api {
    pub(crate) async fn get(&self, url: &str) -> Result<Option<Value>, Error> {
        found(self.send(Method::GET, url, JSON, &Value::Null).await)
    }

    pub(crate) async fn create(&self, url: &str, object: &Value) -> Result<Value, Error> {
        self.send(Method::POST, url, JSON, object).await
    }

    pub(crate) async fn replace(&self, url: &str, object: &Value) -> Result<Value, Error> {
        self.send(Method::PUT, url, JSON, object).await
    }

    pub(crate) async fn patch(&self, url: &str, merge_patch: &Value) -> Result<Value, Error> {
        self.send(Method::PATCH, url, JSON, merge_patch).await
    }

    /// An object that is gone already is no error.
    pub(crate) async fn delete(&self, url: &str, propagation: &str) -> Result<(), Error> {
        found(
            self.send(
                Method::DELETE,
                url,
                JSON,
                &json!({"propagationPolicy": propagation}),
            )
            .await,
        )
        .map(drop)
    }

    /// Reads an object, changes it and writes it back, again if another write gets in between. It may be missing.
    pub(crate) async fn edit(&self, url: &str, change: impl Fn(&mut Value)) -> Result<(), Error> {
        let mut attempts = 1..10;
        while let Some(before) = self.get(url).await? {
            let mut after = before.clone();
            change(&mut after);
            if after == before {
                break;
            }
            match found(self.replace(url, &after).await) {
                Err(error) if error.code() == Some(409) && attempts.next().is_some() => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }

    /// Every object of the kinds.
    pub(crate) async fn objects(&self, kinds: &[Resource]) -> Result<Objects, Error> {
        let mut objects = Objects::default();
        for kind in kinds {
            self.list(kind, |object| objects.insert(&object)).await?;
        }
        Ok(objects)
    }

    /// Hands over the objects one at a time, and returns the resourceVersion to watch from.
    pub(crate) async fn list(
        &self,
        kind: &Resource,
        take: impl FnMut(Value),
    ) -> Result<String, Error> {
        self.pages(kind, JSON, take).await
    }

    /// The metadata of the objects that are `wanted`.
    pub(crate) async fn search(
        &self,
        kind: &Resource,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Error> {
        let mut found = Vec::new();
        self.pages(kind, METADATA_OR_JSON, |object| {
            found.extend(Some(object).filter(&wanted))
        })
        .await?;
        Ok(found)
    }

    /// An old server ignores the limit, so even one page is never held as a tree.
    async fn pages(
        &self,
        kind: &Resource,
        accept: &'static str,
        mut take: impl FnMut(Value),
    ) -> Result<String, Error> {
        let fetch = |from: &str| {
            let api = self.clone();
            let url = format!("{}?limit=500&continue={}", kind.url(""), escaped(from));
            AbortOnDropHandle::new(tokio::spawn(async move {
                api.send_as::<Page>(Method::GET, &url, accept, &Value::Null)
                    .await
            }))
        };
        let mut coming = fetch("");
        loop {
            let page = coming
                .await
                .map_err(|error| Error::Unfit(error.to_string()))??;
            // The server works on the next page while we do on this one.
            let next = Some(text(&page.metadata["continue"]))
                .filter(|from| !from.is_empty())
                .map(fetch);
            for item in page.items.into_iter().flatten() {
                let unreadable = |error| {
                    Error::Unfit(format!(
                        "one of the {} cannot be read: {error}",
                        kind.crd_name()
                    ))
                };
                take(
                    kind.stamp(
                        serde_json::from_str::<Fields>(item.get())
                            .map_err(unreadable)?
                            .into(),
                    ),
                );
            }
            let Some(next) = next else {
                return Ok(text(&page.metadata["resourceVersion"]).to_owned());
            };
            coming = next;
        }
    }

    async fn send(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        self.send_as::<Fields>(method, url, accept, body)
            .await
            .map(Value::Object)
    }

    /// Every write of a migration is safe to repeat: at worst it meets its own result as a conflict.
    async fn send_as<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: &Value,
    ) -> Result<T, Error> {
        for pause in PAUSES_MS {
            match self.send_once(method.clone(), url, accept, body).await {
                Err(error) if matches!(error.code(), None | Some(429 | 500..)) => {
                    sleep(Duration::from_millis(pause)).await
                }
                result => return result,
            }
        }
        self.send_once(method, url, accept, body).await
    }

    /// One try, for callers that expect a failure or keep their own time.
    pub(crate) async fn probe(
        &self,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        self.send_once::<Fields>(method, url, JSON, body)
            .await
            .map(Value::Object)
    }

    async fn send_once<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: &Value,
    ) -> Result<T, Error> {
        let path = url.split('?').next().unwrap_or(url);
        let failure = |code, reason| Error::Request {
            request: format!("{method} {path}"),
            code,
            reason,
        };
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            JSON
        };
        let request = Request::builder()
            .method(&method)
            .uri(url)
            .header(header::ACCEPT, accept);
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = request
            .header(header::CONTENT_TYPE, content_type)
            .body(body);
        let request = request.map_err(|error| failure(Some(400), error.to_string()))?;
        match timeout(TIMEOUT, self.0.request(request)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                Err(failure(Some(status.code), status.message.trim().to_owned()))
            }
            Ok(Err(error)) => Err(failure(None, describe(&error))),
            Err(_) => Err(failure(None, format!("no answer in {TIMEOUT:?}"))),
        }
    }
}
