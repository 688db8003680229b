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

/// How many earlier numbers a set that is rolled back to keeps.
const MAX_HISTORY: usize = 20;

/// Templates are compared, and not their hashes, since older controllers hashed differently.
pub(crate) fn current_set<'a>(
    deployment: &MachineDeployment,
    sets: &'a [Arc<MachineSet>],
) -> Option<&'a Arc<MachineSet>> {
    let matching = sets
        .iter()
        .filter(|set| !is_deleting(&***set) && is_of_template(set, &deployment.spec.template));
    matching.max_by_key(|set| (set.spec.replicas() > 0, age_order(set)))
}

pub(crate) fn is_of_template(set: &MachineSet, template: &MachineTemplate) -> bool {
    same_servers(&revision_template(set), template)
}

/// The set's template as its deployment had it, without a pinned copy of its MachineClass.
pub(crate) fn revision_template(set: &MachineSet) -> MachineTemplate {
    let mut template = set.spec.template.clone();
    if pinned_config(set).is_some() {
        template.spec.provider.config = None;
    }
    template
}

/// What the set's MachineClass said when the set's Machines were built, if the set has a copy.
pub(crate) fn pinned_config(set: &MachineSet) -> Option<&Opaque> {
    set.spec
        .template
        .spec
        .provider
        .config
        .as_ref()
        .filter(|_| set.annotations().contains_key(annotation::PINNED_CLASS))
}

pub(crate) fn revision(set: &MachineSet) -> u64 {
    set.annotations()
        .get(annotation::REVISION)
        .and_then(|number| number.parse().ok())
        .unwrap_or(0)
}

/// Sorts the oldest set first.
pub(crate) fn age_order(set: &MachineSet) -> (u64, Timestamp, Option<&str>) {
    (
        revision(set),
        original_creation_time(set),
        set.metadata.name.as_deref(),
    )
}

/// Gives the set a number above `newest_other`, unless it has one.
pub(super) fn make_newest(set: &mut MachineSet, newest_other: u64) {
    let old = revision(set);
    let new = newest_other.saturating_add(1);
    if old >= new {
        return;
    }
    let annotations = set.annotations_mut();
    if old > 0 {
        let history = annotations
            .get(annotation::REVISION_HISTORY)
            .cloned()
            .unwrap_or_default();
        let old = old.to_string();
        let numbers: Vec<&str> = history
            .split_terminator(',')
            .chain([old.as_str()])
            .collect();
        let kept = numbers[numbers.len().saturating_sub(MAX_HISTORY)..].join(",");
        annotations.insert(annotation::REVISION_HISTORY.to_owned(), kept);
    }
    annotations.insert(annotation::REVISION.to_owned(), new.to_string());
}
