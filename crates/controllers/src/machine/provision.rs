//! Carries out the steps that call the Machine's provider.

use super::{
    observed::{DELETING_SERVER, Observed, SERVER_DELETED},
    step::Flow,
};
use crate::{
    Settings,
    claim::{Claim, call},
    fleet::Fleet,
    metadata::{is_deleting, namespace_of},
    namespaces,
    providers::Registry,
    report::Wait,
    skew::Skew,
    workloads::Workloads,
};
use kube::Client;
use serde::de::IgnoredAny;
use slipway_api::{v1beta1::Machine, well_known::condition::INFRASTRUCTURE_READY};
use slipway_core::{Condition, Opaque, StoredObject};
use slipway_operator::{Cache, Context, Next, ReconcileError, Writer};
use slipway_provider::{
    Error, MachineProvider, MachineRequest, Progress, Secrets, Server, Workload,
};

const SERVER_GONE: &str = "ServerGone";

/// Calls providers, and puts their answers in the Machine's status.
pub(super) struct Provisioner {
    client: Client,
    machines: Cache<Machine>,
    workloads: Workloads,
    secrets: Secrets,
    registry: Registry,
    skew: Skew,
}

impl Provisioner {
    pub(super) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            client: context.client().clone(),
            machines: Fleet::new(context).machines,
            workloads: Workloads::new(context),
            secrets: namespaces::secrets(context),
            registry: Registry::new(context, &settings),
            skew: Skew::new(context, settings),
        }
    }

    /// Has the provider create the server, or go on setting it up.
    pub(super) async fn provision(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        self.check_pauses(observed, claim)?;
        // The cache may lag behind a pause or a forced removal of the Machine. A server that was
        // created then would belong to nothing.
        writer
            .require_current(&self.machines, &observed.machine)
            .await?;

        // Version skew only stops a new server. One that exists already is finished regardless.
        if let Some(skew) = self.skew.of_machine(&observed.machine)
            && !observed.has_had_server()
            && self.look_up(observed, claim, writer).await?.is_none()
        {
            return Ok(Flow::Stop(Some(skew)));
        }

        let current = self.registry.current();
        let provider = claim.provider(current.providers.machines())?;
        let workload = self.workload(observed);
        let request = self.request(observed, workload.as_ref(), writer);
        let may_create = !observed.has_had_server();
        let mut seen = None;
        let outcome = build(provider, &claim.config, request, may_create, &mut seen).await;

        observed.learned.has_asked_provider = true;
        if let Some(server) = seen {
            set_server(observed, server);
        }
        if observed.id_mismatch().is_some() {
            // The next plan marks the Machine as failed.
            return Ok(Flow::Continue);
        }
        report_build(observed, outcome, writer).await
    }

    /// Asks the provider for the server. A Machine whose server is gone has failed, unless it is
    /// being deleted anyway.
    pub(super) async fn find(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let is_deleting = is_deleting(&observed.machine);
        match self.look_up(observed, claim, writer).await {
            Ok(Some(server)) => set_server(observed, server),
            Ok(None) if is_deleting => {}
            Ok(None) => set_server_failure(observed, SERVER_GONE, server_gone().to_string()),
            Err(Error::Terminal { reason, message }) if !is_deleting => {
                set_server_failure(observed, &reason, message)
            }
            Err(error) => return Err(error.into()),
        }
        observed.learned.has_asked_provider = true;
        Ok(Flow::Continue)
    }

    /// Returns the server that the provider has under the Machine's name.
    pub(super) async fn look_up(
        &self,
        observed: &Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Option<Server>, Error> {
        let current = self.registry.current();
        let provider = claim.provider(current.providers.machines())?;
        let workload = self.workload(observed);
        let request = self.request(observed, workload.as_ref(), writer);
        call(writer, provider.find(&claim.config, request)).await
    }

    /// Has the provider delete the server.
    pub(super) async fn destroy(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        self.check_pauses(observed, claim)?;
        // The cache may lag behind a new hook, an annotation to abandon the server, or another
        // Machine that has taken over this name and server.
        writer
            .require_current(&self.machines, &observed.machine)
            .await?;

        let current = self.registry.current();
        let provider = claim.provider(current.providers.machines())?;
        let workload = self.workload(observed);
        let request = self.request(observed, workload.as_ref(), writer);
        match call(writer, provider.delete(&claim.config, request)).await? {
            Progress::Done(()) => {
                let deleted = Condition::new(INFRASTRUCTURE_READY, false, SERVER_DELETED, "");
                observed.set_condition(deleted);
                // If the provider deleted the Node itself, the next step should see that.
                writer.settle().await;
                Ok(Flow::Continue)
            }
            Progress::Pending {
                retry_after,
                message,
            } => {
                let wait = Wait::new(DELETING_SERVER, message).until(Next::after(retry_after));
                Ok(Flow::Stop(Some(wait)))
            }
        }
    }

    /// Fails if the provider would not be called now. Its Machines then wait at no cost to others.
    pub(super) fn check_pauses(&self, observed: &Observed, claim: &Claim) -> Result<(), Error> {
        match self.registry.current().registered(&claim.provider) {
            Some(registered) => registered
                .remote
                .check_pauses(namespace_of(&observed.machine)),
            None => Ok(()),
        }
    }

    /// The cluster that the Machine's Node joins, if it can be reached.
    fn workload(&self, observed: &Observed) -> Option<Workload> {
        let connected = self.workloads.of_machine(&observed.machine).ok()?;
        Some(connected.workload)
    }

    fn request<'a>(
        &'a self,
        observed: &'a Observed,
        workload: Option<&'a Workload>,
        writer: &'a Writer,
    ) -> MachineRequest<'a> {
        let cluster = observed.cluster.as_deref();
        MachineRequest::new(&observed.machine, cluster, workload, writer)
            .with_management_client(&self.client)
            .with_secrets(&self.secrets)
    }
}

/// Finds or creates the server, and then finishes setting it up.
///
/// It always looks before it creates, so that a crash between a create and our status write makes
/// no second server. `seen` gets the server as soon as there is one, even if finishing it fails.
async fn build(
    provider: &dyn MachineProvider,
    config: &Opaque,
    request: MachineRequest<'_>,
    may_create: bool,
    seen: &mut Option<Server>,
) -> Result<Progress<Server>, Error> {
    let writer = request.writer;
    let server = match call(writer, provider.find(config, request)).await? {
        Some(server) => server,
        None if may_create => match call(writer, provider.create(config, request)).await? {
            Progress::Done(server) => server,
            pending => return Ok(pending),
        },
        None => return Err(server_gone()),
    };
    *seen = Some(server.clone());

    // If the spec names another server, this one may be somebody else's, so it is not set up.
    if let Some(id) = request.machine.spec.provider_id()
        && !server.provider_id.is_empty()
        && id != server.provider_id
    {
        return Ok(Progress::Done(server));
    }
    call(writer, provider.finish(config, request, server)).await
}

/// Puts the outcome of [`build`] in the `InfrastructureReady` condition.
async fn report_build(
    observed: &mut Observed,
    outcome: Result<Progress<Server>, Error>,
    writer: &Writer,
) -> Result<Flow, ReconcileError> {
    match outcome {
        Ok(Progress::Done(server)) => {
            set_server(observed, server);
            let provisioned = Condition::new(INFRASTRUCTURE_READY, true, "Provisioned", "");
            observed.set_condition(provisioned);
            // If the provider created the Node itself, the next step should see it.
            writer.settle().await;
            Ok(Flow::Continue)
        }
        Ok(Progress::Pending {
            retry_after,
            message,
        }) => {
            let wait = Wait::new("Provisioning", message).until(Next::after(retry_after));
            observed.set_condition(wait.condition(INFRASTRUCTURE_READY, false));
            Ok(Flow::Stop(Some(wait)))
        }
        Err(Error::Terminal { reason, message }) => {
            set_server_failure(observed, &reason, message);
            Ok(Flow::Continue)
        }
        Err(error) => {
            let message = error.to_string();
            let failed = Condition::new(INFRASTRUCTURE_READY, false, "ProviderError", message);
            observed.set_condition(failed);
            Err(error.into())
        }
    }
}

fn server_gone() -> Error {
    Error::terminal(
        SERVER_GONE,
        "the Machine had a server, but its provider finds none; a second one is never built",
    )
}

fn set_server_failure(observed: &mut Observed, reason: &str, message: String) {
    let failed = Condition::new(INFRASTRUCTURE_READY, false, "Failed", &*message);
    observed.set_condition(failed);
    observed.set_failure(reason, message);
}

/// Copies what the provider says about the server into the status.
fn set_server(observed: &mut Observed, server: Server) {
    let status = &mut observed.status;
    status.confirmed_provider_id = Some(server.provider_id.clone()).filter(|id| !id.is_empty());
    if let Some(provider_status) = &server.status
        && is_readable(provider_status)
    {
        status.provider_status = Some(provider_status.clone());
    }
    if !server.addresses.is_empty() {
        status.addresses.clone_from(&server.addresses);
    }
    observed.learned.server = Some(server);
}

/// Whether a provider's status would still decode once it is nested in a Machine. Storing one
/// that does not would make every later write of the Machine fail.
fn is_readable(status: &Opaque) -> bool {
    let machine = format!(r#"{{"spec": {{"status": {}}}}}"#, status.as_json());
    serde_json::from_str::<StoredObject>(&machine)
        .is_ok_and(|stored| stored.decode::<IgnoredAny>().is_ok())
}
