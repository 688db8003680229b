//! The manager's part in a migration, which the crate `slipway-migrate` drives.
//!
//! A migration copies objects into the operator's CRDs. While it runs, those CRDs have the
//! annotation [`MIGRATION_ANNOTATION`], and the manager helps in three ways:
//!
//! - It pauses the controllers. One that saw half a fleet would build the other half again.
//! - It serves a webhook at [`MIGRATION_LOCK_PATH`], which lets only the migration write.
//! - It lets [`MIGRATION_USER`] bypass admission, so that objects arrive as they were.
//!
//! An operator's author needs nothing from this module.

mod bypass;
mod lock;
mod names;
mod pending;
mod review;

pub(crate) use bypass::Bypass;
pub(crate) use lock::answer_lock;
pub use names::{MIGRATION_ANNOTATION, MIGRATION_LOCK_PATH, MIGRATION_USER};
pub(crate) use pending::{MigrationCheck, is_aggregated, pending_migration};
