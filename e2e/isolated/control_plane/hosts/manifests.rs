//! The static Pods' manifests, in the layout that kubeadm writes, since scripts edit them as text.

use super::{Host, etcd};
use crate::harness::*;
use anyhow::{Context, Result, bail};
use std::{collections::BTreeMap, fs};

pub const API_COMPONENTS: [&str; 3] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];

pub fn path(component: &str) -> String {
    format!("etc/kubernetes/manifests/{component}.yaml")
}

pub fn write(
    host: &Host,
    component: &str,
    images: &BTreeMap<String, String>,
    flags: &[String],
) -> Result<()> {
    let annotation = match component {
        "etcd" => format!("etcd.advertise-client-urls: {}", etcd::client_url(host)),
        "kube-apiserver" => format!(
            "kube-apiserver.advertise-address.endpoint: {}:6443",
            host.address
        ),
        _ => String::new(),
    };
    let annotations = if annotation.is_empty() {
        annotation
    } else {
        format!("  annotations:\n    kubeadm.kubernetes.io/{annotation}\n")
    };
    let flags: Vec<String> = flags.iter().map(|flag| format!("    - {flag}\n")).collect();
    let flags = flags.concat();
    let image = &images[component];
    let manifest = format!(
        "apiVersion: v1
kind: Pod
metadata:
{annotations}  labels:
    component: {component}
    tier: control-plane
  name: {component}
  namespace: kube-system
spec:
  containers:
  - command:
    - {component}
{flags}    image: {image}
    name: {component}
  hostNetwork: true
status: {{}}
"
    );
    Ok(fs::write(host.file(&path(component)), manifest)?)
}

/// The flags in a manifest.
pub fn flags(manifest: &str) -> Result<Vec<String>> {
    let pod = parse_one(manifest)?;
    let command = items(&pod["spec"]["containers"][0]["command"]);
    let flags = command.iter().skip(1).map(|flag| text(flag).to_owned());
    Ok(flags.collect())
}

pub fn parse(yaml: &str) -> Result<Vec<Value>> {
    let input = slipway_apply::manifest::parse("the file", yaml.as_bytes());
    if let Some(error) = input.errors.first() {
        bail!("{error}");
    }
    let documents = input.manifests.into_iter();
    Ok(documents.map(|manifest| manifest.object).collect())
}

pub fn parse_one(yaml: &str) -> Result<Value> {
    parse(yaml)?.pop().context("the file is empty")
}
