//! Warns of annotations that make the cluster autoscaler pass over a pool without a word.

use crate::well_known::annotation::{AUTOSCALER_CAPACITY_PREFIX, AUTOSCALER_MAX, AUTOSCALER_MIN};
use slipway_core::{Fault, Path};
use std::collections::BTreeMap;

pub(super) fn check(annotations: &BTreeMap<String, String>) -> Option<Fault> {
    let notice = |key: &str, detail: String| {
        Some(Fault::notice(
            Path::new("metadata.annotations").key(key),
            detail,
        ))
    };
    if !annotations.contains_key(AUTOSCALER_MIN) && !annotations.contains_key(AUTOSCALER_MAX) {
        return None;
    }
    // The autoscaler takes a missing bound for 0.
    let bound = |key: &str| {
        annotations
            .get(key)
            .map_or(Some(0), |text| text.parse::<u32>().ok())
    };
    let Some((min, max)) = bound(AUTOSCALER_MIN)
        .zip(bound(AUTOSCALER_MAX))
        .filter(|(min, max)| min <= max)
    else {
        return notice(
            AUTOSCALER_MAX,
            "the autoscaler needs two whole numbers, and no minimum above the maximum".into(),
        );
    };
    let keys = ["cpu", "memory"].map(|resource| format!("{AUTOSCALER_CAPACITY_PREFIX}{resource}"));
    let missing: Vec<String> = keys
        .into_iter()
        .filter(|key| annotations.get(key).is_none_or(String::is_empty))
        .collect();
    if min == 0 && max > 0 && !missing.is_empty() {
        return notice(
            AUTOSCALER_MIN,
            format!(
                "the autoscaler cannot scale up from 0 without {}",
                missing.join(" and ")
            ),
        );
    }
    None
}
