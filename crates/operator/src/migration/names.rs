//! The names that a manager and a migration agree on.

/// The user that a migration impersonates.
///
/// Only this user passes the lock. While a kind's CRD has [`MIGRATION_ANNOTATION`], admission lets
/// its writes to that kind through unchanged. At any other time it is treated like everybody else.
pub const MIGRATION_USER: &str = "system:slipway:migration";

/// The annotation that a migration or a rollback keeps on the CRDs until it is done. Its value does
/// not matter.
pub const MIGRATION_ANNOTATION: &str = "operator.slipway/migration";

/// The path of the webhook that refuses everybody but [`MIGRATION_USER`].
///
/// Every manager serves it, but the API server calls it only while a migration has registered it.
pub const MIGRATION_LOCK_PATH: &str = "/migration-lock";
