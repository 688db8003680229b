//! Keeps a worker from being built with a kubelet that its cluster would not take.

use crate::{
    Settings,
    claim::Binding,
    fleet::{Fleet, children},
    metadata::namespace_of,
    placement::Placement,
    report::Wait,
    version::{release, skew},
    workloads::{Access, CHECK_PERIOD, Workloads},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet, MachineTemplate},
    well_known::label,
};
use slipway_operator::{Context, Next};
use std::time::Duration;

pub(crate) const CONNECTING: &str = "WaitingForCluster";
const UNREACHABLE: &str = "WorkloadUnreachable";

pub(crate) struct Skew {
    fleet: Fleet,
    workloads: Workloads,
    settings: Settings,
}

impl Skew {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            settings,
        }
    }

    /// Why the Machine's server must not be built now.
    ///
    /// A cluster that has never answered forbids nothing, since it may be waiting for its first Machines.
    pub(crate) fn of_machine(&self, machine: &Machine) -> Option<Wait> {
        let kubelet = release(machine.spec.version.as_deref()?)
            .filter(|_| !machine.spec.is_control_plane())?;
        let cluster = match self.workloads.of_machine(machine) {
            Ok(connected) => *connected.version.lock(),
            Err(Access::Connecting) => None,
            Err(_) if self.has_answered(machine) => {
                let wait = Wait::new(UNREACHABLE, "its cluster cannot be asked for its version");
                return Some(wait.until(Next::after(CHECK_PERIOD)));
            }
            Err(_) => return None,
        };
        let Some(cluster) = cluster else {
            let wait = Wait::new(CONNECTING, "its cluster has not told its version yet");
            return Some(wait.until(Next::after(Duration::from_secs(1))));
        };
        Some(Wait::new("VersionSkew", skew(kubelet, cluster?)?).until(Next::after(CHECK_PERIOD)))
    }

    fn has_answered(&self, machine: &Machine) -> bool {
        let cluster = self.fleet.cluster(
            namespace_of(machine),
            self.fleet.cluster_of_machine(machine).as_deref(),
        );
        cluster.is_some_and(|cluster| Placement::is_remote(&*cluster))
    }

    /// A cluster that is out of reach holds no set up. The Machines wait for it themselves, and say so.
    pub(crate) fn of_set(&self, set: &MachineSet) -> Option<Wait> {
        self.of_pool(set, &set.spec.template, self.fleet.cluster_of_set(set))
            .filter(|wait| wait.reason != UNREACHABLE)
    }

    /// A cluster that is out of reach holds up only a deployment that has Machines to lose.
    pub(crate) fn of_deployment(&self, deployment: &MachineDeployment) -> Option<Wait> {
        let wait = self.of_pool(
            deployment,
            &deployment.spec.template,
            self.fleet.cluster_of_deployment(deployment),
        )?;
        (wait.reason != UNREACHABLE || !children(&self.fleet.sets, deployment).is_empty())
            .then_some(wait)
    }

    fn of_pool(
        &self,
        pool: &impl ResourceExt,
        template: &MachineTemplate,
        cluster: Option<String>,
    ) -> Option<Wait> {
        let mut next = Machine::new("", template.spec.clone());
        next.metadata.namespace = pool.namespace();
        match cluster {
            Some(name) => next
                .labels_mut()
                .extend([(label::CLUSTER_NAME.to_owned(), name)]),
            None => Placement::default().record(&mut next),
        }
        let providers = self.settings.providers.machines();
        match Binding::of(
            &next,
            &next.spec.provider,
            &self.fleet.classes,
            providers,
            &self.settings.foreign_providers,
        ) {
            // Only its own controller knows which cluster such a Machine joins.
            Binding::Unclaimed { .. } => None,
            _ => self.of_machine(&next),
        }
    }
}
