//! A remote provider behind the traits that the controllers call.

use super::Remote;
use crate::{
    ClusterProvider, ClusterRequest, Description, Error, Infrastructure, MachineProvider,
    MachineRequest, NamespaceRequest, Progress, Provider, Server, Workload, actuator::Sealed,
    bootstrap, config, outcome::Answer,
};
use futures::{FutureExt, future::BoxFuture};
use slipway_api::{
    ConfigSchema,
    v1beta1::{ConfigKind, ListedServer},
};
use slipway_core::{Fault, Opaque, Path};
use slipway_operator::Permission;
use std::sync::Arc;

/// A remote provider, with the kinds that it claims for Machines or those for Clusters.
pub(crate) struct Serving {
    remote: Arc<Remote>,
    kinds: Vec<ServedKind>,
}

struct ServedKind {
    name: String,
    /// Admission refuses a schema that does not parse, but admission can be switched off.
    schema: Option<Result<ConfigSchema, Fault>>,
}

impl Serving {
    pub(crate) fn new(remote: &Arc<Remote>, kinds: &[ConfigKind]) -> Self {
        let parse = |schema| ConfigSchema::parse(schema, &Path::new("schema"));
        let kinds = kinds.iter().map(|served| ServedKind {
            name: served.kind.clone(),
            schema: served.schema.as_ref().map(parse),
        });
        Self {
            remote: remote.clone(),
            kinds: kinds.collect(),
        }
    }

    fn kind_of(&self, config: &Opaque) -> Option<&ServedKind> {
        let name = config.kind()?;
        self.kinds.iter().find(|kind| kind.name == name)
    }
}

impl Sealed for Serving {}

impl Provider for Serving {
    fn name(&self) -> &str {
        &self.remote.name
    }

    fn kinds(&self) -> Vec<&str> {
        self.kinds.iter().map(|kind| kind.name.as_str()).collect()
    }

    fn claims(&self, config: &Opaque) -> bool {
        self.kind_of(config).is_some()
    }

    fn check(&self, config: &Opaque, path: &Path) -> Vec<Fault> {
        match self.kind_of(config).and_then(|kind| kind.schema.as_ref()) {
            Some(Ok(schema)) => schema.check(config, path),
            Some(Err(fault)) => {
                let detail = format!("its Provider is invalid: {fault}");
                vec![Fault::forbidden(path.clone(), detail)]
            }
            None => Vec::new(),
        }
    }

    fn check_node_name(&self, name: &str) -> Option<&'static str> {
        bootstrap::check_node_name(name).filter(|_| self.uses_cloud_init())
    }

    fn uses_cloud_init(&self) -> bool {
        self.remote.spec.cloud_init.is_some()
    }

    fn accepts(&self, config: &Opaque) -> Result<(), Error> {
        match self.check(config, &Path::new("config")).first() {
            Some(fault) => Err(config::invalid(fault.path())),
            None => Ok(()),
        }
    }

    fn permissions(&self) -> Vec<Permission> {
        Vec::new()
    }
}

impl MachineProvider for Serving {
    fn find<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Option<Server>> {
        self.remote.find_server(config, request).boxed()
    }

    /// Only a new server's config is held to the schema. A Machine's author can write a claim, and
    /// a server that exists must still be deleted after the schema has become stricter.
    fn create<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<Server>> {
        async move {
            if !self.claims(config) {
                let name = self.name();
                return Err(Error::retryable(format!(
                    "the provider {name:?} takes no new Machines of this kind"
                )));
            }
            self.accepts(config)?;
            bootstrap::require_effect(request.machine, self.uses_cloud_init())?;
            self.remote.create_server(config, request).await
        }
        .boxed()
    }

    fn finish<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        server: Server,
    ) -> Answer<'a, Progress<Server>> {
        self.remote.finish_server(config, request, server).boxed()
    }

    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<()>> {
        self.remote.delete_server(config, request).boxed()
    }

    fn describe<'a>(
        &'a self,
        config: &'a Opaque,
        request: NamespaceRequest<'a>,
    ) -> Answer<'a, Description> {
        self.remote.describe(config, request).boxed()
    }

    fn list<'a>(&'a self, request: NamespaceRequest<'a>) -> Answer<'a, Option<Vec<ListedServer>>> {
        self.remote.list(request).boxed()
    }

    fn run_in_background(&self, _: Workload) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }
}

impl ClusterProvider for Serving {
    fn reconcile<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<Infrastructure>> {
        async move {
            self.accepts(config)?;
            self.remote.reconcile_cluster(config, request).await
        }
        .boxed()
    }

    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<()>> {
        self.remote.delete_cluster(config, request).boxed()
    }
}
