//! The names of what a migration leaves in the cluster. A later release must find them again to
//! resume or roll back, so none may change.

pub(crate) use slipway_core::STAGING_VERSION;
pub(crate) use slipway_operator::migration::{
    MIGRATION_ANNOTATION, MIGRATION_LOCK_PATH, MIGRATION_USER,
};

/// The namespace of the state and the Lease. It exists in every cluster, and does not depend on
/// where the operator is installed.
pub(crate) const NAMESPACE: &str = "kube-system";
/// The URL of the ConfigMaps in [`NAMESPACE`].
pub(crate) const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// The name of the state's ConfigMap, the Lease and the migrator's role, and the end of the lock's.
pub(crate) fn migration_name(group: &str) -> String {
    format!("slipway-migration.{group}")
}

/// The annotation in which a copy records its original's UID.
pub(crate) fn original_uid_key(group: &str) -> String {
    format!("migration.{group}/original-uid")
}

/// The annotation in which a copy records its original's creation time.
pub(crate) fn original_creation_time_key(group: &str) -> String {
    format!("migration.{group}/original-creation-time")
}

/// The annotation that holds an object's owner references while their owners change UID.
pub(crate) fn parked_owners_key(group: &str) -> String {
    format!("migration.{group}/parked-owners")
}
