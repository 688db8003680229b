//! The provider's side of a Cluster.

use crate::{Actuator, Error, Progress, Provider, actuator::Erased};
use futures::{FutureExt, future::BoxFuture};
use slipway_api::v1beta1::{ApiEndpoint, Cluster};
use slipway_core::Opaque;
use slipway_operator::Writer;

/// Builds and destroys what a Cluster's Machines share, such as a network or a load balancer.
pub trait ClusterActuator: Actuator {
    /// Creates whatever is missing. It is called until it is done, and again when the Cluster's spec changes.
    fn reconcile(
        &self,
        config: &Self::Config,
        request: ClusterRequest<'_>,
    ) -> impl Future<Output = Result<Progress<Infrastructure>, Error>> + Send;

    /// Destroys it all, once the Cluster has no Machines. It is done if there is nothing left. Every error is retried.
    fn delete(
        &self,
        config: &Self::Config,
        request: ClusterRequest<'_>,
    ) -> impl Future<Output = Result<Progress<()>, Error>> + Send;
}

/// The Cluster that a call is about.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ClusterRequest<'a> {
    /// The Cluster.
    pub cluster: &'a Cluster,
    /// Makes writes that the caches will show before the next call.
    pub writer: &'a Writer,
}

impl<'a> ClusterRequest<'a> {
    /// A request about this Cluster.
    pub fn new(cluster: &'a Cluster, writer: &'a Writer) -> Self {
        Self { cluster, writer }
    }
}

/// What a provider observed of a Cluster's infrastructure.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Infrastructure {
    /// Where the cluster's API server is, or will be.
    pub endpoints: Vec<ApiEndpoint>,
    /// Anything to show in the Cluster's `status.providerStatus`.
    pub status: Option<Opaque>,
}

type Call<'a, T> = BoxFuture<'a, Result<Progress<T>, Error>>;

/// A [`ClusterActuator`] as the controllers call it, with its configuration still undecoded.
pub trait ClusterProvider: Provider {
    /// See [`ClusterActuator::reconcile`].
    fn reconcile<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Call<'a, Infrastructure>;
    /// See [`ClusterActuator::delete`].
    fn delete<'a>(&'a self, config: &'a Opaque, request: ClusterRequest<'a>) -> Call<'a, ()>;
}

impl<A: ClusterActuator> ClusterProvider for Erased<A> {
    fn reconcile<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Call<'a, Infrastructure> {
        async move { self.0.reconcile(&self.decode(config)?, request).await }.boxed()
    }

    fn delete<'a>(&'a self, config: &'a Opaque, request: ClusterRequest<'a>) -> Call<'a, ()> {
        async move { self.0.delete(&self.decode(config)?, request).await }.boxed()
    }
}
