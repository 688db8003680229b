//! The names under which one add-on acts in a workload cluster.

use data_encoding::HEXLOWER;
use kube::ResourceExt;
use ring::digest::SHA256;
use slipway_api::{v1beta1::ClusterAddon, well_known::annotation::ADDON_PREFIX};
use slipway_operator::Key;

/// It comes from the namespace and name and not the UID, so that an add-on restored from a backup carries on.
pub(super) struct Identity {
    pub(super) addon: Key,
    id: String,
}

impl Identity {
    pub(super) fn of(addon: &ClusterAddon) -> Self {
        let key = Key::of(addon);
        let hash: String = digest(&key.to_string()).chars().take(12).collect();
        // With the hash, it must fit the 63 characters of an annotation's name.
        let name: String = addon.name_any().chars().take(40).collect();
        Self {
            addon: key,
            id: format!("{}-{hash}", name.trim_end_matches(['.', '-'])),
        }
    }

    pub(super) fn field_manager(&self) -> String {
        format!("slipway-addon-{}", self.id)
    }

    /// The annotation on all that it applies. Field managers would not do, since old servers keep none.
    pub(super) fn mark(&self) -> String {
        format!("{ADDON_PREFIX}{}", self.id)
    }

    /// For client-side apply. With a shared one, two add-ons would remove each other's fields.
    pub(super) fn last_applied(&self) -> String {
        format!("last-applied.{}", self.mark())
    }

    /// The annotation by which it tells a new `caBundle` in a manifest from one that a controller has replaced.
    pub(super) fn ca_digest(&self) -> String {
        format!("ca-digest.{}", self.mark())
    }

    pub(super) fn inventory(&self) -> Key {
        Key::new("kube-system", &self.field_manager())
    }
}

pub(super) fn digest(text: &str) -> String {
    HEXLOWER.encode(ring::digest::digest(&SHA256, text.as_bytes()).as_ref())
}
