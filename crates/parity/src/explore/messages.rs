//! Reads hints out of a server's messages. A hint is only ever something to try.

use super::values::GARBAGE;
use crate::{Cause, Subject};
use serde_json::Value;
use slipway_core::{Location, Segment};
use std::collections::BTreeSet;

const SUPPORTED: &str = "supported values: ";
const REGEX: &str = "regex used for validation is '";
const CLOSED_LISTS: [&str; 4] = [
    "alid values are",
    "alid operators are",
    "ust be one of",
    "One of",
];
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The short texts between quotes, in order.
pub(crate) fn quoted(message: &str) -> Vec<String> {
    let message = message.split(REGEX).next().unwrap_or_default();
    let mut found = Vec::new();
    for quote in QUOTES {
        for text in message.split(quote).skip(1).step_by(2) {
            let is_word = !text.contains(char::is_whitespace) && !text.contains(QUOTES);
            if is_word && (1..=64).contains(&text.len()) && !found.iter().any(|seen| seen == text) {
                found.push(text.to_owned());
            }
        }
    }
    found
}

/// The values that a refusal of [`GARBAGE`] offers in its place, if it reads like a list of them.
pub(crate) fn choices(cause: &Cause) -> Vec<String> {
    let message = &cause.message;
    if let Some((_, list)) = message.split_once(SUPPORTED) {
        let list = list.split(", ").map(|value| value.trim().trim_matches('"'));
        let mut values: Vec<String> = list.map(str::to_owned).collect();
        values.retain(|value| !value.is_empty());
        return values;
    }
    // Without that phrase, quotes mostly hold examples and the characters that a format allows.
    let is_format = message.contains("e.g.") || message.contains(REGEX);
    let mut values = quoted(&message.replace(GARBAGE, ""));
    values.retain(|value| !is_format && value.starts_with(char::is_alphanumeric));
    values
}

/// The values that a field's description lists, if it says that there are no others.
pub(crate) fn described_choices(description: &str) -> Vec<String> {
    // Kubernetes' generator writes this for a type that is marked as an enum.
    if let Some((_, list)) = description.split_once("Possible enum values:") {
        let entries = list.split(" - `\"").skip(1);
        let values = entries.filter_map(|entry| Some(entry.split_once("\"`")?.0.to_owned()));
        return values.filter(|value| !value.is_empty()).collect();
    }
    let Some((_, rest)) = CLOSED_LISTS
        .iter()
        .find_map(|phrase| description.split_once(phrase))
    else {
        return Vec::new();
    };
    let sentence = rest.split(". ").next().unwrap_or_default();
    let words = sentence.split(|letter: char| !letter.is_ascii_alphanumeric());
    let names = words.filter(|word| word.starts_with(char::is_uppercase));
    names.map(str::to_owned).collect()
}

/// The regular expression that a message names, anchored at both ends.
pub(crate) fn regex(cause: &Cause) -> Option<String> {
    let (_, rest) = cause.message.split_once(REGEX)?;
    let (pattern, _) = rest.rsplit_once('\'')?;
    Some(format!("^({pattern})$"))
}

/// Whether it says that a string is too long.
pub(crate) fn is_about_length(cause: &Cause) -> bool {
    cause.reason == "FieldValueTooLong" || complaint(cause).contains("must be no more than")
}

/// The whole numbers in the messages.
pub(crate) fn numbers(causes: &[Cause]) -> BTreeSet<i64> {
    let mut numbers = BTreeSet::new();
    for cause in causes {
        let words = cause
            .message
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        numbers.extend(words.filter_map(|word| word.parse::<i64>().ok()));
    }
    numbers
}

/// Whether the cause has `name` as a word, in any case.
pub(crate) fn names(cause: &Cause, name: &str) -> bool {
    let words = |text| str::split(text, |letter: char| !letter.is_ascii_alphanumeric());
    words(&cause.message)
        .chain(words(&cause.field))
        .any(|word| word.eq_ignore_ascii_case(name))
}

/// What is wrong, without the value that the message quotes before it.
pub(crate) fn complaint(cause: &Cause) -> &str {
    let message = cause.message.as_str();
    let rest = ["Invalid value: ", "Unsupported value: "]
        .iter()
        .find_map(|prefix| message.strip_prefix(prefix));
    let Some(rest) = rest else {
        return message;
    };
    // A value is quoted, or is a structure in braces or brackets, or is a bare word.
    let end = match rest.chars().next() {
        Some('"') => rest.find("\": "),
        _ => rest.rfind("}: ").or_else(|| rest.rfind("]: ")),
    };
    let after = &rest[end.unwrap_or_default()..];
    after.split_once(": ").map_or("", |(_, detail)| detail)
}

/// The place that a cause is about, as far as its path can be followed in the schema.
///
/// Servers name fields by their Go names or as another version has them, and leave out indices. So
/// case is ignored, and a segment that the schema lacks is passed over.
pub(crate) fn locate(subject: &Subject, object: &Value, cause: &Cause) -> Location {
    let mut found = Location::default();
    for segment in Location::parse(&cause.field).0 {
        let mut parent = found.clone();
        let schema = subject.schema_at(&parent);
        if schema["type"] == "array" {
            if let Segment::Index(_) = segment {
                found = parent.join(segment);
                continue;
            }
            parent = parent.join(Segment::Index(0));
        }
        let Some(name) = segment.name() else {
            continue;
        };
        if parent
            .get(object)
            .is_some_and(|map| map.get(name).is_some())
            && schema["additionalProperties"].is_object()
        {
            found = parent.join(Segment::Key(name.to_owned()));
        } else if let Some(known) = subject
            .field_names(&parent)
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(name))
        {
            found = parent.field(known);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(message: &str) -> Cause {
        Cause {
            field: String::new(),
            reason: String::new(),
            message: message.to_owned(),
        }
    }

    #[test]
    fn a_list_of_choices_is_told_from_examples() {
        for (message, expected) in [
            (
                r#"Unsupported value: "x": supported values: "A", "b/c""#,
                "A b/c",
            ),
            ("Unsupported value: \"x\": supported values: A, B", "A B"),
            (
                r#"Required value: mode must be "Manual" or "Auto""#,
                "Manual Auto",
            ),
            ("must consist of '-' or '.' (e.g. 'my-name')", ""),
        ] {
            assert_eq!(choices(&cause(message)).join(" "), expected);
        }
    }

    #[test]
    fn a_description_lists_choices_only_if_it_says_so() {
        for (description, expected) in [
            (
                "Possible enum values:\n - `\"A\"` the first\n - `\"b\"`",
                "A b",
            ),
            (
                "How to sort. Valid values are Up and Down. Default is Up.",
                "Up Down",
            ),
            ("A zone, such as UTC or Local.", ""),
        ] {
            assert_eq!(described_choices(description).join(" "), expected);
        }
    }

    #[test]
    fn a_complaint_leaves_out_the_value() {
        for (message, expected) in [
            (r#"Invalid value: "a: b": must be short"#, "must be short"),
            (
                r#"Invalid value: {"a": "secret"}: is immutable"#,
                "is immutable",
            ),
            ("Invalid value: -1: too small: by far", "too small: by far"),
            ("Required value", "Required value"),
        ] {
            assert_eq!(complaint(&cause(message)), expected);
        }
    }
}
