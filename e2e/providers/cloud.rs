//! A provider that knows the protocol only as JSON, and misbehaves on request.

use crate::harness::*;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Instant,
};
use tokio::net::TcpListener;

pub const TOKEN: &str = "the-managers-token";

/// What to do in place of answering a call properly.
#[derive(Clone)]
pub enum Trick {
    Hang,
    /// Does the work, and then closes the connection.
    LoseReply,
    Reply(u16, String),
    RetryAfter(u64),
}

#[derive(Clone)]
pub struct Call {
    /// Such as `machines/find`.
    pub name: String,
    pub request: Value,
    pub at: Instant,
}

/// Picks the trick for a call, given its name and its request.
type Tricks = Box<dyn FnMut(&str, &Value) -> Option<Trick> + Send>;

#[derive(Clone)]
pub struct Cloud {
    /// The Provider's name, which is also the scheme of its IDs and its kind of config.
    pub name: String,
    pub url: String,
    pub certificate: String,
    state: Arc<Mutex<State>>,
}

struct State {
    calls: Vec<Call>,
    /// Each server's ID, by its Machine's name.
    servers: BTreeMap<String, String>,
    has_infrastructure: bool,
    tricks: Tricks,
}

impl Cloud {
    pub async fn start() -> Self {
        let (tls, certificate) = self_signed_tls();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cloud = Self {
            name: format!("cloud-{:08x}", fastrand::u32(..)),
            url: format!("https://{}", listener.local_addr().unwrap()),
            certificate,
            state: Arc::new(Mutex::new(State {
                calls: Vec::new(),
                servers: BTreeMap::new(),
                has_infrastructure: false,
                tricks: Box::new(|_, _| None),
            })),
        };

        let server = cloud.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = tls.accept(stream);
                let server = server.clone();
                tokio::spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let service = service_fn(|request| server.clone().serve(request));
                    http1::Builder::new()
                        .serve_connection(stream, service)
                        .await
                        .ok()
                });
            }
        });
        cloud
    }

    /// Starts one, registers it with `spec` added to the usual fields, and waits until it is ready.
    pub async fn registered(space: &Space<'_>, spec: Value) -> Self {
        let cloud = Self::start().await;
        cloud.register(space, spec).await;
        space.await_ready(PROVIDER, &cloud.name).await;
        cloud
    }

    pub async fn register(&self, space: &Space<'_>, spec: Value) {
        let usual = json!({
            "url": self.url,
            "providerIDPrefix": format!("{}://", self.name),
            "machines": [{"kind": self.name}],
            "clusters": [{"kind": self.name}],
        });
        // The line break is what `echo` leaves in a file.
        let token = format!("{TOKEN}\n");
        space
            .register(&self.name, &token, &self.certificate, merged(usual, spec))
            .await;
    }

    /// The spec of a Machine or a Cluster for this provider, with `fields` added to the config.
    pub fn spec(&self, fields: Value) -> Value {
        json!({"provider": {"config": merged(json!({"kind": self.name}), fields)}})
    }

    pub fn machine(&self, name: &str) -> Value {
        object(MACHINE, name, self.spec(json!({})))
    }

    pub fn play(&self, tricks: impl FnMut(&str, &Value) -> Option<Trick> + Send + 'static) {
        self.state.lock().unwrap().tricks = Box::new(tricks);
    }

    /// Plays this trick on every call of this name, and none on others.
    pub fn on(&self, call: &'static str, trick: Trick) {
        self.play(move |name, _| (name == call).then(|| trick.clone()));
    }

    pub fn behave(&self) {
        self.play(|_, _| None);
    }

    /// The calls so far whose names start with this.
    pub fn calls(&self, prefix: &str) -> Vec<Call> {
        let mut calls = self.state.lock().unwrap().calls.clone();
        calls.retain(|call| call.name.starts_with(prefix));
        calls
    }

    pub async fn await_calls(&self, prefix: &str, count: usize) -> Vec<Call> {
        let counted = async || self.calls(prefix).len();
        until(&format!("{count} calls of {prefix}"), counted, |seen| {
            *seen >= count
        })
        .await;
        self.calls(prefix)
    }

    pub fn servers(&self) -> BTreeMap<String, String> {
        self.state.lock().unwrap().servers.clone()
    }

    async fn serve(
        self,
        request: http::Request<Incoming>,
    ) -> Result<http::Response<Full<Bytes>>, &'static str> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(|_| "cut short")?.to_bytes();
        let request: Value = serde_json::from_slice(&body).unwrap_or_default();
        let name = head
            .uri
            .path()
            .trim_start_matches("/v1")
            .trim_start_matches('/');

        let response = http::Response::builder();
        let respond = |response: http::response::Builder, body: String| {
            Ok(response.body(body.into()).unwrap())
        };
        if head
            .headers
            .get("authorization")
            .is_none_or(|sent| *sent != format!("Bearer {TOKEN}"))
        {
            return respond(response.status(401), String::new());
        }
        match self.record(name, &request) {
            Some(Trick::Hang) => std::future::pending().await,
            Some(Trick::LoseReply) => {
                self.answer(name, &request);
                Err("the reply is lost")
            }
            Some(Trick::Reply(status, body)) => respond(response.status(status), body),
            Some(Trick::RetryAfter(seconds)) => respond(
                response.status(429).header("retry-after", seconds),
                String::new(),
            ),
            None => match self.answer(name, &request) {
                Some(reply) => respond(response, reply.to_string()),
                None => respond(response.status(501), String::new()),
            },
        }
    }

    fn record(&self, name: &str, request: &Value) -> Option<Trick> {
        let mut state = self.state.lock().unwrap();
        state.calls.push(Call {
            name: name.to_owned(),
            request: request.clone(),
            at: Instant::now(),
        });
        (state.tricks)(name, request)
    }

    /// `None` for a call that it does not have.
    fn answer(&self, call: &str, request: &Value) -> Option<Value> {
        let mut state = self.state.lock().unwrap();
        let machine = name(&request["machine"]).to_owned();
        let built = json!({"endpoints": [{"host": request["config"]["host"], "port": 443}]});
        Some(match call {
            "info" => json!({"versions": ["v1"], "kinds": [self.name]}),
            "machines/find" => match state.servers.get(&machine) {
                Some(id) => json!({"result": "Found", "server": {"providerID": id}}),
                None => json!({"result": "NotFound"}),
            },
            "machines/create" => {
                let id = format!("{}://{}", self.name, text(&request["idempotencyKey"]));
                state.servers.insert(machine, id.clone());
                json!({"result": "Done", "server": {"providerID": id}})
            }
            "machines/finish" => json!({"result": "Done", "server": request["server"]}),
            "machines/delete" => {
                state.servers.remove(&machine);
                json!({"result": "Done"})
            }
            "clusters/find" if !state.has_infrastructure => json!({"result": "NotFound"}),
            "clusters/find" => json!({"result": "Found", "infrastructure": {}}),
            "clusters/create" | "clusters/finish" => {
                state.has_infrastructure = true;
                json!({"result": "Done", "infrastructure": built})
            }
            "clusters/delete" => {
                state.has_infrastructure = false;
                json!({"result": "Done"})
            }
            _ => return None,
        })
    }
}

/// A reply with the status 200.
pub fn says(reply: Value) -> Trick {
    Trick::Reply(200, reply.to_string())
}
