//! How long an owner lets its Machines' changes gather, so that its work and writes do not grow with their square.

use crate::{metadata::is_deleting, ownership::controller_of};
use kube::ResourceExt;
use slipway_api::v1beta1::Machine;
use std::time::Duration;

/// How long any change to a child waits for others.
pub(crate) const COALESCE: Duration = Duration::from_millis(100);
/// About twenty times what it costs to look at one Machine.
const PER_MACHINE: Duration = Duration::from_micros(400);
const PER_UNSETTLED: Duration = Duration::from_millis(20);
const MOST_UNSETTLED: i32 = 100;

/// Whether creating this many Machines, or deleting them if negative, is too little to hold anything else up.
pub(crate) fn is_small_work(machines: i32) -> bool {
    machines.unsigned_abs() <= 4
}

/// Whether a pool lacks so few Machines that a new one may go first. Not while a large one has others to replace.
pub(crate) fn is_topping_up(wanted: i32, in_pool: i32, in_same_set: i32) -> bool {
    is_small_work(wanted)
        || (in_pool <= in_same_set && is_small_work(wanted.saturating_sub(in_same_set).max(0)))
}

/// For a reconcile that looks at this many Machines.
pub(crate) fn for_looking_at(machines: impl TryInto<u32>) -> Duration {
    COALESCE + PER_MACHINE * machines.try_into().unwrap_or(0)
}

/// For a pool. While many of its Machines are still to come or go, one more is no news. One that leaves it always is.
pub(crate) fn for_pool(
    replicas: i32,
    unsettled: i32,
    old: Option<&Machine>,
    new: Option<&Machine>,
) -> Duration {
    let is_member_still = |old: &Machine| {
        new.is_some_and(|new| {
            !is_deleting(new)
                && (old.labels(), controller_of(old)) == (new.labels(), controller_of(new))
        })
    };
    let has_left = old.is_some_and(|old| !is_deleting(old) && !is_member_still(old));
    let unsettled = if has_left {
        0
    } else {
        unsettled.clamp(0, MOST_UNSETTLED).unsigned_abs()
    };
    for_looking_at(replicas) + PER_UNSETTLED * unsettled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;
    use serde_json::json;

    #[test]
    fn only_a_small_pool_or_a_nearly_full_one_is_topping_up() {
        for (wanted, in_pool, in_same_set, expected) in [
            (4, 0, 0, true),
            (4, 5, 1, true),
            (5, 0, 0, false),
            (104, 100, 100, true),
            (105, 100, 100, false),
            (100, 100, 100, true),
            (102, 100, 101, true),
            (100, 100, 0, false),
            (100, 101, 99, false),
        ] {
            assert_eq!(
                is_topping_up(wanted, in_pool, in_same_set),
                expected,
                "{in_same_set} of {in_pool} for {wanted}"
            );
        }
    }

    #[test]
    fn progress_waits_for_the_rest_and_a_loss_does_not() {
        let [plain, leaving, relabelled]: [Machine; 3] = [
            json!({}),
            deleted(),
            json!({"metadata": {"labels": {"x": "y"}}}),
        ]
        .map(|patch| object("m", patch));
        for (unsettled, old, new, millis) in [
            (0, Some(&plain), Some(&plain), 140),
            (50, Some(&plain), Some(&plain), 1140),
            (i32::MAX, None, Some(&plain), 2140),
            (50, Some(&leaving), None, 1140),
            (50, Some(&plain), Some(&leaving), 140),
            (50, Some(&plain), Some(&relabelled), 140),
            (50, Some(&plain), None, 140),
        ] {
            assert_eq!(for_pool(100, unsettled, old, new).as_millis(), millis);
        }
    }
}
