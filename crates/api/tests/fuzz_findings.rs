//! Malformed inputs, found by fuzzing, for which admission must name the right field and reason.
#![allow(clippy::unwrap_used)]

use serde_json::value::RawValue;
use slipway_core::{
    Fault,
    admission::{ManagedFields, read_object},
};

/// Returns the fault from reading a v1alpha1 MachineClass with this configuration. At that version
/// the configuration is at the top level, not under `spec`.
fn fault_in_class(config: &str) -> Fault {
    let class = format!(
        r#"{{"apiVersion":"cluster.k8s.io/v1alpha1","kind":"MachineClass","providerSpec":{config}}}"#
    );
    read_object(&RawValue::from_string(class).unwrap(), ManagedFields::Keep).unwrap_err()
}

#[test]
fn nesting_past_the_parsers_limit_is_blamed_on_the_field_that_has_it() {
    let fault = fault_in_class(&("[".repeat(200) + &"]".repeat(200)));
    assert_eq!(fault.path().as_str(), "providerSpec");
    assert!(fault.to_string().contains("at most 100 levels"), "{fault}");
}

#[test]
fn a_shallow_value_that_cannot_be_read_is_not_called_too_deep() {
    for (config, reason) in [
        ("1e999", "cannot be read: number out of range"),
        (
            r#""\ud800""#,
            "cannot be read: unexpected end of hex escape",
        ),
    ] {
        let fault = fault_in_class(config);
        assert_eq!(fault.path().as_str(), "providerSpec");
        assert!(fault.to_string().contains(reason), "{fault}");
    }
}
