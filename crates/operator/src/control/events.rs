//! Events, which `kubectl describe` shows beside an object.

use super::Writer;
use crate::{Cache, Cached, describe};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use std::time::Duration;
use tracing::{info, warn};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Whether an event calls for attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// Things are going as they should.
    Normal,
    /// Something is wrong.
    Warning,
}

impl Writer {
    /// Records and logs an event. Repeats are not merged, so call it on a change. A failure is only logged.
    ///
    /// It writes the core `v1` kind, which every server has.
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
        let name: String = object.name_any().chars().take(200).collect();
        let name = format!(
            "{}.{:x}",
            name.trim_end_matches(['.', '-']),
            now.as_nanosecond()
        );
        let event = Event {
            metadata: ObjectMeta {
                name: Some(name),
                ..ObjectMeta::default()
            },
            involved_object: object.object_ref(&()),
            type_: Some(format!("{type_:?}")),
            reason: Some(reason.to_owned()),
            message: Some(message.chars().take(1024).collect()),
            source: Some(EventSource {
                component: Some(self.field_manager.to_string()),
                host: None,
            }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        };
        let api = Api::namespaced(
            cache.client().clone(),
            object.meta().namespace.as_deref().unwrap_or("default"),
        );
        match tokio::time::timeout(TIMEOUT, api.create(&PostParams::default(), &event)).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => warn!(error = describe(&error), "could not record the event"),
            Err(_) => warn!("could not record the event in time"),
        }
    }
}
