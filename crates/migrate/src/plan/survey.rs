//! The one pass that a plan makes over the objects. It keeps only its findings, to save memory.

use super::report::Finding;
use crate::{
    destination::Destination,
    error::Error,
    object::{Key, finalizers, has_crd_name, is_terminating, managed_fields, text},
    objects::Objects,
    owners::owners_in_group,
    translate::Translators,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// How long ago a write or a renewal still suggests a running controller.
pub(super) const RECENT: SignedDuration = SignedDuration::from_mins(5);
/// The finalizers that Kubernetes removes itself.
const COLLECTOR_FINALIZERS: [&str; 2] = ["orphan", "foregroundDeletion"];

/// Whether to list the objects that today's rules would refuse. That takes most of a plan's time, and
/// stops no run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Validation {
    Run,
    Skip,
}

/// What the objects show.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) invalid: Vec<Finding>,
    pub(super) dropped_fields: Vec<Finding>,
    pub(super) terminating: Vec<String>,
    /// The objects whose names no CRD takes.
    pub(super) misnamed: Vec<Key>,
    /// The objects that name an owner in the group which is gone.
    pub(super) dangling: Vec<Key>,
    /// The finalizers that neither Kubernetes nor the operator removes.
    pub(super) foreign_finalizers: Tally,
    /// The providers that the operator does not run.
    pub(super) missing_providers: Tally,
    pub(super) recent_managers: BTreeSet<String>,
}

/// For each of a few values, how many objects have it, and the first that does.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<String, (usize, Key)>);

impl Tally {
    fn add(&mut self, value: &str, key: &Key) {
        let entry = self.0.entry(value.to_owned());
        entry.or_insert_with(|| (0, key.clone())).0 += 1;
    }

    pub(super) fn details(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|(value, (count, first))| match count {
                1 => format!("{value}, in {first}"),
                _ => format!("{value}, in {first} and {} more", count - 1),
            })
            .collect()
    }
}

impl Survey {
    /// `dependents` are only checked for owners that are gone.
    pub(super) fn of<'a>(
        objects: &Objects,
        dependents: impl IntoIterator<Item = &'a Value>,
        destination: &Destination,
        translators: &Translators<'_>,
        validation: Validation,
    ) -> Result<Self, Error> {
        let group = destination.group();
        let uids: HashSet<&str> = objects.uids().collect();
        let is_dangling = |object: &Value| {
            owners_in_group(object, group)
                .iter()
                .any(|reference| !uids.contains(text(&reference["uid"])))
        };

        let mut survey = Self::default();
        for object in objects.values() {
            let key = Key::of(&object);
            survey.check_metadata(&key, &object, destination);
            survey.check_content(&key, &object, destination, translators, validation)?;
            if is_dangling(&object) {
                survey.dangling.push(key);
            }
        }
        let dangling = dependents.into_iter().filter(|object| is_dangling(object));
        survey.dangling.extend(dangling.map(Key::of));
        Ok(survey)
    }

    fn check_metadata(&mut self, key: &Key, object: &Value, destination: &Destination) {
        if is_terminating(object) {
            self.terminating.push(key.to_string());
        }
        if !has_crd_name(object) {
            self.misnamed.push(key.clone());
        }
        for finalizer in finalizers(object).iter().map(text) {
            let is_operators = destination.has_operator()
                && is_in_domain_of(finalizer, &key.kind, destination.group());
            if !is_operators && !COLLECTOR_FINALIZERS.contains(&finalizer) {
                self.foreign_finalizers.add(finalizer, key);
            }
        }
        for entry in managed_fields(object) {
            if is_recent(&entry["time"]) {
                let manager = text(&entry["manager"]);
                self.recent_managers.insert(manager.to_owned());
            }
        }
    }

    fn check_content(
        &mut self,
        key: &Key,
        object: &Value,
        destination: &Destination,
        translators: &Translators<'_>,
        validation: Validation,
    ) -> Result<(), Error> {
        let translator = translators.for_object(object)?;
        let stored = translator.storage.with_type_meta(translator.copy(object)?);
        if validation == Validation::Run {
            let refusals = translator.refusals(object, &stored);
            if !refusals.is_empty() {
                self.invalid.push(Finding::new(key, refusals));
            }
        }
        let paths = translator.dropped_fields(object, &stored)?;
        if !paths.is_empty() {
            self.dropped_fields.push(Finding::new(key, paths));
        }

        if let Some(operator) = destination.as_operator()
            && let Some(provider) = operator.missing_provider(&stored)
        {
            self.missing_providers.add(&provider, key);
        }
        Ok(())
    }
}

/// An operator's own finalizers are those whose part before any slash is `GROUP` or `KIND.GROUP`.
fn is_in_domain_of(finalizer: &str, kind: &str, group: &str) -> bool {
    let domain = finalizer.split('/').next().unwrap_or_default();
    domain == group || domain == format!("{}.{group}", kind.to_lowercase())
}

pub(super) fn is_recent(time: &Value) -> bool {
    text(time)
        .parse::<Timestamp>()
        .is_ok_and(|time| Timestamp::now().duration_since(time) < RECENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operators_finalizers_are_named_after_its_group_or_the_kind() {
        for (finalizer, expected) in [
            ("a.io/pool", true),
            ("thing.a.io", true),
            ("other.a.io", false),
            ("thing-delete-finalizer", false),
            ("b.io/a.io", false),
        ] {
            let found = is_in_domain_of(finalizer, "Thing", "a.io");
            assert_eq!(found, expected, "{finalizer}");
        }
    }
}
