//! Which changes to a template need new servers.
//!
//! The fields that do are listed here. Every other change reaches existing Machines in place, so a field that a later
//! release adds or defaults replaces nothing.

use crate::{non_empty, v1beta1::MachineTemplate, well_known::annotation};
use serde_json::{Value, json};
use slipway_core::Opaque;

/// Template annotations that replace every Machine when they change: ours, kubectl's and Kubermatic's.
pub(crate) const RESTART_ANNOTATIONS: [&str; 3] = [
    annotation::RESTARTED_AT,
    "kubectl.kubernetes.io/restartedAt",
    "forceRestart",
];

/// Whether two provider configurations ask for the same server. A null, an empty object and no field at all are alike.
pub fn same_config(one: &Opaque, other: &Opaque) -> bool {
    one == other || canonical(one.to_value()) == canonical(other.to_value())
}

/// The paths, within a template, of the fields in which two templates ask for different servers.
pub fn replacing_fields(from: &MachineTemplate, to: &MachineTemplate) -> Vec<&'static str> {
    let pairs = server_identity(from).into_iter().zip(server_identity(to));
    pairs
        .filter(|(from, to)| from != to)
        .map(|((field, _), _)| field)
        .collect()
}

/// Whether Machines made from one template can stand for the other.
pub fn same_servers(from: &MachineTemplate, to: &MachineTemplate) -> bool {
    server_identity(from) == server_identity(to)
}

/// A hash of the fields that need new servers, to name a set by. Sets are matched by [`same_servers`], never by this.
pub fn fingerprint(template: &MachineTemplate, attempt: u32) -> u32 {
    let fields = server_identity(template)
        .into_iter()
        .filter_map(|(field, value)| Some(format!("{field}={}\n", value?)));
    // FNV-1a, since the standard hasher may change between Rust releases.
    let bytes = fields
        .flat_map(String::into_bytes)
        .chain(attempt.to_le_bytes());
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn server_identity(template: &MachineTemplate) -> [(&'static str, Option<String>); 9] {
    let spec = &template.spec;
    let text = |text: &Option<String>| non_empty(text).map(str::to_owned);
    let version =
        |text: &Option<String>| non_empty(text).map(|text| text.trim_start_matches('v').to_owned());
    let restarts = RESTART_ANNOTATIONS
        .iter()
        .filter_map(|key| template.metadata.annotations.get(*key));
    let restarts: String = restarts.map(String::as_str).collect();
    [
        (
            "spec.provider.config",
            spec.provider
                .config
                .as_ref()
                .and_then(|config| canonical(config.to_value())),
        ),
        (
            "spec.provider.classRef",
            spec.provider.class_name().map(str::to_owned),
        ),
        ("spec.providerID", text(&spec.provider_id)),
        ("spec.version", version(&spec.version)),
        (
            "spec.controlPlaneVersion",
            version(&spec.control_plane_version),
        ),
        ("spec.configSource", canonical(json!(spec.config_source))),
        ("spec.node.name", text(&spec.node.name)),
        ("spec.node.generateName", text(&spec.node.generate_name)),
        (
            "metadata.annotations",
            Some(restarts).filter(|restarts| !restarts.is_empty()),
        ),
    ]
}

/// The value as text, without the differences that a client's merge makes. `None` if nothing is left.
///
/// A create stores a null, and a merge patch of the same file removes it. That can leave an empty object behind.
fn canonical(mut value: Value) -> Option<String> {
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
            let stamped =
                |stamp: &str| template(json!({"metadata": {"annotations": {key: stamp}}}));
            assert!(!same_servers(&stamped("1"), &stamped("2")), "{key}");
            assert!(
                same_servers(&stamped(""), &MachineTemplate::default()),
                "{key}"
            );
        }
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
