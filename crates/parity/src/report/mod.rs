//! Where the new side's answers differ from the old server's.

mod tally;
mod text;

pub(crate) use tally::Tally;

use crate::{
    Mismatch, Subject,
    cases::Question,
    compare::{Finding, bracketed},
    outcome::shortened,
};
use serde::Serialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const MAX_CHANGE_CHARS: usize = 60;

/// The result of a [`replay`](crate::replay). `Display` gives it as a list of things to do.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The API group.
    pub group: String,
    /// The seed of the cases.
    pub seed: u64,
    /// Every case that was compared.
    pub total: Score,
    /// The creates with one field left out or one scalar made wrong, at the versions that both sides
    /// serve. Here two answers are equal if
    /// both refuse, or both accept with the same content, whatever their metadata.
    pub changed_creates: Score,
    /// The same as `changed_creates`, for each kind.
    pub changed_creates_by_kind: BTreeMap<String, Score>,
    /// How many updates and views wait for another difference, because the new side refuses their
    /// object or stores it otherwise.
    pub skipped: usize,
    /// By kind, and then the gravest first.
    pub differences: Vec<Difference>,
    /// What the old server could not be asked about, and why.
    pub not_checked: Vec<String>,
    /// The kinds and versions of which the old server accepted no object. That both sides refuse
    /// them shows nothing.
    pub without_valid_object: Vec<String>,
}

/// How many cases got equal answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// How many were compared.
    pub cases: usize,
    /// How many of those were equal.
    pub equal: usize,
}

/// The sort of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Operation {
    /// A create.
    Create,
    /// An update of a stored object.
    Update,
    /// A read of a stored object at another version.
    View,
}

/// All the cases that differ in one way at one field.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// The kind.
    pub kind: String,
    /// The path, with `[*]` for list items and map values. It is empty for the whole object.
    pub field: String,
    /// What was asked.
    pub operation: Operation,
    /// What the new side does.
    pub mismatch: Mismatch,
    /// The versions at which it does.
    pub versions: BTreeSet<String>,
    /// In how many cases.
    pub count: usize,
    /// The smallest case. There is none if the kind is not served, or only stored objects show it.
    pub example: Option<Example>,
    /// The names of the stored objects that show it as they are.
    pub stored_objects: BTreeSet<String>,
}

/// One case, with both answers.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Example {
    /// The version of the request.
    pub version: String,
    /// The object that is sent. For a view, it is the one that is stored.
    pub request: Value,
    /// For an update, the object that is stored before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Value>,
    /// What tells the request from a valid or a stored object, or at which version it is read.
    pub change: Option<String>,
    /// The old server's answer.
    pub old: String,
    /// The new side's answer.
    pub new: String,
    #[serde(skip)]
    pub(crate) base: Value,
    #[serde(skip)]
    pub(crate) question: Question,
}

impl Report {
    /// Whether the new side answered every case as the old server did, and each kind had a valid one.
    pub fn is_equal(&self) -> bool {
        self.differences.is_empty() && self.without_valid_object.is_empty()
    }
}

impl Score {
    /// The share of equal answers, from 0 to 100. With no cases it is 100.
    pub fn percent(self) -> f64 {
        match self.cases {
            0 => 100.0,
            cases => 100.0 * self.equal as f64 / cases as f64,
        }
    }

    fn add(&mut self, is_equal: bool) {
        self.cases += 1;
        self.equal += usize::from(is_equal);
    }
}

impl Example {
    pub(crate) fn new(
        subject: &Subject,
        base: &Value,
        question: &Question,
        finding: Finding,
    ) -> Self {
        let change = match question {
            Question::View(version) => Some(format!("read at {version}")),
            _ => question.edit().map(|edit| {
                let place = bracketed(&edit.location);
                match edit.value.as_ref().map(Value::to_string) {
                    Some(value) => {
                        format!("{place} set to {}", shortened(&value, MAX_CHANGE_CHARS))
                    }
                    None => format!("{place} left out"),
                }
            }),
        };
        Self {
            version: subject.resource.version.clone(),
            request: question.request(base),
            stored: matches!(question, Question::Update(_)).then(|| base.clone()),
            change,
            old: finding.old,
            new: finding.new,
            base: base.clone(),
            question: question.clone(),
        }
    }
}
