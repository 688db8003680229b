//! The rules for a MachineSet.

use super::{
    common::{Rules, be_lenient_if_restored},
    pool::Pool,
};
use crate::v1beta1::MachineSet;
use kube::ResourceExt;
use slipway_core::{Faults, admission::Validator};

impl Validator<MachineSet> for Rules {
    fn validate(&self, set: &MachineSet, faults: &mut Faults) {
        as_pool(set).check(&self.policy, faults);
    }

    fn validate_change(&self, set: &MachineSet, stored: Option<&MachineSet>, faults: &mut Faults) {
        be_lenient_if_restored(set, stored, faults);
        as_pool(set).check_change(stored.map(as_pool), &self.policy, faults);
    }
}

fn as_pool(set: &MachineSet) -> Pool<'_> {
    let spec = &set.spec;
    Pool {
        namespace: set.metadata.namespace.as_deref(),
        annotations: set.annotations(),
        replicas: spec.replicas,
        min_ready_seconds: spec.min_ready_seconds,
        delete_policy: &spec.delete_policy,
        selector: &spec.selector,
        template: &spec.template,
    }
}
