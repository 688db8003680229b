//! Tells work that runs once, such as a Job, from objects that should always exist.

use serde_json::Value;

pub(super) fn is_one_off(object: &Value) -> bool {
    (object["apiVersion"] == "batch/v1" && object["kind"] == "Job")
        || (object["apiVersion"] == "v1" && object["kind"] == "Pod")
}

/// Whether it is right for this object to be gone by the next pass.
///
/// A Job with a time to live can finish and be removed between two passes, so it counts from the start.
pub(super) fn may_be_removed(live: &Value) -> bool {
    let holds = |type_: &str| {
        let mut conditions = live["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        conditions.any(|condition| condition["type"] == type_ && condition["status"] == "True")
    };
    let expires = live["spec"]["ttlSecondsAfterFinished"].is_number();
    live["status"]["phase"] == "Succeeded" || holds("Complete") || (expires && !holds("Failed"))
}
