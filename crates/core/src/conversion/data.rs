//! Compares JSON values by the data that they hold.

use serde_json::{Number, Value};

/// Whether two values are equal, apart from the spelling of numbers. Go writes 1.0 as 1.
pub(crate) fn same_data(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(these), Value::Object(those)) => {
            let is_there = |(name, one)| {
                those
                    .get::<String>(name)
                    .is_some_and(|other| same_data(one, other))
            };
            these.len() == those.len() && these.iter().all(is_there)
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_spelling_of_numbers_makes_no_difference() {
        for (one, other, expected) in [
            (json!({"a": null}), json!({}), false),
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
