//! What the remaining controllers need to know of Machines that another controller runs.

use crate::{
    missing_provider,
    placement::{Placement, cluster_label},
    settings::Settings,
    workloads::{Access, Connected, Workloads},
};
use kube::ResourceExt;
use serde_json::Value;
use slipway_api::v1beta1::Machine;
use slipway_operator::{Context, Key, StandAside};
use slipway_provider::Node;
use std::sync::Arc;

/// Whether the providers could build every Machine of a fleet, given its objects at v1beta1.
pub(crate) fn can_serve(settings: &Settings, objects: &mut dyn Iterator<Item = Value>) -> bool {
    !settings.providers.machines().is_empty()
        && objects
            .filter(|object| object["kind"] != "Cluster")
            .all(|object| missing_provider::describe(settings, &object).is_none())
}

/// Finds a Machine's Node, whoever runs the Machine.
#[derive(Clone)]
pub(crate) struct NodeFinder {
    workloads: Workloads,
    stand_aside: StandAside,
}

impl NodeFinder {
    pub(crate) fn new(context: &Context, stand_aside: StandAside) -> Self {
        Self {
            workloads: Workloads::new(context),
            stand_aside,
        }
    }

    /// The cluster that the Node is in.
    ///
    /// Another controller does not know that a Machine belongs to its namespace's only Cluster. So
    /// a Cluster that is added there, perhaps for an add-on, must not move the search elsewhere.
    pub(crate) fn cluster_of(&self, machine: &Machine) -> Result<Connected, Access> {
        let names_cluster =
            cluster_label(machine.labels()).is_some() || Placement::of(machine).is_some();
        if self.stand_aside.is_on() && !names_cluster {
            return Ok(self.workloads.local().clone());
        }
        self.workloads.of_machine(machine)
    }

    /// Another controller's `nodeRef` is trusted before any provider ID. Kubermatic's may give a
    /// Machine an ID of its own making, while the cloud gives the Node another.
    pub(crate) fn node_of(&self, machine: &Machine) -> Result<Option<Arc<Node>>, Access> {
        let workload = self.cluster_of(machine)?.workload;
        let status = machine.status.as_ref();
        if self.stand_aside.is_on()
            && let Some(name) = status.and_then(|status| status.node_name())
            && let Some(node) = workload.nodes().get(&Key::new("", name))
        {
            return Ok(Some(node));
        }
        Ok(workload.node_of(machine, status))
    }

    /// Whether another controller runs the Machine, and its Node is ready. Such a Machine has no
    /// `Ready` condition to say so.
    pub(crate) fn is_ready_elsewhere(&self, machine: &Machine) -> bool {
        self.stand_aside.is_on()
            && matches!(self.node_of(machine), Ok(Some(node)) if node.is_ready())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use slipway_provider::{Providers, Simulated};

    #[test]
    fn a_fleet_can_be_served_only_as_a_whole() {
        let ours = json!({"kind": "SimulatedMachine"});
        let theirs = json!({"cloudProvider": "hetzner"});
        let spec = |config: &Value| json!({"provider": {"config": config}});
        let machine = |config| json!({"kind": "Machine", "spec": spec(config)});
        let pool =
            |config| json!({"kind": "MachineSet", "spec": {"template": {"spec": spec(config)}}});
        let class = |config: &Value| json!({"kind": "MachineClass", "spec": {"config": config}});
        let cluster = json!({"kind": "Cluster", "spec": spec(&theirs)});
        let bare = json!({"kind": "Machine", "spec": {}});

        let simulated = Settings::new(Simulated::add_to(Providers::default()));
        for (objects, expected) in [
            (vec![], true),
            (vec![machine(&ours), pool(&ours), class(&ours)], true),
            (vec![cluster, bare], true),
            (vec![class(&json!({"kind": "SimulatedCluster"}))], true),
            (vec![machine(&ours), machine(&theirs)], false),
            (vec![pool(&theirs)], false),
            (vec![class(&theirs)], false),
        ] {
            let answer = can_serve(&simulated, &mut objects.clone().into_iter());
            assert_eq!(answer, expected, "{objects:?}");
            assert!(!can_serve(&Settings::default(), &mut objects.into_iter()));
        }
    }
}
