//! Limits that are either a count or a percentage, such as `maxSurge` and `maxUnhealthy`.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// Returns the number in a limit, or `None` if it has none. As on the 2018 server, every string is
/// a percentage, with or without its `%`.
pub(crate) fn number(limit: &IntOrString) -> Option<i64> {
    match limit {
        IntOrString::Int(count) => Some((*count).into()),
        IntOrString::String(text) => text.replace('%', "").parse().ok(),
    }
}

/// Whether `text` is only digits and a final `%`. This is stricter than [`number`].
pub(crate) fn is_plain_percentage(text: &str) -> bool {
    text.strip_suffix('%')
        .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
