//! Learns which fields of a struct cannot be set together.

use super::inquiry::{Inquiry, PRESENCE_CONTEXTS, Site};
use crate::{
    Error,
    explore::{merged, repair},
};
use futures::future::try_join_all;
use serde_json::Value;
use slipway_core::{
    Location,
    field_rules::{Check, Rule, is_empty},
};
use std::collections::BTreeSet;

/// How many objects of each of two fields are given the other.
const MAX_HOSTS: usize = 3;
const REPAIR_BUDGET: usize = 3;

type Pair<'a> = (&'a str, &'a str);

pub(super) async fn propose(inquiry: &Inquiry<'_>) -> Result<Vec<Rule>, Error> {
    let structs = inquiry.structs();
    let by_struct = structs.iter().map(|pattern| propose_for(inquiry, pattern));
    Ok(try_join_all(by_struct).await?.concat())
}

async fn propose_for(inquiry: &Inquiry<'_>, pattern: &Location) -> Result<Vec<Rule>, Error> {
    let mut names = inquiry.subject.field_names(pattern);
    names.retain(|name| inquiry.site_of(&pattern.field(name)).is_some());
    let contexts = inquiry.contexts(pattern, PRESENCE_CONTEXTS);
    let accepted = inquiry.accepted_at(pattern);

    let mut exclusive = BTreeSet::new();
    for (index, one) in names.iter().enumerate() {
        for other in &names[index + 1..] {
            let has_both = |object: &Value| !is_empty(&object[one]) && !is_empty(&object[other]);
            if !accepted.iter().any(has_both)
                && refuses_both(inquiry, pattern, &contexts, (one, other)).await?
                && refuses_both(inquiry, pattern, &contexts, (other, one)).await?
            {
                exclusive.insert((*one, *other));
            }
        }
    }

    // A field that always comes with another excludes all that the other does. Saying that it needs
    // the other is one rule in place of many.
    let mut rules = Vec::new();
    let accepted = inquiry.accepted_at(pattern);
    let comes_with = |one: &str, other: &str| {
        let mut having = accepted.iter().filter(|object| !is_empty(&object[one]));
        having.all(|object| !is_empty(&object[other]))
    };
    let all_pairs = exclusive.clone();
    for name in &names {
        let is_leader = |other: &&&str| comes_with(name, other) && !comes_with(other, name);
        for leader in names.iter().filter(is_leader) {
            let before = exclusive.len();
            exclusive.retain(|pair| {
                let rival = if pair.0 == *name { pair.1 } else { pair.0 };
                ![pair.0, pair.1].contains(name) || !excludes(&all_pairs, leader, rival)
            });
            if exclusive.len() < before {
                rules.push(Rule {
                    field: pattern.field(name),
                    check: Check::Needs(vec![(*leader).to_owned()]),
                });
            }
        }
    }

    for group in groups(&names, &exclusive) {
        rules.push(Rule {
            field: pattern.clone(),
            check: Check::Exclusive(group.into_iter().map(str::to_owned).collect()),
        });
    }
    Ok(rules)
}

fn excludes(exclusive: &BTreeSet<Pair<'_>>, one: &str, other: &str) -> bool {
    exclusive.contains(&(one, other)) || exclusive.contains(&(other, one))
}

/// Whether the server refuses `guest` in the objects that have `host`, even with what it came with.
async fn refuses_both(
    inquiry: &Inquiry<'_>,
    pattern: &Location,
    contexts: &[Site<'_>],
    (host, guest): Pair<'_>,
) -> Result<bool, Error> {
    let struct_with = |name: &str| {
        let mut site = inquiry.site_of(&pattern.field(name))?;
        site.place = site.place.parent();
        Some(site)
    };
    let Some(home) = struct_with(host) else {
        return Ok(false);
    };
    let Some(visitor) = struct_with(guest) else {
        return Ok(false);
    };
    let others = contexts
        .iter()
        .filter(|site| !is_empty(&site.value()[host]));

    for site in [&home].into_iter().chain(others).take(MAX_HOSTS) {
        let mut with_guest = site.value().clone();
        with_guest[guest] = visitor.value()[guest].clone();
        let with_company = merged(&with_guest, visitor.value());
        for value in [with_guest, with_company] {
            if !inquiry.ask(site, value).await?.answer.is_invalid() {
                return Ok(false);
            }
        }
    }

    let has_both = |object: &Value| {
        let has = |name| {
            home.place
                .field(name)
                .get(object)
                .is_some_and(|value| !is_empty(value))
        };
        has(host) && has(guest)
    };
    let object = home.with(merged(home.value(), visitor.value()));
    let focus = home.place.field(guest);
    let repaired = repair(inquiry.prober, &object, &focus, has_both, REPAIR_BUDGET).await?;
    Ok(repaired.is_none())
}

/// Groups in which each two fields are `exclusive`, and which between them hold every such pair.
fn groups<'a>(names: &[&'a str], exclusive: &BTreeSet<Pair<'a>>) -> Vec<Vec<&'a str>> {
    let mut groups: Vec<Vec<&str>> = Vec::new();
    for (one, other) in exclusive {
        if groups
            .iter()
            .any(|group| group.contains(one) && group.contains(other))
        {
            continue;
        }
        let mut group = vec![*one, *other];
        for name in names {
            if group.iter().all(|member| excludes(exclusive, member, name)) {
                group.push(name);
            }
        }
        group.sort_unstable();
        groups.push(group);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_hold_every_exclusive_pair_and_no_other() {
        let names = ["a", "b", "c", "d", "e"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let pairs = names
                .iter()
                .flat_map(|one| names.map(|other| (*one, other)));
            let pairs: Vec<Pair> = pairs.filter(|(one, other)| one < other).collect();
            let exclusive = pairs.iter().copied().filter(|_| random.bool()).collect();

            let groups = groups(&names, &exclusive);
            for (one, other) in pairs {
                let is_grouped = groups
                    .iter()
                    .any(|group| group.contains(&one) && group.contains(&other));
                assert_eq!(is_grouped, exclusive.contains(&(one, other)));
            }
        }
    }
}
