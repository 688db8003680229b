//! Which provider builds an object's infrastructure, and how.

use super::reference::ObjectReference;
use crate::unset::non_empty;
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
pub struct Provider {
    /// The configuration itself. Its kind picks the provider, which defines the other fields.
    pub config: Option<Opaque>,
    /// The MachineClass that holds the configuration. It must be in the same namespace.
    pub class_ref: Option<ClassReference>,
}

/// Points to a MachineClass.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClassReference {
    /// Only the name is needed.
    #[serde(flatten)]
    pub object: ObjectReference,
    /// The provider that the class is meant for. Slipway keeps this, and goes by the configuration.
    pub provider: Option<String>,
}

impl Provider {
    /// The name of the MachineClass, if one is named.
    pub fn class_name(&self) -> Option<&str> {
        let class = self.class_ref.as_ref()?;
        non_empty(&class.object.name)
    }

    /// Whether neither an inline configuration nor a class is set.
    pub fn is_empty(&self) -> bool {
        self.config.is_none() && self.class_name().is_none()
    }
}
