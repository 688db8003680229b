//! Has cert-manager issue the webhooks' certificate.

use super::{object, overlay};
use crate::Operator;
use serde_json::{Value, json};

/// The serving certificate comes from a long-lived CA, so that its renewal changes no `caBundle`.
pub(super) fn files(operator: &Operator, namespace: &str) -> Vec<(&'static str, Value)> {
    let service = operator.webhook_name();
    let [root, ca, serving] = ["root", "ca", "tls"].map(|suffix| format!("{service}-{suffix}"));
    let resource = |kind, name: &str, spec| object("cert-manager.io/v1", kind, name, namespace, spec);
    let ca_spec = json!({
        "isCA": true, "commonName": ca, "secretName": ca, "duration": "87600h",
        "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Never"}, "issuerRef": {"name": root},
    });
    let serving_spec =
        json!({"dnsNames": [format!("{service}.{namespace}.svc")], "secretName": serving, "issuerRef": {"name": ca}});

    let patch = |kind: &str, steps: Value| json!({"target": {"kind": kind}, "patch": steps.to_string()});
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let inject =
        json!([add("/metadata/annotations/cert-manager.io~1inject-ca-from", json!(format!("{namespace}/{serving}")))]);
    let mount = json!([
        add("/spec/template/spec/volumes", json!([{"name": "certificate", "secret": {"secretName": serving}}])),
        add(
            "/spec/template/spec/containers/0/volumeMounts",
            json!([{"name": "certificate", "mountPath": "/certificate", "readOnly": true}])
        ),
        add("/spec/template/spec/containers/0/args/-", json!("--cert-dir=/certificate")),
    ]);
    let trusting = ["CustomResourceDefinition", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
    let mut kustomization = overlay(&["root-issuer.yaml", "ca.yaml", "issuer.yaml", "certificate.yaml"]);
    kustomization["patches"] =
        trusting.map(|kind| patch(kind, inject.clone())).into_iter().chain([patch("Deployment", mount)]).collect();
    vec![
        ("cert-manager/root-issuer.yaml", resource("Issuer", &root, json!({"selfSigned": {}}))),
        ("cert-manager/ca.yaml", resource("Certificate", &ca, ca_spec)),
        ("cert-manager/issuer.yaml", resource("Issuer", &ca, json!({"ca": {"secretName": ca}}))),
        ("cert-manager/certificate.yaml", resource("Certificate", &serving, serving_spec)),
        ("cert-manager/kustomization.yaml", kustomization),
    ]
}
