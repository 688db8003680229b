//! What a conversion is told about the versions that it connects.

use super::side::Sides;
use crate::schema::Schema;

pub(crate) struct Endpoints<'a> {
    /// The start of every annotation key: `conversion.<group>/`.
    pub(crate) prefix: String,
    pub(crate) versions: Sides<&'a str>,
    pub(crate) schemas: Sides<&'a Schema>,
    /// Whether the status is a subresource. A write to that cannot change annotations, so nothing
    /// can be kept for it.
    pub(crate) has_status: bool,
}
