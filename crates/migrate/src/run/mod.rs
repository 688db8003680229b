//! Runs a migration from its first step, or from wherever it stands, to its end.
//!
//! Every run starts and ends alike. The middle depends on the source, and each sort of source has a
//! file of its own.

mod adopt;
mod cut_over;
mod from_backup;
mod from_server;
mod in_place;
mod late_writes;
mod old_watches;
mod source_watch;
mod start;
mod steps;

use crate::{
    context::Context, crd_form::CrdForm, destination::Destination, error::Error, migrator_role,
    source::Origin, state::Phase, status::Status,
};
use slipway_apply::is_crd;
use steps::Run;

/// Begins or resumes a migration. The caller must hold the Lease.
pub(crate) async fn run(context: &Context, destination: &Destination) -> Result<Status, Error> {
    let state = match context.store.load().await? {
        Some(state) if state.phase == Phase::Done => {
            start::check_finished(context, destination, &state).await?;
            return Ok(Status::new(&context.group, Some(&state)));
        }
        Some(state) => start::resume(context, destination, state).await?,
        None => match start::begin(context, destination).await? {
            Some(state) => state,
            None => return Ok(Status::new(&context.group, None)),
        },
    };

    let mut run = Run::new(context, destination, state).await?;
    prepare(&mut run).await?;
    // These futures are large, so they are kept on the heap.
    match run.state.source.origin.clone() {
        Origin::Aggregated { .. } => Box::pin(from_server::migrate(&mut run)).await?,
        Origin::Crds { .. } => Box::pin(in_place::upgrade(&mut run)).await?,
        Origin::Backup { taken } => Box::pin(from_backup::restore(&mut run, &taken)).await?,
    }
    finish(&mut run).await?;

    Ok(Status::new(&context.group, Some(&run.state)))
}

/// Stops the old controllers, and gives the migrator its rights.
async fn prepare(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    context
        .scaler
        .scale_down(&context.options.scale_down, &mut run.state, &context.store)
        .await?;
    migrator_role::grant(&context.admin, &context.group, &run.state.crds).await
}

/// Opens the CRDs to writers, and lets the new controllers start.
async fn finish(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    context.progress("Resuming the controllers");

    // The lock goes first, or it would refuse the controllers' first writes.
    run.unlock().await?;
    run.install(CrdForm::Final, is_crd).await?;
    old_watches::end(run).await?;
    migrator_role::revoke(&context.admin, &context.group).await?;
    run.save(Phase::Done).await
}
