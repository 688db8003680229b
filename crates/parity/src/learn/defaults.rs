//! Infers defaults from the differences between accepted requests and the server's replies.

use super::evidence::Evidence;
use crate::{Subject, subject::without_nulls};
use serde_json::Value;
use slipway_core::{
    FieldRules, Location,
    field_rules::{Check, Rule, is_empty},
};
use std::collections::BTreeMap;

/// What a server does to a field, that no default says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rewrite {
    /// It fills in a value that is not always the same, or not always.
    Fills,
    Drops,
    Changes,
}

/// The defaults that are the same in every reply, outermost first.
pub(super) fn infer(subject: &Subject, evidence: &Evidence, namespace: &str) -> Vec<Rule> {
    let mut rules = Vec::new();
    for field in subject.patterns() {
        // These can be the same in every reply, and still be computed.
        let is_time = subject.schema_at(&field)["format"] == "date-time";
        if let Some(value) =
            constant(&field, evidence).filter(|value| !is_time && value != namespace)
        {
            let check = Check::Default(value);
            rules.push(Rule { field, check });
        }
    }
    rules
}

fn constant(field: &Location, evidence: &Evidence) -> Option<Value> {
    let name = field.name()?;
    let mut filled = Vec::new();
    let mut given = Vec::new();
    for (request, reply) in evidence.accepted() {
        for (parent, sent) in field.parent().find_in(request) {
            // A struct that the server dropped as a whole shows nothing of its fields.
            let Some(kept) = parent.get(reply) else {
                continue;
            };
            match &sent[name] {
                Value::Null => filled.push(without_nulls(&kept[name])),
                value => given.push((value, without_nulls(&kept[name]))),
            }
        }
    }

    // Each request has another name, so two show a value that is made from it, or at random.
    let [first, _, ..] = &filled[..] else {
        return None;
    };
    if first.is_null() || filled.iter().any(|value| value != first) {
        return None;
    }
    // A value that no client was seen to override may be the caller's name, or a setting of today.
    let is_overridden = given
        .iter()
        .any(|(sent, kept)| *sent != first && kept != first);
    (is_overridden || is_blank(first)).then(|| first.clone())
}

/// The fields at which some reply differs from its request with the `defaults`.
///
/// An empty value that gets the default is no such difference: to Go it was unset.
pub(super) fn rewritten(
    subject: &Subject,
    evidence: &Evidence,
    defaults: &FieldRules,
) -> BTreeMap<Location, Rewrite> {
    let with_defaults = |(request, reply): (&Value, &Value)| {
        let mut request = request.clone();
        defaults.apply_defaults(&mut request);
        (request, without_nulls(reply))
    };
    let exchanges: Vec<(Value, Value)> = evidence.accepted().map(with_defaults).collect();

    let mut found = BTreeMap::new();
    let mut fields = subject.patterns();
    fields.retain(|pattern| pattern.name().is_some());
    for field in &fields {
        let name = field.name().unwrap_or_default();
        // A difference inside a struct is found at the field that has it.
        let has_parts = fields
            .iter()
            .any(|other| other != field && other.below(field).is_some());
        let default = defaults.rules().iter().find_map(|rule| match &rule.check {
            Check::Default(value) if rule.field == *field => Some(value),
            _ => None,
        });
        for (request, reply) in &exchanges {
            for (parent, sent) in field.parent().find_in(request) {
                let Some(kept) = parent.get(reply).map(|kept| &kept[name]) else {
                    continue;
                };
                if has_parts && !sent[name].is_null() && !kept.is_null() {
                    continue;
                }
                let rewrite = match (is_blank(&sent[name]), is_blank(kept)) {
                    (true, false) if default != Some(kept) => Rewrite::Fills,
                    (false, true) => Rewrite::Drops,
                    (false, false) if *kept != sent[name] => Rewrite::Changes,
                    _ => continue,
                };
                found.entry(field.clone()).or_insert(rewrite);
            }
        }
    }
    found
}

/// `rewritten`, and the fields whose default also takes the place of an empty value.
pub(super) fn with_refilled(
    rewritten: &BTreeMap<Location, Rewrite>,
    rules: &[Rule],
) -> BTreeMap<Location, Rewrite> {
    let mut fields = rewritten.clone();
    for Rule { field, check } in rules {
        let refuses_empty = |other: &Rule| other.field == *field && other.check == Check::NotEmpty;
        if matches!(check, Check::Default(value) if !is_blank(value) && !value.is_object())
            && !rules.iter().any(refuses_empty)
        {
            fields.entry(field.clone()).or_insert(Rewrite::Fills);
        }
    }
    fields
}

/// Whether it is empty, or a struct with nothing but such fields.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        _ => is_empty(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Answer, explore::Trial};
    use serde_json::json;
    use std::sync::Arc;

    #[test]
    fn only_a_value_that_is_always_filled_in_and_can_be_overridden_is_a_default() {
        for (exchanges, expected) in [
            (
                json!([[null, 1], [null, 1], [2, 2], [0, 1]]),
                Some(json!(1)),
            ),
            (json!([[null, 1]]), None),
            (json!([[null, 1], [null, 1]]), None),
            (json!([[null, 1], [null, 2]]), None),
            (json!([[null, 1], [null, 1], [null, null]]), None),
            (
                json!([[null, "admin"], [null, "admin"], ["other", "admin"]]),
                None,
            ),
        ] {
            let trial = |(index, exchange): (usize, &Value)| {
                Arc::new(Trial {
                    request: json!({"spec": {"a": exchange[0], "other": index}}),
                    answer: Answer::Accepted(json!({"spec": {"a": exchange[1]}})),
                })
            };
            let trials = exchanges.as_array().unwrap().iter().enumerate().map(trial);
            let evidence = Evidence::new(trials.collect());
            assert_eq!(
                constant(&Location::parse("spec.a"), &evidence),
                expected,
                "{exchanges}"
            );
        }
    }
}
