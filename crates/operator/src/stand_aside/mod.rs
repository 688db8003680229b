//! Lets an operator stand aside for a predecessor's controllers, which go on using the older
//! version of its kinds.
//!
//! The choice is kept in annotations on the CRDs ([`record`]). No manifest has them, so no apply
//! can hand a fleet over by accident. Each manager follows them ([`monitor`]), and shows them to
//! controllers and admission rules as a [`StandAside`].

mod idle;
mod monitor;
mod record;
mod switch;

pub(crate) use monitor::Monitor;
pub use record::STANDS_ASIDE_ANNOTATION;
pub(crate) use record::{Record, Subresources, keep_subresources};
pub use switch::StandAside;
