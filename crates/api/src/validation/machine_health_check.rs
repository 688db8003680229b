//! The rules for a MachineHealthCheck.

use super::{Rules, check_not_negative, empty_selector, is_plain_percentage};
use crate::v1beta1::{MachineHealthCheck, UnhealthyCondition, amount};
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
        for (index, condition) in check.spec.unhealthy_conditions.iter().flatten().enumerate() {
            let type_ = condition.type_.as_str();
            if !type_.is_empty() && !CONDITION_TYPES.contains(&type_) {
                let path = Path::new("spec.unhealthyConditions")
                    .index(index)
                    .field("type");
                let other = || {
                    format!(
                        "Kubernetes reports no condition {type_:?}, so something else on the Nodes must"
                    )
                };
                faults.warn(Fault::notice(
                    path,
                    condition.misspelling().unwrap_or_else(other),
                ));
            }
        }
    }
}

impl UnhealthyCondition {
    /// Says so, if its type is nearly that of a condition which Kubernetes reports.
    pub fn misspelling(&self) -> Option<String> {
        let meant = misspelling_of(&self.type_, &CONDITION_TYPES)?;
        Some(format!(
            "no Node has the condition {:?}; did you mean {meant:?}?",
            self.type_
        ))
    }
}

impl MachineHealthCheck {
    /// Why it must not be acted on. Admission refuses these, but a stored object may never have been through that.
    pub fn faults(&self) -> Vec<Fault> {
        let (spec, path) = (&self.spec, |field: &str| Path::new("spec").field(field));
        let mut faults = spec.selector.check(&path("selector"));
        if spec.selector.is_empty() {
            faults.push(empty_selector(path("selector")));
        }
        for (index, condition) in spec.unhealthy_conditions.iter().flatten().enumerate() {
            faults.extend(
                check_condition(condition, &path("unhealthyConditions").index(index))
                    .into_iter()
                    .flatten(),
            );
        }
        faults.extend(check_not_negative(
            path("nodeStartupTimeoutSeconds"),
            spec.node_startup_timeout_seconds,
        ));
        let too_few = spec.max_in_flight.filter(|count| *count < 1);
        faults.extend(
            too_few.map(|count| Fault::invalid(path("maxInFlight"), count, "must be at least 1")),
        );

        let limit = spec.max_unhealthy();
        let is_valid = match (&limit, amount(&limit)) {
            (IntOrString::Int(count), _) => *count >= 0,
            (IntOrString::String(text), percent) => {
                is_plain_percentage(text) && percent.is_some_and(|it| it <= 100)
            }
        };
        let form = "must be a count, such as 2, or a percentage up to \"100%\"";
        faults.extend((!is_valid).then(|| Fault::invalid(path("maxUnhealthy"), limit, form)));
        faults
    }
}

fn check_condition(condition: &UnhealthyCondition, path: &Path) -> [Option<Fault>; 3] {
    let UnhealthyCondition {
        type_,
        status,
        timeout_seconds,
    } = condition;
    let timeout = path.field("timeoutSeconds");
    [
        type_
            .is_empty()
            .then(|| Fault::required(path.field("type"), "name a Node condition, such as Ready")),
        match (type_.as_str(), status.as_str()) {
            ("Ready", "True") => Some(Fault::invalid(
                path.field("status"),
                status,
                "would replace every healthy Machine",
            )),
            (_, status) => (!STATUSES.contains(&status))
                .then(|| Fault::unsupported(path.field("status"), status, &STATUSES)),
        },
        match timeout_seconds {
            None => Some(Fault::required(
                timeout,
                "say how long the condition must last",
            )),
            seconds => check_not_negative(timeout, *seconds),
        },
    ]
}
