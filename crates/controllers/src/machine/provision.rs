//! The steps that call the provider.

use super::{Flow, Machines, deletion::SERVER_DELETED, observe::Observed, status::fail};
use crate::{
    claim::{Claim, call},
    metadata::is_deleting,
    report::Wait,
};
use slipway_api::well_known::condition::INFRASTRUCTURE_READY;
use slipway_core::{Condition, Opaque};
use slipway_operator::{Next, ReconcileError, Writer};
use slipway_provider::{Error, MachineProvider, MachineRequest, Progress, Server, Workload};

const SERVER_GONE: &str = "ServerGone";

impl Machines {
    pub(super) async fn provision(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        // The cache may lag behind a pause or a forced removal, and a server made then would belong to nothing.
        writer.require_current(&self.fleet.machines, &observed.machine).await?;
        let ((provider, workload), mut seen) = (self.prepare(observed, claim)?, None);
        let request = observed.request(workload.as_ref(), writer).managed_in(&self.client);
        let outcome = build(provider, &claim.config, request, observed.has_had_server(), &mut seen).await;
        seen.into_iter().for_each(|server| observed.take_in(server));

        match outcome {
            Ok(Progress::Done(server)) => {
                observed.take_in(server);
                observed.note(Condition::new(INFRASTRUCTURE_READY, true, "Provisioned", ""));
                // If the provider made the Node itself, the next step should see it.
                writer.settle().await;
                Ok(Flow::Continue)
            }
            Ok(Progress::Pending { retry_after, message }) => {
                let wait = Wait::new("Provisioning", message).until(Next::after(retry_after));
                observed.note(wait.condition(INFRASTRUCTURE_READY, false));
                Ok(Flow::Stop(Some(wait)))
            }
            Err(Error::Terminal { reason, message }) => {
                observed.lose_server(&reason, message);
                Ok(Flow::Continue)
            }
            Err(error) => {
                observed.note(Condition::new(INFRASTRUCTURE_READY, false, "ProviderError", error.to_string()));
                Err(error.into())
            }
        }
    }

    pub(super) async fn find(&self, observed: &mut Observed, claim: &Claim, writer: &Writer) -> Result<(), Error> {
        let (provider, workload) = self.prepare(observed, claim)?;
        match call(provider.find(&claim.config, observed.request(workload.as_ref(), writer).managed_in(&self.client)))
            .await?
        {
            Some(server) => observed.take_in(server),
            None if is_deleting(&observed.machine) => {}
            None => observed.lose_server(SERVER_GONE, server_gone().to_string()),
        }
        Ok(())
    }

    pub(super) async fn destroy(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        // The cache may lag behind a new hook, an abandonment, or another Machine that now has this name and server.
        writer.require_current(&self.fleet.machines, &observed.machine).await?;
        let (provider, workload) = self.prepare(observed, claim)?;
        Ok(
            match call(
                provider.delete(&claim.config, observed.request(workload.as_ref(), writer).managed_in(&self.client)),
            )
            .await?
            {
                Progress::Done(()) => {
                    observed.note(Condition::new(INFRASTRUCTURE_READY, false, SERVER_DELETED, ""));
                    writer.settle().await;
                    Flow::Continue
                }
                Progress::Pending { retry_after, message } => {
                    Flow::Stop(Some(Wait::new("DeletingServer", message).until(Next::after(retry_after))))
                }
            },
        )
    }

    fn prepare(
        &self,
        observed: &mut Observed,
        claim: &Claim,
    ) -> Result<(&dyn MachineProvider, Option<Workload>), Error> {
        observed.learned.has_asked_provider = true;
        let workload = self.workloads.of_machine(&observed.machine).ok().map(|connected| connected.workload);
        Ok((claim.provider(self.settings.providers.machines())?, workload))
    }
}

/// Always looks before it creates, so that a crash between a create and our status write makes no second server.
///
/// `seen` gets the server as soon as there is one, even if finishing it then fails.
async fn build(
    provider: &dyn MachineProvider,
    config: &Opaque,
    request: MachineRequest<'_>,
    has_had_server: bool,
    seen: &mut Option<Server>,
) -> Result<Progress<Server>, Error> {
    let server = match call(provider.find(config, request)).await? {
        Some(server) => server,
        None if has_had_server => return Err(server_gone()),
        None => match call(provider.create(config, request)).await? {
            Progress::Done(server) => server,
            pending => return Ok(pending),
        },
    };
    call(provider.finish(config, request, seen.insert(server).clone())).await
}

fn server_gone() -> Error {
    Error::terminal(SERVER_GONE, "the Machine had a server, but its provider finds none; a second one is never built")
}

impl Observed {
    fn request<'a>(&'a self, workload: Option<&'a Workload>, writer: &'a Writer) -> MachineRequest<'a> {
        MachineRequest::new(&self.machine, self.cluster.as_deref(), workload, writer)
    }

    fn lose_server(&mut self, reason: &str, message: String) {
        self.note(Condition::new(INFRASTRUCTURE_READY, false, "Failed", &*message));
        fail(&mut self.status, reason, message);
    }

    fn take_in(&mut self, server: Server) {
        self.status.confirmed_provider_id = Some(server.provider_id).filter(|id| !id.is_empty());
        self.status.provider_status = server.status.or(self.status.provider_status.take());
        if !server.addresses.is_empty() {
            self.status.addresses = server.addresses;
        }
    }
}
