//! Keeps a scale-down from overtaking a `delete-machine` annotation.
//!
//! The cluster autoscaler marks a Machine and then scales its pool down. The two writes arrive by
//! different watches, so a plan can show the second without the first, and pick the wrong Machine.

use crate::{
    delete_priority::is_marked_for_deletion,
    fleet::children,
    metadata::{namespace_of, uid_of},
};
use slipway_api::v1beta1::{Machine, MachineSet};
use slipway_core::LabelSelector;
use slipway_operator::{Cache, WriteError, Writer};
use std::{collections::HashSet, sync::Arc};

/// Fails as outdated if the cache lags, or if a set has a marked Machine that the plan did not see
/// as marked. Each set comes with the Machines that the plan was made from.
pub(crate) async fn require_seen(
    cache: &Cache<Machine>,
    selector: &LabelSelector,
    sets: &[(&MachineSet, &[Arc<Machine>])],
    writer: &Writer,
) -> Result<(), WriteError> {
    let Some((first, _)) = sets.first() else {
        return Ok(());
    };
    writer
        .require_fresh(cache, namespace_of(*first), &selector.to_string())
        .await?;

    // The cache is up to date now, but it may have caught up only after the plan was made.
    for (set, planned_from) in sets {
        if has_new_mark(planned_from, &children(cache, *set)) {
            return Err(WriteError::Outdated);
        }
    }
    Ok(())
}

fn has_new_mark(planned_from: &[Arc<Machine>], current: &[Arc<Machine>]) -> bool {
    !marked(current).is_subset(&marked(planned_from))
}

/// The UIDs of the marked Machines.
fn marked(machines: &[Arc<Machine>]) -> HashSet<&str> {
    machines
        .iter()
        .filter(|machine| is_marked_for_deletion(machine))
        .map(|machine| uid_of(&**machine))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{annotated, object};
    use slipway_api::well_known::annotation::DELETE_MACHINE;

    fn machines(mark: Option<&str>) -> Vec<Arc<Machine>> {
        let machine = mark.map(|mark| Arc::new(object("a", annotated(DELETE_MACHINE, mark))));
        machine.into_iter().collect()
    }

    #[test]
    fn only_a_mark_that_came_after_the_plan_outdates_it() {
        for (planned, current, expected) in [
            (Some("false"), Some("true"), true),
            (None, Some("true"), true),
            (Some("true"), Some("true"), false),
            (Some("false"), Some("false"), false),
            (Some("true"), None, false),
        ] {
            let is_outdated = has_new_mark(&machines(planned), &machines(current));
            assert_eq!(is_outdated, expected, "from {planned:?} to {current:?}");
        }
    }
}
