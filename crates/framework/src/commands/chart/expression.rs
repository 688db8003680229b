//! Builds expressions of Helm's template language.

use serde_json::Value;

/// The namespace that the manifests are generated for. Templates have the release's in its place.
pub(super) const NAMESPACE_PLACEHOLDER: &str = "chart-namespace";

/// The chosen providers, sorted and joined by commas.
pub(super) const CHOSEN_PROVIDERS: &str =
    r#"(.Values.providers | default list | uniq | sortAlpha | join ",")"#;

/// Whether an optional component is switched on.
pub(super) fn is_enabled(component: &str) -> String {
    format!(r#"(dig "{component}" "enabled" false .Values.AsMap)"#)
}

/// A list setting. It is empty if the user set it to null, because `concat` fails on a null.
pub(super) fn list(setting: &str) -> String {
    format!("(.Values.{setting} | default list)")
}

/// A map setting. It is empty if the user set it to null, because `merge` fails on a null.
pub(super) fn map(setting: &str) -> String {
    format!("(.Values.{setting} | default dict)")
}

/// An expression that evaluates to a JSON value.
pub(super) fn literal(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let mut arguments = String::new();
            for item in items {
                arguments += &format!(" {}", literal(item));
            }
            format!("(list{arguments})")
        }
        Value::Object(fields) => {
            let mut arguments = String::new();
            for (key, field) in fields {
                arguments += &format!(" {key:?} {}", literal(field));
            }
            format!("(dict{arguments})")
        }
        Value::String(text) if text.contains(NAMESPACE_PLACEHOLDER) => {
            let format = text.replace(NAMESPACE_PLACEHOLDER, "%s");
            format!("(printf {format:?} .Release.Namespace)")
        }
        scalar => scalar.to_string(),
    }
}
