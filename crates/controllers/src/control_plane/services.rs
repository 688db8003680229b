//! The caches, connections and providers that the ControlPlane's controller works with.

use super::attention::Attention;
use crate::{
    Settings,
    fleet::Fleet,
    namespaces,
    providers::{Descriptions, Registry},
    workloads::Workloads,
};
use kube::Client;
use slipway_api::{
    records::claimant,
    v1beta1::{Cluster, Machine},
};
use slipway_operator::{Context, Writer};
use slipway_provider::{Error, MachineProvider, MachineRequest, Secrets, Workload};
use std::sync::Arc;

pub(super) struct Services {
    pub(super) client: Client,
    pub(super) fleet: Fleet,
    pub(super) workloads: Workloads,
    pub(super) registry: Registry,
    pub(super) descriptions: Descriptions,
    pub(super) attention: Attention,
    secrets: Secrets,
}

impl Services {
    pub(super) fn new(context: &Context, settings: &Settings) -> Self {
        Self {
            client: context.client().clone(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            registry: Registry::new(context, settings),
            descriptions: Descriptions::new(context, settings),
            attention: Attention::default(),
            secrets: namespaces::secrets(context),
        }
    }

    /// The provider that has claimed the Machine.
    pub(super) fn provider_of(&self, machine: &Machine) -> Result<Arc<dyn MachineProvider>, Error> {
        let name = claimant(machine).unwrap_or_default();
        let current = self.registry.current();
        let mut running = current.providers.machines().iter();
        let provider = running.find(|provider| provider.name() == name).cloned();
        provider.ok_or_else(|| Error::retryable(format!("the provider {name:?} is not running")))
    }

    pub(super) fn request<'a>(
        &'a self,
        machine: &'a Machine,
        cluster: &'a Cluster,
        workload: Option<&'a Workload>,
        writer: &'a Writer,
    ) -> MachineRequest<'a> {
        MachineRequest::new(machine, Some(cluster), workload, writer)
            .with_management_client(&self.client)
            .with_secrets(&self.secrets)
    }
}
