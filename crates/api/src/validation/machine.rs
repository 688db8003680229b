//! The rules for a Machine. Those that it shares with templates are in `machine_spec`.

use super::{
    annotations,
    common::{Rules, be_lenient_if_restored},
    machine_spec, provider,
};
use crate::{replacement::same_config, v1beta1::Machine, well_known::annotation::PLACEMENT};
use kube::ResourceExt;
use serde_json::{Map, Value};
use slipway_core::{Fault, Faults, Path, admission::Validator};

impl Validator<Machine> for Rules {
    fn validate(&self, machine: &Machine, faults: &mut Faults) {
        let spec = &machine.spec;
        let path = Path::new("spec");
        let namespace = machine.metadata.namespace.as_deref();
        machine_spec::check(&self.policy, spec, namespace, &path, faults);

        let name = machine.name_any();
        faults.refuse_or_warn(machine_spec::check_node_name(
            &self.policy,
            spec,
            &name,
            &path,
        ));

        // Once the controller has written its annotations, they use the room that was kept free.
        if !machine.annotations().contains_key(PLACEMENT) {
            faults.refuse(annotations::check_own(machine.annotations()));
        }
    }

    fn validate_change(&self, machine: &Machine, stored: Option<&Machine>, faults: &mut Faults) {
        be_lenient_if_restored(machine, stored, faults);
        let Some(stored) = stored else { return };

        faults.refuse(provider::check_not_emptied(
            &machine.spec.provider,
            &stored.spec.provider,
            &Path::new("spec"),
        ));
        faults.refuse(check_large_config_unchanged(machine, stored));
        faults.refuse(check_provider_id_unchanged(machine, stored));
        faults.refuse(check_failure_domain_unchanged(machine, stored));
        faults.refuse(check_placement_unchanged(machine, stored));
    }
}

fn check_large_config_unchanged(machine: &Machine, stored: &Machine) -> Option<Fault> {
    let old = provider::config_missing_from_claim(stored, &stored.spec.provider)?;
    if let Some(new) = &machine.spec.provider.config
        && same_config(new, old)
    {
        return None;
    }
    let detail = "is too large to copy to the claim, so it may not change: \
                  deleting the server depends on it";
    Some(Fault::forbidden(Path::new("spec.provider.config"), detail))
}

fn check_provider_id_unchanged(machine: &Machine, stored: &Machine) -> Option<Fault> {
    let old = stored.spec.provider_id()?;
    let new = machine.spec.provider_id().unwrap_or_default();
    if new == old {
        return None;
    }
    let detail = "field is immutable once set";
    Some(Fault::invalid(Path::new("spec.providerID"), new, detail))
}

fn check_failure_domain_unchanged(machine: &Machine, stored: &Machine) -> Option<Fault> {
    let new = machine.spec.failure_domain();
    if new == stored.spec.failure_domain() {
        return None;
    }
    let detail = "field is immutable, since a server cannot move";
    Some(Fault::invalid(Path::new("spec.failureDomain"), new, detail))
}

/// A stored placement that does not parse may be changed, so that it can be repaired.
fn check_placement_unchanged(machine: &Machine, stored: &Machine) -> Option<Fault> {
    let old = parse_placement(stored)?;
    if parse_placement(machine) == Some(old) {
        return None;
    }
    let path = Path::new("metadata.annotations").key(PLACEMENT);
    let detail = "records which cluster the Node is in, and may not change";
    Some(Fault::forbidden(path, detail))
}

fn parse_placement(machine: &Machine) -> Option<Map<String, Value>> {
    let text = machine.annotations().get(PLACEMENT)?;
    serde_json::from_str(text).ok()
}
