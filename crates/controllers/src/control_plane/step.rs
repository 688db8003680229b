//! What the planner can ask for. Machines are given by name, and members by their IDs in etcd.

use crate::report::Wait;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    /// Records the name of a new Machine, as the one that joins.
    BeginJoin,
    /// Creates the Machine that the record names.
    CreateMachine,
    /// Sends the joining Machine's server the keys, unless it has had them. The record gets the
    /// deadline first.
    HandOver,
    /// Clears the record of the join, however that ended.
    EndJoin,
    /// Records that the cluster exists, so that no other first member is ever made.
    RecordRunning,

    /// Deletes a Machine, and says why in an event. The hooks keep its server.
    Delete {
        machine: String,
        why: String,
    },
    /// Removes the hook that keeps a deleted Machine from being drained.
    AllowDrain(String),
    RemoveMember(u64),
    /// Removes both hooks, so that the server is destroyed.
    Release(String),
    /// Gives a Machine to a member that has none.
    Adopt(u64),
    /// Records the members' version as the cluster's. From then on they may be changed.
    EndAdoption,

    /// Records that this Machine is to be changed in place.
    BeginInPlace {
        machine: String,
        is_renewal: bool,
    },
    /// Follows that change, and ends it once it is done. Unless `may_start`, it starts nothing, and
    /// ends the change as soon as nothing runs on the server.
    ChangeInPlace {
        may_start: bool,
    },
    /// Clears the record of that change, and uncordons the Node.
    EndInPlace,

    /// Updates kube-proxy and CoreDNS, and records the spec's version as the cluster's.
    UpdateAddons,

    Wait(Wait),
    NothingToDo,
}

impl Step {
    pub(super) fn wait(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Wait(Wait::new(reason, message))
    }
}
