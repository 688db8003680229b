//! The Machine controller: one server, from its claim to its destruction.
//!
//! Each step depends on how the last one went, so a reconcile plans and executes in turns until the plan is to stop.

mod cause;
mod deletion;
mod drain;
mod execute;
mod observe;
mod plan;
mod pod;
mod provision;
mod records;
mod status;
mod triggers;
mod volumes;

#[cfg(test)]
mod tests;

pub(crate) use records::Records;

use crate::{
    Settings,
    debounce::is_topping_up,
    fleet::{Fleet, parent},
    metadata::is_deleting,
    namespaces,
    report::{Wait, is_outdated},
    skew::Skew,
    workloads::{Access, Workloads},
};
use jiff::Timestamp;
use kube::Client;
use observe::Observed;
use slipway_api::{v1beta1::Machine, well_known::annotation};
use slipway_operator::{Context, Controller, Next, Queue, ReconcileError, Writer};
use slipway_provider::Secrets;
use std::sync::Arc;

/// More steps than the longest way through a plan. A write that a webhook undoes would otherwise repeat for ever.
const MAX_STEPS: usize = 24;

pub(crate) struct Machines {
    client: Client,
    fleet: Fleet,
    workloads: Workloads,
    secrets: Secrets,
    skew: Skew,
    settings: Settings,
}

/// What a step leads to.
enum Flow {
    Continue,
    /// Report status, with what the Machine waits for if that is more than its Node.
    Stop(Option<Wait>),
    /// The Machine is gone, or nothing is known yet, so there is no status to write.
    Leave,
}

impl Machines {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            client: context.client().clone(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            secrets: namespaces::secrets(context),
            skew: Skew::new(context, settings.clone()),
            settings,
        }
    }

    async fn advance(
        &self,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        for _ in 0..MAX_STEPS {
            let step = plan::plan(observed, Timestamp::now());
            match self.execute(step, observed, writer).await? {
                Flow::Continue => self.refresh(observed),
                end => return Ok(end),
            }
        }
        Err("a write keeps being undone, perhaps by another webhook".into())
    }
}

/// A provider may need the workload cluster to destroy a server, and a deleted namespace cannot get its Secret back.
fn explain(observed: &Observed, error: &ReconcileError) -> Wait {
    let mut wait = Wait::retrying(error);
    if let Access::Unreachable(reason) = &observed.access
        && is_deleting(&observed.machine)
    {
        let way_on = format!(
            "to drop the Machine and keep its server, annotate it {}",
            annotation::ABANDON
        );
        wait.message = format!("{}; {reason}; {way_on}", wait.message);
    }
    wait
}

impl Controller for Machines {
    type Object = Machine;

    async fn reconcile(
        &self,
        machine: Arc<Machine>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let mut observed = self.observe(&machine);
        let (wait, result) = match self.advance(&mut observed, writer).await {
            Ok(Flow::Stop(wait)) => (wait, Ok(())),
            Ok(_) => return Ok(Next::ON_CHANGE),
            Err(error) if is_outdated(&error) => return Err(error),
            Err(error) => (Some(explain(&observed, &error)), Err(error)),
        };
        self.report(&observed, wait.as_ref(), writer).await?;
        result.map(|()| {
            wait.map_or(Next::ON_CHANGE, |wait| wait.next)
                .or(plan::recheck(&observed, Timestamp::now()))
        })
    }

    fn watch(&self, queue: &Queue) {
        triggers::watch(self, queue);
    }

    fn is_urgent(&self, new: &Machine) -> bool {
        let Some(set) = parent(&self.fleet.sets, new) else {
            return true;
        };
        let in_set = set
            .status
            .as_ref()
            .and_then(|status| status.replicas)
            .unwrap_or(0);
        // A large rollout's new set starts small, so its deployment must tell.
        let (wanted, in_pool) = match parent(&self.fleet.deployments, &*set) {
            Some(pool) => (
                pool.spec.replicas(),
                pool.status
                    .as_ref()
                    .and_then(|status| status.replicas)
                    .unwrap_or(0),
            ),
            None => (set.spec.replicas(), in_set),
        };
        is_topping_up(wanted, in_pool, in_set)
    }
}
