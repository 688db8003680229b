//! The rules for a Machine's spec, whether it is in a Machine or in a pool's template.

use super::{
    annotations,
    common::check_not_negative,
    provider::{self, ConfigFor},
    stand_aside,
};
use crate::{
    policy::{Policy, ProviderVerdict},
    unset::non_empty,
    v1beta1::{MachineSpec, NodeSettings, Taint},
};
use semver::Version;
use slipway_core::{Fault, Faults, Path, names};
use std::collections::BTreeSet;

const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// Checks the spec at `path` of an object in `namespace`.
pub(super) fn check(
    policy: &Policy,
    spec: &MachineSpec,
    namespace: Option<&str>,
    path: &Path,
    faults: &mut Faults,
) {
    provider::check(
        policy,
        ConfigFor::Machine,
        &spec.provider,
        namespace,
        path,
        faults,
    );
    if policy.is_standing_aside() {
        stand_aside::check_machine_spec(spec, path, faults);
    }
    check_bootstrap(policy, spec, &path.field("bootstrap"), faults);
    if let Some(zone) = spec.failure_domain() {
        faults.refuse(names::check_value(path.field("failureDomain"), zone));
    }
    faults.refuse_or_warn(check_versions(spec, path));
    faults.refuse_or_warn(check_node(&spec.node, &path.field("node")));
    faults.refuse(annotations::check_node(&spec.node, &path.field("node")));
    faults.refuse(check_not_negative(
        path.field("deletion.drainTimeoutSeconds"),
        spec.deletion.drain_timeout_seconds,
    ));
    faults.refuse(check_not_negative(
        path.field("deletion.volumeDetachTimeoutSeconds"),
        spec.deletion.volume_detach_timeout_seconds,
    ));
}

/// Asks the provider whether it can give the Node its name. Unless the spec sets one, that is
/// `machine_name` after the spec's `generateName`.
pub(super) fn check_node_name(
    policy: &Policy,
    spec: &MachineSpec,
    machine_name: &str,
    path: &Path,
) -> Option<Fault> {
    let providers = policy.machine_providers()?;
    let config = spec.provider.config.as_ref()?;

    let name = spec.node_name(machine_name);
    let detail = providers.check_node_name(config, &name)?;
    Some(Fault::invalid(path.field("node.name"), name, detail))
}

fn check_bootstrap(policy: &Policy, spec: &MachineSpec, path: &Path, faults: &mut Faults) {
    let Some(bootstrap) = spec.bootstrap() else {
        return;
    };
    faults.refuse(bootstrap.check(path));

    let compiled_in = policy
        .machine_providers()
        .zip(spec.provider.config.as_ref())
        .and_then(|(providers, config)| providers.uses_cloud_init(config));
    let registered = faults.looked_up::<ProviderVerdict>();
    if compiled_in.or(registered.map(|verdict| verdict.uses_cloud_init)) == Some(false) {
        let detail = "would have no effect, since this provider does not use cloud-init";
        faults.refuse(Fault::forbidden(path.clone(), detail));
    }
}

fn check_versions(spec: &MachineSpec, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    let kubelet = parse_version(&spec.version, path.field("version"), &mut faults);
    let control_plane = parse_version(
        &spec.control_plane_version,
        path.field("controlPlaneVersion"),
        &mut faults,
    );

    if let Some(kubelet) = kubelet
        && let Some(control_plane) = control_plane
        && release(&kubelet) > release(&control_plane)
    {
        let detail =
            format!("the kubelet may not be newer than the control plane, {control_plane}");
        faults.push(Fault::invalid(path.field("version"), &spec.version, detail));
    }
    faults
}

/// Returns the version if it is set and valid. An invalid one is added to `faults`.
fn parse_version(text: &Option<String>, path: Path, faults: &mut Vec<Fault>) -> Option<Version> {
    let text = non_empty(text)?;
    let version = Version::parse(text.strip_prefix('v').unwrap_or(text)).ok();
    if version.is_none() {
        let detail = "must be a semantic version, such as 1.34.3";
        faults.push(Fault::invalid(path, text, detail));
    }
    version
}

/// The part of a version that can be compared. Distributions put their own names after the patch
/// number, and those have no order.
fn release(version: &Version) -> (u64, u64, u64) {
    (version.major, version.minor, version.patch)
}

fn check_node(node: &NodeSettings, path: &Path) -> Vec<Fault> {
    let mut faults = names::check_labels(&path.field("labels"), &node.labels);
    faults.extend(names::check_annotations(
        &path.field("annotations"),
        &node.annotations,
    ));
    if let Some(name) = non_empty(&node.name) {
        faults.extend(names::check_subdomain(path.field("name"), name));
    }
    if let Some(prefix) = non_empty(&node.generate_name) {
        faults.extend(names::check_name_prefix(path.field("generateName"), prefix));
    }

    // Both lists end up on the same Node, so a taint may appear only once in the two together.
    let mut seen = BTreeSet::new();
    for (field, taints) in [
        ("taints", &node.taints),
        ("startupTaints", &node.startup_taints),
    ] {
        for (index, taint) in taints.iter().enumerate() {
            let path = path.field(field).index(index);
            faults.extend(taint.check(&path));
            if !seen.insert((&taint.key, &taint.effect)) {
                faults.push(Fault::duplicate(path, taint.key_and_effect()));
            }
        }
    }
    faults
}

impl Taint {
    /// Returns the faults for which the API server would refuse this taint on a Node.
    pub fn check(&self, path: &Path) -> Vec<Fault> {
        let mut faults = Vec::new();
        let value = self.value.as_deref().unwrap_or_default();
        faults.extend(names::check_key(path.field("key"), &self.key));
        faults.extend(names::check_value(path.field("value"), value));

        let path = path.field("effect");
        if self.effect.is_empty() {
            let detail = format!("one of {}", TAINT_EFFECTS.join(", "));
            faults.push(Fault::required(path, detail));
        } else if !TAINT_EFFECTS.contains(&self.effect.as_str()) {
            faults.push(Fault::unsupported(path, &self.effect, &TAINT_EFFECTS));
        }

        // An update is refused only for the faults that it adds. The key tells this taint's faults
        // from the same faults in another taint.
        faults
            .into_iter()
            .map(|fault| fault.about(&self.key))
            .collect()
    }
}
