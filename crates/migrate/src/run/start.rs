//! Decides whether a run may start, and gives it the state to start from.

use crate::{
    backup,
    context::Context,
    crd_form::has_negative_replicas,
    destination::Destination,
    error::Error,
    plan::Validation,
    risk::Risk,
    state::{Phase, State},
};
use std::path;

/// Plans a new migration, backs it up and records it. Returns `None` if there is nothing to
/// migrate.
///
/// The state is saved only once the backup is on disk, and nothing else is changed here.
pub(super) async fn begin(
    context: &Context,
    destination: &Destination,
) -> Result<Option<State>, Error> {
    let planner = context.planner(destination);
    let Some(mut source) = planner.find_source().await? else {
        return Ok(None);
    };
    context.progress(&format!("Reading {source}"));
    let planned = planner.plan_source(&mut source, Validation::Skip).await?;

    // The plan's first line only names the source again.
    for line in planned.plan.to_string().lines().skip(1) {
        if !line.is_empty() {
            context.progress(line);
        }
    }
    planned.plan.check()?;

    let backup = match &context.options.from_backup {
        Some(path) => path::absolute(path).map_err(|error| backup::io_error(path, error))?,
        None => context
            .backups
            .write(&source, &planned.objects, &planned.dependents)?,
    };

    let work_version = destination.work_version(&source)?;
    let crds = source.crds_to_install(destination.crd_names(), destination.has_operator());
    let mut state = State::new(source, work_version, crds, destination.has_operator());
    state.backup = backup;
    state.through_etcd = context.options.etcd.is_some() && !state.source.is_in_place();
    state.stands_aside = planned.plan.stands_aside;
    state.defers_scale = has_negative_replicas(&planned.objects);
    apply_accepted_risks(context, &mut state);
    context.store.save(&mut state, Phase::Copying).await?;
    Ok(Some(state))
}

fn apply_accepted_risks(context: &Context, state: &mut State) {
    let changes_uids = !state.source.is_in_place() && !state.keeps_identity();
    state.skips_odd_names |= changes_uids && context.options.accepts(Risk::Names);

    // An API that the plan reached may be down by the time that its dependents need new owners.
    let is_accepted = context.options.accepts(Risk::UnavailableApis);
    context
        .dependents
        .require_every_api(changes_uids && !is_accepted);
}

/// Checks that an interrupted migration can go on with this destination and these options.
pub(super) async fn resume(
    context: &Context,
    destination: &Destination,
    mut state: State,
) -> Result<State, Error> {
    let planner = context.planner(destination);
    planner.check_resumable(&state, &context.store).await?;
    apply_accepted_risks(context, &mut state);

    let wanted = destination.crd_names();
    for name in state.source.crds_to_install(wanted, state.has_operator) {
        if !state.crds.contains(&name) {
            state.crds.push(name);
        }
    }
    context.progress(&format!(
        "Resuming at {:?}, with the backup {}",
        state.phase,
        state.backup.display()
    ));
    Ok(state)
}

/// Checks that a finished migration is the one that is being asked for.
pub(super) async fn check_finished(
    context: &Context,
    destination: &Destination,
    state: &State,
) -> Result<(), Error> {
    let planner = context.planner(destination);
    planner.check_resumable(state, &context.store).await
}
