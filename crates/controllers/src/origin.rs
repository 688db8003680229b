//! When an object was created, and whether it was migrated.
//!
//! A migration gives an object a new UID and creation time, and records the old ones.

use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::well_known::annotation;

pub(crate) fn is_migrated(object: &impl ResourceExt) -> bool {
    object.annotations().contains_key(annotation::ORIGINAL_UID)
}

/// When the object was first created, before any migration. Use this to sort by age.
pub fn original_creation_time(object: &impl ResourceExt) -> Timestamp {
    let original = object
        .annotations()
        .get(annotation::ORIGINAL_CREATION_TIME)
        .and_then(|time| time.parse().ok());
    original.unwrap_or_else(|| created(object))
}

/// The object's `creationTimestamp`, which a migration or a restore resets.
pub(crate) fn created(object: &impl ResourceExt) -> Timestamp {
    object
        .meta()
        .creation_timestamp
        .as_ref()
        .map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}
