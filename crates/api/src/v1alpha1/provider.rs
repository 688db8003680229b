//! The provider configuration, under either of its names.

use crate::v1beta1::ClassReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::Opaque;

/// The provider's configuration, either inline or from a MachineClass.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ProviderSpec {
    /// The configuration itself. Its kind picks the provider, which defines the other fields.
    pub value: Option<Opaque>,
    /// Where else the configuration comes from.
    pub value_from: Option<ProviderSource>,
    /// An always empty field that early 2018 clients send. It is accepted and dropped.
    #[serde(rename = "ValueFrom")]
    pub early_value_from: Option<EmptySource>,
}

/// A source of provider configuration.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderSource {
    /// The MachineClass that holds the configuration. It must be in the same namespace.
    pub machine_class: Option<ClassReference>,
}

/// The source of early 2018, which had no fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EmptySource {}
