//! The hook by which a plan learns whether the destination answers as the old server does.

use futures::future::BoxFuture;

/// Compares the old server's answers with the destination's.
///
/// That takes a local control plane, which this crate does not start. The `migrate` command of
/// `slipway-framework` gives one to [`Migration::with_parity_check`](crate::Migration::with_parity_check).
pub trait ParityCheck: Send + Sync + 'static {
    /// Is called once for each plan or new run whose source is an aggregated server, unless
    /// something else blocks it. It must leave the cluster as it is.
    fn run(&self) -> BoxFuture<'_, Parity>;
}

/// What a [`ParityCheck`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Parity {
    /// Every answer was equal. This is a summary.
    Equal(String),
    /// Some were not. These are a summary, and a line for each difference.
    Different(Vec<String>),
    /// The old server may not be asked, for this reason. That stops no run.
    Unsafe(String),
    /// The check failed, for this reason. That stops a run as a difference does.
    Failed(String),
}
