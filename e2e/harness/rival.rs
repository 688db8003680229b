//! Somebody else's admission webhook, which gets in the controllers' way.

use super::{
    https::{self_signed_tls, serve_https},
    objects::{MUTATING, NAMESPACE, merged},
    space::Space,
};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

impl Space<'_> {
    /// Registers a webhook, named after this namespace, that gives `response` to every such
    /// operation on its Machines.
    pub async fn rival_webhook(&self, operation: &str, response: Value) {
        let answer = move |_: &str, review: Value| {
            let response = merged(response.clone(), json!({"uid": review["request"]["uid"]}));
            (
                200,
                json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}),
            )
        };
        self.register_rival(operation, serve_https(answer).await)
            .await;
    }

    /// Registers a webhook that never answers. Returns the number of calls that it has had.
    pub async fn silent_webhook(&self, operation: &str) -> watch::Receiver<usize> {
        let (tls, certificate) = self_signed_tls();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (count, calls) = watch::channel(0);
        tokio::spawn(async move {
            let mut open = Vec::new();
            while let Ok((stream, _)) = listener.accept().await {
                open.push(tls.accept(stream).await);
                count.send_replace(open.len());
            }
        });
        self.register_rival(operation, (port, certificate)).await;
        calls
    }

    async fn register_rival(&self, operation: &str, (port, certificate): (u16, String)) {
        self.patch(
            NAMESPACE,
            &self.name,
            json!({"metadata": {"labels": {"rival": self.name}}}),
        )
        .await
        .ok();
        let webhook = json!({
            "name": "rival.example.com",
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": ByteString(certificate.into())},
            "namespaceSelector": {"matchLabels": {"rival": self.name}},
            "rules": [{"apiGroups": ["cluster.k8s.io"], "apiVersions": ["*"], "resources": ["machines"], "operations": [operation]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        });
        self.create(
            MUTATING,
            &json!({"metadata": {"name": self.name}, "webhooks": [webhook]}),
        )
        .await
        .ok();
    }
}
