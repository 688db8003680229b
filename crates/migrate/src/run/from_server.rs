//! Migrates from an aggregated server: copies its objects beside it, and then takes its place.
//!
//! If the objects turn out to be under the CRDs' etcd keys already, it hands over to [`adopt`].

use super::{adopt, source_watch::SourceWatch, steps::Run};
use crate::{
    api_service::{ApiServiceSwitch, Backend},
    crd_form::{CrdForm, has_negative_replicas},
    error::{CutOverError, DeclinedError, Error, SourceError},
    objects::Objects,
    owners::{OwnerAction, OwnerActions},
    state::Phase,
    storage_keys::{self, Keys},
    unserved_crds, wait,
};
use slipway_apply::is_crd;
use std::time::Duration;
use tokio::time::Instant;

/// How often the cut-over is tried if the watch on the old server keeps ending.
const CUT_OVER_ATTEMPTS: usize = 3;

pub(super) async fn migrate(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    let switch = ApiServiceSwitch::new(&context.admin, &run.state.source, context.options.timeout);

    if run.state.phase == Phase::CuttingOver && !run.state.adopts_in_place() {
        context.progress(
            "The cut-over was interrupted, so the old server answers again until it is repeated",
        );
        revert_cut_over(run, &switch).await?;
    }

    let mut copies = Objects::default();
    if run.state.phase == Phase::Finishing {
        resume_after_cut_over(run, &switch).await?;
    } else if run.state.phase == Phase::Copying {
        switch.route_to_old_server().await?;
        let source = context.admin.objects(&run.state.source.kinds).await?;
        run.state.defers_scale |= has_negative_replicas(&source);
        run.install_locked(CrdForm::Hidden).await?;

        if can_adopt(run).await? {
            drop(source);
            adopt::verify_and_confirm(run).await?;
        } else {
            copies = copy_and_confirm(run, source).await?;
            cut_over_or_revert(run, &switch, &mut copies).await?;
        }
    }

    if run.state.adopts_in_place() {
        if run.state.phase == Phase::CuttingOver {
            adopt::cut_over(run, &switch).await?;
        }
        return Ok(());
    }
    context.progress("Giving dependents their new owners");
    context.reattacher().reattach(&run.state, copies).await
}

/// Whether the objects are adopted in place. It fails if they can be neither adopted nor copied.
async fn can_adopt(run: &Run<'_>) -> Result<bool, Error> {
    let context = run.context;
    let state = &run.state;
    let reason = match storage_keys::compare(&context.admin, state, context.options.timeout).await?
    {
        Keys::Separate => return Ok(false),
        Keys::Shared if state.uses_staging_version() && !state.has_operator => return Ok(true),
        // The old server could not take back another version, or an operator's finalizers.
        Keys::Shared => format!(
            "it does, and only plain CRDs that store {}, such as those from `migrate crds`, \
                 can adopt them",
            state.source.version
        ),
        Keys::Doubtful(reason) => reason,
    };
    // A kind that cannot be listed would hold up the garbage collector and namespace deletion.
    unserved_crds::switch_off(&context.admin, state).await?;
    Err(SourceError::SharedKeys { reason }.into())
}

/// Makes the copies while the old server still serves, and asks whether to cut over.
async fn copy_and_confirm(run: &Run<'_>, source: Objects) -> Result<Objects, Error> {
    let context = run.context;
    let copies = run.copy(&source).await?;
    drop(source);

    let question = format!(
        "All {} objects are copied and verified. Cut {} over to the CRDs?",
        copies.len(),
        context.group
    );
    run.confirm(question, DeclinedError::CutOver).await?;

    // The answer may have taken long. Readers are about to depend on the manager, so check again
    // that it answers.
    run.lock_copies_for_migrator().await?;
    Ok(copies)
}

async fn resume_after_cut_over(run: &Run<'_>, switch: &ApiServiceSwitch<'_>) -> Result<(), Error> {
    // If somebody has routed back to the old server, going on would lose the writes that it has
    // taken since, and give dependents owners that it does not have.
    switch
        .check_route(Backend::Crds)
        .await
        .map_err(|error| CutOverError::Rerouted {
            cause: Box::new(error),
        })?;

    // An earlier run may already have removed the staging version and the migration annotation.
    // The migrator's remaining writes need both.
    run.install(CrdForm::Served, is_crd).await
}

/// Cuts over and commits. If the cut-over fails, the old server answers again.
async fn cut_over_or_revert(
    run: &mut Run<'_>,
    switch: &ApiServiceSwitch<'_>,
    copies: &mut Objects,
) -> Result<(), Error> {
    let mut attempt = 1;
    loop {
        run.save(Phase::CuttingOver).await?;
        let error = match cut_over(run, switch, copies).await {
            // A commit that seems to fail may have been stored, so it is never reverted.
            Ok(()) => return run.commit(copies).await,
            Err(error) => error,
        };

        run.context
            .progress(&format!("Going back to the old server, because {error}"));
        revert_cut_over(run, switch).await?;
        if !matches!(error, Error::Watch(_)) || attempt == CUT_OVER_ATTEMPTS {
            return Err(error);
        }
        attempt += 1;
    }
}

/// Switches the APIService to the CRDs, without missing a write to the old server.
///
/// The copies are locked throughout. So until the commit, going back loses nothing.
async fn cut_over(
    run: &Run<'_>,
    switch: &ApiServiceSwitch<'_>,
    copies: &mut Objects,
) -> Result<(), Error> {
    let context = run.context;
    let quiet_period = context.options.quiet_period;

    run.install(CrdForm::Served, is_crd).await?;
    let mut source = SourceWatch::start(&context.admin, &run.state.source.kinds).await?;
    let watched_since = Instant::now();
    // The API server builds a changed CRD's caches on the first request, which delays that request.
    // It should be ours, and not a client's.
    wait::until_served(
        &context.admin,
        context.options.timeout,
        &run.state.work_kinds(),
    )
    .await?;

    context.progress(&format!(
        "Waiting for {quiet_period:?} without a write to the source"
    ));
    run.sync(source.objects(), copies).await?;
    sync_until_quiet(run, &mut source, copies, watched_since).await?;

    park_dependents(run, source.objects()).await?;
    if source.receive_writes(Duration::ZERO).await? {
        run.sync(source.objects(), copies).await?;
        sync_until_quiet(run, &mut source, copies, Instant::now()).await?;
    }

    switch.route_to_crds().await?;
    context.progress(&format!(
        "The CRDs answer. Waiting {quiet_period:?} for writes that were already on their way"
    ));
    verify_after_switch(run, &mut source, copies).await?;
    context.inventory.record(copies).await
}

async fn park_dependents(run: &Run<'_>, owners: &Objects) -> Result<(), Error> {
    let context = run.context;
    let dependents = context.dependents.find_all().await?;
    context.progress(&format!(
        "Cutting over, with {} dependents outside the group",
        dependents.len()
    ));
    let actions = OwnerActions::for_all(&context.group, owners, OwnerAction::Park);
    context
        .dependents
        .update(&context.admin, &dependents, &actions)
        .await
}

/// Copies the writes that reached the old server late, and verifies at the source's version.
async fn verify_after_switch(
    run: &Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Objects,
) -> Result<(), Error> {
    run.context
        .progress("Verifying again, as clients now see it");
    let version = &run.state.source.version;

    // Verifying takes about as long as the quiet period, so it is tried during that. The result
    // counts only if no late write follows.
    let switched_at = Instant::now();
    let first_try = run.copier().verify(source.objects(), copies, version).await;
    let had_late_writes = sync_until_quiet(run, source, copies, switched_at).await?;
    if had_late_writes || first_try.is_err() {
        run.copier()
            .verify(source.objects(), copies, version)
            .await?;
    }

    // A write even now means that one of the API servers still routes to the old server.
    if source.receive_writes(Duration::ZERO).await? {
        return Err(not_quiet(source, Vec::new()));
    }
    Ok(())
}

/// Copies the source's writes until there has been none for the quiet period. Returns whether there
/// were any.
///
/// The time since `watched_since` counts towards the quiet period if it saw no write.
async fn sync_until_quiet(
    run: &Run<'_>,
    source: &mut SourceWatch,
    copies: &mut Objects,
    watched_since: Instant,
) -> Result<bool, Error> {
    let options = &run.context.options;
    let started = Instant::now();
    let remaining = options.quiet_period.saturating_sub(watched_since.elapsed());

    let mut max_wait = remaining.max(options.quiet_period / 5);
    let mut had_writes = false;
    while source.receive_writes(max_wait).await? {
        had_writes = true;
        max_wait = options.quiet_period;
        if started.elapsed() > options.timeout {
            let detection = run
                .context
                .planner(run.destination)
                .detect_old_controllers(&run.state.source)
                .await;
            return Err(not_quiet(source, detection.evidence));
        }
        run.sync(source.objects(), copies).await?;
    }
    Ok(had_writes)
}

fn not_quiet(source: &SourceWatch, old_controllers: Vec<String>) -> Error {
    Error::CutOver(CutOverError::NotQuiet {
        writes: source.describe_writes(),
        field_managers: source.field_managers(),
        old_controllers,
    })
}

/// Lets the old server answer again, from any point in a cut-over, and returns to `Copying`.
async fn revert_cut_over(run: &mut Run<'_>, switch: &ApiServiceSwitch<'_>) -> Result<(), Error> {
    let context = run.context;
    let source = &run.state.source;

    let copies = context.admin.objects(&run.state.work_kinds()).await?;
    context.dependents.park_all(&copies).await?;

    switch.route_to_old_server().await?;
    let originals = switch.wait_for_old_server(&source.kinds, &copies).await?;
    let actions = OwnerActions::to_originals(&context.group, &source.version, &copies, &originals);
    context.dependents.update_all(&actions).await?;

    run.install(CrdForm::Hidden, is_crd).await?;
    run.save(Phase::Copying).await
}
