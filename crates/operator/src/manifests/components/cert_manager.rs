//! Has cert-manager issue the webhooks' certificate.

use super::{Patch, object};
use crate::{Operator, manifests::CERT_MANAGER_FLAG};
use serde_json::{Value, json};

const TRUSTING_KINDS: [&str; 3] = [
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// The serving certificate comes from a long-lived CA, so that its renewal changes no `caBundle`.
pub(super) fn objects(operator: &Operator, namespace: &str, _: &Value) -> Vec<Value> {
    let service = operator.webhook_name();
    let root = format!("{service}-root");
    let ca = format!("{service}-ca");
    let serving = serving_name(operator);
    let resource =
        |kind, name: &str, spec| object("cert-manager.io/v1", kind, name, namespace, spec);
    let ca_spec = json!({
        "isCA": true, "commonName": ca, "secretName": ca, "duration": "87600h",
        "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Never"}, "issuerRef": {"name": root},
    });
    let serving_spec = json!({"dnsNames": [format!("{service}.{namespace}.svc")], "secretName": serving, "issuerRef": {"name": ca}});
    vec![
        resource("Issuer", &root, json!({"selfSigned": {}})),
        resource("Certificate", &ca, ca_spec),
        resource("Issuer", &ca, json!({"ca": {"secretName": ca}})),
        resource("Certificate", &serving, serving_spec),
    ]
}

pub(super) fn patches(operator: &Operator, namespace: &str) -> Vec<Patch> {
    let serving = serving_name(operator);
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let inject = add(
        "/metadata/annotations/cert-manager.io~1inject-ca-from",
        json!(format!("{namespace}/{serving}")),
    );
    let mount = json!({"name": "certificate", "mountPath": "/certificate", "readOnly": true});
    let steps = json!([
        add(
            "/spec/template/spec/volumes",
            json!([{"name": "certificate", "secret": {"secretName": serving}}])
        ),
        add(
            "/spec/template/spec/containers/0/volumeMounts",
            json!([mount])
        ),
        add(
            "/spec/template/spec/containers/0/args/1",
            json!(CERT_MANAGER_FLAG)
        ),
    ]);
    let injections = TRUSTING_KINDS.map(|kind| Patch {
        kind,
        steps: json!([inject]),
    });
    injections
        .into_iter()
        .chain([Patch {
            kind: "Deployment",
            steps,
        }])
        .collect()
}

fn serving_name(operator: &Operator) -> String {
    format!("{}-tls", operator.webhook_name())
}
