//! Gives the group back to its aggregated server.

use super::{adopted, copies};
use crate::{
    api_service::ApiServiceSwitch,
    context::Context,
    crd,
    destination::Destination,
    error::Error,
    migrator_role,
    names::MIGRATION_ANNOTATION,
    objects::Objects,
    owners::OwnerActions,
    state::{Phase, State},
    storage_keys::{self, Keys},
};
use serde_json::json;
use tokio::time::sleep;

/// `destination` is the operator that the migration installed, if any.
pub(super) async fn return_to_server(
    context: &Context,
    state: &mut State,
    destination: Option<&Destination>,
) -> Result<(), Error> {
    let switch = ApiServiceSwitch::new(&context.admin, &state.source, context.options.timeout);
    if state.adopts_in_place() {
        adopted::hand_back(context, state, destination).await?;
    }
    let in_crds = lock_and_read(context, state, &switch).await?;

    // Objects that were adopted in place stay, and so do their dependents' references.
    let copies =
        in_crds.filtered(|key, _| !state.adopts_in_place() || !state.source.has_kind(&key.kind));
    if !state.through_etcd {
        context.dependents.park_all(&copies).await?;
    } else if state.rolled_back_from != Some(Phase::Copying) {
        let recorded = context.inventory.load().await?;
        context
            .dependents
            .park_all(&recorded.unknown_to_source(&copies))
            .await?;
    }

    context.progress("Routing back to the old server");
    switch.route_to_old_server().await?;
    if state.adopts_in_place() {
        // Both servers show the same objects, so nothing tells when each API server has the route.
        sleep(context.settling_time()).await;
    }
    let originals = match switch.wait_for_old_server(state, &copies).await {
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
        for key in in_crds
            .packed()
            .keys()
            .filter(|key| !originals.packed().contains_key(key))
        {
            context.progress(&format!(
                "warning: the old server does not show {key}; it is in the backup"
            ));
        }
    }

    context.progress("Giving dependents their old owners");
    let actions = OwnerActions::to_originals(&context.group, &state.source, &in_crds, &originals);
    context.dependents.update_all(&actions).await
}

/// Locks the CRDs, and returns the objects in them. Before the cut-over it returns none if the CRDs
/// may lie over the old server's own objects, which they may be unable to read.
async fn lock_and_read(
    context: &Context,
    state: &State,
    switch: &ApiServiceSwitch<'_>,
) -> Result<Objects, Error> {
    if state.rolled_back_from == Some(Phase::Copying) {
        switch.route_to_old_server().await?;
        let keys = storage_keys::compare(&context.admin, state, context.options.timeout).await?;
        if keys != Keys::Separate {
            return Ok(Objects::default());
        }
    }
    copies::lock_and_back_up(context, state).await
}

/// Lets the CRDs serve again, since the old server cannot.
async fn abort_rollback(
    context: &Context,
    state: &mut State,
    switch: &ApiServiceSwitch<'_>,
) -> Result<(), Error> {
    context.route_back_to_crds(switch).await?;
    context.reattacher().reattach_outside(state).await?;

    // CRDs that are not in their final form must be applied again. That takes the destination as
    // the run was given it, which a rollback does not have.
    let crds_are_final = state.rolled_back_from == Some(Phase::Done)
        && !state.uses_staging_version()
        && !state.adopts_in_place();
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
