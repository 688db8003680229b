//! ResourceClaim, converted as whole objects, as Kubernetes itself does it.

use crate::versions::{v1, v1beta1, v1beta2};
use k8s_openapi::api::resource::{v1beta1 as old, v1beta2 as new};
use serde::{Serialize, de::DeserializeOwned};
use slipway_framework::prelude::*;

pub(crate) fn kind() -> Kind {
    let v1beta1_to_v1beta2 = Conversion::whole::<v1beta1::ResourceClaim, v1beta2::ResourceClaim>();
    Kind::stored_as::<v1::ResourceClaim>()
        .converts::<v1beta1::ResourceClaim, v1beta2::ResourceClaim>(v1beta1_to_v1beta2)
        .converts::<v1beta2::ResourceClaim, v1::ResourceClaim>(Conversion::new())
        .build()
}

impl TryFrom<v1beta1::ResourceClaim> for v1beta2::ResourceClaim {
    type Error = serde_json::Error;

    fn try_from(claim: v1beta1::ResourceClaim) -> serde_json::Result<Self> {
        let mut spec: v1beta2::ResourceClaimSpec = copy(&claim.spec)?;
        if let Some(requests) = claim.spec.devices.and_then(|devices| devices.requests) {
            let requests: Result<_, _> = requests.iter().map(to_v1beta2).collect();
            spec.devices.get_or_insert_default().requests = Some(requests?);
        }
        Ok(Self {
            metadata: claim.metadata,
            spec,
            status: copy(&claim.status)?,
        })
    }
}

impl TryFrom<v1beta2::ResourceClaim> for v1beta1::ResourceClaim {
    type Error = serde_json::Error;

    fn try_from(claim: v1beta2::ResourceClaim) -> serde_json::Result<Self> {
        let mut spec: v1beta1::ResourceClaimSpec = copy(&claim.spec)?;
        if let Some(requests) = claim.spec.devices.and_then(|devices| devices.requests) {
            let requests: Result<_, _> = requests.iter().map(to_v1beta1).collect();
            spec.devices.get_or_insert_default().requests = Some(requests?);
        }
        Ok(Self {
            metadata: claim.metadata,
            spec,
            status: copy(&claim.status)?,
        })
    }
}

fn to_v1beta2(request: &old::DeviceRequest) -> serde_json::Result<new::DeviceRequest> {
    let exactly: new::ExactDeviceRequest = copy(request)?;
    Ok(new::DeviceRequest {
        name: request.name.clone(),
        exactly: (exactly != new::ExactDeviceRequest::default()).then_some(exactly),
        first_available: copy(&request.first_available)?,
    })
}

fn to_v1beta1(request: &new::DeviceRequest) -> serde_json::Result<old::DeviceRequest> {
    let exactly = request.exactly.clone().unwrap_or_default();
    Ok(old::DeviceRequest {
        name: request.name.clone(),
        first_available: copy(&request.first_available)?,
        ..copy(&exactly)?
    })
}

/// Copies the fields that two types have in common. Each version has Rust types of its own, even
/// where nothing changed.
fn copy<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_value(serde_json::to_value(value)?)
}
