//! Switches the APIServices from the old server to the copies, while clients keep writing.
//!
//! The copies are locked throughout. So until the commit, going back loses nothing.

use super::{source_watch::SourceWatch, steps::Run};
use crate::{
    api::CONCURRENCY,
    copy::Copies,
    crd_watches,
    error::{CutOverError, Error},
    object::{is_crd_name, owner_references, text},
    owners::{OwnerAction, OwnerActions},
    state::Phase,
};
use std::{sync::OnceLock, time::Duration};
use tokio::time::Instant;

/// How often the cut-over is tried if the watch on the old server keeps ending.
const ATTEMPTS: usize = 3;
/// The copies have caught up once a round of copying takes no longer than this.
const CAUGHT_UP: Duration = Duration::from_millis(250);
/// After the switch, the old server is taken to be done once it has been silent for this long.
const SILENCE: Duration = Duration::from_millis(150);
/// How long writers are kept waiting for that. Any later write is replayed after the unlock.
const MAX_DRAIN: Duration = Duration::from_millis(500);

/// Cuts over and commits. If the cut-over fails, the old server answers again.
pub(super) async fn switch_and_commit(
    run: &mut Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Copies,
) -> Result<(), Error> {
    let mut attempt = 1;
    loop {
        run.save(Phase::CuttingOver).await?;
        let error = match switch(run, source, copies).await {
            // A commit that seems to fail may have been stored, so it is never reverted.
            Ok(()) => {
                run.state.awaits_late_writes = true;
                return run.commit(source.objects()).await;
            }
            Err(error) => error,
        };

        run.context
            .progress(&format!("Going back to the old server, because {error}"));
        revert(run).await?;
        if !matches!(error, Error::Watch(_)) || attempt == ATTEMPTS {
            return Err(error);
        }
        attempt += 1;
        run.serve_copies().await?;
        *copies = run.list_copies().await?;
        source.clear();
        *source = run.watch_source().await?;
        run.copy(source.objects(), copies).await?;
    }
}

async fn switch(run: &Run<'_>, source: &mut SourceWatch, copies: &mut Copies) -> Result<(), Error> {
    let context = run.context;
    context.progress("Catching up with the source");
    catch_up(run, source, copies).await?;
    context.inventory.replace(copies).await?;
    if !run.state.keeps_identity() {
        park_dependents(run, source).await?;
    }
    catch_up(run, source, copies).await?;

    context.progress("Cutting over");
    // Copying goes on during the switch, since clients expect to find what they have just written.
    let switched_at = OnceLock::new();
    let route = async {
        let routed = run.switch().route_to_crds().await;
        switched_at.get_or_init(Instant::now);
        routed.map(|()| context.progress("The CRDs answer"))
    };
    let (routed, drained) = tokio::join!(route, drain(run, source, copies, &switched_at));
    routed.and(drained)?;

    context.progress("Verifying again, as clients now see it");
    let timeout = context.options.timeout;
    run.copier()
        .verify_sample(source.objects(), copies, timeout)
        .await?;
    context.inventory.update(copies).await
}

/// Copies the source's writes until the switch is over, and the old server has gone silent.
async fn drain(
    run: &Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Copies,
    switched_at: &OnceLock<Instant>,
) -> Result<(), Error> {
    loop {
        let had_writes = source.receive_writes(SILENCE).await?;
        run.copier().sync(source.objects(), copies).await?;
        let limit = if had_writes { MAX_DRAIN } else { SILENCE };
        if switched_at
            .get()
            .is_some_and(|time| time.elapsed() >= limit)
        {
            return Ok(());
        }
    }
}

/// Copies the source's writes until few are left. Each round takes those of the round before.
async fn catch_up(
    run: &Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Copies,
) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let round_started = Instant::now();
        source.receive_writes(Duration::ZERO).await?;
        let backlog = run.copier().sync(source.objects(), copies).await?;
        if backlog <= CONCURRENCY || round_started.elapsed() <= CAUGHT_UP {
            return Ok(());
        }
        if started.elapsed() > run.context.options.timeout {
            return Err(CutOverError::CannotCatchUp { backlog }.into());
        }
    }
}

async fn park_dependents(run: &Run<'_>, source: &mut SourceWatch) -> Result<(), Error> {
    let context = run.context;
    let dependents = context.dependents.find_all().await?;
    let count = dependents.len();
    context.progress(&format!("Detaching {count} dependents outside the group"));

    // Each of their owners was created before the search, so the watch has it by now.
    source.receive_writes(Duration::ZERO).await?;
    let mut actions = OwnerActions::for_all(&context.group, source.objects(), OwnerAction::Park);
    // An owner that is left behind for its name gets no copy, and its dependents must outlive it.
    for dependent in &dependents {
        for reference in owner_references(&dependent.object) {
            if !is_crd_name(text(&reference["name"])) {
                actions.insert(text(&reference["uid"]), OwnerAction::Park);
            }
        }
    }
    context
        .dependents
        .update(&context.admin, &dependents, &actions)
        .await
}

/// Lets the old server answer again, from any point in a cut-over, and returns to `Copying`.
pub(super) async fn revert(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    let state = &run.state;
    let copies = context.admin.objects(&state.work_kinds()).await?;
    if !state.keeps_identity() && state.uses_staging_version() {
        run.park_dependents_of(&copies, &copies).await?;
    } else if !state.keeps_identity() {
        // No reference to these copies will name the source's version, so theirs can stay. Writing
        // them would need the manager, which may be why the cut-over failed.
        context.dependents.park_all(&copies).await?;
    }

    let switch = run.switch();
    switch.route_to_old_server().await?;
    let originals = switch.wait_for_old_server(state, &copies).await?;
    if !state.keeps_identity() {
        let actions =
            OwnerActions::to_originals(&context.group, &state.source, &copies, &originals);
        context.dependents.update_all(&actions).await?;
    }
    let timeout = context.options.timeout;
    crd_watches::end(&context.admin, state, &state.work_kinds(), timeout).await?;
    run.save(Phase::Copying).await
}
