//! Helpers for the conditions that every controller reports.

use jiff::Timestamp;
use slipway_api::well_known::{annotation, condition};
use slipway_core::{Condition, Conditions};
use slipway_operator::{Next, ReconcileError, WriteError, describe};
use std::{fmt::Display, time::Duration};

/// How many names a message lists before it only counts.
const MAX_LISTED: usize = 5;
/// The least time over which the objects of a throttled provider come back.
const MIN_RETRY_SPREAD: Duration = Duration::from_secs(5);

/// The reasons that last until someone acts, so that [`Wait::is_stalled`] is true.
const STALLING: [&str; 19] = [
    "AdoptionMismatch",
    "Conflict",
    "DamagedRecord",
    "InitFailed",
    "InvalidConfiguration",
    "InvalidKeys",
    "InvalidSelector",
    "InvalidSpec",
    "InvalidStrategy",
    "KeysLost",
    "LabelsRewritten",
    "NamespaceNotTrusted",
    "ProviderNotRunning",
    "SecretsForbidden",
    "SelfManaged",
    "ServerExists",
    "SourceMissing",
    "TooManyReleased",
    "VersionSkew",
];

/// Why a controller cannot go further with an object yet. It becomes a condition's reason and
/// message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wait {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    /// When to try again if nothing changes.
    pub(crate) next: Next,
}

impl Wait {
    /// A wait that lasts until something changes.
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            next: Next::ON_CHANGE,
        }
    }

    /// The wait between a failed reconcile and its retry.
    pub(crate) fn retrying(error: &ReconcileError) -> Self {
        let reason = if error.is::<slipway_provider::Error>() {
            "ProviderError"
        } else {
            "RequestFailed"
        };
        Self::new(reason, describe(&**error))
    }

    /// The wait for someone to fix an annotation that does not parse.
    pub(crate) fn damaged(annotation: &str) -> Self {
        Self::new(
            "DamagedRecord",
            format!("the annotation {annotation} is damaged"),
        )
    }

    /// What a deleted object waits for once we are done with it.
    pub(crate) fn for_other_finalizers() -> Self {
        Self::new(
            "WaitingForFinalizers",
            "only other controllers' finalizers are left",
        )
    }

    /// Whether the wait lasts until someone acts, which makes the object `Stalled`.
    pub(crate) fn is_stalled(&self) -> bool {
        STALLING.contains(&self.reason)
    }

    /// The same wait, tried again no later than `next`.
    pub(crate) fn until(self, next: Next) -> Self {
        Self {
            next: self.next.or(next),
            ..self
        }
    }

    pub(crate) fn condition(&self, type_: &str, status: impl Into<Option<bool>>) -> Condition {
        Condition::new(type_, status, self.reason, &*self.message)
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

    /// Sets `Ready`, which is true unless there is an obstacle.
    pub(crate) fn ready(&mut self, obstacle: Option<Wait>) {
        let ready = match obstacle {
            Some(obstacle) => obstacle.condition(condition::READY, false),
            None => Condition::new(condition::READY, true, "Ready", ""),
        };
        self.set(ready);
    }

    /// Sets a condition to true if there is a cause, and otherwise removes it.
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
        let cause = is_paused.then(|| {
            let paused = annotation::PAUSED;
            let message = format!("this object or its Cluster has the annotation {paused}");
            Wait::new("Paused", message)
        });
        self.flag(condition::PAUSED, cause.as_ref());
    }
}

/// Whether a write failed only because its object had changed. That is not worth reporting, since
/// the next reconcile plans from the newer state.
pub(crate) fn is_outdated(error: &ReconcileError) -> bool {
    error.downcast_ref().is_some_and(WriteError::is_outdated)
}

/// Ends a reconcile that has failed. A throttled call is not counted as a failure, or a large pool
/// would back off for minutes after a pause of seconds.
pub(crate) fn retry(error: ReconcileError) -> Result<Next, ReconcileError> {
    let Some(slipway_provider::Error::Throttled { retry_after, .. }) = error.downcast_ref() else {
        return Err(error);
    };
    let pause = (*retry_after).min(slipway_provider::Error::MAX_RETRY_AFTER);
    let jitter = pause.max(MIN_RETRY_SPREAD).mul_f64(fastrand::f64());
    Ok(Next::after(pause + jitter))
}

/// The first few items for a message, and a count of the rest.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    slipway_core::list_up_to(MAX_LISTED, ", ", items)
}

/// A length as the API's 32-bit count.
pub(crate) fn count(length: usize) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}
