//! The rules that sets and deployments share, as pools of Machines from one template.

use super::{Rules, annotations, autoscaler, check_not_negative, empty_selector, provider};
use crate::{non_empty, v1beta1::MachineTemplate, well_known::annotation};
use slipway_core::{Fault, Faults, LabelSelector, Path, names};
use std::collections::BTreeMap;

const DELETE_POLICIES: [&str; 3] = ["Random", "Newest", "Oldest"];

pub(super) struct Pool<'a> {
    pub(super) namespace: Option<&'a str>,
    pub(super) annotations: &'a BTreeMap<String, String>,
    pub(super) replicas: Option<i32>,
    pub(super) min_ready_seconds: Option<i32>,
    pub(super) delete_policy: &'a Option<String>,
    pub(super) selector: &'a LabelSelector,
    pub(super) template: &'a MachineTemplate,
}

impl Rules {
    pub(super) fn check_pool(&self, pool: &Pool<'_>, faults: &mut Faults) {
        faults.refuse(check_not_negative(
            Path::new("spec.replicas"),
            pool.replicas,
        ));
        faults.refuse(pool.template.check_selector(pool.selector));
        faults.warn(autoscaler::check(pool.annotations));
        faults.refuse_or_warn(check_not_negative(
            Path::new("spec.minReadySeconds"),
            pool.min_ready_seconds,
        ));
        if let Some(policy) =
            non_empty(pool.delete_policy).filter(|policy| !DELETE_POLICIES.contains(policy))
        {
            faults.refuse(Fault::unsupported(
                Path::new("spec.deletePolicy"),
                policy,
                &DELETE_POLICIES,
            ));
        }

        let metadata = &pool.template.metadata;
        let path = Path::new("spec.template");
        faults.refuse_or_warn(names::check_labels(
            &path.field("metadata.labels"),
            &metadata.labels,
        ));
        faults.refuse_or_warn(names::check_annotations(
            &path.field("metadata.annotations"),
            &metadata.annotations,
        ));
        faults.refuse(annotations::check_template(pool.template, &path));
        if !pool.annotations.contains_key(annotation::IDENTITY) {
            faults.refuse(annotations::check_own(pool.annotations));
        }
        if let Some(id) = pool.template.spec.provider_id() {
            let detail = "names one server, so a template may not have it";
            faults
                .refuse_or_warn(Fault::forbidden(path.field("spec.providerID"), detail).about(id));
        }
        // The shortest name that a set gives.
        faults.refuse_or_warn(self.check_node_name(
            &pool.template.spec,
            "a-xxxxx",
            &path.field("spec"),
        ));
        self.check_machine_spec(
            &pool.template.spec,
            pool.namespace,
            &path.field("spec"),
            faults,
        );
    }

    pub(super) fn check_pool_change(
        &self,
        pool: &Pool<'_>,
        stored: Option<&Pool<'_>>,
        faults: &mut Faults,
    ) {
        // A pool that is already over the limit may stay there or shrink.
        let max = self.0.max_replicas;
        let allowed = max.max(stored.and_then(|stored| stored.replicas).unwrap_or(0));
        if let Some(replicas) = pool.replicas.filter(|replicas| *replicas > allowed) {
            let detail = format!("must be at most {max}, the manager's --max-replicas");
            faults.refuse(Fault::invalid(Path::new("spec.replicas"), replicas, detail));
        }

        let Some(stored) = stored else { return };
        let provider = &pool.template.spec.provider;
        let stored_provider = &stored.template.spec.provider;
        faults.refuse(provider::check_kept(
            provider,
            stored_provider,
            &Path::new("spec.template.spec"),
        ));
        // A selector that never worked may be repaired.
        if pool.selector != stored.selector
            && stored.template.check_selector(stored.selector).is_empty()
        {
            let detail = "field is immutable, since it decides which Machines belong here";
            faults.refuse_or_warn(Fault::invalid(
                Path::new("spec.selector"),
                pool.selector,
                detail,
            ));
        }
    }
}

impl MachineTemplate {
    /// Why a set or a deployment with this selector could not own the Machines that it makes from this template.
    pub fn check_selector(&self, selector: &LabelSelector) -> Vec<Fault> {
        let path = Path::new("spec.selector");
        let labels = &self.metadata.labels;
        let mut faults = selector.check(&path);
        if selector.is_empty() {
            faults.push(empty_selector(path));
        } else if !faults.is_empty() {
            faults.push(Fault::invalid(
                path,
                selector,
                "is not a valid label selector",
            ));
        } else if !selector.matches(labels) {
            // Only the labels that the selector reads count as the faulty field, so the others stay editable.
            let read: Vec<_> = selector.keys().map(|key| labels.get(key)).collect();
            let detail = format!("the labels do not match the selector {selector}");
            faults.push(
                Fault::invalid_unshown(Path::new("spec.template.metadata.labels"), detail)
                    .about(read),
            );
        }
        faults
    }
}
