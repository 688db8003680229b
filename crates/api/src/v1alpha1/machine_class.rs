//! The MachineClass kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::Opaque;

/// The fields of a MachineClass, which sit at its top level.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1alpha1",
    kind = "MachineClass",
    namespaced
)]
#[kube(
    shortname = "mc",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(
    doc = "A provider configuration that many Machines can share. Changing it affects new Machines only."
)]
#[kube(no_spec)]
#[kube(printcolumn(name = "Provider", type_ = "string", json_path = ".providerSpec.kind"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineClassFields {
    /// The configuration. Its kind picks the provider, which defines the other fields. Required.
    pub provider_spec: Option<Opaque>,
}
