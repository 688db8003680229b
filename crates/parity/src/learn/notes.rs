//! Says what a server was seen to do that no rule says.

use super::{
    defaults::Rewrite,
    evidence::Evidence,
    privacy::PrivateWords,
    updates::{Change, Outcome},
};
use crate::{Answer, Cause, Examples, Subject, explore::messages, outcome::shortened};
use slipway_apply::json::{fields, items, text};
use slipway_core::{
    FieldRules, Location,
    field_rules::{Check, Rule},
};
use std::collections::{BTreeMap, BTreeSet};

/// How many of one field's complaints are listed.
const MAX_COMPLAINTS: usize = 2;
const MAX_COMPLAINT_CHARS: usize = 160;

pub(super) fn of_examples(examples: &Examples) -> Vec<String> {
    if examples.small.is_empty() {
        return vec!["no valid object was found, so nothing was learned. Store one, or give one with --samples".to_owned()];
    }
    let unreached = examples.unreached.iter();
    unreached
        .map(|field| format!("no valid object was found with {field}. Give one with --samples"))
        .collect()
}

pub(super) fn of_replies(
    evidence: &Evidence,
    rewritten: &BTreeMap<Location, Rewrite>,
    private: &PrivateWords,
) -> Vec<String> {
    let mut notes = Vec::new();
    for (field, rewrite) in rewritten {
        notes.push(match rewrite {
            Rewrite::Fills => format!("{field} has a default that is not always the same"),
            Rewrite::Drops => format!("{field} is dropped on create"),
            Rewrite::Changes => format!("{field} is rewritten on create"),
        });
    }

    let mut added = BTreeSet::new();
    for (request, reply) in evidence.accepted() {
        // A name that the server copied from the request may be a stored object's.
        let sent = request.to_string();
        let shown = |name: &str| {
            if sent.contains(name) {
                private.censor(name)
            } else {
                name.to_owned()
            }
        };
        let metadata = &reply["metadata"];
        let finalizers = items(&metadata["finalizers"]).iter();
        added.extend(finalizers.map(|name| format!("the finalizer {}", shown(text(name)))));
        added.extend(
            fields(&metadata["labels"]).map(|(key, _)| format!("the label {}", shown(key))),
        );
        added.extend(
            fields(&metadata["annotations"])
                .map(|(key, _)| format!("the annotation {}", shown(key))),
        );
    }
    notes.extend(
        added
            .iter()
            .map(|what| format!("{what} is added on create")),
    );
    notes
}

/// The complaints about requests that the rules would let through.
pub(super) fn of_refusals(
    subject: &Subject,
    evidence: &Evidence,
    rules: &FieldRules,
    private: &PrivateWords,
) -> Vec<String> {
    let mut by_field: BTreeMap<Location, Vec<String>> = BTreeMap::new();
    for trial in evidence.refused() {
        let mut defaulted = trial.request.clone();
        rules.apply_defaults(&mut defaulted);
        // A refusal with no field is of a value's type, which the CRD checks too.
        let mut causes = trial.answer.causes().iter();
        let Some(cause) =
            causes.find(|cause| !cause.field.is_empty() || !trial.answer.is_invalid())
        else {
            continue;
        };
        if !rules.faults(&defaulted).is_empty() {
            continue;
        }
        let field = messages::locate(subject, &trial.request, cause).pattern();
        let complaints = by_field.entry(field).or_default();
        let complaint = summary(&trial.answer, cause, private);
        let opening = |text: &str| text.split(' ').take(3).collect::<String>();
        if complaints.len() < MAX_COMPLAINTS
            && !complaints
                .iter()
                .any(|seen| opening(seen) == opening(&complaint))
        {
            complaints.push(complaint);
        }
    }

    let mut notes = Vec::new();
    for (field, complaints) in by_field {
        let what = match field.to_string() {
            path if path.is_empty() => "an object".to_owned(),
            path => path,
        };
        notes.extend(
            complaints
                .iter()
                .map(|complaint| format!("{what} can be refused: {complaint}")),
        );
    }
    notes
}

/// What the server does to updates of fields that no rule fixes.
pub(super) fn of_changes(changes: &[Change], rules: &[Rule]) -> Vec<String> {
    if changes.is_empty() {
        return vec!["no object could be updated, so nothing was learned about immutable fields. Store one, or use --scratch".to_owned()];
    }
    let is_fixed = |field: &Location| {
        let fixes = |rule: &&Rule| matches!(rule.check, Check::Immutable | Check::FixedOnceSet);
        rules
            .iter()
            .filter(fixes)
            .any(|rule| rule.field.overlaps(field))
    };

    let mut found = BTreeSet::new();
    for Change { field, outcome, .. } in changes {
        match outcome {
            Outcome::Ignored => found.insert((field, "ignored")),
            // The server's message is left out, since it may quote the whole stored object.
            Outcome::Refused { .. } if !is_fixed(field) => found.insert((field, "refused")),
            _ => continue,
        };
    }
    let is_outermost = |(field, verb): &&(&Location, &str)| {
        let mut others = found
            .iter()
            .filter(|(other, its_verb)| other != field && its_verb == verb);
        !others.any(|(other, _)| field.below(other).is_some())
    };
    let outermost = found.iter().filter(is_outermost);
    outermost
        .map(|(field, verb)| format!("an update of {field} can be {verb}"))
        .collect()
}

/// The complaint's first line, with nothing of a stored object in it.
fn summary(answer: &Answer, cause: &Cause, private: &PrivateWords) -> String {
    // Admission may quote other objects.
    if !answer.is_invalid() {
        return "by admission, or for another reason than its content".to_owned();
    }
    let first_line = messages::complaint(cause)
        .lines()
        .next()
        .unwrap_or_default();
    // A list of values that made no enum may be of other objects' names.
    let complaint = first_line
        .split("supported values: ")
        .next()
        .unwrap_or_default();
    let complaint = if complaint.is_empty() {
        "not a supported value"
    } else {
        complaint
    };
    shortened(&private.censor(complaint), MAX_COMPLAINT_CHARS)
}
