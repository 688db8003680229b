//! Reads what the planner needs to know about a Cluster.

use crate::{
    Settings,
    claim::{Binding, Claim},
    crds::is_crd_deleted,
    fleet::{Fleet, is_paused},
    metadata::{is_deleting, namespace_of},
    placement::{Placement, cluster_label},
    providers::Registry,
    report::Wait,
    self_management,
    workloads::{ConnectionState, Workloads, describe_lost_secret},
};
use kube::{Client, ResourceExt};
use slipway_api::v1beta1::{Cluster, ControlPlane, Machine, MachineDeployment, MachineSet};
use slipway_operator::{Context, Key};
use std::{collections::BTreeMap, sync::Arc};

/// A Cluster and the objects around it.
pub(super) struct Observed {
    pub(super) cluster: Arc<Cluster>,
    pub(super) binding: Binding,
    pub(super) is_paused: bool,
    pub(super) api_server: ApiServerState,
    /// Empty unless the Cluster is being deleted.
    pub(super) members: Members,
    /// Whether the Cluster is being deleted because its CRD is.
    pub(super) is_crd_deleted: bool,
    pub(super) is_namespace_deleted: bool,
    /// Why it may not be taken down, if it is being deleted from inside itself.
    pub(super) self_management: Option<Wait>,
    /// Whether another controller runs the Machines, and perhaps this Cluster too.
    pub(super) stands_aside: bool,
}

/// Whether the Cluster's own API server answers.
pub(super) enum ApiServerState {
    /// The first attempt to connect has not ended yet.
    Connecting,
    /// It has no API server of its own: its Nodes join the manager's cluster.
    Local,
    /// Its ControlPlane has yet to bring one up.
    Starting,
    Up,
    Unreachable(String),
}

/// Objects that belong to a Cluster.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Members {
    pub(super) control_plane: Option<Arc<ControlPlane>>,
    pub(super) deployments: Vec<Arc<MachineDeployment>>,
    pub(super) sets: Vec<Arc<MachineSet>>,
    pub(super) machines: Vec<Arc<Machine>>,
}

/// Fills in an [`Observed`].
pub(super) struct Observer {
    client: Client,
    fleet: Fleet,
    workloads: Workloads,
    registry: Registry,
    settings: Settings,
}

impl Observer {
    pub(super) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            client: context.client().clone(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            registry: Registry::new(context, &settings),
            settings,
        }
    }

    /// Reads the caches. For a deleted Cluster it also asks the server.
    pub(super) async fn observe(&self, cluster: Arc<Cluster>) -> kube::Result<Observed> {
        let is_deleting = is_deleting(&*cluster);
        let is_crd_deleted = is_deleting && is_crd_deleted::<Cluster>(&self.client).await?;
        let members = if is_deleting {
            self.members(&cluster)
        } else {
            Members::default()
        };

        let self_management = match &members.control_plane {
            Some(_) => self_management::check(&self.client, &Key::of(&*cluster)).await?,
            None => None,
        };

        Ok(Observed {
            self_management,
            binding: self.binding(&cluster),
            is_paused: is_paused(&*cluster),
            api_server: self.api_server_state(&cluster),
            members,
            is_crd_deleted,
            stands_aside: self.settings.stand_aside.is_on(),
            is_namespace_deleted: self
                .fleet
                .namespaces
                .is_terminating(namespace_of(&*cluster)),
            cluster,
        })
    }

    fn binding(&self, cluster: &Cluster) -> Binding {
        let current = self.registry.current();
        let providers = current.providers.clusters();
        let binding = Binding::of(
            cluster,
            &cluster.spec.provider,
            &self.fleet.classes,
            providers,
            &self.settings.foreign_providers,
        );

        // A Cluster cannot be replaced as a Machine can. So when its inline configuration is
        // edited, the same provider claims it again with the new one.
        if let Binding::Claimed(claim) = &binding
            && let Some(config) = &cluster.spec.provider.config
            && claim.config != *config
            && !is_deleting(cluster)
            && let Ok(provider) = claim.provider(providers)
            && provider.claims(config)
            && provider.accepts(config).is_ok()
        {
            return Binding::Claimable(Claim {
                provider: claim.provider.clone(),
                config: config.clone(),
            });
        }
        binding
    }

    fn members(&self, cluster: &Cluster) -> Members {
        let fleet = &self.fleet;
        let namespace = namespace_of(cluster);
        let name = &cluster.metadata.name;

        // Another controller does not know that an object belongs to its namespace's only Cluster.
        let may_be_member = |labels: &BTreeMap<String, String>| {
            !self.settings.stand_aside.is_on() || cluster_label(labels).is_some()
        };

        let mut deployments = fleet.deployments.in_namespace(namespace);
        deployments.retain(|deployment| fleet.cluster_of_deployment(deployment) == *name);
        deployments.retain(|deployment| may_be_member(deployment.labels()));

        let mut sets = fleet.sets.in_namespace(namespace);
        sets.retain(|set| fleet.cluster_of_set(set) == *name && may_be_member(set.labels()));

        let machines = fleet
            .machines
            .each(fleet.machines.keys_in(namespace))
            .filter(|machine| fleet.cluster_of_machine(machine) == *name)
            .filter(|machine| may_be_member(machine.labels()))
            .collect();

        Members {
            control_plane: fleet.control_planes.get(&Key::of(cluster)),
            deployments,
            sets,
            machines,
        }
    }

    fn api_server_state(&self, cluster: &Cluster) -> ApiServerState {
        let key = Key::of(cluster);
        let is_starting =
            self.fleet.control_planes.get(&key).is_some() && !Placement::is_remote(cluster);
        match self.workloads.state(&key) {
            ConnectionState::Connecting => ApiServerState::Connecting,
            ConnectionState::Up(_) => ApiServerState::Up,
            _ if is_starting => ApiServerState::Starting,
            ConnectionState::Unreachable(reason) => ApiServerState::Unreachable(reason),
            ConnectionState::NoSecret if self.fleet.is_remote(&key) => {
                ApiServerState::Unreachable(describe_lost_secret(&key))
            }
            ConnectionState::NoSecret => ApiServerState::Local,
        }
    }
}
