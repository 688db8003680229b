//! Limits on the memory that reading one file may take. docs/commands.md states the same figures.

use serde_json::Value;

pub(super) const FILE_BYTES: usize = 32 << 20;
/// The most values in a file. A small value takes far more memory than its text, so the limit on
/// bytes is not enough.
pub(super) const VALUES: usize = 1_500_000;
/// How many values a map or a document counts as. Even the smallest map takes over 600 bytes.
pub(super) const MAP_WEIGHT: usize = 10;
/// The most values in one object. It is lower than a file's, since checking an object takes several
/// copies of it.
pub(super) const OBJECT_VALUES: usize = 300_000;
/// The deepest nesting. It is below serde_json's own limit of 128, so that whatever was read can be
/// read again as JSON.
pub(super) const DEPTH: usize = 120;
/// The most values that a file's YAML anchors and aliases may copy.
pub(super) const COPIED_VALUES: usize = 500_000;
/// The most bytes of strings and keys that a file's YAML anchors and aliases may copy.
pub(super) const COPIED_BYTES: usize = 16 << 20;

/// What a value counts as towards the limits.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) values: usize,
    pub(super) bytes: usize,
    pub(super) depth: usize,
}

impl Size {
    pub(super) fn of(value: &Value) -> Self {
        let mut size = Self {
            values: 1,
            bytes: 0,
            depth: 0,
        };
        match value {
            Value::Array(items) => {
                size.depth = 1;
                for item in items {
                    size.add_child(Self::of(item));
                }
            }
            Value::Object(fields) => {
                size.values = MAP_WEIGHT;
                size.depth = 1;
                for (key, field) in fields {
                    size.bytes += key.len();
                    size.add_child(Self::of(field));
                }
            }
            Value::String(text) => size.bytes = text.len(),
            _ => {}
        }
        size
    }

    pub(super) fn add_child(&mut self, child: Self) {
        self.values += child.values;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}
