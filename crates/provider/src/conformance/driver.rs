//! Calls a provider as the Machine controller would.

use super::violation::Violation;
use crate::{
    Description, Error, MachineProvider, MachineRequest, NamespaceRequest, Progress, Providers,
    Secrets, Server, Workload, bootstrap::token,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use slipway_api::v1beta1::Machine;
use slipway_core::Opaque;
use slipway_operator::{Key, Writer};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

/// The pause after a retryable error.
const RETRY_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Driver<'a> {
    pub(super) client: &'a Client,
    pub(super) config: &'a Opaque,
    pub(super) step_timeout: Duration,
    pub(super) start: &'a (dyn Fn() -> Providers + Sync),
    pub(super) workload: Workload,
    pub(super) secrets: Secrets,
    /// The server that was last reported for each Machine, by its UID.
    pub(super) reported: Mutex<HashMap<Option<String>, Server>>,
}

impl Driver<'_> {
    /// A new instance of the provider.
    pub(super) fn provider(&self) -> Result<Arc<dyn MachineProvider>, Violation> {
        let provider = (self.start)().for_machine(self.config).cloned();
        provider.ok_or_else(|| Violation::new("a provider claims the configuration", "none does"))
    }

    pub(super) fn scope<'a>(&'a self, namespace: &'a str) -> NamespaceRequest<'a> {
        NamespaceRequest::new(namespace, &self.secrets)
    }

    /// Is not repeated, so that a wrong key or a missing Secret is reported at once.
    pub(super) async fn describe(&self, namespace: &str) -> Result<Description, Violation> {
        let described = self
            .provider()?
            .describe(self.config, self.scope(namespace))
            .await;
        described.map_err(|error| Violation::new("the configuration can be described", error))
    }

    pub(super) async fn find(
        &self,
        rule: &'static str,
        machine: &Machine,
    ) -> Result<Option<Server>, Violation> {
        let found = self
            .until_done(rule, machine, async |provider, request| {
                provider
                    .find(self.config, request)
                    .await
                    .map(Progress::Done)
            })
            .await?;
        Ok(found.map(|server| self.remember(machine, server)))
    }

    pub(super) async fn create(&self, machine: &Machine) -> Result<Server, Violation> {
        let server = self
            .until_done(
                "a server can be created",
                machine,
                async |provider, request| match provider.find(self.config, request).await? {
                    Some(server) => Ok(Progress::Done(server)),
                    None => provider.create(self.config, request).await,
                },
            )
            .await?;
        Ok(self.remember(machine, server))
    }

    /// Calls `create` without looking first, as a manager may whose last call timed out.
    pub(super) async fn create_again(
        &self,
        rule: &'static str,
        machine: &Machine,
        created: &Server,
    ) -> Result<Server, Violation> {
        self.until_done(rule, machine, async |provider, request| {
            // No user data is made for a Machine whose Node has joined already.
            if provider.uses_cloud_init()
                && !self.workload.nodes_with_id(&created.provider_id).is_empty()
            {
                return Ok(Progress::Done(created.clone()));
            }
            provider.create(self.config, request).await
        })
        .await
    }

    pub(super) async fn finish(
        &self,
        machine: &Machine,
        server: &Server,
    ) -> Result<Server, Violation> {
        let server = self
            .until_done(
                "a server gets finished",
                machine,
                async |provider, request| {
                    provider.finish(self.config, request, server.clone()).await
                },
            )
            .await?;
        Ok(self.remember(machine, server))
    }

    pub(super) async fn delete(
        &self,
        rule: &'static str,
        machine: &Machine,
    ) -> Result<(), Violation> {
        let mut deleted = machine.clone();
        // A provider may wait some minutes after this time for a server that it has never seen.
        if self.reported.lock().contains_key(&machine.uid()) {
            deleted.metadata.deletion_timestamp = Some(Time(Timestamp::now()));
        }
        self.until_done(rule, &deleted, async |provider, request| {
            provider.delete(self.config, request).await
        })
        .await
    }

    /// Deletes the Machine's server, and then what the controller would: its token and its Node.
    pub(super) async fn clean_up(&self, machine: &Machine) -> Result<(), Violation> {
        self.delete("a server can be deleted", machine).await?;

        let key = Key::of(machine);
        let server = self.reported.lock().get(&machine.uid()).cloned();
        self.until_done(
            "its token and its Node can be deleted",
            machine,
            async |provider, request| {
                if provider.uses_cloud_init() {
                    token::revoke(self.client, &key).await?;
                }
                if let Some(server) = &server {
                    for node in self.workload.nodes_with_id(&server.provider_id) {
                        request.writer.delete(self.workload.nodes(), &node).await?;
                    }
                }
                Ok(Progress::Done(()))
            },
        )
        .await
    }

    fn remember(&self, machine: &Machine, server: Server) -> Server {
        self.reported.lock().insert(machine.uid(), server.clone());
        server
    }

    /// The Machine with what the controller would have recorded of its server by now.
    fn with_status(&self, machine: &Machine) -> Machine {
        let mut machine = machine.clone();
        if let Some(server) = self.reported.lock().get(&machine.uid()) {
            let status = machine.status.get_or_insert_default();
            status.confirmed_provider_id = Some(server.provider_id.clone());
            status.provider_status.clone_from(&server.status);
        }
        machine
    }

    /// Makes one call.
    pub(super) async fn call<T>(
        &self,
        machine: &Machine,
        call: impl AsyncFn(&dyn MachineProvider, MachineRequest<'_>) -> T,
    ) -> Result<T, Violation> {
        let writer = Writer::new("conformance");
        let machine = self.with_status(machine);
        let request = MachineRequest::new(&machine, None, Some(&self.workload), &writer)
            .with_management_client(self.client)
            .with_secrets(&self.secrets);
        let outcome = call(&*self.provider()?, request).await;
        writer.settle().await;
        Ok(outcome)
    }

    /// Repeats a call until it is done.
    pub(super) async fn until_done<T>(
        &self,
        rule: &'static str,
        machine: &Machine,
        call: impl AsyncFn(&dyn MachineProvider, MachineRequest<'_>) -> Result<Progress<T>, Error>,
    ) -> Result<T, Violation> {
        let started = Instant::now();
        loop {
            let (pause, detail) = match self.call(machine, &call).await? {
                Ok(Progress::Done(result)) => return Ok(result),
                Ok(Progress::Pending {
                    retry_after,
                    message,
                }) => (retry_after, message),
                Err(Error::Retryable(message)) => (RETRY_PERIOD, message),
                Err(Error::Throttled {
                    retry_after,
                    message,
                }) => (retry_after.max(RETRY_PERIOD), message),
                Err(error) => return Err(Violation::new(rule, error)),
            };
            if started.elapsed() + pause > self.step_timeout {
                return Err(Violation::new(rule, detail));
            }
            sleep(pause).await;
        }
    }
}
