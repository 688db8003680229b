//! What a Machine must be like for a server to be joined for it.

use crate::Error;
use kube::ResourceExt;
use semver::Version;
use slipway_api::{records::control_plane_of, v1beta1::Machine};
use slipway_core::{Path, names};

/// Says why no server could ever be joined for this Machine, if none could.
pub fn check_machine(machine: &Machine) -> Option<&'static str> {
    if machine.spec.is_control_plane() && control_plane_of(machine).is_none() {
        return Some("this provider joins workers only, and the members of a ControlPlane");
    }
    if let Some(version) = &machine.spec.version
        && !version.is_empty()
        && parse_version(version).is_none()
    {
        return Some("the version must have three numbers, such as 1.34.3");
    }
    let name = node_name(machine);
    if names::check_subdomain(Path::default(), &name).is_some() {
        return Some("the Node's name must be a DNS name");
    }
    check_node_name(&name)
}

/// Fails for a Machine whose `bootstrap` its provider would ignore. Admission cannot refuse one
/// whose configuration is in a MachineClass.
pub(crate) fn require_effect(machine: &Machine, uses_cloud_init: bool) -> Result<(), Error> {
    if machine.spec.bootstrap().is_some() && !uses_cloud_init {
        let message =
            "spec.bootstrap would have no effect, since this provider does not use cloud-init";
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// Says why a kubelet could not register a Node of this name. It copies the name into a label.
pub fn check_node_name(name: &str) -> Option<&'static str> {
    (name.len() > 63).then_some(
        "the Node's name may have at most 63 characters, to fit its label kubernetes.io/hostname",
    )
}

/// Reads `1.34.3`, or a program's answer such as `Kubernetes v1.34.3+k3s1`. A suffix is dropped.
pub fn parse_version(text: &str) -> Option<Version> {
    let word = text.split_whitespace().last()?;
    let version = word.strip_prefix('v').unwrap_or(word);
    version.split(['-', '+']).next()?.parse().ok()
}

pub(super) fn node_name(machine: &Machine) -> String {
    machine.spec.node_name(&machine.name_any())
}
