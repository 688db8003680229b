//! An object of any kind that moves.

use super::kind::Kind;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use serde_json::{Value, json, value::RawValue};
use slipway_api::well_known::{
    annotation::{MOVED_FROM, MOVING},
    finalizer::ORPHAN,
    moving::{LEAVING, REQUESTED},
};
use slipway_apply::json::remove_field;
use slipway_core::StoredObject;
use std::fmt;

/// The finalizers by which the garbage collector notes how an object was deleted.
const COLLECTORS_FINALIZERS: [&str; 2] = [ORPHAN, "foregroundDeletion"];

/// It is untyped, so that fields which this build does not know move too. It may be a Secret, so it
/// has no `Debug`.
#[derive(Clone)]
pub(super) struct Object {
    pub(super) kind: Kind,
    pub(super) metadata: ObjectMeta,
    /// The other fields, such as `spec`, `status` or `data`.
    pub(super) body: Value,
}

impl Object {
    /// Reads what the API server sent. Of a status that nests too deeply, it keeps as much as the
    /// controllers see.
    pub(super) fn parse(kind: Kind, json: &RawValue) -> serde_json::Result<Self> {
        let mut body: Value = serde_json::from_str(json.get())
            .or_else(|_| serde_json::from_str::<StoredObject>(json.get())?.decode())?;
        let metadata = serde_json::from_value(body["metadata"].clone())?;
        for field in ["apiVersion", "kind", "metadata"] {
            remove_field(&mut body, field);
        }
        Ok(Self {
            kind,
            metadata,
            body,
        })
    }

    pub(super) fn new(kind: Kind, name: &str, body: Value) -> Self {
        Self {
            kind,
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                ..ObjectMeta::default()
            },
            body,
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let mut json = self.body.clone();
        json["apiVersion"] = json!(self.kind.api_version());
        json["kind"] = json!(self.kind.to_string());
        json["metadata"] = json!(self.metadata);
        json
    }

    pub(super) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// What an original and its copy have in common.
    pub(super) fn key(&self) -> (Kind, &str) {
        (self.kind, self.name())
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?)
    }

    pub(super) fn annotate(&mut self, key: &str, value: impl Into<String>) {
        let annotations = self.metadata.annotations.get_or_insert_default();
        annotations.insert(key.to_owned(), value.into());
    }

    pub(super) fn owners(&self) -> &[OwnerReference] {
        let owners = self.metadata.owner_references.as_deref();
        owners.unwrap_or_default()
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The finalizers for its copy. The garbage collector's own have done their work in the source.
    pub(super) fn lasting_finalizers(&self) -> Vec<String> {
        let mut finalizers = self.metadata.finalizers.clone().unwrap_or_default();
        if self.is_deleting() {
            finalizers.retain(|name| !COLLECTORS_FINALIZERS.contains(&name.as_str()));
        }
        finalizers
    }

    /// Whether it is deleted, and only the garbage collector is still holding it.
    pub(super) fn is_vanishing(&self) -> bool {
        self.is_deleting() && self.lasting_finalizers().is_empty()
    }

    pub(super) fn is_moving(&self) -> bool {
        self.annotation(MOVING).is_some()
    }

    /// Whether its controller has yet to confirm the pause.
    pub(super) fn is_pausing(&self) -> bool {
        self.annotation(MOVING) == Some(REQUESTED)
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.annotation(MOVING) == Some(LEAVING)
    }

    /// The value of [`MOVED_FROM`] on a copy of the object as it is now.
    pub(super) fn revision(&self) -> String {
        let version = self.metadata.resource_version.as_deref();
        format!("{}/{}", self.uid(), version.unwrap_or_default())
    }

    /// The UID of a complete copy's original.
    pub(super) fn original_uid(&self) -> Option<&str> {
        let (uid, _version) = self.annotation(MOVED_FROM)?.split_once('/')?;
        Some(uid)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {}", self.kind, self.name())
    }
}
