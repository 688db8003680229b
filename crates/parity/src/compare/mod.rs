//! Compares the two sides' answers to one question.

mod fields;
mod values;

pub(crate) use fields::{named_by, pattern_of};
pub(crate) use values::differences;

use crate::{
    Subject,
    cases::Question,
    outcome::{Fault, Outcome, any_type, is_blank, shortened},
};
use serde::Serialize;
use serde_json::Value;
use slipway_core::{Location, Segment};

const MAX_VALUE_CHARS: usize = 120;

/// The way in which the new side's answer differs from the old server's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mismatch {
    /// It lacks the kind, or this version of it.
    NotServed,
    /// It refuses what the old server accepts. Clients that work today would break.
    Refuses,
    /// It accepts what the old server refuses.
    Accepts,
    /// It lacks a value that the old server sets or keeps.
    MissingValue,
    /// It has a value that the old server drops, or does not set.
    ExtraValue,
    /// It has another value.
    OtherValue,
    /// Both refuse, and name different fields.
    OtherField,
}

impl Mismatch {
    /// Whether both sides accept, and it is the objects that differ.
    pub(crate) fn is_in_values(self) -> bool {
        matches!(
            self,
            Self::MissingValue | Self::ExtraValue | Self::OtherValue
        )
    }
}

/// One way in which two answers differ.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) mismatch: Mismatch,
    /// A pattern of the schema. It is empty for the whole object.
    pub(crate) field: Location,
    /// What each side said, in a few words.
    pub(crate) old: String,
    pub(crate) new: String,
}

/// A question as it was asked.
pub(crate) struct Asked<'a> {
    /// The kind at the version of the answers.
    pub(crate) subject: &'a Subject,
    pub(crate) base: &'a Value,
    pub(crate) question: &'a Question,
    /// The places where the two sides already differed before the question.
    pub(crate) inherited: &'a [Location],
}

impl Asked<'_> {
    pub(crate) fn compare(&self, old: &Outcome, new: &Outcome) -> Vec<Finding> {
        let edited = self.question.edit();
        let edited = edited.map(|edit| pattern_of(self.subject, &edit.location));
        let named = |faults| named_by(self.subject, &self.question.request(self.base), faults);
        let (mismatch, field) = match (old, new) {
            (Outcome::Accepted(old), Outcome::Accepted(new)) => return self.values(old, new),
            (Outcome::Accepted(_), Outcome::Refused(faults)) => {
                (Mismatch::Refuses, named(faults).or(edited))
            }
            // The edit says best where the fault is if it set one scalar, since servers name fields
            // loosely. But one immutable struct must not be listed once for each of its fields.
            (Outcome::Refused(faults), Outcome::Accepted(_)) => {
                let is_exact = |place: &Location| {
                    let is_scalar = self.subject.shape_at(place).is_scalar();
                    place.is_in("metadata")
                        || (is_scalar && matches!(self.question, Question::Create(_)))
                };
                let exact = edited.clone().filter(is_exact);
                (
                    Mismatch::Accepts,
                    exact.or_else(|| named(faults)).or(edited),
                )
            }
            (Outcome::Refused(old), Outcome::Refused(new)) if fields::agree(old, new) => {
                return Vec::new();
            }
            (Outcome::Refused(faults), Outcome::Refused(_)) => {
                (Mismatch::OtherField, edited.or_else(|| named(faults)))
            }
        };
        vec![Finding {
            mismatch,
            field: field.unwrap_or_default(),
            old: verdict(old),
            new: verdict(new),
        }]
    }

    fn values(&self, old: &Value, new: &Value) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        for place in differences(old, new) {
            // What a stored object's metadata holds is private, so only a create's is known.
            let is_create = matches!(self.question, Question::Create(_));
            if (place.is_in("metadata") && !is_create)
                || self.inherited.iter().any(|known| known.overlaps(&place))
            {
                continue;
            }
            let [old, new] = [old, new].map(|side| place.get(side).filter(|set| !is_blank(set)));
            let mismatch = match (old, new) {
                (_, None) => Mismatch::MissingValue,
                (None, _) => Mismatch::ExtraValue,
                _ => Mismatch::OtherValue,
            };
            let field = pattern_of(self.subject, &place);
            let mut known = findings.iter();
            if !known.any(|known| known.mismatch == mismatch && known.field == field) {
                findings.push(Finding {
                    mismatch,
                    field,
                    old: describe_value(&place, old),
                    new: describe_value(&place, new),
                });
            }
        }
        findings
    }
}

fn verdict(outcome: &Outcome) -> String {
    let Outcome::Refused(faults) = outcome else {
        return "accepted".to_owned();
    };
    let describe = |fault: &Fault| match (fault.field.as_str(), fault.message.as_str()) {
        ("", only) | (only, "") => only.to_owned(),
        (field, message) => format!("{field}: {message}"),
    };
    let faults = slipway_core::list_up_to(1, "", faults.iter().map(describe));
    format!("refused: {faults}")
}

fn describe_value(place: &Location, value: Option<&Value>) -> String {
    let place = bracketed(place);
    match value.map(|value| (value, any_type(value))) {
        None => format!("{place} is not set"),
        Some((_, Some(type_name))) => format!("{place} is some {type_name}"),
        Some((value, None)) => {
            let value = shortened(&value.to_string(), MAX_VALUE_CHARS);
            format!("{place} is {value}")
        }
    }
}

/// The place as a path, with brackets around each name that would not read as one.
pub(crate) fn bracketed(place: &Location) -> Location {
    let segments = place.0.iter().map(|segment| match segment.name() {
        Some(name) if name.contains(['.', '/', '[']) => Segment::Key(name.to_owned()),
        Some(name) => Segment::Field(name.to_owned()),
        None => segment.clone(),
    });
    Location(segments.collect())
}
