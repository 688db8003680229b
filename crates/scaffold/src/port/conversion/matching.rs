//! Pairs the fields that only the old version has with those that only the new one has.

use super::{
    difference::fits,
    table::{Evidence, Sides},
};
use serde_json::Value;
use slipway_apply::json::{fields, items};
use slipway_core::{Location, field_rules::is_empty};
use slipway_parity::Shape;
use std::{cmp::Reverse, collections::BTreeSet};

/// By the schemas alone, a field is taken to have left and entered at most this many objects.
const MAX_GUESSED_DISTANCE: usize = 2;

/// A field that only one version has.
pub(super) struct Leaf<'a> {
    path: Location,
    schema: &'a Value,
    is_status: bool,
    /// The scalars that it holds in each view.
    values: Vec<BTreeSet<String>>,
}

impl<'a> Leaf<'a> {
    pub(super) fn new(
        path: Location,
        schema: &'a Value,
        is_status: bool,
        views: &[&Value],
    ) -> Self {
        let values = views
            .iter()
            .map(|view| scalars(path.get(view).unwrap_or(&Value::Null)));
        Self {
            values: values.collect(),
            path,
            schema,
            is_status,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Move {
    pub(super) paths: Sides<Location>,
    pub(super) evidence: Evidence,
}

/// Two fields that may be one.
struct Candidate<'a> {
    paths: Sides<&'a Location>,
    /// Whether some view has the same value in both.
    is_seen: bool,
}

impl Candidate<'_> {
    /// Higher is likelier.
    fn rank(&self) -> (usize, Reverse<usize>) {
        (common_suffix(self.paths), Reverse(distance(self.paths)))
    }

    fn competes_with(&self, paths: Sides<&Location>) -> bool {
        self.paths.old == paths.old || self.paths.new == paths.new
    }
}

/// The moves, by the best evidence first. A field that fits two others equally well gets none.
pub(super) fn find_moves(leaves: &Sides<Vec<Leaf>>) -> Vec<Move> {
    let mut candidates = Vec::new();
    for old in &leaves.old {
        candidates.extend(leaves.new.iter().filter_map(|new| candidate(old, new)));
    }

    let mut moves = take_best(&mut candidates, |candidate| {
        let has_one_name = common_suffix(candidate.paths) > 0;
        let evidence = if has_one_name {
            Evidence::Seen
        } else {
            Evidence::Values
        };
        candidate.is_seen.then_some(evidence)
    });

    let seen = moves.iter().filter(|seen| seen.evidence == Evidence::Seen);
    let routes: Vec<Sides<Location>> = seen
        .map(|seen| route(seen.paths.map(|path| path)))
        .collect();
    moves.extend(take_best(&mut candidates, |candidate| {
        routes
            .contains(&route(candidate.paths))
            .then_some(Evidence::Sibling)
    }));

    moves.extend(take_best(&mut candidates, |candidate| {
        let is_near = distance(candidate.paths) <= MAX_GUESSED_DISTANCE;
        (common_suffix(candidate.paths) > 0 && is_near).then_some(Evidence::Schema)
    }));
    moves
}

/// Returns `None` if the types or some view rule it out.
fn candidate<'a>(old: &'a Leaf, new: &'a Leaf) -> Option<Candidate<'a>> {
    let leaves = Sides { old, new };
    // The API server writes a status apart from the rest, so no field can move between the two.
    if old.is_status != new.is_status || !fits(leaves.map(|leaf| leaf.schema)) {
        return None;
    }

    let mut is_seen = false;
    for (before, after) in old.values.iter().zip(&new.values) {
        // The items of a list may have gained or lost fields.
        let agrees = before.is_subset(after) || after.is_subset(before);
        if before.is_empty() != after.is_empty() || (!agrees && Shape::of(old.schema).is_scalar()) {
            return None;
        }
        is_seen |= agrees && !before.is_empty();
    }
    let paths = leaves.map(|leaf| &leaf.path);
    Some(Candidate { paths, is_seen })
}

/// Takes each candidate that has evidence and outranks its rivals, and drops those rivals.
fn take_best(
    candidates: &mut Vec<Candidate>,
    evidence: impl Fn(&Candidate) -> Option<Evidence>,
) -> Vec<Move> {
    let eligible: Vec<(&Candidate, Evidence)> = candidates
        .iter()
        .filter_map(|candidate| Some((candidate, evidence(candidate)?)))
        .collect();
    let mut moves = Vec::new();
    for (candidate, evidence) in &eligible {
        let has_rival = eligible.iter().any(|(other, _)| {
            other.paths != candidate.paths
                && other.competes_with(candidate.paths)
                && other.rank() >= candidate.rank()
        });
        if !has_rival {
            moves.push(Move {
                paths: candidate.paths.map(|path| (*path).clone()),
                evidence: *evidence,
            });
        }
    }
    candidates.retain(|candidate| {
        let mut taken = moves.iter().map(|taken| taken.paths.map(|path| path));
        !taken.any(|paths| candidate.competes_with(paths))
    });
    moves
}

/// How many names the two paths end in alike.
pub(super) fn common_suffix(paths: Sides<&Location>) -> usize {
    let pairs = paths.old.0.iter().rev().zip(paths.new.0.iter().rev());
    pairs.take_while(|(old, new)| old == new).count()
}

/// The paths without their last `count` names.
pub(super) fn ancestors(paths: Sides<&Location>, count: usize) -> Sides<Location> {
    paths.map(|path| Location(path.0[..path.0.len() - count].to_vec()))
}

/// The object that a field leaves and the one that it enters.
fn route(paths: Sides<&Location>) -> Sides<Location> {
    ancestors(paths, common_suffix(paths))
}

fn distance(paths: Sides<&Location>) -> usize {
    let Sides { old, new } = route(paths);
    let shared = old
        .0
        .iter()
        .zip(&new.0)
        .take_while(|(old, new)| old == new)
        .count();
    old.0.len() + new.0.len() - 2 * shared
}

/// The scalars in a value, without those that a Go server shows for an unset field.
fn scalars(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Array(_) => items(value).iter().flat_map(scalars).collect(),
        Value::Object(_) => fields(value)
            .flat_map(|(_, field)| scalars(field))
            .collect(),
        _ if is_empty(value) => BTreeSet::new(),
        _ => BTreeSet::from([value.to_string()]),
    }
}
