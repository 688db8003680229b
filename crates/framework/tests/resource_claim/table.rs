//! ResourceClaim, converted by a table of steps.

use crate::versions::{v1, v1beta1, v1beta2};
use slipway_framework::prelude::*;

pub(crate) fn kind() -> Kind {
    // v1beta2 gathers the fields of a request for one class under `exactly`.
    let mut v1beta1_to_v1beta2 = Conversion::new().computed(
        "spec.devices.requests[*].deviceClassName",
        "spec.devices.requests[*].exactly.deviceClassName",
        none_if_empty,
        empty_if_none,
    );
    for field in [
        "adminAccess",
        "allocationMode",
        "capacity",
        "count",
        "selectors",
        "tolerations",
    ] {
        v1beta1_to_v1beta2 = v1beta1_to_v1beta2.moved(
            format!("spec.devices.requests[*].{field}"),
            format!("spec.devices.requests[*].exactly.{field}"),
        );
    }

    Kind::stored_as::<v1::ResourceClaim>()
        .converts::<v1beta1::ResourceClaim, v1beta2::ResourceClaim>(v1beta1_to_v1beta2)
        .converts::<v1beta2::ResourceClaim, v1::ResourceClaim>(Conversion::new())
        .build()
}

/// At v1beta1 an empty name means that the request has no class, so it must not make an `exactly`.
fn none_if_empty(class: &str) -> Option<String> {
    (!class.is_empty()).then(|| class.to_owned())
}

fn empty_if_none(class: &Option<String>) -> String {
    class.clone().unwrap_or_default()
}
