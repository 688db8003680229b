//! Which changes to a template need new servers.
//!
//! The fields that do are listed here. Every other change reaches existing Machines in place, so a field that a later
//! release adds or defaults replaces nothing.

use crate::{non_empty, v1beta1::MachineTemplate, well_known::annotation};
use slipway_core::Opaque;

/// The annotation that `kubectl rollout restart` would set.
const KUBECTL_RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The paths, within a template, of the fields in which two templates ask for different servers.
pub fn replacing_fields(from: &MachineTemplate, to: &MachineTemplate) -> Vec<&'static str> {
    let pairs = server_identity(from).into_iter().zip(server_identity(to));
    pairs.filter(|(from, to)| from != to).map(|((field, _), _)| field).collect()
}

/// Whether Machines made from one template can stand for the other.
pub fn same_servers(from: &MachineTemplate, to: &MachineTemplate) -> bool {
    server_identity(from) == server_identity(to)
}

/// A hash of the fields that need new servers, to name a set by. Sets are matched by [`same_servers`], never by this.
pub fn fingerprint(template: &MachineTemplate, attempt: u32) -> u32 {
    let fields =
        server_identity(template).into_iter().filter_map(|(field, value)| Some(format!("{field}={}\n", value?)));
    // FNV-1a, since the standard hasher may change between Rust releases.
    let bytes = fields.flat_map(String::into_bytes).chain(attempt.to_le_bytes());
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn server_identity(template: &MachineTemplate) -> [(&'static str, Option<String>); 9] {
    let spec = &template.spec;
    let text = |text: &Option<String>| non_empty(text).map(str::to_owned);
    let version = |text: &Option<String>| non_empty(text).map(|text| text.trim_start_matches('v').to_owned());
    let config_source = spec.config_source.as_ref().filter(|source| !crate::is_default(*source));
    let restarts = [annotation::RESTARTED_AT, KUBECTL_RESTARTED_AT].map(|key| template.metadata.annotations.get(key));
    [
        ("spec.provider.config", spec.provider.config.as_ref().map(Opaque::as_json).map(str::to_owned)),
        ("spec.provider.classRef", spec.provider.class_name().map(str::to_owned)),
        ("spec.providerID", text(&spec.provider_id)),
        ("spec.version", version(&spec.version)),
        ("spec.controlPlaneVersion", version(&spec.control_plane_version)),
        ("spec.configSource", config_source.and_then(|source| serde_json::to_string(source).ok())),
        ("spec.node.name", text(&spec.node.name)),
        ("spec.node.generateName", text(&spec.node.generate_name)),
        ("metadata.annotations", restarts.into_iter().flatten().cloned().reduce(|ours, kubectl| ours + &kubectl)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn template(value: Value) -> MachineTemplate {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn only_listed_fields_replace_servers() {
        let base = template(json!({"spec": {"version": "1.34.0"}}));
        let in_place = template(json!({
            "metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}, "creationTimestamp": null},
            "spec": {
                "version": "v1.34.0", "controlPlaneVersion": "", "configSource": {}, "provider": {},
                "node": {"labels": {"a": "b"}, "taints": [{"key": "a"}]}, "deletion": {"drainTimeoutSeconds": 5},
            },
        }));
        assert!(same_servers(&base, &in_place));
        assert_eq!(fingerprint(&base, 0), fingerprint(&in_place, 0));
        assert_ne!(fingerprint(&base, 0), fingerprint(&base, 1));

        let replacing = template(json!({
            "metadata": {"annotations": {annotation::RESTARTED_AT: "now"}},
            "spec": {"version": "1.34.1", "provider": {"config": {}}},
        }));
        assert_eq!(
            replacing_fields(&base, &replacing),
            ["spec.provider.config", "spec.version", "metadata.annotations"]
        );
    }
}
