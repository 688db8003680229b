//! An example provider, which turns each Machine whose config has `kind: KwokMachine` into a Node.
//!
//! A real provider would create a server at a cloud, and the server's kubelet would register the
//! Node. Here the "server" is just a Node object, which KWOK (Kubernetes WithOut Kubelet) keeps
//! Ready if it runs in the cluster.
//!
//! A provider only finds, creates and deletes servers. Slipway's controllers do the rest: the
//! finalizer, the status, the retries and the drain.

use slipway_controllers::provider::{
    Actuator, Error, MachineActuator, MachineRequest, Node, Progress, Providers, Server,
};
use slipway_framework::prelude::{Permission, ResourceExt};

/// The providers that this example's manager runs.
pub fn providers() -> Providers {
    Providers::default().with_machines(Kwok)
}

struct Kwok;

/// A Machine's `spec.provider.config`. Admission refuses a config that does not decode as this.
#[derive(serde::Deserialize)]
struct Config {
    /// The value for the Node's zone label.
    zone: Option<String>,
}

impl Actuator for Kwok {
    /// This is recorded on each Machine, so it must never change.
    const NAME: &str = "kwok";
    /// The provider gets the Machines whose config has this `kind`.
    const KIND: &str = "KwokMachine";
    type Config = Config;

    /// These are added to the manager's ClusterRole.
    fn permissions(&self) -> Vec<Permission> {
        vec![Permission::new("", "nodes", &["create", "delete"])]
    }
}

// The manager can crash during any of these calls, and then repeats it. So none of them keeps
// anything in memory.
impl MachineActuator for Kwok {
    /// Must see a server from the moment that `create` asked for it, or a second one is created.
    async fn find(
        &self,
        _config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Option<Server>, Error> {
        // The workload cluster is the one that the Machine's Node joins.
        let workload = request.workload()?;
        let id = provider_id(request);
        if workload.nodes_with_id(&id).is_empty() {
            return Ok(None);
        }
        Ok(Some(Server::new(id)))
    }

    /// Is called only after `find` has found no server.
    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let workload = request.workload()?;
        let node = fake_node(config, request);
        // The Node cache shows a write through `writer` before the next call, so `find` sees it.
        request.writer.create(workload.nodes(), &node).await?;

        // A provider whose servers take time to appear would return `Progress::pending` here.
        Ok(Progress::Done(Server::new(provider_id(request))))
    }

    /// Is called once the Node has been drained. It must succeed if the server is already gone.
    async fn delete(
        &self,
        _config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        let workload = request.workload()?;
        for node in workload.nodes_with_id(&provider_id(request)) {
            request.writer.delete(workload.nodes(), &node).await?;
        }
        Ok(Progress::Done(()))
    }
}

/// The ID that links the Machine to its Node.
///
/// It derives from the Machine's name and not from its UID, which a restore from backup changes.
fn provider_id(request: MachineRequest<'_>) -> String {
    request.provider_id(&format!("kwok://{}", request.key().namespace()))
}

fn fake_node(config: &Config, request: MachineRequest<'_>) -> Node {
    let key = request.key();
    let mut node = Node::default();
    // Nodes have no namespace, so the name includes the Machine's to be unique.
    node.metadata.name = Some(format!("{}.{}", key.name(), key.namespace()));
    node.spec.provider_id = Some(provider_id(request));

    // KWOK simulates a kubelet for the Nodes that have this annotation.
    node.annotations_mut()
        .insert("kwok.x-k8s.io/node".to_owned(), "fake".to_owned());
    if let Some(zone) = &config.zone {
        node.labels_mut()
            .insert("topology.kubernetes.io/zone".to_owned(), zone.clone());
    }

    // Copy the labels, annotations and taints that the Machine's spec asks for.
    node.follow(request.machine);
    node
}
