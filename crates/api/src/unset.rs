//! Tells whether a field is set. Go clients send a zero value for a field that they leave unset.

/// For serde's `skip_serializing_if`, to leave out a field that holds its default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Returns the text, or `None` if it is missing or empty.
pub(crate) fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
