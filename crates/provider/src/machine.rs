//! The provider's side of a Machine.

use crate::{Actuator, Error, Progress, Provider, Secrets, Workload, actuator::Erased};
use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use slipway_api::v1beta1::{Cluster, Machine, NodeAddress};
use slipway_core::Opaque;
use slipway_operator::{Key, Writer};

/// Builds and destroys servers.
///
/// Calls for one Machine never overlap, but any call may be cut short by a crash and then repeated. None may block:
/// the webhooks share the thread, so use `spawn_blocking` for a blocking SDK.
pub trait MachineActuator: Actuator {
    /// Looks for the server that was created for this Machine, and changes nothing.
    ///
    /// It must find a server from the moment that [`create`](Self::create) asks for it, as that is what prevents a
    /// second one. Go by [`MachineRequest::key`]. A restored Machine has a new UID, and `spec.providerID` is its
    /// author's word: the Node of the server that this returns will be drained and deleted with the Machine.
    fn find(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Option<Server>, Error>> + Send;

    /// Creates the server. It is called only after [`find`](Self::find) has found none.
    fn create(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Progress<Server>, Error>> + Send;

    /// Takes a server that exists through the rest of its set-up. It is called until it is done.
    fn finish(
        &self,
        _config: &Self::Config,
        _request: MachineRequest<'_>,
        server: Server,
    ) -> impl Future<Output = Result<Progress<Server>, Error>> + Send {
        async { Ok(Progress::Done(server)) }
    }

    /// Destroys the server and whatever else was made for the Machine. It is done if there is nothing left.
    ///
    /// The Node has been drained by now, and is deleted afterwards. Every error is retried.
    fn delete(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Progress<()>, Error>> + Send;

    /// Background work in one workload cluster. It runs while the manager leads and is connected to that cluster.
    fn attend(&self, _workload: Workload) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The Machine that a call is about.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct MachineRequest<'a> {
    /// The Machine.
    pub machine: &'a Machine,
    /// Its Cluster, if it has one.
    pub cluster: Option<&'a Cluster>,
    /// Makes writes that the caches will show before the next call. Its `require_lease` guards any other write.
    pub writer: &'a Writer,
    workload: Option<&'a Workload>,
    management: Option<&'a Client>,
    secrets: Option<&'a Secrets>,
}

impl<'a> MachineRequest<'a> {
    /// `workload` is `None` while that cluster cannot be reached.
    pub fn new(
        machine: &'a Machine,
        cluster: Option<&'a Cluster>,
        workload: Option<&'a Workload>,
        writer: &'a Writer,
    ) -> Self {
        Self {
            machine,
            cluster,
            writer,
            workload,
            management: None,
            secrets: None,
        }
    }

    /// Adds the client that [`management`](Self::management) gives.
    pub fn managed_in(self, client: &'a Client) -> Self {
        Self {
            management: Some(client),
            ..self
        }
    }

    /// The cluster that the Machine itself is in, with the provider's own objects and Secrets.
    pub fn management(&self) -> Result<&'a Client, Error> {
        self.management
            .ok_or_else(|| Error::retryable("the request names no management cluster"))
    }

    /// Adds the copies that [`secret`](Self::secret) falls back on.
    pub fn with_secrets(self, secrets: &'a Secrets) -> Self {
        Self {
            secrets: Some(secrets),
            ..self
        }
    }

    /// A Secret of the Machine's namespace.
    ///
    /// If the Secret is gone and the Machine is being deleted, this gives the last copy that the manager read.
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        let key = Key::new(self.key().namespace(), name);
        let secrets = match self.secrets {
            Some(secrets) => secrets.clone(),
            None => Secrets::new(self.management()?.clone()),
        };
        let is_deleting = self.machine.metadata.deletion_timestamp.is_some();
        Ok(secrets
            .get(&key)
            .await?
            .or_else(|| secrets.last_read(&key).filter(|_| is_deleting)))
    }

    /// The Machine's namespace and name, which survive a migration or a restore.
    pub fn key(&self) -> Key {
        Key::of(self.machine)
    }

    /// A provider ID for the Machine's server: `PREFIX/NAME_NAMESPACE`.
    ///
    /// The cluster autoscaler tells servers apart by the last segment alone, so that has the namespace too. A server
    /// that has the ID `PREFIX/NAME` already keeps it, since a Node's ID cannot change.
    pub fn provider_id(&self, prefix: &str) -> String {
        let key = self.key();
        let short = format!("{prefix}/{}", key.name());
        let confirmed = self
            .machine
            .status
            .as_ref()
            .and_then(|status| status.confirmed_provider_id.as_deref());
        let has_short = match confirmed.or(self.machine.spec.provider_id()) {
            Some(id) => id == short,
            None => self
                .workload
                .is_some_and(|workload| !workload.nodes_with_id(&short).is_empty()),
        };
        if has_short {
            short
        } else {
            format!("{short}_{}", key.namespace())
        }
    }

    /// The cluster that the Node joins. It may be down, as it is before its first control-plane Machine.
    pub fn workload(&self) -> Result<&'a Workload, Error> {
        self.workload
            .ok_or_else(|| Error::retryable("the workload cluster cannot be reached"))
    }
}

/// What a provider observed of a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// The ID that its Node will have in `spec.providerID`.
    ///
    /// If either has none, the Node is known by its annotation `cluster.k8s.io/machine`, or by `addresses`.
    pub provider_id: String,
    /// Its addresses. If there are none, the Machine shows its Node's.
    pub addresses: Vec<NodeAddress>,
    /// Anything to show in the Machine's `status.providerStatus`. A restore loses it.
    pub status: Option<Opaque>,
}

impl Server {
    /// A server of which only the ID is known.
    pub fn new(provider_id: impl Into<String>) -> Self {
        Self {
            provider_id: provider_id.into(),
            addresses: Vec::new(),
            status: None,
        }
    }
}

type Call<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// A [`MachineActuator`] as the controllers call it, with its configuration still undecoded.
pub trait MachineProvider: Provider {
    /// See [`MachineActuator::find`].
    fn find<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Option<Server>>;
    /// See [`MachineActuator::create`].
    fn create<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Progress<Server>>;
    /// See [`MachineActuator::finish`].
    fn finish<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        server: Server,
    ) -> Call<'a, Progress<Server>>;
    /// See [`MachineActuator::delete`].
    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Progress<()>>;
    /// See [`MachineActuator::attend`].
    fn attend(&self, workload: Workload) -> BoxFuture<'_, ()>;
}

impl<A: MachineActuator> MachineProvider for Erased<A> {
    fn find<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Option<Server>> {
        async move { self.0.find(&self.decode(config)?, request).await }.boxed()
    }

    fn create<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Progress<Server>> {
        async move { self.0.create(&self.decode(config)?, request).await }.boxed()
    }

    fn finish<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        server: Server,
    ) -> Call<'a, Progress<Server>> {
        async move { self.0.finish(&self.decode(config)?, request, server).await }.boxed()
    }

    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Call<'a, Progress<()>> {
        async move { self.0.delete(&self.decode(config)?, request).await }.boxed()
    }

    fn attend(&self, workload: Workload) -> BoxFuture<'_, ()> {
        self.0.attend(workload).boxed()
    }
}
