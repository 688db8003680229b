//! What a provider is told about a Machine.

use crate::{Error, Secrets, Workload};
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use slipway_api::v1beta1::{Cluster, Machine};
use slipway_operator::{Key, Writer};

/// The Machine that a call to a [`MachineActuator`](crate::MachineActuator) is about, and the clients that it may need.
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
    user_data: Option<&'a str>,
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
            user_data: None,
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
        Ok(self
            .secrets()?
            .get_for(&self.machine.metadata, name)
            .await?)
    }

    pub(crate) fn secrets(&self) -> Result<Secrets, Error> {
        match self.secrets {
            Some(secrets) => Ok(secrets.clone()),
            None => Ok(Secrets::new(self.management()?.clone())),
        }
    }

    /// Adds the text that [`user_data`](Self::user_data) gives.
    pub fn with_user_data(self, user_data: Option<&'a str>) -> Self {
        Self { user_data, ..self }
    }

    /// What cloud-init on the new server is to run. It holds secrets, so keep it out of errors.
    ///
    /// Only `create` has it, and only if the actuator sets
    /// [`CLOUD_INIT_PROVIDER_ID`](crate::Actuator::CLOUD_INIT_PROVIDER_ID).
    pub fn user_data(&self) -> Result<&'a str, Error> {
        self.user_data
            .ok_or_else(|| Error::retryable("the request has no user data"))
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
