//! Defaulting and validation of requests, as pure functions.
//!
//! Rules are written once, against the stored version. Admission converts what the client sent, and turns the
//! resulting patch and field paths back into the client's version.

mod annotations;
mod decode;
mod draft;
mod metadata;
mod mutate;
mod offline;
mod read;
mod rules;
mod validate;

pub(crate) use read::{OWNERS, nests_deeper};
pub use read::{read_content, read_next, read_object};
pub(crate) use rules::{ErasedRules, Rules};

use crate::{Fault, Faults};
use serde_json::Value;

/// Objects may nest this deep, counting from their root. It leaves room below the JSON parser's own limit of 128.
const MAX_DEPTH: usize = 100;

/// Fills in unset fields. Running it twice must give the same result as running it once.
pub trait Defaulter<K>: Send + Sync + 'static {
    /// `stored` is the object being replaced, or `None` on create.
    fn default(&self, object: &mut K, stored: Option<&K>);
}

impl<K, F: Fn(&mut K, Option<&K>) + Send + Sync + 'static> Defaulter<K> for F {
    fn default(&self, object: &mut K, stored: Option<&K>) {
        self(object, stored);
    }
}

/// Finds what is wrong with an object.
///
/// A write to the scale subresource is checked as an update between two objects that hold only their replica counts.
pub trait Validator<K>: Send + Sync + 'static {
    /// Checks the object by itself. On update, faults that the stored object already has are let through, so that it
    /// can still be labelled, repaired and deleted.
    fn validate(&self, object: &K, faults: &mut Faults);

    /// Checks the step from `stored`, which is `None` on create. Every fault found here counts.
    fn validate_change(&self, _object: &K, _stored: Option<&K>, _faults: &mut Faults) {}
}

impl<K, F: Fn(&K, &mut Faults) + Send + Sync + 'static> Validator<K> for F {
    fn validate(&self, object: &K, faults: &mut Faults) {
        self(object, faults);
    }
}

/// A create or an update, with both objects at the version that the client used.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    object: &'a Value,
    stored: Option<&'a Value>,
    from_controller: bool,
}

impl<'a> Request<'a> {
    /// `stored` is the object being replaced, or `None` on create.
    pub fn new(object: &'a Value, stored: Option<&'a Value>) -> Self {
        Self {
            object,
            stored,
            from_controller: false,
        }
    }

    /// Marks a write by the operator's own controllers, which copy content that was accepted at an older version.
    ///
    /// They get that version's leniency. It is no privilege: any client gets the same by using that version.
    pub fn by_controller(self, from_controller: bool) -> Self {
        Self {
            from_controller,
            ..self
        }
    }
}

/// The outcome of validation, with paths in the version that the client used.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Why the request is refused. Empty if it is allowed.
    pub refusals: Vec<Fault>,
    /// What the client should hear either way.
    pub warnings: Vec<Fault>,
}

impl Verdict {
    /// Whether nothing refuses the request.
    pub fn is_allowed(&self) -> bool {
        self.refusals.is_empty()
    }
}

impl From<Fault> for Verdict {
    fn from(refusal: Fault) -> Self {
        Self {
            refusals: vec![refusal],
            warnings: Vec::new(),
        }
    }
}
