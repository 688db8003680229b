//! Events, which `kubectl describe` shows beside an object.
//!
//! kube-runtime's `Recorder` is not used. It needs `events.k8s.io/v1`, which came with Kubernetes
//! 1.19, and it folds events with the same reason into one even if their messages differ.

use super::writer::Writer;
use crate::{
    cache::{Cache, Cached},
    messages::describe,
};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, PostParams},
    runtime::events::EventType,
};
use std::time::Duration;
use tokio::time::timeout;
use tracing::{info, warn};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Leaves room for a timestamp within the 253 characters that a name may have.
const MAX_NAME_PREFIX_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1024;

impl Writer {
    /// Records an Event about `object`, and logs it.
    ///
    /// Repeats are not merged, so call it when something changes and not on every reconcile. A
    /// failure is only logged. It writes the core `v1` kind, which every server has.
    pub async fn event<K: Cached>(
        &self,
        cache: &Cache<K>,
        object: &K,
        type_: EventType,
        reason: &str,
        message: &str,
    ) {
        info!(reason, detail = message, "event");

        let now = Timestamp::now();
        let type_name = match type_ {
            EventType::Normal => "Normal",
            EventType::Warning => "Warning",
        };
        let event = Event {
            metadata: ObjectMeta {
                name: Some(event_name(&object.name_any(), now)),
                ..ObjectMeta::default()
            },
            involved_object: object.object_ref(&()),
            type_: Some(type_name.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(message.chars().take(MAX_MESSAGE_CHARS).collect()),
            source: Some(EventSource {
                component: Some(self.field_manager.to_string()),
                host: None,
            }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        };

        let namespace = object.meta().namespace.as_deref().unwrap_or("default");
        let events = Api::namespaced(cache.client().clone(), namespace);
        match timeout(TIMEOUT, events.create(&PostParams::default(), &event)).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => warn!(error = describe(&error), "could not record the event"),
            Err(_) => warn!("could not record the event in time"),
        }
    }
}

fn event_name(object_name: &str, now: Timestamp) -> String {
    let prefix: String = object_name.chars().take(MAX_NAME_PREFIX_CHARS).collect();
    // The cut may leave a dot or a dash at the end, where a name may not have one.
    let prefix = prefix.trim_end_matches(['.', '-']);
    format!("{prefix}.{:x}", now.as_nanosecond())
}
