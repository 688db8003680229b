//! Lists names in a message, without letting the message grow with their number.

use std::fmt::Display;

/// Joins the first `limit` items, and only counts the rest. It suits conditions, events and errors
/// that could otherwise name thousands of objects.
///
/// ```
/// let text = slipway_core::list_up_to(2, ", ", ["a", "b", "c", "d"]);
/// assert_eq!(text, "a, b and 2 more");
/// ```
pub fn list_up_to(
    limit: usize,
    separator: &str,
    items: impl IntoIterator<Item = impl Display>,
) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(limit);
    let first: Vec<String> = first.map(|item| item.to_string()).collect();
    let shown = first.join(separator);
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_items_past_the_limit_are_counted() {
        for (count, expected) in [(0, ""), (2, "0; 1"), (5, "0; 1 and 3 more")] {
            assert_eq!(list_up_to(2, "; ", 0..count), expected);
        }
    }
}
