//! What a server says to a create or an update.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_apply::json::{items, text};

/// A server's answer to one write.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// The object as the server would store it.
    Accepted(Value),
    /// Why it would not.
    Refused(Refusal),
}

/// A server's reasons to refuse an object.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Refusal {
    /// The HTTP status.
    pub code: u16,
    /// There is at least one. If the server lists none, its message is the only one.
    pub causes: Vec<Cause>,
}

/// One fault that a server found. Its message may quote the object's values.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Cause {
    /// The path as the server wrote it, which need not be a path of the object. It may be empty.
    pub field: String,
    /// The type, such as `FieldValueRequired`. It may be empty.
    pub reason: String,
    /// The server's words.
    pub message: String,
}

impl Answer {
    /// The object that the server would store, if it would.
    pub fn accepted(&self) -> Option<&Value> {
        match self {
            Self::Accepted(object) => Some(object),
            Self::Refused(_) => None,
        }
    }

    /// Whether the server accepted the object.
    pub fn is_accepted(&self) -> bool {
        self.accepted().is_some()
    }

    /// Whether the server refused the object for what it holds.
    ///
    /// Any other refusal, such as admission's 403, may depend on the user or on other objects.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused(refusal) if matches!(refusal.code, 400 | 422))
    }

    /// The causes of a refusal. An acceptance has none.
    pub fn causes(&self) -> &[Cause] {
        match self {
            Self::Accepted(_) => &[],
            Self::Refused(refusal) => &refusal.causes,
        }
    }
}

impl Refusal {
    /// Reads the body of an error response, which is a `Status` unless the server is very old.
    pub(crate) fn parse(code: u16, body: &str) -> Self {
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let listed = items(&status["details"]["causes"]).iter();
        let mut causes: Vec<Cause> = listed
            .map(|cause| Cause {
                field: text(&cause["field"]).to_owned(),
                reason: text(&cause["reason"]).to_owned(),
                message: text(&cause["message"]).to_owned(),
            })
            .collect();
        if causes.is_empty() {
            causes.push(Cause {
                field: String::new(),
                reason: String::new(),
                message: status["message"].as_str().unwrap_or(body).to_owned(),
            });
        }
        Self { code, causes }
    }

    /// Whether one of its causes has `words` in its field or its message.
    pub(crate) fn mentions(&self, words: &str) -> bool {
        let mut causes = self.causes.iter();
        causes.any(|cause| cause.field.contains(words) || cause.message.contains(words))
    }
}
