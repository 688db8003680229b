//! How a deployment replaces its Machines.

use crate::{int_or_percent, unset::non_empty};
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

/// The bounds that a rollout must keep at one replica count. [`Strategy::limits`] computes them.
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

    /// The limits for `replicas`, with defaults for what is unset. Returns `None` if the strategy
    /// is invalid.
    ///
    /// ```
    /// use slipway_api::v1beta1::Strategy;
    ///
    /// // By default a rollout adds one Machine before it removes one.
    /// let limits = Strategy::default().limits(10).unwrap();
    /// assert_eq!(limits.max_total, 11);
    /// assert_eq!(limits.min_available, 10);
    /// ```
    pub fn limits(&self, replicas: i32) -> Option<RolloutLimits> {
        let rolling_update = match non_empty(&self.type_) {
            None | Some(Self::ROLLING_UPDATE) => self.rolling_update.clone().unwrap_or_default(),
            Some(Self::ON_DELETE) => RollingUpdate::default(),
            Some(_) => return None,
        };
        let max_surge = rolling_update.max_surge.unwrap_or(Self::DEFAULT_SURGE);
        let max_unavailable = rolling_update
            .max_unavailable
            .unwrap_or(Self::DEFAULT_UNAVAILABLE);

        let surge = resolve(&max_surge, replicas, Rounding::Up)?;
        let mut unavailable = resolve(&max_unavailable, replicas, Rounding::Down)?;
        // A small percentage can round to 0, and a rollout cannot advance if both limits are 0.
        if surge == 0 {
            unavailable = unavailable.max(1);
        }

        Some(RolloutLimits {
            max_total: replicas.saturating_add(surge),
            min_available: (replicas - unavailable).max(0),
        })
    }
}

enum Rounding {
    Up,
    Down,
}

/// Turns a count or a percentage of `replicas` into a count. `None` if it is malformed or negative.
fn resolve(limit: &IntOrString, replicas: i32, rounding: Rounding) -> Option<i32> {
    let number = int_or_percent::number(limit)?;
    if number < 0 {
        return None;
    }

    let count = match limit {
        IntOrString::Int(_) => number,
        IntOrString::String(_) => {
            let hundredths = number.saturating_mul(replicas.into());
            match rounding {
                Rounding::Up => hundredths.saturating_add(99) / 100,
                Rounding::Down => hundredths / 100,
            }
        }
    };
    Some(i32::try_from(count).unwrap_or(i32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn limits_resolve_counts_and_percentages() {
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
