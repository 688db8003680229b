//! Where the values that one step may lose are kept, in one direction.

use super::{
    endpoints::Endpoints,
    error::TableError,
    gaps::Gaps,
    scope::Scope,
    side::Side,
    stash::{Stash, annotation_key},
    step::{Action, Step, follow},
};
use crate::location::Location;
use std::collections::BTreeSet;

#[derive(Debug)]
pub(super) struct SafetyNet {
    /// The step's fields, as the version that they come from names them.
    pub(super) origins: Vec<Location>,
    /// Whether an earlier step changes something inside those fields, so that an original no longer
    /// has their schema.
    pub(super) is_rearranged: bool,
    /// False in a status, where the step must be lossless by itself.
    pub(super) can_keep: bool,
    pub(super) stash: Stash,
    /// For a step that computes whole list items or map values.
    pub(super) gaps: Option<Gaps>,
}

/// The steps that run before one step, and those that run after it, in one direction.
pub(super) struct Neighbours<'a> {
    pub(super) from: Side,
    pub(super) before: &'a [&'a Step],
    pub(super) after: &'a [&'a Step],
}

impl Neighbours<'_> {
    /// A step's scope, as the converted object has it. `None` if a later step computes the list
    /// as a whole.
    pub(super) fn final_scope(&self, scope: &Scope) -> Option<Scope> {
        let pattern = trace(scope.pattern(""), self.after.iter(), self.from);
        let (found, _) = Scope::split(&pattern);
        (found.0.len() == scope.0.len()).then_some(found)
    }

    fn rearrange(&self, field: &Location) -> bool {
        let mut field = field.clone();
        for step in self.before.iter().rev() {
            let targets = step.patterns(self.from.other());
            if targets
                .iter()
                .any(|target| target.below(&field).is_some_and(|rest| !rest.is_empty()))
            {
                return true;
            }
            field = trace(field, [step].into_iter(), self.from.other());
        }
        false
    }

    fn origin(&self, pattern: Location) -> Location {
        trace(pattern, self.before.iter().rev(), self.from.other())
    }
}

/// Follows a pattern through steps. Where it splits, this takes the first way.
fn trace<'a>(
    mut pattern: Location,
    steps: impl Iterator<Item = &'a &'a Step>,
    from: Side,
) -> Location {
    for step in steps {
        let moves = matches!(step.action, Action::Move);
        let found = follow(
            &pattern,
            &step.patterns(from),
            &step.patterns(from.other()),
            moves,
        );
        pattern = found.into_iter().next().unwrap_or(pattern);
    }
    pattern
}

impl SafetyNet {
    /// `taken` holds the annotation keys of the other steps, and gains those of this one.
    pub(super) fn new(
        step: &Step,
        neighbours: &Neighbours<'_>,
        endpoints: &Endpoints<'_>,
        taken: &mut BTreeSet<String>,
    ) -> Result<Self, TableError> {
        let from = neighbours.from;
        let patterns = step.patterns(from).into_iter();
        let origins: Vec<Location> = patterns.map(|field| neighbours.origin(field)).collect();
        let first = origins.first().cloned().unwrap_or_default().without_all();
        let Some(scope) = neighbours.final_scope(&step.scope) else {
            return Err(TableError::ListComputedWhole(first.to_string()));
        };

        // The version is part of a key, because one path can be computed between several versions.
        let mut key = |suffix: &str| {
            let mut name = format!("{first}{suffix}");
            loop {
                let version = endpoints.versions[from];
                let key = annotation_key(&endpoints.prefix, &format!("{version}.{name}"));
                if taken.insert(key.clone()) {
                    return key;
                }
                name.push_str(".next");
            }
        };
        let target = endpoints.schemas[from.other()];
        let stash = Stash::new(key(""), &scope, target);
        let makes_items = step.takes_item(Side::Old) || step.takes_item(Side::New);
        let gaps = makes_items.then(|| Gaps::new(key(".gaps"), &scope, target));

        Ok(Self {
            can_keep: !(endpoints.has_status && first.is_in("status")),
            is_rearranged: step
                .patterns(from)
                .iter()
                .any(|field| neighbours.rearrange(field)),
            origins,
            stash,
            gaps,
        })
    }
}
