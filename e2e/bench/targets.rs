//! The most that each figure may be.

use crate::figures::Figures;

struct Target {
    figure: &'static str,
    /// The peer's figure that this one is divided by, if the limit is a ratio.
    peer: Option<&'static str>,
    limit: f64,
}

const fn at_most(figure: &'static str, limit: f64) -> Target {
    Target {
        figure,
        peer: None,
        limit,
    }
}

const fn ratio(figure: &'static str, peer: &'static str, limit: f64) -> Target {
    Target {
        figure,
        peer: Some(peer),
        limit,
    }
}

const TARGETS: &[Target] = &[
    ratio("common: seconds", "floor: seconds", 1.3),
    ratio(
        "common: CPU seconds",
        "controller-manager: CPU seconds",
        1.6,
    ),
    ratio("common: peak MiB", "controller-manager: peak MiB", 0.35),
    at_most("common: idle MiB", 25.0),
    at_most("unserved 10000: peak MiB", 60.0),
    at_most("simulated 10000: peak MiB", 60.0),
    at_most("restart 10000: peak MiB", 60.0),
    at_most("newcomer 10000: peak MiB in a rollout", 60.0),
    at_most("simulated 1000: writes per Machine", 7.0),
    at_most("simulated 10000: writes per Machine", 7.0),
    ratio("served: seconds", "compiled in: seconds", 1.3),
    at_most("workloads: peak MiB", 150.0),
    at_most("workloads: cores at rest", 0.1),
    at_most("workloads, as they fail: seconds for an add-on", 3.0),
    at_most("workloads, as they fail: seconds for a new Cluster", 3.0),
    at_most("workloads, once unreachable: seconds for a Machine", 1.0),
    at_most("workloads, once unreachable: seconds for an add-on", 1.0),
    at_most(
        "workloads, once unreachable: seconds for a new Cluster",
        1.0,
    ),
    at_most("restart 10000: writes", 0.0),
    at_most("newcomer 10000: seconds in a restart", 3.0),
    at_most("newcomer 10000: seconds in a rollout", 3.0),
    at_most(
        "newcomer 10000: seconds for an added replica in a rollout",
        3.0,
    ),
    at_most("CREATE at v1beta1: p99 ms", 10.0),
    at_most("CREATE at v1alpha1: p99 ms", 10.0),
    at_most("UPDATE at v1beta1: p99 ms", 10.0),
    at_most("UPDATE at v1alpha1: p99 ms", 10.0),
    at_most("UPDATE from Go at v1alpha1: p99 ms", 10.0),
    at_most("conversion of scripts: seconds", 1.0),
    at_most("conversion of trees: seconds", 1.0),
    at_most("computed conversion to v2: seconds", 1.5),
    at_most("computed conversion to v1: seconds", 1.5),
    ratio("migration: seconds", "migration: bare client seconds", 1.5),
    at_most("migration: peak MiB", 150.0),
    at_most("migration: longest refusal seconds", 2.0),
    at_most("migration: failed reads", 0.0),
    ratio(
        "migration through etcd: ms for each Machine",
        "migration through etcd: bare client ms for each Machine",
        0.2,
    ),
    at_most("migration through etcd: peak MiB", 300.0),
    at_most("migration through etcd: longest refusal seconds", 2.0),
    at_most("migration through etcd: failed reads", 0.0),
];

impl Target {
    /// The value to hold against the limit, or `None` if it was not measured.
    fn measured(&self, figures: &Figures) -> Option<f64> {
        // What must never happen must not happen in any round.
        if self.limit == 0.0 {
            return figures.most(self.figure);
        }
        let median = figures.median(self.figure)?;
        match self.peer {
            Some(peer) => Some(median / figures.median(peer)?),
            None => Some(median),
        }
    }
}

/// Prints each target that was measured, and returns whether all of them were met.
pub fn are_met(figures: &Figures) -> bool {
    let mut are_met = true;
    for target in TARGETS {
        let Some(value) = target.measured(figures) else {
            continue;
        };
        let Target {
            figure,
            peer,
            limit,
        } = target;
        let is_met = value <= *limit;
        let verdict = if is_met { "ok" } else { "MISSED" };
        let per = peer.map(|peer| format!(" / {peer}")).unwrap_or_default();
        println!("{verdict:6} {figure}{per} is {value:.2}, of at most {limit}");
        are_met &= is_met;
    }
    are_met
}
