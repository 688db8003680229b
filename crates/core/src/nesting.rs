//! Measures how deeply JSON nests.

use serde_json::Value;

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
