//! Measures how deeply JSON nests.

use serde_json::Value;

/// How many levels an object may have, counting itself. This leaves room for a list or a review
/// around it, below serde_json's own limit of 128.
pub(crate) const MAX_DEPTH: usize = 100;

/// Whether the value has more than `levels` levels of lists and objects. A scalar has none.
pub(crate) fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| nests_deeper(item, levels - 1))
        }
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| nests_deeper(field, levels - 1))
        }
        _ => false,
    }
}
