//! Keeps room for the annotations that the controllers write. A Machine without that room could never be built.

use crate::v1beta1::{MachineTemplate, NodeSettings};
use slipway_core::{Fault, Path};
use std::collections::BTreeMap;

/// The API server's limit of 256 KiB, less 4 KiB for the controllers' records.
const MAX_BYTES: usize = 252 * 1024;
/// Each inherited key is listed in an annotation, where it takes this much beyond its own length.
const LISTING_BYTES: usize = r#""","#.len();

/// Checks an object's own annotations, before the controllers have added theirs.
pub(super) fn check_own(annotations: &BTreeMap<String, String>) -> Option<Fault> {
    check(Path::new("metadata.annotations"), bytes(annotations))
}

/// Checks what a Node would get from its Machine.
pub(super) fn check_node(node: &NodeSettings, path: &Path) -> Option<Fault> {
    check(
        path.field("annotations"),
        bytes(&node.annotations) + node_key_bytes(node),
    )
}

/// Checks what a Machine would get from a template.
pub(super) fn check_template(template: &MachineTemplate, path: &Path) -> Option<Fault> {
    let metadata = &template.metadata;
    let keys = key_bytes(metadata.labels.keys().chain(metadata.annotations.keys()));
    check(
        path.field("metadata.annotations"),
        bytes(&metadata.annotations) + keys + node_key_bytes(&template.spec.node),
    )
}

fn check(path: Path, bytes: usize) -> Option<Fault> {
    let detail = format!(
        "they may total at most {MAX_BYTES} bytes, to leave room for the controllers' records"
    );
    (bytes > MAX_BYTES).then(|| Fault::too_long(path, detail))
}

fn bytes(annotations: &BTreeMap<String, String>) -> usize {
    annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum()
}

fn node_key_bytes(node: &NodeSettings) -> usize {
    let taints = node
        .taints
        .iter()
        .flat_map(|taint| [&taint.key, &taint.effect]);
    key_bytes(
        node.labels
            .keys()
            .chain(node.annotations.keys())
            .chain(taints),
    )
}

fn key_bytes<'a>(keys: impl Iterator<Item = &'a String>) -> usize {
    keys.map(|key| key.len() + LISTING_BYTES).sum()
}
