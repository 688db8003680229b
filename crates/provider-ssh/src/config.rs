//! What a user writes next to `kind: SshMachine`.

use serde::Deserialize;
use slipway_core::LabelSelector;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Which Hosts the Machine may claim. By default, any Host of its namespace will do.
    pub(crate) host_selector: LabelSelector,
    /// How long after its deletion a Machine stops trying to reset its server. By default, it never
    /// stops.
    pub(crate) reset_timeout_seconds: Option<u32>,
}
