//! A set releases a Machine that its selector does not match, and leaves a record on it.
//!
//! A released Machine keeps its server, and the set replaces it. The record lets the set count
//! those Machines, so that something which keeps changing labels cannot make it build for ever.

use crate::{metadata::uid_of, ownership::remove_owner};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineSet},
    well_known::annotation::RELEASED_BY,
};

/// Follows the set's UID in [`RELEASED_BY`] for [`Release::OnCreate`].
const ON_CREATE_SUFFIX: &str = ":on-create";

/// When a Machine stopped matching its set's selector.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Release {
    /// Admission changed its labels as it was created, and will do the same to the next one.
    OnCreate,
    Later,
}

/// The Machine without its owner reference to the set, and with the record.
pub(super) fn released(machine: &Machine, set: &MachineSet, release: Release) -> Machine {
    let record = match release {
        Release::OnCreate => format!("{}{ON_CREATE_SUFFIX}", uid_of(set)),
        Release::Later => uid_of(set).to_owned(),
    };
    let mut desired = machine.clone();
    remove_owner(&mut desired, set);
    desired
        .annotations_mut()
        .insert(RELEASED_BY.to_owned(), record);
    desired
}

/// `None` unless this set released the Machine.
pub(super) fn how_released(machine: &Machine, set: &MachineSet) -> Option<Release> {
    let record = machine.annotations().get(RELEASED_BY)?;
    match record.strip_prefix(uid_of(set))? {
        ON_CREATE_SUFFIX => Some(Release::OnCreate),
        _ => Some(Release::Later),
    }
}
