//! Status conditions, in the shape of `metav1.Condition`.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// One aspect of an object's state.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// The aspect, such as Ready.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Why, as one CamelCase word for programs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: Option<Time>,
    /// The object's generation when the condition was worked out.
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A condition that holds or does not. `None` means unknown.
    pub fn new(
        type_: &str,
        holds: impl Into<Option<bool>>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        let status = match holds.into() {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        Self {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.into(),
            last_transition_time: None,
            observed_generation: None,
        }
    }

    /// Whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// When its status last changed.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}

/// The object's conditions, one of each type.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    /// The condition of this type.
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the condition of this type is present and true.
    pub fn is_true(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(Condition::is_true)
    }

    /// Adds or replaces a condition. Its transition time moves only when its status does, so
    /// setting the same condition again changes nothing and needs no write.
    ///
    /// ```
    /// use slipway_core::{Condition, Conditions};
    ///
    /// let mut conditions = Conditions::default();
    /// let ready = Condition::new("Ready", true, "Running", "");
    /// conditions.set(ready, Some(1), jiff::Timestamp::now());
    /// assert!(conditions.is_true("Ready"));
    /// ```
    pub fn set(&mut self, mut condition: Condition, generation: Option<i64>, now: Timestamp) {
        // The API keeps whole seconds. Anything finer would look like a change on every comparison.
        let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
        let since = match self.get(&condition.type_) {
            Some(old) if old.status == condition.status => old.since().unwrap_or(now),
            _ => now,
        };
        condition.last_transition_time = Some(Time(since));
        condition.observed_generation = generation;

        match self.0.iter_mut().find(|old| old.type_ == condition.type_) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    /// Removes the condition of this type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All of them, in the order that they were first set.
    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_follows_the_status_alone() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut conditions = Conditions::default();
        for (holds, reason, now, since) in
            [(false, "A", 1, 1), (false, "B", 2, 1), (true, "B", 3, 3)]
        {
            conditions.set(Condition::new("Ready", holds, reason, ""), Some(1), at(now));
            let ready = conditions.get("Ready").unwrap();
            assert_eq!(ready.reason, reason);
            assert_eq!(ready.since(), Some(at(since)));
        }
        assert_eq!(conditions.iter().count(), 1);
    }
}
