//! Writes values as Rust literals.

use serde_json::Value;

/// A string literal. Rust's `Debug` escapes all that the compiler would not take as it is.
pub(crate) fn string(text: &str) -> String {
    format!("{text:?}")
}

/// An array of string literals.
pub(crate) fn strings(texts: &[String]) -> String {
    format!("{texts:?}")
}

/// The value as `json!` takes it. JSON's own escapes are not Rust's.
pub(crate) fn json(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        // Without a suffix, an integer is an `i32`.
        Value::Number(number) => match number.as_i64() {
            Some(whole) if i32::try_from(whole).is_err() => format!("{whole}_i64"),
            None if number.is_u64() => format!("{number}_u64"),
            _ => number.to_string(),
        },
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(json).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let fields: Vec<String> = fields
                .iter()
                .map(|(name, field)| format!("{}: {}", string(name), json(field)))
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Null | Value::Bool(_) => value.to_string(),
    }
}
