//! Draws edits to the bases, so that each field gets its turn before any gets another.

use super::{
    Edit, EditKind,
    scalars::{Flaw, neighbour},
};
use crate::{Subject, explore::starter};
use fastrand::Rng;
use serde_json::Value;
use slipway_core::{Location, Segment};
use std::collections::BTreeSet;

/// The drawing ends after this many rounds in a row that found no new request.
const MAX_IDLE_ROUNDS: usize = 20;

#[derive(Clone, Copy)]
enum Change {
    LeaveOut,
    Spoil(Flaw),
    /// To a value that the field has in another base, such as another value of an enum.
    Swap,
    Nudge,
    Add,
}

/// A field of the schema, and the changes that are left of its present cycle.
struct Field {
    pattern: Location,
    /// The values that it has in the bases.
    values: Vec<Value>,
    pending: Vec<Change>,
}

pub(crate) struct Generator<'a> {
    subject: &'a Subject,
    bases: &'a [&'a Value],
    sizes: Vec<usize>,
    rng: Rng,
}

impl<'a> Generator<'a> {
    /// A kind's cases do not depend on which other kinds are checked.
    pub(crate) fn new(subject: &'a Subject, bases: &'a [&'a Value], seed: u64) -> Self {
        let name = subject.to_string();
        let mix = |seed: u64, byte: u8| Rng::with_seed(seed ^ u64::from(byte)).u64(..);
        Self {
            subject,
            bases,
            sizes: bases.iter().map(|base| base.to_string().len()).collect(),
            rng: Rng::with_seed(name.bytes().fold(seed, mix)),
        }
    }

    /// Up to `count` edits for creates, each with the index of its base.
    pub(crate) fn creates(&mut self, count: usize) -> Vec<(usize, Edit)> {
        let all: Vec<usize> = (0..self.bases.len()).collect();
        self.draw(&all, count, |sample, _rng| {
            let mut changes = vec![Change::LeaveOut, Change::Swap, Change::Add];
            changes.extend(Flaw::all_for(sample).iter().copied().map(Change::Spoil));
            changes
        })
    }

    /// Edits that give the first base a name which every CRD takes, and a server may not.
    pub(crate) fn names(&mut self) -> [Edit; 2] {
        let long = Flaw::Long.apply(&Value::Null, &mut self.rng);
        [Value::from("slipway.parity"), long].map(|name| Edit {
            kind: EditKind::Changed,
            location: Location::parse("metadata.name"),
            value: Some(name),
        })
    }

    /// As [`creates`](Self::creates), for updates of the bases `among`. Most edits are valid, since only those can show
    /// that a field is immutable.
    pub(crate) fn updates(&mut self, among: &[usize], count: usize) -> Vec<(usize, Edit)> {
        self.draw(among, count, |sample, rng| {
            let mut changes = vec![Change::LeaveOut, Change::Swap, Change::Nudge, Change::Add];
            let flaw = rng.choice(Flaw::all_for(sample));
            changes.extend(flaw.copied().map(Change::Spoil));
            changes
        })
    }

    fn draw(
        &mut self,
        among: &[usize],
        count: usize,
        cycle: impl Fn(&Value, &mut Rng) -> Vec<Change>,
    ) -> Vec<(usize, Edit)> {
        let patterns = self.subject.patterns().into_iter();
        let mut fields: Vec<Field> = patterns.map(|pattern| self.field(pattern)).collect();
        self.rng.shuffle(&mut fields);

        let mut edits = Vec::new();
        let mut seen = BTreeSet::new();
        let mut idle_rounds = 0;
        while edits.len() < count && idle_rounds < MAX_IDLE_ROUNDS {
            idle_rounds += 1;
            for field in &mut fields {
                if field.pending.is_empty() {
                    let sample = field.values.first().unwrap_or(&Value::Null);
                    field.pending = cycle(sample, &mut self.rng);
                    self.rng.shuffle(&mut field.pending);
                }
                while let Some(change) = field.pending.pop() {
                    if let Some((base, edit)) = self.edit(field, change, among)
                        && seen.insert(format!("{base} {edit:?}"))
                    {
                        edits.push((base, edit));
                        idle_rounds = 0;
                        break;
                    }
                }
            }
        }
        edits.truncate(count);
        edits
    }

    fn field(&self, pattern: Location) -> Field {
        let mut values = Vec::new();
        for (_, value) in self.bases.iter().flat_map(|base| pattern.find_in(base)) {
            if !values.contains(value) {
                values.push(value.clone());
            }
        }
        Field {
            pattern,
            values,
            pending: Vec::new(),
        }
    }

    fn edit(&mut self, field: &Field, change: Change, among: &[usize]) -> Option<(usize, Edit)> {
        let (base, location) = self.place(&field.pattern, change, among)?;
        let current = location.get(self.bases[base]).unwrap_or(&Value::Null);
        let rng = &mut self.rng;
        let (kind, value) = match change {
            Change::LeaveOut => (EditKind::LeftOut, None),
            Change::Spoil(flaw) => (EditKind::Wrong, Some(flaw.apply(current, rng))),
            Change::Nudge => (EditKind::Changed, Some(neighbour(current, rng)?)),
            Change::Swap if Flaw::all_for(current).is_empty() => return None,
            Change::Swap => {
                let others = field.values.iter().filter(|value| *value != current);
                let other = rng.choice(Vec::from_iter(others))?;
                (EditKind::Changed, Some(other.clone()))
            }
            Change::Add => {
                let known = rng.choice(&field.values).cloned();
                let value = known.unwrap_or_else(|| starter(self.subject.schema_at(&location)));
                (EditKind::Added, Some(value))
            }
        };
        let edit = Edit {
            kind,
            location,
            value,
        };
        (edit.value.as_ref() != Some(current)).then_some((base, edit))
    }

    /// A base and a place in it for the change. Half of the time it is the smallest base that has
    /// one, so that a difference comes with a small request.
    fn place(
        &mut self,
        pattern: &Location,
        change: Change,
        among: &[usize],
    ) -> Option<(usize, Location)> {
        let mut places = Vec::new();
        for &index in among {
            let base = self.bases[index];
            if let Change::Add = change {
                let Some(Segment::Field(name)) = pattern.0.last() else {
                    return None;
                };
                let parents = pattern.parent().find_in(base).into_iter();
                let lacking = parents.filter(|(_, parent)| parent[name].is_null());
                places.extend(lacking.map(|(parent, _)| (index, parent.field(name))));
            } else {
                let found = pattern.find_in(base).into_iter();
                places.extend(found.map(|(location, _)| (index, location)));
            }
        }
        if self.rng.bool() {
            let places = places.into_iter();
            return places.min_by_key(|(index, _)| self.sizes[*index]);
        }
        self.rng.choice(places)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn creates(seed: u64, count: usize) -> Vec<(usize, Edit)> {
        let text = json!({"type": "string"});
        let subject = Subject::for_test(json!({
            "mode": text,
            "size": {"type": "integer"},
            "isOn": {"type": "boolean"},
            "tags": {"type": "object", "additionalProperties": text},
        }));
        let first = json!({"mode": "Fast", "size": 2});
        let second = json!({"mode": "Slow", "isOn": true, "tags": {"a.b/c": "d"}});
        Generator::new(&subject, &[&first, &second], seed).creates(count)
    }

    #[test]
    fn a_seed_fixes_the_edits_and_another_gives_new_values() {
        assert_eq!(creates(1, 100), creates(1, 100));
        let seen = creates(1, 100);
        let fresh = creates(2, 100)
            .into_iter()
            .filter(|edit| !seen.contains(edit));
        assert!(fresh.count() > 50);
    }

    #[test]
    fn every_field_gets_an_edit_before_any_gets_two_and_none_is_repeated() {
        for seed in 0..20 {
            let edits = creates(seed, 100);
            let first = edits[..5].iter().map(|(_, edit)| edit.location.pattern());
            assert_eq!(BTreeSet::from_iter(first).len(), 5, "seed {seed}");
            let distinct = BTreeSet::from_iter(edits.iter().map(|edit| format!("{edit:?}")));
            assert_eq!(distinct.len(), 100, "seed {seed}");

            for kind in [EditKind::LeftOut, EditKind::Wrong, EditKind::Added] {
                assert!(
                    edits.iter().any(|(_, edit)| edit.kind == kind),
                    "seed {seed}"
                );
            }
        }
    }
}
