//! The rules for a MachineHealthCheck.

use super::common::{Rules, check_not_negative, empty_selector};
use crate::{
    int_or_percent::{self, is_plain_percentage},
    v1beta1::{MachineHealthCheck, UnhealthyCondition},
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use slipway_core::{Fault, Faults, Path, admission::Validator, names::misspelling_of};

const STATUSES: [&str; 3] = ["True", "False", "Unknown"];
/// The Node conditions that Kubernetes itself reports.
const CONDITION_TYPES: [&str; 5] = [
    "Ready",
    "DiskPressure",
    "MemoryPressure",
    "NetworkUnavailable",
    "PIDPressure",
];

impl Validator<MachineHealthCheck> for Rules {
    fn validate(&self, check: &MachineHealthCheck, faults: &mut Faults) {
        faults.refuse(check.faults());

        let conditions = check
            .spec
            .unhealthy_conditions
            .as_deref()
            .unwrap_or_default();
        for (index, condition) in conditions.iter().enumerate() {
            let path = Path::new("spec.unhealthyConditions").index(index);
            faults.warn(check_known_type(condition, &path));
        }
    }
}

impl UnhealthyCondition {
    /// Returns a message for the user if the type looks like a misspelling of a condition that
    /// Kubernetes reports.
    pub fn misspelling(&self) -> Option<String> {
        let type_ = &self.type_;
        let meant = misspelling_of(type_, &CONDITION_TYPES)?;
        Some(format!(
            "no Node has the condition {type_:?}; did you mean {meant:?}?"
        ))
    }
}

impl MachineHealthCheck {
    /// Returns the faults in the spec. A health check that has any must not repair anything.
    ///
    /// Admission refuses them, but the controller checks too, because a stored object may never
    /// have gone through admission.
    pub fn faults(&self) -> Vec<Fault> {
        let spec = &self.spec;

        let path = Path::new("spec.selector");
        let mut faults = spec.selector.check(&path);
        if spec.selector.is_empty() {
            faults.push(empty_selector(path));
        }

        let conditions = spec.unhealthy_conditions.as_deref().unwrap_or_default();
        for (index, condition) in conditions.iter().enumerate() {
            let path = Path::new("spec.unhealthyConditions").index(index);
            faults.extend(check_condition(condition, &path));
        }

        let path = Path::new("spec.nodeStartupTimeoutSeconds");
        faults.extend(check_not_negative(path, spec.node_startup_timeout_seconds));
        if let Some(count) = spec.max_in_flight
            && count < 1
        {
            let path = Path::new("spec.maxInFlight");
            faults.push(Fault::invalid(path, count, "must be at least 1"));
        }
        faults.extend(check_max_unhealthy(&spec.max_unhealthy()));
        faults
    }
}

fn check_max_unhealthy(limit: &IntOrString) -> Option<Fault> {
    let is_valid = match limit {
        IntOrString::Int(count) => *count >= 0,
        IntOrString::String(text) => {
            is_plain_percentage(text)
                && int_or_percent::number(limit).is_some_and(|percent| percent <= 100)
        }
    };
    if is_valid {
        return None;
    }
    let path = Path::new("spec.maxUnhealthy");
    let detail = "must be a count, such as 2, or a percentage up to \"100%\"";
    Some(Fault::invalid(path, limit, detail))
}

fn check_condition(condition: &UnhealthyCondition, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    if condition.type_.is_empty() {
        let detail = "name a Node condition, such as Ready";
        faults.push(Fault::required(path.field("type"), detail));
    }

    let status = condition.status.as_str();
    if condition.type_ == "Ready" && status == "True" {
        let detail = "would replace every healthy Machine";
        faults.push(Fault::invalid(path.field("status"), status, detail));
    } else if !STATUSES.contains(&status) {
        faults.push(Fault::unsupported(path.field("status"), status, &STATUSES));
    }

    let path = path.field("timeoutSeconds");
    if condition.timeout_seconds.is_none() {
        let detail = "say how long the condition must last";
        faults.push(Fault::required(path, detail));
    } else {
        faults.extend(check_not_negative(path, condition.timeout_seconds));
    }
    faults
}

/// Warns about a type that Kubernetes does not report. It is allowed, because an agent such as the
/// node problem detector may report it.
fn check_known_type(condition: &UnhealthyCondition, path: &Path) -> Option<Fault> {
    let type_ = condition.type_.as_str();
    if type_.is_empty() || CONDITION_TYPES.contains(&type_) {
        return None;
    }
    let detail = condition.misspelling().unwrap_or_else(|| {
        format!("Kubernetes reports no condition {type_:?}, so something else on the Nodes must")
    });
    Some(Fault::notice(path.field("type"), detail))
}
