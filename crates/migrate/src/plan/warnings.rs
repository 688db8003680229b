//! What the admin should know before a run, although it does not stop one.

use super::{surface::counterpart, survey::Survey};
use crate::{
    destination::Destination,
    object::{managed_fields, text},
    objects::Objects,
    source::Source,
};
use slipway_apply::Resource;
use std::collections::BTreeSet;

const STANDS_ASIDE: &str = "the operator will stand aside, so the old controllers and their \
    webhooks must keep running";
const NO_RULES: &str = "plain CRDs run none of the old server's code. Any defaults, checks and \
    finalizers that it gives new objects must come from their schemas or from a webhook";
const OVERWRITTEN: &str = "the new manifests have overwritten the older CRDs, so there can be no \
    rollback. A field that their schemas lack is hidden, and would be dropped unseen. To find and \
    back up such fields, give the older version of each CRD the schema \
    `{type: object, x-kubernetes-preserve-unknown-fields: true}`. Do not delete a CRD";

/// Every warning for a plan, in the order in which it is shown.
pub(super) fn all(
    source: &Source,
    destination: &Destination,
    objects: &Objects,
    survey: &Survey,
    stands_aside: bool,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if source.is_aggregated() && !destination.has_operator() {
        warnings.push(NO_RULES.to_owned());
    }
    if stands_aside {
        warnings.push(STANDS_ASIDE.to_owned());
    } else if !source.is_backup() {
        warnings.extend(new_status_subresources(source, destination, objects));
    }
    if source.is_in_place() {
        if source.is_overwritten() {
            warnings.push(OVERWRITTEN.to_owned());
        }
    } else {
        for key in &survey.dangling {
            warnings.push(format!(
                "{key} names an owner that is gone. The reference is kept, so the garbage \
                 collector may delete it"
            ));
        }
    }
    warnings
}

/// Whether the destination serves a subresource of `kind` at the same version.
fn will_serve(destination: &Destination, kind: &Resource, subresource: &str) -> bool {
    counterpart(destination, kind).is_some_and(|served| served.has_subresource(subresource))
}

/// Once a kind has a status subresource, the API server ignores a status that is written through
/// the main resource, and reports no error.
fn new_status_subresources(
    source: &Source,
    destination: &Destination,
    objects: &Objects,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for kind in &source.kinds {
        if kind.has_subresource("status") || !will_serve(destination, kind, "status") {
            continue;
        }
        let managers: Vec<String> = status_managers(objects, &kind.kind).into_iter().collect();
        let seen = if managers.is_empty() {
            String::new()
        } else {
            format!(" (seen: {})", managers.join(", "))
        };
        warnings.push(format!(
            "{} gains a status subresource. A controller that writes status through the main \
             resource{seen} will lose those writes without an error",
            kind.kind
        ));
    }
    warnings
}

/// The field managers that have written the status of an object of the kind.
fn status_managers(objects: &Objects, kind: &str) -> BTreeSet<String> {
    let mut managers = BTreeSet::new();
    for object in objects.values().filter(|object| object["kind"] == kind) {
        for entry in managed_fields(&object) {
            if entry["fieldsV1"]["f:status"].is_object() {
                managers.insert(text(&entry["manager"]).to_owned());
            }
        }
    }
    managers
}
