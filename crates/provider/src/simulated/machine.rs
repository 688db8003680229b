//! Simulated servers.
//!
//! A server exists as its Node, or as lines in a ledger if there is one. Either way it outlives the
//! manager, as a real server would.

use super::{
    kubelet,
    ledger::{BOOTED, CREATED, DESTROYED, Ledger, STOPPING},
    names::{ID_PREFIX, POWERED_OFF, PROVIDER},
    timers::Timers,
};
use crate::{
    Actuator, Capacity, Description, Error, MachineActuator, MachineRequest, NamespaceRequest,
    Node, Progress, Server, Workload,
};
use kube::ResourceExt;
use serde::Deserialize;
use slipway_api::{
    v1beta1::{ListedServer, Machine, NodeAddress},
    well_known::label,
};
use slipway_operator::{Key, Permission, WriteError};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct SimulatedMachines {
    booting: Timers,
    failing: Timers,
    deleting: Timers,
    ledger: Option<Ledger>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    boot_seconds: u32,
    delete_seconds: u32,
    fault: Option<Fault>,
    /// How long a `CreateRetryable` fault lasts. Without this, it lasts for ever.
    fault_seconds: Option<u32>,
    /// The zones and the size to report for it.
    failure_domains: Vec<String>,
    capacity: Option<Capacity>,
}

/// A failure that a Machine's configuration asks for.
#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Fault {
    CreateRetryable,
    CreateTerminal,
    /// The server is made, and the call fails all the same, as when a reply is lost.
    CreateReplyLost,
    NeverReady,
    DeleteRetryable,
    /// Creating and deleting fail now and then, before or after they take effect.
    Flaky,
}

impl Actuator for SimulatedMachines {
    const NAME: &str = PROVIDER;
    const KIND: &str = "SimulatedMachine";
    type Config = Config;

    fn permissions(&self) -> Vec<Permission> {
        vec![
            Permission::new("", "nodes", &["create"]),
            Permission::new("", "nodes/status", &["patch"]),
            Permission::new("", "pods", &["delete", "list", "watch"]),
            Permission::new("coordination.k8s.io", "leases", &["create", "patch"]),
        ]
    }
}

impl SimulatedMachines {
    pub(super) fn new(ledger: Option<Ledger>) -> Self {
        Self {
            ledger,
            ..Self::default()
        }
    }

    /// Checks the Lease, and notes a step in the ledger if there is one.
    fn record(&self, word: &str, request: MachineRequest<'_>) -> Result<(), Error> {
        request.writer.require_lease()?;
        if let Some(ledger) = &self.ledger {
            ledger.record(word, &request.key())?;
        }
        Ok(())
    }

    fn has_server(&self, request: MachineRequest<'_>) -> Result<bool, Error> {
        match &self.ledger {
            Some(ledger) => ledger.has_server(&request.key()),
            None => Ok(running_node(request)?.is_some()),
        }
    }

    /// Fails if the configuration asks for a fault before a server is created.
    fn fail_before_create(&self, config: &Config, key: &Key) -> Result<(), Error> {
        match config.fault {
            Some(Fault::CreateTerminal) => {
                Err(Error::terminal("CreateError", "simulated terminal fault"))
            }
            Some(Fault::CreateRetryable) => match config.fault_seconds {
                Some(seconds) if self.failing.remaining(key, seconds).is_none() => Ok(()),
                _ => Err(Error::retryable("simulated retryable fault")),
            },
            _ => config.fail_if_flaky(),
        }
    }

    /// Waits for `bootSeconds`, and then creates the Node.
    async fn boot(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let key = request.key();
        let workload = request.workload()?;
        if let Some(left) = self.booting.remaining(&key, config.boot_seconds) {
            return Ok(Progress::pending(left, "the simulated server is booting"));
        }

        let node = new_node(request, free_node_name(request.machine, workload)?, config);
        // The ledger is written first, so that no crash can leave a ready Node that it lacks.
        self.record(BOOTED, request)?;
        match request.writer.create(workload.nodes(), &node).await {
            Ok(_) => Ok(Progress::Done(Server::new(provider_id(request)))),
            Err(WriteError::Refused(status)) if status.is_invalid() => {
                Err(Error::invalid(&status.message))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Config {
    fn fail_if_flaky(&self) -> Result<(), Error> {
        if self.fault == Some(Fault::Flaky) && fastrand::u8(..4) == 0 {
            return Err(Error::retryable("simulated passing fault"));
        }
        Ok(())
    }
}

impl MachineActuator for SimulatedMachines {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        let exists = self.has_server(request)?;
        Ok(exists.then(|| Server::new(provider_id(request))))
    }

    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        self.fail_before_create(config, &request.key())?;

        // With a ledger the server exists before its Node does, and `finish` boots it.
        let progress = if self.ledger.is_some() {
            self.record(CREATED, request)?;
            Progress::Done(Server::new(provider_id(request)))
        } else {
            self.boot(config, request).await?
        };

        if matches!(progress, Progress::Done(_)) && config.fault == Some(Fault::CreateReplyLost) {
            return Err(Error::retryable("simulated lost reply"));
        }
        config.fail_if_flaky()?;
        Ok(progress)
    }

    async fn finish(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
        server: Server,
    ) -> Result<Progress<Server>, Error> {
        let awaits_node = self.ledger.is_some() && running_node(request)?.is_none();
        if awaits_node {
            self.boot(config, request).await
        } else {
            Ok(Progress::Done(server))
        }
    }

    async fn delete(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        self.booting.forget(&request.key());
        self.failing.forget(&request.key());
        if !self.has_server(request)? {
            return Ok(Progress::Done(()));
        }

        self.record(STOPPING, request)?;
        if config.fault == Some(Fault::DeleteRetryable) {
            return Err(Error::retryable("simulated retryable fault"));
        }
        if let Some(left) = self
            .deleting
            .remaining(&request.key(), config.delete_seconds)
        {
            return Ok(Progress::pending(
                left,
                "the simulated server is shutting down",
            ));
        }
        config.fail_if_flaky()?;

        // An error is ignored here. Like a real server, one in a ledger can be destroyed while its
        // cluster is unreachable.
        if let Ok(Some(node)) = running_node(request) {
            let mut off = Node::clone(&node);
            off.annotations_mut()
                .insert(POWERED_OFF.to_owned(), String::new());
            request
                .writer
                .update(request.workload()?.nodes(), &node, &off)
                .await?;
        }
        self.record(DESTROYED, request)?;
        config.fail_if_flaky()?;
        Ok(Progress::Done(()))
    }

    async fn describe(
        &self,
        config: &Config,
        _: NamespaceRequest<'_>,
    ) -> Result<Description, Error> {
        Ok(Description {
            failure_domains: config.failure_domains.clone(),
            capacity: config.capacity.clone(),
        })
    }

    async fn list(&self, _: NamespaceRequest<'_>) -> Result<Option<Vec<ListedServer>>, Error> {
        let Some(ledger) = &self.ledger else {
            return Ok(None);
        };
        let listed = |machine: Key| {
            let namespace = machine.namespace();
            let id = format!("{ID_PREFIX}{namespace}/{}_{namespace}", machine.name());
            ListedServer::new(id, namespace, machine.name())
        };
        Ok(Some(ledger.servers()?.into_iter().map(listed).collect()))
    }

    async fn run_in_background(&self, workload: Workload) {
        kubelet::run(workload).await;
    }
}

fn provider_id(request: MachineRequest<'_>) -> String {
    request.provider_id(&format!("{ID_PREFIX}{}", request.key().namespace()))
}

fn running_node(request: MachineRequest<'_>) -> Result<Option<Arc<Node>>, Error> {
    let nodes = request.workload()?.nodes_with_id(&provider_id(request));
    Ok(nodes
        .into_iter()
        .find(|node| !node.annotations().contains_key(POWERED_OFF)))
}

/// A name for the Machine's Node that no other Node has.
///
/// Machines in different namespaces may share a name, which their Nodes cannot. So unless the spec
/// gives the Node's name, the second choice has the namespace in it.
fn free_node_name(machine: &Machine, workload: &Workload) -> Result<String, Error> {
    let key = Key::of(machine);
    let settings = &machine.spec.node;
    let candidates = match settings.name.as_deref() {
        Some(name) if !name.is_empty() => vec![name.to_owned()],
        _ => {
            let prefix = settings.generate_name.as_deref().unwrap_or_default();
            let name = format!("{prefix}{}", key.name());
            let qualified = format!("{name}.{}", key.namespace());
            vec![name, qualified]
        }
    };

    for name in &candidates {
        if workload.nodes().get(&Key::new("", name)).is_none() {
            return Ok(name.clone());
        }
    }
    let message = format!("the Node name is taken: {}", candidates.join(", "));
    Err(Error::invalid(message))
}

fn new_node(request: MachineRequest<'_>, name: String, config: &Config) -> Node {
    let is_ready = config.fault != Some(Fault::NeverReady);
    let mut node = Node::default();
    node.spec.provider_id = Some(provider_id(request));
    node.status.conditions = vec![kubelet::ready_condition(is_ready)];
    node.status.addresses = vec![NodeAddress::new("Hostname", &name)];
    if let Some(version) = &request.machine.spec.version
        && !version.is_empty()
    {
        node.status.node_info.kubelet_version = format!("v{}", version.trim_start_matches('v'));
    }
    node.metadata.name = Some(name);
    if let Some(zone) = request.machine.spec.failure_domain() {
        node.labels_mut()
            .insert(label::ZONE.to_owned(), zone.to_owned());
    }
    node.follow(request.machine);
    node
}
