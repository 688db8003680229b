//! The Machine controller: one server, from its claim to its destruction.
//!
//! A reconcile goes through these modules in order:
//!
//! 1. [`observe`] reads the caches into an [`Observed`].
//! 2. [`plan`] picks the next [`step::Step`] with a pure function. For a Machine that is being
//!    deleted, the rules are in [`deletion`].
//! 3. [`execute`] carries the step out.
//! 4. [`status`] derives the status, which is written last.
//!
//! Each step depends on how the last one went, so the first three repeat until a step ends the
//! reconcile.

mod cause;
mod deletion;
mod drain;
mod execute;
mod observe;
mod observed;
mod plan;
mod pod;
mod provision;
mod records;
mod status;
mod step;
mod token;
mod triggers;
mod volumes;
mod write;

#[cfg(test)]
mod tests;

pub(crate) use drain::evict_pods;

use crate::{
    Settings,
    claim::provider_name,
    fleet::{Fleet, parent},
    metadata::is_deleting,
    priority::has_urgent_machines,
    providers::Registry,
    report::{Wait, is_outdated, retry},
    workloads::{Access, Workloads},
};
use execute::Executor;
use jiff::Timestamp;
use observe::Observer;
use observed::Observed;
use slipway_api::{v1beta1::Machine, well_known::annotation};
use slipway_operator::{
    Bulkhead, Context, Controller, Next, Queue, ReconcileError, WriteError, Writer,
};
use std::{sync::Arc, time::Duration};
use step::Flow;

/// The most steps in one reconcile, which is more than the longest way through the plan. Without a
/// limit, a write that a webhook undoes would repeat for ever.
const MAX_STEPS: usize = 26;

/// The controller for Machines.
pub(crate) struct Machines {
    fleet: Fleet,
    workloads: Workloads,
    registry: Registry,
    observer: Observer,
    executor: Executor,
}

impl Controller for Machines {
    type Object = Machine;
    // A provider whose every answer differs would otherwise cause an endless run of status writes.
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        machine: Arc<Machine>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let mut observed = self.observer.observe(&machine);

        let wait = match self.run_steps(&mut observed, writer).await {
            Ok(Flow::Stop(wait)) => wait,
            Ok(_) => return Ok(revisit(&machine, &observed)),
            Err(error) if is_outdated(&error) => return Err(error),
            Err(error) => {
                let wait = explain_error(&observed, &error);
                self.report(&observed, Some(&wait), writer).await?;
                let recheck = plan::recheck(&observed, Timestamp::now());
                return retry(error).map(|next| next.or(recheck));
            }
        };
        self.report(&observed, wait.as_ref(), writer).await?;

        // A revisit would cut short the pause that a provider has asked for.
        let pause = wait.and_then(|wait| wait.next.delay());
        let next = pause.map_or_else(|| revisit(&machine, &observed), Next::after);
        Ok(next.or(plan::recheck(&observed, Timestamp::now())))
    }

    fn watch(&self, queue: &Queue) {
        triggers::watch(&self.fleet, &self.workloads, &self.registry, queue);
    }

    fn bulkhead(&self, machine: &Machine) -> Option<Bulkhead> {
        self.registry.bulkhead(|current| {
            provider_name(
                machine,
                &machine.spec.provider,
                &self.fleet.classes,
                current.providers.machines(),
            )
        })
    }

    /// A new Machine is urgent if it stands alone, or if its pool is small or nearly full.
    fn is_urgent(&self, new: &Machine) -> bool {
        let Some(set) = parent(&self.fleet.sets, new) else {
            return true;
        };
        let status = set.status.as_ref();
        let in_set = status.and_then(|status| status.replicas).unwrap_or(0);

        // The new set of a large rollout starts small, so only its deployment shows the real size.
        let Some(deployment) = parent(&self.fleet.deployments, &*set) else {
            return has_urgent_machines(set.spec.replicas(), in_set, in_set);
        };
        let status = deployment.status.as_ref();
        let in_deployment = status.and_then(|status| status.replicas).unwrap_or(0);
        has_urgent_machines(deployment.spec.replicas(), in_deployment, in_set)
    }
}

impl Machines {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            registry: Registry::new(context, &settings),
            observer: Observer::new(context, settings.clone()),
            executor: Executor::new(context, settings),
        }
    }

    /// Plans and executes steps until one of them ends the reconcile.
    async fn run_steps(
        &self,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        for _ in 0..MAX_STEPS {
            let step = plan::plan(observed, Timestamp::now());
            match self
                .executor
                .execute(step, observed, &self.observer, writer)
                .await?
            {
                Flow::Continue => self.observer.refresh(observed),
                end => return Ok(end),
            }
        }
        Err("a write keeps being undone, perhaps by another webhook".into())
    }

    /// Writes the Machine's status, and an event if its readiness has changed.
    async fn report(
        &self,
        observed: &Observed,
        wait: Option<&Wait>,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        // A manager without providers has nothing to say about a Machine until its Node shows up.
        let has_nothing_to_report = self.registry.current().providers.machines().is_empty()
            && observed.status.conditions.is_empty()
            && observed.node.is_none()
            && !observed.is_paused
            && wait.is_none();
        if has_nothing_to_report {
            return Ok(());
        }

        let machines = &self.fleet.machines;
        let status = status::derive(observed, wait, Timestamp::now());
        let event = status::event(observed.machine.status.as_ref(), &status);
        let machine = write::update_status(machines, &observed.machine, status, writer).await?;
        if let Some((type_, reason, message)) = event {
            writer
                .event(machines, &machine, type_, &reason, &message)
                .await;
        }
        Ok(())
    }
}

/// Asks for another reconcile at once if this one wrote more than the status, or found the server.
/// The server's Node may have come just before the cache could find the Machine by its ID.
fn revisit(before: &Machine, observed: &Observed) -> Next {
    let is_written = before.metadata.resource_version != observed.machine.metadata.resource_version;
    let had_id = before
        .status
        .as_ref()
        .is_some_and(|status| status.confirmed_provider_id.is_some());
    if is_written || (!had_id && observed.confirmed_id().is_some()) {
        Next::after(Duration::ZERO)
    } else {
        Next::ON_CHANGE
    }
}

/// Turns a failed step into a message for the status.
///
/// A provider may need the workload cluster to destroy a server, and the kubeconfig Secret of a
/// deleted namespace never comes back. So a deletion that fails while the cluster is unreachable
/// also says how to give up.
fn explain_error(observed: &Observed, error: &ReconcileError) -> Wait {
    let mut wait = Wait::retrying(error);
    if let Access::Unreachable(reason) = &observed.access
        && is_deleting(&observed.machine)
    {
        wait.message = format!(
            "{}; {reason}; to drop the Machine and keep its server, annotate it {}",
            wait.message,
            annotation::ABANDON
        );
    }
    wait
}
