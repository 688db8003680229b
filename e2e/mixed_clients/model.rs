//! What the object must hold, and who owns each field, as if the API had only one version.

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
    /// A status write at v1alpha1 left `status.v1beta1: {}`, which is not stored. No webhook sees a status write, so
    /// whoever owned that object may still do so, and the apply that next fills it then needs force.
    pub may_have_stale_status_claim: bool,
    claims: BTreeMap<Owner, Claim>,
}

/// The API server keeps a manager's applies apart from its other writes, and those apart by version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    manager: &'static str,
    part: Part,
    updates_at: Option<Version>,
}

#[derive(Clone)]
struct Claim {
    version: Version,
    fields: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Accepted,
    /// The managers in the way, sorted, once for each field. Kubernetes 1.22 garbles the fields' paths.
    Conflict(Vec<String>),
    /// Admission does not let a provider config go.
    ProviderKept,
}

impl<'a> Model<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        Self {
            subject,
            values: Values::new(),
            spelling: Spelling::default(),
            may_have_stale_status_claim: false,
            claims: BTreeMap::new(),
        }
    }

    /// Says how the server must answer, and takes the step if it is to be accepted.
    pub fn take(&mut self, step: &Step) -> Outcome {
        let updates_at = matches!(step.verb, Verb::Put | Verb::Patch).then_some(step.version);
        let owner = Owner {
            manager: step.manager,
            part: step.part,
            updates_at,
        };
        let mut changed = step.set.clone();
        changed.retain(|field, value| self.values.get(field) != Some(value));

        let mut next = self.clone();
        let mut held = next
            .claims
            .remove(&owner)
            .map(|claim| claim.fields)
            .unwrap_or_default();
        let respelled = self.respelled(step);
        if let Some(provider) = respelled {
            // To the API server the spellings are two fields, so it sees no conflict between them: the last one wins.
            next.spelling = step.spelling;
            for claim in next
                .claims
                .values_mut()
                .filter(|claim| claim.version == Version::Old)
            {
                claim.fields.remove(&provider);
            }
        }
        let conflicts = next.conflicts(&changed);
        if step.verb == (Verb::Apply { force: false }) && !conflicts.is_empty() {
            return Outcome::Conflict(conflicts);
        }

        for claim in next.claims.values_mut() {
            claim
                .fields
                .retain(|field| !changed.contains_key(field) && !step.unset.contains(field));
        }
        if updates_at.is_some() {
            next.values.retain(|field, _| !step.unset.contains(field));
            held.retain(|field| !step.unset.contains(field));
            held.extend(changed.into_keys().chain(respelled));
        } else {
            let is_shared = |field: &usize| {
                next.claims
                    .values()
                    .any(|claim| claim.fields.contains(field))
            };
            next.values
                .retain(|field, _| !held.contains(field) || is_shared(field));
            held = step.set.keys().copied().collect();
        }
        next.values.extend(&step.set);
        next.claims.insert(
            owner,
            Claim {
                version: step.version,
                fields: held,
            },
        );

        if self.provider_in(&self.values).is_some() && self.provider_in(&next.values).is_none() {
            return Outcome::ProviderKept;
        }
        if self.has_newer_status() != next.has_newer_status() {
            next.may_have_stale_status_claim =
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
        let claimed = self
            .claims
            .iter()
            .flat_map(|(owner, claim)| claim.fields.iter().map(move |field| (owner, field)));
        claimed
            .filter(|(_, field)| changed.contains_key(field))
            .map(|(owner, _)| owner.manager.to_owned())
            .collect()
    }
}
