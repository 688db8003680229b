//! Tells the cluster autoscaler what a pool's Nodes are like.
//!
//! It needs their labels and taints to scale a pool up from zero, when there is no Node to look at.

use kube::ResourceExt;
use slipway_api::{
    v1beta1::MachineTemplate,
    well_known::annotation::{AUTOSCALER_CAPACITY_PREFIX, AUTOSCALER_HINTS, AUTOSCALER_MAX},
};
use slipway_core::{Path, names};
use std::collections::BTreeMap;

/// Keeps the annotations for labels and taints in step with the template, unless somebody else has
/// written them. [`AUTOSCALER_HINTS`] records the values that we wrote, to tell the two apart.
pub(super) fn annotate(pool: &mut impl ResourceExt, template: &MachineTemplate) {
    let is_autoscaled = pool.annotations().contains_key(AUTOSCALER_MAX);
    let annotations = pool.annotations_mut();
    let record = annotations.remove(AUTOSCALER_HINTS).unwrap_or_default();
    let written_before: BTreeMap<String, String> =
        serde_json::from_str(&record).unwrap_or_default();

    let mut written = BTreeMap::new();
    for (name, value) in [("labels", labels(template)), ("taints", taints(template))] {
        let key = format!("{AUTOSCALER_CAPACITY_PREFIX}{name}");
        let present = annotations.get(&key);
        let is_from_someone_else = present.is_some() && present != written_before.get(name);
        if is_from_someone_else {
            continue;
        }
        annotations.remove(&key);
        if is_autoscaled && !value.is_empty() {
            annotations.insert(key, value.clone());
            written.insert(name, value);
        }
    }

    if !written.is_empty() {
        let record = serde_json::json!(written).to_string();
        annotations.insert(AUTOSCALER_HINTS.to_owned(), record);
    }
}

/// The valid Node labels, as `key=value,key=value`.
fn labels(template: &MachineTemplate) -> String {
    let mut items = Vec::new();
    for (key, value) in &template.spec.node.labels {
        if names::is_label(key, value) {
            items.push(format!("{key}={value}"));
        }
    }
    items.join(",")
}

/// The valid taints, as `key=value:effect,key=value:effect`.
fn taints(template: &MachineTemplate) -> String {
    let mut items = Vec::new();
    for taint in &template.spec.node.taints {
        if taint.check(&Path::default()).is_empty() {
            let value = taint.value.as_deref().unwrap_or_default();
            items.push(format!("{}={value}:{}", taint.key, taint.effect));
        }
    }
    items.join(",")
}
