//! How a restored pool waits for its members, so that it does not build them a second time.

use crate::{
    deadline::{plus_seconds, wake_at},
    origin::created,
    ownership::controller_of,
    report::Wait,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    restore::{former_owners, is_restored},
    well_known::annotation,
};

pub(crate) const WAITING_FOR_RESTORE: &str = "WaitingForRestore";
/// How long after the last arrival a restore counts as under way. Other kinds may come back in between.
const WAIT_SECONDS: i32 = 600;

/// What a pool that lacks members waits for, or `None` if it was not restored or has waited long enough.
///
/// `arrivals` are the creation times of the members that are back, and `progress` says how many those are.
pub(crate) fn wait(
    pool: &impl ResourceExt,
    arrivals: impl Iterator<Item = Timestamp>,
    progress: &str,
    now: Timestamp,
) -> Option<Wait> {
    if !is_restored(pool) {
        return None;
    }
    let deadline = plus_seconds(arrivals.fold(created(pool), Timestamp::max), WAIT_SECONDS);
    let message = format!(
        "it was restored, and {progress}. It builds and deletes nothing until the rest are, or until {deadline}; to go \
         on now, remove its annotation {}",
        annotation::IDENTITY
    );
    (deadline > now).then(|| Wait::new(WAITING_FOR_RESTORE, message).until(wake_at(deadline, now)))
}

/// Whether the object lost its owners in a restore, or was left behind by them, and has no new one yet.
pub(crate) fn awaits_adoption(object: &impl ResourceExt) -> bool {
    controller_of(object).is_none() && former_owners(object).is_some()
}

/// Until when an orphan is kept for the pool that it had before a restore, if that is not `pool`.
///
/// Selectors may overlap, and a pool that took another's members would delete them as surplus. A backup tool may have
/// dropped the owner references, so `is_made_by_another` says what the orphan's name and labels tell.
pub(crate) fn reserved_until(
    orphan: &impl ResourceExt,
    pool: &impl ResourceExt,
    is_made_by_another: bool,
    now: Timestamp,
) -> Option<Timestamp> {
    let controller = former_owners(orphan)?
        .into_iter()
        .find(|owner| owner.controller == Some(true));
    let is_anothers = controller.map_or(is_made_by_another, |owner| owner.name != pool.name_any());
    Some(plus_seconds(created(orphan), WAIT_SECONDS))
        .filter(|deadline| is_anothers && *deadline > now)
}
