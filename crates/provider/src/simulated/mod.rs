//! A provider whose servers are only Node objects, for trying and testing everything else.

mod cluster;
mod kubelet;
mod ledger;
mod machine;

use crate::Providers;
use parking_lot::Mutex;
use slipway_operator::Key;
use std::{
    collections::HashMap,
    path::PathBuf,
    time::{Duration, Instant},
};

/// The simulated provider. It claims `kind: SimulatedMachine` and `kind: SimulatedCluster`.
#[non_exhaustive]
pub struct Simulated;

impl Simulated {
    /// Its name in `--providers` and in claims.
    pub const NAME: &str = "simulated";

    /// Adds its actuators.
    pub fn add_to(providers: Providers) -> Providers {
        Self::add_with_ledger(providers, None)
    }

    /// With a ledger, servers exist in that file and apart from their Nodes, so that it can judge the controllers.
    ///
    /// It gains a line for each step of a server: `created`, `booted`, `stopping` or `destroyed`, and `NAMESPACE/MACHINE`.
    #[doc(hidden)]
    pub fn add_with_ledger(providers: Providers, ledger: Option<PathBuf>) -> Providers {
        providers
            .with_machines(machine::SimulatedMachines::new(ledger.map(ledger::Ledger)))
            .with_clusters(cluster::SimulatedClusters::default())
    }
}

/// When each object's slow operation began. A restart begins them again.
#[derive(Default)]
struct Stopwatches(Mutex<HashMap<Key, Instant>>);

impl Stopwatches {
    /// The time left of `seconds`, counted from the first call for this key.
    fn remaining(&self, key: Key, seconds: u32) -> Option<Duration> {
        let mut started = self.0.lock();
        let elapsed = started
            .entry(key.clone())
            .or_insert_with(Instant::now)
            .elapsed();
        let remaining = Duration::from_secs(seconds.into())
            .checked_sub(elapsed)
            .filter(|left| !left.is_zero());
        if remaining.is_none() {
            started.remove(&key);
        }
        remaining
    }

    fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}
