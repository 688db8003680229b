//! Enforces Kubernetes' version skew policy: no worker is built with a kubelet that its cluster
//! does not support.

use crate::{
    claim::Binding,
    fleet::{Fleet, children},
    metadata::namespace_of,
    placement::Placement,
    providers::Registry,
    report::Wait,
    settings::Settings,
    version::{parse_version, skew},
    workloads::{Access, CHECK_PERIOD, Workloads},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet, MachineTemplate},
    well_known::label,
};
use slipway_operator::{Context, Key, Next};
use std::time::Duration;

/// The reason while the connection to the cluster is still being made.
pub(crate) const CONNECTING: &str = "WaitingForCluster";
const UNREACHABLE: &str = "WorkloadUnreachable";
const CONNECTING_RETRY: Duration = Duration::from_secs(1);

/// Checks the version of a Machine, or of a template, against that of its cluster.
pub(crate) struct Skew {
    fleet: Fleet,
    workloads: Workloads,
    registry: Registry,
    settings: Settings,
}

impl Skew {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            registry: Registry::new(context, &settings),
            settings,
        }
    }

    /// Why the Machine's server must not be built now.
    ///
    /// A cluster that has never answered forbids nothing, since it may be waiting for its first
    /// Machines.
    pub(crate) fn of_machine(&self, machine: &Machine) -> Option<Wait> {
        if machine.spec.is_control_plane() {
            return None;
        }
        let kubelet = parse_version(machine.spec.version.as_deref()?)?;

        if let Some(wait) = self.await_upgrade(machine, kubelet) {
            return Some(wait);
        }
        let reported = match self.workloads.of_machine(machine) {
            Ok(connected) => *connected.version.lock(),
            Err(Access::Connecting) => None,
            Err(_) if self.has_answered(machine) => {
                let wait = Wait::new(UNREACHABLE, "its cluster cannot be asked for its version");
                return Some(wait.until(Next::after(CHECK_PERIOD)));
            }
            Err(_) => return None,
        };
        let Some(reported) = reported else {
            let wait = Wait::new(CONNECTING, "its cluster has not told its version yet");
            return Some(wait.until(Next::after(CONNECTING_RETRY)));
        };

        // A cluster whose version does not parse forbids nothing.
        let cluster = reported?;
        let message = skew(kubelet, cluster)?;
        Some(Wait::new("VersionSkew", message).until(Next::after(CHECK_PERIOD)))
    }

    /// Waits for a ControlPlane that is on its way to the kubelet's version. During its upgrade the
    /// API's own answer depends on which member gives it.
    fn await_upgrade(&self, machine: &Machine, kubelet: [u64; 3]) -> Option<Wait> {
        let cluster = self.fleet.cluster_of_machine(machine)?;
        let key = Key::new(namespace_of(machine), &cluster);
        let control_plane = self.fleet.control_planes.get(&key)?;
        let settled = control_plane.status.as_ref()?.version.as_deref()?;
        let current = parse_version(settled)?;
        if kubelet <= current || parse_version(&control_plane.spec.version)? == current {
            return None;
        }
        let message = format!("waiting for the control plane to finish its upgrade from {settled}");
        Some(Wait::new("VersionSkew", message).until(Next::after(CHECK_PERIOD)))
    }

    /// Whether the Machine's cluster has ever answered. Its Cluster then has a placement.
    fn has_answered(&self, machine: &Machine) -> bool {
        let name = self.fleet.cluster_of_machine(machine);
        let cluster = self.fleet.cluster(namespace_of(machine), name.as_deref());
        cluster.as_deref().is_some_and(Placement::is_remote)
    }

    /// Why the set must not create a Machine now.
    ///
    /// An unreachable cluster does not stop a set. Its Machines wait for the cluster themselves,
    /// and report that.
    pub(crate) fn of_set(&self, set: &MachineSet) -> Option<Wait> {
        let cluster = self.fleet.cluster_of_set(set);
        let wait = self.of_pool(set, &set.spec.template, cluster)?;
        (wait.reason != UNREACHABLE).then_some(wait)
    }

    /// Why the deployment must not roll out its template now.
    ///
    /// An unreachable cluster stops only a deployment that has sets, whose Machines a rollout would
    /// delete.
    pub(crate) fn of_deployment(&self, deployment: &MachineDeployment) -> Option<Wait> {
        let cluster = self.fleet.cluster_of_deployment(deployment);
        let wait = self.of_pool(deployment, &deployment.spec.template, cluster)?;
        if wait.reason == UNREACHABLE && children(&self.fleet.sets, deployment).is_empty() {
            return None;
        }
        Some(wait)
    }

    /// Checks the next Machine that the pool would create.
    fn of_pool(
        &self,
        pool: &impl ResourceExt,
        template: &MachineTemplate,
        cluster: Option<String>,
    ) -> Option<Wait> {
        let mut machine = Machine::new("", template.spec.clone());
        machine.metadata.namespace = pool.namespace();
        if let Some(name) = cluster {
            machine
                .labels_mut()
                .insert(label::CLUSTER_NAME.to_owned(), name);
        } else {
            Placement::default().record(&mut machine);
        }

        let binding = Binding::of(
            &machine,
            &machine.spec.provider,
            &self.fleet.classes,
            self.registry.current().providers.machines(),
            &self.settings.foreign_providers,
        );
        match binding {
            // Another controller serves such a Machine, and only that knows which cluster it joins.
            Binding::Unclaimed { .. } => None,
            _ => self.of_machine(&machine),
        }
    }
}
