//! The names under which one add-on acts in a workload cluster.

use data_encoding::HEXLOWER;
use kube::ResourceExt;
use ring::digest::SHA256;
use slipway_api::{v1beta1::ClusterAddon, well_known::annotation::ADDON_PREFIX};
use slipway_operator::Key;

/// An add-on's field manager, annotations and inventory. Their names come from its namespace and
/// name and not from its UID, so that an add-on that is restored from a backup carries on.
pub(super) struct Identity {
    pub(super) addon: Key,
    id: String,
}

impl Identity {
    pub(super) fn of(addon: &ClusterAddon) -> Self {
        let key = Key::of(addon);
        let hash: String = digest(&key.to_string()).chars().take(12).collect();
        // The name and the hash together must fit the 63 characters of an annotation's name.
        let name: String = addon.name_any().chars().take(40).collect();
        Self {
            addon: key,
            id: format!("{}-{hash}", name.trim_end_matches(['.', '-'])),
        }
    }

    pub(super) fn field_manager(&self) -> String {
        format!("slipway-addon-{}", self.id)
    }

    /// The annotation on every object that the add-on applies. The field manager could not serve
    /// for this, since old API servers keep no managed fields.
    pub(super) fn tracking_annotation(&self) -> String {
        format!("{ADDON_PREFIX}{}", self.id)
    }

    /// The annotation for client-side apply. If two add-ons shared one, each would remove the
    /// other's fields.
    pub(super) fn last_applied_annotation(&self) -> String {
        format!("last-applied.{}", self.tracking_annotation())
    }

    /// The annotation that tells a new `caBundle` in a manifest from one that a controller has
    /// replaced in the cluster.
    pub(super) fn ca_digest_annotation(&self) -> String {
        format!("ca-digest.{}", self.tracking_annotation())
    }

    /// The ConfigMap that lists the add-on's objects.
    pub(super) fn inventory(&self) -> Key {
        Key::new("kube-system", &self.field_manager())
    }
}

/// The SHA-256 of the text, in hexadecimal.
pub(super) fn digest(text: &str) -> String {
    HEXLOWER.encode(ring::digest::digest(&SHA256, text.as_bytes()).as_ref())
}
