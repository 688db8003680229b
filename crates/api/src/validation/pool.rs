//! The rules that sets and deployments share, as pools of Machines from one template.

use super::{
    annotations, autoscaler,
    common::{check_not_negative, empty_selector},
    machine_spec, provider,
};
use crate::{
    policy::{Policy, ProviderVerdict},
    unset::non_empty,
    v1beta1::MachineTemplate,
    well_known::annotation,
};
use slipway_core::{Fault, Faults, LabelSelector, Path, names};
use std::collections::BTreeMap;

const DELETE_POLICIES: [&str; 3] = ["Random", "Newest", "Oldest"];

/// The fields that a MachineSet and a MachineDeployment have in common.
pub(super) struct Pool<'a> {
    pub(super) namespace: Option<&'a str>,
    pub(super) annotations: &'a BTreeMap<String, String>,
    pub(super) replicas: Option<i32>,
    pub(super) min_ready_seconds: Option<i32>,
    pub(super) delete_policy: &'a Option<String>,
    pub(super) selector: &'a LabelSelector,
    pub(super) template: &'a MachineTemplate,
}

impl Pool<'_> {
    pub(super) fn check(&self, policy: &Policy, faults: &mut Faults) {
        faults.refuse(check_not_negative(
            Path::new("spec.replicas"),
            self.replicas,
        ));
        faults.refuse(self.template.check_selector(self.selector));
        let has_registered_provider = faults.looked_up::<ProviderVerdict>().is_some();
        faults.warn(autoscaler::check(self.annotations, has_registered_provider));
        faults.refuse_or_warn(check_not_negative(
            Path::new("spec.minReadySeconds"),
            self.min_ready_seconds,
        ));
        if let Some(delete_policy) = non_empty(self.delete_policy)
            && !DELETE_POLICIES.contains(&delete_policy)
        {
            let path = Path::new("spec.deletePolicy");
            faults.refuse(Fault::unsupported(path, delete_policy, &DELETE_POLICIES));
        }

        self.check_metadata(faults);
        self.check_machine_spec(policy, faults);
    }

    /// Checks the template's labels and annotations, and the pool's own annotations.
    fn check_metadata(&self, faults: &mut Faults) {
        let metadata = &self.template.metadata;
        let path = Path::new("spec.template");
        faults.refuse_or_warn(names::check_labels(
            &path.field("metadata.labels"),
            &metadata.labels,
        ));
        faults.refuse_or_warn(names::check_annotations(
            &path.field("metadata.annotations"),
            &metadata.annotations,
        ));
        faults.refuse(annotations::check_template(self.template, &path));

        // Once the controller has written its annotations, they use the room that was kept free.
        if !self.annotations.contains_key(annotation::IDENTITY) {
            faults.refuse(annotations::check_own(self.annotations));
        }
    }

    fn check_machine_spec(&self, policy: &Policy, faults: &mut Faults) {
        let spec = &self.template.spec;
        let path = Path::new("spec.template.spec");
        if let Some(id) = spec.provider_id() {
            let detail = "names one server, so a template may not have it";
            faults.refuse_or_warn(Fault::forbidden(path.field("providerID"), detail).about(id));
        }

        // The Machines have no names yet, so try the shortest name that a set can give one.
        let shortest_name = "a-xxxxx";
        faults.refuse_or_warn(machine_spec::check_node_name(
            policy,
            spec,
            shortest_name,
            &path,
        ));
        machine_spec::check(policy, spec, self.namespace, &path, faults);
    }

    /// Checks the rules that depend on the stored pool, which is `None` on a create.
    pub(super) fn check_change(
        &self,
        stored: Option<Pool<'_>>,
        policy: &Policy,
        faults: &mut Faults,
    ) {
        // A pool that is already over the limit may stay there or shrink.
        let max = policy.max_replicas;
        let stored_replicas = stored.as_ref().and_then(|stored| stored.replicas);
        let allowed = max.max(stored_replicas.unwrap_or(0));
        if let Some(replicas) = self.replicas
            && replicas > allowed
        {
            let detail = format!("must be at most {max}, the manager's --max-replicas");
            faults.refuse(Fault::invalid(Path::new("spec.replicas"), replicas, detail));
        }

        let Some(stored) = stored else { return };
        faults.refuse(provider::check_not_emptied(
            &self.template.spec.provider,
            &stored.template.spec.provider,
            &Path::new("spec.template.spec"),
        ));

        // The selector is immutable, unless the stored one is invalid and needs to be repaired.
        if self.selector != stored.selector
            && stored.template.check_selector(stored.selector).is_empty()
        {
            let path = Path::new("spec.selector");
            let detail = "field is immutable, since it decides which Machines belong here";
            faults.refuse_or_warn(Fault::invalid(path, self.selector, detail));
        }
    }
}

impl MachineTemplate {
    /// Returns the faults that would keep a pool with this selector from owning the Machines that
    /// it makes from this template.
    pub fn check_selector(&self, selector: &LabelSelector) -> Vec<Fault> {
        let path = Path::new("spec.selector");
        let labels = &self.metadata.labels;
        let mut faults = selector.check(&path);
        if selector.is_empty() {
            faults.push(empty_selector(path));
        } else if !faults.is_empty() {
            let detail = "is not a valid label selector";
            faults.push(Fault::invalid(path, selector, detail));
        } else if !selector.matches(labels) {
            // An update is refused only for the faults that it adds. Tying this fault to the labels
            // that the selector reads keeps the other labels editable.
            let selected: Vec<_> = selector.keys().map(|key| labels.get(key)).collect();
            let path = Path::new("spec.template.metadata.labels");
            let detail = format!("the labels do not match the selector {selector}");
            faults.push(Fault::invalid_unshown(path, detail).about(selected));
        }
        faults
    }
}
