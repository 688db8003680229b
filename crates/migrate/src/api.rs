//! The verbs that a migration uses, on top of `slipway_apply`'s REST client.

use crate::{
    error::{ApiError, Error, WatchError},
    object::text,
    objects::Objects,
};
use futures::{AsyncBufRead, StreamExt, TryFutureExt, TryStreamExt, stream};
use http::Method;
use kube::{Client, Config, api::PropagationPolicy};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};
use slipway_apply::{JsonRequest, RequestError, Resource, RestClient, Retry, escaped};
use std::collections::BTreeMap;
use tokio_util::task::AbortOnDropHandle;

/// How often a write is tried again after it has lost to another one.
pub(crate) const CONFLICT_RETRIES: usize = 9;
/// How many requests are made at once.
pub(crate) const CONCURRENCY: usize = 16;
/// A server ends a watch within an hour unless it is asked for more.
const WATCH_SECONDS: u32 = 24 * 60 * 60;
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const PAGE_SIZE: usize = 500;
const WHOLE_OBJECTS: &str = "application/json";
/// A server that cannot send only the metadata falls back to whole objects.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// One page of a list. An old server ignores the limit and sends everything at once, so the items
/// stay text until each is needed.
#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl<'a> Page<'a> {
    fn parse(kind: &Resource, body: &'a [u8]) -> Result<Self, ApiError> {
        serde_json::from_slice(body).map_err(|cause| unreadable(kind, cause))
    }

    fn objects(&self, kind: &Resource) -> impl Iterator<Item = Result<Value, ApiError>> {
        self.items.iter().flatten().map(|item| {
            let fields =
                serde_json::from_str(item.get()).map_err(|cause| unreadable(kind, cause))?;
            Ok(kind.with_type_meta(Value::Object(fields)))
        })
    }

    fn resource_version(&self) -> String {
        text(&self.metadata["resourceVersion"]).to_owned()
    }
}

fn unreadable(kind: &Resource, cause: serde_json::Error) -> ApiError {
    let resource = kind.crd_name();
    ApiError::UnreadableItem { resource, cause }
}

/// Reads and writes objects as one user.
///
/// An API that is being changed fails for moments, so requests are retried as [`Retry::Transient`]
/// says. Every write of a migration is safe to repeat: at worst it conflicts with its own result.
#[derive(Clone)]
pub(crate) struct Api {
    rest: RestClient,
}

impl Api {
    pub(crate) fn connect(config: Config) -> Result<Self, ApiError> {
        let client = Client::try_from(config).map_err(|error| ApiError::Client {
            cause: Box::new(error),
        })?;
        Ok(Self {
            rest: RestClient::new(client),
        })
    }

    pub(crate) fn client(&self) -> &Client {
        self.rest.client()
    }

    /// Returns `None` for a 404.
    pub(crate) async fn get(&self, url: &str) -> Result<Option<Value>, Error> {
        ignore_not_found(self.send(retried(Method::GET, url, &Value::Null)).await)
    }

    /// Returns null for a 404, for callers that read a missing document as an empty one.
    pub(crate) async fn get_or_null(&self, url: &str) -> Result<Value, Error> {
        Ok(self.get(url).await?.unwrap_or_default())
    }

    pub(crate) async fn create(&self, url: &str, object: &Value) -> Result<Value, Error> {
        self.send(retried(Method::POST, url, object)).await
    }

    pub(crate) async fn replace(&self, url: &str, object: &Value) -> Result<Value, Error> {
        self.send(retried(Method::PUT, url, object)).await
    }

    pub(crate) async fn patch(&self, url: &str, merge_patch: &Value) -> Result<Value, Error> {
        let request = JsonRequest {
            content_type: "application/merge-patch+json",
            ..retried(Method::PATCH, url, merge_patch)
        };
        self.send(request).await
    }

    /// Deletes with background propagation. An object that is already gone is not an error.
    pub(crate) async fn delete(&self, url: &str) -> Result<(), Error> {
        self.delete_with(url, PropagationPolicy::Background).await
    }

    /// As [`delete`](Self::delete), with another propagation policy.
    pub(crate) async fn delete_with(
        &self,
        url: &str,
        policy: PropagationPolicy,
    ) -> Result<(), Error> {
        let options = json!({"propagationPolicy": policy});
        ignore_not_found(self.send(retried(Method::DELETE, url, &options)).await)?;
        Ok(())
    }

    /// Reads an object, changes it and writes it back, and starts over after a conflict. A missing
    /// object is not an error.
    pub(crate) async fn edit(&self, url: &str, change: impl Fn(&mut Value)) -> Result<(), Error> {
        let mut retries = 0;
        while let Some(before) = self.get(url).await? {
            let mut after = before.clone();
            change(&mut after);
            if after == before {
                break;
            }
            match ignore_not_found(self.replace(url, &after).await) {
                Ok(_) => break,
                Err(error) if error.code() == Some(409) && retries < CONFLICT_RETRIES => {
                    retries += 1;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends a request once, for callers that expect a failure or do their own retrying.
    pub(crate) async fn probe(
        &self,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let request = JsonRequest {
            body,
            ..JsonRequest::new(method, url)
        };
        self.send(request).await
    }

    /// Whether the cluster allows this user what the `resourceAttributes` of an access review say.
    pub(crate) async fn is_allowed(&self, attributes: Value) -> Result<bool, Error> {
        let request = json!({"spec": {"resourceAttributes": attributes}});
        let review = self.create(REVIEWS, &request).await?;
        Ok(review["status"]["allowed"] == true)
    }

    /// Every object of the kinds, in all namespaces.
    pub(crate) async fn objects(&self, kinds: &[Resource]) -> Result<Objects, Error> {
        let mut objects = Objects::default();
        for kind in kinds {
            self.list(kind, |object| objects.insert(&object)).await?;
        }
        Ok(objects)
    }

    /// Passes each object to `visit`, and returns the resourceVersion to watch from.
    pub(crate) async fn list(
        &self,
        kind: &Resource,
        visit: impl FnMut(Value),
    ) -> Result<String, Error> {
        self.list_pages(kind, WHOLE_OBJECTS, visit).await
    }

    /// The objects that `is_wanted` picks. They may have nothing but their type and metadata.
    pub(crate) async fn list_metadata(
        &self,
        kind: &Resource,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Error> {
        let mut wanted = Vec::new();
        let visit = |object| {
            if is_wanted(&object) {
                wanted.push(object);
            }
        };
        self.visit_metadata(kind, visit).await?;
        Ok(wanted)
    }

    /// Passes each object to `visit`. It may have nothing but its type and metadata.
    pub(crate) async fn visit_metadata(
        &self,
        kind: &Resource,
        visit: impl FnMut(Value),
    ) -> Result<(), Error> {
        self.list_pages(kind, METADATA_ONLY, visit).await?;
        Ok(())
    }

    /// The kind's first object, if it has any, and the resourceVersion to watch from.
    pub(crate) async fn first(&self, kind: &Resource) -> Result<(Option<Value>, String), Error> {
        let fetch = self.fetch_page(kind, WHOLE_OBJECTS, 1, "");
        let body = fetch.await.map_err(ApiError::Task)??;
        let page = Page::parse(kind, &body)?;
        let first = page.objects(kind).next().transpose()?;
        Ok((first, page.resource_version()))
    }

    /// Opens a watch, and returns its events, one on each line. It is never opened again.
    pub(crate) async fn watch(
        &self,
        kind: &Resource,
        resource_version: &str,
    ) -> Result<impl AsyncBufRead + use<>, WatchError> {
        let url = format!(
            "{}?watch=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
            kind.collection_url(""),
            escaped(resource_version)
        );
        let request = http::Request::get(url)
            .body(Vec::new())
            .map_err(|cause| WatchError::InvalidRequest { cause })?;
        let stream = self.client().request_stream(request).await;
        stream.map_err(|error| WatchError::Start {
            cause: Box::new(error),
        })
    }

    async fn list_pages(
        &self,
        kind: &Resource,
        accept: &'static str,
        mut visit: impl FnMut(Value),
    ) -> Result<String, Error> {
        let mut pending = self.fetch_page(kind, accept, PAGE_SIZE, "");
        loop {
            let body = pending.await.map_err(ApiError::Task)??;
            let page = Page::parse(kind, &body)?;

            // Ask for the next page first, so that the server prepares it while we read this one.
            let next = match text(&page.metadata["continue"]) {
                "" => None,
                token => Some(self.fetch_page(kind, accept, PAGE_SIZE, token)),
            };

            for object in page.objects(kind) {
                visit(object?);
            }

            match next {
                Some(next) => pending = next,
                None => return Ok(page.resource_version()),
            }
        }
    }

    /// Starts to fetch a page in the background.
    fn fetch_page(
        &self,
        kind: &Resource,
        accept: &'static str,
        limit: usize,
        continue_token: &str,
    ) -> AbortOnDropHandle<Result<Vec<u8>, Error>> {
        let api = self.clone();
        let collection = kind.collection_url("");
        let url = format!(
            "{collection}?limit={limit}&continue={}",
            escaped(continue_token)
        );
        AbortOnDropHandle::new(tokio::spawn(async move {
            let request = JsonRequest {
                accept,
                ..retried(Method::GET, &url, &Value::Null)
            };
            let reply = api.rest.request_bytes(&request).await;
            Ok(reply.map_err(|cause| failed(request, cause))?.body)
        }))
    }

    /// Accepts only a JSON object as the response, so that callers can set its fields.
    async fn send(&self, request: JsonRequest<'_>) -> Result<Value, Error> {
        let reply = self.rest.request::<Map<String, Value>>(&request).await;
        Ok(Value::Object(
            reply.map_err(|cause| failed(request, cause))?.body,
        ))
    }
}

fn failed(request: JsonRequest<'_>, cause: RequestError) -> Error {
    let path = request.url.split('?').next().unwrap_or_default();
    Error::Api(ApiError::Request {
        method: request.method,
        path: path.to_owned(),
        cause,
    })
}

fn retried<'a>(method: Method, url: &'a str, body: &'a Value) -> JsonRequest<'a> {
    JsonRequest {
        body,
        retry: Retry::Transient,
        ..JsonRequest::new(method, url)
    }
}

/// Turns a 404 into `None`.
pub(crate) fn ignore_not_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Runs the calls several at a time, and stops at the first error.
///
/// The results are in the order of the calls. They are sorted afterwards, since with `buffered` one
/// slow call would keep the later ones from starting.
pub(crate) async fn concurrently<T>(
    calls: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let numbered = stream::iter(calls)
        .enumerate()
        .map(|(index, call)| call.map_ok(move |result| (index, result)));
    let results: BTreeMap<usize, T> = numbered.buffer_unordered(CONCURRENCY).try_collect().await?;
    Ok(results.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn propagation_policies_are_spelt_as_the_api_server_expects() {
        let policies = [
            PropagationPolicy::Orphan,
            PropagationPolicy::Foreground,
            PropagationPolicy::Background,
        ];
        assert_eq!(
            json!(policies),
            json!(["Orphan", "Foreground", "Background"])
        );
    }
}
