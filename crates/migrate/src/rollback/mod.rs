//! Undoes a migration, from whichever step it has reached.
//!
//! The order matters. Deleting a copy would delete its dependents too, and its finalizers would
//! destroy what it stands for. So dependents are detached and finalizers removed before any CRD is
//! deleted.

mod adopted;
mod copies;
mod losses;
mod to_crds;
mod to_server;
mod uninstall;

use crate::{
    context::Context,
    crd,
    destination::Destination,
    error::{Error, PreconditionError},
    migrator_role,
    names::MIGRATION_ANNOTATION,
    owners::{OwnerAction, OwnerActions},
    source::Origin,
    state::{Phase, State},
    storage_keys::{self, Keys},
};
use serde_json::json;

/// Returns false if there was no migration to undo. The caller must hold the Lease.
pub(crate) async fn roll_back(
    context: &Context,
    destination: Option<&Destination>,
) -> Result<bool, Error> {
    let Some(mut state) = context.store.load().await? else {
        return Ok(false);
    };
    let destination = installed_operator(&context.group, &state, destination)?;

    if state.phase != Phase::RollingBack {
        losses::confirm(context, &state).await?;
        state.rolled_back_from = Some(state.phase);
        context.store.save(&mut state, Phase::RollingBack).await?;
    }
    migrator_role::grant(&context.admin, &context.group, &state.crds).await?;

    if state.rolled_back_from.is_some() {
        // This future is large, so it is kept on the heap.
        Box::pin(restore_source(context, &mut state, destination)).await?;

        // From here on the copies are taken apart, and can never serve again.
        state.rolled_back_from = None;
        context.store.save(&mut state, Phase::RollingBack).await?;
    }

    // This looks again, whatever the run found, since a kind that was empty may show its keys by
    // now. It is recorded, because deleting the CRDs takes the evidence away.
    if state.source.is_aggregated() && state.keeps_crds().is_none() {
        let keys = storage_keys::compare(&context.admin, &state, context.options.timeout).await?;
        state.set_keeps_crds(keys != Keys::Separate);
        context.store.save(&mut state, Phase::RollingBack).await?;
    }

    let operator = destination.and_then(Destination::as_operator);
    uninstall::uninstall(context, &state, operator).await?;
    context.scaler.scale_up(&state.scaled_down).await?;
    context.inventory.delete().await?;
    context.store.delete().await?;
    Ok(true)
}

/// The destination if the migration installed an operator, and `None` if it installed plain CRDs.
fn installed_operator<'a>(
    group: &str,
    state: &State,
    given: Option<&'a Destination>,
) -> Result<Option<&'a Destination>, PreconditionError> {
    if !state.has_operator {
        return Ok(None);
    }
    match given {
        Some(destination) if destination.has_operator() && destination.group() == group => {
            Ok(Some(destination))
        }
        _ => Err(PreconditionError::OperatorNeeded),
    }
}

/// Makes the source serve again, and leaves no dependent with a reference to a copy.
async fn restore_source(
    context: &Context,
    state: &mut State,
    destination: Option<&Destination>,
) -> Result<(), Error> {
    // The annotation pauses the controllers. It also lets the migrator's writes skip admission, so
    // it must come before any of them.
    context.progress("Pausing the controllers");
    crd::edit_all(&context.admin, &state.crds, |crd| {
        crd["metadata"]["annotations"][MIGRATION_ANNOTATION] = json!("rolling back");
    })
    .await?;

    match (state.source.origin.clone(), destination) {
        (Origin::Crds { .. }, Some(destination)) => {
            to_crds::downgrade(context, state, destination).await
        }
        (Origin::Aggregated { .. }, _) => {
            to_server::return_to_server(context, state, destination).await
        }
        // After a restore there is no source to go back to, so dependents are left with no owner.
        _ => {
            let copies = copies::lock_and_back_up(context, state).await?;
            let actions = OwnerActions::for_all(&context.group, &copies, OwnerAction::Remove);
            context.dependents.update_all(&actions).await
        }
    }
}
