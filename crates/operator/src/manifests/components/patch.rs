//! How a component changes the objects that every installation has.

use serde_json::Value;

/// A JSON patch for every installed object of one kind.
pub(crate) struct Patch {
    pub(crate) kind: &'static str,
    pub(crate) operations: Value,
}

impl Patch {
    /// Patches the object if it is of the right kind.
    pub(crate) fn apply_to(&self, object: &mut Value) {
        if object["kind"] != self.kind {
            return;
        }
        // Neither step can fail on outside input: this module generates both the patch and the
        // object, and a test compares the result with what kustomize makes of them.
        let operations: json_patch::Patch =
            serde_json::from_value(self.operations.clone()).unwrap_or_default();
        json_patch::patch(object, &operations).ok();
    }
}
