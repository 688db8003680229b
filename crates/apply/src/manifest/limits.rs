//! What one file may cost. docs/commands.md states the same figures.

use serde_json::Value;

pub(super) const FILE_BYTES: usize = 32 << 20;
/// Small values take far more memory than text, so the size alone is no bound.
pub(super) const VALUES: usize = 1_500_000;
/// How many values a map or a document counts as. Even the smallest map takes over 600 bytes.
pub(super) const MAP_WEIGHT: usize = 10;
/// Checking an object takes several copies of it.
pub(super) const OBJECT_VALUES: usize = 300_000;
/// Below serde_json's own limit of 128, so that whatever was read can be read again as JSON.
pub(super) const DEPTH: usize = 120;
pub(super) const COPIED_VALUES: usize = 500_000;
pub(super) const COPIED_BYTES: usize = 16 << 20;

/// How many values this counts as.
pub(super) fn weight(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(weight).sum::<usize>(),
        Value::Object(fields) => MAP_WEIGHT + fields.values().map(weight).sum::<usize>(),
        _ => 1,
    }
}
