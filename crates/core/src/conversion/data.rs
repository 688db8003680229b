//! Compares JSON values by the data that they hold.

use serde_json::{Number, Value};

/// Whether two values are equal, apart from fields that are null and the spelling of numbers.
///
/// Typed clients write an unset field as null or leave it out, and Go writes 1.0 as 1.
pub(crate) fn same_data(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(these), Value::Object(those)) => {
            let mut names = these
                .keys()
                .chain(those.keys().filter(|name| !these.contains_key(*name)));
            names.all(|name| same_data(&one[name], &other[name]))
        }
        (Value::Array(these), Value::Array(those)) => {
            let mut pairs = these.iter().zip(those);
            these.len() == those.len() && pairs.all(|(one, other)| same_data(one, other))
        }
        (Value::Number(one), Value::Number(other)) if one.is_f64() != other.is_f64() => {
            number_text(one) == number_text(other)
        }
        _ => one == other,
    }
}

/// A number's text, without a fraction of zero.
pub(super) fn number_text(number: &Number) -> String {
    match number.as_f64() {
        Some(float) if number.is_f64() => float.to_string(),
        _ => number.to_string(),
    }
}

/// Removes the fields that are null, at any depth.
pub(super) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                remove_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_nulls(item);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_nulls_and_the_spelling_of_numbers_make_no_difference() {
        for (one, other, expected) in [
            (
                json!({"a": [{"b": null}]}),
                json!({"a": [{}], "c": null}),
                true,
            ),
            (json!([1.0]), json!([1]), true),
            (json!(1.5), json!(1), false),
            (json!({"a": {}}), json!({}), false),
            (json!([null]), json!([]), false),
            (json!("1"), json!(1), false),
        ] {
            assert_eq!(same_data(&one, &other), expected, "{one} and {other}");
            assert_eq!(same_data(&other, &one), expected, "{other} and {one}");
        }
    }
}
