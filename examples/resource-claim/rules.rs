//! The defaults and the validation of `ResourceClaim` that `learned.rs` lacks.
//!
//! They are written for the stored version, and apply to every version.

use crate::v1::{DeviceClaim, DeviceSelector, DeviceToleration, ResourceClaim};
use serde_json::json;
use slipway_framework::{
    core::{admission::Validator, names::check_subdomain},
    prelude::*,
};

const EXACT_COUNT: &str = "ExactCount";

/// Fills in unset fields. To the old server, which is in Go, `""` and 0 are unset too.
pub(crate) fn default(claim: &mut ResourceClaim, _stored: Option<&ResourceClaim>) {
    let devices = claim.spec.devices.get_or_insert_default();
    for request in devices.requests.iter_mut().flatten() {
        if let Some(exact) = &mut request.exactly {
            default_amount(&mut exact.allocation_mode, &mut exact.count);
            default_operators(&mut exact.tolerations);
            // The old server has this feature switched off.
            exact.capacity = None;
        }
        for choice in request.first_available.iter_mut().flatten() {
            default_amount(&mut choice.allocation_mode, &mut choice.count);
            default_operators(&mut choice.tolerations);
            choice.capacity = None;
        }
    }
}

fn default_amount(mode: &mut Option<String>, count: &mut Option<i64>) {
    if text(mode).is_empty() {
        *mode = Some(EXACT_COUNT.to_owned());
    }
    if text(mode) == EXACT_COUNT && count.unwrap_or(0) == 0 {
        *count = Some(1);
    }
}

fn default_operators(tolerations: &mut Option<Vec<DeviceToleration>>) {
    for toleration in tolerations.iter_mut().flatten() {
        if text(&toleration.operator).is_empty() {
            toleration.operator = Some("Equal".to_owned());
        }
    }
}

pub(crate) struct Checks;

impl Validator<ResourceClaim> for Checks {
    fn validate(&self, claim: &ResourceClaim, faults: &mut Faults) {
        if let Some(devices) = &claim.spec.devices {
            check_devices(devices, faults);
        }
    }

    /// With the defaults above, the whole spec can be compared.
    fn validate_change(
        &self,
        claim: &ResourceClaim,
        stored: Option<&ResourceClaim>,
        faults: &mut Faults,
    ) {
        if let Some(stored) = stored {
            let rules = FieldRules::new().immutable("spec");
            faults.refuse(rules.change_faults(&json!(claim), &json!(stored)));
        }
    }
}

/// Checks what depends on several fields, or on more than a string's form.
fn check_devices(devices: &DeviceClaim, faults: &mut Faults) {
    let path = Path::new("spec.devices");
    let names = check_requests(&path.field("requests"), devices, faults);

    for (path, constraint) in each(&path.field("constraints"), &devices.constraints) {
        check_references(&path, &constraint.requests, &names, faults);
        // The old server looks at the second only if the first is unset.
        let (field, name) = match &constraint.match_attribute {
            Some(name) => ("matchAttribute", name.as_str()),
            None => ("distinctAttribute", text(&constraint.distinct_attribute)),
        };
        faults.refuse(check_attribute(path.field(field), name));
    }
    for (path, config) in each(&path.field("config"), &devices.config) {
        check_references(&path, &config.requests, &names, faults);
    }
}

/// Returns the names by which the rest of the claim may refer to its requests.
fn check_requests(path: &Path, devices: &DeviceClaim, faults: &mut Faults) -> Vec<String> {
    let mut names = Vec::new();
    let mut add_name = |path: &Path, name: String| {
        let fault = names
            .contains(&name)
            .then(|| Fault::duplicate(path.field("name"), &name));
        names.push(name);
        fault
    };
    for (path, request) in each(path, &devices.requests) {
        let name = text(&request.name);
        faults.refuse(add_name(&path, name.to_owned()));
        if let Some(exact) = &request.exactly {
            let path = path.field("exactly");
            faults.refuse(check_amount(&path, &exact.allocation_mode, exact.count));
            check_selectors(&path, &exact.selectors, faults);
            check_tolerations(&path, &exact.tolerations, faults);
            // A namespace's label grants this, and a validator sees only the claim.
            if exact.admin_access == Some(true) {
                faults.refuse(Fault::forbidden(
                    path.field("adminAccess"),
                    "it is not offered",
                ));
            }
        }
        for (path, choice) in each(&path.field("firstAvailable"), &request.first_available) {
            faults.refuse(add_name(&path, format!("{name}/{}", text(&choice.name))));
            faults.refuse(check_amount(&path, &choice.allocation_mode, choice.count));
            check_selectors(&path, &choice.selectors, faults);
            check_tolerations(&path, &choice.tolerations, faults);
        }
    }
    names
}

fn check_amount(path: &Path, mode: &Option<String>, count: Option<i64>) -> Option<Fault> {
    (text(mode) == "All" && count.unwrap_or(0) != 0)
        .then(|| Fault::invalid(path.field("count"), count, "a request for all has no count"))
}

fn check_tolerations(path: &Path, list: &Option<Vec<DeviceToleration>>, faults: &mut Faults) {
    for (path, toleration) in each(&path.field("tolerations"), list) {
        let value = text(&toleration.value);
        if text(&toleration.operator) == "Exists" && !value.is_empty() {
            faults.refuse(Fault::invalid(
                path.field("value"),
                value,
                "Exists takes no value",
            ));
        }
    }
}

fn check_references(
    path: &Path,
    list: &Option<Vec<String>>,
    names: &[String],
    faults: &mut Faults,
) {
    let mut seen = Vec::new();
    for (path, name) in each(&path.field("requests"), list) {
        if !names.contains(name) {
            faults.refuse(Fault::invalid(path, name, "the claim has no such request"));
        } else if seen.contains(&name) {
            faults.refuse(Fault::duplicate(path, name));
        }
        seen.push(name);
    }
}

fn check_attribute(path: Path, name: &str) -> Option<Fault> {
    let is_valid = match name.split('/').collect::<Vec<_>>()[..] {
        [domain, id] => {
            check_subdomain(path.clone(), &domain.to_lowercase()).is_none()
                && Format::Identifier.pattern().is_match(id)
                && domain.len() <= 63
                && id.len() <= 32
        }
        // The old server lets anything with two slashes through.
        ref parts => parts.len() > 2,
    };
    (!is_valid).then(|| Fault::invalid(path, name, "must be DOMAIN/IDENTIFIER"))
}

fn check_selectors(path: &Path, list: &Option<Vec<DeviceSelector>>, faults: &mut Faults) {
    for (path, selector) in each(&path.field("selectors"), list) {
        let expression = selector
            .cel
            .as_ref()
            .map_or("", |cel| text(&cel.expression));
        if !expression.is_empty() && !may_be_condition(expression) {
            let detail = "must be a condition on `device`";
            faults.refuse(Fault::invalid(
                path.field("cel.expression"),
                expression,
                detail,
            ));
        }
    }
}

/// This is no CEL compiler. It refuses only what neither reads the device nor is a constant.
fn may_be_condition(expression: &str) -> bool {
    let mut words = expression.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| ["device", "true", "false"].contains(&word)) || expression.contains('(')
}

/// The items of a list, each with its path.
fn each<'a, T>(path: &Path, list: &'a Option<Vec<T>>) -> Vec<(Path, &'a T)> {
    let items = list.iter().flatten().enumerate();
    items
        .map(|(index, item)| (path.index(index), item))
        .collect()
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}
