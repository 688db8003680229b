//! What the controllers base their hints to the queue on, `is_bulk` and `is_urgent`.

/// The most Machines that a pool can create or delete without counting as bulk work.
const MAX_SMALL_CHANGE: u32 = 4;

/// Whether creating this many Machines, or deleting them if negative, is too little work to delay
/// anything else.
pub(crate) fn is_small_change(machines: i32) -> bool {
    machines.unsigned_abs() <= MAX_SMALL_CHANGE
}

/// Whether a pool lacks so few Machines that somebody is probably waiting for a new one.
///
/// `in_pool` counts the Machines of all its sets, and `in_same_set` those of the new Machine's set.
/// They differ during a rollout, and a large pool's rollout is never urgent.
pub(crate) fn has_urgent_machines(wanted: i32, in_pool: i32, in_same_set: i32) -> bool {
    let is_rolling_out = in_pool > in_same_set;
    let missing = wanted.saturating_sub(in_same_set).max(0);
    is_small_change(wanted) || (!is_rolling_out && is_small_change(missing))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_pool_or_a_nearly_full_one_has_urgent_machines() {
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
                has_urgent_machines(wanted, in_pool, in_same_set),
                expected,
                "{in_same_set} of {in_pool} for {wanted}"
            );
        }
    }
}
