//! How far a cache has come, in the server's history.

use kube::Resource;

/// What the reflector has put in the store, and told the listeners.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The newest resourceVersion seen. etcd numbers all writes in one sequence and a watch keeps
    /// their order, so every earlier write to the kind has been seen too.
    pub(super) version: u64,
    /// How many full lists have been begun.
    pub(super) lists_started: u64,
    /// The number of the last list that was read to its end, counted from 1.
    pub(super) last_finished_list: u64,
}

/// An object's resourceVersion as a number, or 0 if it has none.
pub(crate) fn version_of(object: &impl Resource) -> u64 {
    let version = object.meta().resource_version.as_deref();
    version.map_or(0, parse_version)
}

pub(super) fn parse_version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}
