//! Carries out one step for a Machine.

use super::{
    cause, drain,
    observe::Observer,
    observed::Observed,
    provision::Provisioner,
    records::Recorder,
    step::{Flow, Step},
    token, volumes, write,
};
use crate::{
    Settings,
    fleet::Fleet,
    metadata::is_deleting,
    report::Wait,
    workloads::{Connected, Workloads},
};
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use slipway_api::well_known::{annotation, condition, finalizer};
use slipway_core::Condition;
use slipway_operator::{Context, EventType, Next, ReconcileError, WriteError, Writer, describe};
use slipway_provider::Node;
use std::{sync::Arc, time::Duration};
use tokio::time::timeout;

/// The time limit for one pass over the Pods or volumes of a Machine's Nodes.
const PASS_TIMEOUT: Duration = Duration::from_secs(30);

/// Executes steps. Those that call a provider go to a [`Provisioner`].
pub(super) struct Executor {
    client: Client,
    fleet: Fleet,
    workloads: Workloads,
    provisioner: Provisioner,
}

impl Executor {
    pub(super) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            client: context.client().clone(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            provisioner: Provisioner::new(context, settings),
        }
    }

    /// Carries out the step, and notes in `observed` what it wrote or learned.
    pub(super) async fn execute(
        &self,
        step: Step,
        observed: &mut Observed,
        observer: &Observer,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        match step {
            Step::NothingToDo => Ok(Flow::Stop(None)),
            Step::Wait(wait) => Ok(Flow::Stop(Some(wait))),
            Step::SkipStatus => Ok(Flow::SkipStatus),
            Step::Fail { reason, message } => {
                observed.set_failure(reason, message);
                Ok(Flow::Continue)
            }
            Step::SetCondition(condition) => {
                observed.set_condition(condition);
                Ok(Flow::Continue)
            }

            Step::Record(claim) => {
                let recorder = Recorder {
                    fleet: &self.fleet,
                    workloads: &self.workloads,
                    observer,
                    provisioner: &self.provisioner,
                };
                recorder.record(observed, claim, writer).await
            }
            Step::Provision(claim) => self.provisioner.provision(observed, &claim, writer).await,
            Step::FindServer(claim) => self.provisioner.find(observed, &claim, writer).await,
            Step::DestroyServer(claim) => self.provisioner.destroy(observed, &claim, writer).await,

            Step::Token(action) => {
                let connected = self.connection(observed)?;
                token::execute(action, observed, connected.workload.client()).await;
                Ok(Flow::Continue)
            }

            Step::SetProviderId(id) => {
                write::update(
                    &self.fleet.machines,
                    &mut observed.machine,
                    writer,
                    |machine| {
                        machine.spec.provider_id = Some(id);
                    },
                )
                .await?;
                Ok(Flow::Continue)
            }
            Step::DropDeletionRequest => {
                write::update(
                    &self.fleet.machines,
                    &mut observed.machine,
                    writer,
                    |machine| {
                        machine
                            .annotations_mut()
                            .remove(annotation::DELETION_REQUESTED);
                    },
                )
                .await?;
                Ok(Flow::Continue)
            }
            Step::Delete => {
                writer
                    .delete(&self.fleet.machines, &observed.machine)
                    .await?;
                Ok(Flow::SkipStatus)
            }
            Step::FindCause => {
                let cause = cause::find(&self.client, &observed.machine).await?;
                observed.learned.cause = Some(cause);
                Ok(Flow::Continue)
            }
            Step::RemoveFinalizer { abandoned_because } => {
                self.remove_finalizer(observed, abandoned_because, writer)
                    .await
            }

            Step::RefreshNodes => self.refresh_nodes(observed, writer).await,
            Step::UpdateNode(desired) => self.update_node(observed, &desired, writer).await,
            Step::Drain { deadline } => self.drain(observed, deadline).await,
            Step::CheckVolumes { deadline } => self.check_volumes(observed, deadline).await,
            Step::DeleteNodes => self.delete_nodes(observed, writer).await,
        }
    }

    async fn refresh_nodes(
        &self,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let connected = self.connection(observed)?;
        writer.refresh(connected.workload.nodes()).await?;
        observed.learned.has_refreshed_nodes = true;
        Ok(Flow::Continue)
    }

    async fn update_node(
        &self,
        observed: &Observed,
        desired: &Node,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let current = observed
            .nodes()
            .find(|node| node.metadata.name == desired.metadata.name)
            .ok_or(WriteError::Outdated)?;
        let connected = self.connection(observed)?;
        writer
            .update(connected.workload.nodes(), current, desired)
            .await?;

        // The next step is planned from the cache, so that must show this write.
        writer.settle().await;
        Ok(Flow::Continue)
    }

    async fn drain(&self, observed: &mut Observed, deadline: Next) -> Result<Flow, ReconcileError> {
        let connected = self.connection(observed)?;
        let nodes: Vec<Arc<Node>> = observed.own_nodes().cloned().collect();
        let began = observed
            .condition(condition::DRAINED)
            .and_then(Condition::since)
            .unwrap_or_else(Timestamp::now);

        let pass = drain::evict_pods(connected.workload.client(), &nodes, began);
        let wait = run_pass(&connected, pass).await;
        Ok(report_pass(observed, condition::DRAINED, wait, deadline))
    }

    async fn check_volumes(
        &self,
        observed: &mut Observed,
        deadline: Next,
    ) -> Result<Flow, ReconcileError> {
        let connected = self.connection(observed)?;
        let ready_nodes = observed.own_nodes().filter(|node| node.is_ready());
        let nodes: Vec<Arc<Node>> = ready_nodes.cloned().collect();

        let pass = volumes::check(connected.workload.client(), &nodes);
        let wait = run_pass(&connected, pass).await;
        Ok(report_pass(
            observed,
            condition::VOLUMES_DETACHED,
            wait,
            deadline,
        ))
    }

    async fn delete_nodes(
        &self,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let connected = self.connection(observed)?;
        for node in observed.own_nodes() {
            if !is_deleting(&**node) {
                writer.delete(connected.workload.nodes(), node).await?;
            }
        }
        writer.settle().await;

        // A Node may linger for its own finalizers, which the Machine does not wait for.
        self.remove_finalizer(observed, None, writer).await
    }

    async fn remove_finalizer(
        &self,
        observed: &mut Observed,
        abandoned_because: Option<&str>,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let machine = &mut observed.machine;
        write::update(&self.fleet.machines, machine, writer, |machine| {
            machine
                .finalizers_mut()
                .retain(|name| name != finalizer::MACHINE);
        })
        .await?;

        if let Some(why) = abandoned_because {
            let message = format!("its Node and server were left as they are, because {why}");
            writer
                .event(
                    &self.fleet.machines,
                    machine,
                    EventType::Warning,
                    "Abandoned",
                    &message,
                )
                .await;
        }
        Ok(Flow::SkipStatus)
    }

    fn connection(&self, observed: &Observed) -> Result<Connected, ReconcileError> {
        self.workloads
            .of_machine(&observed.machine)
            .map_err(|_| "the connection to the workload cluster was lost".into())
    }
}

/// Makes one pass in a workload cluster, and returns what is left to wait for.
///
/// A failure is returned as a wait and not as an error. An error would be retried with a growing
/// backoff, which could overshoot the Machine's drain or detach timeout.
async fn run_pass(
    connected: &Connected,
    pass: impl Future<Output = kube::Result<Option<Wait>>>,
) -> Option<Wait> {
    let pass = timeout(PASS_TIMEOUT, pass);
    let failure = match connected.closed.run_until_cancelled(pass).await {
        Some(Ok(Ok(wait))) => return wait,
        Some(Ok(Err(error))) => describe(&error),
        Some(Err(_)) | None => "the workload cluster did not answer".to_owned(),
    };
    Some(Wait::new("RequestFailed", failure).until(Next::after(drain::BLOCKED_RETRY)))
}

/// Puts the result of a pass in the condition `type_`, and stops if there is more to wait for.
fn report_pass(observed: &mut Observed, type_: &str, wait: Option<Wait>, deadline: Next) -> Flow {
    match wait {
        Some(wait) => {
            observed.set_condition(wait.condition(type_, false));
            Flow::Stop(Some(wait.until(deadline)))
        }
        None => {
            observed.set_condition(Condition::new(type_, true, type_, ""));
            Flow::Continue
        }
    }
}
