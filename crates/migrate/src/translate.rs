//! Turns an object of the source into its copy, and tells what that would lose.

use crate::{
    crd,
    destination::Destination,
    difference,
    error::{CopyError, Error},
    object::{Key, managed_fields, text, without},
    objects::Objects,
    source::Source,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde::Deserialize;
use serde_json::{Map, Value};
use slipway_apply::{Resource, split_api_version};
use slipway_core::{Kind, Pruner};
use std::collections::BTreeMap;

/// The metadata that a copy takes from its original.
const COPIED_METADATA: [&str; 7] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
];
/// The metadata that each server sets for itself, and whose loss is not reported.
const UNCOPIED_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// A translator for each of the source's kinds.
pub(crate) struct Translators<'a>(BTreeMap<String, Translator<'a>>);

/// Prunes and converts the objects of one kind in this process, as the API server would.
pub(crate) struct Translator<'a> {
    /// The kind as the destination serves it, at the work version.
    pub(crate) target: Resource,
    /// The kind at the version that its CRD stores.
    pub(crate) storage: Resource,
    crd: &'a Value,
    source_version: String,
    pruner: Pruner,
    /// The operator's rules and conversions. Without them, versions differ only in name.
    kind: Option<&'a Kind>,
}

impl<'a> Translators<'a> {
    pub(crate) fn new(source: &Source, destination: &'a Destination, work_version: &str) -> Self {
        let mut by_kind = BTreeMap::new();
        for resource in &source.kinds {
            let translator = Translator::new(resource, destination, work_version);
            by_kind.insert(resource.kind.clone(), translator);
        }
        Self(by_kind)
    }

    pub(crate) fn for_object(&self, object: &Value) -> Result<&Translator<'a>, Error> {
        self.0.get(text(&object["kind"])).ok_or_else(|| {
            let object = Key::of(object).to_string();
            CopyError::UnknownKind { object }.into()
        })
    }

    /// The objects whose copies would lack fields, with the paths of those.
    pub(crate) fn dropped_fields(
        &self,
        objects: &Objects,
    ) -> Result<Vec<(Key, Vec<String>)>, Error> {
        let mut dropped = Vec::new();
        for object in objects.values() {
            let translator = self.for_object(&object)?;
            let paths = translator.dropped_fields(&object, &translator.copy(&object)?)?;
            if !paths.is_empty() {
                dropped.push((Key::of(&object), paths));
            }
        }
        Ok(dropped)
    }
}

/// Fails if any object would lose something.
pub(crate) fn ensure_nothing_dropped(dropped: &[(Key, Vec<String>)]) -> Result<(), Error> {
    if dropped.is_empty() {
        return Ok(());
    }
    let objects = dropped
        .iter()
        .map(|(key, paths)| format!("{key}: {}", paths.join(", ")))
        .collect();
    Err(CopyError::WouldDrop { objects }.into())
}

impl<'a> Translator<'a> {
    fn new(source: &Resource, destination: &'a Destination, work_version: &str) -> Self {
        let crd = destination.crd_for(source).unwrap_or(&Value::Null);
        let schema = &crd::version(crd, &source.version)["schema"]["openAPIV3Schema"];
        let schema = JSONSchemaProps::deserialize(schema).unwrap_or_default();
        let kind = destination.as_operator().and_then(|operator| {
            operator
                .kinds()
                .find(|kind| kind.name() == source.kind && kind.group() == source.group)
        });
        Self {
            target: crd::resource(crd, &source.version).at_version(work_version),
            storage: source.at_version(crd::storage_version(crd)),
            crd,
            source_version: source.version.clone(),
            pruner: Pruner::new(&schema),
            kind,
        }
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        self.crd["spec"]["scope"] == "Namespaced"
    }

    pub(crate) fn serves(&self, version: &str) -> bool {
        crd::serves(self.crd, version)
    }

    /// The object at the work version, without what the destination has no place for.
    pub(crate) fn copy(&self, object: &Value) -> Result<Value, Error> {
        let (_, version) = split_api_version(text(&object["apiVersion"]));
        let pruned = if version == self.source_version {
            self.prune(object)
        } else {
            self.prune(&self.convert(object, &self.source_version)?)
        };
        self.convert(&pruned, &self.target.version)
    }

    pub(crate) fn convert(&self, object: &Value, version: &str) -> Result<Value, Error> {
        match self.kind {
            Some(kind) if kind.versions().count() > 1 => {
                kind.convert(object, version).map_err(|cause| {
                    let object = Key::of(object).to_string();
                    CopyError::Convert { object, cause }.into()
                })
            }
            _ => Ok(self
                .target
                .at_version(version)
                .with_type_meta(object.clone())),
        }
    }

    /// The object's `managedFields`, with each entry at this version.
    pub(crate) fn managed_fields(
        &self,
        object: &Value,
        version: &str,
    ) -> Result<Vec<Value>, Error> {
        let Some(kind) = self.kind else {
            return Ok(managed_fields(object).to_vec());
        };
        kind.convert_managed_fields(object, version)
            .map_err(|cause| {
                let object = Key::of(object).to_string();
                CopyError::Convert { object, cause }.into()
            })
    }

    /// Why admission would refuse to create the object today: at its own version or, if it passes
    /// there, as its `copy` at the storage version.
    pub(crate) fn refusals(&self, object: &Value, copy: &Value) -> Vec<String> {
        let Some(kind) = self.kind else {
            return Vec::new();
        };
        let mut faults = kind.validate_offline(&self.prune(object)).refusals;
        if faults.is_empty() && kind.versions().count() > 1 {
            faults = kind.validate_offline(copy).refusals;
        }
        faults.iter().map(ToString::to_string).collect()
    }

    /// The paths that do not survive a round trip through the object's `copy`.
    pub(crate) fn dropped_fields(
        &self,
        object: &Value,
        copy: &Value,
    ) -> Result<Vec<String>, Error> {
        let round_trip = self.convert(copy, &self.source_version)?;
        let mut paths = difference::lost(object, &round_trip);
        paths.retain(|path| {
            let field = path.strip_prefix("metadata.");
            field.is_none_or(|field| !UNCOPIED_METADATA.contains(&field))
        });
        Ok(paths)
    }

    fn prune(&self, object: &Value) -> Value {
        let mut content = without(object, &["apiVersion", "kind", "metadata"]);
        self.pruner.prune(&mut content);
        content["metadata"] = copied_metadata(object);
        self.target
            .at_version(&self.source_version)
            .with_type_meta(content)
    }
}

/// The object without the metadata that its server added, for comparing it with a wanted copy.
pub(crate) fn copied_fields(object: &Value) -> Value {
    let mut copied = without(object, &["metadata"]);
    copied["metadata"] = copied_metadata(object);
    copied
}

fn copied_metadata(object: &Value) -> Value {
    let mut metadata = Map::new();
    for name in COPIED_METADATA {
        let value = &object["metadata"][name];
        if !is_unset(value) {
            metadata.insert(name.to_owned(), value.clone());
        }
    }
    Value::Object(metadata)
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
