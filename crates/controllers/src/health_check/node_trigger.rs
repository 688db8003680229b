//! Queues the health checks when a Node changes.
//!
//! Slipway's Machine controller shows such a change in the Machine's status, which queues them. So
//! this is needed only while another controller runs the Machines.

use crate::{fleet::Fleet, workloads::Connected};
use slipway_api::v1beta1::MachineHealthCheck;
use slipway_operator::{Cache, Queue, StandAside};

#[derive(Clone)]
pub(super) struct NodeTrigger {
    pub(super) checks: Cache<MachineHealthCheck>,
    pub(super) fleet: Fleet,
    pub(super) queue: Queue,
    pub(super) stand_aside: StandAside,
}

impl NodeTrigger {
    /// Follows the Nodes of one cluster.
    pub(super) fn follow(&self, cluster: &Connected) {
        let trigger = self.clone();
        cluster.workload.nodes().on_change(move |old, new| {
            let before = old.map(|node| &node.status.conditions);
            let after = new.map(|node| &node.status.conditions);
            if trigger.stand_aside.is_on() && before != after {
                trigger
                    .fleet
                    .queue_scans(&trigger.queue, trigger.checks.keys());
            }
        });
    }
}
