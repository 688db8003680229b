//! Every state that a kind's objects passed through, so that a test can check bounds with no gaps.

use super::{
    objects::{Kind, items, name, text},
    space::{Space, drop_self_links},
    wait::{PATIENCE, eventually},
};
use futures::{AsyncBufReadExt, StreamExt};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub struct History {
    client: kube::Client,
    url: String,
    start: Value,
}

impl<S> Space<'_, S> {
    /// Notes the present, for [`History::states`] to go on from.
    pub async fn history(&self, kind: Kind) -> History {
        // The server builds a kind's watch cache on first use, and cannot go on from a list that
        // is older than the cache.
        let probe = || {
            http::Request::get(kind.url(&self.name) + "?watch=1&resourceVersion=0").body(Vec::new())
        };
        eventually("the watch cache", async || {
            self.client.request_stream(probe().unwrap()).await.is_ok()
        })
        .await;
        History {
            client: self.client.clone(),
            url: kind.url(&self.name),
            start: self.call("GET", kind, "", "", &Value::Null).await.ok(),
        }
    }
}

impl History {
    /// The objects at the start and after each change since, up to the first state that `is_last`.
    pub async fn states(self, is_last: impl Fn(&[Value]) -> bool) -> Vec<Vec<Value>> {
        let version = text(&self.start["metadata"]["resourceVersion"]);
        let url = format!(
            "{}?watch=1&timeoutSeconds={PATIENCE}&resourceVersion={version}",
            self.url
        );
        let request = http::Request::get(url).body(Vec::new()).unwrap();
        let mut lines = Box::pin(self.client.request_stream(request).await.unwrap().lines());
        let mut objects: BTreeMap<_, _> = items(&self.start["items"])
            .iter()
            .map(|object| (name(object).to_owned(), object.clone()))
            .collect();
        let mut states: Vec<Vec<Value>> = vec![objects.values().cloned().collect()];
        while !is_last(states.last().unwrap()) {
            let line = lines
                .next()
                .await
                .unwrap_or_else(|| panic!("the watch ended at {}", json!(states.last())));
            let mut event: Value = serde_json::from_str(&line.unwrap()).unwrap();
            drop_self_links(&mut event["object"]);
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => {
                    objects.insert(name(&event["object"]).to_owned(), event["object"].clone())
                }
                "DELETED" => objects.remove(name(&event["object"])),
                _ => panic!("the watch failed: {event}"),
            };
            states.push(objects.values().cloned().collect());
        }
        states
    }
}
