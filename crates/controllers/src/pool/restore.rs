//! How a restored pool waits for its members, so that it does not build them a second time.

use crate::{
    deadline::{plus_seconds, wake_at},
    origin::created,
    ownership::controller_of,
    report::{Wait, count},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    restore::{former_owners, is_restored},
    v1beta1::{Machine, MachineSet},
    well_known::annotation,
};
use std::sync::Arc;

pub(crate) const WAITING_FOR_RESTORE: &str = "WaitingForRestore";
/// How long a restore counts as under way after the last member came back. It is long because a
/// backup tool may restore other kinds in between.
const WAIT_SECONDS: i32 = 600;

/// What a pool that lacks members waits for, or `None` if it was not restored or has waited long
/// enough.
///
/// `arrivals` are the creation times of the members that are back, and `progress` says in words how
/// many those are.
pub(crate) fn wait(
    pool: &impl ResourceExt,
    arrivals: impl Iterator<Item = Timestamp>,
    progress: &str,
    now: Timestamp,
) -> Option<Wait> {
    if !is_restored(pool) {
        return None;
    }
    let last_arrival = arrivals.fold(created(pool), Timestamp::max);
    let deadline = plus_seconds(last_arrival, WAIT_SECONDS);
    if deadline <= now {
        return None;
    }

    let message = format!(
        "it was restored, and {progress}. It builds and deletes nothing until the rest are, or \
         until {deadline}; to go on now, remove its annotation {}",
        annotation::IDENTITY
    );
    Some(Wait::new(WAITING_FOR_RESTORE, message).until(wake_at(deadline, now)))
}

/// What a restored set waits for, until as many Machines are back as it wants.
pub(crate) fn wait_for_machines(
    set: &MachineSet,
    machines: &[Arc<Machine>],
    now: Timestamp,
) -> Option<Wait> {
    let wanted = set.spec.replicas();
    if count(machines.len()) >= wanted {
        return None;
    }
    let progress = format!("{} of its {wanted} Machines are back", machines.len());
    let arrivals = machines.iter().map(|machine| created(&**machine));
    wait(set, arrivals, &progress, now)
}

/// Whether the object lost its owners in a restore, or was orphaned by them, and has no new
/// controller yet.
pub(crate) fn awaits_adoption(object: &impl ResourceExt) -> bool {
    controller_of(object).is_none() && former_owners(object).is_some()
}

/// Until when an orphan is kept for the pool that it had before a restore, if that is not `pool`.
///
/// Selectors may overlap, and a pool that adopted another's members would delete them as surplus. A
/// backup tool may have dropped the owner references. Then `is_made_by_another` decides, which the
/// caller derives from the orphan's name or labels.
pub(crate) fn reserved_until(
    orphan: &impl ResourceExt,
    pool: &impl ResourceExt,
    is_made_by_another: bool,
    now: Timestamp,
) -> Option<Timestamp> {
    let controller = former_owners(orphan)?
        .into_iter()
        .find(|owner| owner.controller == Some(true));
    let belongs_to_another = match controller {
        Some(owner) => owner.name != pool.name_any(),
        None => is_made_by_another,
    };
    let deadline = plus_seconds(created(orphan), WAIT_SECONDS);
    (belongs_to_another && deadline > now).then_some(deadline)
}
