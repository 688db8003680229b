//! A report as a list of things to do.

use super::{Difference, Example, Operation, Report, Score};
use crate::{Mismatch, cases::Question, outcome::shortened};
use serde_json::Value;
use slipway_apply::json::remove_field;
use slipway_core::list_up_to;
use std::fmt;

/// The JSON has each request in full.
const MAX_REQUEST_CHARS: usize = 400;
const MAX_STRING_CHARS: usize = 40;
const MAX_NAMES: usize = 5;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for of_kind in self.differences.chunk_by(|one, next| one.kind == next.kind) {
            writeln!(
                f,
                "{}: {}\n",
                of_kind[0].kind,
                count(of_kind.len(), "difference")
            )?;
            for difference in of_kind {
                line(f, format_args!("  - {}", difference.task()))?;
                if let Some(example) = &difference.example {
                    write_example(f, example)?;
                }
                if !difference.stored_objects.is_empty() {
                    let names = list_up_to(MAX_NAMES, ", ", &difference.stored_objects);
                    line(f, format_args!("      objects  {names}"))?;
                }
                writeln!(f)?;
            }
        }
        if !self.not_checked.is_empty() {
            writeln!(f, "Not checked:")?;
            for note in &self.not_checked {
                line(f, format_args!("  {note}"))?;
            }
            writeln!(f)?;
        }

        writeln!(
            f,
            "Creates with one field left out or one scalar made wrong:"
        )?;
        let kinds = self.changed_creates_by_kind.iter();
        let mut rows: Vec<_> = kinds.map(|(kind, score)| (kind.as_str(), score)).collect();
        rows.push(("All kinds", &self.changed_creates));
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, score) in rows {
            line(f, format_args!("  {name:width$}  {score}"))?;
        }
        if self.skipped > 0 {
            writeln!(
                f,
                "Updates and views that wait until their objects are stored alike: {}",
                self.skipped
            )?;
        }
        f.write_str(&self.summary())
    }
}

impl Report {
    /// The result in one line.
    pub fn summary(&self) -> String {
        let mut differences = match self.differences.len() {
            0 => "no differences".to_owned(),
            number => count(number, "difference"),
        };
        if !self.without_valid_object.is_empty() {
            let kinds = self.without_valid_object.join(", ");
            differences += &format!(", but no valid {kinds} was found to compare");
        }
        format!(
            "{}: {differences}. Of all answers, with the seed {}, {}.",
            self.group, self.seed, self.total
        )
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // It is rounded down, so that only a full score reads as 100%.
        let percent = (self.percent() * 10.0).floor() / 10.0;
        write!(
            f,
            "{} of {} are equal ({percent:.1}%)",
            self.equal, self.cases
        )
    }
}

impl Difference {
    /// What the new side must do to answer as the old server does, in one line.
    pub fn task(&self) -> String {
        let field = match self.field.as_str() {
            "" => "the object",
            field => field,
        };
        let task = match (self.mismatch, self.operation) {
            (Mismatch::NotServed, _) => "Serve the kind".to_owned(),
            (Mismatch::Refuses, Operation::View) => "Convert the object".to_owned(),
            (_, Operation::View) => format!("Convert {field}"),
            (Mismatch::Refuses, Operation::Create) => format!("Accept more in {field}"),
            (Mismatch::Refuses, _) => format!("Allow the update of {field}"),
            (Mismatch::Accepts, Operation::Create) => format!("Validate {field}"),
            (Mismatch::Accepts, _) => format!("Refuse the update of {field}"),
            (Mismatch::MissingValue, _) => format!("Set or keep {field}"),
            (Mismatch::ExtraValue, _) => format!("Leave out {field}"),
            (Mismatch::OtherValue, _) => format!("Give the old server's value to {field}"),
            (Mismatch::OtherField, _) => {
                format!("Name the old server's field for a fault in {field}")
            }
        };
        let is_verdict = matches!(self.mismatch, Mismatch::Refuses | Mismatch::Accepts);
        let when = if self.operation == Operation::Update && !is_verdict {
            ", on an update"
        } else {
            ""
        };
        let versions = list_up_to(usize::MAX, ", ", &self.versions);
        format!("{task}{when} ({versions}; {})", count(self.count, "case"))
    }
}

fn write_example(f: &mut fmt::Formatter<'_>, example: &Example) -> fmt::Result {
    let (label, object) = match (&example.stored, &example.question) {
        (Some(stored), _) => ("stored", stored),
        (_, Question::View(_)) => ("stored", &example.request),
        _ => ("request", &example.request),
    };
    line(
        f,
        format_args!("      {label:8} {} {}", example.version, brief(object)),
    )?;
    if let Some(change) = &example.change {
        line(f, format_args!("      with     {change}"))?;
    }
    line(f, format_args!("      old      {}", example.old))?;
    line(f, format_args!("      new      {}", example.new))
}

/// The object on one line, without what is the same in every request.
fn brief(object: &Value) -> String {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata") {
        remove_field(metadata, "name");
        remove_field(metadata, "namespace");
    }
    if let Value::Object(fields) = &mut object {
        fields.retain(|name, value| match name.as_str() {
            "apiVersion" | "kind" => false,
            "metadata" => value.as_object().is_some_and(|rest| !rest.is_empty()),
            _ => true,
        });
    }
    shorten_strings(&mut object);
    shortened(&object.to_string(), MAX_REQUEST_CHARS)
}

fn shorten_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.chars().count() > MAX_STRING_CHARS => {
            *text = format!(
                "{} ({} characters)",
                shortened(text, 12),
                text.chars().count()
            );
        }
        Value::Array(items) => {
            for item in items {
                shorten_strings(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                shorten_strings(field);
            }
        }
        _ => {}
    }
}

/// Text from a server or a file must not be able to start a line of its own.
fn line(f: &mut fmt::Formatter<'_>, text: fmt::Arguments<'_>) -> fmt::Result {
    writeln!(f, "{}", text.to_string().replace(char::is_control, " "))
}

fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}
