//! Leader election on a Lease, so that only one process acts at a time.
//!
//! The manager elects its leader by itself. [`with_lease`] gives the same protection to a one-off
//! job, such as a migration.
//!
//! A Lease is taken and renewed by compare-and-swap. It counts as expired when this process has
//! seen it unchanged for 15 s, by its own monotonic clock, so clocks need not agree.

mod deadline;
mod elector;
mod observed;
mod overlap;

pub(crate) use deadline::LeaseDeadline;
pub(crate) use elector::Elector;
pub(crate) use overlap::{Overlap, Scope};

use kube::Client;
use std::time::Duration;
use tokio::{sync::oneshot, time::sleep};
use tokio_util::task::AbortOnDropHandle;

const POLL_PERIOD: Duration = Duration::from_millis(500);

/// Why [`with_lease`] did not finish its work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LeaseError {
    /// Another process is at work. This is its identity: its host name and a random number.
    #[error("{0} holds the Lease")]
    Held(String),
    /// The Lease could not be renewed, so the work was stopped before another process could take
    /// it.
    #[error("lost the Lease")]
    Lost,
    /// The Lease could not be read or written.
    #[error("cannot take the Lease")]
    Request(#[source] Box<kube::Error>),
}

/// Does `work` while holding the Lease `name`, or fails if a live process holds it.
///
/// If the Lease has a holder, only time can tell whether that is alive. `on_wait` is then called
/// once with its identity. If the holder renews, this fails, and after 15 s without a renewal it
/// takes the Lease over.
///
/// If the Lease is lost, `work` is dropped wherever it stands. The renewals have a task of their
/// own, so on a multi-threaded runtime `work` may compute for longer than the Lease lasts.
pub async fn with_lease<T>(
    client: Client,
    namespace: &str,
    name: String,
    on_wait: impl FnOnce(&str),
    work: impl Future<Output = T>,
) -> Result<T, LeaseError> {
    let mut elector = Elector::new(client, namespace, name, LeaseDeadline::default());
    acquire_unless_renewed(&mut elector, on_wait).await?;

    let (stop, stopped) = oneshot::channel::<()>();
    let mut renewals = AbortOnDropHandle::new(tokio::spawn(async move {
        tokio::select! {
            () = elector.renew_until_lost() => {}
            _ = stopped => elector.release().await,
        }
    }));
    let output = tokio::select! {
        biased;
        _ = &mut renewals => return Err(LeaseError::Lost),
        output = work => output,
    };
    drop(stop);
    renewals.await.ok();
    Ok(output)
}

/// Takes the Lease once it is free or has expired. Fails as soon as another process writes it.
async fn acquire_unless_renewed(
    elector: &mut Elector,
    on_wait: impl FnOnce(&str),
) -> Result<(), LeaseError> {
    let mut on_wait = Some(on_wait);
    let mut first_observed = None;
    loop {
        match elector.try_acquire_or_renew().await {
            Ok(true) => return Ok(()),
            Ok(false) => {
                if let Some(lease) = elector.observed() {
                    if *first_observed.get_or_insert(lease.since) != lease.since {
                        return Err(LeaseError::Held(lease.holder().to_owned()));
                    }
                    if let Some(on_wait) = on_wait.take() {
                        on_wait(lease.holder());
                    }
                }
            }
            // Another process wrote the Lease first. The next try shows who has it.
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            Err(error) => return Err(LeaseError::Request(Box::new(error))),
        }
        sleep(POLL_PERIOD).await;
    }
}
