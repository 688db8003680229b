//! The provider's side of a Machine.

use crate::{Actuator, Error, Progress, Provider, Secrets, Workload, actuator::Erased};
use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use slipway_api::v1beta1::{Cluster, Machine, NodeAddress};
use slipway_core::Opaque;
use slipway_operator::{Key, Writer};

/// Builds and destroys the servers behind Machines.
///
/// The Machine controller calls [`find`](Self::find), then [`create`](Self::create) if that found
/// nothing, then [`finish`](Self::finish). When the Machine is deleted, the controller drains its
/// Node and calls [`delete`](Self::delete). It writes all status itself, and links the Machine to
/// the Node that has the server's [`provider_id`](Server::provider_id).
///
/// # Rules
///
/// - **Any call may be repeated.** A crash may cut it short, and another manager may make the next
///   call. Keep nothing in memory that the next call needs.
/// - **Do not wait.** Return [`Progress::pending`] for slow work, and the call is repeated. A call
///   that takes five minutes is cancelled.
/// - **Do not block.** Calls share the manager's worker threads, so use `spawn_blocking` for a
///   blocking SDK.
/// - **Expect concurrency.** Calls for one Machine never overlap, but calls for different Machines
///   run in parallel.
/// - **Only the leader may change things.** The controller checks its Lease before each call. In a
///   call that makes several changes, call `request.writer.require_lease()` before each.
///
/// [`Conformance`](crate::Conformance) tests an implementation.
///
/// # Example
///
/// ```
/// use slipway_provider::{
///     Actuator, Error, MachineActuator, MachineRequest, Progress, Providers, Server,
/// };
/// use std::time::Duration;
///
/// # struct CloudApi;
/// # impl CloudApi {
/// #     async fn id_by_tag(&self, _: &str) -> Result<Option<String>, Error> { Ok(None) }
/// #     async fn launch(&self, _: &str, _: &str) -> Result<String, Error> { Ok("i-1".into()) }
/// #     async fn terminate(&self, _: &str) -> Result<(), Error> { Ok(()) }
/// # }
/// #[derive(serde::Deserialize)]
/// struct Config {
///     size: String,
/// }
///
/// struct Cloud {
///     api: CloudApi,
/// }
///
/// impl Actuator for Cloud {
///     const NAME: &str = "cloud";
///     const KIND: &str = "CloudMachine";
///     type Config = Config;
/// }
///
/// impl MachineActuator for Cloud {
///     async fn find(
///         &self,
///         _config: &Config,
///         request: MachineRequest<'_>,
///     ) -> Result<Option<Server>, Error> {
///         let id = self.api.id_by_tag(&request.key().to_string()).await?;
///         Ok(id.map(|id| Server::new(format!("cloud://{id}"))))
///     }
///
///     async fn create(
///         &self,
///         config: &Config,
///         request: MachineRequest<'_>,
///     ) -> Result<Progress<Server>, Error> {
///         // The same request creates the server and tags it, so `find` can never miss it.
///         let tag = request.key().to_string();
///         let id = self.api.launch(&config.size, &tag).await?;
///         Ok(Progress::Done(Server::new(format!("cloud://{id}"))))
///     }
///
///     async fn delete(
///         &self,
///         _config: &Config,
///         request: MachineRequest<'_>,
///     ) -> Result<Progress<()>, Error> {
///         let Some(id) = self.api.id_by_tag(&request.key().to_string()).await? else {
///             return Ok(Progress::Done(()));
///         };
///         self.api.terminate(&id).await?;
///         Ok(Progress::pending(Duration::from_secs(5), "the server is shutting down"))
///     }
/// }
///
/// let providers = Providers::default().with_machines(Cloud { api: CloudApi });
/// assert_eq!(providers.machines()[0].name(), "cloud");
/// ```
pub trait MachineActuator: Actuator {
    /// Looks for the server that was created for this Machine, and changes nothing.
    ///
    /// It must find a server from the moment that [`create`](Self::create) asks for it, since that
    /// is what prevents a second one.
    ///
    /// Look it up by [`MachineRequest::key`]. The UID will not do, because a restored Machine has a
    /// new one. Nor will `spec.providerID`: the Machine's author can set it to any server's, and
    /// the Node of the server that this returns is drained and deleted with the Machine.
    fn find(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Option<Server>, Error>> + Send;

    /// Creates the server. It is called only after [`find`](Self::find) has found none, and never
    /// for a Machine that has had a server before.
    fn create(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Progress<Server>, Error>> + Send;

    /// Takes a server that exists through the rest of its set-up, such as joining the cluster. It
    /// is called until it is done. The default has nothing to do.
    fn finish(
        &self,
        _config: &Self::Config,
        _request: MachineRequest<'_>,
        server: Server,
    ) -> impl Future<Output = Result<Progress<Server>, Error>> + Send {
        async { Ok(Progress::Done(server)) }
    }

    /// Destroys the server and whatever else was made for the Machine. It is done once nothing is
    /// left, and that includes a Machine for which nothing was ever made.
    ///
    /// The controller drains the Node before the first call, and deletes it after the last. Every
    /// error is retried, even a terminal one.
    fn delete(
        &self,
        config: &Self::Config,
        request: MachineRequest<'_>,
    ) -> impl Future<Output = Result<Progress<()>, Error>> + Send;

    /// Does background work in one workload cluster. The default has none.
    ///
    /// The future runs while the manager is the leader and is connected to that cluster, and is
    /// dropped when either ends. Each new connection calls this again.
    fn run_in_background(&self, _workload: Workload) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The Machine that a call to a [`MachineActuator`] is about, and the clients that it may need.
///
/// It only holds references, so it is cheap to copy.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct MachineRequest<'a> {
    /// The Machine.
    pub machine: &'a Machine,
    /// Its Cluster, if it has one.
    pub cluster: Option<&'a Cluster>,
    /// Makes writes that the caches will show before the next call. Call its `require_lease`
    /// before changing anything in another way.
    pub writer: &'a Writer,
    workload: Option<&'a Workload>,
    management: Option<&'a Client>,
    secrets: Option<&'a Secrets>,
}

impl<'a> MachineRequest<'a> {
    /// A request about this Machine. `workload` is `None` while the cluster that its Node joins
    /// cannot be reached.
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
    pub fn with_management_client(self, client: &'a Client) -> Self {
        Self {
            management: Some(client),
            ..self
        }
    }

    /// A client for the management cluster, which holds the Machine and the provider's own objects.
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

    /// Reads a Secret of the Machine's namespace.
    ///
    /// If the Secret is gone and the Machine is being deleted, this gives the last copy that this
    /// manager process read. Deleting a namespace removes its Secrets before its Machines.
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        let key = Key::new(self.key().namespace(), name);
        let secrets = match self.secrets {
            Some(secrets) => secrets.clone(),
            None => Secrets::new(self.management()?.clone()),
        };

        let secret = secrets.get(&key).await?;
        if secret.is_none() && self.machine.metadata.deletion_timestamp.is_some() {
            return Ok(secrets.last_read(&key));
        }
        Ok(secret)
    }

    /// The Machine's namespace and name, which survive a migration or a restore.
    pub fn key(&self) -> Key {
        Key::of(self.machine)
    }

    /// A provider ID for the Machine's server: `PREFIX/NAME_NAMESPACE`.
    ///
    /// The cluster autoscaler tells servers apart by the last segment alone, so that includes the
    /// namespace. A server that already has the ID `PREFIX/NAME` keeps it, since a Node's ID cannot
    /// change.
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

    /// The cluster that the Node joins. This is a retryable error while that cluster is down, as it
    /// is before its first control-plane Machine runs.
    pub fn workload(&self) -> Result<&'a Workload, Error> {
        self.workload
            .ok_or_else(|| Error::retryable("the workload cluster cannot be reached"))
    }
}

/// What a provider observed of a server. The controller copies it into the Machine's status.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// The ID that its Node will have in `spec.providerID`.
    ///
    /// If this is empty or the Node has no ID, the Node is recognized by its annotation
    /// `cluster.k8s.io/machine`, or by `addresses`. Otherwise it is not drained.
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
    /// See [`MachineActuator::run_in_background`].
    fn run_in_background(&self, workload: Workload) -> BoxFuture<'_, ()>;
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

    fn run_in_background(&self, workload: Workload) -> BoxFuture<'_, ()> {
        self.0.run_in_background(workload).boxed()
    }
}
