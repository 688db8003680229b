//! The runner with a real cache and queue, and an API server that the test plays.

use super::*;
use crate::{
    control::{ReconcileError, Writer},
    leader::LeaseDeadline,
    metrics::Metrics,
};
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Client, ResourceExt, client::Body};
use parking_lot::Mutex;
use serde_json::json;
use std::{convert::Infallible, time::Duration};
use tokio::{sync::Semaphore, time::sleep};
use tokio_util::sync::CancellationToken;

/// Takes its hints from each object's name. A reconcile ends when the test gives it a permit.
#[derive(Clone)]
struct Recorder {
    started: Arc<Mutex<Vec<String>>>,
    may_end: Arc<Semaphore>,
}

impl Controller for Recorder {
    type Object = ConfigMap;

    async fn reconcile(&self, object: Arc<ConfigMap>, _: &Writer) -> Result<Next, ReconcileError> {
        self.started.lock().push(object.name_any());
        self.may_end.acquire().await?.forget();
        Ok(Next::ON_CHANGE)
    }

    fn group(&self, object: &ConfigMap) -> Option<String> {
        let is_grouped = object.name_any().contains("grouped");
        is_grouped.then(|| "the group".to_owned())
    }

    fn bulkhead(&self, object: &ConfigMap) -> Option<Bulkhead> {
        let name = object.name_any();
        let (service, _) = name.split_once("-service")?;
        Some(Bulkhead {
            name: service.to_owned(),
            workers: 10,
        })
    }

    fn is_bulk(&self, object: &ConfigMap) -> bool {
        object.name_any().starts_with("bulk")
    }

    fn is_urgent(&self, new: &ConfigMap) -> bool {
        new.name_any().starts_with("urgent")
    }
}

/// A server whose list is empty, and whose watch sends `events`.
fn server(events: mpsc::UnboundedReceiver<String>) -> Client {
    let mut events = Some(events);
    let service = tower::service_fn(move |request: Request<Body>| {
        let body = if request.uri().to_string().contains("watch=true") {
            let lines = events.take().unwrap();
            let frames = lines.map(|line| Ok(Frame::data(Bytes::from(line))));
            StreamBody::new(frames).boxed_unsync()
        } else {
            let list = json!({"metadata": {"resourceVersion": "1"}, "items": []});
            Full::from(list.to_string()).boxed_unsync()
        };
        async { Ok::<_, Infallible>(Response::new(body)) }
    });
    Client::new(service, "default")
}

struct Fixture {
    recorder: Recorder,
    context: Context,
    events: mpsc::UnboundedSender<String>,
}

impl Fixture {
    async fn start() -> Self {
        let (events, receiver) = mpsc::unbounded();
        let context = Context::new(
            server(receiver),
            LeaseDeadline::default(),
            "test".to_owned(),
            None,
            Arc::new(Metrics::new("test".to_owned())),
            CancellationToken::new(),
        );
        let recorder = Recorder {
            started: Arc::default(),
            may_end: Arc::new(Semaphore::new(0)),
        };

        let runner = prepare(recorder.clone(), "test".to_owned(), &context);
        context.caches_synced().await;
        tokio::spawn(runner);
        let fixture = Self {
            recorder,
            context,
            events,
        };
        assert!(fixture.newly_started().await.is_empty());
        fixture
    }

    fn create(&self, prefix: &str, count: usize) {
        for number in 0..count {
            self.send("ADDED", &format!("{prefix}{number}"), 2);
        }
    }

    fn send(&self, type_: &str, name: &str, version: u32) {
        let metadata = json!({"name": name, "resourceVersion": version.to_string()});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let event = json!({"type": type_, "object": object});
        self.events.unbounded_send(format!("{event}\n")).unwrap();
    }

    fn end_one(&self) {
        self.recorder.may_end.add_permits(1);
    }

    /// The reconciles that have begun since the last call.
    async fn newly_started(&self) -> Vec<String> {
        // The clock is paused, so this returns once every other task is idle.
        sleep(Duration::from_millis(10)).await;
        std::mem::take(&mut *self.recorder.started.lock())
    }
}

#[tokio::test(start_paused = true)]
async fn bulk_work_leaves_workers_for_small_work() {
    let fixture = Fixture::start().await;
    fixture.create("bulk", WORKERS + 1);
    assert_eq!(fixture.newly_started().await, ["bulk0", "bulk1", "bulk2"]);

    fixture.create("small", 1);
    assert_eq!(fixture.newly_started().await, ["small0"]);

    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["bulk3"]);
}

#[tokio::test(start_paused = true)]
async fn services_that_hang_hold_only_their_own_workers() {
    let fixture = Fixture::start().await;
    fixture.create("one-service", 13);
    fixture.create("other-service", 100);
    assert_eq!(fixture.newly_started().await.len(), 20);

    fixture.create("small", WORKERS);
    assert_eq!(fixture.newly_started().await.len(), WORKERS);

    // An object that is deleted while it waits passes its turn on.
    fixture.send("DELETED", "one-service10", 3);
    assert!(fixture.newly_started().await.is_empty());
    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["one-service11"]);
}

#[tokio::test(start_paused = true)]
async fn an_urgent_object_starts_while_every_worker_is_busy() {
    let fixture = Fixture::start().await;
    fixture.create("slow", 100);
    assert_eq!(fixture.newly_started().await.len(), WORKERS);

    fixture.create("urgent", SPARE_WORKERS + 1);
    let started = fixture.newly_started().await;
    assert_eq!(started, ["urgent0", "urgent1", "urgent2", "urgent3"]);

    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["urgent4"]);
}

#[tokio::test(start_paused = true)]
async fn a_group_takes_turns_and_holds_one_worker() {
    let fixture = Fixture::start().await;
    fixture.create("grouped", WORKERS + 1);
    fixture.create("other", 1);
    assert_eq!(fixture.newly_started().await, ["grouped0", "other0"]);

    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["grouped1"]);
}

#[tokio::test(start_paused = true)]
async fn a_higher_priority_does_not_take_every_turn_of_its_group() {
    let fixture = Fixture::start().await;
    fixture.create("grouped", 1);
    fixture.create("bulk-grouped", 1);
    assert_eq!(fixture.newly_started().await, ["grouped0"]);

    fixture.send("MODIFIED", "grouped0", 3);
    assert!(fixture.newly_started().await.is_empty());
    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["bulk-grouped0"]);
    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["grouped0"]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_object_gives_up_its_turn() {
    let fixture = Fixture::start().await;
    fixture.create("grouped", 3);
    assert_eq!(fixture.newly_started().await, ["grouped0"]);

    fixture.send("DELETED", "grouped1", 3);
    assert!(fixture.newly_started().await.is_empty());
    fixture.end_one();
    assert_eq!(fixture.newly_started().await, ["grouped2"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_during_a_pause() {
    let fixture = Fixture::start().await;
    fixture.context.is_paused.send_replace(true);
    fixture.create("urgent", 1);
    assert!(fixture.newly_started().await.is_empty());

    fixture.context.is_paused.send_replace(false);
    assert_eq!(fixture.newly_started().await, ["urgent0"]);
}
