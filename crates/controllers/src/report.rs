//! What every controller says in conditions.

use jiff::Timestamp;
use slipway_api::well_known::{annotation, condition};
use slipway_core::{Condition, Conditions};
use slipway_operator::{Next, ReconcileError, WriteError, describe};
use std::fmt::Display;

/// How many names a message lists before it only counts.
const MAX_LISTED: usize = 5;

/// The reasons that last until someone acts, and so make an object `Stalled`.
const STALLING: [&str; 13] = [
    "DamagedRecord",
    "InvalidConfiguration",
    "InvalidSelector",
    "InvalidSpec",
    "InvalidStrategy",
    "LabelsRewritten",
    "ProviderNotRunning",
    "ServerExists",
    "SourceMissing",
    "Stranded",
    "TooManyReleased",
    "UnknownConditionType",
    "VersionSkew",
];

/// Why a controller goes no further with an object for now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wait {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    pub(crate) next: Next,
}

impl Wait {
    /// Until something changes.
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            next: Next::ON_CHANGE,
        }
    }

    pub(crate) fn retrying(error: &ReconcileError) -> Self {
        let reason = if error.is::<slipway_provider::Error>() {
            "ProviderError"
        } else {
            "RequestFailed"
        };
        Self::new(reason, describe(&**error))
    }

    pub(crate) fn damaged(annotation: &str) -> Self {
        Self::new(
            "DamagedRecord",
            format!("the annotation {annotation} is damaged"),
        )
    }

    /// What a deleted object waits for once we are done with it.
    pub(crate) fn others_finalizers() -> Self {
        Self::new(
            "WaitingForFinalizers",
            "only other controllers' finalizers are left",
        )
    }

    pub(crate) fn is_stalled(&self) -> bool {
        STALLING.contains(&self.reason)
    }

    pub(crate) fn until(self, next: Next) -> Self {
        Self {
            next: self.next.or(next),
            ..self
        }
    }

    pub(crate) fn condition(&self, type_: &str, holds: impl Into<Option<bool>>) -> Condition {
        Condition::new(type_, holds, self.reason, &*self.message)
    }
}

/// Sets conditions on behalf of one generation of an object, at one moment.
pub(crate) struct Reporter<'a> {
    pub(crate) conditions: &'a mut Conditions,
    pub(crate) generation: Option<i64>,
    pub(crate) now: Timestamp,
}

impl Reporter<'_> {
    pub(crate) fn set(&mut self, condition: Condition) {
        self.conditions.set(condition, self.generation, self.now);
    }

    /// Sets `Ready`, which holds unless something stands in the way.
    pub(crate) fn ready(&mut self, obstacle: Option<Wait>) {
        let ready = || Condition::new(condition::READY, true, "Ready", "");
        self.set(obstacle.map_or_else(ready, |obstacle| {
            obstacle.condition(condition::READY, false)
        }));
    }

    /// For the conditions that are either true or absent.
    pub(crate) fn flag(&mut self, type_: &str, cause: Option<&Wait>) {
        match cause {
            Some(cause) => self.set(cause.condition(type_, true)),
            None => self.conditions.remove(type_),
        }
    }

    pub(crate) fn stalled(&mut self, cause: Option<&Wait>) {
        self.flag(condition::STALLED, cause);
    }

    pub(crate) fn paused(&mut self, is_paused: bool) {
        let message = || {
            format!(
                "this object or its Cluster has the annotation {}",
                annotation::PAUSED
            )
        };
        self.flag(
            condition::PAUSED,
            is_paused.then(|| Wait::new("Paused", message())).as_ref(),
        );
    }
}

/// Such an error is not worth reporting: the next look at the caches starts afresh.
pub(crate) fn is_outdated(error: &ReconcileError) -> bool {
    error.downcast_ref().is_some_and(WriteError::is_outdated)
}

pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    slipway_core::list_up_to(MAX_LISTED, ", ", items)
}

/// A length as the API's 32-bit count.
pub(crate) fn count(length: usize) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}
