//! A running server for the kind Note, and reviews to send it.

use crate::{
    Operator, Registration,
    certificates::{ServingCertificate, crypto},
    metrics::Metrics,
    webhook::{
        Routes, Server,
        limits::{LIMITS, Limits},
        memory::MemoryBudget,
    },
};
use http::{Request, Response};
use kube::client::Body;
use rustls::{RootCertStore, pki_types::PrivateKeyDer, sign::CertifiedKey};
use serde_json::{Value, json};
use slipway_core::{Conversion, Fault, Faults, Kind, Path};
use std::{io, net::SocketAddr, sync::Arc, time::Duration};
use tokio::{
    net::TcpSocket,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

mod v1 {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v1", kind = "Note", namespaced)]
    pub(super) struct NoteSpec {
        words: Option<String>,
    }
}

mod v2 {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v2", kind = "Note", namespaced)]
    pub(super) struct NoteSpec {
        pub(super) text: Option<String>,
    }
}

pub(super) const MUTATE: &str = "/mutate/notes.example.com";
pub(super) const VALIDATE: &str = "/validate/notes.example.com";
pub(super) const CONVERT: &str = "/convert/notes.example.com";

/// Sockets and HTTP/2 windows hold this much, so that a reply of [`LARGE`] bytes cannot be written
/// until it is read.
pub(super) const BUFFER_BYTES: u32 = 64 * 1024;
pub(super) const LARGE: usize = 3_000_000;

pub(super) const SHORT: Duration = Duration::from_millis(200);
const NEVER: Duration = Duration::from_secs(3600);

/// Limits under which nothing times out. A test shortens the one timeout that it is about.
pub(super) const NO_TIMEOUTS: Limits = Limits {
    handshake: NEVER,
    headers: NEVER,
    body: NEVER,
    reply: NEVER,
    idle: NEVER,
    drain: NEVER,
    ..LIMITS
};

pub(super) struct Rig {
    pub(super) address: SocketAddr,
    pub(super) roots: RootCertStore,
    pub(super) draining: CancellationToken,
    pub(super) stop: CancellationToken,
    pub(super) serving: JoinHandle<()>,
    memory: Arc<MemoryBudget>,
}

impl Rig {
    /// Starts a server that has no API server to ask.
    pub(super) fn start(limits: Limits) -> Self {
        let unreachable = tower::service_fn(|_: Request<Body>| async {
            Err::<Response<Body>, _>(io::Error::other("there is no API server"))
        });
        Self::start_with(limits, &kube::Client::new(unreachable, "default"))
    }

    pub(super) fn start_with(limits: Limits, api_server: &kube::Client) -> Self {
        let (certificate, roots) = self_signed();

        let socket = TcpSocket::new_v4().unwrap();
        socket.set_send_buffer_size(BUFFER_BYTES).unwrap();
        socket.set_recv_buffer_size(BUFFER_BYTES).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();

        let stop = CancellationToken::new();
        let operator = Operator::new("notes").register(Registration::new(kind()));
        let metrics = Arc::new(Metrics::new(operator.metric_prefix()));
        let routes = Routes::with_limits(limits, &operator, api_server, metrics);
        let memory = routes.memory.clone();
        let server = Server::new(certificate, routes).unwrap();
        let draining = server.draining.clone();
        let serving = tokio::spawn(server.serve(socket.listen(128).unwrap(), stop.clone()));
        Self {
            address,
            roots,
            draining,
            stop,
            serving,
            memory,
        }
    }

    pub(super) fn memory_used(&self) -> usize {
        *self.memory.used.lock()
    }

    pub(super) async fn await_memory(&self, bytes: usize) {
        until(async || self.memory_used() == bytes).await;
    }
}

/// A certificate for loopback, and roots that trust it.
fn self_signed() -> (Arc<ServingCertificate>, RootCertStore) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
    let chain = vec![issued.cert.der().clone()];
    let certificate = Arc::new(ServingCertificate::default());
    certificate.set(CertifiedKey::from_der(chain, key, &crypto()).unwrap());

    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone()).unwrap();
    (certificate, roots)
}

fn kind() -> Kind {
    Kind::stored_as::<v2::Note>()
        .defaulter(default_note)
        .validator(validate_note)
        .also_serves::<v1::Note>(Conversion::new().moved("spec.words", "spec.text"))
        .build()
}

fn default_note(note: &mut v2::Note, _stored: Option<&v2::Note>) {
    note.spec.text.get_or_insert("blank".to_owned());
}

fn validate_note(note: &v2::Note, faults: &mut Faults) {
    match note.spec.text.as_deref() {
        Some("rude") => faults.refuse(Fault::forbidden(Path::new("spec.text"), "must be polite")),
        Some("panic") => panic!("a deliberate panic"),
        _ => {}
    }
}

/// A Note at v1, which is not the stored version.
pub(super) fn note(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": "a"}, "spec": spec})
}

/// An AdmissionReview for the creation of `object`.
pub(super) fn admission(object: Value) -> String {
    let request = json!({"uid": "u", "operation": "CREATE", "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

/// A ConversionReview of one object, to the API version `to`.
pub(super) fn conversion(object: Value, to: &str) -> String {
    list_conversion(&[object], to)
}

pub(super) fn list_conversion(objects: &[Value], to: &str) -> String {
    let request = json!({"uid": "u", "desiredAPIVersion": to, "objects": objects});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request})
        .to_string()
}

/// A conversion whose review and reply are both a little over `bytes` long.
pub(super) fn conversion_of(bytes: usize) -> String {
    conversion(note(json!({"words": "PAD"})), "example.com/v2").replace("PAD", &"x".repeat(bytes))
}

/// Turns a hang into a failure.
pub(super) async fn in_time<T>(future: impl IntoFuture<Output = T>) -> T {
    timeout(Duration::from_secs(60), future)
        .await
        .expect("gave up waiting")
}

/// Polls until a condition holds.
pub(super) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    in_time(async {
        while !holds().await {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}
