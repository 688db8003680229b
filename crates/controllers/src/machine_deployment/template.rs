//! Makes a deployment's sets, and updates the fields that change in place.

use super::revisions::revision;
use crate::{
    ownership::adopt,
    placement::{Placement, cluster_label},
    pool::{
        names::{NAME_ALPHABET, member_prefix},
        records::set_placement,
    },
};
use kube::ResourceExt;
use slipway_api::{
    Inheritance,
    replacement::fingerprint,
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate, Taint},
    well_known::{annotation, finalizer, label},
};
use slipway_core::{Path, names};
use std::{collections::BTreeMap, sync::Arc};

const HASH_LENGTH: u32 = 7;
/// Leaves room for the hash within the 253 characters of a name.
const MAX_PREFIX_LENGTH: usize = 245;

/// An empty set for the deployment's template, with a name that none of `all_sets` has.
pub(super) fn new_set(deployment: &MachineDeployment, all_sets: &[Arc<MachineSet>]) -> MachineSet {
    let prefix = member_prefix(deployment, MAX_PREFIX_LENGTH);
    let hash = unused_hash(&deployment.spec.template, &prefix, all_sets);

    let mut set = MachineSet::new(&format!("{prefix}{hash}"), Default::default());
    set.metadata.namespace = deployment.namespace();
    adopt(&mut set, deployment);
    set.finalizers_mut().push(finalizer::POOL.to_owned());

    let spec = &mut set.spec;
    spec.replicas = Some(0);
    spec.selector = deployment.spec.selector.clone();
    spec.template = deployment.spec.template.clone();
    let key = label::TEMPLATE_HASH.to_owned();
    spec.selector.match_labels.insert(key.clone(), hash.clone());
    spec.template.metadata.labels.insert(key, hash);

    sync_current_set(&mut set, deployment);
    set
}

/// The template's hash. If the name that it gives is taken, the template is hashed again with a
/// counter, as a Deployment does with its `collisionCount`.
fn unused_hash(template: &MachineTemplate, prefix: &str, all_sets: &[Arc<MachineSet>]) -> String {
    let mut collisions = 0;
    loop {
        let hash = encode_hash(fingerprint(template, collisions));
        let name = format!("{prefix}{hash}");
        if all_sets.iter().all(|set| set.name_any() != name) {
            return hash;
        }
        collisions += 1;
    }
}

fn encode_hash(mut number: u32) -> String {
    let base = NAME_ALPHABET.len() as u32;
    let mut hash = String::new();
    for _ in 0..HASH_LENGTH {
        hash.push(char::from(NAME_ALPHABET[(number % base) as usize]));
        number /= base;
    }
    hash
}

/// Copies the deployment's template to its current set.
pub(super) fn sync_current_set(set: &mut MachineSet, deployment: &MachineDeployment) {
    let before = std::mem::replace(&mut set.spec.template, deployment.spec.template.clone());
    keep_selected_labels(set, &before);
    sync_own_labels(set, &before);

    // A merge patch cannot write a null, so a difference only in nulls would be sent again in every
    // reconcile.
    if let Some(old) = &before.spec.provider.config
        && let Some(new) = &mut set.spec.template.spec.provider.config
        && old.without_nulls() == new.without_nulls()
    {
        new.clone_from(old);
    }

    for key in [annotation::SPELLING, annotation::CHANGE_CAUSE] {
        copy_entry(key, deployment.annotations(), set.annotations_mut());
    }
}

/// Makes the same in-place edit to an old set that turned the template `from` into `to`. That set's
/// Machines may be around for a long time yet.
pub(super) fn apply_in_place_edit(
    set: &mut MachineSet,
    from: &MachineTemplate,
    to: &MachineTemplate,
) {
    let before = set.spec.template.clone();

    let metadata = &mut set.spec.template.metadata;
    edit_map(
        &mut metadata.labels,
        &from.metadata.labels,
        &to.metadata.labels,
    );
    edit_map(
        &mut metadata.annotations,
        &from.metadata.annotations,
        &to.metadata.annotations,
    );

    let node = &mut set.spec.template.spec.node;
    let from = &from.spec.node;
    let to = &to.spec.node;
    edit_map(&mut node.labels, &from.labels, &to.labels);
    edit_map(&mut node.annotations, &from.annotations, &to.annotations);
    edit_taints(&mut node.taints, &from.taints, &to.taints);

    keep_selected_labels(set, &before);
    sync_own_labels(set, &before);
}

/// Copies what every set gets from its deployment, whatever its revision.
pub(super) fn sync_shared_settings(set: &mut MachineSet, deployment: &MachineDeployment) {
    let spec = &deployment.spec;
    // Unset and zero mean the same, and the difference is not worth a write.
    if set.spec.min_ready_seconds.unwrap_or(0) != spec.min_ready_seconds.unwrap_or(0) {
        set.spec.min_ready_seconds = spec.min_ready_seconds;
    }
    set.spec.delete_policy = spec.delete_policy.clone();
    set.spec.template.spec.deletion = spec.template.spec.deletion.clone();

    let mut labels = BTreeMap::new();
    if let Some(cluster) = cluster_label(deployment.labels()) {
        labels.insert(label::CLUSTER_NAME.to_owned(), cluster.clone());
    }
    let mut inherited = Inheritance::of(&set.metadata);
    inherited.follow("labels", set.labels_mut(), labels);
    inherited.record(&mut set.metadata);
    set_placement(set, Placement::of(deployment).as_ref());

    // The cluster autoscaler notices a rollout only by this label and this annotation. A name can
    // be too long for a label's value.
    let name = deployment.name_any();
    if names::check_value(Path::default(), &name).is_none() {
        set.labels_mut()
            .insert(label::DEPLOYMENT_NAME.to_owned(), name);
    }
    let number = revision(set).to_string();
    set.annotations_mut()
        .insert(annotation::AUTOSCALER_REVISION.to_owned(), number);
}

/// Gives the set its template's labels, in place of those that the template had `before`.
fn sync_own_labels(set: &mut MachineSet, before: &MachineTemplate) {
    let template_labels = set.spec.template.metadata.labels.clone();
    let labels = set.labels_mut();
    labels.retain(|key, _| !before.metadata.labels.contains_key(key));
    for (key, value) in template_labels {
        if names::is_label(&key, &value) {
            labels.insert(key, value);
        }
    }
}

/// A set's selector never changes. So its template keeps the hash, and also keeps the selected
/// labels as they were `before` if it would otherwise stop matching.
fn keep_selected_labels(set: &mut MachineSet, before: &MachineTemplate) {
    let selector = &set.spec.selector;
    let labels = &mut set.spec.template.metadata.labels;
    copy_entry(label::TEMPLATE_HASH, &before.metadata.labels, labels);
    if !selector.matches(labels) {
        for key in selector.keys() {
            copy_entry(key, &before.metadata.labels, labels);
        }
    }
}

/// Makes `target` agree with `source` on this key, even if that means removing it.
fn copy_entry(key: &str, source: &BTreeMap<String, String>, target: &mut BTreeMap<String, String>) {
    if let Some(value) = source.get(key) {
        target.insert(key.to_owned(), value.clone());
    } else {
        target.remove(key);
    }
}

/// Makes those changes to `target` that turn `from` into `to`.
fn edit_map(
    target: &mut BTreeMap<String, String>,
    from: &BTreeMap<String, String>,
    to: &BTreeMap<String, String>,
) {
    target.retain(|key, _| to.contains_key(key) || !from.contains_key(key));
    for (key, value) in to {
        if from.get(key) != Some(value) {
            target.insert(key.clone(), value.clone());
        }
    }
}

/// As [`edit_map`]. A new taint replaces one with the same key and effect.
fn edit_taints(target: &mut Vec<Taint>, from: &[Taint], to: &[Taint]) {
    target.retain(|taint| to.contains(taint) || !from.contains(taint));
    for added in to.iter().filter(|taint| !from.contains(taint)) {
        target.retain(|taint| taint.key != added.key || taint.effect != added.effect);
        target.push(added.clone());
    }
}
