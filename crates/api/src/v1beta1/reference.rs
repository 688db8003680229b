//! A reference to another object.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Points to another Kubernetes object.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectReference {
    /// The object's API version.
    pub api_version: Option<String>,
    /// The object's kind.
    pub kind: Option<String>,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: Option<String>,
    /// The object's UID, which tells it from a later one of the same name.
    pub uid: Option<String>,
    /// The revision of the object that is meant.
    pub resource_version: Option<String>,
    /// The part of the object that is meant, if not all of it.
    pub field_path: Option<String>,
}
