//! Makes Machines from a set's template, and keeps them in step with the parts that change in place.

use crate::{metadata::is_deleting, ownership::adopt, placement::cluster_label};
use kube::ResourceExt;
use slipway_api::{
    Inheritance,
    v1beta1::{Machine, MachineSet},
    well_known::{annotation, finalizer, label},
};
use std::collections::BTreeMap;

/// Kubernetes' own alphabet for generated names. It has no vowels, so that it spells no words.
pub(crate) const NAME_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const HOOK_PREFIXES: [&str; 2] = [
    annotation::PRE_DRAIN_HOOK_PREFIX,
    annotation::PRE_TERMINATE_HOOK_PREFIX,
];
const SUFFIX_LENGTH: usize = 5;
/// Names stay within 63 characters, since they often become host names.
const MAX_PREFIX_LENGTH: usize = 62 - SUFFIX_LENGTH;

/// The name is chosen here and not by the server, so that a create whose reply is lost can be looked up.
pub(crate) fn new_machine(set: &MachineSet, random: &mut fastrand::Rng) -> Machine {
    let prefix = name_prefix(set);
    let suffix: String = (0..SUFFIX_LENGTH)
        .filter_map(|_| random.choice(NAME_ALPHABET))
        .map(|byte| char::from(*byte))
        .collect();

    let mut machine = Machine::new(&format!("{prefix}{suffix}"), set.spec.template.spec.clone());
    machine.metadata.namespace = set.namespace();
    machine.metadata.generate_name = Some(prefix);
    // It would tie every Machine of the set to the same server.
    machine.spec.provider_id = None;
    adopt(&mut machine, set);
    machine.finalizers_mut().push(finalizer::MACHINE.to_owned());
    // A provider of 2018 reads only the spelling that it knows.
    let spelling = set.annotations().get_key_value(annotation::SPELLING);
    machine
        .annotations_mut()
        .extend(spelling.map(|(key, value)| (key.clone(), value.clone())));
    follow(&mut machine, set);
    machine
}

fn name_prefix(set: &MachineSet) -> String {
    let prefix: String = set.name_any().chars().take(MAX_PREFIX_LENGTH).collect();
    format!("{}-", prefix.trim_end_matches(['.', '-']))
}

/// Whether the Machine has a name of the form that sets give, and not one that this set would have given.
pub(super) fn is_named_by_another(machine: &Machine, set: &MachineSet) -> bool {
    let name = machine.name_any();
    let Some((_, suffix)) = name.rsplit_once('-') else {
        return false;
    };
    let is_generated = suffix.len() == SUFFIX_LENGTH
        && suffix.bytes().all(|letter| NAME_ALPHABET.contains(&letter));
    is_generated && name != name_prefix(set) + suffix
}

/// The Machine as it should be, if it is not that already.
pub(super) fn updated(machine: &Machine, set: &MachineSet) -> Option<Machine> {
    let mut desired = Machine {
        metadata: machine.metadata.clone(),
        spec: machine.spec.clone(),
        status: None,
    };
    follow(&mut desired, set);
    let is_same = (desired.labels(), desired.annotations(), &desired.spec)
        == (machine.labels(), machine.annotations(), &machine.spec);
    (!is_same).then(|| Machine {
        status: machine.status.clone(),
        ..desired
    })
}

fn follow(machine: &mut Machine, set: &MachineSet) {
    let template = &set.spec.template;
    let mut inherited = Inheritance::of(&machine.metadata);
    let mut labels = template.metadata.labels.clone();
    if let Some(cluster) = cluster_label(set.labels()).filter(|_| {
        !set.spec
            .selector
            .keys()
            .any(|key| key == label::CLUSTER_NAME)
    }) {
        labels
            .entry(label::CLUSTER_NAME.to_owned())
            .or_insert_with(|| cluster.clone());
    }
    inherited.follow_labels(machine.labels_mut(), labels);
    let mut annotations = template.metadata.annotations.clone();
    // Removing a hook is how a deletion is let go on, so it must not come back.
    let is_hook = |key: &str| HOOK_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    annotations.retain(|key, _| {
        !is_deleting(machine) || !is_hook(key) || machine.annotations().contains_key(key)
    });
    inherited.follow_annotations(machine.annotations_mut(), annotations);

    let node = &mut machine.spec.node;
    let wanted = &template.spec.node;
    inherited.follow("nodeLabels", &mut node.labels, wanted.labels.clone());
    inherited.follow(
        "nodeAnnotations",
        &mut node.annotations,
        wanted.annotations.clone(),
    );
    inherited.follow_taints("taints", &mut node.taints, &wanted.taints);

    let deletion = &mut machine.spec.deletion;
    let wanted = &template.spec.deletion;
    for (field, timeout, wanted) in [
        (
            "drainTimeout",
            &mut deletion.drain_timeout_seconds,
            wanted.drain_timeout_seconds,
        ),
        (
            "volumeDetachTimeout",
            &mut deletion.volume_detach_timeout_seconds,
            wanted.volume_detach_timeout_seconds,
        ),
    ] {
        let as_map = |seconds: Option<i32>| {
            BTreeMap::from_iter(seconds.map(|seconds| ("seconds".to_owned(), seconds)))
        };
        let mut present = as_map(*timeout);
        inherited.follow(field, &mut present, as_map(wanted));
        *timeout = present.into_values().next();
    }
    inherited.record(&mut machine.metadata);
}
