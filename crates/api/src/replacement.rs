//! Which changes to a template need new servers.
//!
//! Only the fields that this module lists do. Every other change reaches existing Machines in
//! place, so a field that a later release adds or defaults replaces nothing.

use crate::{unset::non_empty, v1beta1::MachineTemplate, well_known::annotation};
use serde_json::{Value, json};
use slipway_core::Opaque;

/// Template annotations that replace every Machine when they change: ours, kubectl's and
/// Kubermatic's.
pub(crate) const RESTART_ANNOTATIONS: [&str; 3] = [
    annotation::RESTARTED_AT,
    "kubectl.kubernetes.io/restartedAt",
    "forceRestart",
];

/// Whether two provider configurations ask for the same server. A null, an empty object and no
/// field at all are alike.
pub fn same_config(one: &Opaque, other: &Opaque) -> bool {
    one == other || canonical(one.to_value()) == canonical(other.to_value())
}

/// The paths, within a template, of the fields in which two templates ask for different servers.
pub fn replacing_fields(from: &MachineTemplate, to: &MachineTemplate) -> Vec<&'static str> {
    let mut changed = Vec::new();
    for ((path, old), (_, new)) in server_fields(from).into_iter().zip(server_fields(to)) {
        if old != new {
            changed.push(path);
        }
    }
    changed
}

/// Whether two templates ask for the same servers, so that changing one into the other replaces no
/// Machine.
pub fn same_servers(from: &MachineTemplate, to: &MachineTemplate) -> bool {
    server_fields(from) == server_fields(to)
}

/// A hash of the fields that need new servers, for use in a set's name. If that name is taken, try
/// again with a higher `attempt`.
///
/// Hashes can collide, so match sets with [`same_servers`], never with this.
pub fn fingerprint(template: &MachineTemplate, attempt: u32) -> u32 {
    let mut bytes = Vec::new();
    for (path, value) in server_fields(template) {
        if let Some(value) = value {
            bytes.extend(format!("{path}={value}\n").into_bytes());
        }
    }
    bytes.extend(attempt.to_le_bytes());
    fnv1a(&bytes)
}

/// The 32-bit FNV-1a hash. The standard library's hasher may change between Rust releases, and
/// would then change the names of sets.
fn fnv1a(bytes: &[u8]) -> u32 {
    let mut hash: u32 = 0x811c_9dc5;
    for byte in bytes {
        hash = (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    }
    hash
}

/// The path and the normalized value of each field that needs new servers when it changes.
fn server_fields(template: &MachineTemplate) -> [(&'static str, Option<String>); 11] {
    let spec = &template.spec;
    let config = spec
        .provider
        .config
        .as_ref()
        .and_then(|config| canonical(config.to_value()));
    let class = spec.provider.class_name().map(str::to_owned);
    [
        ("spec.provider.config", config),
        ("spec.provider.classRef", class),
        ("spec.providerID", text(&spec.provider_id)),
        ("spec.version", version(&spec.version)),
        (
            "spec.controlPlaneVersion",
            version(&spec.control_plane_version),
        ),
        ("spec.configSource", canonical(json!(spec.config_source))),
        ("spec.failureDomain", text(&spec.failure_domain)),
        ("spec.bootstrap", canonical(json!(spec.bootstrap))),
        ("spec.node.name", text(&spec.node.name)),
        ("spec.node.generateName", text(&spec.node.generate_name)),
        ("metadata.annotations", restart_annotations(template)),
    ]
}

fn text(field: &Option<String>) -> Option<String> {
    non_empty(field).map(str::to_owned)
}

/// A version without its leading `v`, which makes no difference to the server.
fn version(field: &Option<String>) -> Option<String> {
    let version = non_empty(field)?;
    Some(version.trim_start_matches('v').to_owned())
}

/// The values of the template's restart annotations, joined. `None` if all are missing or empty.
fn restart_annotations(template: &MachineTemplate) -> Option<String> {
    let mut joined = String::new();
    for key in RESTART_ANNOTATIONS {
        if let Some(value) = template.metadata.annotations.get(key) {
            joined.push_str(value);
        }
    }
    (!joined.is_empty()).then_some(joined)
}

/// The value as text, without nulls and empty objects. `None` if nothing is left.
///
/// The same file can be stored with or without them: a create keeps a null, while a merge patch
/// removes it and may leave an empty object behind.
pub fn canonical(mut value: Value) -> Option<String> {
    drop_empty_fields(&mut value);
    (!is_empty(&value)).then(|| value.to_string())
}

fn drop_empty_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty_fields(field);
            !is_empty(field)
        }),
        Value::Array(items) => {
            for item in items {
                drop_empty_fields(item);
            }
        }
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(value: Value) -> MachineTemplate {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn what_a_merge_does_to_a_config_replaces_nothing() {
        let configured =
            |config: &Value| template(json!({"spec": {"provider": {"config": config}}}));
        for (one, other, is_same) in [
            (json!({"a": 1, "b": null}), json!({"a": 1}), true),
            (
                json!({"a": 1, "b": {"c": null}}),
                json!({"a": 1, "b": {}}),
                true,
            ),
            (
                json!({"a": 1, "b": {"c": {"d": null}}}),
                json!({"a": 1}),
                true,
            ),
            (
                json!({"a": [{"b": null, "c": 1}]}),
                json!({"a": [{"c": 1}]}),
                true,
            ),
            (json!({"a": [null, 1]}), json!({"a": [1]}), false),
            (json!({"a": 1, "b": false}), json!({"a": 1}), false),
            (json!({"a": 1, "b": ""}), json!({"a": 1}), false),
            (json!({"a": 1, "b": []}), json!({"a": 1}), false),
        ] {
            assert_eq!(
                same_servers(&configured(&one), &configured(&other)),
                is_same,
                "{one} and {other}"
            );
        }
    }

    #[test]
    fn each_restart_annotation_replaces_servers_unless_it_is_empty() {
        for key in RESTART_ANNOTATIONS {
            let restarted_at =
                |time: &str| template(json!({"metadata": {"annotations": {key: time}}}));
            assert!(
                !same_servers(&restarted_at("1"), &restarted_at("2")),
                "{key}"
            );
            assert!(
                same_servers(&restarted_at(""), &MachineTemplate::default()),
                "{key}"
            );
        }
    }

    #[test]
    fn only_listed_fields_replace_servers() {
        let base = template(json!({"spec": {"version": "1.34.0"}}));
        let in_place = template(json!({
            "metadata": {
                "labels": {"a": "b"},
                "annotations": {"a": "b"},
                "creationTimestamp": null,
            },
            "spec": {
                "version": "v1.34.0", "controlPlaneVersion": "", "configSource": {}, "provider": {},
                "node": {"labels": {"a": "b"}, "taints": [{"key": "a"}]},
                "deletion": {"drainTimeoutSeconds": 5},
            },
        }));
        assert!(same_servers(&base, &in_place));
        assert_eq!(fingerprint(&base, 0), fingerprint(&in_place, 0));
        assert_ne!(fingerprint(&base, 0), fingerprint(&base, 1));

        let replacing = template(json!({
            "metadata": {"annotations": {annotation::RESTARTED_AT: "now"}},
            "spec": {"version": "1.34.1", "provider": {"config": {"size": 1}}},
        }));
        assert_eq!(
            replacing_fields(&base, &replacing),
            [
                "spec.provider.config",
                "spec.version",
                "metadata.annotations"
            ]
        );
    }
}
