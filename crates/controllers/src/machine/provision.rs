//! The steps that call the provider.

use super::{
    Flow, Machines,
    deletion::DELETING_SERVER,
    observe::{Observed, SERVER_DELETED},
    status::fail,
};
use crate::{
    claim::{Claim, call},
    metadata::is_deleting,
    report::Wait,
};
use serde::de::IgnoredAny;
use slipway_api::well_known::condition::INFRASTRUCTURE_READY;
use slipway_core::{Condition, Opaque, StoredObject};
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
        writer
            .require_current(&self.fleet.machines, &observed.machine)
            .await?;
        // A server that exists is seen through, whatever has become of the cluster since.
        if let Some(skew) = self
            .skew
            .of_machine(&observed.machine)
            .filter(|_| !observed.has_had_server())
            && self.look_up(observed, claim, writer).await?.is_none()
        {
            return Ok(Flow::Stop(Some(skew)));
        }
        let (provider, workload) = self.prepare(observed, claim)?;
        let request = self.request(observed, workload.as_ref(), writer);
        let mut seen = None;
        let outcome = build(
            provider,
            &claim.config,
            request,
            observed.has_had_server(),
            &mut seen,
        )
        .await;
        observed.learned.has_asked_provider = true;
        if let Some(server) = seen {
            observed.take_in(server);
        }
        if observed.id_mismatch().is_some() {
            return Ok(Flow::Continue);
        }

        match outcome {
            Ok(Progress::Done(server)) => {
                observed.take_in(server);
                observed.note(Condition::new(
                    INFRASTRUCTURE_READY,
                    true,
                    "Provisioned",
                    "",
                ));
                // If the provider made the Node itself, the next step should see it.
                writer.settle().await;
                Ok(Flow::Continue)
            }
            Ok(Progress::Pending {
                retry_after,
                message,
            }) => {
                let wait = Wait::new("Provisioning", message).until(Next::after(retry_after));
                observed.note(wait.condition(INFRASTRUCTURE_READY, false));
                Ok(Flow::Stop(Some(wait)))
            }
            Err(Error::Terminal { reason, message }) => {
                observed.lose_server(&reason, message);
                Ok(Flow::Continue)
            }
            Err(error) => {
                observed.note(Condition::new(
                    INFRASTRUCTURE_READY,
                    false,
                    "ProviderError",
                    error.to_string(),
                ));
                Err(error.into())
            }
        }
    }

    pub(super) async fn find(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<(), Error> {
        let server = self.look_up(observed, claim, writer).await?;
        observed.learned.has_asked_provider = true;
        match server {
            Some(server) => observed.take_in(server),
            None if is_deleting(&observed.machine) => {}
            None => observed.lose_server(SERVER_GONE, server_gone().to_string()),
        }
        Ok(())
    }

    /// The server that the provider has under the Machine's name.
    pub(super) async fn look_up(
        &self,
        observed: &Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Option<Server>, Error> {
        let (provider, workload) = self.prepare(observed, claim)?;
        call(
            writer,
            provider.find(
                &claim.config,
                self.request(observed, workload.as_ref(), writer),
            ),
        )
        .await
    }

    pub(super) async fn destroy(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        // The cache may lag behind a new hook, an abandonment, or another Machine that now has this name and server.
        writer
            .require_current(&self.fleet.machines, &observed.machine)
            .await?;
        let (provider, workload) = self.prepare(observed, claim)?;
        match call(
            writer,
            provider.delete(
                &claim.config,
                self.request(observed, workload.as_ref(), writer),
            ),
        )
        .await?
        {
            Progress::Done(()) => {
                observed.note(Condition::new(
                    INFRASTRUCTURE_READY,
                    false,
                    SERVER_DELETED,
                    "",
                ));
                writer.settle().await;
                Ok(Flow::Continue)
            }
            Progress::Pending {
                retry_after,
                message,
            } => Ok(Flow::Stop(Some(
                Wait::new(DELETING_SERVER, message).until(Next::after(retry_after)),
            ))),
        }
    }

    fn prepare(
        &self,
        observed: &Observed,
        claim: &Claim,
    ) -> Result<(&dyn MachineProvider, Option<Workload>), Error> {
        let workload = self
            .workloads
            .of_machine(&observed.machine)
            .ok()
            .map(|connected| connected.workload);
        Ok((
            claim.provider(self.settings.providers.machines())?,
            workload,
        ))
    }

    fn request<'a>(
        &'a self,
        observed: &'a Observed,
        workload: Option<&'a Workload>,
        writer: &'a Writer,
    ) -> MachineRequest<'a> {
        let request = MachineRequest::new(
            &observed.machine,
            observed.cluster.as_deref(),
            workload,
            writer,
        );
        request.managed_in(&self.client).with_secrets(&self.secrets)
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
    let server = match call(request.writer, provider.find(config, request)).await? {
        Some(server) => server,
        None if has_had_server => return Err(server_gone()),
        None => match call(request.writer, provider.create(config, request)).await? {
            Progress::Done(server) => server,
            pending => return Ok(pending),
        },
    };
    *seen = Some(server.clone());
    // A server that the spec does not name may be somebody else's, so it is not set up.
    if request
        .machine
        .spec
        .provider_id()
        .is_some_and(|id| !server.provider_id.is_empty() && id != server.provider_id)
    {
        return Ok(Progress::Done(server));
    }
    call(request.writer, provider.finish(config, request, server)).await
}

fn server_gone() -> Error {
    Error::terminal(
        SERVER_GONE,
        "the Machine had a server, but its provider finds none; a second one is never built",
    )
}

impl Observed {
    fn lose_server(&mut self, reason: &str, message: String) {
        self.note(Condition::new(
            INFRASTRUCTURE_READY,
            false,
            "Failed",
            &*message,
        ));
        fail(&mut self.status, reason, message);
    }

    fn take_in(&mut self, server: Server) {
        self.status.confirmed_provider_id =
            Some(server.provider_id.clone()).filter(|id| !id.is_empty());
        // A status that could not be read back would fail every write of the Machine's.
        if let Some(status) = server.status.as_ref().filter(|status| is_readable(status)) {
            self.status.provider_status = Some(status.clone());
        }
        if !server.addresses.is_empty() {
            self.status.addresses.clone_from(&server.addresses);
        }
        self.learned.server = Some(server);
    }
}

fn is_readable(status: &Opaque) -> bool {
    let machine = format!(r#"{{"spec": {{"status": {}}}}}"#, status.as_json());
    serde_json::from_str::<StoredObject>(&machine)
        .is_ok_and(|stored| stored.decode::<IgnoredAny>().is_ok())
}
