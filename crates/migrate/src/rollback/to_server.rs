//! Gives the group back to its aggregated server.

use super::copies;
use crate::{
    api_service::ApiServiceSwitch,
    context::Context,
    crd,
    error::Error,
    migrator_role,
    names::MIGRATION_ANNOTATION,
    objects::Objects,
    owners::OwnerActions,
    state::{Phase, State},
    storage_keys::{self, Keys},
};
use serde_json::{Value, json};
use tokio::time::sleep;

/// `api_service` is the old server's, as it was before the migration.
pub(super) async fn return_to_server(
    context: &Context,
    state: &mut State,
    api_service: &Value,
) -> Result<(), Error> {
    let switch = ApiServiceSwitch::new(&context.admin, api_service, context.options.timeout);
    let copies = find_copies(context, state).await?;
    context.dependents.park_all(&copies).await?;

    context.progress("Routing back to the old server");
    switch.route_to_old_server().await?;
    let originals = match switch
        .wait_for_old_server(&state.source.kinds, &copies)
        .await
    {
        Ok(originals) => originals,
        Err(error) => {
            if matches!(state.rolled_back_from, Some(Phase::Finishing | Phase::Done)) {
                context.progress("The old server does not answer, so the CRDs go on serving");
                abort_rollback(context, state, &switch).await?;
            }
            return Err(error);
        }
    };

    if state.adopts_in_place() {
        // Both servers show the same objects, so nothing tells when each API server has the new
        // route. The CRDs must go on serving until then.
        sleep(context.options.quiet_period).await;
        return Ok(());
    }

    context.progress("Giving dependents their old owners");
    let version = &state.source.version;
    let actions = OwnerActions::to_originals(&context.group, version, &copies, &originals);
    context.dependents.update_all(&actions).await
}

/// Locks the CRDs, and returns the copies in them. There are none if the CRDs may lie over the old
/// server's own objects.
async fn find_copies(context: &Context, state: &State) -> Result<Objects, Error> {
    // A run that got further has proved its keys separate, or has recorded that they are not.
    if state.rolled_back_from == Some(Phase::Copying)
        && storage_keys::compare(&context.admin, state, context.options.timeout).await?
            != Keys::Separate
    {
        return Ok(Objects::default());
    }
    let objects = copies::lock_and_back_up(context, state).await?;
    if state.adopts_in_place() {
        return Ok(Objects::default());
    }
    Ok(objects)
}

/// Lets the CRDs serve again, since the old server cannot.
async fn abort_rollback(
    context: &Context,
    state: &mut State,
    switch: &ApiServiceSwitch<'_>,
) -> Result<(), Error> {
    switch.route_to_crds().await?;
    if !state.adopts_in_place() {
        context
            .reattacher()
            .reattach(state, Objects::default())
            .await?;
    }

    // CRDs that are not in their final form must be applied again. That takes the destination as
    // the run was given it, which a rollback does not have.
    let crds_are_final =
        state.rolled_back_from == Some(Phase::Done) && !state.uses_staging_version();
    if !crds_are_final {
        context.progress("Run the migration again to unlock them");
        return context.store.save(state, Phase::Finishing).await;
    }

    context.lock.unlock().await?;
    let release = json!({"metadata": {"annotations": {MIGRATION_ANNOTATION: null}}});
    crd::edit_all(&context.admin, &state.crds, |crd| {
        json_patch::merge(crd, &release)
    })
    .await?;
    migrator_role::revoke(&context.admin, &context.group).await?;
    context.store.save(state, Phase::Done).await
}
