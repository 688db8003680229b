//! Limits the size of annotations, to leave room for those that the controllers write. A Machine
//! without that room could never be built.

use crate::v1beta1::{MachineTemplate, NodeSettings};
use slipway_core::{Fault, Path};
use std::collections::BTreeMap;

/// The API server's limit of 256 KiB, less 4 KiB for the controllers' annotations.
const MAX_BYTES: usize = 252 * 1024;
/// Each inherited key is listed in a JSON annotation, where its quotes and comma take this many
/// more bytes.
const LISTING_BYTES: usize = r#""","#.len();

/// Checks an object's own annotations, before the controllers have added theirs.
pub(super) fn check_own(annotations: &BTreeMap<String, String>) -> Option<Fault> {
    check_size(Path::new("metadata.annotations"), total_bytes(annotations))
}

/// Checks what a Node would get from its Machine.
pub(super) fn check_node(node: &NodeSettings, path: &Path) -> Option<Fault> {
    check_size(
        path.field("annotations"),
        total_bytes(&node.annotations) + node_key_bytes(node),
    )
}

/// Checks what a Machine would get from a template.
pub(super) fn check_template(template: &MachineTemplate, path: &Path) -> Option<Fault> {
    let metadata = &template.metadata;
    let keys = key_bytes(metadata.labels.keys().chain(metadata.annotations.keys()));
    check_size(
        path.field("metadata.annotations"),
        total_bytes(&metadata.annotations) + keys + node_key_bytes(&template.spec.node),
    )
}

fn check_size(path: Path, bytes: usize) -> Option<Fault> {
    let detail = format!(
        "they may total at most {MAX_BYTES} bytes, to leave room for the controllers' records"
    );
    (bytes > MAX_BYTES).then(|| Fault::too_long(path, detail))
}

fn total_bytes(annotations: &BTreeMap<String, String>) -> usize {
    annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum()
}

/// The bytes that it takes to list the keys which a Node inherits.
fn node_key_bytes(node: &NodeSettings) -> usize {
    let taints = node
        .taints
        .iter()
        .flat_map(|taint| [&taint.key, &taint.effect]);
    key_bytes(node.labels.keys()) + key_bytes(node.annotations.keys()) + key_bytes(taints)
}

fn key_bytes<'a>(keys: impl Iterator<Item = &'a String>) -> usize {
    keys.map(|key| key.len() + LISTING_BYTES).sum()
}
