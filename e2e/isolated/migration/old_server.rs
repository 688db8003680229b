//! An aggregated API server that behaves as the 2018 one did: it ignores `limit` and `dryRun`,
//! keeps no managedFields, validates no update, and leaves the kind off list items.

use super::aggregation::register;
use crate::harness::*;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use std::{collections::BTreeMap, convert::Infallible, sync::Arc};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

type Body = UnsyncBoxBody<Bytes, Infallible>;

#[derive(Default)]
pub struct Store {
    /// The objects, keyed by plural, namespace and name.
    pub objects: BTreeMap<[String; 3], Value>,
    /// Every watch event, with its resource's plural. An event's position is its resourceVersion.
    events: Vec<(String, Value)>,
    /// The method and target of every request that was not a read.
    pub writes: Vec<String>,
    /// While this is set, writes are received but not carried out.
    pub is_stalled: bool,
    pub is_down: bool,
    /// How often the server has restarted. Raising the count ends every watch.
    pub restarts: usize,
}

#[derive(Clone)]
pub struct OldServer {
    pub store: watch::Sender<Store>,
    discovery: Arc<Value>,
    openapi: Arc<Value>,
}

impl Store {
    /// Stores or removes an object, as any write would.
    pub fn put(&mut self, plural: &str, mut object: Value, exists: bool) -> Value {
        let key = [
            plural,
            text(&object["metadata"]["namespace"]),
            name(&object),
        ]
        .map(str::to_owned);
        object["metadata"]["resourceVersion"] = json!((self.events.len() + 1).to_string());
        let before = if exists {
            self.objects.insert(key, object.clone())
        } else {
            self.objects.remove(&key)
        };
        let type_ = match (exists, before) {
            (false, _) => "DELETED",
            (true, None) => "ADDED",
            (true, Some(_)) => "MODIFIED",
        };
        self.events
            .push((plural.to_owned(), json!({"type": type_, "object": object})));
        object
    }

    fn write(
        &mut self,
        method: &str,
        mut key: [String; 3],
        is_status: bool,
        body: Value,
    ) -> (u16, Value) {
        if method == "POST" {
            key[2] = name(&body).to_owned();
        }
        let now = format!("{:.0}", jiff::Timestamp::now());
        let mut object = match (method, self.objects.get(&key).cloned()) {
            ("POST", _) if !body["metadata"].is_object() => return failure(400, "BadRequest"),
            ("POST", Some(_)) => return failure(409, "AlreadyExists"),
            ("POST", None) => {
                let namespace = Some(&key[1]).filter(|namespace| !namespace.is_empty());
                let metadata = json!({
                    "uid": format!("old-{:x}", fastrand::u64(..)),
                    "creationTimestamp": now,
                    "namespace": namespace,
                });
                return (
                    201,
                    self.put(&key[0], merged(body, json!({"metadata": metadata})), true),
                );
            }
            (_, None) => return failure(404, "NotFound"),
            ("DELETE", Some(old))
                if ![&Value::Null, &old["metadata"]["uid"]]
                    .contains(&&body["preconditions"]["uid"]) =>
            {
                return failure(409, "Conflict");
            }
            ("DELETE", Some(old)) => merged(old, json!({"metadata": {"deletionTimestamp": now}})),
            (_, Some(mut old)) => {
                let mut new = if method == "PUT" {
                    body
                } else {
                    merged(old.clone(), body)
                };
                std::mem::swap(&mut old["status"], &mut new["status"]);
                if is_status { old } else { new }
            }
        };
        object
            .as_object_mut()
            .unwrap()
            .retain(|_, field| !field.is_null());
        let exists = !is_deleting(&object) || !items(&object["metadata"]["finalizers"]).is_empty();
        (200, self.put(&key[0], object, exists))
    }
}

fn failure(code: u16, reason: &str) -> (u16, Value) {
    (
        code,
        json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": code,
            "reason": reason,
            "message": reason,
        }),
    )
}

impl OldServer {
    /// Starts the server behind a real APIService, until the test ends. Unless `openapi` is null,
    /// it is served at `/openapi/v2`. There is no `/openapi/v3`.
    pub async fn start(site: &Site, discovery: Value, openapi: Value) -> Self {
        let server = Self {
            store: watch::Sender::default(),
            discovery: Arc::new(discovery),
            openapi: Arc::new(openapi),
        };
        let (tls, _) = self_signed_tls();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let serving = server.clone();
        tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let tls = tls.clone();
                let server = serving.clone();
                let service =
                    hyper::service::service_fn(move |request| server.clone().answer(request));
                connections.spawn(async move {
                    let stream = TokioIo::new(tls.accept(stream).await.ok()?);
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(stream, service)
                        .await
                        .ok()
                });
            }
        });

        register(site, text(&server.discovery["groupVersion"]), port).await;
        server
    }

    pub fn api_service(&self) -> String {
        let (group, version) = text(&self.discovery["groupVersion"])
            .split_once('/')
            .unwrap();
        format!("{version}.{group}")
    }

    /// Stores an object directly, without going through the API server.
    pub fn insert(&self, kind: Kind, object: Value) -> Value {
        let namespace = kind.is_namespaced.then_some("default");
        let uid = format!("old-{}", name(&object));
        let metadata = json!({"namespace": namespace, "uid": uid, "creationTimestamp": LONG_AGO});
        let mut object = merged(
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}),
            object,
        );
        self.store
            .send_modify(|store| object = store.put(&kind.plural(), object.take(), true));
        object
    }

    pub fn objects(&self) -> Vec<Value> {
        self.store.borrow().objects.values().cloned().collect()
    }

    async fn answer(
        self,
        request: http::Request<Incoming>,
    ) -> Result<http::Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let body = body
            .collect()
            .await
            .map(|body| serde_json::from_slice(&body.to_bytes()).unwrap_or_default())
            .unwrap_or_default();
        let query: BTreeMap<&str, &str> = head
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .collect();
        let respond = |code: u16, body| {
            Ok(http::Response::builder()
                .status(code)
                .header("content-type", "application/json")
                .body(body)
                .unwrap())
        };

        let path = head
            .uri
            .path()
            .strip_prefix(&format!("/apis/{}", text(&self.discovery["groupVersion"])));
        let segments: Vec<_> = path.unwrap_or_default().split('/').skip(1).collect();
        let (namespace, rest) = match segments[..] {
            ["namespaces", namespace, ref rest @ ..] => (namespace, rest),
            ref rest => ("", rest),
        };
        let key = [
            rest.first().unwrap_or(&""),
            &namespace,
            rest.get(1).unwrap_or(&""),
        ]
        .map(|part| (*part).to_owned());
        let (code, answer) = match (head.method.as_str(), rest.len()) {
            _ if self.store.borrow().is_down => failure(503, "ServiceUnavailable"),
            _ if head.uri.path() == "/openapi/v2" && !self.openapi.is_null() => {
                (200, Value::clone(&self.openapi))
            }
            _ if path.is_none() => failure(404, "NotFound"),
            (_, 0) => (200, Value::clone(&self.discovery)),
            ("GET", 1) if query.contains_key("watch") => {
                return respond(
                    200,
                    self.watch(
                        key,
                        query
                            .get("resourceVersion")
                            .and_then(|version| version.parse().ok())
                            .unwrap_or(0),
                    ),
                );
            }
            ("GET", 1) => (200, self.list(&key)),
            ("GET", _) => self
                .store
                .borrow()
                .objects
                .get(&key)
                .map_or(failure(404, "NotFound"), |object| (200, object.clone())),
            _ if head
                .headers
                .get("content-type")
                .is_some_and(|content_type| {
                    content_type == "application/strategic-merge-patch+json"
                }) =>
            {
                failure(415, "UnsupportedMediaType")
            }
            (method, _) => {
                self.store
                    .send_modify(|store| store.writes.push(format!("{method} {}", head.uri)));
                self.store
                    .subscribe()
                    .wait_for(|store| !store.is_stalled)
                    .await
                    .unwrap();
                let mut reply = failure(500, "InternalError");
                self.store.send_modify(|store| {
                    reply = store.write(method, key, rest.get(2) == Some(&"status"), body)
                });
                reply
            }
        };
        respond(
            code,
            Full::new(Bytes::from(answer.to_string())).boxed_unsync(),
        )
    }

    fn list(&self, [plural, namespace, _]: &[String; 3]) -> Value {
        let store = self.store.borrow();
        let kind = &items(&self.discovery["resources"])
            .iter()
            .find(|resource| resource["name"] == **plural)
            .unwrap_or(&Value::Null)["kind"];
        let listed = store
            .objects
            .iter()
            .filter(|(key, _)| key[0] == *plural && (namespace.is_empty() || key[1] == *namespace));
        let without_kind = json!({"apiVersion": null, "kind": null});
        let listed: Vec<_> = listed
            .map(|(_, object)| merged(object.clone(), without_kind.clone()))
            .collect();
        json!({
            "apiVersion": self.discovery["groupVersion"],
            "kind": format!("{}List", text(kind)),
            "metadata": {"resourceVersion": store.events.len().to_string()},
            "items": listed,
        })
    }

    fn watch(&self, [plural, ..]: [String; 3], from: usize) -> Body {
        let restarts = self.store.borrow().restarts;
        let events = stream::unfold(
            (self.store.subscribe(), from),
            move |(mut store, next)| async move {
                let has_news =
                    |store: &Store| store.events.len() > next || store.restarts != restarts;
                let event = store
                    .wait_for(has_news)
                    .await
                    .ok()?
                    .events
                    .get(next)?
                    .clone();
                Some((event, (store, next + 1)))
            },
        );
        let lines = events.filter_map(move |(of, event)| {
            std::future::ready((of == plural).then(|| format!("{event}\n")))
        });
        StreamBody::new(lines.map(|line| Ok(Frame::data(Bytes::from(line))))).boxed_unsync()
    }
}
