//! Plain HTTP calls to the API server, within one namespace, so that tests see exactly what any
//! client would.

use super::{
    command::{Ran, run_with_input},
    objects::{Kind, MACHINE, NAMESPACE, NODE, condition, items, text},
    site::Site,
    wait::until,
};
use serde_json::{Value, json};

pub const MERGE: &str = "application/merge-patch+json";
pub const APPLY_PATCH: &str = "application/apply-patch+yaml";
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// A namespace on a [`Site`], or on the `LocalCluster` of an operator other than Slipway.
pub struct Space<'a, S = Site> {
    pub site: &'a S,
    pub client: kube::Client,
    pub name: String,
}

// The derive would need `S: Clone`.
impl<S> Clone for Space<'_, S> {
    fn clone(&self) -> Self {
        Self {
            site: self.site,
            client: self.client.clone(),
            name: self.name.clone(),
        }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{}: {}", self.code, self.body);
        self.body
    }
}

/// Removes `selfLink`, where servers before 1.20 put the request's own URL.
pub(super) fn drop_self_links(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("selfLink");
    }
    if let Some(Value::Array(items)) = object.get_mut("items") {
        for item in items {
            drop_self_links(item);
        }
    }
}

impl Site {
    /// A new namespace.
    pub async fn space(&self) -> Space<'_> {
        let space = self.space_named(&format!("test-{:08x}", fastrand::u32(..)));
        space
            .create(NAMESPACE, &json!({"metadata": {"name": space.name}}))
            .await
            .ok();
        space
    }

    pub fn space_named(&self, name: &str) -> Space<'_> {
        Space {
            site: self,
            client: self.control_plane.client().unwrap(),
            name: name.to_owned(),
        }
    }
}

impl<S> Space<'_, S> {
    /// `tail` follows the resource's URL, as in `/NAME/status?dryRun=All`.
    pub async fn call(
        &self,
        method: &str,
        kind: Kind,
        tail: &str,
        content_type: &str,
        body: &Value,
    ) -> Reply {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(kind.url(&self.name) + tail);
        let request = request
            .header("content-type", content_type)
            .body(body.into())
            .unwrap();
        let (head, body) = self.client.send(request).await.unwrap().into_parts();
        let warnings = head.headers.get_all("warning").into_iter();
        let bytes = body.collect_bytes().await.unwrap();
        // The aggregator's own errors are plain text.
        let mut body = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)));
        drop_self_links(&mut body);
        Reply {
            code: head.status.as_u16(),
            body,
            warnings: warnings
                .map(|value| String::from_utf8_lossy(value.as_bytes()).replace("\\\"", "\""))
                .collect(),
        }
    }

    pub async fn create(&self, kind: Kind, object: &Value) -> Reply {
        self.call("POST", kind, "", "application/json", object)
            .await
    }

    pub async fn dry_create(&self, kind: Kind, object: &Value) -> Reply {
        self.call("POST", kind, "?dryRun=All", "application/json", object)
            .await
    }

    /// Null if there is no such object.
    pub async fn get(&self, kind: Kind, name: &str) -> Value {
        let reply = self
            .call("GET", kind, &format!("/{name}"), "", &Value::Null)
            .await;
        if reply.code == 404 {
            Value::Null
        } else {
            reply.ok()
        }
    }

    pub async fn list(&self, kind: Kind) -> Vec<Value> {
        items(&self.call("GET", kind, "", "", &Value::Null).await.ok()["items"]).to_vec()
    }

    /// A merge patch. `name` may have a subresource and a query after it.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Reply {
        self.call("PATCH", kind, &format!("/{name}"), MERGE, &patch)
            .await
    }

    pub async fn delete(&self, kind: Kind, name: &str) -> Reply {
        self.call("DELETE", kind, &format!("/{name}"), "", &Value::Null)
            .await
    }

    /// A server-side apply. `name` has a query after it, with the field manager.
    pub async fn apply(&self, kind: Kind, name: &str, object: &Value) -> Reply {
        self.call("PATCH", kind, &format!("/{name}"), APPLY_PATCH, object)
            .await
    }

    pub async fn replace(&self, kind: Kind, name: &str, object: &Value) -> Reply {
        self.call("PUT", kind, &format!("/{name}"), "application/json", object)
            .await
    }
}

impl Space<'_> {
    pub async fn await_object(
        &self,
        kind: Kind,
        name: &str,
        what: &str,
        is_done: impl Fn(&Value) -> bool,
    ) -> Value {
        until(
            &format!("{} {name}: {what}", kind.name),
            async || self.get(kind, name).await,
            is_done,
        )
        .await
    }

    /// Waits for a condition to give this reason for the object's current generation, and returns
    /// the object.
    pub async fn await_reason(&self, kind: Kind, name: &str, type_: &str, reason: &str) -> Value {
        let is_done = |object: &Value| {
            let condition = condition(object, type_);
            condition["reason"] == reason
                && condition["observedGeneration"] == object["metadata"]["generation"]
        };
        self.await_object(kind, name, &format!("{type_} because of {reason}"), is_done)
            .await
    }

    pub async fn await_ready(&self, kind: Kind, name: &str) -> Value {
        self.await_reason(
            kind,
            name,
            "Ready",
            if kind.name == "Machine" {
                "NodeReady"
            } else {
                "Ready"
            },
        )
        .await
    }

    pub async fn await_gone(&self, kind: Kind, name: &str) {
        self.await_object(kind, name, "gone", Value::is_null).await;
    }

    /// The simulated Nodes of this namespace's Machines.
    pub async fn nodes(&self) -> Vec<Value> {
        let mut nodes = self.list(NODE).await;
        nodes.retain(|node| {
            text(&node["spec"]["providerID"]).starts_with(&format!("simulated://{}/", self.name))
        });
        nodes
    }

    /// Sets the Ready condition of a Machine's Node, as its kubelet or the node controller would.
    pub async fn report_node(&self, machine: &str, status: &str, since: &str) {
        let node = self.get(MACHINE, machine).await["status"]["nodeRef"]["name"].take();
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": since});
        self.patch(
            NODE,
            &format!("{}/status", text(&node)),
            json!({"status": {"conditions": [ready]}}),
        )
        .await
        .ok();
    }

    pub async fn kubectl(&self, args: &[&str]) -> Ran {
        self.kubectl_with_input(args, "").await
    }

    pub async fn kubectl_apply(&self, manifest: impl ToString) -> Ran {
        self.kubectl_with_input(&["apply", "-f", "-"], &manifest.to_string())
            .await
    }

    pub async fn kubectl_with_input(&self, args: &[&str], input: &str) -> Ran {
        let mut command = self.site.control_plane.kubectl();
        command.args(["--namespace", &self.name]).args(args);
        run_with_input(command, input).await
    }
}
