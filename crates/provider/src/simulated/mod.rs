//! A provider whose servers are only Node objects, for trying and testing everything else.

mod cluster;
mod kubelet;
mod ledger;
mod machine;
mod names;
mod timers;

use crate::Providers;
use cluster::SimulatedClusters;
use ledger::Ledger;
use machine::SimulatedMachines;
use std::path::PathBuf;

/// The simulated provider. It claims `kind: SimulatedMachine` and `kind: SimulatedCluster`.
///
/// A simulated server is a Node object that the provider keeps ready. It runs no containers, but
/// the scheduler does not know that, so keep it out of clusters with real workloads.
#[non_exhaustive]
pub struct Simulated;

impl Simulated {
    /// Its name in `--providers` and in claims.
    pub const NAME: &str = names::PROVIDER;

    /// Adds its actuators for Machines and for Clusters.
    pub fn add_to(providers: Providers) -> Providers {
        Self::add_with_ledger(providers, None)
    }

    /// Adds its actuators, which keep their servers in the file `ledger` if there is one. This is
    /// what `--simulated-ledger` does.
    ///
    /// With a ledger, a server exists apart from its Node, as it does in a cloud. A test can then
    /// read the file to see whether a server was ever built twice, or destroyed unasked.
    ///
    /// The file is created if it is missing. Each step in a server's life appends a line:
    /// `created`, `booted`, `stopping` or `destroyed`, a space, and `NAMESPACE/MACHINE`. Several
    /// managers may share the file. Every lookup reads all of it, so it does not suit large fleets.
    pub fn add_with_ledger(providers: Providers, ledger: Option<PathBuf>) -> Providers {
        providers
            .with_machines(SimulatedMachines::new(ledger.map(Ledger)))
            .with_clusters(SimulatedClusters::default())
    }
}
