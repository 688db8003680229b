//! An example provider. Each Machine of `kind: KwokMachine` becomes a fake Node, which KWOK keeps Ready if it runs.

use slipway_controllers::provider::{
    Actuator, Error, MachineActuator, MachineRequest, Node, Progress, Providers, Server,
};
use slipway_framework::prelude::{Permission, ResourceExt};

/// The providers that the manager runs.
pub fn providers() -> Providers {
    Providers::default().with_machines(Kwok)
}

struct Kwok;

#[derive(serde::Deserialize)]
struct Config {
    zone: Option<String>,
}

impl Actuator for Kwok {
    const NAME: &str = "kwok";
    const KIND: &str = "KwokMachine";
    type Config = Config;

    fn permissions(&self) -> Vec<Permission> {
        vec![Permission::new("", "nodes", &["create", "delete"])]
    }
}

impl MachineActuator for Kwok {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        let id = provider_id(request);
        Ok(request
            .workload()?
            .nodes_with_id(&id)
            .first()
            .map(|_| Server::new(id)))
    }

    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let key = request.key();
        let mut node = Node::default();
        node.metadata.name = Some(format!("{}.{}", key.name(), key.namespace()));
        node.spec.provider_id = Some(provider_id(request));
        node.annotations_mut()
            .insert("kwok.x-k8s.io/node".to_owned(), "fake".to_owned());
        node.labels_mut().extend(
            config
                .zone
                .clone()
                .map(|zone| ("topology.kubernetes.io/zone".to_owned(), zone)),
        );
        node.follow(request.machine);
        // The cache shows this write before the next call, so `find` cannot miss it.
        request
            .writer
            .create(request.workload()?.nodes(), &node)
            .await?;
        Ok(Progress::Done(Server::new(provider_id(request))))
    }

    async fn delete(&self, _: &Config, request: MachineRequest<'_>) -> Result<Progress<()>, Error> {
        let workload = request.workload()?;
        for node in workload.nodes_with_id(&provider_id(request)) {
            request.writer.delete(workload.nodes(), &node).await?;
        }
        Ok(Progress::Done(()))
    }
}

/// It goes by the Machine's name, which outlasts a restore as its UID does not.
fn provider_id(request: MachineRequest<'_>) -> String {
    request.provider_id(&format!("kwok://{}", request.key().namespace()))
}
