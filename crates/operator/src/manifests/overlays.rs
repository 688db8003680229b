//! Kustomize overlays for clusters that have cert-manager, or the Prometheus operator.

use super::{Installation, NAME_LABEL};
use crate::Operator;
use serde_json::{Value, json};

/// Each file with its path.
pub(super) fn files(operator: &Operator, installation: &Installation) -> Vec<(&'static str, Value)> {
    installation
        .pods_namespace()
        .map(|it| [cert_manager(operator, it), prometheus(operator, it)].concat())
        .unwrap_or_default()
}

fn object(api_version: &str, kind: &str, name: &str, namespace: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn overlay(resources: &[&str]) -> Value {
    super::kustomize::kustomization(&Vec::from_iter(["../default"].iter().chain(resources).map(|it| (*it).to_owned())))
}

/// The serving certificate comes from a long-lived CA, so that its renewal changes no `caBundle`.
fn cert_manager(operator: &Operator, namespace: &str) -> Vec<(&'static str, Value)> {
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

fn prometheus(operator: &Operator, namespace: &str) -> Vec<(&'static str, Value)> {
    let (name, prefix) = (operator.manager_name(), operator.metric_prefix());
    let resource = |kind, spec| object("monitoring.coreos.com/v1", kind, &name, namespace, spec);
    let monitor =
        json!({"selector": {"matchLabels": {NAME_LABEL: operator.name}}, "podMetricsEndpoints": [{"port": "metrics"}]});
    let job = format!(r#"job="{namespace}/{name}""#);
    let common = [
        Alert::new(
            "ManagerDown",
            &format!("absent(up{{{job}}} == 1)"),
            "5m",
            "No manager runs, so nothing can be written",
        ),
        Alert::new(
            "NoLeader",
            &format!("max by (name) (leader_election_master_status{{{job}}}) == 0"),
            "15m",
            "No replica runs the controllers",
        ),
        Alert::new(
            "ControllersHeld",
            &format!("max({prefix}_controllers_held{{{job}}}) == 1"),
            "1h",
            "A pause or a migration holds the controllers",
        ),
        Alert::new(
            "ReconcileErrors",
            &format!("sum by (controller) (rate(controller_runtime_reconcile_errors_total{{{job}}}[10m])) > 0.5"),
            "30m",
            "A controller keeps failing",
        ),
        Alert::new(
            "WebhookErrors",
            &format!(r#"sum(rate(controller_runtime_webhook_requests_total{{{job},code!="200"}}[5m])) > 0"#),
            "10m",
            "The webhooks reject the API server's calls",
        ),
        Alert::new(
            "CertificateExpiring",
            &format!("min({prefix}_webhook_certificate_expiration_timestamp_seconds{{{job}}}) - time() < 14 * 86400"),
            "1h",
            "The webhook certificate has not been renewed",
        ),
    ];
    let rule = |alert: &Alert| {
        let (labels, annotations) =
            (json!({"severity": "warning", "operator": operator.name}), json!({"summary": alert.summary}));
        json!({"alert": alert.name, "expr": alert.expression, "for": alert.duration, "labels": labels, "annotations": annotations})
    };
    let rules = json!({"groups": [{"name": operator.name, "rules": Value::from_iter(common.iter().chain(&operator.alerts).map(rule))}]});
    vec![
        ("prometheus/podmonitor.yaml", resource("PodMonitor", monitor)),
        ("prometheus/alerts.yaml", resource("PrometheusRule", rules)),
        ("prometheus/kustomization.yaml", overlay(&["podmonitor.yaml", "alerts.yaml"])),
    ]
}

/// An alert rule for the Prometheus overlay.
#[derive(Clone, Debug)]
pub struct Alert {
    name: String,
    expression: String,
    duration: String,
    summary: String,
}

impl Alert {
    /// It fires once the PromQL `expression` has held for `duration`, such as `15m`.
    pub fn new(name: &str, expression: &str, duration: &str, summary: &str) -> Self {
        Self { name: name.into(), expression: expression.into(), duration: duration.into(), summary: summary.into() }
    }
}
