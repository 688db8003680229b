//! What one file may cost. docs/commands.md states the same figures.

pub(super) const FILE_BYTES: usize = 128 << 20;
/// Small values take far more memory than text, so the size alone is no bound.
pub(super) const VALUES: usize = 10_000_000;
/// Below serde_json's own limit of 128, so that whatever was read can be read again as JSON.
pub(super) const DEPTH: usize = 120;
pub(super) const COPIED_VALUES: usize = 1_000_000;
pub(super) const COPIED_BYTES: usize = 64 << 20;
