//! The rules for a Provider, and for a Machine's bootstrap.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_api::{Policy, kinds, replacement::replacing_fields, v1beta1::MachineTemplate};
use slipway_core::{Kind, admission::Request};

/// Checks each patch of a valid spec. It must give one refusal that starts with the text, or none
/// if the text is empty.
#[track_caller]
fn assert_refusals(kind: &Kind, valid: &Value, cases: Vec<(Value, &str)>) {
    for (patch, expected) in cases {
        let mut spec = valid.clone();
        json_patch::merge(&mut spec, &patch);
        let object = json!({"apiVersion": "cluster.k8s.io/v1beta1", "metadata": {"name": "a"}, "spec": spec});
        let refusals = kind.validate(Request::new(&object, None)).refusals;
        let lines: Vec<String> = refusals.iter().map(ToString::to_string).collect();
        let count = usize::from(!expected.is_empty());
        assert!(
            lines.len() == count && lines.concat().starts_with(expected),
            "{expected}: {lines:?}"
        );
        assert!(!lines.concat().contains("hunter2"), "{lines:?}");
    }
}

#[test]
fn provider_rules() {
    let valid = json!({
        "url": "https://cloud.example.com:8443/base/",
        "secretRef": {"namespace": "a", "name": "b"},
        "providerIDPrefix": "cloud://",
        "machines": [{"kind": "A"}],
    });
    let service = json!({"namespace": "a", "name": "b"});
    let with_id = |template| json!({"cloudInit": {"providerID": template}});
    assert_refusals(
        &kinds::provider(&Policy::default()),
        &valid,
        vec![
            (json!({}), ""),
            (json!({"url": null, "service": service}), ""),
            (
                json!({"machines": null, "providerIDPrefix": null, "clusters": [{"kind": "A"}]}),
                "",
            ),
            (with_id("cloud://{{ v1.instance_id }}"), ""),
            (json!({"url": null}), "spec.url: Required"),
            (json!({"service": service}), "spec.url: Forbidden"),
            (
                json!({"url": "http://cloud"}),
                "spec.url: Invalid value: must be an https URL",
            ),
            (
                json!({"url": "https://me:hunter2@cloud"}),
                "spec.url: Invalid",
            ),
            (
                json!({"url": null, "service": {"namespace": "a/..", "name": "b"}}),
                "spec.service.namespace",
            ),
            (json!({"secretRef": {"name": null}}), "spec.secretRef.name"),
            (json!({"machines": null}), "spec.machines: Required"),
            (
                json!({"machines": [{"kind": "A"}, {"kind": "A"}]}),
                "spec.machines[1].kind: Duplicate",
            ),
            (
                json!({"machines": [{"kind": "A", "schema": {"oneOf": []}}]}),
                "spec.machines[0].schema.oneOf",
            ),
            (json!({"providerIDPrefix": null}), "spec.providerIDPrefix"),
            (json!({"providerIDPrefix": "a"}), "spec.providerIDPrefix"),
            (
                with_id("other://{{ v1.instance_id }}"),
                "spec.cloudInit.providerID",
            ),
            (
                with_id("cloud://the-same-for-all"),
                "spec.cloudInit.providerID",
            ),
            (
                json!({"secrets": ["../other/a"]}),
                "spec.secrets[0]: Invalid",
            ),
            (
                json!({"timeoutSeconds": 0}),
                "spec.timeoutSeconds: Invalid value: 0: must be from 1 to 120",
            ),
            (
                json!({"maxConcurrentCalls": 257}),
                "spec.maxConcurrentCalls",
            ),
        ],
    );
}

#[test]
fn bootstrap_rules() {
    let file = |fields: Value| {
        let mut file = json!({"path": "/etc/a b", "content": "hunter2"});
        json_patch::merge(&mut file, &fields);
        json!({"bootstrap": {"files": [file]}})
    };
    let command = |command| json!({"bootstrap": {"postJoinCommands": [command]}});
    let secret = json!({"name": "s", "key": "k"});
    let twice = json!({"path": "/a", "content": ""});
    assert_refusals(
        &kinds::machine(&Policy::default()),
        &json!({}),
        vec![
            (
                file(json!({"owner": "www-data:adm", "permissions": "640"})),
                "",
            ),
            (file(json!({"content": null, "secretRef": secret})), ""),
            (
                file(json!({"path": "etc/a"})),
                "spec.bootstrap.files[0].path",
            ),
            (
                file(json!({"path": "/etc/../a"})),
                "spec.bootstrap.files[0].path",
            ),
            (
                file(json!({"path": "/etc/"})),
                "spec.bootstrap.files[0].path",
            ),
            (
                file(json!({"path": "/a\u{2028}b"})),
                "spec.bootstrap.files[0].path",
            ),
            (
                file(json!({"owner": "1000"})),
                "spec.bootstrap.files[0].owner",
            ),
            (
                file(json!({"permissions": "0899"})),
                "spec.bootstrap.files[0].permissions",
            ),
            (
                file(json!({"content": null})),
                "spec.bootstrap.files[0].content: Required",
            ),
            (
                file(json!({"secretRef": secret})),
                "spec.bootstrap.files[0].secretRef: Forbidden",
            ),
            (
                file(json!({"content": "a".repeat(256 * 1024 + 1)})),
                "spec.bootstrap: Too long",
            ),
            (
                json!({"bootstrap": {"files": [twice, twice]}}),
                "spec.bootstrap.files[1].path: Duplicate",
            ),
            (
                command(json!({})),
                "spec.bootstrap.postJoinCommands[0].run: Required",
            ),
            (
                command(json!({"secretRef": {"name": "s"}})),
                "spec.bootstrap.postJoinCommands[0].secretRef.key",
            ),
            (
                json!({"bootstrap": {"kubeletExtraArgs": {"provider-id": "a"}}}),
                "spec.bootstrap.kubeletExtraArgs[provider-id]: Forbidden",
            ),
            (json!({"failureDomain": "a,b=c"}), "spec.failureDomain"),
        ],
    );
}

#[test]
fn a_new_bootstrap_or_zone_replaces_machines_and_an_empty_one_does_not() {
    let template = |spec| serde_json::from_value::<MachineTemplate>(json!({"spec": spec})).unwrap();
    for (spec, expected) in [
        (
            json!({"bootstrap": {"files": []}, "failureDomain": ""}),
            vec![],
        ),
        (
            json!({"bootstrap": {"preJoinCommands": [{"run": "a"}]}}),
            vec!["spec.bootstrap"],
        ),
        (json!({"failureDomain": "a"}), vec!["spec.failureDomain"]),
    ] {
        assert_eq!(
            replacing_fields(&template(json!({})), &template(spec)),
            expected
        );
    }
}
