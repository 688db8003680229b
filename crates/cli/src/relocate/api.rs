//! Requests to one namespace of one management cluster.

use super::{
    error::{MoveError, Side},
    kind::Kind,
    object::Object,
};
use futures::future::join_all;
use http::Method;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Client, api::ListMeta};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use slipway_api::well_known::{
    annotation::{CONFIRM_DELETION, MOVED_FROM, MOVING, PROTECT},
    moving::LEAVING,
};
use slipway_apply::{
    JsonRequest, Reply, RequestError, RestClient, Retry, escaped, json::text, version_url,
};

const FIELD_MANAGER: &str = "fieldManager=slipway-move";
const PAGE_SIZE: usize = 500;
const CONCURRENT_REQUESTS: usize = 16;

/// Each write is either safe to repeat, or carries the resourceVersion that it was planned from.
#[derive(Clone)]
pub(super) struct Api {
    pub(super) side: Side,
    pub(super) namespace: String,
    rest: RestClient,
    is_dry_run: bool,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Vec<Box<RawValue>>,
}

impl Api {
    pub(super) fn new(side: Side, client: Client, namespace: &str) -> Self {
        Self {
            side,
            namespace: namespace.to_owned(),
            rest: RestClient::new(client),
            is_dry_run: false,
        }
    }

    /// The same cluster, for writes that go through admission and are not stored.
    pub(super) fn dry_run_in(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            is_dry_run: true,
            ..self.clone()
        }
    }

    pub(super) fn client(&self) -> &Client {
        self.rest.client()
    }

    /// Tells one cluster from another, whatever its address. This is a move's first request, so it
    /// is not retried, and a wrong kubeconfig fails at once.
    pub(super) async fn cluster_id(&self) -> Result<String, MoveError> {
        let request = JsonRequest::new(Method::GET, "/api/v1/namespaces/kube-system");
        let reply: Reply = self.send("read the Namespace kube-system", request).await?;
        Ok(text(&reply.body["metadata"]["uid"]).to_owned())
    }

    pub(super) async fn get_namespace(&self) -> Result<Option<Namespace>, MoveError> {
        let url = format!("/api/v1/namespaces/{}", escaped(&self.namespace));
        self.read("read the Namespace", &url).await
    }

    pub(super) async fn ensure_namespace(&self) -> Result<(), MoveError> {
        if self.get_namespace().await?.is_some() {
            return Ok(());
        }
        let namespace = json!({"metadata": {"name": self.namespace}});
        let created = self.post("create the Namespace", "/api/v1/namespaces", &namespace);
        allow(409, created.await).map(drop)
    }

    /// Lists every object of the kinds that `is_wanted` picks.
    pub(super) async fn list(&self, is_wanted: fn(Kind) -> bool) -> Result<Vec<Object>, MoveError> {
        let mut objects = Vec::new();
        for kind in Kind::ALL {
            if is_wanted(kind) {
                self.list_into(kind, &mut objects).await?;
            }
        }
        Ok(objects)
    }

    /// A kind that the cluster does not serve has no objects.
    async fn list_into(&self, kind: Kind, objects: &mut Vec<Object>) -> Result<(), MoveError> {
        let action = format!("list {}", kind.plural());
        let first_page = format!("{}?limit={PAGE_SIZE}", self.collection(kind));
        let mut url = first_page.clone();
        while let Some(page) = self.read::<Page>(&action, &url).await? {
            for item in &page.items {
                objects.push(self.parse(kind, &action, item)?);
            }
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => url = format!("{first_page}&continue={}", escaped(&token)),
                None => break,
            }
        }
        Ok(())
    }

    pub(super) async fn get(&self, object: &Object) -> Result<Object, MoveError> {
        self.call("read", Method::GET, &self.url(object), object, &Value::Null)
            .await
    }

    pub(super) async fn create(&self, object: &Object) -> Result<Object, MoveError> {
        let url = self.collection(object.kind);
        self.call("create", Method::POST, &url, object, &object.to_json())
            .await
    }

    pub(super) async fn replace(&self, object: &Object) -> Result<Object, MoveError> {
        let url = self.url(object);
        self.call("update", Method::PUT, &url, object, &object.to_json())
            .await
    }

    pub(super) async fn replace_status(&self, object: &Object) -> Result<Object, MoveError> {
        let url = self.url(object) + "/status";
        let body = object.to_json();
        self.call("write the status of", Method::PUT, &url, object, &body)
            .await
    }

    /// Sets annotations, whatever else has changed. A null removes one.
    pub(super) async fn annotate(
        &self,
        object: &Object,
        annotations: Value,
    ) -> Result<Object, MoveError> {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.call("annotate", Method::PATCH, &self.url(object), object, &patch)
            .await
    }

    /// Gives the object to the controllers. One that is gone needs nothing.
    pub(super) async fn resume(&self, object: &Object) -> Result<(), MoveError> {
        let resumed = self.annotate(object, json!({MOVING: null, MOVED_FROM: null}));
        allow(404, resumed.await).map(drop)
    }

    /// Deletes an object that has not changed, whatever protects it. It keeps `finalizers`, so with
    /// none it is gone at once, and its server stays.
    pub(super) async fn force_delete(
        &self,
        object: &Object,
        finalizers: &[String],
    ) -> Result<(), MoveError> {
        let mut patch = json!({"metadata": {
            "resourceVersion": object.metadata.resource_version,
            "finalizers": finalizers,
            "annotations": {MOVING: LEAVING, PROTECT: null, CONFIRM_DELETION: ""},
        }});
        if object.kind == Kind::Host {
            patch["spec"] = json!({"claimedBy": ""});
        }
        self.call("release", Method::PATCH, &self.url(object), object, &patch)
            .await?;
        self.delete(object).await
    }

    /// Deletes the object, unless it is gone.
    pub(super) async fn delete(&self, object: &Object) -> Result<(), MoveError> {
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": object.uid()},
        });
        let url = self.url(object);
        let request = JsonRequest {
            body: &options,
            retry: Retry::Transient,
            ..JsonRequest::new(Method::DELETE, &url)
        };
        let action = format!("delete {object}");
        allow(404, self.send::<Box<RawValue>>(&action, request).await).map(drop)
    }

    /// Reads any URL. `None` if there is nothing there.
    pub(super) async fn read<T: DeserializeOwned>(
        &self,
        action: &str,
        url: &str,
    ) -> Result<Option<T>, MoveError> {
        let request = JsonRequest {
            retry: Retry::Transient,
            ..JsonRequest::new(Method::GET, url)
        };
        let reply = allow(404, self.send(action, request).await)?;
        Ok(reply.map(|reply| reply.body))
    }

    /// Creates an object of any kind.
    pub(super) async fn post(
        &self,
        action: &str,
        url: &str,
        body: &Value,
    ) -> Result<Reply, MoveError> {
        self.write(action, Method::POST, url, body).await
    }

    pub(super) fn collection(&self, kind: Kind) -> String {
        let root = version_url(kind.group(), kind.version());
        let namespace = escaped(&self.namespace);
        format!("{root}/namespaces/{namespace}/{}", kind.plural())
    }

    fn url(&self, object: &Object) -> String {
        format!(
            "{}/{}",
            self.collection(object.kind),
            escaped(object.name())
        )
    }

    /// Makes a request about an object, and returns the object as it is afterwards.
    async fn call(
        &self,
        verb: &str,
        method: Method,
        url: &str,
        object: &Object,
        body: &Value,
    ) -> Result<Object, MoveError> {
        let action = format!("{verb} {object}");
        let result = self.write(&action, method, url, body).await;
        if object.kind == Kind::Secret
            && let Some(code) = result.as_ref().err().and_then(MoveError::code)
        {
            let side = self.side;
            return Err(MoveError::SecretRefused { side, action, code });
        }
        let reply: Reply<Box<RawValue>> = result?;
        self.parse(object.kind, &action, &reply.body)
    }

    async fn write<T: DeserializeOwned>(
        &self,
        action: &str,
        method: Method,
        url: &str,
        body: &Value,
    ) -> Result<Reply<T>, MoveError> {
        let mut url = format!("{url}?{FIELD_MANAGER}");
        let mut retry = Retry::Transient;
        if self.is_dry_run {
            url += "&dryRun=All";
            retry = Retry::Throttled;
        }
        let mut request = JsonRequest {
            body,
            retry,
            ..JsonRequest::new(method, &url)
        };
        if request.method == Method::PATCH {
            request.content_type = "application/merge-patch+json";
        }
        self.send(action, request).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        action: &str,
        request: JsonRequest<'_>,
    ) -> Result<Reply<T>, MoveError> {
        let result = self.rest.request(&request).await;
        result.map_err(|error| self.failure(action, error))
    }

    fn parse(&self, kind: Kind, action: &str, json: &RawValue) -> Result<Object, MoveError> {
        Object::parse(kind, json).map_err(|error| self.failure(action, RequestError::Decode(error)))
    }

    fn failure(&self, action: &str, error: RequestError) -> MoveError {
        MoveError::Request {
            side: self.side,
            action: action.to_owned(),
            source: Box::new(error),
        }
    }
}

/// Turns a refusal with this HTTP status into `None`.
pub(super) fn allow<T>(code: u16, result: Result<T, MoveError>) -> Result<Option<T>, MoveError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code() == Some(code) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Runs the requests in order, a batch at a time, and stops after the first batch with a failure.
pub(super) async fn in_batches<T>(
    mut requests: Vec<impl Future<Output = Result<T, MoveError>>>,
) -> Result<Vec<T>, MoveError> {
    let mut outputs = Vec::new();
    while !requests.is_empty() {
        let size = requests.len().min(CONCURRENT_REQUESTS);
        for result in join_all(requests.drain(..size)).await {
            outputs.push(result?);
        }
    }
    Ok(outputs)
}
