//! The rules for a MachineClass.

use super::{
    common::Rules,
    provider::{self, ConfigFor},
};
use crate::v1beta1::MachineClass;
use slipway_core::{Fault, Faults, Path, admission::Validator};

impl Validator<MachineClass> for Rules {
    fn validate(&self, class: &MachineClass, faults: &mut Faults) {
        let path = Path::new("spec.config");
        if let Some(config) = &class.spec.config {
            provider::check_config(&self.policy, ConfigFor::Either, config, &path, faults);
        } else {
            let detail = "a class must hold a provider configuration";
            faults.refuse(Fault::required(path, detail));
        }
    }

    fn validate_change(
        &self,
        class: &MachineClass,
        stored: Option<&MachineClass>,
        faults: &mut Faults,
    ) {
        let Some(stored) = stored else { return };

        if let Some(new) = &class.spec.config
            && let Some(old) = &stored.spec.config
            && provider::is_empty_config(new)
            && !provider::is_empty_config(old)
        {
            let path = Path::new("spec.config");
            faults.refuse(Fault::forbidden(path, "may not be emptied"));
        }
    }
}
