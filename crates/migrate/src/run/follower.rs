//! The source's objects, kept current by watches.
//!
//! A watch stays with the old server when the APIService is switched. So it is the only way to learn of a write that was
//! already on its way there.

use crate::{
    Error,
    api::{Api, escaped},
    difference::changed,
    error::listed,
    object::{Key, Resource, items, text, without},
    objects::Objects,
};
use futures::{AsyncBufReadExt, StreamExt};
use serde_json::Value;
use slipway_operator::describe;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};
use tokio::{sync::mpsc, task::JoinSet, time::timeout};

/// An object, and whether it still exists. An error is the end of a watch.
type Event = Result<(Value, bool), String>;

pub(super) struct Follower {
    pub(super) objects: Objects,
    events: mpsc::UnboundedReceiver<Event>,
    /// How often each object was written, and where.
    writes: BTreeMap<Key, (usize, BTreeSet<String>)>,
    managers: BTreeSet<String>,
    _watches: JoinSet<()>,
}

impl Follower {
    pub(super) async fn start(api: &Api, kinds: &[Resource]) -> Result<Self, Error> {
        let (sender, events) = mpsc::unbounded_channel();
        let mut objects = Objects::default();
        let mut watches = JoinSet::new();
        for kind in kinds.iter().cloned() {
            let version = api.list(&kind, |object| objects.insert(&object)).await?;
            let url = format!(
                "{}?watch=true&resourceVersion={}",
                kind.url(""),
                escaped(&version)
            );
            let request = http::Request::get(url)
                .body(Vec::new())
                .map_err(|it| Error::LostWatch(it.to_string()))?;
            let stream = api
                .0
                .request_stream(request)
                .await
                .map_err(|error| Error::LostWatch(describe(&error)))?;
            let mut lines = Box::pin(stream.lines());
            let sender = sender.clone();
            watches.spawn(async move {
                while let Some(Ok(line)) = lines.next().await {
                    sender.send(parse(&kind, &line)).ok();
                }
                sender
                    .send(Err(format!("it stopped sending {}", kind.plural)))
                    .ok();
            });
        }
        Ok(Self {
            objects,
            events,
            writes: BTreeMap::new(),
            managers: BTreeSet::new(),
            _watches: watches,
        })
    }

    /// Takes in the writes so far, or else the first to come within `patience`. Says whether there were any.
    pub(super) async fn saw_writes(&mut self, patience: Duration) -> Result<bool, Error> {
        let Ok(first) = timeout(patience, self.events.recv()).await else {
            return Ok(false);
        };
        let mut next = Some(first.unwrap_or(Err("it ended".to_owned())));
        while let Some(event) = next {
            let (object, exists) = event.map_err(Error::LostWatch)?;
            self.take_in(object, exists);
            next = self.events.try_recv().ok();
        }
        Ok(true)
    }

    fn take_in(&mut self, object: Value, exists: bool) {
        let key = Key::of(&object);
        let before = self.objects.remove(&Key::of(&object));
        let (count, places) = self.writes.entry(key).or_default();
        *count += 1;
        let content = |object: &Value| {
            let mut content = without(object, &["metadata"]);
            content["metadata"] = without(
                &object["metadata"],
                &["resourceVersion", "generation", "managedFields"],
            );
            content
        };
        match before.as_ref().filter(|_| exists) {
            Some(before) => places.extend(changed(&content(before), &content(&object))),
            None => places.extend([if exists { "created" } else { "deleted" }.to_owned()]),
        }
        let earlier = before
            .as_ref()
            .map_or(&[][..], |it| items(&it["metadata"]["managedFields"]));
        let entries = items(&object["metadata"]["managedFields"])
            .iter()
            .filter(|entry| !earlier.contains(entry));
        self.managers
            .extend(entries.map(|entry| text(&entry["manager"]).to_owned()));
        if exists {
            self.objects.insert(&object);
        }
    }

    /// What was written, the busiest object first, and by whom if the server keeps a record of that.
    pub(super) fn describe_writes(&self) -> String {
        let mut writes = Vec::from_iter(&self.writes);
        writes.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
        let writes = listed(
            writes
                .iter()
                .map(|(key, (count, places))| format!("{key} {count} times ({})", listed(places))),
        );
        match self.managers.is_empty() {
            true => format!("Written: {writes}. The old server does not record who writes"),
            false => format!("Written: {writes}. By: {}", listed(&self.managers)),
        }
    }
}

fn parse(kind: &Resource, line: &str) -> Event {
    let event: Value =
        serde_json::from_str(line).map_err(|_| "it sent something that is not JSON".to_owned())?;
    match text(&event["type"]) {
        type_ @ ("ADDED" | "MODIFIED" | "DELETED") => {
            Ok((kind.stamp(event["object"].clone()), type_ != "DELETED"))
        }
        _ => Err(format!("it sent the error {}", event["object"]["message"])),
    }
}
