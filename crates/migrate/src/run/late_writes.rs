//! Replays the writes that the old server finishes after the switch.
//!
//! No webhook can lock an aggregated server, and a request that reached it before the switch may
//! take until its request timeout. Clients write to the CRDs meanwhile.

use super::{source_watch::SourceWatch, steps::Run};
use crate::{
    api_service::Backend,
    copy::{Conflicts, Copies},
    error::{CutOverError, Error},
    state::Phase,
    wait,
};
use std::time::Duration;
use tokio::time::Instant;

/// How often the watch may be opened again before the run gives up.
const MAX_RECONNECTS: usize = 3;
/// Readers get errors while a dead server is waited for, so this is short.
const OLD_SERVER_TIMEOUT: Duration = Duration::from_secs(15);
/// Each save adds a ConfigMap to the inventory, so saves are spaced out.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Replays late writes for the quiet period, and records those that conflict.
///
/// `watched` is the watch that was open during the switch, with the copies. A resumed run has none.
pub(super) async fn replay(
    run: &mut Run<'_>,
    watched: Option<(SourceWatch, Copies)>,
) -> Result<(), Error> {
    let context = run.context;
    let mut conflicts = Conflicts::default();
    let (mut source, mut copies) = match watched {
        Some(watched) => watched,
        None if context.options.quiet_period.is_zero() => return give_up(run).await,
        None => {
            let mut copies = context.inventory.load().await?;
            let source = reconnect(run, &mut copies, &mut conflicts).await?;
            (source, copies)
        }
    };

    let mut reconnects = 0;
    while let Err(error) = watch(run, &mut source, &mut copies, &mut conflicts).await {
        if !matches!(error, Error::Watch(_)) || reconnects == MAX_RECONNECTS {
            return Err(error);
        }
        context.progress(&format!("warning: {error}"));
        // The old server may be gone for good, and with it what it has of the conflicts.
        run.report_conflicts(conflicts.reasons(), source.objects())
            .await?;
        reconnects += 1;
        source.clear();
        source = reconnect(run, &mut copies, &mut conflicts).await?;
    }

    run.state.awaits_late_writes = false;
    run.report_conflicts(conflicts.reasons(), source.objects())
        .await
}

/// Gives dependents their new owners, and replays writes until the quiet period is over.
async fn watch(
    run: &Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Copies,
    conflicts: &mut Conflicts,
) -> Result<(), Error> {
    let context = run.context;
    let period = context.options.quiet_period;
    context.progress(&format!(
        "The CRDs take writes. Watching the old server for {period:?}, for writes that were \
         already on their way"
    ));
    let reattach = async {
        if !run.state.keeps_identity() {
            context.progress("Giving dependents their new owners");
            context.reattacher().reattach_outside(&run.state).await?;
        }
        Ok(())
    };
    let (replayed, reattached) =
        tokio::join!(replay_for(run, period, source, copies, conflicts), reattach);
    replayed.and(reattached)
}

async fn replay_for(
    run: &Run<'_>,
    period: Duration,
    source: &mut SourceWatch,
    copies: &mut Copies,
    conflicts: &mut Conflicts,
) -> Result<(), Error> {
    let context = run.context;
    let started = Instant::now();
    let mut saved_at = started;
    let mut replayed = 0;
    loop {
        let remaining = period.saturating_sub(started.elapsed());
        // A server that shuts down finishes its writes, and then ends the watch.
        let received = source.receive_writes(remaining.min(SAVE_INTERVAL)).await;
        replayed += run
            .copier()
            .replay(source.objects(), copies, conflicts)
            .await?;

        if remaining.is_zero() || received.is_err() || saved_at.elapsed() >= SAVE_INTERVAL {
            context.inventory.update(copies).await?;
            saved_at = Instant::now();
        }
        received?;

        let total = period.as_secs() as usize;
        let done = total.saturating_sub(remaining.as_secs() as usize);
        context.console.advance("Watching", done, total);
        if remaining.is_zero() {
            context.progress(&format!("Replayed {replayed} late writes"));
            return Ok(());
        }
    }
}

/// Opens a new watch on the old server, and replays what it has taken since the last one.
///
/// That server can be reached only through its APIServices, so it answers every client meanwhile.
/// Their writes are then late ones like any other.
async fn reconnect(
    run: &Run<'_>,
    copies: &mut Copies,
    conflicts: &mut Conflicts,
) -> Result<SourceWatch, Error> {
    let context = run.context;
    let state = &run.state;
    context
        .progress("The old server answers for a moment, to show the writes that nobody has seen");
    run.lock_copies_for_migrator().await?;
    let in_crds = context.admin.objects(&state.work_kinds()).await?;
    let unknown = copies.unknown_to_source(&in_crds);
    run.park_dependents_of(&unknown, &in_crds).await?;

    let switch = run.switch();
    let open = async || {
        switch.route_to_old_server().await?;
        switch.check_route(Backend::OldServer).await?;
        let source = run.watch_source().await?;
        switch
            .check_old_server(state, source.objects(), &in_crds)
            .await?;
        Ok(source)
    };
    let timeout = context.options.timeout.min(OLD_SERVER_TIMEOUT);
    let opened = wait::until(timeout, "the old server to answer", open).await;

    // A server that restarts with its etcd in its Pod comes back empty. Those are no deletions.
    let opened = opened.and_then(|source| {
        if copies.has_lost_most_originals(source.objects()) {
            return Err(CutOverError::SourceEmptied.into());
        }
        Ok(source)
    });

    // Whatever came of that, clients must get the CRDs back, unlocked.
    context.route_back_to_crds(&switch).await?;
    let mut replayed = context.reattacher().reattach_inside(state).await;
    if let (Ok(()), Ok(source)) = (&replayed, &opened) {
        let copier = run.copier();
        replayed = copier
            .replay(source.objects(), copies, conflicts)
            .await
            .map(drop);
    }
    run.unlock().await?;
    replayed?;
    context.reattacher().reattach_outside(state).await?;

    opened.map_err(|error| {
        let cause = Box::new(error);
        CutOverError::LateWritesUnknown { cause }.into()
    })
}

/// Goes on without the old server, as the admin asked.
async fn give_up(run: &mut Run<'_>) -> Result<(), Error> {
    let line = "warning: the old server was not asked for writes that it finished after the switch";
    run.context.progress(line);
    run.context.route_back_to_crds(&run.switch()).await?;
    run.unlock().await?;
    run.state.awaits_late_writes = false;
    run.save(Phase::Finishing).await
}
