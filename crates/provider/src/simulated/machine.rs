//! Simulated servers. The Node is the server, so they outlive the manager as real ones would.

use super::{
    Simulated, Stopwatches, kubelet,
    ledger::{BOOTED, CREATED, DESTROYED, Ledger, STOPPING},
};
use crate::{Actuator, Error, MachineActuator, MachineRequest, Node, Progress, Server, Workload};
use kube::ResourceExt;
use serde::Deserialize;
use slipway_api::v1beta1::{Machine, NodeAddress};
use slipway_operator::{Key, Permission, WriteError};
use std::sync::Arc;

pub(super) const ID_PREFIX: &str = "simulated://";
/// Marks the Node of a destroyed server, which stays until the controller deletes it.
pub(super) const POWERED_OFF: &str = "simulated.cluster.k8s.io/powered-off";

#[derive(Default)]
pub(super) struct SimulatedMachines {
    booting: Stopwatches,
    failing: Stopwatches,
    deleting: Stopwatches,
    ledger: Option<Ledger>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    boot_seconds: u32,
    delete_seconds: u32,
    fault: Option<Fault>,
    /// How long a `CreateRetryable` fault lasts. Without it, for ever.
    fault_seconds: Option<u32>,
}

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
    const NAME: &str = Simulated::NAME;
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

    fn record(&self, word: &str, request: MachineRequest<'_>) -> Result<(), Error> {
        request.writer.require_lease()?;
        self.ledger
            .as_ref()
            .map_or(Ok(()), |ledger| ledger.record(word, &request.key()))
    }

    fn has_server(&self, request: MachineRequest<'_>) -> Result<bool, Error> {
        match &self.ledger {
            Some(ledger) => ledger.has_server(&request.key()),
            None => Ok(running_node(request)?.is_some()),
        }
    }

    async fn boot(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let key = request.key();
        let workload = request.workload()?;
        if let Some(left) = self.booting.remaining(key.clone(), config.boot_seconds) {
            return Ok(Progress::pending(left, "the simulated server is booting"));
        }
        let node = new_node(request, free_name(request.machine, workload)?, config);
        // Before the Node, which a crash could otherwise leave ready and unrecorded.
        self.record(BOOTED, request)?;
        match request.writer.create(workload.nodes(), &node).await {
            Ok(_) => Ok(Progress::Done(Server::new(provider_id(request)))),
            Err(WriteError::Refused(status)) if status.is_invalid() => {
                Err(Error::terminal("InvalidConfiguration", &status.message))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Config {
    fn stumble(&self) -> Result<(), Error> {
        let stumbles = self.fault == Some(Fault::Flaky) && fastrand::u8(..4) == 0;
        if stumbles {
            Err(Error::retryable("simulated passing fault"))
        } else {
            Ok(())
        }
    }
}

impl MachineActuator for SimulatedMachines {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        Ok(self
            .has_server(request)?
            .then(|| Server::new(provider_id(request))))
    }

    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let key = request.key();
        let lasts = |seconds| self.failing.remaining(key.clone(), seconds).is_some();
        match config.fault {
            Some(Fault::CreateTerminal) => {
                return Err(Error::terminal("CreateError", "simulated terminal fault"));
            }
            Some(Fault::CreateRetryable) if config.fault_seconds.is_none_or(lasts) => {
                return Err(Error::retryable("simulated retryable fault"));
            }
            _ => config.stumble()?,
        }
        let progress = match &self.ledger {
            Some(_) => self
                .record(CREATED, request)
                .map(|()| Progress::Done(Server::new(provider_id(request))))?,
            None => self.boot(config, request).await?,
        };
        if matches!(progress, Progress::Done(_)) && config.fault == Some(Fault::CreateReplyLost) {
            return Err(Error::retryable("simulated lost reply"));
        }
        config.stumble().map(|()| progress)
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
            .remaining(request.key(), config.delete_seconds)
        {
            return Ok(Progress::pending(
                left,
                "the simulated server is shutting down",
            ));
        }
        config.stumble()?;
        // A server in a ledger can be destroyed while its cluster is out of reach, as a real one can.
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
        config.stumble().map(Progress::Done)
    }

    async fn attend(&self, workload: Workload) {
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

/// Machines of different namespaces may share a name, which their Nodes cannot.
fn free_name(machine: &Machine, workload: &Workload) -> Result<String, Error> {
    let key = Key::of(machine);
    let settings = &machine.spec.node;
    let name = format!(
        "{}{}",
        settings.generate_name.as_deref().unwrap_or_default(),
        key.name()
    );
    let candidates = match settings.name.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => vec![name.to_owned()],
        None => vec![name.clone(), format!("{name}.{}", key.namespace())],
    };
    let free = candidates
        .iter()
        .find(|name| workload.nodes().get(&Key::new("", name)).is_none());
    let taken = || {
        Error::terminal(
            "InvalidConfiguration",
            format!("the Node name is taken: {}", candidates.join(", ")),
        )
    };
    free.cloned().ok_or_else(taken)
}

fn new_node(request: MachineRequest<'_>, name: String, config: &Config) -> Node {
    let machine = request.machine;
    let mut node = Node::default();
    node.spec.provider_id = Some(provider_id(request));
    node.status.conditions = vec![kubelet::ready_condition(
        config.fault != Some(Fault::NeverReady),
    )];
    node.status.addresses = vec![NodeAddress::new("Hostname", &name)];
    let version = machine
        .spec
        .version
        .as_deref()
        .filter(|version| !version.is_empty());
    node.status.node_info.kubelet_version = version
        .map(|it| format!("v{}", it.trim_start_matches('v')))
        .unwrap_or_default();
    node.metadata.name = Some(name);
    node.follow(machine);
    node
}
