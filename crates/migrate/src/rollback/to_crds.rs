//! Turns upgraded CRDs back into the older ones, with their objects.

use super::copies::added_objects;
use crate::{
    api::{Api, concurrently, ignore_not_found},
    api_service::{pin_version, unpin_version},
    context::Context,
    crd,
    crd_form::{CrdForm, set_form},
    dependents::as_dependents,
    destination::Destination,
    error::{Error, NotReadyError},
    object::{finalizers, name},
    owners::{OwnerAction, OwnerActions},
    state::State,
    translate::Translators,
    wait,
};
use serde_json::{Value, json};
use slipway_apply::{Resource, escaped};
use slipway_operator::STANDS_ASIDE_ANNOTATION;

/// The first CRD API, which Kubernetes served until 1.22.
const V1BETA1: &str = "/apis/apiextensions.k8s.io/v1beta1";

pub(super) async fn downgrade(
    context: &Context,
    state: &State,
    destination: &Destination,
) -> Result<(), Error> {
    let admin = &context.admin;
    let older_version = &state.source.version;

    let upgraded = upgraded_kinds(admin, &state.source.kinds).await?;
    if let Some(first_kind) = upgraded.first() {
        context.progress(&format!("Storing the objects as {older_version} again"));
        context.lock.lock_for_migrator(state, first_kind).await?;
        pin_version(admin, &context.group, older_version).await?;

        downgrade_owner_references(context, state).await?;
        if let Some(operator) = destination.as_operator() {
            operator.load_stand_aside(admin.client()).await?;
            remove_new_finalizers(&context.migrator, &upgraded, operator.new_finalizers()).await?;
        }
        stop_serving_new_version(context, state, &upgraded).await?;

        let translators = Translators::new(&state.source, destination, &state.work_version);
        let rewriter = context.storage_rewriter(&translators);
        rewriter.rewrite(&upgraded, older_version).await?;
    }

    context.progress("Restoring the older CRDs");
    let definitions = state.source.older_crds();
    concurrently(definitions.iter().map(|older| restore_crd(admin, older))).await?;

    // Admission that no longer knew to stand aside would add finalizers which nobody removes.
    if let Some(operator) = destination.as_operator() {
        operator.remove_webhooks(admin.client(), |_| {}).await?;
        operator.forget_takeover(admin.client()).await?;
    }
    unpin_version(admin, &context.group, older_version).await
}

/// The kinds whose CRDs the run has upgraded, and that no earlier rollback has restored.
async fn upgraded_kinds(api: &Api, kinds: &[Resource]) -> Result<Vec<Resource>, Error> {
    let mut upgraded = Vec::new();
    for kind in kinds {
        let crd = api.get_or_null(&crd::url(&kind.crd_name())).await?;
        if crd::has_conversion_webhook(&crd) {
            upgraded.push(kind.clone());
        }
    }
    Ok(upgraded)
}

/// Points references at the older version, since one to a version that is no longer served would
/// look dangling. Objects of the added kinds are backed up, and references to them are removed.
async fn downgrade_owner_references(context: &Context, state: &State) -> Result<(), Error> {
    let objects = context.admin.objects(&state.source.kinds).await?;
    let added = added_objects(&context.admin, state, &state.work_version).await?;
    if !added.is_empty() {
        context.backups.write(&state.source, &added, &[])?;
    }

    let mut actions = OwnerActions::new(&context.group);
    for uid in objects.uids() {
        actions.insert(uid, OwnerAction::point(&state.source.version, uid));
    }
    for uid in added.uids() {
        actions.insert(uid, OwnerAction::Remove);
    }

    context.dependents.update_all(&actions).await?;
    let inside = as_dependents(&state.source.kinds, &objects);
    context
        .dependents
        .update(&context.migrator, &inside, &actions)
        .await
}

/// Removes the finalizers that only the new controllers know. No older controller would remove
/// them, so their objects could never be deleted.
pub(super) async fn remove_new_finalizers(
    migrator: &Api,
    kinds: &[Resource],
    new_finalizers: &[String],
) -> Result<(), Error> {
    let is_new = |finalizer: &Value| new_finalizers.iter().any(|new| finalizer == new);
    let remove = |object: &mut Value| {
        if let Some(finalizers) = object["metadata"]["finalizers"].as_array_mut() {
            finalizers.retain(|finalizer| !is_new(finalizer));
        }
    };
    for kind in kinds {
        let objects = migrator
            .list_metadata(kind, |object| finalizers(object).iter().any(is_new))
            .await?;
        let edits = objects
            .iter()
            .map(async |object| migrator.edit(&kind.object_url(object), remove).await);
        concurrently(edits).await?;
    }
    Ok(())
}

/// Makes the older version the only served one and the storage version. Both change together, so
/// a 404 at the new version shows that the API server stores the older one.
async fn stop_serving_new_version(
    context: &Context,
    state: &State,
    kinds: &[Resource],
) -> Result<(), Error> {
    let admin = &context.admin;
    let names: Vec<String> = kinds.iter().map(Resource::crd_name).collect();
    crd::edit_all(admin, &names, |crd| set_form(crd, CrdForm::Hidden, state)).await?;

    for kind in kinds {
        let newer = kind.at_version(&state.work_version);
        let what = "the older version to be the stored one";
        wait::until(context.options.timeout, what, async || {
            if ignore_not_found(admin.list_metadata(&newer, |_| false).await)?.is_some() {
                let version = newer.version.clone();
                return Err(NotReadyError::StillServed { version }.into());
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn restore_crd(api: &Api, older: &Value) -> Result<(), Error> {
    api.edit(&crd::url(name(older)), |crd| copy_definition(older, crd))
        .await?;

    // Where the first CRD API is still served, it can restore `preserveUnknownFields` exactly.
    if preserves_unknown_fields(older) && api.get(V1BETA1).await?.is_some() {
        let url = format!(
            "{V1BETA1}/customresourcedefinitions/{}",
            escaped(name(older))
        );
        api.edit(&url, |crd| {
            crd["spec"]["preserveUnknownFields"] = json!(true);
            crd["spec"]["validation"] = older["spec"]["versions"][0]["schema"].clone();
        })
        .await?;
    }
    Ok(())
}

/// Gives a live CRD the spec, the labels and the annotations of the older one. The record of
/// standing aside stays, for as long as the webhooks do.
fn copy_definition(older: &Value, live: &mut Value) {
    let needs_open_schema = preserves_unknown_fields(older) && !preserves_unknown_fields(live);
    live["spec"] = older["spec"].clone();
    live["metadata"]["labels"] = older["metadata"]["labels"].clone();
    let choice = live["metadata"]["annotations"][STANDS_ASIDE_ANNOTATION].clone();
    live["metadata"]["annotations"] = older["metadata"]["annotations"].clone();
    if choice.is_string() {
        live["metadata"]["annotations"][STANDS_ASIDE_ANNOTATION] = choice;
    }

    // The v1 API cannot turn `preserveUnknownFields` back on, but this schema means the same.
    if needs_open_schema {
        live["spec"]["preserveUnknownFields"] = json!(false);
        if let Some(versions) = live["spec"]["versions"].as_array_mut() {
            for version in versions {
                version["schema"] = crd::open_schema();
            }
        }
    }
}

fn preserves_unknown_fields(crd: &Value) -> bool {
    crd["spec"]["preserveUnknownFields"] == true
}
