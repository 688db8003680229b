//! Acquires, renews and releases one Lease.

use super::{
    deadline::{LEASE_SECONDS, LeaseDeadline, RENEW_DEADLINE},
    observed::{ObservedLease, holder},
};
use crate::messages::describe;
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

pub(super) const RETRY_PERIOD: Duration = Duration::from_secs(2);

/// This process as a candidate for one Lease.
pub(crate) struct Elector {
    leases: Api<Lease>,
    name: String,
    identity: String,
    observed: Option<ObservedLease>,
    renewed_at: Instant,
    deadline: LeaseDeadline,
}

impl Elector {
    /// Each renewal moves `deadline` on.
    pub(crate) fn new(
        client: Client,
        namespace: &str,
        name: String,
        deadline: LeaseDeadline,
    ) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        Self {
            leases: Api::namespaced(client, namespace),
            name,
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            observed: None,
            renewed_at: Instant::now(),
            deadline,
        }
    }

    /// Waits until this process leads.
    pub(crate) async fn acquire(&mut self) {
        info!(
            lease = self.name,
            identity = self.identity,
            "waiting to lead"
        );
        loop {
            match timeout(RENEW_DEADLINE, self.try_acquire_or_renew()).await {
                Ok(Ok(true)) => break,
                Ok(Err(error)) => log_failure(&error),
                Ok(Ok(false)) | Err(_) => {}
            }
            sleep(RETRY_PERIOD).await;
        }
        info!("leading");
    }

    /// Renews the Lease, and returns when another process has it or the renew deadline has passed.
    pub(crate) async fn renew_until_lost(&mut self) {
        loop {
            let deadline = self.renewed_at + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY_PERIOD).await;
                self.try_acquire_or_renew().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => log_failure(&error),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Gives the Lease up if this process has it, so that the next leader need not wait for it to
    /// expire.
    pub(crate) async fn release(&self) {
        if let Ok(Err(error)) = timeout(RETRY_PERIOD, self.try_release()).await {
            warn!(
                error = describe(&error),
                "could not release the Lease; it will expire"
            );
        }
    }

    /// The Lease as it was last read.
    pub(super) fn observed(&self) -> Option<&ObservedLease> {
        self.observed.as_ref()
    }

    /// Returns whether this process now holds the Lease.
    pub(super) async fn try_acquire_or_renew(&mut self) -> kube::Result<bool> {
        // The deadline counts from before the request, since others may see the write at once.
        let started = Instant::now();
        let params = PostParams::default();

        if let Some(mut lease) = self.leases.get_opt(&self.name).await? {
            let observed = ObservedLease::new(lease.clone(), self.observed.take());
            let is_taken = observed.has_live_holder() && observed.holder() != self.identity;
            self.observed = Some(observed);
            if is_taken {
                return Ok(false);
            }
            self.claim(&mut lease);
            self.leases.replace(&self.name, &params, &lease).await?;
        } else {
            let mut lease = Lease::default();
            lease.metadata.name = Some(self.name.clone());
            self.claim(&mut lease);
            self.leases.create(&params, &lease).await?;
        }

        self.renewed_at = started;
        self.deadline.set(started + RENEW_DEADLINE);
        Ok(true)
    }

    /// Makes `lease` say that this process holds it, and has just renewed it.
    fn claim(&self, lease: &mut Lease) {
        let is_takeover = holder(lease) != self.identity;
        let now = MicroTime(Timestamp::now());
        let spec = lease.spec.get_or_insert_default();
        if is_takeover {
            let transitions = spec.lease_transitions;
            spec.lease_transitions = Some(transitions.map_or(0, |count| count.saturating_add(1)));
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
    }

    async fn try_release(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        if holder(&lease) == self.identity {
            lease.spec.get_or_insert_default().holder_identity = None;
            let params = PostParams::default();
            self.leases.replace(&self.name, &params, &lease).await?;
        }
        Ok(())
    }
}

fn log_failure(error: &kube::Error) {
    warn!(error = describe(error), "could not write the Lease");
}
