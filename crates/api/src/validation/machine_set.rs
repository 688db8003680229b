//! The rules for a MachineSet.

use super::{Rules, excuse_restored, pool::Pool};
use crate::v1beta1::MachineSet;
use kube::ResourceExt;
use slipway_core::{Faults, admission::Validator};

impl Validator<MachineSet> for Rules {
    fn validate(&self, set: &MachineSet, faults: &mut Faults) {
        self.check_pool(&pool(set), faults);
    }

    fn validate_change(&self, set: &MachineSet, stored: Option<&MachineSet>, faults: &mut Faults) {
        excuse_restored(set, stored, faults);
        self.check_pool_change(&pool(set), stored.map(pool).as_ref(), faults);
    }
}

fn pool(set: &MachineSet) -> Pool<'_> {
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
