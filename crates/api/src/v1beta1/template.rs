//! The template from which sets make Machines.

use super::machine::MachineSpec;
use crate::unset::is_default;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// What each Machine is made from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineTemplate {
    /// Labels and annotations for each Machine. The labels must match the selector.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// The spec of each Machine.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

/// Metadata for another object. Old clients may send any metadata field here, so all are kept.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Labels for the object.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the object.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// A name for a Node. Machines from a template are named after their set instead.
    pub name: Option<String>,
    /// A name prefix for a Node. Machines from a template are named after their set instead.
    pub generate_name: Option<String>,
    /// Kept for old clients, with no effect.
    pub namespace: Option<String>,
    /// Kept for old clients, with no effect.
    pub cluster_name: Option<String>,
    /// Kept for old clients, with no effect.
    pub uid: Option<String>,
    /// Kept for old clients, with no effect.
    pub resource_version: Option<String>,
    /// Kept for old clients, with no effect.
    pub self_link: Option<String>,
    /// Kept for old clients, with no effect.
    pub generation: Option<i64>,
    /// Kept for old clients, with no effect.
    pub creation_timestamp: Option<Time>,
    /// Kept for old clients, with no effect.
    pub deletion_timestamp: Option<Time>,
    /// Kept for old clients, with no effect.
    pub deletion_grace_period_seconds: Option<i64>,
    /// Kept for old clients, with no effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Kept for old clients, with no effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<Owner>,
    /// Kept for old clients, with no effect.
    pub initializers: Option<Initializers>,
}

/// An owner reference in nested metadata.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Owner {
    /// The owner's API version.
    pub api_version: Option<String>,
    /// The owner's kind.
    pub kind: Option<String>,
    /// The owner's name.
    pub name: Option<String>,
    /// The owner's UID.
    pub uid: Option<String>,
    /// Whether the owner manages the object.
    pub controller: Option<bool>,
    /// Whether the owner's foreground deletion waits for the object.
    pub block_owner_deletion: Option<bool>,
}

/// The initializers of Kubernetes 1.7 to 1.13.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Initializers {
    /// The initializers that had yet to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Initializer>,
    /// The Status of one that failed.
    pub result: Option<slipway_core::Opaque>,
}

/// One pending initializer.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Initializer {
    /// The initializer's name.
    pub name: Option<String>,
}
