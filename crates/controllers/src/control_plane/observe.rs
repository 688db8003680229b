//! Reads what the planner needs: the caches, and the live state of etcd and of a joining server.

use super::{
    etcd::{Etcd, EtcdMember},
    join_plan::{INIT_FAILED, JOINING},
    keys::{Keys, Purpose},
    kubeadm,
    record::{Record, Settled, Stage},
    services::Services,
    state::{Member, MemberMachine, State},
    static_pods::{StaticPods, has_joined},
    template,
};
use crate::{
    claim::{Binding, INVALID_CONFIGURATION, call},
    metadata::namespace_of,
    origin::original_creation_time,
    ownership::controller_of,
    protection::is_protected,
    report::Wait,
    version::parse_version,
    workloads::{Connected, ConnectionState},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    records::claimant,
    restore::former_owners,
    v1beta1::{Cluster, ControlPlane, Machine},
    well_known::{annotation, condition},
};
use slipway_core::{Condition, has_marker};
use slipway_operator::{Key, ReconcileError, Writer, describe};
use slipway_provider::{JobState, Node};
use std::sync::Arc;

/// A ControlPlane and all around it. The planner sees only `state`.
pub(super) struct Observed {
    pub(super) control_plane: Arc<ControlPlane>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) keys: Keys,
    pub(super) machines: Vec<Arc<Machine>>,
    /// The connection to the cluster, if its API answers.
    pub(super) connected: Option<Connected>,
    pub(super) pods: StaticPods,
    pub(super) etcd: Etcd,
    pub(super) etcd_members: Vec<EtcdMember>,
    /// The zones that its provider offers.
    pub(super) zones: Vec<String>,
    /// No timeout counts from before this.
    watched_since: Timestamp,
    pub(super) state: State,
}

/// What a new Machine would get from its provider.
#[derive(Default)]
struct Supply {
    has_spare: bool,
    has_server_access: bool,
    zones: Vec<String>,
}

impl Observed {
    pub(super) async fn read(
        services: &Services,
        control_plane: Arc<ControlPlane>,
        cluster: Arc<Cluster>,
        keys: Keys,
        record: Record,
        writer: &Writer,
    ) -> Result<Self, ReconcileError> {
        let spec = &control_plane.spec;
        let machines = services.fleet.machines_of(&control_plane);
        let state = State {
            replicas: spec.replicas().try_into()?,
            join_timeout_seconds: spec.join_timeout_seconds(),
            repair_after_seconds: spec.repair_after_seconds(),
            machines: Vec::new(),
            api_answers: false,
            members: Ok(Vec::new()),
            join_job: None,
            has_spare: false,
            obstacle: None,
            is_settled: record.settled == Some(settled(&control_plane)),
            record,
        };
        let mut observed = Self {
            watched_since: services
                .attention
                .look(Key::of(&*control_plane), Timestamp::now()),
            etcd: Etcd::new(keys.get(Purpose::Etcd), Timestamp::now())?,
            control_plane,
            cluster,
            keys,
            machines,
            connected: None,
            pods: StaticPods::default(),
            etcd_members: Vec::new(),
            zones: Vec::new(),
            state,
        };
        let described = observed.machines.iter();
        let described = described.map(|machine| observed.describe_machine(services, machine));
        observed.state.machines = described.collect();

        // The server is asked before etcd. If kubeadm had ended by then, etcd shows all that it did.
        observed.state.join_job = observed.read_join_job(services, writer).await;
        let listed = observed.read_etcd(services).await;
        let supply = observed.read_supply(services, writer).await;
        let join_obstacle = observed.read_join_obstacle().await;
        let is_short = observed.state.staying().len() < observed.state.replicas;
        let obstacle = observed
            .check_skew()
            .or(supply.as_ref().err().cloned())
            .or(join_obstacle.clone().filter(|_| is_short));
        observed.state.obstacle = obstacle.or(observed.state.obstacle);
        let supply = supply.unwrap_or_default();

        let members = observed.etcd_members.iter();
        let members = members.map(|member| observed.describe_member(services, member, &supply));
        observed.state.members = listed.map(|()| members.collect());
        observed.state.has_spare = supply.has_spare && join_obstacle.is_none();
        observed.zones = supply.zones;
        Ok(observed)
    }

    pub(super) fn machine(&self, name: &str) -> Result<&Machine, ReconcileError> {
        let found = self
            .machines
            .iter()
            .find(|machine| machine.name_any() == name);
        Ok(found.ok_or_else(|| format!("the Machine {name} is gone"))?)
    }

    pub(super) fn connection(&self) -> Result<&Connected, ReconcileError> {
        Ok(self.connected.as_ref().ok_or("its API does not answer")?)
    }

    pub(super) fn node(&self, name: &str) -> Option<Arc<Node>> {
        let nodes = self.connected.as_ref()?.workload.nodes();
        nodes.get(&Key::new("", name))
    }

    /// The Machine without an owner that has this Node, if there is one.
    pub(super) fn orphan_of(&self, services: &Services, node: &Node) -> Option<Arc<Machine>> {
        let machine = services.fleet.machines.get(&node.machine()?)?;
        let is_of_cluster = namespace_of(&*machine) == namespace_of(&*self.cluster)
            && services.fleet.cluster_of_machine(&machine) == self.cluster.metadata.name;
        let is_free = controller_of(&*machine).is_none() && claimant(&*machine).is_some();
        let has_node = template::node_name(&machine) == node.name_any();
        (is_of_cluster && is_free && has_node && machine.spec.is_control_plane()).then_some(machine)
    }

    fn describe_machine(&self, services: &Services, machine: &Machine) -> MemberMachine {
        let status = machine.status.clone().unwrap_or_default();
        let provisioned = status.conditions.get(condition::INFRASTRUCTURE_READY);
        let ready = status.conditions.get(condition::READY);
        let mark = machine.annotations().get(annotation::DELETE_MACHINE);
        let provider = services.provider_of(machine);
        MemberMachine {
            name: machine.name_any(),
            node: template::node_name(machine),
            zone: machine.spec.failure_domain().map(str::to_owned),
            created: original_creation_time(machine),
            lifecycle: template::lifecycle(machine),
            provisioned: provisioned
                .filter(|provisioned| provisioned.is_true())
                .and_then(Condition::since)
                .map(|since| since.max(self.watched_since)),
            progress: ready.map_or("starting", |ready| &ready.message).to_owned(),
            has_failed: status.has_failed(),
            drift: template::drift(machine, &self.control_plane.spec),
            can_change_in_place: provider.is_ok_and(|provider| provider.server_access().is_some()),
            is_protected: is_protected(machine),
            is_marked: mark.is_some_and(|mark| !mark.is_empty()),
        }
    }

    /// A server that does not answer leaves the state unknown, as it is for any other provider.
    async fn read_join_job(&self, services: &Services, writer: &Writer) -> Option<JobState> {
        let name = &self.state.record.joining.as_ref()?.machine;
        self.state.machine(name)?.provisioned?;
        let machine = self.machine(name).ok()?;
        let provider = services.provider_of(machine).ok()?;
        let request = services.request(machine, &self.cluster, None, writer);
        let state = provider.server_access()?.member_state(request);
        call(writer, state).await.ok()
    }

    async fn read_etcd(&mut self, services: &Services) -> Result<(), String> {
        let key = Key::of(&*self.cluster);
        let connected = match services.workloads.state(&key) {
            ConnectionState::Up(connected) => connected,
            ConnectionState::Unreachable(why) => return Err(why),
            ConnectionState::Connecting | ConnectionState::NoSecret => {
                // This cuts short the wait for the next poll of the kubeconfig. Until it has been
                // tried, the cluster may exist, and must not be made.
                services.workloads.has_secret(&key).await.ok();
                let why = "its API is being connected to";
                self.state.obstacle = Some(Wait::new(JOINING, why));
                return Err(why.to_owned());
            }
        };

        // The load balancer may have tied an idle connection to a member that has just left.
        let client = connected.workload.client();
        let pods = async {
            match StaticPods::list(client).await {
                Err(_) => StaticPods::list(client).await,
                listed => listed,
            }
        };
        self.pods = match connected.closed.run_until_cancelled(pods).await {
            Some(Ok(pods)) => pods,
            Some(Err(error)) => return Err(format!("its API fails: {}", describe(&error))),
            None => return Err("its API does not answer".to_owned()),
        };
        self.state.api_answers = true;
        self.connected = Some(connected);
        self.etcd_members = self.etcd.members(self.pods.etcd_urls()).await?;
        Ok(())
    }

    async fn read_supply(&self, services: &Services, writer: &Writer) -> Result<Supply, Wait> {
        let control_plane = &*self.control_plane;
        let current = services.registry.current();
        let providers = current.providers.machines();
        let machine = template::new_machine(control_plane, "");
        let classes = &services.fleet.classes;
        let claim = match Binding::of(&machine, &machine.spec.provider, classes, providers, &[]) {
            Binding::Claimable(claim) | Binding::Claimed(claim) => claim,
            Binding::Invalid(message) => return Err(Wait::new(INVALID_CONFIGURATION, message)),
            Binding::Unusable(wait) | Binding::MissingClass(wait) => return Err(wait),
            Binding::Unclaimed { .. } => {
                let message = "no running provider claims its configuration";
                return Err(Wait::new("ProviderNotRunning", message));
            }
        };
        let failed = |error: slipway_provider::Error| Wait::new("ProviderError", error.to_string());
        let provider = claim.provider(providers).map_err(failed)?;
        let namespace = namespace_of(control_plane);

        let has_spare = match provider.server_access() {
            Some(access) => {
                let answer = access.has_spare(&claim.config, &services.client, namespace);
                call(writer, answer).await.map_err(failed)?
            }
            None if provider.uses_cloud_init() => true,
            None => {
                let name = provider.name();
                let message = format!("the provider {name:?} has neither cloud-init nor SSH");
                return Err(Wait::new(INVALID_CONFIGURATION, message));
            }
        };
        let described = services.descriptions.of_config(namespace, &claim.config);
        Ok(Supply {
            has_spare,
            has_server_access: provider.server_access().is_some(),
            zones: described.description?.failure_domains,
        })
    }

    /// Why no member may be added, if the cluster's history forbids it.
    async fn read_join_obstacle(&self) -> Option<Wait> {
        if self.state.record.stage != Stage::Running {
            let message = "it was restored from before its cluster answered, and that may run by \
                           now; if it does not, delete the ControlPlane and apply its manifest";
            return former_owners(&*self.control_plane).map(|_| Wait::new(INIT_FAILED, message));
        }
        // kubeadm's default is to have no endpoint, and it then joins no member.
        let mut machines = self.machines.iter();
        machines.find(|machine| has_marker(&***machine, annotation::ADOPTED_MEMBER))?;
        let client = self.connected.as_ref()?.workload.client();
        let has_endpoint = kubeadm::has_endpoint(client).await.unwrap_or(true);
        let message =
            "no member can join until kube-system/kubeadm-config has a controlPlaneEndpoint";
        (!has_endpoint).then(|| Wait::new(INVALID_CONFIGURATION, message))
    }

    /// Admission checks this too, but cannot know the version of a cluster that is to be adopted.
    fn check_skew(&self) -> Option<Wait> {
        let [_, wanted, _] = parse_version(&self.control_plane.spec.version)?;
        for machine in &self.machines {
            let name = machine.name_any();
            let is_member = self
                .etcd_members
                .iter()
                .any(|member| member.name == template::node_name(machine));
            if let Some([_, minor, _]) = template::version_of(machine).filter(|_| is_member)
                && !(minor..=minor.saturating_add(1)).contains(&wanted)
            {
                let message = format!(
                    "{name} runs 1.{minor}, from which 1.{wanted} is not the next minor version"
                );
                return Some(Wait::new("VersionSkew", message));
            }
        }
        None
    }

    fn describe_member(&self, services: &Services, found: &EtcdMember, supply: &Supply) -> Member {
        let now = Timestamp::now();
        let node = self.node(&found.name);
        let mut member = Member {
            id: found.id,
            name: found.name.clone(),
            is_learner: found.is_learner,
            etcd_problem: found.problem.clone(),
            node_problem: self.pods.problem(node.as_deref()),
            has_joined: node.as_deref().is_some_and(has_joined),
            unhealthy_since: None,
            is_renewal_due: found
                .certificate
                .is_some_and(|validity| validity.is_renewal_due(now)),
            adoption_problem: self.adoption_problem(services, node.as_deref(), supply),
        };
        if !member.is_healthy() {
            let id = format!("{:x}", member.id);
            let mut reported = self
                .control_plane
                .status
                .iter()
                .flat_map(|status| &status.members);
            let before = reported.find(|reported| reported.id == id);
            let since = before.and_then(|before| before.unhealthy_since.as_ref());
            member.unhealthy_since =
                Some(since.map_or(now, |since| since.0.max(self.watched_since)));
        }
        member
    }

    fn adoption_problem(
        &self,
        services: &Services,
        node: Option<&Node>,
        supply: &Supply,
    ) -> Option<String> {
        let Some(node) = node else {
            return Some("it has no Node".to_owned());
        };
        match node.machine() {
            _ if self.orphan_of(services, node).is_some() => None,
            // A restore may bring the Machines back after the ControlPlane.
            Some(machine) => Some(format!(
                "its Node is that of the Machine {machine}; restore that, or remove the Node's \
                 annotation {}",
                annotation::NODE_MACHINE
            )),
            None if supply.has_server_access => None,
            None => Some("only the SSH provider can take over a server without one".to_owned()),
        }
    }
}

/// The version and the settings that the spec asks for.
pub(super) fn settled(control_plane: &ControlPlane) -> Settled {
    Settled {
        version: template::version(&control_plane.spec).to_owned(),
        settings: template::settings_digest(&control_plane.spec),
    }
}
