//! Small files for the tests.

use super::definition::Definition;
use slipway_apply::manifest;

const FILE: &str = "
apiVersion: cluster.k8s.io/v1beta1
kind: Cluster
metadata: {name: prod, namespace: team}
---
apiVersion: cluster.k8s.io/v1beta1
kind: ControlPlane
metadata: {name: prod}
spec:
  replicas: 1
  version: 1.34.3
  endpoint: {host: lb.example.com}
  provider: {config: {kind: SshMachine, hostSelector: {matchLabels: {role: member}}}}
---
apiVersion: cluster.k8s.io/v1beta1
kind: Host
metadata: {name: a, labels: {role: member}}
spec: {address: 192.0.2.1, keySecret: {name: key}}
---
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {ssh-privatekey: text}
";

pub(super) const PROVIDER: &str = "
apiVersion: cluster.k8s.io/v1beta1
kind: Provider
metadata: {name: cloud}
spec:
  url: https://cloud.example.com
  secretRef: {namespace: cloud, name: token}
  machines: [{kind: CloudMachine}]
---
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: cloud}
data: {token: dGV4dA==}
";

/// A cluster of one Host, and more documents.
pub(super) fn file_with(more: &str) -> String {
    format!("{FILE}---\n{more}")
}

pub(super) fn define(text: &str, namespace: Option<&str>) -> anyhow::Result<Definition> {
    let input = manifest::parse("prod.yaml", text.as_bytes());
    assert!(input.errors.is_empty(), "{:?}", input.errors);
    Definition::new(input.manifests, namespace)
}
