//! Starts the controllers once this replica may run them, and says why they had to stop.

use super::{controller_runtime::ControllerRuntime, error::ManagerError, pause::PauseGate};
use crate::{
    control::{Context, ControllerFuture},
    leader::{Elector, Overlap},
};
use std::time::Duration;
use tokio::{task::JoinSet, time::timeout};
use tracing::{info, warn};

/// How long a leader that steps down waits for its cancelled reconciles to end.
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(2);

/// An operator's controllers, whose caches are running and whose reconciles have not begun.
pub(super) struct Controllers<'a> {
    pub(super) futures: Vec<ControllerFuture>,
    pub(super) gate: PauseGate,
    pub(super) context: &'a Context,
    pub(super) runtime: &'a ControllerRuntime,
}

impl Controllers<'_> {
    /// Waits for the Lease, and runs the controllers for as long as this replica holds it.
    pub(super) async fn run_as_leader(
        mut self,
        elector: &mut Elector,
        mut overlap: Overlap,
    ) -> ManagerError {
        let context = self.context;
        let become_leader = async {
            context.caches_synced().await;
            if overlap.must_step_down() {
                overlap.wait_for_end().await;
            }
            elector.acquire().await;
        };
        tokio::select! {
            () = become_leader => {}
            never = self.gate.run(context) => match never {},
        }

        let error = tokio::select! {
            () = elector.renew_until_lost() => ManagerError::LostLease,
            error = self.run_without_overlap(&mut overlap) => error,
        };

        if matches!(error, ManagerError::Superseded) {
            info!(
                "another manager serves every namespace now, so this one serves only the webhooks"
            );
            step_down(context, elector).await;
            overlap.wait_for_end().await;
        }
        error
    }

    /// Runs the controllers while no other manager works in their namespaces.
    async fn run_without_overlap(self, overlap: &mut Overlap) -> ManagerError {
        // The gauge should show a leader that is still waiting for an overlap to end.
        self.context.is_paused.send_replace(true);

        if !overlap.must_step_down() {
            overlap.wait_for_end().await;
            return self.take_over().await;
        }
        if overlap.held_lease().await.is_some() {
            return ManagerError::Superseded;
        }
        tokio::select! {
            error = self.take_over() => error,
            () = overlap.wait_for_start() => ManagerError::Superseded,
        }
    }

    /// Runs the controllers on fresh lists. A standby's watches may have fallen behind, and would
    /// then hide a pause or the last leader's writes, which the controllers would repeat.
    async fn take_over(mut self) -> ManagerError {
        self.gate.pause_and_relist(self.context).await;
        self.run().await
    }

    /// Runs the controllers. It returns only if one of them crashes.
    pub(super) async fn run(mut self) -> ManagerError {
        let run_all = async {
            self.context.caches_synced().await;
            info!(count = self.futures.len(), "controllers started");

            let mut tasks = JoinSet::new();
            for future in self.futures {
                tasks.spawn_on(future, self.runtime.handle());
            }
            tasks.join_next().await;
        };
        tokio::select! {
            () = run_all => ManagerError::Crashed,
            never = self.gate.run(self.context) => match never {},
        }
    }
}

/// Stops the controllers, and hands the Lease on.
///
/// A reconcile that is blocked in a call to a cloud cannot be cancelled, and the next leader might
/// repeat that call. The Lease is then left to expire, as it would after a crash.
pub(super) async fn step_down(context: &Context, elector: &Elector) {
    context.stop();
    match timeout(CANCELLATION_TIMEOUT, context.reconciles_ended()).await {
        Ok(()) => elector.release().await,
        Err(_) => warn!("a reconcile is still running, so the Lease is left to expire"),
    }
}
