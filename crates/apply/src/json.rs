//! Small accessors for untyped objects, in which any field may be absent or of the wrong type.

use serde_json::{Map, Value};

/// The items of an array. Anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Anything else is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The keys and values of an object. Anything else has none.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().map(Map::iter).into_iter().flatten()
}

/// Removes a field, if `value` is an object that has it.
pub fn remove_field(value: &mut Value, name: &str) {
    if let Value::Object(fields) = value {
        fields.remove(name);
    }
}
