//! The forms that the destination's CRDs take in the course of a migration.

use crate::{
    crd,
    names::{MIGRATION_ANNOTATION, STAGING_VERSION},
    object::{name, text},
    objects::Objects,
    state::State,
};
use serde_json::{Value, json};

/// How far the CRDs have taken over.
///
/// Before `Final` they have the migration annotation. It pauses an operator's controllers, and
/// makes its admission skip the migrator's writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CrdForm {
    /// Clients of the source's version still get what they got before.
    Hidden,
    /// The CRDs serve every version.
    Served,
    /// The CRDs are as the destination defines them.
    Final,
}

/// Turns a CRD, as the destination defines it, into `form`.
pub(crate) fn set_form(crd: &mut Value, form: CrdForm, state: &State) {
    if form == CrdForm::Final {
        return;
    }
    crd["metadata"]["annotations"][MIGRATION_ANNOTATION] = json!("under way");

    let source = &state.source;
    let source_kind = source
        .kinds
        .iter()
        .find(|kind| kind.crd_name() == name(crd));
    if source.is_in_place() && source_kind.is_none() {
        return;
    }
    let source_has_scale = source_kind.is_some_and(|kind| kind.has_subresource("scale"));
    let staging = staging_version(crd::version(crd, source.version_of(name(crd))));
    let source_versions = source.versions();

    // An older CRD may have this on, and then it could not have a conversion webhook.
    crd["spec"]["preserveUnknownFields"] = json!(false);

    let Some(versions) = crd["spec"]["versions"].as_array_mut() else {
        return;
    };
    versions.retain(|version| version["name"] != STAGING_VERSION);
    if state.uses_staging_version() {
        versions.push(staging);
    }

    for version in versions {
        let is_source_version = source_versions.contains(&text(&version["name"]));
        if source.is_in_place() && form == CrdForm::Hidden {
            version["served"] = json!(is_source_version);
            version["storage"] = json!(is_source_version);
        } else if is_source_version {
            version["served"] = json!(form == CrdForm::Served);
        }

        // Adding the scale subresource later makes the API server rebuild its caches while clients
        // read, so it is left out only if it must be.
        let keeps_scale = !state.defers_scale || (is_source_version && source_has_scale);
        if !keeps_scale && let Some(Value::Object(subresources)) = version.get_mut("subresources") {
            subresources.remove("scale");
        }
    }
}

/// Whether a CRD with a scale subresource would refuse one of the objects.
pub(crate) fn has_negative_replicas(objects: &Objects) -> bool {
    objects.values().any(|object| {
        [&object["spec"]["replicas"], &object["status"]["replicas"]]
            .into_iter()
            .filter_map(Value::as_i64)
            .any(i64::is_negative)
    })
}

/// The staging version's schema checks nothing, so that objects which are invalid today get in.
fn staging_version(source_version: &Value) -> Value {
    let mut version = json!({
        "name": STAGING_VERSION,
        "served": true,
        "storage": false,
        "schema": crd::open_schema(),
    });
    if source_version["subresources"]["status"].is_object() {
        version["subresources"] = json!({"status": {}});
    }
    version
}
