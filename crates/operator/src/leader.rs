//! Leader election by compare-and-swap on a Lease.
//!
//! Expiry is judged by this process's monotonic clock, from when it last saw the Lease change. Clocks need not agree.

use crate::describe;
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

const LEASE_SECONDS: u16 = 15;
/// A leader that cannot renew for this long stops, well before the others take it for dead.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
pub(crate) const RETRY_PERIOD: Duration = Duration::from_secs(2);

/// Why [`exclusively`] did not finish its work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LeaseError {
    /// Another process is at work. This is its host name, and a random number.
    #[error("{0} holds the Lease")]
    Held(String),
    /// The Lease could not be renewed, so the work was stopped before another process could take it.
    #[error("lost the Lease")]
    Lost,
    /// The Lease could not be read or written.
    #[error("cannot take the Lease")]
    Request(#[source] Box<kube::Error>),
}

/// Does `work` while holding a Lease, or fails if a live process holds it.
///
/// A holder that has died shows only by not renewing. That takes a while, so `on_wait` is told who it is.
pub async fn exclusively<T>(
    client: Client,
    namespace: &str,
    name: String,
    on_wait: impl FnOnce(&str),
    work: impl Future<Output = T>,
) -> Result<T, LeaseError> {
    let mut elector = Elector::new(client, namespace, name, LeaseDeadline::default());
    let mut on_wait = Some(on_wait);
    let mut first_seen = None;
    loop {
        match (elector.take_or_renew().await, &elector.seen) {
            (Ok(true), _) => break,
            (Ok(false), Some(Sighting { lease, since }))
                if *first_seen.get_or_insert(*since) != *since =>
            {
                return Err(LeaseError::Held(holder(lease).to_owned()));
            }
            (Ok(false), Some(Sighting { lease, .. })) => {
                if let Some(tell) = on_wait.take() {
                    tell(holder(lease));
                }
            }
            (Err(kube::Error::Api(status)), _) if status.code == 409 => {}
            (result, _) => drop(result.map_err(|error| LeaseError::Request(Box::new(error)))?),
        }
        sleep(RETRY_PERIOD / 4).await;
    }
    let result = tokio::select! {
        biased;
        () = elector.hold() => Err(LeaseError::Lost),
        done = work => Ok(done),
    };
    elector.release().await;
    result
}

/// Until when this process may write. A frozen leader's tasks wake up in any order, so each checks for itself.
#[derive(Clone, Default)]
pub(crate) struct LeaseDeadline(Arc<Mutex<Option<Instant>>>);

#[derive(Debug, thiserror::Error)]
#[error("this manager no longer leads")]
pub(crate) struct LeaseExpired;

impl LeaseDeadline {
    /// Whether the renew deadline has passed. Always false when leader election is off.
    pub(crate) fn is_expired(&self) -> bool {
        self.0.lock().is_some_and(|end| Instant::now() >= end)
    }

    pub(crate) fn check(&self) -> Result<(), LeaseExpired> {
        if self.is_expired() {
            Err(LeaseExpired)
        } else {
            Ok(())
        }
    }

    /// How long from now a write may land before any other manager can lead. `None` when leader election is off.
    pub(crate) fn time_to_land(&self) -> Option<Duration> {
        let margin = Duration::from_secs(LEASE_SECONDS.into()) - RENEW_DEADLINE;
        self.0
            .lock()
            .map(|end| end.saturating_duration_since(Instant::now()) + margin)
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.0.lock().is_some_and(|end| Instant::now() < end)
    }

    pub(crate) fn end(&self) {
        *self.0.lock() = Some(Instant::now());
    }
}

/// A Lease as it was last seen, and since when it has looked so.
pub(crate) struct Sighting {
    lease: Lease,
    since: Instant,
}

impl Sighting {
    pub(crate) fn new(lease: Lease, earlier: Option<Self>) -> Self {
        let unchanged = earlier.filter(|earlier| earlier.lease.spec == lease.spec);
        Self {
            lease,
            since: unchanged.map_or_else(Instant::now, |earlier| earlier.since),
        }
    }

    /// Whether it has a holder that may still be alive.
    pub(crate) fn is_held(&self) -> bool {
        !holder(&self.lease).is_empty()
            && self.since.elapsed() <= Duration::from_secs(LEASE_SECONDS.into())
    }
}

pub(crate) struct Elector {
    leases: Api<Lease>,
    name: String,
    identity: String,
    seen: Option<Sighting>,
    renewed_at: Instant,
    lease_deadline: LeaseDeadline,
}

impl Elector {
    pub(crate) fn new(
        client: Client,
        namespace: &str,
        name: String,
        lease_deadline: LeaseDeadline,
    ) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self {
            leases: Api::namespaced(client, namespace),
            name,
            identity,
            seen: None,
            renewed_at: Instant::now(),
            lease_deadline,
        }
    }

    /// Waits until this process leads.
    pub(crate) async fn acquire(&mut self) {
        info!(
            lease = self.name,
            identity = self.identity,
            "waiting to lead"
        );
        while timeout(RENEW_DEADLINE, self.try_lead()).await != Ok(Some(true)) {
            sleep(RETRY_PERIOD).await;
        }
        info!("leading");
    }

    /// Keeps the lead, and returns when it is lost.
    pub(crate) async fn hold(&mut self) {
        loop {
            let deadline = self.renewed_at + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY_PERIOD).await;
                self.try_lead().await
            };
            if matches!(
                timeout_at(deadline, renewal).await,
                Err(_) | Ok(Some(false))
            ) {
                return;
            }
        }
    }

    /// Hands the Lease over, so that the next leader need not wait for it to expire.
    pub(crate) async fn release(&self) {
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if holder(&lease) == self.identity {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<(), kube::Error>(())
        };
        if let Ok(Err(error)) = timeout(RETRY_PERIOD, release).await {
            warn!(
                error = describe(&error),
                "could not release the Lease; it will expire"
            );
        }
    }

    /// Whether this process now holds the Lease. `None` if the server did not say.
    async fn try_lead(&mut self) -> Option<bool> {
        let result = self.take_or_renew().await;
        result
            .inspect_err(|error| warn!(error = describe(error), "could not write the Lease"))
            .ok()
    }

    async fn take_or_renew(&mut self) -> kube::Result<bool> {
        let started = Instant::now();
        let existing = self.leases.get_opt(&self.name).await?;
        if let Some(lease) = &existing {
            let seen = Sighting::new(lease.clone(), self.seen.take());
            if self.seen.insert(seen).is_held() && holder(lease) != self.identity {
                return Ok(false);
            }
        }

        let mut lease = existing.unwrap_or_default();
        let is_takeover = holder(&lease) != self.identity;
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if is_takeover {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        match lease.metadata.resource_version {
            Some(_) => {
                self.leases
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?
            }
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        self.renewed_at = started;
        *self.lease_deadline.0.lock() = Some(started + RENEW_DEADLINE);
        Ok(true)
    }
}

fn holder(lease: &Lease) -> &str {
    lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_deref())
        .unwrap_or_default()
}
