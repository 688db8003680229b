//! The rules for a Machine's spec, which templates share.

use super::{Rules, annotations, check_not_negative, excuse_restored, provider};
use crate::{
    non_empty,
    replacement::same_config,
    v1beta1::{Machine, MachineSpec, NodeSettings, Taint},
    well_known::annotation::PLACEMENT,
};
use kube::ResourceExt;
use semver::Version;
use serde_json::{Map, Value, from_str};
use slipway_core::{Fault, Faults, Path, admission::Validator, names};
use std::collections::BTreeSet;

const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

impl Validator<Machine> for Rules {
    fn validate(&self, machine: &Machine, faults: &mut Faults) {
        self.check_machine_spec(
            &machine.spec,
            machine.metadata.namespace.as_deref(),
            &Path::new("spec"),
            faults,
        );
        faults.refuse_or_warn(self.check_node_name(
            &machine.spec,
            &machine.name_any(),
            &Path::new("spec"),
        ));
        if !machine.annotations().contains_key(PLACEMENT) {
            faults.refuse(annotations::check_own(machine.annotations()));
        }
    }

    fn validate_change(&self, machine: &Machine, stored: Option<&Machine>, faults: &mut Faults) {
        excuse_restored(machine, stored, faults);
        let Some(stored) = stored else { return };
        faults.refuse(provider::check_kept(
            &machine.spec.provider,
            &stored.spec.provider,
            &Path::new("spec"),
        ));
        if let Some(config) = provider::only_copy(stored, &stored.spec.provider)
            && !machine
                .spec
                .provider
                .config
                .as_ref()
                .is_some_and(|new| same_config(new, config))
        {
            let detail = "is too large to copy to the claim, so it may not change: deleting the server depends on it";
            faults.refuse(Fault::forbidden(Path::new("spec.provider.config"), detail));
        }
        let id = machine.spec.provider_id();
        if stored
            .spec
            .provider_id()
            .is_some_and(|stored| Some(stored) != id)
        {
            let path = Path::new("spec.providerID");
            faults.refuse(Fault::invalid(
                path,
                id.unwrap_or_default(),
                "field is immutable once set",
            ));
        }
        // A damaged record may be mended.
        let placement = |machine: &Machine| {
            from_str::<Map<String, Value>>(machine.annotations().get(PLACEMENT)?).ok()
        };
        if placement(stored).is_some_and(|recorded| Some(recorded) != placement(machine)) {
            let detail = "records which cluster the Node is in, and may not change";
            faults.refuse(Fault::forbidden(
                Path::new("metadata.annotations").key(PLACEMENT),
                detail,
            ));
        }
    }
}

impl Rules {
    /// `machine` is the Machine's name, which the Node gets unless the spec has another.
    pub(super) fn check_node_name(
        &self,
        spec: &MachineSpec,
        machine: &str,
        path: &Path,
    ) -> Option<Fault> {
        let generated = || {
            format!(
                "{}{machine}",
                spec.node.generate_name.as_deref().unwrap_or_default()
            )
        };
        let name = non_empty(&spec.node.name).map_or_else(generated, str::to_owned);
        let detail = self
            .0
            .providers
            .as_ref()?
            .check_node_name(spec.provider.config.as_ref()?, &name)?;
        Some(Fault::invalid(path.field("node.name"), name, detail))
    }

    pub(super) fn check_machine_spec(
        &self,
        spec: &MachineSpec,
        namespace: Option<&str>,
        path: &Path,
        faults: &mut Faults,
    ) {
        self.check_provider(
            provider::Of::Machine,
            &spec.provider,
            namespace,
            path,
            faults,
        );
        faults.refuse_or_warn(check_versions(spec, path));
        faults.refuse_or_warn(check_node(&spec.node, &path.field("node")));
        faults.refuse(annotations::check_node(&spec.node, &path.field("node")));
        for (field, seconds) in [
            (
                "deletion.drainTimeoutSeconds",
                spec.deletion.drain_timeout_seconds,
            ),
            (
                "deletion.volumeDetachTimeoutSeconds",
                spec.deletion.volume_detach_timeout_seconds,
            ),
        ] {
            faults.refuse(check_not_negative(path.field(field), seconds));
        }
    }
}

fn check_versions(spec: &MachineSpec, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut parse = |field: &str, text: &Option<String>| {
        let text = non_empty(text)?;
        let version = Version::parse(text.strip_prefix('v').unwrap_or(text)).ok();
        if version.is_none() {
            faults.push(Fault::invalid(
                path.field(field),
                text,
                "must be a semantic version, such as 1.34.3",
            ));
        }
        version
    };
    // Distributions put their own names after the patch number, and those have no order.
    let release = |version: &Version| (version.major, version.minor, version.patch);
    let versions = (
        parse("version", &spec.version),
        parse("controlPlaneVersion", &spec.control_plane_version),
    );
    if let (Some(kubelet), Some(control_plane)) = versions
        && release(&kubelet) > release(&control_plane)
    {
        let detail =
            format!("the kubelet may not be newer than the control plane, {control_plane}");
        faults.push(Fault::invalid(path.field("version"), &spec.version, detail));
    }
    faults
}

fn check_node(node: &NodeSettings, path: &Path) -> Vec<Fault> {
    let mut faults = names::check_labels(&path.field("labels"), &node.labels);
    faults.extend(names::check_annotations(
        &path.field("annotations"),
        &node.annotations,
    ));
    faults.extend(
        non_empty(&node.name).and_then(|name| names::check_subdomain(path.field("name"), name)),
    );
    let prefix = non_empty(&node.generate_name);
    faults.extend(
        prefix.and_then(|prefix| names::check_name_prefix(path.field("generateName"), prefix)),
    );
    let mut seen = BTreeSet::new();
    for (field, taints) in [
        ("taints", &node.taints),
        ("startupTaints", &node.startup_taints),
    ] {
        for (index, taint) in taints.iter().enumerate() {
            let path = path.field(field).index(index);
            faults.extend(taint.check(&path));
            if !seen.insert((&taint.key, &taint.effect)) {
                faults.push(Fault::duplicate(
                    path,
                    format!("{}:{}", taint.key, taint.effect),
                ));
            }
        }
    }
    faults
}

impl Taint {
    /// Why a Node would refuse this taint.
    pub fn check(&self, path: &Path) -> Vec<Fault> {
        let effect = match self.effect.as_str() {
            "" => Some(Fault::required(
                path.field("effect"),
                format!("one of {}", TAINT_EFFECTS.join(", ")),
            )),
            effect if TAINT_EFFECTS.contains(&effect) => None,
            effect => Some(Fault::unsupported(
                path.field("effect"),
                effect,
                &TAINT_EFFECTS,
            )),
        };
        let value = names::check_value(
            path.field("value"),
            self.value.as_deref().unwrap_or_default(),
        );
        let faults = [
            names::check_key(path.field("key"), &self.key),
            value,
            effect,
        ];
        faults
            .into_iter()
            .flatten()
            .map(|fault| fault.about(&self.key))
            .collect()
    }
}
