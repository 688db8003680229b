//! The most that each figure may be.

use crate::Figures;

/// A figure, the one that it is divided by, and the limit.
const TARGETS: &[(&str, Option<&str>, f64)] = &[
    ("common: seconds", Some("floor: seconds"), 1.15),
    (
        "common: CPU seconds",
        Some("controller-manager: CPU seconds"),
        1.2,
    ),
    (
        "common: peak MiB",
        Some("controller-manager: peak MiB"),
        0.3,
    ),
    ("common: requests per Machine", None, 1.15),
    ("common: idle MiB", None, 15.0),
    ("unserved 10000: peak MiB", None, 45.0),
    (
        "unserved 10000: CPU ms per Machine",
        Some("unserved 1000: CPU ms per Machine"),
        1.2,
    ),
    (
        "simulated 10000: CPU ms per Machine",
        Some("simulated 1000: CPU ms per Machine"),
        1.2,
    ),
    ("simulated 1000: writes per Machine", None, 6.0),
    ("simulated 10000: writes per Machine", None, 6.0),
    ("simulated 10000: peak MiB", None, 45.0),
    ("restart 10000: peak MiB", None, 45.0),
    ("restart 10000: writes", None, 0.0),
    ("newcomer 10000: seconds in a restart", None, 1.0),
    ("newcomer 10000: seconds in a rollout", None, 1.0),
    (
        "newcomer 10000: seconds for an added replica in a rollout",
        None,
        1.0,
    ),
    ("newcomer 10000: peak MiB in a rollout", None, 45.0),
    ("CREATE at v1beta1: p99 ms", None, 2.0),
    ("CREATE at v1alpha1: p99 ms", None, 2.0),
    ("UPDATE at v1beta1: p99 ms", None, 2.0),
    ("UPDATE at v1alpha1: p99 ms", None, 2.0),
    ("UPDATE from Go at v1alpha1: p99 ms", None, 2.0),
    ("conversion of scripts: seconds", None, 0.6),
    ("conversion of trees: seconds", None, 0.6),
    ("conversion of scripts: memory per request byte", None, 2.5),
    ("conversion of trees: memory per request byte", None, 2.5),
    (
        "migration: seconds",
        Some("migration: bare client seconds"),
        1.5,
    ),
    ("migration: peak MiB", None, 150.0),
];

/// Prints each target that was measured.
pub fn are_met(figures: &Figures) -> bool {
    let misses = TARGETS.iter().filter_map(|(name, divisor, limit)| {
        // What must never happen must not happen in any round.
        let value = if *limit == 0.0 {
            figures.most(name)
        } else {
            figures.median(name)
        }?;
        let value = value / divisor.map_or(Some(1.0), |divisor| figures.median(divisor))?;
        let verdict = if value <= *limit { "ok" } else { "MISSED" };
        let per = divisor.map(|it| format!(" / {it}"));
        println!(
            "{verdict:6} {name}{} is {value:.2}, of at most {limit}",
            per.unwrap_or_default()
        );
        (value > *limit).then_some(())
    });
    misses.count() == 0
}
