//! Kustomize overlays for clusters that have cert-manager, or the Prometheus operator.

mod cert_manager;
mod prometheus;

pub use prometheus::Alert;

use super::Installation;
use crate::Operator;
use serde_json::{Value, json};

/// Each file with its path.
pub(super) fn files(operator: &Operator, installation: &Installation) -> Vec<(&'static str, Value)> {
    installation
        .pods_namespace()
        .map(|it| [cert_manager::files(operator, it), prometheus::files(operator, it)].concat())
        .unwrap_or_default()
}

fn object(api_version: &str, kind: &str, name: &str, namespace: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn overlay(resources: &[&str]) -> Value {
    slipway_core::kustomization(&[&["../default"], resources].concat())
}
