//! Keeps the source's objects current by watching the old server.
//!
//! A watch stays with the old server when the APIService is switched. So it is the only way to
//! learn of a write that was already on its way there. That is also why this is not a kube-runtime
//! reflector: one that reconnected would reach the CRDs, and miss such a write without an error.

use crate::{
    api::Api,
    difference,
    error::{Error, WatchError, summarize},
    object::{Key, managed_fields, text, without_metadata},
    objects::Objects,
};
use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt};
use serde_json::Value;
use slipway_apply::{Resource, escaped};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    time::Duration,
};
use tokio::{sync::mpsc, task::JoinSet, time::timeout};

/// The metadata that changes with any write, and so does not tell what was written.
const BOOKKEEPING: [&str; 3] = ["resourceVersion", "generation", "managedFields"];

/// One write to the source.
struct Event {
    object: Value,
    is_deleted: bool,
}

/// The writes to one object, for telling the admin why the source is not quiet.
#[derive(Default)]
struct Writes {
    count: usize,
    /// The paths that changed, or `created` or `deleted`.
    changes: BTreeSet<String>,
}

/// The source's objects, and the watches that report writes to them.
pub(super) struct SourceWatch {
    objects: Objects,
    events: mpsc::UnboundedReceiver<Result<Event, WatchError>>,
    writes: BTreeMap<Key, Writes>,
    field_managers: BTreeSet<String>,
    /// Dropping this ends the watches.
    _tasks: JoinSet<()>,
}

impl SourceWatch {
    /// Lists each kind, and watches it from there.
    pub(super) async fn start(api: &Api, kinds: &[Resource]) -> Result<Self, Error> {
        let (sender, events) = mpsc::unbounded_channel();
        let mut objects = Objects::default();
        let mut tasks = JoinSet::new();
        for kind in kinds {
            let version = api.list(kind, |object| objects.insert(&object)).await?;
            let stream = open_watch(api, kind, &version).await?;
            tasks.spawn(forward_events(kind.clone(), stream, sender.clone()));
        }
        Ok(Self {
            objects,
            events,
            writes: BTreeMap::new(),
            field_managers: BTreeSet::new(),
            _tasks: tasks,
        })
    }

    /// The objects as of the last call to [`receive_writes`](Self::receive_writes).
    pub(super) fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Applies the writes that have arrived, and waits up to `max_wait` for one if none has.
    /// Returns whether there were any.
    pub(super) async fn receive_writes(&mut self, max_wait: Duration) -> Result<bool, Error> {
        let Ok(first) = timeout(max_wait, self.events.recv()).await else {
            return Ok(false);
        };
        let first = first.ok_or(WatchError::Ended)?;
        self.apply(first?);
        while let Ok(event) = self.events.try_recv() {
            self.apply(event?);
        }
        Ok(true)
    }

    /// One line for each object that was written, the busiest first.
    pub(super) fn describe_writes(&self) -> Vec<String> {
        let mut busiest_first: Vec<(&Key, &Writes)> = self.writes.iter().collect();
        busiest_first.sort_by_key(|(_, writes)| Reverse(writes.count));

        let mut lines = Vec::new();
        for (key, Writes { count, changes }) in busiest_first {
            lines.push(format!("{key} {count} times ({})", summarize(changes)));
        }
        lines
    }

    /// Who made the writes. It is empty if the old server keeps no `managedFields`.
    pub(super) fn field_managers(&self) -> Vec<String> {
        self.field_managers.iter().cloned().collect()
    }

    fn apply(&mut self, Event { object, is_deleted }: Event) {
        let key = Key::of(&object);
        let before = self.objects.remove(&key);

        let changes = match &before {
            _ if is_deleted => vec!["deleted".to_owned()],
            None => vec!["created".to_owned()],
            Some(before) => difference::changed(
                &without_metadata(before, &BOOKKEEPING),
                &without_metadata(&object, &BOOKKEEPING),
            ),
        };
        let writes = self.writes.entry(key).or_default();
        writes.count += 1;
        writes.changes.extend(changes);

        let before = before.unwrap_or_default();
        for entry in managed_fields(&object) {
            if !managed_fields(&before).contains(entry) {
                self.field_managers
                    .insert(text(&entry["manager"]).to_owned());
            }
        }

        if !is_deleted {
            self.objects.insert(&object);
        }
    }
}

/// The request sets no `timeoutSeconds`, since the watch must last for the whole cut-over.
async fn open_watch(
    api: &Api,
    kind: &Resource,
    resource_version: &str,
) -> Result<impl AsyncBufRead + use<>, WatchError> {
    let url = format!(
        "{}?watch=true&resourceVersion={}",
        kind.collection_url(""),
        escaped(resource_version)
    );
    let request = http::Request::get(url)
        .body(Vec::new())
        .map_err(|cause| WatchError::InvalidRequest { cause })?;
    let stream = api.client().request_stream(request).await;
    stream.map_err(|error| WatchError::Start {
        cause: Box::new(error),
    })
}

/// Sends each event of one watch, and an error when the watch ends.
async fn forward_events(
    kind: Resource,
    stream: impl AsyncBufRead,
    sender: mpsc::UnboundedSender<Result<Event, WatchError>>,
) {
    // Sending fails only once the receiver is dropped, and this task is aborted along with that.
    let mut lines = pin!(stream.lines());
    while let Some(Ok(line)) = lines.next().await {
        sender.send(parse_event(&kind, &line)).ok();
    }
    let plural = kind.plural.clone();
    sender.send(Err(WatchError::Closed { plural })).ok();
}

fn parse_event(kind: &Resource, line: &str) -> Result<Event, WatchError> {
    let event: Value = serde_json::from_str(line).map_err(|_| WatchError::NotJson)?;
    let is_deleted = match text(&event["type"]) {
        "ADDED" | "MODIFIED" => false,
        "DELETED" => true,
        _ => {
            let message = event["object"]["message"].clone();
            return Err(WatchError::ErrorEvent { message });
        }
    };
    Ok(Event {
        object: kind.with_type_meta(event["object"].clone()),
        is_deleted,
    })
}
