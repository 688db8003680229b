//! Warns about annotations that make the cluster autoscaler silently ignore a pool.

use crate::well_known::annotation::{AUTOSCALER_CAPACITY_PREFIX, AUTOSCALER_MAX, AUTOSCALER_MIN};
use slipway_core::{Fault, Path};
use std::collections::BTreeMap;

/// A pool that `has_registered_provider` needs no capacity annotations, since that can report them.
pub(super) fn check(
    annotations: &BTreeMap<String, String>,
    has_registered_provider: bool,
) -> Option<Fault> {
    if !annotations.contains_key(AUTOSCALER_MIN) && !annotations.contains_key(AUTOSCALER_MAX) {
        return None;
    }

    if let Some(min) = parse_bound(annotations, AUTOSCALER_MIN)
        && let Some(max) = parse_bound(annotations, AUTOSCALER_MAX)
        && min <= max
    {
        let scales_from_zero = min == 0 && max > 0;
        if scales_from_zero && !has_registered_provider {
            check_capacity(annotations)
        } else {
            None
        }
    } else {
        let path = Path::new("metadata.annotations").key(AUTOSCALER_MAX);
        let detail = "the autoscaler needs two whole numbers, and no minimum above the maximum";
        Some(Fault::notice(path, detail))
    }
}

/// Reads a bound as the autoscaler does, for which a missing one is 0. `None` if it is malformed.
fn parse_bound(annotations: &BTreeMap<String, String>, key: &str) -> Option<u32> {
    match annotations.get(key) {
        Some(text) => text.parse().ok(),
        None => Some(0),
    }
}

/// An empty pool has no Node that shows the autoscaler its capacity, so annotations must give it.
fn check_capacity(annotations: &BTreeMap<String, String>) -> Option<Fault> {
    let mut missing = Vec::new();
    for resource in ["cpu", "memory"] {
        let key = format!("{AUTOSCALER_CAPACITY_PREFIX}{resource}");
        if annotations.get(&key).is_none_or(String::is_empty) {
            missing.push(key);
        }
    }
    if missing.is_empty() {
        return None;
    }

    let path = Path::new("metadata.annotations").key(AUTOSCALER_MIN);
    let missing = missing.join(" and ");
    let detail = format!(
        "the autoscaler cannot scale up from 0 without {missing}, unless the provider reports them"
    );
    Some(Fault::notice(path, detail))
}
