//! Turns sources into the objects that one cluster should have. These are pure functions.

use super::{
    identity::Identity,
    inventory::Item,
    sources::{Files, display_name},
};
use crate::report::Wait;
use serde_json::{Value, json};
use slipway_api::v1beta1::AddonEntry;
use slipway_apply::{ApplyError, Options, manifest};
use std::collections::BTreeSet;

/// An object to apply.
pub(super) struct DesiredObject {
    pub(super) item: Item,
    pub(super) object: Value,
    pub(super) is_from_secret: bool,
}

/// The objects of all sources. `namespace` is for those that name none.
///
/// Any error fails the whole call, because an object that was left out would be pruned.
pub(super) fn objects(
    sources: &[(&AddonEntry, Files)],
    identity: &Identity,
    namespace: &str,
) -> Result<Vec<DesiredObject>, Wait> {
    let mut all = Vec::new();
    for (entry, files) in sources {
        let objects = parse_source(entry, files, identity, namespace)
            .map_err(|message| Wait::new("SourceInvalid", message))?;
        all.extend(objects);
    }

    // If an object is repeated, its last copy wins. Applying each copy in turn would rewrite the
    // object on every sync.
    let mut seen = BTreeSet::new();
    all.reverse();
    all.retain(|desired| seen.insert(desired.item.clone()));
    all.reverse();
    Ok(all)
}

fn parse_source(
    entry: &AddonEntry,
    files: &Files,
    identity: &Identity,
    namespace: &str,
) -> Result<Vec<DesiredObject>, String> {
    let source = display_name(entry);
    let mut objects = Vec::new();
    for (key, bytes) in files {
        let input = manifest::parse(&format!("{source}/{key}"), bytes);
        if let Some(error) = input.errors.first() {
            // The parser's message may quote a key, and any text may have been taken for a key.
            if entry.is_secret() {
                let origin = &error.origin;
                return Err(format!(
                    "{origin}: not a manifest; the cause may quote the Secret"
                ));
            }
            return Err(error.to_string());
        }

        for manifest in input.manifests {
            let mut object = manifest.object;
            let item = prepare(&mut object, identity, namespace)
                .map_err(|why| format!("{}: {why}", manifest.origin))?;
            objects.push(DesiredObject {
                item,
                object,
                is_from_secret: entry.is_secret(),
            });
        }
    }

    // An empty source most likely comes from a script that failed to render it.
    if objects.is_empty() {
        return Err(format!(
            "{source} holds no objects; to prune them all, remove its entry"
        ));
    }
    Ok(objects)
}

/// Gives the object the add-on's tracking annotation, and returns its item for the inventory.
fn prepare(object: &mut Value, identity: &Identity, namespace: &str) -> Result<Item, &'static str> {
    let item = Item::of(object, namespace)?;
    let annotations = &mut object["metadata"]["annotations"];
    if !annotations.is_null() {
        // A manifest that was exported from a cluster may have kubectl's annotation. On a live
        // object, that would be taken to mean that someone else applies it too.
        annotations
            .as_object_mut()
            .ok_or("metadata.annotations: must be a map")?
            .remove(Options::KUBECTL_LAST_APPLIED);
    }
    annotations[identity.tracking_annotation()] = json!(identity.addon.to_string());
    Ok(item)
}

impl DesiredObject {
    /// Describes the API server's warning about this object, without quoting a Secret.
    pub(super) fn explain_warning(&self, warning: &str) -> String {
        let words = if self.is_from_secret {
            "the server warns, in words that may quote the Secret"
        } else {
            warning
        };
        format!("{}: {words}", self.item)
    }

    /// Describes a failure to apply this object. A refusal may quote any of its values, so for an
    /// object from a Secret only the status code is given.
    pub(super) fn explain(&self, error: &ApplyError) -> String {
        let why = match (error, error.code()) {
            _ if !self.is_from_secret => error.to_string(),
            (ApplyError::UnknownKind { .. } | ApplyError::Unreachable(_), _) => error.to_string(),
            (_, Some(code)) => {
                format!("refused with HTTP {code}, in words that may quote the Secret")
            }
            _ => "failed, in words that may quote the Secret".to_owned(),
        };
        format!("{}: {why}", self.item)
    }
}
