//! Tells the admin what a rollback would lose, and asks whether to go on.

use super::copies::added_objects;
use crate::{
    console,
    context::Context,
    error::{DeclinedError, Error, PreconditionError},
    object::{Key, text},
    state::{Phase, State},
};

/// Fails unless the admin agrees. It does not ask if the CRDs have never taken a client's write.
pub(super) async fn confirm(context: &Context, state: &State) -> Result<(), Error> {
    if state.source.is_overwritten() {
        return Err(PreconditionError::CrdsOverwritten.into());
    }
    let is_uncommitted = matches!(state.phase, Phase::Copying | Phase::CuttingOver);
    if is_uncommitted && !state.source.is_in_place() {
        return Ok(());
    }

    let losses = find_losses(context, state).await?;
    if losses.is_empty() && state.phase == Phase::Copying {
        return Ok(());
    }

    if losses.is_empty() {
        context.progress("No change since the cut-over would be lost.");
    } else {
        context.progress("These changes would be lost:");
    }
    for loss in losses {
        context.progress(&format!("  {loss}"));
    }

    let question = format!(
        "Undo the migration of {} from {}?",
        context.group, state.source
    );
    Ok(console::confirm(&context.console, question, DeclinedError::Rollback).await?)
}

async fn find_losses(context: &Context, state: &State) -> Result<Vec<String>, Error> {
    let added = added_objects(&context.admin, state, &state.work_version).await?;
    if !state.source.is_in_place() && !state.adopts_in_place() {
        return context.inventory.changes(&added).await;
    }

    // The source gets its own kinds back as they are now, so only objects of added kinds are lost.
    let losses = added
        .values()
        .filter(|object| !state.source.has_kind(text(&object["kind"])))
        .map(|object| {
            format!(
                "{} was created, and its kind will be gone",
                Key::of(&object)
            )
        })
        .collect();
    Ok(losses)
}
