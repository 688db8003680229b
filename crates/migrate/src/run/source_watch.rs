//! Keeps the source's objects current by watching the old server.
//!
//! A watch stays with the old server when the APIService is switched. So it is the only way to
//! learn of a write that was already on its way there. That is also why this is not a kube-runtime
//! reflector: one that reconnected would reach the CRDs, and miss such a write without an error.

use crate::{
    api::Api,
    error::{Error, WatchError},
    object::{Key, text},
    objects::{Objects, Packed},
};
use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt};
use serde_json::Value;
use slipway_apply::Resource;
use std::{collections::BTreeMap, pin::pin, time::Duration};
use tokio::{sync::watch, task::JoinSet, time::timeout};

/// Picks the objects that get a copy. The others count as absent.
pub(super) type Filter = fn(&Value) -> bool;

/// What the watches have reported since it was last taken.
#[derive(Default)]
struct Pending {
    /// The latest state of each object, or `None` if it is gone. Earlier states are dropped, so
    /// this stays small however long the admin takes to answer.
    writes: BTreeMap<Key, Option<Packed>>,
    error: Option<WatchError>,
}

/// The source's objects, and the watches that report writes to them.
pub(super) struct SourceWatch {
    objects: Objects,
    pending: watch::Sender<Pending>,
    /// Dropping this ends the watches.
    _tasks: JoinSet<()>,
}

impl SourceWatch {
    /// Lists each kind, and watches it from there.
    pub(super) async fn start(
        api: &Api,
        kinds: &[Resource],
        filter: Filter,
    ) -> Result<Self, Error> {
        let pending = watch::Sender::default();
        let mut objects = Objects::default();
        let mut tasks = JoinSet::new();
        for kind in kinds {
            let visit = |object| {
                if filter(&object) {
                    objects.insert(&object);
                }
            };
            let version = api.list(kind, visit).await?;
            let stream = api.watch(kind, &version).await?;
            tasks.spawn(forward_events(
                kind.clone(),
                stream,
                filter,
                pending.clone(),
            ));
        }
        Ok(Self {
            objects,
            pending,
            _tasks: tasks,
        })
    }

    /// The objects as of the last call to [`receive_writes`](Self::receive_writes).
    pub(super) fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Applies the writes that have arrived, and waits up to `max_wait` for one if none has.
    /// Returns whether there were any.
    ///
    /// It fails once a watch has ended. The writes up to then are applied.
    pub(super) async fn receive_writes(&mut self, max_wait: Duration) -> Result<bool, Error> {
        let has_news = |pending: &Pending| !pending.writes.is_empty() || pending.error.is_some();
        let mut receiver = self.pending.subscribe();
        if timeout(max_wait, receiver.wait_for(has_news))
            .await
            .is_err()
        {
            return Ok(false);
        }

        let Pending { writes, error } = self.pending.send_replace(Pending::default());
        for (key, object) in writes {
            self.objects.set(key, object);
        }
        match error {
            Some(error) => Err(error.into()),
            None => Ok(true),
        }
    }

    /// Frees the objects, so that a new watch can list them without holding them twice.
    pub(super) fn clear(&mut self) {
        self.objects = Objects::default();
    }
}

/// Notes each event of one watch, and an error when the watch ends.
async fn forward_events(
    kind: Resource,
    stream: impl AsyncBufRead,
    filter: Filter,
    pending: watch::Sender<Pending>,
) {
    let mut lines = pin!(stream.lines());
    let error = loop {
        let Some(Ok(line)) = lines.next().await else {
            let plural = kind.plural.clone();
            break WatchError::Closed { plural };
        };
        match parse_event(&kind, &line, filter) {
            Ok((key, object)) => pending.send_modify(|pending| {
                pending.writes.insert(key, object);
            }),
            Err(error) => break error,
        }
    };
    pending.send_modify(|pending| pending.error = Some(error));
}

fn parse_event(
    kind: &Resource,
    line: &str,
    filter: Filter,
) -> Result<(Key, Option<Packed>), WatchError> {
    let mut event: Value = serde_json::from_str(line).map_err(|_| WatchError::NotJson)?;
    let exists = match text(&event["type"]) {
        "ADDED" | "MODIFIED" => true,
        "DELETED" => false,
        _ => {
            let message = event["object"]["message"].clone();
            return Err(WatchError::ErrorEvent { message });
        }
    };
    let object = kind.with_type_meta(event["object"].take());
    let packed = (exists && filter(&object)).then(|| Packed::new(&object));
    Ok((Key::of(&object), packed))
}
