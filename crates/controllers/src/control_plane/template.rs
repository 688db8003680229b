//! The Machines that a ControlPlane's spec asks for. These are pure functions.

use super::state::{Drift, Lifecycle};
use crate::{
    metadata::is_deleting,
    ownership::{adopt, is_controlled_by},
    pool::names::{NAME_ALPHABET, member_prefix},
    version::parse_version,
};
use kube::ResourceExt;
use serde_json::{Value, json};
use slipway_api::{
    replacement::canonical,
    v1beta1::{ControlPlane, ControlPlaneSpec, Machine, MachineSpec, Taint},
    well_known::{annotation, condition, label},
};
use slipway_core::Opaque;
use slipway_provider::bootstrap::sha256;

/// Keeps a deleted Machine's Node from being drained until its member can be spared.
pub(super) const DRAIN_HOOK: &str = "pre-drain.delete.hook.machine.cluster.k8s.io/control-plane";
/// Keeps a deleted Machine's server until its member has left etcd.
pub(super) const TERMINATE_HOOK: &str =
    "pre-terminate.delete.hook.machine.cluster.k8s.io/control-plane";
const MAX_PREFIX_LENGTH: usize = 57;
const SUFFIX_LENGTH: usize = 5;

pub(super) fn new_name(control_plane: &ControlPlane, random: &mut fastrand::Rng) -> String {
    let suffix = (0..SUFFIX_LENGTH).filter_map(|_| random.choice(NAME_ALPHABET));
    let suffix: String = suffix.map(|byte| char::from(*byte)).collect();
    member_prefix(control_plane, MAX_PREFIX_LENGTH) + &suffix
}

pub(super) fn new_machine(control_plane: &ControlPlane, name: &str) -> Machine {
    let spec = &control_plane.spec;
    let mut machine = Machine::new(name, MachineSpec::default());
    machine.metadata.namespace = control_plane.namespace();
    machine.spec.provider = spec.provider.clone();
    machine.spec.bootstrap.clone_from(&spec.bootstrap);
    if spec.schedulable != Some(true) {
        let mut taint = Taint::default();
        label::CONTROL_PLANE_NODE.clone_into(&mut taint.key);
        "NoSchedule".clone_into(&mut taint.effect);
        machine.spec.node.taints.push(taint);
    }
    set_version(&mut machine, version(spec));
    make_member(control_plane, &mut machine);
    machine
}

/// Makes the Machine one of the ControlPlane's, and gives it what can change without kubeadm.
pub(super) fn make_member(control_plane: &ControlPlane, machine: &mut Machine) {
    machine.spec.deletion = control_plane.spec.deletion.clone();
    if is_deleting(machine) {
        return;
    }
    if !is_controlled_by(machine, &control_plane.uid().unwrap_or_default()) {
        // A reference to an earlier ControlPlane of this name would be a second controller.
        let owners = machine.owner_references_mut();
        owners.retain(|owner| owner.controller != Some(true));
        adopt(machine, control_plane);
    }
    for key in [label::CLUSTER_NAME, label::CONTROL_PLANE] {
        let labels = machine.labels_mut();
        labels.insert(key.to_owned(), control_plane.name_any());
    }

    let annotations = machine.annotations_mut();
    for hook in [DRAIN_HOOK, TERMINATE_HOOK] {
        annotations.entry(hook.to_owned()).or_default();
    }
    // An adopted member is taken to have the spec's settings, so that adoption rebuilds nothing.
    let spec = &control_plane.spec;
    annotations
        .entry(annotation::MEMBER_SETTINGS.to_owned())
        .or_insert_with(|| format!("{}/{}", server_digest(spec), settings_digest(spec)));
}

/// Records that the member has been changed in place, to this version and these settings.
pub(super) fn record_upgrade(machine: &mut Machine, spec: &ControlPlaneSpec) {
    let (server, _) = digests(machine);
    let record = format!("{server}/{}", settings_digest(spec));
    let annotations = machine.annotations_mut();
    annotations.insert(annotation::MEMBER_SETTINGS.to_owned(), record);
    set_version(machine, version(spec));
}

pub(super) fn set_version(machine: &mut Machine, version: &str) {
    machine.spec.version = Some(version.to_owned());
    machine.spec.control_plane_version = Some(version.to_owned());
}

/// The spec's version, without a leading `v`.
pub(super) fn version(spec: &ControlPlaneSpec) -> &str {
    spec.version.trim_start_matches('v')
}

pub(super) fn version_of(machine: &Machine) -> Option<[u64; 3]> {
    parse_version(machine.spec.control_plane_version.as_deref()?)
}

pub(super) fn drift(machine: &Machine, spec: &ControlPlaneSpec) -> Drift {
    let (server, settings) = digests(machine);
    if server != server_digest(spec) {
        Drift::Server
    } else if settings != settings_digest(spec)
        || version_of(machine) != parse_version(&spec.version)
    {
        Drift::Settings
    } else {
        Drift::None
    }
}

pub(super) fn lifecycle(machine: &Machine) -> Lifecycle {
    let Some(deleted) = &machine.metadata.deletion_timestamp else {
        return Lifecycle::Active;
    };
    let status = machine.status.as_ref();
    let stage = status.and_then(|status| status.conditions.get(condition::DELETING));
    let reason = stage.map_or("", |stage| &stage.reason);
    let has_hook = |hook| machine.annotations().contains_key(hook);

    match (has_hook(DRAIN_HOOK), has_hook(TERMINATE_HOOK)) {
        (true, _) if reason == "WaitingForPreDrainHook" => Lifecycle::AwaitsDrain,
        (true, _) => Lifecycle::Deleted,
        (false, true) if reason == "WaitingForPreTerminateHook" => Lifecycle::AwaitsRemoval,
        (false, true) => Lifecycle::Draining,
        (false, false) => Lifecycle::Released(deleted.0),
    }
}

/// The name of the Machine's Node, or the one that it will have.
pub(super) fn node_name(machine: &Machine) -> String {
    match machine
        .status
        .as_ref()
        .and_then(|status| status.node_name())
    {
        Some(name) => name.to_owned(),
        None => machine.spec.node_name(&machine.name_any()),
    }
}

/// The user's part of the ClusterConfiguration.
pub(super) fn overlay(spec: &ControlPlaneSpec) -> Value {
    let configuration = spec.kubeadm.cluster_configuration.as_ref();
    configuration.map_or_else(|| json!({}), |given| given.without_nulls().to_value())
}

/// A digest of what `kubeadm upgrade` can change on a server, apart from the version.
pub(super) fn settings_digest(spec: &ControlPlaneSpec) -> String {
    digest(json!({
        "clusterConfiguration": overlay(spec),
        "patches": spec.kubeadm.patches_directory(),
    }))
}

/// A digest of what a server gets only as it joins. A renewed certificate keeps its names.
fn server_digest(spec: &ControlPlaneSpec) -> String {
    let overlay = overlay(spec);
    let etcd = &overlay["etcd"]["local"];
    digest(json!({
        "config": spec.provider.config.as_ref().map(Opaque::to_value),
        "bootstrap": spec.bootstrap,
        "schedulable": spec.schedulable.filter(|is_schedulable| *is_schedulable),
        "apiNames": overlay["apiServer"]["certSANs"],
        "etcdNames": etcd["serverCertSANs"],
        "peerNames": etcd["peerCertSANs"],
        "dataDir": etcd["dataDir"],
    }))
}

/// A field that is unset counts for nothing, so a later release can add one and replace no member.
fn digest(value: Value) -> String {
    sha256(json!(canonical(value)).to_string().as_bytes())[..12].to_owned()
}

fn digests(machine: &Machine) -> (&str, &str) {
    let record = machine.annotations().get(annotation::MEMBER_SETTINGS);
    let digests = record.and_then(|record| record.split_once('/'));
    digests.unwrap_or_default()
}
