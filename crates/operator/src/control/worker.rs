//! One reconcile of one object: call the controller, wait for the caches, and tell the queue.

use super::{
    context::Context,
    controller::{Controller, ReconcileError},
    next::Next,
    priority::Priority,
    queue::{Outcome, Queue},
    write_error::WriteError,
    writer::Writer,
};
use crate::{
    cache::{Cache, Key},
    leader::LeaseDeadline,
    messages::describe,
    metrics::{Metrics, ReconcileResult},
};
use futures::FutureExt;
use kube::ResourceExt;
use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};
use tracing::{debug, warn};

/// A controller, with all that its reconciles share.
pub(super) struct Worker<C: Controller> {
    pub(super) controller: C,
    pub(super) name: String,
    pub(super) cache: Cache<C::Object>,
    pub(super) queue: Queue,
    pub(super) metrics: Arc<Metrics>,
    field_manager: Arc<str>,
    lease_deadline: LeaseDeadline,
}

/// A reconcile that has returned, and whose writes the caches may not show yet.
pub(super) struct Reconciled {
    key: Key,
    observed_version: Option<String>,
    writer: Writer,
    outcome: Outcome,
}

impl<C: Controller> Worker<C> {
    pub(super) fn new(controller: C, name: String, context: &Context) -> Self {
        Self {
            controller,
            name,
            cache: context.cache(),
            queue: Queue::default(),
            metrics: context.metrics.clone(),
            field_manager: context.field_manager.clone(),
            lease_deadline: context.lease_deadline.clone(),
        }
    }

    /// Calls the controller, unless the Lease has run out.
    pub(super) async fn reconcile(&self, key: Key, object: Arc<C::Object>) -> Reconciled {
        let observed_version = object.resource_version();
        let writer = Writer::under_lease(self.field_manager.clone(), self.lease_deadline.clone());
        let outcome = if self.lease_deadline.is_expired() {
            Outcome::Failed
        } else {
            self.call_controller(object, &writer).await
        };
        Reconciled {
            key,
            observed_version,
            writer,
            outcome,
        }
    }

    /// Waits until the caches show what a reconcile wrote, and then lets its object run again.
    pub(super) async fn finish(&self, reconciled: Reconciled) {
        let key = reconciled.key;
        let written_versions = reconciled.writer.settle().await;
        self.queue.finish(key.clone(), reconciled.outcome);
        if matches!(reconciled.outcome, Outcome::Done(_)) {
            return;
        }

        // The queue has ignored every change during the reconcile, so look for one by somebody
        // else. This must come second: a change between the two steps would otherwise be lost.
        let Some(object) = self.cache.get(&key) else {
            return;
        };
        let version = object.resource_version();
        let is_unchanged = version == reconciled.observed_version;
        let is_own_write = version.is_some_and(|version| written_versions.contains(&version));
        if !is_unchanged && !is_own_write {
            self.queue.add_changed(key, Priority::Normal);
        }
    }

    async fn call_controller(&self, object: Arc<C::Object>, writer: &Writer) -> Outcome {
        let started = Instant::now();
        // The async block also catches a panic from before the controller returns its future.
        let call = async { self.controller.reconcile(object, writer).await };
        let result = match AssertUnwindSafe(call).catch_unwind().await {
            Ok(result) => result,
            Err(_) => Err("the controller panicked".into()),
        };
        self.metrics
            .reconciled(&self.name, metric_result(&result), started.elapsed());

        match result {
            Ok(next) if C::REVISITS_OWN_WRITES => Outcome::Done(next),
            Ok(next) => Outcome::DoneIgnoringChanges(next),
            Err(error) => {
                log_failure(&error);
                Outcome::Failed
            }
        }
    }
}

fn metric_result(result: &Result<Next, ReconcileError>) -> ReconcileResult {
    match result {
        Ok(next) if next.delay().is_some() => ReconcileResult::RequeueAfter,
        Ok(_) => ReconcileResult::Success,
        Err(_) => ReconcileResult::Error,
    }
}

fn log_failure(error: &ReconcileError) {
    if error.downcast_ref().is_some_and(WriteError::is_outdated) {
        debug!("another write came first; planning again");
    } else {
        warn!(error = describe(&**error), "reconcile failed; retrying");
    }
}
