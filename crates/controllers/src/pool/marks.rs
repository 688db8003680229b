//! Keeps a scale-down from overtaking a `delete-machine` annotation.
//!
//! The cluster autoscaler marks a Machine and then scales its pool down. The two writes arrive by
//! different watches, so a plan can show the second without the first, and pick the wrong Machine.

use crate::delete_priority::is_marked_for_deletion;
use slipway_api::v1beta1::Machine;
use slipway_core::LabelSelector;
use slipway_operator::{Cache, Key, WriteError, Writer};
use std::sync::Arc;

/// Fails as outdated if the cache lags, or if one of the Machines that a plan was made from has
/// been marked since.
pub(crate) async fn require_seen(
    cache: &Cache<Machine>,
    namespace: &str,
    selector: &LabelSelector,
    planned_from: &[Arc<Machine>],
    writer: &Writer,
) -> Result<(), WriteError> {
    writer
        .require_fresh(cache, namespace, &selector.to_string())
        .await?;

    // The cache is up to date now, but it may have caught up only after the plan was made.
    if has_new_mark(planned_from, |key| cache.get(key)) {
        return Err(WriteError::Outdated);
    }
    Ok(())
}

fn has_new_mark(
    planned_from: &[Arc<Machine>],
    current: impl Fn(&Key) -> Option<Arc<Machine>>,
) -> bool {
    planned_from
        .iter()
        .filter(|machine| !is_marked_for_deletion(machine))
        .filter_map(|machine| current(&Key::of(&**machine)))
        .any(|machine| is_marked_for_deletion(&machine))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{annotated, object};
    use slipway_api::well_known::annotation::DELETE_MACHINE;

    #[test]
    fn only_a_mark_that_came_after_the_plan_outdates_it() {
        let machine = |mark| Arc::new(object::<Machine>("a", annotated(DELETE_MACHINE, mark)));
        for (planned, current, expected) in [
            ("false", Some("true"), true),
            ("false", Some("false"), false),
            ("true", Some("true"), false),
            ("false", None, false),
        ] {
            let is_outdated = has_new_mark(&[machine(planned)], |_| current.map(machine));
            assert_eq!(is_outdated, expected, "from {planned} to {current:?}");
        }
    }
}
