//! Turns an object of the source into its copy, and tells what that would lose.

use crate::{
    Destination, Error,
    difference::lost,
    error::listed,
    object::{Key, Resource, crd_version, text, without},
    objects::Objects,
    source::Source,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde::Deserialize;
use serde_json::{Value, json};
use slipway_core::{Kind, Pruner};
use std::collections::BTreeMap;

const CARRIED_METADATA: [&str; 7] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
];
/// What each server sets for itself.
const SERVERS_METADATA: [&str; 8] = [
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

pub(crate) struct Translator<'a> {
    /// The kind as the destination serves it, at the work version.
    pub(crate) target: Resource,
    source_version: String,
    pruner: Pruner,
    /// Without an operator, versions differ in name alone and there are no rules.
    kind: Option<&'a Kind>,
}

impl<'a> Translators<'a> {
    pub(crate) fn new(source: &Source, destination: &'a Destination, work_version: &str) -> Self {
        let translator = |kind: &Resource| {
            let crd = destination
                .crd_named(&kind.crd_name())
                .unwrap_or(&Value::Null);
            let schema = JSONSchemaProps::deserialize(
                &crd_version(crd, &kind.version)["schema"]["openAPIV3Schema"],
            );
            let mut kinds = destination
                .operator
                .iter()
                .flat_map(|(operator, _)| operator.kinds());
            Translator {
                target: Resource::of_crd(crd, &kind.version).at(work_version),
                source_version: kind.version.clone(),
                pruner: Pruner::new(&schema.unwrap_or_default()),
                kind: kinds.find(|it| it.name() == kind.kind && it.group() == kind.group),
            }
        };
        Self(
            source
                .kinds
                .iter()
                .map(|kind| (kind.kind.clone(), translator(kind)))
                .collect(),
        )
    }

    pub(crate) fn of(&self, object: &Value) -> Result<&Translator<'a>, Error> {
        self.0
            .get(text(&object["kind"]))
            .ok_or_else(|| Error::Unfit(format!("{} is of no known kind", Key::of(object))))
    }

    /// The objects whose copies would lack something, with the paths.
    pub(crate) fn dropped(&self, objects: &Objects) -> Result<Vec<(Key, Vec<String>)>, Error> {
        let each = objects
            .values()
            .map(|object| Ok((Key::of(&object), self.of(&object)?.dropped(&object)?)));
        each.filter(|found| !matches!(found, Ok((_, paths)) if paths.is_empty()))
            .collect()
    }

    pub(crate) fn refuse_drops(&self, objects: &Objects) -> Result<(), Error> {
        refuse_any(&self.dropped(objects)?)
    }
}

pub(crate) fn refuse_any(dropped: &[(Key, Vec<String>)]) -> Result<(), Error> {
    let lines = dropped
        .iter()
        .map(|(key, paths)| format!("{key}: {}", paths.join(", ")));
    if dropped.is_empty() {
        Ok(())
    } else {
        Err(Error::WouldDrop(listed(lines)))
    }
}

impl Translator<'_> {
    /// The object at the work version, with only what can be carried.
    pub(crate) fn copy(&self, object: &Value) -> Result<Value, Error> {
        self.convert(
            &self.pruned(&self.convert(object, &self.source_version)?),
            &self.target.version,
        )
    }

    pub(crate) fn convert(&self, object: &Value, version: &str) -> Result<Value, Error> {
        match self.kind.filter(|kind| kind.versions().count() > 1) {
            Some(kind) => kind
                .convert(object, version)
                .map_err(|it| Error::Unfit(format!("{}: {it}", Key::of(object)))),
            None => Ok(self.target.at(version).stamp(object.clone())),
        }
    }

    /// Why a create of the object would be refused today, at its own version or else at the stored one.
    pub(crate) fn refusals(&self, object: &Value) -> Result<Vec<String>, Error> {
        let Some(kind) = self.kind else {
            return Ok(Vec::new());
        };
        let mut faults = kind.validate_offline(&self.pruned(object)).refusals;
        if faults.is_empty() && kind.versions().count() > 1 {
            faults = kind.validate_offline(&self.copy(object)?).refusals;
        }
        Ok(faults.iter().map(ToString::to_string).collect())
    }

    fn dropped(&self, object: &Value) -> Result<Vec<String>, Error> {
        let mut whole = object.clone();
        whole["metadata"] = without(&object["metadata"], &SERVERS_METADATA);
        Ok(lost(
            &whole,
            &self.convert(&self.copy(object)?, &self.source_version)?,
        ))
    }

    fn pruned(&self, object: &Value) -> Value {
        let mut content = without(object, &["apiVersion", "kind", "metadata"]);
        self.pruner.prune(&mut content);
        content["metadata"] = carried_metadata(object);
        self.target.at(&self.source_version).stamp(content)
    }
}

pub(crate) fn carried_metadata(object: &Value) -> Value {
    let is_set = |value: &&Value| ![json!(null), json!({}), json!([]), json!("")].contains(value);
    let fields = CARRIED_METADATA
        .iter()
        .filter_map(|name| Some((*name, object["metadata"].get(name).filter(is_set)?)));
    Value::from_iter(fields.map(|(name, value)| (name, value.clone())))
}
