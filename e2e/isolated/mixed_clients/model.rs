//! What the object must hold, and who manages each field, as if the API had only one version.

use super::{
    fields::{Part, Shape, Spelling, Subject, Version},
    history::{Step, Values, Verb},
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
pub struct Model<'a> {
    subject: &'a Subject,
    pub values: Values,
    pub spelling: Spelling,
    /// Whether a status write at v1alpha1 left `status.v1beta1: {}`, which is not stored. No
    /// webhook sees a status write, so that field's manager may still be recorded, and the next
    /// apply that fills the field then needs force.
    pub may_have_stale_status_manager: bool,
    managed_fields: BTreeMap<ManagerKey, FieldSet>,
}

/// Identifies an entry of managedFields. The API server keeps a manager's applies apart from its
/// updates, and keeps its updates apart by version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ManagerKey {
    manager: &'static str,
    part: Part,
    updates_at: Option<Version>,
}

#[derive(Clone)]
struct FieldSet {
    version: Version,
    fields: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Accepted,
    /// The conflicting managers, sorted, once for each field. The fields' paths are left out
    /// because Kubernetes 1.22 garbles them.
    Conflict(Vec<String>),
    /// Admission refuses to remove a provider config.
    ProviderKept,
}

impl<'a> Model<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        Self {
            subject,
            values: Values::new(),
            spelling: Spelling::default(),
            may_have_stale_status_manager: false,
            managed_fields: BTreeMap::new(),
        }
    }

    /// Returns how the server must answer `step`, and updates the model if the step is accepted.
    pub fn take(&mut self, step: &Step) -> Outcome {
        let updates_at = matches!(step.verb, Verb::Put | Verb::Patch).then_some(step.version);
        let key = ManagerKey {
            manager: step.manager,
            part: step.part,
            updates_at,
        };
        let mut changed = step.set.clone();
        changed.retain(|field, value| self.values.get(field) != Some(value));

        let mut next = self.clone();
        let mut owned = next
            .managed_fields
            .remove(&key)
            .map(|field_set| field_set.fields)
            .unwrap_or_default();
        let respelled = self.respelled(step);
        if let Some(provider) = respelled {
            // To the API server the spellings are two fields, so it sees no conflict between them:
            // the last one wins.
            next.spelling = step.spelling;
            for field_set in next
                .managed_fields
                .values_mut()
                .filter(|field_set| field_set.version == Version::Old)
            {
                field_set.fields.remove(&provider);
            }
        }
        let conflicts = next.conflicts(&changed);
        if step.verb == (Verb::Apply { force: false }) && !conflicts.is_empty() {
            return Outcome::Conflict(conflicts);
        }

        for field_set in next.managed_fields.values_mut() {
            field_set
                .fields
                .retain(|field| !changed.contains_key(field) && !step.unset.contains(field));
        }
        if updates_at.is_some() {
            next.values.retain(|field, _| !step.unset.contains(field));
            owned.retain(|field| !step.unset.contains(field));
            owned.extend(changed.into_keys().chain(respelled));
        } else {
            let is_shared = |field: &usize| {
                next.managed_fields
                    .values()
                    .any(|field_set| field_set.fields.contains(field))
            };
            next.values
                .retain(|field, _| !owned.contains(field) || is_shared(field));
            owned = step.set.keys().copied().collect();
        }
        next.values.extend(&step.set);
        next.managed_fields.insert(
            key,
            FieldSet {
                version: step.version,
                fields: owned,
            },
        );

        if self.provider_in(&self.values).is_some() && self.provider_in(&next.values).is_none() {
            return Outcome::ProviderKept;
        }
        if self.has_newer_status() != next.has_newer_status() {
            next.may_have_stale_status_manager =
                self.has_newer_status() && step.version == Version::Old && step.verb != Verb::Put;
        }
        *self = next;
        Outcome::Accepted
    }

    /// The provider field, if the step writes it under the other spelling.
    pub fn respelled(&self, step: &Step) -> Option<usize> {
        self.provider_in(&step.set)
            .filter(|_| step.version == Version::Old && step.spelling != self.spelling)
    }

    fn has_newer_status(&self) -> bool {
        self.values
            .keys()
            .any(|field| self.subject.fields[*field].is_newer_status())
    }

    fn provider_in(&self, values: &Values) -> Option<usize> {
        values
            .keys()
            .copied()
            .find(|field| self.subject.fields[*field].shape == Shape::Provider)
    }

    fn conflicts(&self, changed: &Values) -> Vec<String> {
        let managed = self
            .managed_fields
            .iter()
            .flat_map(|(key, field_set)| field_set.fields.iter().map(move |field| (key, field)));
        managed
            .filter(|(_, field)| changed.contains_key(field))
            .map(|(key, _)| key.manager.to_owned())
            .collect()
    }
}
