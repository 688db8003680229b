//! Tells the cluster autoscaler what a pool's Nodes are like, which it cannot see while the pool has none.

use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineTemplate, Taint},
    well_known::annotation::{AUTOSCALER_CAPACITY_PREFIX, AUTOSCALER_HINTS, AUTOSCALER_MAX},
};
use slipway_core::{Path, names};
use std::collections::BTreeMap;

/// Keeps the annotations for labels and taints in step with the template, unless somebody else has written them.
pub(super) fn annotate(pool: &mut impl ResourceExt, template: &MachineTemplate) {
    let node = &template.spec.node;
    let labels = node
        .labels
        .iter()
        .filter(|(key, value)| names::is_label(key, value));
    let labels: Vec<String> = labels
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let taints: Vec<String> = node
        .taints
        .iter()
        .filter(|taint| taint.check(&Path::default()).is_empty())
        .map(spell)
        .collect();

    let is_autoscaled = pool.annotations().contains_key(AUTOSCALER_MAX);
    let annotations = pool.annotations_mut();
    let record = annotations.remove(AUTOSCALER_HINTS).unwrap_or_default();
    let written: BTreeMap<String, String> = serde_json::from_str(&record).unwrap_or_default();
    let mut writing = BTreeMap::new();
    for (name, items) in [("labels", labels), ("taints", taints)] {
        let key = format!("{AUTOSCALER_CAPACITY_PREFIX}{name}");
        if annotations
            .get(&key)
            .is_some_and(|value| written.get(name) != Some(value))
        {
            continue;
        }
        annotations.remove(&key);
        if is_autoscaled && !items.is_empty() {
            annotations.insert(key, items.join(","));
            writing.insert(name, items.join(","));
        }
    }
    if !writing.is_empty() {
        annotations.insert(
            AUTOSCALER_HINTS.to_owned(),
            serde_json::json!(writing).to_string(),
        );
    }
}

fn spell(taint: &Taint) -> String {
    format!(
        "{}={}:{}",
        taint.key,
        taint.value.as_deref().unwrap_or_default(),
        taint.effect
    )
}
