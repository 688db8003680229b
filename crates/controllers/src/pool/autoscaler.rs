//! Tells the cluster autoscaler what a pool's Nodes are like.
//!
//! It needs their size, labels and taints to scale a pool up from zero, when there is no Node to
//! look at.

use crate::providers::Described;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::MachineTemplate,
    well_known::annotation::{AUTOSCALER_CAPACITY_PREFIX, AUTOSCALER_HINTS, AUTOSCALER_MAX},
};
use slipway_core::{Path, names};
use std::collections::BTreeMap;

pub(crate) fn is_autoscaled(pool: &impl ResourceExt) -> bool {
    pool.annotations().contains_key(AUTOSCALER_MAX)
}

/// Keeps the annotations in step with the template and with what its provider says, unless somebody
/// else has written them. [`AUTOSCALER_HINTS`] records the values that we wrote, to tell the two
/// apart.
pub(super) fn annotate(
    pool: &mut impl ResourceExt,
    template: &MachineTemplate,
    described: &Described,
) {
    let is_autoscaled = is_autoscaled(pool);
    let annotations = pool.annotations_mut();
    let record = annotations.remove(AUTOSCALER_HINTS).unwrap_or_default();
    let written_before: BTreeMap<String, String> =
        serde_json::from_str(&record).unwrap_or_default();

    let mut values = vec![("labels", labels(template)), ("taints", taints(template))];
    values.extend(capacity(described, &written_before));

    let mut written = BTreeMap::new();
    for (name, value) in values {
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

/// The CPU and the memory, which are empty if unknown. They stay as they were while the provider
/// has not answered.
fn capacity(
    described: &Described,
    written_before: &BTreeMap<String, String>,
) -> [(&'static str, String); 2] {
    let Ok(description) = &described.description else {
        return ["cpu", "memory"]
            .map(|name| (name, written_before.get(name).cloned().unwrap_or_default()));
    };
    let capacity = description.capacity.as_ref();
    let cpu = capacity.map(|capacity| capacity.cpu.clone());
    let memory = capacity.map(|capacity| capacity.memory.clone());
    [
        ("cpu", cpu.unwrap_or_default()),
        ("memory", memory.unwrap_or_default()),
    ]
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
