//! Learns which fields must be there: always, as one of a group, or because another is.

use super::{
    inquiry::{Inquiry, PRESENCE_CONTEXTS, Site},
    privacy::is_constant,
};
use crate::{Error, explore::repair};
use futures::future::try_join_all;
use serde_json::Value;
use slipway_core::{
    Location,
    field_rules::{Check, Rule, is_empty},
};
use std::collections::BTreeSet;

/// A refuted rule is proposed again with what refuted it, this many times at most.
const MAX_ROUNDS: usize = 4;
/// How many requests may go into finding a valid object that breaks a rule.
const REPAIR_BUDGET: usize = 6;

/// A struct that the server refuses for want of one field.
struct Lack {
    object: Value,
    place: Location,
    missing: String,
}

/// What is known of one struct's fields.
struct Observed<'a> {
    pattern: &'a Location,
    names: &'a [&'a str],
    /// The fields of which nothing is known, since no valid object has them.
    unreached: &'a [&'a str],
    /// The fields that are enums.
    enums: &'a [&'a str],
    /// The struct, as each accepted request and each stored object has it.
    accepted: &'a [Value],
}

pub(super) async fn propose(inquiry: &Inquiry<'_>) -> Result<Vec<Rule>, Error> {
    let structs = inquiry.structs();
    let by_struct = structs.iter().map(|pattern| propose_for(inquiry, pattern));
    Ok(try_join_all(by_struct).await?.concat())
}

async fn propose_for(inquiry: &Inquiry<'_>, pattern: &Location) -> Result<Vec<Rule>, Error> {
    let names = inquiry.subject.field_names(pattern);
    let mut unreached = names.clone();
    unreached.retain(|name| inquiry.examples.unreached.contains(&pattern.field(name)));
    let mut enums = names.clone();
    enums.retain(|name| {
        let field = pattern.field(name);
        let schema = inquiry.subject.schema_at(&field);
        let is_named = |choice: &Value| {
            choice
                .as_str()
                .is_some_and(|value| is_constant(value, schema))
        };
        let choices = inquiry.choices(&field);
        !choices.is_empty() && choices.iter().all(is_named)
    });
    let contexts = inquiry.contexts(pattern, PRESENCE_CONTEXTS);
    let lacks = leave_out_each(inquiry, &contexts, &names).await?;

    let mut confirmed = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let mut accepted = inquiry.accepted_at(pattern);
        let stored = inquiry
            .stored
            .iter()
            .flat_map(|object| pattern.find_in(object));
        accepted.extend(stored.map(|(_, value)| value.clone()));
        let observed = Observed {
            pattern,
            names: &names,
            unreached: &unreached,
            enums: &enums,
            accepted: &accepted,
        };
        confirmed.clear();
        let mut is_settled = true;
        for lack in &lacks {
            let is_explained = |rule: &Rule| !rule.faults(&lack.object).is_empty();
            if confirmed.iter().any(is_explained) {
                continue;
            }
            let refused = lack.place.get(&lack.object).unwrap_or(&Value::Null);
            let Some(rule) = observed.explain(refused, &lack.missing) else {
                continue;
            };
            if survives(inquiry, &rule, lack, &contexts).await? {
                confirmed.push(rule);
            } else {
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    Ok(confirmed)
}

/// Leaves each field out of each context. A field that is always needed is tried in all of them.
async fn leave_out_each(
    inquiry: &Inquiry<'_>,
    contexts: &[Site<'_>],
    names: &[&str],
) -> Result<Vec<Lack>, Error> {
    let mut lacks = Vec::new();
    for site in contexts {
        for name in names.iter().filter(|name| !site.value()[name].is_null()) {
            let mut object = site.object.clone();
            site.place.field(name).set(&mut object, None);
            if inquiry.prober.ask(&object).await?.answer.is_invalid() {
                lacks.push(Lack {
                    object,
                    place: site.place.clone(),
                    missing: (*name).to_owned(),
                });
            }
        }
    }
    lacks.sort_by_cached_key(|lack| lack.object.to_string().len());
    Ok(lacks)
}

/// Whether the server refuses every object that is made to break the rule.
async fn survives(
    inquiry: &Inquiry<'_>,
    rule: &Rule,
    lack: &Lack,
    contexts: &[Site<'_>],
) -> Result<bool, Error> {
    let wanted = match &rule.check {
        Check::AnySet(names)
        | Check::AnyNotEmpty(names)
        | Check::Needs(names)
        | Check::ValueNeeds(_, names) => names.clone(),
        _ => vec![lack.missing.clone()],
    };
    let breaks = |object: &Value| !rule.faults(object).is_empty();

    let mut challenges = Vec::new();
    for site in contexts {
        let mut object = site.object.clone();
        for name in &wanted {
            site.place.field(name).set(&mut object, None);
        }
        challenges.push(object);
    }
    // Any other field may stand in for the missing one, even one that no example has.
    for name in inquiry.subject.field_names(&lack.place) {
        let place = lack.place.field(name);
        if place.get(&lack.object).is_none() && inquiry.site_of(&place.pattern()).is_none() {
            let mut object = lack.object.clone();
            let value = inquiry.prober.vocabulary().best(inquiry.subject, &place);
            place.set(&mut object, Some(value));
            challenges.push(object);
        }
    }
    for object in challenges.iter().filter(|object| breaks(object)) {
        if inquiry.prober.accepts(object).await? {
            return Ok(false);
        }
    }

    let focus = lack.place.field(&lack.missing);
    let repaired = repair(inquiry.prober, &lack.object, &focus, breaks, REPAIR_BUDGET).await?;
    Ok(repaired.is_none())
}

impl Observed<'_> {
    /// The simplest rule that the `refused` struct breaks by lacking `missing`, and no accepted one.
    fn explain(&self, refused: &Value, missing: &str) -> Option<Rule> {
        let all: Vec<&Value> = self.accepted.iter().collect();
        let at = |field: Location, check: Check| Some(Rule { field, check });
        if all.iter().all(|accepted| !accepted[missing].is_null()) {
            return at(self.pattern.field(missing), Check::Required);
        }
        if let Some(names) = self.alternatives(&all, refused, missing, is_empty) {
            return at(self.pattern.clone(), Check::AnyNotEmpty(names));
        }
        if let Some(names) = self.alternatives(&all, refused, missing, Value::is_null) {
            return at(self.pattern.clone(), Check::AnySet(names));
        }

        // What a field needs with any value comes before what it needs with only this one.
        let mut needs = Vec::new();
        for by_value in [false, true] {
            for name in self.names.iter().filter(|name| !is_empty(&refused[name])) {
                if by_value && !self.enums.contains(name) {
                    continue;
                }
                let mut having = all.clone();
                having.retain(|accepted| !is_empty(&accepted[name]));
                having.retain(|accepted| !by_value || accepted[name] == refused[name]);
                if let Some(names) = self.alternatives(&having, refused, missing, is_empty) {
                    needs.push((names, by_value, name));
                }
            }
        }
        let (names, by_value, name) = needs.into_iter().min_by_key(|(names, ..)| names.len())?;
        let check = match refused[name].as_str() {
            Some(value) if by_value => Check::ValueNeeds(value.to_owned(), names),
            _ => Check::Needs(names),
        };
        at(self.pattern.field(name), check)
    }

    /// A small group with `missing` in it, of which `refused` has none and each of `accepted` some.
    fn alternatives(
        &self,
        accepted: &[&Value],
        refused: &Value,
        missing: &str,
        is_unset: fn(&Value) -> bool,
    ) -> Option<Vec<String>> {
        let covers = |group: &BTreeSet<&str>| {
            let has_one = |object: &&Value| group.iter().any(|name| !is_unset(&object[name]));
            accepted.iter().all(has_one)
        };
        let mut group: BTreeSet<&str> = self.names.iter().copied().collect();
        group.retain(|name| is_unset(&refused[name]));
        if !covers(&group) {
            return None;
        }

        // The fields that are the least like the missing one go first, so that its kin remain.
        let mut others: Vec<&str> = group.iter().copied().collect();
        others.retain(|name| *name != missing && !self.unreached.contains(name));
        others.sort_by(|one, other| {
            strsim::jaro(one, missing).total_cmp(&strsim::jaro(other, missing))
        });
        for name in others {
            group.remove(name);
            if !covers(&group) {
                group.insert(name);
            }
        }
        Some(group.into_iter().map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_missing_field_gets_the_simplest_rule_that_nothing_accepted_breaks() {
        for (accepted, refused, expected) in [
            (
                json!([{"a": 1}, {"a": 0, "b": 1}]),
                json!({}),
                "s.a must be set",
            ),
            (
                json!([{"a": 1}, {"b": 1, "c": 1}, {"b": 1}]),
                json!({}),
                "s must have one of a, b",
            ),
            (
                json!([{}, {"a": 1}, {"a": 1, "b": 1}]),
                json!({"b": 1}),
                "s.b needs a",
            ),
            (json!([{}, {"b": 2}, {"a": 1, "b": 1}]), json!({"b": 1}), ""),
            (
                json!([{"c": "Off"}, {"c": "On", "a": 1}]),
                json!({"c": "On"}),
                "s.c needs a if it is On",
            ),
        ] {
            let observed = Observed {
                pattern: &Location::parse("s"),
                names: &["a", "b", "c"],
                unreached: &[],
                enums: &["c"],
                accepted: accepted.as_array().unwrap(),
            };
            let rule = observed.explain(&refused, "a");
            assert_eq!(
                rule.map(|rule| rule.to_string()).unwrap_or_default(),
                expected
            );
        }
    }
}
