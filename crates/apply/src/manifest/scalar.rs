//! What kubectl takes a YAML scalar to mean.
//!
//! Its rules are neither YAML 1.1's nor 1.2's, and serde-saphyr's options only come near them.

use super::Cause;
use k8s_openapi::ByteString;
use serde_json::Value;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

const NOT_FINITE: Cause = Cause::NotJson("JSON has no infinity and no NaN; quote the value");

/// A float stays a float here, even a whole one, since that decides how it is spelled as a key.
pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Cause> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain {
            plain(text)
        } else {
            Ok(text.into())
        };
    };
    let fits = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value: &Value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("binary") => {
            return binary(text).ok_or(Cause::NotJson(
                "a !!binary value must be base64 of UTF-8 text",
            ));
        }
        _ => return Ok(text.into()),
    };
    Some(plain(text)?)
        .filter(fits)
        .ok_or(Cause::NotJson("the value does not fit its tag"))
}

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
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return Err(NOT_FINITE),
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    let is_digit = |c: char| c.is_ascii_digit();
    // Underscores may stand anywhere, but after a leading dot only between digits.
    let is_candidate = match text.chars().next()? {
        '.' => text
            .match_indices('_')
            .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)),
        first => is_digit(first) || first == '+' || first == '-',
    };
    let text = is_candidate.then(|| text.replace('_', ""))?;
    integer(&text).or_else(|| {
        text.parse::<f64>()
            .ok()
            .filter(|float| float.is_finite())
            .map(Value::from)
    })
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (
            if unsigned(text).starts_with('0') {
                8
            } else {
                10
            },
            unsigned(text),
        ),
    };
    let size = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(size).map(Value::from)
    } else {
        Some(size.into())
    }
}

fn binary(text: &str) -> Option<Value> {
    let ByteString(bytes) =
        serde_json::from_value(text.split_whitespace().collect::<String>().into()).ok()?;
    String::from_utf8(bytes).ok().map(Value::from)
}

/// kubectl sends `3.0` as `3`, so an integer field takes it.
pub(super) fn whole_if_possible(value: Value) -> Value {
    let float = value.as_f64().filter(|_| value.is_f64());
    float
        .and_then(|float| float.to_string().parse::<i64>().ok())
        .map_or(value, Value::from)
}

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

/// Go's `%g`, at 32 bits.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        Some(_) => float.to_string(),
        None => float.to_string().replace("inf", ".inf"),
    }
}
