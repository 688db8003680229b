//! Who manages each field, which applies conflict, and what an apply prunes.
//!
//! These are the rules of structured-merge-diff's `Updater`. A manager's fields are those of the
//! version that it wrote, and it is at that version that they count as changed or removed.

use super::{
    fields::{Field, Version},
    history::Step,
    views::{Views, differing_fields},
};
use crate::isolated::mixed_clients::history::Verb;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Model {
    pub views: Views,
    pub managed_fields: BTreeMap<ManagerKey, FieldSet>,
}

/// Identifies an entry of managedFields. The API server keeps a manager's applies apart from its
/// updates, and keeps its updates apart by version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ManagerKey {
    pub manager: &'static str,
    pub updates_at: Option<Version>,
}

#[derive(Clone)]
pub struct FieldSet {
    pub version: Version,
    pub fields: BTreeSet<Field>,
}

impl FieldSet {
    fn overlaps(&self, field: Field) -> bool {
        self.fields.iter().any(|own| own.overlaps(field))
    }
}

impl Model {
    /// Takes a step, or returns the managers that it conflicts with: sorted, once for each field.
    pub fn take(&mut self, step: &Step) -> Result<(), Vec<String>> {
        *self = match step.verb {
            Verb::Put | Verb::Patch => self.updated(step),
            Verb::Apply { force } => self.applied(step, force)?,
        };
        Ok(())
    }

    /// The views with the step's fields set and unset, before any pruning.
    pub fn edited(&self, step: &Step) -> Views {
        let mut view = self.views.at(step.version).clone();
        view.retain(|field, _| !step.unset.contains(field));
        view.extend(step.set.clone());
        self.views.written(step.version, view)
    }

    fn updated(&self, step: &Step) -> Self {
        let key = ManagerKey {
            manager: step.manager,
            updates_at: Some(step.version),
        };
        let mut next = self.clone();
        next.views = self.edited(step);
        next.take_changed_fields(&self.views, key);

        let after = next.views.at(step.version);
        let own = next.managed_fields.entry(key).or_insert(FieldSet {
            version: step.version,
            fields: BTreeSet::new(),
        });
        own.fields
            .extend(differing_fields(self.views.at(step.version), after));
        own.fields.retain(|field| after.contains_key(field));
        next
    }

    fn applied(&self, step: &Step, force: bool) -> Result<Self, Vec<String>> {
        let key = ManagerKey {
            manager: step.manager,
            updates_at: None,
        };
        let applied = FieldSet {
            version: step.version,
            fields: step.set.keys().copied().collect(),
        };
        let mut next = self.clone();
        next.views = self.edited(step);
        let last_applied = next.managed_fields.insert(key, applied);

        if let Some(last_applied) = &last_applied {
            next.prune(last_applied, last_applied.version);
        }
        let conflicts = next.take_changed_fields(&self.views, key);
        if !force && !conflicts.is_empty() {
            return Err(conflicts);
        }
        // The mutating webhook finishes the prune. By then, those who lost a field to this apply no
        // longer hold anything back. It also looks at the applier's new version, so that one who
        // goes from an address to only a host gives up the port.
        if let Some(mut last_applied) = last_applied {
            let version = last_applied.version;
            next.prune(&last_applied, version);
            // A part that is gone takes no other part with it, even one that nobody manages.
            last_applied
                .fields
                .retain(|field| next.views.is_present(*field, version));
            next.prune(&last_applied, step.version);
        }
        Ok(next)
    }

    /// Removes each field of `version` that was last applied, unless somebody manages a part of it.
    fn prune(&mut self, last_applied: &FieldSet, version: Version) {
        let is_managed = |field: Field| {
            let mut field_sets = self.managed_fields.values();
            field_sets.any(|field_set| field_set.overlaps(field))
        };
        let mut view = self.views.at(version).clone();
        view.retain(|field, _| !last_applied.overlaps(*field) || is_managed(*field));
        self.views = self.views.written(version, view);
    }

    /// Takes from everybody but `writer` the fields that differ from `before`. Returns a manager for
    /// each that was changed. To Kubernetes, removing somebody's field is no conflict.
    fn take_changed_fields(&mut self, before: &Views, writer: ManagerKey) -> Vec<String> {
        let mut conflicts = Vec::new();
        for (key, field_set) in &mut self.managed_fields {
            if *key == writer {
                continue;
            }
            let version = field_set.version;
            for field in differing_fields(before.at(version), self.views.at(version)) {
                if field_set.fields.remove(&field) && self.views.is_present(field, version) {
                    conflicts.push(key.manager.to_owned());
                }
            }
        }
        conflicts
    }
}
