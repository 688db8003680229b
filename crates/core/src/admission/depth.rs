//! The limit on how deeply an admitted object may nest.

use crate::{
    Fault, Path,
    nesting::{MAX_DEPTH, nests_deeper},
};
use serde_json::Value;

/// Whether a value that has `levels_above` objects above it takes its object past the limit.
pub(super) fn is_too_deep(value: &Value, levels_above: usize) -> bool {
    nests_deeper(value, MAX_DEPTH - levels_above)
}

/// The fault of a top-level field that nests too deeply.
pub(super) fn too_deep(field: &str) -> Fault {
    let detail = format!("an object may nest at most {MAX_DEPTH} levels deep");
    Fault::forbidden(Path::new(field.escape_debug().to_string()), detail)
}
