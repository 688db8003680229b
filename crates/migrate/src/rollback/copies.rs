//! Finds the CRDs that a migration added, and the objects in them. A rollback deletes both.

use crate::{
    api::Api,
    context::Context,
    crd,
    crd_form::{CrdForm, set_form},
    error::Error,
    object::{is_terminating, name},
    objects::Objects,
    state::{Phase, State},
    wait,
};
use slipway_apply::Resource;

/// The names of the CRDs that did not exist before the migration, or held nothing.
pub(super) fn added_crds(state: &State) -> Vec<String> {
    let older = state.source.older_crds();
    let mut added = state.crds.clone();
    added.retain(|crd_name| older.iter().all(|crd| name(crd) != crd_name));
    added
}

/// The kinds of the added CRDs that still exist. Each is at `version` if its CRD serves that, and
/// otherwise at its storage version.
pub(super) async fn added_kinds(
    api: &Api,
    state: &State,
    version: &str,
) -> Result<Vec<Resource>, Error> {
    let crds = crd::get_all(api, &added_crds(state)).await?;

    let mut kinds = Vec::new();
    for crd in crds.iter().flatten() {
        if is_terminating(crd) {
            continue;
        }
        let served_version = if crd::serves(crd, version) {
            version
        } else {
            crd::storage_version(crd)
        };
        kinds.push(crd::resource(crd, served_version));
    }
    Ok(kinds)
}

/// Every object of the [`added_kinds`].
pub(super) async fn added_objects(
    api: &Api,
    state: &State,
    version: &str,
) -> Result<Objects, Error> {
    let kinds = added_kinds(api, state, version).await?;
    api.objects(&kinds).await
}

/// Locks the copies and returns them. If they have been in use, it also backs them up.
pub(super) async fn lock_and_back_up(context: &Context, state: &State) -> Result<Objects, Error> {
    context.lock.lock(state).await?;

    // A finished run has removed the staging version, which the rollback reads and writes through.
    if state.uses_staging_version() {
        let form = match state.rolled_back_from {
            Some(Phase::Copying) => CrdForm::Hidden,
            _ => CrdForm::Served,
        };
        crd::edit_all(&context.admin, &state.crds, |crd| {
            set_form(crd, form, state)
        })
        .await?;
    }

    let list = async || added_objects(&context.admin, state, &state.work_version).await;
    let copies = wait::until(context.options.timeout, "the copies", list).await?;

    if matches!(state.rolled_back_from, Some(Phase::Finishing | Phase::Done)) {
        // The backup must not name the staging version, which no later cluster serves. That shows
        // an object as its storage version does.
        let stored_kinds = added_kinds(&context.admin, state, "").await?;
        let mut backed_up = Objects::default();
        for copy in copies.values() {
            if let Some(kind) = stored_kinds.iter().find(|kind| copy["kind"] == kind.kind) {
                backed_up.insert(&kind.with_type_meta(copy));
            }
        }
        context.backups.write(&state.source, &backed_up, &[])?;
    }
    Ok(copies)
}
