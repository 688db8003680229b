//! Which set is the current one, and how sets are numbered.

use crate::{metadata::is_deleting, origin::original_creation_time};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    replacement::same_servers,
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate},
    well_known::annotation,
};
use slipway_core::Opaque;
use std::sync::Arc;

/// How many of its earlier revision numbers a set records. It gets a new one with each rollback.
const MAX_HISTORY: usize = 20;

/// The set that new Machines belong in. If several match the template, it is the newest of those
/// that have replicas, or else the newest.
pub fn current_set<'a>(
    deployment: &MachineDeployment,
    sets: &'a [Arc<MachineSet>],
) -> Option<&'a Arc<MachineSet>> {
    sets.iter()
        .filter(|set| matches_template(set, deployment))
        .max_by_key(|set| (set.spec.replicas() > 0, age_order(set)))
}

/// Whether the set builds the servers that the deployment asks for, and is not being deleted.
///
/// This compares templates and not their hashes, since older controllers hashed differently.
pub(crate) fn matches_template(set: &MachineSet, deployment: &MachineDeployment) -> bool {
    !is_deleting(set) && same_servers(&revision_template(set), &deployment.spec.template)
}

/// The set's template as its deployment had it, without a pinned copy of its MachineClass.
pub fn revision_template(set: &MachineSet) -> MachineTemplate {
    let mut template = set.spec.template.clone();
    if pinned_config(set).is_some() {
        template.spec.provider.config = None;
    }
    template
}

/// What the set's MachineClass said when the set's Machines were built, if the set has a copy.
pub fn pinned_config(set: &MachineSet) -> Option<&Opaque> {
    if !set.annotations().contains_key(annotation::PINNED_CLASS) {
        return None;
    }
    set.spec.template.spec.provider.config.as_ref()
}

/// The set's revision number, or zero if it has none.
pub fn revision(set: &MachineSet) -> u64 {
    set.annotations()
        .get(annotation::REVISION)
        .and_then(|number| number.parse().ok())
        .unwrap_or(0)
}

/// A sort key that puts the oldest set first.
pub fn age_order(set: &MachineSet) -> (u64, Timestamp, Option<&str>) {
    (
        revision(set),
        original_creation_time(set),
        set.metadata.name.as_deref(),
    )
}

/// Gives the set a revision above `newest_other`, unless it has one.
pub(super) fn make_newest(set: &mut MachineSet, newest_other: u64) {
    let old = revision(set);
    let new = newest_other.saturating_add(1);
    if old >= new {
        return;
    }
    if old > 0 {
        add_to_history(set, old);
    }
    set.annotations_mut()
        .insert(annotation::REVISION.to_owned(), new.to_string());
}

fn add_to_history(set: &mut MachineSet, revision: u64) {
    let revision = revision.to_string();
    let mut numbers = Vec::new();
    if let Some(history) = set.annotations().get(annotation::REVISION_HISTORY) {
        numbers.extend(history.split_terminator(','));
    }
    numbers.push(revision.as_str());

    let history = numbers[numbers.len().saturating_sub(MAX_HISTORY)..].join(",");
    set.annotations_mut()
        .insert(annotation::REVISION_HISTORY.to_owned(), history);
}
