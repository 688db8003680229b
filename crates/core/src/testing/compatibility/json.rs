//! Reads the lists and objects of a CRD, any of which may be absent.

use serde_json::Value;

/// The items of a list. Anything else has none.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of an object. Anything else has none.
pub(super) fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The items of `list` that `other` does not have.
pub(super) fn difference<'a>(list: &'a Value, other: &Value) -> Vec<&'a Value> {
    items(list)
        .iter()
        .filter(|item| !items(other).contains(item))
        .collect()
}
