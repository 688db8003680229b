//! Has cert-manager issue the webhooks' certificate.

use super::patch::Patch;
use crate::{Operator, manifests::metadata::namespaced_object};
use serde_json::{Value, json};

/// The manager's argument that makes it serve the certificate that cert-manager issues.
pub(crate) const CERT_MANAGER_FLAG: &str = "--cert-dir=/certificate";

const API_VERSION: &str = "cert-manager.io/v1";

/// The kinds whose `caBundle` cert-manager's CA injector fills in.
const INJECTED_KINDS: [&str; 3] = [
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// A self-signed CA, and a serving certificate that it issues.
///
/// The CA is long-lived, so that renewing the serving certificate changes no `caBundle`.
pub(super) fn objects(operator: &Operator, namespace: &str, _setting: &Value) -> Vec<Value> {
    let service = operator.webhook_name();
    let root = format!("{service}-root");
    let ca = format!("{service}-ca");
    let serving = serving_name(operator);

    let root_issuer = json!({"selfSigned": {}});
    let ca_certificate = json!({
        "isCA": true,
        "commonName": ca,
        "secretName": ca,
        "duration": "87600h",
        "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Never"},
        "issuerRef": {"name": root},
    });
    let ca_issuer = json!({"ca": {"secretName": ca}});
    let certificate = json!({
        "dnsNames": [format!("{service}.{namespace}.svc")],
        "secretName": serving,
        "issuerRef": {"name": ca},
    });
    vec![
        namespaced_object(API_VERSION, "Issuer", &root, namespace, root_issuer),
        namespaced_object(API_VERSION, "Certificate", &ca, namespace, ca_certificate),
        namespaced_object(API_VERSION, "Issuer", &ca, namespace, ca_issuer),
        namespaced_object(API_VERSION, "Certificate", &serving, namespace, certificate),
    ]
}

/// Has the CA injected wherever the webhooks are registered, and mounts the certificate.
pub(super) fn patches(operator: &Operator, namespace: &str) -> Vec<Patch> {
    let serving = serving_name(operator);
    let mut patches = Vec::new();

    let inject_ca = add(
        "/metadata/annotations/cert-manager.io~1inject-ca-from",
        json!(format!("{namespace}/{serving}")),
    );
    for kind in INJECTED_KINDS {
        let operations = json!([inject_ca]);
        patches.push(Patch { kind, operations });
    }

    let volume = json!({"name": "certificate", "secret": {"secretName": serving}});
    let mount = json!({"name": "certificate", "mountPath": "/certificate", "readOnly": true});
    let container = "/spec/template/spec/containers/0";
    patches.push(Patch {
        kind: "Deployment",
        operations: json!([
            add("/spec/template/spec/volumes", json!([volume])),
            add(&format!("{container}/volumeMounts"), json!([mount])),
            add(&format!("{container}/args/1"), json!(CERT_MANAGER_FLAG)),
        ]),
    });
    patches
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

/// The name of the serving Certificate, and of its Secret.
fn serving_name(operator: &Operator) -> String {
    format!("{}-tls", operator.webhook_name())
}
