//! The migration's lock, and its way past admission.

use super::{
    client::PROTOCOLS,
    rig::{MUTATE, NO_TIMEOUTS, Rig, VALIDATE, admission, note, until},
};
use crate::migration::{MIGRATION_ANNOTATION, MIGRATION_LOCK_PATH, MIGRATION_USER};
use http::{Request, Response, StatusCode};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{convert::Infallible, sync::Arc};

/// What the API server answers when the CRD is read.
#[derive(Clone, Copy)]
enum Crd {
    Migrating,
    Plain,
    Missing,
    Forbidden,
}

struct ApiServer {
    crd: Crd,
    reads: usize,
}

impl ApiServer {
    fn respond(&mut self, request: &Request<Body>) -> Response<Body> {
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/notes.example.com";
        assert_eq!(request.uri().path(), path);
        let accept = request.headers()["accept"].to_str().unwrap();
        assert!(accept.contains("PartialObjectMetadata"), "{accept}");
        self.reads += 1;

        let (status, body) = match self.crd {
            Crd::Migrating => crd_with(json!({MIGRATION_ANNOTATION: "under way"})),
            Crd::Plain => crd_with(json!({})),
            Crd::Missing => failure(StatusCode::NOT_FOUND, "NotFound"),
            Crd::Forbidden => failure(StatusCode::FORBIDDEN, "Forbidden"),
        };
        let body = Body::from(body.to_string().into_bytes());
        Response::builder().status(status).body(body).unwrap()
    }
}

fn crd_with(annotations: Value) -> (StatusCode, Value) {
    let crd = json!({"metadata": {"annotations": annotations}});
    (StatusCode::OK, crd)
}

fn failure(code: StatusCode, reason: &str) -> (StatusCode, Value) {
    let status = json!({
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": "the server says no",
    });
    (code, status)
}

fn start(crd: Crd) -> (Rig, Arc<Mutex<ApiServer>>) {
    let server = Arc::new(Mutex::new(ApiServer { crd, reads: 0 }));
    let shared = server.clone();
    let service = tower::service_fn(move |request| {
        let response = shared.lock().respond(&request);
        async { Ok::<_, Infallible>(response) }
    });
    let rig = Rig::start_with(NO_TIMEOUTS, &kube::Client::new(service, "default"));
    (rig, server)
}

/// The webhook's response when `user` creates a Note with this spec.
async fn create(rig: &Rig, path: &str, user: &str, spec: Value) -> Value {
    let mut review: Value = serde_json::from_str(&admission(note(spec))).unwrap();
    review["request"]["userInfo"] = json!({"username": user});
    let mut client = rig.client(PROTOCOLS[1]).await;
    client.post(path, review.to_string()).await.response()
}

/// A spec that the validator refuses.
fn rude() -> Value {
    json!({"words": "rude"})
}

#[tokio::test]
async fn a_running_migration_gets_no_defaults_and_no_refusals() {
    let (rig, _server) = start(Crd::Migrating);
    let unchanged = json!({"uid": "u", "allowed": true});
    let response = create(&rig, MUTATE, MIGRATION_USER, json!({})).await;
    assert_eq!(response, unchanged);
    let response = create(&rig, VALIDATE, MIGRATION_USER, rude()).await;
    assert_eq!(response, unchanged);
}

#[tokio::test]
async fn outside_a_migration_its_user_goes_through_admission() {
    for crd in [Crd::Plain, Crd::Missing] {
        let (rig, _server) = start(crd);
        let response = create(&rig, MUTATE, MIGRATION_USER, json!({})).await;
        assert_eq!(response["patchType"], "JSONPatch");
        let response = create(&rig, VALIDATE, MIGRATION_USER, rude()).await;
        assert_eq!(response["status"]["code"], 422);
    }
}

#[tokio::test]
async fn nobody_else_bypasses_admission_or_causes_a_read() {
    let (rig, server) = start(Crd::Migrating);
    let similar_user = format!("{MIGRATION_USER}-2");
    let response = create(&rig, VALIDATE, &similar_user, rude()).await;
    assert_eq!(response["status"]["code"], 422);

    let spec = json!({"words": "rude", "userInfo": {"username": MIGRATION_USER}});
    let response = create(&rig, VALIDATE, "alice", spec).await;
    assert_eq!(response["status"]["code"], 422);
    assert_eq!(server.lock().reads, 0);
}

#[tokio::test]
async fn the_bypass_begins_at_once_and_ends_soon_after_the_migration() {
    let (rig, server) = start(Crd::Plain);
    let response = create(&rig, VALIDATE, MIGRATION_USER, rude()).await;
    assert_eq!(response["allowed"], false);

    server.lock().crd = Crd::Migrating;
    let writes = 20;
    for _ in 0..writes {
        let response = create(&rig, VALIDATE, MIGRATION_USER, rude()).await;
        assert_eq!(response["allowed"], true);
    }
    assert!(server.lock().reads < writes, "each write read the CRD");

    server.lock().crd = Crd::Plain;
    until(async || create(&rig, VALIDATE, MIGRATION_USER, rude()).await["allowed"] == false).await;
}

#[tokio::test]
async fn a_crd_that_cannot_be_read_refuses_even_a_valid_write() {
    let (rig, _server) = start(Crd::Forbidden);
    for path in [MUTATE, VALIDATE] {
        let response = create(&rig, path, MIGRATION_USER, json!({})).await;
        assert_eq!(response["allowed"], false);
        assert_eq!(response["status"]["code"], 503);
        assert_eq!(
            response["status"]["message"],
            "cannot read the CRD notes.example.com to tell whether a migration is running, so try \
             again: the server says no"
        );
    }
}

#[tokio::test]
async fn only_the_migration_passes_the_lock() {
    let rig = Rig::start(NO_TIMEOUTS);
    let response = create(&rig, MIGRATION_LOCK_PATH, MIGRATION_USER, rude()).await;
    assert_eq!(response["allowed"], true);

    let response = create(&rig, MIGRATION_LOCK_PATH, "alice", json!({})).await;
    assert_eq!(response["allowed"], false);
    assert_eq!(response["status"]["code"], 429);
    assert_eq!(response["status"]["details"]["retryAfterSeconds"], 1);

    let mut client = rig.client(PROTOCOLS[1]).await;
    let answer = client.post(MIGRATION_LOCK_PATH, "{}").await;
    answer.says(400, "malformed review");
}
