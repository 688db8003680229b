//! Field errors, worded as the API server words its own.

use crate::Path;
use serde::Serialize;
use std::{any::Any, collections::HashMap, fmt, iter, sync::Arc};

/// Longer values are cut in messages, which end up in terminals and HTTP headers.
const MAX_SHOWN_CHARS: usize = 120;

/// One thing that is wrong with one field, like `field.Error` in Kubernetes' Go code.
///
/// A validator hands faults to [`Faults`], which decides whether they refuse a request or only
/// warn. Most constructors show the bad value in the message, so use
/// [`invalid_unshown`](Self::invalid_unshown) for a field that may hold a secret.
///
/// ```
/// use slipway_core::{Fault, Path};
///
/// let fault = Fault::invalid(Path::new("spec.replicas"), -1, "must not be negative");
/// assert_eq!(fault.to_string(), "spec.replicas: Invalid value: -1: must not be negative");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(crate) path: Path,
    reason: &'static str,
    message: String,
    /// The values that the fault depends on, in full and as JSON. If an update changes one of them,
    /// the fault counts as a new one.
    values: String,
}

impl Fault {
    fn new(path: Path, reason: &'static str, message: String) -> Self {
        Self {
            path,
            reason,
            message,
            values: String::new(),
        }
    }

    /// The field must be set.
    pub fn required(path: Path, detail: impl fmt::Display) -> Self {
        let message = format!("Required value: {detail}");
        Self::new(path, "FieldValueRequired", message)
    }

    /// The field holds a bad value, which the message shows.
    pub fn invalid(path: Path, value: impl Serialize, detail: impl fmt::Display) -> Self {
        let message = format!("Invalid value: {}: {detail}", shown(&value));
        Self::new(path, "FieldValueInvalid", message).about(value)
    }

    /// The field holds a bad value that may be secret, so the message leaves it out.
    pub fn invalid_unshown(path: Path, detail: impl fmt::Display) -> Self {
        let message = format!("Invalid value: {detail}");
        Self::new(path, "FieldValueInvalid", message)
    }

    /// The field holds a value that is not among the supported ones.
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
        let message = format!("Duplicate value: {}", shown(&value));
        Self::new(path, "FieldValueDuplicate", message).about(value)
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
        let message = format!("Invalid value: \"{found}\": must be {expected}");
        Self::new(path, "FieldValueTypeInvalid", message)
    }

    /// The field is larger than it may be.
    pub fn too_long(path: Path, detail: impl fmt::Display) -> Self {
        Self::new(path, "FieldValueTooLong", format!("Too long: {detail}"))
    }

    /// Names a further value that the fault depends on, without showing it.
    ///
    /// An update may keep a fault that the stored object has, but only while these values stay the
    /// same.
    pub fn about(mut self, value: impl Serialize) -> Self {
        self.values += &json(&value);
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

    fn identity(&self) -> Identity {
        Identity {
            path: self.path.without_positions(),
            message: self.message.clone(),
            values: self.values.clone(),
        }
    }
}

/// What stays the same about a fault when an update edits other fields, or reorders a list.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Identity {
    path: String,
    message: String,
    values: String,
}

/// The faults of a stored object, which an update may keep. Kubernetes calls this ratcheting.
///
/// Each one lets through a single fault like it, so an update cannot repeat a bad list item.
#[derive(Default)]
pub(crate) struct InheritedFaults(HashMap<Identity, usize>);

impl InheritedFaults {
    pub(crate) fn new<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> Self {
        let mut counts = HashMap::new();
        for fault in faults {
            *counts.entry(fault.identity()).or_default() += 1;
        }
        Self(counts)
    }

    /// Uses up one inherited fault like this one. Returns false if there is none left.
    pub(crate) fn take(&mut self, fault: &Fault) -> bool {
        match self.0.get_mut(&fault.identity()) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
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

/// Anything that a validator needs and cannot find out by itself, since it may not wait.
pub type LookedUp = Arc<dyn Any + Send + Sync>;

/// Collects what a validator finds, so that the client hears every fault at once.
///
/// Each method takes one [`Fault`], an `Option` of one, or a list. Give paths as they are in the
/// stored version: admission translates them to the version that the client used.
#[derive(Debug)]
pub struct Faults {
    sent_version: String,
    pub(crate) looked_up: Option<LookedUp>,
    pub(crate) found: Vec<(Severity, Fault)>,
}

impl Faults {
    pub(crate) fn new(sent_version: &str) -> Self {
        Self {
            sent_version: sent_version.to_owned(),
            looked_up: None,
            found: Vec::new(),
        }
    }

    /// What was looked up about the object before validation, if that is a `T`.
    ///
    /// There is nothing for the stored object of an update, or where no cluster is at hand.
    pub fn looked_up<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.looked_up.clone()?.downcast().ok()
    }

    /// The version that the client used, such as `v1`.
    pub fn sent_version(&self) -> &str {
        &self.sent_version
    }

    /// Refuses the request at every version.
    pub fn refuse(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::Refuse, faults);
    }

    /// Refuses the request at the stored version, and warns at older ones, whose manifests predate
    /// the rule.
    pub fn refuse_or_warn(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::RefuseOrWarn, faults);
    }

    /// Turns what [`refuse_or_warn`](Self::refuse_or_warn) has found so far into warnings, as at an
    /// older version.
    ///
    /// It is for objects that were accepted once, such as those that come back from a backup.
    pub fn be_lenient(&mut self) {
        for (severity, _) in &mut self.found {
            if *severity == Severity::RefuseOrWarn {
                *severity = Severity::Warn;
            }
        }
    }

    /// Warns, and lets the request through.
    pub fn warn(&mut self, faults: impl IntoIterator<Item = Fault>) {
        self.add(Severity::Warn, faults);
    }

    fn add(&mut self, severity: Severity, faults: impl IntoIterator<Item = Fault>) {
        for fault in faults {
            self.found.push((severity, fault));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_escaped_and_cut_but_compared_whole() {
        let [first, second] = ["1", "2"].map(|tail| {
            let value = format!("x\n{}{tail}", "é".repeat(500));
            Fault::invalid(Path::new("a"), value, "no")
        });
        assert!(first.to_string().starts_with(r#"a: Invalid value: "x\néé"#));
        assert!(first.message().ends_with("é...: no"));
        assert_eq!(first.message(), second.message());
        assert_ne!(first.identity(), second.identity());
    }
}
