//! Field errors, worded as the API server words its own.

use crate::Path;
use serde::Serialize;
use std::{fmt, iter};

/// Longer values are cut in messages, which end up in terminals and HTTP headers.
const MAX_SHOWN_CHARS: usize = 120;

/// One thing that is wrong with one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(crate) path: Path,
    reason: &'static str,
    message: String,
    /// The full values behind the fault. An update that changes them has changed the faulty field.
    evidence: String,
}

impl Fault {
    fn new(path: Path, reason: &'static str, message: String) -> Self {
        Self {
            path,
            reason,
            message,
            evidence: String::new(),
        }
    }

    /// The field must be set.
    pub fn required(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(
            path,
            "FieldValueRequired",
            format!("Required value: {detail}"),
        )
    }

    /// The field holds a bad value, which the message shows.
    pub fn invalid(path: Path, value: impl Serialize, detail: impl fmt::Display) -> Self {
        Self::new(
            path,
            "FieldValueInvalid",
            format!("Invalid value: {}: {detail}", shown(&value)),
        )
        .about(value)
    }

    /// The field holds a bad value that may be secret, so the message leaves it out.
    pub fn invalid_unshown(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(
            path,
            "FieldValueInvalid",
            format!("Invalid value: {detail}"),
        )
    }

    /// The field holds none of the values that it may.
    pub fn unsupported(path: Path, value: &str, supported: &[&str]) -> Self {
        let supported: Vec<String> = supported.iter().map(shown).collect();
        let message = format!(
            "Unsupported value: {}: supported values: {}",
            shown(value),
            supported.join(", ")
        );
        Self::new(path, "FieldValueNotSupported", message).about(value)
    }

    /// The value repeats an earlier list item.
    pub fn duplicate(path: Path, value: impl Serialize) -> Self {
        Self::new(
            path,
            "FieldValueDuplicate",
            format!("Duplicate value: {}", shown(&value)),
        )
        .about(value)
    }

    /// The field may not be set or changed in this way.
    pub fn forbidden(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(path, "FieldValueForbidden", format!("Forbidden: {detail}"))
    }

    /// A remark on a field, for [`Faults::warn`].
    pub fn notice(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(path, "FieldValueInvalid", detail.to_string())
    }

    pub(crate) fn wrong_type(path: Path, found: &str, expected: &str) -> Self {
        Self::new(
            path,
            "FieldValueTypeInvalid",
            format!("Invalid value: \"{found}\": must be {expected}"),
        )
    }

    /// The field is larger than it may be.
    pub fn too_long(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(path, "FieldValueTooLong", format!("Too long: {detail}"))
    }

    /// Names a further value that the fault depends on, without showing it.
    ///
    /// An update may keep a fault that the stored object has, but only while these values stay the same.
    pub fn about(mut self, value: impl Serialize) -> Self {
        self.evidence += &json(&value);
        self
    }

    /// The field at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The Kubernetes cause type, such as `FieldValueInvalid`.
    pub fn reason(&self) -> &str {
        self.reason
    }

    /// What is wrong, without the path.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Equal for the same fault in an object before and after an unrelated edit.
    pub(crate) fn identity(&self) -> (String, String, String) {
        (
            self.path.without_positions(),
            self.message.clone(),
            self.evidence.clone(),
        )
    }
}

fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

fn shown(value: impl Serialize) -> String {
    let mut text = json(value);
    if let Some((cut, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
        text.replace_range(cut.., "...");
    }
    text
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

/// Lets [`Faults`] take one fault wherever it takes many.
impl IntoIterator for Fault {
    type Item = Self;
    type IntoIter = iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        iter::once(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Severity {
    Refuse,
    RefuseOrWarn,
    Warn,
}

/// Collects what a validator finds. Paths are those of the stored version; admission translates them.
#[derive(Debug)]
pub struct Faults {
    sent_version: String,
    pub(crate) found: Vec<(Severity, Fault)>,
}

impl Faults {
    pub(crate) fn new(sent_version: &str) -> Self {
        Self {
            sent_version: sent_version.to_owned(),
            found: Vec::new(),
        }
    }

    /// The version that the client used, such as `v1`.
    pub fn sent_version(&self) -> &str {
        &self.sent_version
    }

    /// Refuses the request at every version.
    pub fn refuse(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::Refuse, faults);
    }

    /// Refuses the request at the stored version and warns at older ones, whose manifests predate the rule.
    pub fn refuse_or_warn(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::RefuseOrWarn, faults);
    }

    /// Turns what [`refuse_or_warn`](Self::refuse_or_warn) has found so far into warnings, as at an older version.
    ///
    /// It is for objects that were accepted once, such as those that come back from a backup.
    pub fn be_lenient(&mut self) {
        for (severity, _) in &mut self.found {
            if matches!(severity, Severity::RefuseOrWarn) {
                *severity = Severity::Warn;
            }
        }
    }

    /// Warns, and lets the request through.
    pub fn warn(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::Warn, faults);
    }

    fn add(&mut self, severity: Severity, faults: impl IntoIterator<Item = Fault>) {
        self.found
            .extend(faults.into_iter().map(|fault| (severity, fault)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_escaped_and_cut_but_compared_whole() {
        let fault = |tail: &str| {
            Fault::invalid(
                Path::new("a"),
                format!("x\n{}{tail}", "é".repeat(500)),
                "no",
            )
        };
        assert!(
            fault("1")
                .to_string()
                .starts_with(r#"a: Invalid value: "x\néé"#)
        );
        assert!(fault("1").message().ends_with("é...: no"));
        assert_eq!(fault("1").message(), fault("2").message());
        assert_ne!(fault("1").identity(), fault("2").identity());
    }
}
