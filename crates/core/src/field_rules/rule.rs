//! One rule about one field.

use super::format::{Format, Pattern};
use crate::location::Location;
use serde_json::Value;
use std::fmt;

/// What must hold at each place that a pattern stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The field, with `[*]` for each item of a list or value of a map.
    pub field: Location,
    /// What must hold there.
    pub check: Check,
}

/// The sorts of rule. [`FieldRules`](crate::FieldRules) has a method for each, which explains it.
#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    /// The value of the field where it is unset.
    Default(Value),
    /// The field is set.
    Required,
    /// The string, list or map is not empty.
    NotEmpty,
    /// The string is one of these.
    Enum(Vec<String>),
    /// The string has this format, which that pattern decides.
    Format(Format, Pattern),
    /// The string matches.
    Pattern(Pattern),
    /// The string has at least this many characters.
    MinLength(usize),
    /// The string has at most this many characters.
    MaxLength(usize),
    /// The list or map has at most this many entries.
    MaxItems(usize),
    /// The number is at least this.
    Minimum(i64),
    /// The number is at most this.
    Maximum(i64),
    /// The object has at least one of these fields.
    AnySet(Vec<String>),
    /// The object has at least one of these fields, and that one is not empty.
    AnyNotEmpty(Vec<String>),
    /// The object has at most one of these fields that is not empty.
    Exclusive(Vec<String>),
    /// If the field is not empty, then neither is one of these beside it.
    Needs(Vec<String>),
    /// If the string has this value, then one of these fields beside it is not empty.
    ValueNeeds(String, Vec<String>),
    /// An update does not change the field.
    Immutable,
    /// An update does not replace one value of the field by another.
    FixedOnceSet,
}

/// Whether Go would take the value for unset: null, `""`, `false`, 0 or `[]`.
///
/// An object is never empty in this sense, because a Go pointer to an empty struct is set.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(_) => false,
    }
}

/// What the rule asks of its field, such as `must be at most 63 characters`.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default(value) => write!(f, "defaults to {value}"),
            Self::Required => write!(f, "must be set"),
            Self::NotEmpty => write!(f, "must not be empty"),
            Self::Enum(values) => write!(f, "must be one of {}", values.join(", ")),
            Self::Format(format, _) => write!(f, "must be {}", format.description()),
            Self::Pattern(pattern) => write!(f, "must match {}", pattern.as_str()),
            Self::MinLength(limit) => write!(f, "must be at least {limit} characters"),
            Self::MaxLength(limit) => write!(f, "must be at most {limit} characters"),
            Self::MaxItems(limit) => write!(f, "must have at most {limit} items"),
            Self::Minimum(limit) => write!(f, "must be at least {limit}"),
            Self::Maximum(limit) => write!(f, "must be at most {limit}"),
            Self::AnySet(names) | Self::AnyNotEmpty(names) => {
                write!(f, "must have one of {}", names.join(", "))
            }
            Self::Exclusive(names) => write!(f, "may have only one of {}", names.join(", ")),
            Self::Needs(names) => write!(f, "needs {}", names.join(" or ")),
            Self::ValueNeeds(value, names) => {
                write!(f, "needs {} if it is {value}", names.join(" or "))
            }
            Self::Immutable => write!(f, "is immutable"),
            Self::FixedOnceSet => write!(f, "cannot change once it is set"),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.0.is_empty() {
            write!(f, "the object {}", self.check)
        } else {
            write!(f, "{} {}", self.field, self.check)
        }
    }
}
