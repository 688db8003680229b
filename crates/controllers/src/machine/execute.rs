//! Carries out one step.

use super::{Flow, Machines, cause, drain, observe::Observed, plan::Step, status, volumes};
use crate::{metadata::is_deleting, report::Wait, workloads::Connected};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation, condition, finalizer},
};
use slipway_core::Condition;
use slipway_operator::{EventType, Next, ReconcileError, WriteError, Writer};
use slipway_provider::Node;
use std::{sync::Arc, time::Duration};
use tokio::time::timeout;

/// For one pass over a Node's Pods or volumes.
const PASS_TIMEOUT: Duration = Duration::from_secs(30);

impl Machines {
    pub(super) async fn execute(
        &self,
        step: Step,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        match step {
            Step::Rest => return Ok(Flow::Stop(None)),
            Step::Wait(wait) => return Ok(Flow::Stop(Some(wait))),
            Step::Leave => return Ok(Flow::Leave),
            Step::Fail { reason, message } => status::fail(&mut observed.status, reason, message),
            Step::Note(condition) => observed.note(condition),
            Step::Record(claim) => return self.record(observed, claim, writer).await,
            Step::SetProviderId(id) => {
                self.update(observed, writer, |machine| {
                    machine.spec.provider_id = Some(id)
                })
                .await?
            }
            Step::Provision(claim) => return self.provision(observed, &claim, writer).await,
            Step::Find(claim) => self.find(observed, &claim, writer).await?,
            Step::DestroyServer(claim) => return self.destroy(observed, &claim, writer).await,
            Step::FindCause => {
                observed.learned.cause = Some(cause::find(&self.client, &observed.machine).await?)
            }
            Step::Delete => {
                writer
                    .delete(&self.fleet.machines, &observed.machine)
                    .await?;
                return Ok(Flow::Leave);
            }
            Step::DropDeletionRequest => {
                self.update(observed, writer, |machine| {
                    machine
                        .annotations_mut()
                        .remove(annotation::DELETION_REQUESTED);
                })
                .await?;
            }
            Step::RefreshNodes => {
                writer
                    .refresh(self.connection(observed)?.workload.nodes())
                    .await?;
                observed.learned.has_refreshed_nodes = true;
            }
            Step::UpdateNode(desired) => {
                let node = observed
                    .nodes()
                    .find(|node| node.metadata.name == desired.metadata.name);
                let node = node.ok_or(WriteError::Outdated)?;
                writer
                    .update(self.connection(observed)?.workload.nodes(), node, &desired)
                    .await?;
                writer.settle().await;
            }
            Step::DeleteNodes => {
                let connected = self.connection(observed)?;
                for node in observed.own_nodes().filter(|node| !is_deleting(&***node)) {
                    writer.delete(connected.workload.nodes(), node).await?;
                }
                writer.settle().await;
                // A Node's own finalizers are not ours to wait for.
                return self.release(observed, None, writer).await;
            }
            Step::Drain { deadline } => {
                let connected = self.connection(observed)?;
                let nodes: Vec<Arc<Node>> = observed.own_nodes().cloned().collect();
                let began = observed
                    .status
                    .conditions
                    .get(condition::DRAINED)
                    .and_then(Condition::since);
                let pass = drain::evict_pods(
                    connected.workload.client(),
                    &nodes,
                    began.unwrap_or_else(Timestamp::now),
                );
                let wait = within(&connected, pass).await;
                return Ok(track(observed, condition::DRAINED, wait, deadline));
            }
            Step::CheckVolumes { deadline } => {
                let connected = self.connection(observed)?;
                let nodes: Vec<Arc<Node>> = observed
                    .own_nodes()
                    .filter(|node| node.is_ready())
                    .cloned()
                    .collect();
                let wait = within(
                    &connected,
                    volumes::check(connected.workload.client(), &nodes),
                )
                .await;
                return Ok(track(observed, condition::VOLUMES_DETACHED, wait, deadline));
            }
            Step::Release(abandoned_because) => {
                return self.release(observed, abandoned_because, writer).await;
            }
        }
        Ok(Flow::Continue)
    }

    async fn release(
        &self,
        observed: &mut Observed,
        abandoned_because: Option<&str>,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        self.update(observed, writer, |machine| {
            machine
                .finalizers_mut()
                .retain(|name| name != finalizer::MACHINE)
        })
        .await?;
        if let Some(why) = abandoned_because {
            let message = format!("its Node and server were left as they are, because {why}");
            writer
                .event(
                    &self.fleet.machines,
                    &observed.machine,
                    EventType::Warning,
                    "Abandoned",
                    &message,
                )
                .await;
        }
        Ok(Flow::Leave)
    }

    pub(super) async fn update(
        &self,
        observed: &mut Observed,
        writer: &Writer,
        change: impl FnOnce(&mut Machine),
    ) -> Result<(), ReconcileError> {
        let mut desired = observed.machine.clone();
        change(&mut desired);
        observed.machine = writer
            .update(&self.fleet.machines, &observed.machine, &desired)
            .await?;
        Ok(())
    }

    fn connection(&self, observed: &Observed) -> Result<Connected, ReconcileError> {
        Ok(self
            .workloads
            .of_machine(&observed.machine)
            .map_err(|_| "the connection to the workload cluster was lost")?)
    }
}

/// Makes one pass in a workload cluster. A failure is one more thing to wait for, so that the timeout still ends it.
async fn within(
    connected: &Connected,
    pass: impl Future<Output = kube::Result<Option<Wait>>>,
) -> Option<Wait> {
    let failure = match connected
        .closed
        .run_until_cancelled(timeout(PASS_TIMEOUT, pass))
        .await
    {
        Some(Ok(Ok(wait))) => return wait,
        Some(Ok(Err(error))) => slipway_operator::describe(&error),
        Some(Err(_)) | None => "the workload cluster did not answer".to_owned(),
    };
    Some(Wait::new("RequestFailed", failure).until(Next::after(drain::BLOCKED_RETRY)))
}

fn track(observed: &mut Observed, type_: &str, wait: Option<Wait>, deadline: Next) -> Flow {
    observed.note(
        wait.as_ref()
            .map_or(Condition::new(type_, true, type_, ""), |wait| {
                wait.condition(type_, false)
            }),
    );
    wait.map_or(Flow::Continue, |wait| {
        Flow::Stop(Some(wait.until(deadline)))
    })
}
