//! Controllers, and what calls them.
//!
//! A change in a cache puts a key in the controller's `queue`. The `runner` takes keys in order of
//! `priority` while it has workers free, and hands each to the `worker`, which calls the
//! `controller` with a `writer`.

mod children;
mod context;
mod controller;
mod events;
mod finalizers;
mod merge_patch;
mod next;
mod object_ext;
mod priority;
mod queue;
mod runner;
mod worker;
mod write_error;
mod writer;

pub use context::Context;
pub use controller::{Bulkhead, Controller, ReconcileError};
pub use next::Next;
pub use object_ext::ObjectExt;
pub use queue::Queue;
pub(crate) use runner::{ControllerFuture, prepare};
pub use write_error::WriteError;
pub use writer::Writer;
