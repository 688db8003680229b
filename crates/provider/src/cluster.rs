//! The provider's side of a Cluster.

use crate::{Actuator, Error, Progress, Provider, Secrets, actuator::Erased, outcome::Answer};
use futures::FutureExt;
use k8s_openapi::api::core::v1::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_api::v1beta1::{ApiEndpoint, Cluster};
use slipway_core::Opaque;
use slipway_operator::Writer;

/// Builds and destroys what a Cluster's Machines share, such as a network or a load balancer.
///
/// A Cluster's Machines are not built until [`reconcile`](Self::reconcile) is done, and
/// [`delete`](Self::delete) is not called until they are gone. A provider whose Machines share
/// nothing need not implement this trait.
///
/// The [rules for a `MachineActuator`](crate::MachineActuator#rules) hold here too: any call may be
/// cut short and repeated, and none should wait or block. Name what you create after the Cluster's
/// namespace and name, because a restored Cluster has a new UID and no status.
pub trait ClusterActuator: Actuator {
    /// Creates whatever is missing, and returns what exists.
    ///
    /// It is called until it is done, and again whenever the Cluster's spec changes. Unlike a
    /// Machine's, a Cluster's inline configuration can be edited, so `config` may differ from the
    /// last call's. After a terminal error, it is not called until the spec changes.
    fn reconcile(
        &self,
        config: &Self::Config,
        request: ClusterRequest<'_>,
    ) -> impl Future<Output = Result<Progress<Infrastructure>, Error>> + Send;

    /// Destroys all that was made for the Cluster. It is done once nothing is left.
    ///
    /// Every error is retried, even a terminal one.
    fn delete(
        &self,
        config: &Self::Config,
        request: ClusterRequest<'_>,
    ) -> impl Future<Output = Result<Progress<()>, Error>> + Send;
}

/// The Cluster that a call to a [`ClusterActuator`] is about.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ClusterRequest<'a> {
    /// The Cluster.
    pub cluster: &'a Cluster,
    /// Makes writes that the caches will show before the next call.
    pub writer: &'a Writer,
    pub(crate) secrets: &'a Secrets,
}

impl<'a> ClusterRequest<'a> {
    /// A request about this Cluster.
    pub fn new(cluster: &'a Cluster, writer: &'a Writer, secrets: &'a Secrets) -> Self {
        Self {
            cluster,
            writer,
            secrets,
        }
    }

    /// Reads a Secret of the Cluster's namespace, as
    /// [`MachineRequest::secret`](crate::MachineRequest::secret) does.
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        Ok(self.secrets.get_for(&self.cluster.metadata, name).await?)
    }
}

/// What a provider observed of a Cluster's infrastructure. The controller copies it into the
/// Cluster's status. Start from `Infrastructure::default()`, and set the fields that apply.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "What a Cluster's Machines share.")]
#[serde(default)]
#[non_exhaustive]
pub struct Infrastructure {
    /// Where the cluster's API server is, or will be.
    pub endpoints: Vec<ApiEndpoint>,
    /// Anything to show in the Cluster's `status.providerStatus`.
    pub status: Option<Opaque>,
}

/// A [`ClusterActuator`] as the controllers call it, with its configuration still undecoded.
pub trait ClusterProvider: Provider {
    /// See [`ClusterActuator::reconcile`].
    fn reconcile<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<Infrastructure>>;
    /// See [`ClusterActuator::delete`].
    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<()>>;
}

impl<A: ClusterActuator> ClusterProvider for Erased<A> {
    fn reconcile<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<Infrastructure>> {
        async move { self.0.reconcile(&self.decode(config)?, request).await }.boxed()
    }

    fn delete<'a>(
        &'a self,
        config: &'a Opaque,
        request: ClusterRequest<'a>,
    ) -> Answer<'a, Progress<()>> {
        async move { self.0.delete(&self.decode(config)?, request).await }.boxed()
    }
}
