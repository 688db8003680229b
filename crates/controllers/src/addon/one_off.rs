//! Tells work that runs once, such as a Job, from objects that should always exist.

use serde_json::Value;

pub(super) fn is_one_off(object: &Value) -> bool {
    (object["apiVersion"] == "batch/v1" && object["kind"] == "Job")
        || (object["apiVersion"] == "v1" && object["kind"] == "Pod")
}

/// Whether this Job or Pod may be gone by the next sync, and is then not to be created again.
///
/// A Job with a time to live can finish and be removed between two syncs, so it counts from the
/// start, unless it has failed.
pub(super) fn may_be_removed(live: &Value) -> bool {
    let has_succeeded = live["status"]["phase"] == "Succeeded" || has_condition(live, "Complete");
    let has_time_to_live = live["spec"]["ttlSecondsAfterFinished"].is_number();
    has_succeeded || (has_time_to_live && !has_condition(live, "Failed"))
}

fn has_condition(live: &Value, type_: &str) -> bool {
    let Some(conditions) = live["status"]["conditions"].as_array() else {
        return false;
    };
    conditions
        .iter()
        .any(|condition| condition["type"] == type_ && condition["status"] == "True")
}
