//! What admission is asked about.

use crate::LookedUp;
use serde_json::Value;

/// A create or an update, with both objects at the version that the client used.
///
/// It is the input of [`Kind::mutate`](crate::Kind::mutate) and
/// [`Kind::validate`](crate::Kind::validate). The objects need not fit their schema: admission
/// reports a value of the wrong type as a fault.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub(super) object: &'a Value,
    pub(super) stored: Option<&'a Value>,
    pub(super) from_controller: bool,
    pub(super) field_manager: Option<&'a str>,
    pub(super) looked_up: Option<&'a LookedUp>,
}

impl<'a> Request<'a> {
    /// `stored` is the object being replaced, or `None` on create.
    pub fn new(object: &'a Value, stored: Option<&'a Value>) -> Self {
        Self {
            object,
            stored,
            from_controller: false,
            field_manager: None,
            looked_up: None,
        }
    }

    /// Names the request's field manager, so that mutation can remove the parts of a computed value
    /// that its server-side apply gave up.
    pub fn by_field_manager(self, field_manager: Option<&'a str>) -> Self {
        Self {
            field_manager,
            ..self
        }
    }

    /// Adds what [`Faults::looked_up`](crate::Faults::looked_up) gives the validator.
    pub fn with_looked_up(self, looked_up: Option<&'a LookedUp>) -> Self {
        Self { looked_up, ..self }
    }

    /// Marks a write by the operator's own controllers.
    ///
    /// Controllers copy content, such as a template, that may have been accepted at an older
    /// version, so they are validated as leniently as that version is. This is not a privilege: any
    /// client gets the same by using the older version.
    pub fn by_controller(self, from_controller: bool) -> Self {
        Self {
            from_controller,
            ..self
        }
    }
}
