//! Simulated servers. The Node is the server, so they outlive the manager as real ones would.

use super::{Simulated, Stopwatches, kubelet};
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

impl MachineActuator for SimulatedMachines {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        Ok(running_node(request)?.map(|_| Server::new(provider_id(&request.key()))))
    }

    async fn create(&self, config: &Config, request: MachineRequest<'_>) -> Result<Progress<Server>, Error> {
        let (key, workload) = (request.key(), request.workload()?);
        let lasts = |seconds| self.failing.remaining(key.clone(), seconds).is_some();
        match config.fault {
            Some(Fault::CreateTerminal) => return Err(Error::terminal("CreateError", "simulated terminal fault")),
            Some(Fault::CreateRetryable) if config.fault_seconds.is_none_or(lasts) => {
                return Err(Error::retryable("simulated retryable fault"));
            }
            _ => {}
        }
        if let Some(left) = self.booting.remaining(key.clone(), config.boot_seconds) {
            return Ok(Progress::pending(left, "the simulated server is booting"));
        }

        let node = new_node(request.machine, free_name(request.machine, workload)?, config);
        match request.writer.create(workload.nodes(), &node).await {
            Ok(_) if config.fault == Some(Fault::CreateReplyLost) => Err(Error::retryable("simulated lost reply")),
            Ok(_) => Ok(Progress::Done(Server::new(provider_id(&key)))),
            Err(WriteError::Refused(status)) if status.is_invalid() => {
                Err(Error::terminal("InvalidConfiguration", &status.message))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn delete(&self, config: &Config, request: MachineRequest<'_>) -> Result<Progress<()>, Error> {
        self.booting.forget(&request.key());
        self.failing.forget(&request.key());
        let Some(node) = running_node(request)? else { return Ok(Progress::Done(())) };
        if config.fault == Some(Fault::DeleteRetryable) {
            return Err(Error::retryable("simulated retryable fault"));
        }
        if let Some(left) = self.deleting.remaining(request.key(), config.delete_seconds) {
            return Ok(Progress::pending(left, "the simulated server is shutting down"));
        }
        let mut off = Node::clone(&node);
        off.annotations_mut().insert(POWERED_OFF.to_owned(), String::new());
        request.writer.update(request.workload()?.nodes(), &node, &off).await?;
        Ok(Progress::Done(()))
    }

    async fn attend(&self, workload: Workload) {
        kubelet::run(workload).await;
    }
}

fn provider_id(machine: &Key) -> String {
    format!("{ID_PREFIX}{machine}")
}

fn running_node(request: MachineRequest<'_>) -> Result<Option<Arc<Node>>, Error> {
    let nodes = request.workload()?.nodes_with_id(&provider_id(&request.key()));
    Ok(nodes.into_iter().find(|node| !node.annotations().contains_key(POWERED_OFF)))
}

/// Machines of different namespaces may share a name, which their Nodes cannot.
fn free_name(machine: &Machine, workload: &Workload) -> Result<String, Error> {
    let (key, settings) = (Key::of(machine), &machine.spec.node);
    let name = format!("{}{}", settings.generate_name.as_deref().unwrap_or_default(), key.name());
    let candidates = match settings.name.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => vec![name.to_owned()],
        None => vec![name.clone(), format!("{name}.{}", key.namespace())],
    };
    let free = candidates.iter().find(|name| workload.nodes().get(&Key::new("", name)).is_none());
    let taken =
        || Error::terminal("InvalidConfiguration", format!("the Node name is taken: {}", candidates.join(", ")));
    free.cloned().ok_or_else(taken)
}

fn new_node(machine: &Machine, name: String, config: &Config) -> Node {
    let mut node = Node::default();
    node.spec.provider_id = Some(provider_id(&Key::of(machine)));
    node.status.conditions = vec![kubelet::ready_condition(config.fault != Some(Fault::NeverReady))];
    node.status.addresses = vec![NodeAddress::new("Hostname", &name)];
    let version = machine.spec.version.as_deref().filter(|version| !version.is_empty());
    node.status.node_info.kubelet_version =
        version.map(|it| format!("v{}", it.trim_start_matches('v'))).unwrap_or_default();
    node.metadata.name = Some(name);
    node.follow(machine);
    node
}
