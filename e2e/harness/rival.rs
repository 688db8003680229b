//! Somebody else's admission webhook, which gets in the controllers' way.

use super::*;
use k8s_openapi::ByteString;

impl Space<'_> {
    /// Registers a webhook, named after this namespace, that gives `response` to every such operation on its Machines.
    pub async fn rival_webhook(&self, operation: &str, response: Value) {
        let answer = move |_: &str, review: Value| {
            let response = merged(response.clone(), json!({"uid": review["request"]["uid"]}));
            (200, json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
        };
        let (port, certificate) = serve_https(answer).await;
        self.patch(NAMESPACE, &self.name, json!({"metadata": {"labels": {"rival": self.name}}})).await.ok();
        let webhook = json!({
            "name": "rival.example.com",
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": ByteString(certificate.into())},
            "namespaceSelector": {"matchLabels": {"rival": self.name}},
            "rules": [{"apiGroups": ["cluster.k8s.io"], "apiVersions": ["*"], "resources": ["machines"], "operations": [operation]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        });
        self.create(MUTATING, &json!({"metadata": {"name": self.name}, "webhooks": [webhook]})).await.ok();
    }
}
