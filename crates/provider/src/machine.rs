//! The provider's side of a Machine.

use crate::{
    Actuator, Description, Error, MachineRequest, NamespaceRequest, Progress, Provider, Server,
    ServerAccess, Workload,
    actuator::Erased,
    bootstrap::{UserData, require_effect},
    outcome::Answer,
    redaction::Redaction,
};
use futures::{FutureExt, future::BoxFuture};
use slipway_api::v1beta1::ListedServer;
use slipway_core::Opaque;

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

    /// Says where servers of this configuration can be built, and how large they are. Pools spread
    /// over those zones, so build each server in its Machine's `spec.failureDomain`. The default
    /// says nothing.
    fn describe(
        &self,
        _config: &Self::Config,
        _request: NamespaceRequest<'_>,
    ) -> impl Future<Output = Result<Description, Error>> + Send {
        async { Ok(Description::default()) }
    }

    /// Lists every server that it has made, so that the manager can report those without a Machine.
    /// Only a provider that is served is asked, since the report goes into its Provider. The
    /// default, `None`, says that it cannot.
    fn list(
        &self,
        _request: NamespaceRequest<'_>,
    ) -> impl Future<Output = Result<Option<Vec<ListedServer>>, Error>> + Send {
        async { Ok(None) }
    }

    /// How to run kubeadm on its servers, if it can log in to them. A ControlPlane needs either this
    /// or [cloud-init](Actuator::CLOUD_INIT_PROVIDER_ID).
    fn server_access(&self) -> Option<&dyn ServerAccess> {
        None
    }

    /// Does background work in one workload cluster. The default has none.
    ///
    /// The future runs while the manager is the leader and is connected to that cluster, and is
    /// dropped when either ends. Each new connection calls this again.
    fn run_in_background(&self, _workload: Workload) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// A [`MachineActuator`] as the controllers call it, with its configuration still undecoded.
pub trait MachineProvider: Provider {
    /// See [`MachineActuator::find`].
    fn find<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Option<Server>>;
    /// See [`MachineActuator::create`].
    fn create<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<Server>>;
    /// See [`MachineActuator::finish`].
    fn finish<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        server: Server,
    ) -> Answer<'a, Progress<Server>>;
    /// See [`MachineActuator::delete`].
    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<()>>;
    /// See [`MachineActuator::describe`].
    fn describe<'a>(
        &'a self,
        config: &'a Opaque,
        request: NamespaceRequest<'a>,
    ) -> Answer<'a, Description>;
    /// See [`MachineActuator::list`].
    fn list<'a>(&'a self, request: NamespaceRequest<'a>) -> Answer<'a, Option<Vec<ListedServer>>>;
    /// See [`MachineActuator::server_access`].
    fn server_access(&self) -> Option<&dyn ServerAccess> {
        None
    }
    /// See [`MachineActuator::run_in_background`].
    fn run_in_background(&self, workload: Workload) -> BoxFuture<'_, ()>;
}

impl<A: MachineActuator> Erased<A> {
    /// A cloud may quote the user data in its answer to a later call than `create`.
    fn without_user_data<T>(
        &self,
        outcome: Result<T, Error>,
        blank: impl FnOnce(&Redaction, T) -> T,
    ) -> Result<T, Error> {
        if self.uses_cloud_init() {
            Redaction::default().outcome(outcome, blank)
        } else {
            outcome
        }
    }
}

impl<A: MachineActuator> MachineProvider for Erased<A> {
    fn find<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Option<Server>> {
        async move {
            let found = self.0.find(&self.decode(config)?, request).await;
            self.without_user_data(found, |redaction, found| {
                found.map(|server| redaction.server(server))
            })
        }
        .boxed()
    }

    fn create<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<Server>> {
        async move {
            let decoded = self.decode(config)?;
            require_effect(request.machine, self.uses_cloud_init())?;
            // When the actuator is served, the request brings the user data.
            let Some(id_template) =
                A::CLOUD_INIT_PROVIDER_ID.filter(|_| request.user_data().is_err())
            else {
                return self.0.create(&decoded, request).await;
            };
            let user_data = UserData::issue(request, config, id_template).await?;
            let request = request.with_user_data(Some(&user_data.text));
            request.writer.require_lease()?;
            let created = self.0.create(&decoded, request).await;
            user_data.redaction.outcome(created, Redaction::progress)
        }
        .boxed()
    }

    fn finish<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        server: Server,
    ) -> Answer<'a, Progress<Server>> {
        async move {
            let finished = self.0.finish(&self.decode(config)?, request, server).await;
            self.without_user_data(finished, Redaction::progress)
        }
        .boxed()
    }

    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
    ) -> Answer<'a, Progress<()>> {
        async move { self.0.delete(&self.decode(config)?, request).await }.boxed()
    }

    fn describe<'a>(
        &'a self,
        config: &'a Opaque,
        request: NamespaceRequest<'a>,
    ) -> Answer<'a, Description> {
        async move { self.0.describe(&self.decode(config)?, request).await }.boxed()
    }

    fn list<'a>(&'a self, request: NamespaceRequest<'a>) -> Answer<'a, Option<Vec<ListedServer>>> {
        self.0.list(request).boxed()
    }

    fn server_access(&self) -> Option<&dyn ServerAccess> {
        self.0.server_access()
    }

    fn run_in_background(&self, workload: Workload) -> BoxFuture<'_, ()> {
        self.0.run_in_background(workload).boxed()
    }
}
