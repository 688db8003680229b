//! Decides whether a run may start, and gives it the state to start from.

use crate::{
    backup::{self, Backup},
    context::Context,
    crd,
    crd_form::has_negative_replicas,
    destination::Destination,
    error::{CopyError, Error, PreconditionError},
    objects::Objects,
    plan::Plan,
    source::Origin,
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
    let Some(source) = planner.find_source().await? else {
        return Ok(None);
    };
    context.progress(&format!("Reading {source}"));
    let planned = planner.plan_source(&source).await?;

    // The plan's first line only names the source again.
    for line in planned.plan.to_string().lines().skip(1) {
        if !line.is_empty() {
            context.progress(line);
        }
    }
    check_plan(planned.plan, context.options.accept_dropped_fields)?;

    let backup = match &context.options.from_backup {
        Some(path) => path::absolute(path).map_err(|error| backup::io_error(path, error))?,
        None => context
            .backups
            .write(&source, &planned.objects, &planned.dependents)?,
    };

    let work_version = destination.work_version(&source)?;
    let crds = destination.crd_names();
    let mut state = State::new(source, work_version, crds, destination.has_operator());
    state.backup = backup;
    state.through_etcd = context.options.etcd.is_some() && !state.source.is_in_place();
    state.defers_scale = has_negative_replicas(&planned.objects);
    context.store.save(&mut state, Phase::Copying).await?;
    Ok(Some(state))
}

fn check_plan(plan: Plan, accept_dropped_fields: bool) -> Result<(), Error> {
    if !plan.missing_permissions.is_empty() {
        let permissions = plan.missing_permissions;
        return Err(PreconditionError::MissingPermissions { permissions }.into());
    }
    if !plan.blockers.is_empty() {
        let blockers = plan.blockers;
        return Err(PreconditionError::Blocked { blockers }.into());
    }
    if !plan.dropped_fields.is_empty() && !accept_dropped_fields {
        let objects = plan
            .dropped_fields
            .iter()
            .map(ToString::to_string)
            .collect();
        return Err(CopyError::WouldDrop { objects }.into());
    }
    Ok(())
}

/// Checks that an interrupted migration can go on with this destination and these options.
pub(super) async fn resume(
    context: &Context,
    destination: &Destination,
    mut state: State,
) -> Result<State, Error> {
    if state.phase == Phase::RollingBack {
        return Err(PreconditionError::RollbackUnfinished.into());
    }
    if destination.has_operator() != state.has_operator
        || destination.work_version(&state.source)? != state.work_version
    {
        return Err(PreconditionError::OtherDestination.into());
    }

    // The plan checked only the workloads that the first run was given.
    let scale_down = &context.options.scale_down;
    if scale_down
        .iter()
        .any(|workload| !state.has_scaled_down(workload))
    {
        let detection = context
            .planner(destination)
            .detect_old_controllers(&state.source, &Objects::default())
            .await;
        if !detection.blockers.is_empty() {
            let blockers = detection.blockers;
            return Err(PreconditionError::Blocked { blockers }.into());
        }
    }

    for name in destination.crd_names() {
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
///
/// Its record outlasts an uninstall. It must not pass for a new migration, or for the restore of
/// another backup.
pub(super) async fn check_finished(
    context: &Context,
    destination: &Destination,
    state: &State,
) -> Result<(), Error> {
    let is_other_backup = match &context.options.from_backup {
        Some(path) => {
            let wanted = Backup::read(path)?.taken;
            !matches!(&state.source.origin, Origin::Backup { taken } if *taken == wanted)
        }
        None => false,
    };
    let crds = crd::get_all(&context.admin, &state.crds).await?;
    let is_uninstalled = crds.iter().all(Option::is_none);

    if is_other_backup || is_uninstalled || destination.has_operator() != state.has_operator {
        return Err(Error::Precondition(PreconditionError::AlreadyFinished {
            from: state.source.to_string(),
            config_map: context.store.location(),
        }));
    }
    Ok(())
}
