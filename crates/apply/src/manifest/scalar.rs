//! What kubectl takes a YAML scalar to mean.
//!
//! Its rules are neither YAML 1.1's nor 1.2's, and serde-saphyr's options only come near them.

use super::error::Cause;
use k8s_openapi::ByteString;
use serde_json::Value;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

const NOT_FINITE: Cause = Cause::NotJson("JSON has no infinity and no NaN; quote the value");
const NOT_BASE64: Cause = Cause::NotJson("a !!binary value must be base64 of UTF-8 text");

/// The value of a scalar. A whole float such as `1e7` stays a float here, since as a key it is
/// spelled differently from an integer.
pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Cause> {
    match tag {
        Some(tag) => tagged(text, tag),
        None if style == ScalarStyle::Plain => plain(text),
        None => Ok(text.into()),
    }
}

/// A scalar with a tag, such as `!!int`. Any tag that is not listed here gives a string.
fn tagged(text: &str, tag: &Tag) -> Result<Value, Cause> {
    let has_tagged_type = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value: &Value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("binary") => return binary(text).ok_or(NOT_BASE64),
        _ => return Ok(text.into()),
    };
    let value = plain(text)?;
    if !has_tagged_type(&value) {
        return Err(Cause::NotJson("the value does not fit its tag"));
    }
    Ok(value)
}

/// A scalar without quotes.
fn plain(text: &str) -> Result<Value, Cause> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return Err(NOT_FINITE),
        _ if matches!(without_sign(text), ".inf" | ".Inf" | ".INF") => return Err(NOT_FINITE),
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    // Underscores may stand anywhere, but after a leading dot only between digits.
    let may_be_number = match text.chars().next()? {
        '.' => text
            .match_indices('_')
            .all(|(index, _)| is_between_digits(text, index)),
        first => first.is_ascii_digit() || first == '+' || first == '-',
    };
    if !may_be_number {
        return None;
    }

    let text = text.replace('_', "");
    if let Some(integer) = integer(&text) {
        return Some(integer);
    }
    let float: f64 = text.parse().ok()?;
    float.is_finite().then(|| float.into())
}

fn is_between_digits(text: &str, index: usize) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text[..index].ends_with(is_digit) && text[index + 1..].starts_with(is_digit)
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = without_sign(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // `from_str_radix` would accept a second sign.
    if digits.starts_with('+') {
        return None;
    }

    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Value::from)
    } else {
        Some(magnitude.into())
    }
}

fn binary(text: &str) -> Option<Value> {
    let base64: String = text.split_whitespace().collect();
    let ByteString(bytes) = serde_json::from_value(base64.into()).ok()?;
    String::from_utf8(bytes).ok().map(Value::from)
}

/// Turns `3.0` into `3`, as kubectl does, so that an integer field accepts it.
pub(super) fn integer_if_whole(value: Value) -> Value {
    if value.is_f64()
        && let Some(float) = value.as_f64()
        && let Ok(integer) = float.to_string().parse::<i64>()
    {
        return integer.into();
    }
    value
}

/// The string that a value becomes as the key of a mapping.
pub(super) fn key(value: Value) -> Result<String, Cause> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) if number.is_f64() => {
            Ok(float_key(number.as_f64().unwrap_or_default() as f32))
        }
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Null => Err(Cause::NotJson("a key may not be null; quote it")),
        _ => Err(Cause::NotJson(
            "a key may not be a mapping or a sequence; is a {{ template }} not filled in?",
        )),
    }
}

/// Formats a float as Go's `%g` does at 32 bits, which is how kubectl spells it as a key.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        // The number is too large for 32 bits.
        return float.to_string().replace("inf", ".inf");
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}
