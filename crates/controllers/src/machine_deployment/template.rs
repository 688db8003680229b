//! Makes a deployment's sets, and keeps them in step with the parts that change in place.

use super::revisions::revision;
use crate::{
    machine_set::template::NAME_ALPHABET,
    ownership::adopt,
    placement::{Placement, cluster_label},
    pool::records::set_placement,
};
use kube::ResourceExt;
use slipway_api::{
    Inheritance,
    replacement::fingerprint,
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate},
    well_known::{annotation, finalizer, label},
};
use slipway_core::{Path, names};
use std::{collections::BTreeMap, sync::Arc};

const HASH_LENGTH: u32 = 7;
/// Leaves room for the hash within the 253 characters of a name.
const MAX_PREFIX_LENGTH: usize = 245;

/// An empty set for the deployment's template. On a clash with any of `neighbours`, it takes the next hash.
pub(super) fn new_set(
    deployment: &MachineDeployment,
    neighbours: &[Arc<MachineSet>],
) -> MachineSet {
    let prefix: String = deployment
        .name_any()
        .chars()
        .take(MAX_PREFIX_LENGTH)
        .collect();
    let name = |hash: &str| format!("{}-{hash}", prefix.trim_end_matches(['.', '-']));
    let mut hashes = (0..).map(|attempt| spell(fingerprint(&deployment.spec.template, attempt)));
    let hash = hashes
        .find(|hash| neighbours.iter().all(|set| set.name_any() != name(hash)))
        .unwrap_or_default();

    let mut set = MachineSet::new(&name(&hash), Default::default());
    set.metadata.namespace = deployment.namespace();
    adopt(&mut set, deployment);
    set.finalizers_mut().push(finalizer::POOL.to_owned());
    set.spec.replicas = Some(0);
    set.spec.selector = deployment.spec.selector.clone();
    set.spec
        .selector
        .match_labels
        .insert(label::TEMPLATE_HASH.to_owned(), hash.clone());
    set.spec.template = deployment.spec.template.clone();
    set.spec
        .template
        .metadata
        .labels
        .insert(label::TEMPLATE_HASH.to_owned(), hash);
    follow(&mut set, deployment);
    set
}

fn spell(number: u32) -> String {
    let base = NAME_ALPHABET.len() as u32;
    (0..HASH_LENGTH)
        .map(|place| char::from(NAME_ALPHABET[(number / base.pow(place) % base) as usize]))
        .collect()
}

/// Brings the current set up to date.
pub(super) fn follow(set: &mut MachineSet, deployment: &MachineDeployment) {
    let before = std::mem::replace(&mut set.spec.template, deployment.spec.template.clone());
    keep_selected_labels(set, &before);
    // Our merge patch could not write a null, so a difference in nulls would be sent again on every look.
    if let (Some(old), Some(new)) = (
        &before.spec.provider.config,
        &mut set.spec.template.spec.provider.config,
    ) && old.without_nulls() == new.without_nulls()
    {
        new.clone_from(old);
    }
    relabel(set, &before);
    for key in [annotation::SPELLING, annotation::CHANGE_CAUSE] {
        match deployment.annotations().get(key) {
            Some(value) => set.annotations_mut().insert(key.to_owned(), value.clone()),
            None => set.annotations_mut().remove(key),
        };
    }
}

/// Passes an edit that replaces nothing on to an old set, whose Machines may be around for a long time yet.
pub(super) fn pass_on(set: &mut MachineSet, from: &MachineTemplate, to: &MachineTemplate) {
    let before = set.spec.template.clone();
    let template = &mut set.spec.template;
    apply_edit(
        &mut template.metadata.labels,
        &from.metadata.labels,
        &to.metadata.labels,
    );
    apply_edit(
        &mut template.metadata.annotations,
        &from.metadata.annotations,
        &to.metadata.annotations,
    );
    let node = &mut template.spec.node;
    let from = &from.spec.node;
    let to = &to.spec.node;
    apply_edit(&mut node.labels, &from.labels, &to.labels);
    apply_edit(&mut node.annotations, &from.annotations, &to.annotations);
    node.taints
        .retain(|taint| to.taints.contains(taint) || !from.taints.contains(taint));
    for added in to
        .taints
        .iter()
        .filter(|taint| !from.taints.contains(taint))
    {
        node.taints
            .retain(|taint| (&taint.key, &taint.effect) != (&added.key, &added.effect));
        node.taints.push(added.clone());
    }
    keep_selected_labels(set, &before);
    relabel(set, &before);
}

/// What every set gets from its deployment, whatever its revision.
pub(super) fn share_settings(set: &mut MachineSet, deployment: &MachineDeployment) {
    let spec = &deployment.spec;
    if set.spec.min_ready_seconds.unwrap_or(0) != spec.min_ready_seconds.unwrap_or(0) {
        set.spec.min_ready_seconds = spec.min_ready_seconds;
    }
    set.spec.delete_policy = spec.delete_policy.clone();
    set.spec.template.spec.deletion = spec.template.spec.deletion.clone();
    let cluster = cluster_label(deployment.labels())
        .map(|name| (label::CLUSTER_NAME.to_owned(), name.clone()));
    let mut inherited = Inheritance::of(&set.metadata);
    inherited.follow("labels", set.labels_mut(), cluster.into_iter().collect());
    inherited.record(&mut set.metadata);
    set_placement(set, Placement::of(deployment).as_ref());
    // The cluster autoscaler notices a rollout only by these two.
    if names::check_value(Path::default(), &deployment.name_any()).is_none() {
        set.labels_mut()
            .insert(label::DEPLOYMENT_NAME.to_owned(), deployment.name_any());
    }
    let number = revision(set).to_string();
    set.annotations_mut()
        .insert(annotation::AUTOSCALER_REVISION.to_owned(), number);
}

/// A set has its template's labels, and loses those that the template had `before` and has no longer.
fn relabel(set: &mut MachineSet, before: &MachineTemplate) {
    let labels = set.spec.template.metadata.labels.clone();
    set.labels_mut()
        .retain(|key, _| !before.metadata.labels.contains_key(key));
    set.labels_mut().extend(
        labels
            .into_iter()
            .filter(|(key, value)| names::is_label(key, value)),
    );
}

/// A set's selector is for good, so its template keeps the hash, and any label that it would stop matching without.
fn keep_selected_labels(set: &mut MachineSet, before: &MachineTemplate) {
    let selector = &set.spec.selector;
    let labels = &mut set.spec.template.metadata.labels;
    let restore =
        |labels: &mut BTreeMap<String, String>, key: &str| match before.metadata.labels.get(key) {
            Some(value) => labels.insert(key.to_owned(), value.clone()),
            None => labels.remove(key),
        };
    restore(labels, label::TEMPLATE_HASH);
    if !selector.matches(labels) {
        selector.keys().for_each(|key| drop(restore(labels, key)));
    }
}

fn apply_edit(
    target: &mut BTreeMap<String, String>,
    from: &BTreeMap<String, String>,
    to: &BTreeMap<String, String>,
) {
    target.retain(|key, _| to.contains_key(key) || !from.contains_key(key));
    let changed = to
        .iter()
        .filter(|(key, value)| from.get(*key) != Some(value));
    target.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
}
