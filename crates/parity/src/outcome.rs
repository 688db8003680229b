//! The part of an answer that is compared.

use crate::{Answer, Cause, Subject, explore::messages::complaint};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use slipway_apply::json::{fields, text};

/// The metadata that a server may set for reasons of its API.
pub(crate) const COMPARED_METADATA: [&str; 3] = ["annotations", "finalizers", "labels"];
const ANY: &str = "$any";
const MAX_FAULTS: usize = 8;
const MAX_MESSAGE_CHARS: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// The object's content and compared metadata, without blank values. It may hold [`any`].
    Accepted(Value),
    Refused(Vec<Fault>),
}

/// One reason for a refusal. Either part may be empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct Fault {
    /// As the server wrote it.
    pub(crate) field: String,
    pub(crate) message: String,
}

impl Outcome {
    pub(crate) fn of(subject: &Subject, answer: &Answer) -> Self {
        let refusal = match answer {
            Answer::Accepted(object) => return Self::Accepted(compared_part(subject, object)),
            Answer::Refused(refusal) => refusal,
        };
        let fault = |cause: &Cause| Fault {
            // This is how a rule on the whole object names its field.
            field: cause.field.replace("<nil>", ""),
            message: if answer.is_invalid() {
                shortened(complaint(cause), MAX_MESSAGE_CHARS)
            } else {
                // Admission may quote other objects.
                format!("refused with the status {}", refusal.code)
            },
        };
        // A server may list its causes in another order each time.
        let mut faults: Vec<Fault> = refusal.causes.iter().map(fault).collect();
        faults.sort();
        faults.dedup();
        faults.truncate(MAX_FAULTS);
        Self::Refused(faults)
    }

    pub(crate) fn accepted(&self) -> Option<&Value> {
        match self {
            Self::Accepted(object) => Some(object),
            Self::Refused(_) => None,
        }
    }
}

/// The content of an object, and its [`COMPARED_METADATA`].
pub(crate) fn compared_part(subject: &Subject, object: &Value) -> Value {
    let mut part = subject.content_of(object);
    for name in COMPARED_METADATA {
        part["metadata"][name] = object["metadata"][name].clone();
    }
    // An operator preserves in these what a version has no field for.
    let preserved = format!("conversion.{}/", subject.resource.group);
    if let Value::Object(annotations) = &mut part["metadata"]["annotations"] {
        annotations.retain(|key, _| !key.starts_with(&preserved));
    }
    if let Value::Object(fields) = &mut part {
        fields.retain(|name, _| name != "apiVersion" && name != "kind");
    }
    without_blanks(&part)
}

/// Whether Go could not tell it from a value that is absent.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        _ => slipway_core::field_rules::is_empty(value),
    }
}

fn without_blanks(value: &Value) -> Value {
    match value {
        Value::Object(_) => {
            let set = fields(value).filter(|(_, field)| !is_blank(field));
            let kept = set.map(|(name, field)| (name.clone(), without_blanks(field)));
            Value::Object(Map::from_iter(kept))
        }
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        _ => value.clone(),
    }
}

/// A placeholder for any value of the same type, where the value is new each time or is private.
pub(crate) fn any(like: &Value) -> Value {
    json!({ANY: type_name(like)})
}

/// The type that a placeholder stands for.
pub(crate) fn any_type(value: &Value) -> Option<&str> {
    value.get(ANY).map(text)
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "list",
        Value::Object(_) => "object",
    }
}

/// The text, cut off with `...` if it has more than `limit` characters.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
