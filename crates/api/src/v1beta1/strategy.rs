//! How a deployment replaces its Machines.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// How Machines are replaced.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Strategy {
    /// RollingUpdate, the default, or OnDelete, which replaces a Machine only when someone deletes it.
    /// OnDelete can only be chosen at v1beta1.
    #[serde(rename = "type")]
    pub type_: Option<String>,
    /// The pace of a rolling update.
    pub rolling_update: Option<RollingUpdate>,
}

/// The pace of a rolling update. The two limits cannot both be 0.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollingUpdate {
    /// How far the available Machines may fall below replicas: a count, or a percentage rounded down. Defaults to 0.
    pub max_unavailable: Option<IntOrString>,
    /// How far the Machines may rise above replicas: a count, or a percentage rounded up. Defaults to 1.
    pub max_surge: Option<IntOrString>,
}

/// A strategy's limits for one replica count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RolloutLimits {
    /// The most Machines that may exist, counting those being deleted.
    pub max_total: i32,
    /// The fewest available Machines that a rollout may leave.
    pub min_available: i32,
}

impl Strategy {
    /// The type that replaces Machines a few at a time.
    pub const ROLLING_UPDATE: &str = "RollingUpdate";
    /// The type that replaces a Machine when someone deletes it.
    pub const ON_DELETE: &str = "OnDelete";
    pub(crate) const DEFAULT_SURGE: IntOrString = IntOrString::Int(1);
    pub(crate) const DEFAULT_UNAVAILABLE: IntOrString = IntOrString::Int(0);

    /// Whether Machines are replaced only when someone deletes them.
    pub fn is_on_delete(&self) -> bool {
        self.type_.as_deref() == Some(Self::ON_DELETE)
    }

    /// The limits for `replicas`, whether or not the strategy was defaulted. `None` if it is invalid.
    pub fn limits(&self, replicas: i32) -> Option<RolloutLimits> {
        if !matches!(
            self.type_.as_deref(),
            None | Some("" | Self::ROLLING_UPDATE | Self::ON_DELETE)
        ) {
            return None;
        }
        let pace = self
            .rolling_update
            .clone()
            .filter(|_| !self.is_on_delete())
            .unwrap_or_default();
        let resolve = |limit: IntOrString, round_up: i64| {
            let amount = amount(&limit).filter(|amount| *amount >= 0)?;
            let count = match limit {
                IntOrString::Int(_) => amount,
                IntOrString::String(_) => {
                    amount
                        .saturating_mul(replicas.into())
                        .saturating_add(round_up)
                        / 100
                }
            };
            Some(i32::try_from(count).unwrap_or(i32::MAX))
        };
        let surge = resolve(pace.max_surge.unwrap_or(Self::DEFAULT_SURGE), 99)?;
        let unavailable = resolve(pace.max_unavailable.unwrap_or(Self::DEFAULT_UNAVAILABLE), 0)?;
        // A small percentage can round to nothing, and a rollout needs room on one side.
        let unavailable = if surge == 0 {
            unavailable.max(1)
        } else {
            unavailable
        };
        Some(RolloutLimits {
            max_total: replicas.saturating_add(surge),
            min_available: (replicas - unavailable).max(0),
        })
    }
}

/// The number in a limit. As on the 2018 server, every string is a percentage, with or without its sign.
pub(crate) fn amount(limit: &IntOrString) -> Option<i64> {
    match limit {
        IntOrString::Int(count) => Some((*count).into()),
        IntOrString::String(text) => text.replace('%', "").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn limits() {
        for (surge, unavailable, expected) in [
            (json!(null), json!(null), Some((11, 10))),
            (json!("25%"), json!("25%"), Some((13, 8))),
            (json!(0), json!("1%"), Some((10, 9))),
            (json!("5"), json!(50), Some((11, 0))),
            (
                json!("9000000000000000000%"),
                json!(0),
                Some((i32::MAX, 10)),
            ),
            (json!("five"), json!(0), None),
            (json!(1), json!(-1), None),
        ] {
            let strategy =
                json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
            let limits = Strategy::deserialize(&strategy).unwrap().limits(10);
            assert_eq!(
                limits.map(|limits| (limits.max_total, limits.min_available)),
                expected,
                "{strategy}"
            );
        }
    }
}
