//! Checks that the migration on record is the one that is being asked for.

use crate::{
    api::Api,
    backup::Backup,
    crd,
    destination::Destination,
    error::{Error, PreconditionError},
    options::Options,
    source::Origin,
    state::{Phase, State, StateStore},
};

/// Checks an interrupted migration.
pub(super) fn check_same_migration(
    options: &Options,
    destination: &Destination,
    state: &State,
) -> Result<(), Error> {
    if state.phase == Phase::RollingBack {
        return Err(PreconditionError::RollbackUnfinished.into());
    }
    if destination.has_operator() != state.has_operator
        || destination.work_version(&state.source)? != state.work_version
    {
        return Err(PreconditionError::OtherDestination.into());
    }
    let makes_copies = !state.source.is_in_place() && !state.adopts_in_place();
    if makes_copies && options.etcd.is_some() != state.through_etcd {
        let began = if state.through_etcd {
            "with"
        } else {
            "without"
        };
        return Err(PreconditionError::OtherRoute { began }.into());
    }
    if let Origin::Backup { taken } = &state.source.origin
        && is_other_backup(options, state)?
    {
        let taken = taken.clone();
        return Err(PreconditionError::OtherBackup { taken }.into());
    }
    Ok(())
}

/// Checks a finished migration.
///
/// Its record outlasts an uninstall. It must not pass for a new migration, or for the restore of
/// another backup.
pub(super) async fn check_finished(
    api: &Api,
    options: &Options,
    destination: &Destination,
    state: &State,
    store: &StateStore,
) -> Result<(), Error> {
    let crds = crd::get_all(api, &state.crds).await?;
    let is_uninstalled = crds.iter().all(Option::is_none);

    if is_other_backup(options, state)?
        || is_uninstalled
        || destination.has_operator() != state.has_operator
    {
        return Err(Error::Precondition(PreconditionError::AlreadyFinished {
            from: state.source.to_string(),
            config_map: store.location(),
        }));
    }
    Ok(())
}

fn is_other_backup(options: &Options, state: &State) -> Result<bool, Error> {
    let Some(path) = &options.from_backup else {
        return Ok(false);
    };
    let wanted = Backup::read(path)?.taken;
    Ok(!matches!(&state.source.origin, Origin::Backup { taken } if *taken == wanted))
}
