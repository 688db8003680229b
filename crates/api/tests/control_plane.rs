//! The rules for a ControlPlane.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_api::{Policy, kinds};
use slipway_core::admission::Request;

fn control_plane(patch: &Value, status: &Value) -> Value {
    let mut spec = json!({"version": "1.33.4", "provider": {"config": {"kind": "A"}}});
    json_patch::merge(&mut spec, patch);
    json!({"apiVersion": "cluster.k8s.io/v1beta1", "metadata": {"name": "a"}, "spec": spec, "status": status})
}

/// The patch must give one refusal that has the text, or none if the text is empty.
#[track_caller]
fn assert_refusal(patch: &Value, stored: Option<&Value>, expected: &str) {
    let object = control_plane(patch, stored.map_or(&json!({}), |stored| &stored["status"]));
    let verdict = kinds::control_plane(&Policy::default()).validate(Request::new(&object, stored));
    let lines: Vec<String> = verdict.refusals.iter().map(ToString::to_string).collect();
    let is_right =
        lines.len() == usize::from(!expected.is_empty()) && lines.concat().contains(expected);
    assert!(is_right, "{patch}: {lines:?}");
}

#[test]
fn a_spec_that_could_not_work_is_refused() {
    let kubeadm = |configuration| json!({"kubeadm": {"clusterConfiguration": configuration}});
    for (patch, expected) in [
        (
            json!({"replicas": 3, "version": "v1.34.3", "endpoint": {"host": "::1"}}),
            "",
        ),
        (json!({"replicas": 2}), "must be an odd number"),
        (json!({"replicas": -1}), "must be an odd number"),
        (json!({"version": null}), "spec.version: Required"),
        (json!({"version": "1.34"}), "must be a semantic version"),
        (json!({"version": "1.30.0"}), "must be 1.31 or later"),
        (json!({"provider": null}), "spec.provider.config: Required"),
        (
            json!({"provider": {"config": null, "classRef": {"name": "a"}}}),
            "may write a MachineClass",
        ),
        (json!({"endpoint": {"host": "a:6443"}}), "without a port"),
        (json!({"joinTimeoutSeconds": 0}), "must be at least 1"),
        (
            json!({"kubeadm": {"patchesDirectory": "a"}}),
            "an absolute path",
        ),
        (
            json!({"kubeadm": {"skipPhases": ["etcd"]}}),
            "skipPhases[0]: Unsupported",
        ),
        (kubeadm(json!("text")), "must be an object"),
        (kubeadm(json!({"networking": {}})), "set the Cluster's"),
        (
            kubeadm(json!({"etcd": {"external": {}}})),
            "etcd runs on the members",
        ),
        (kubeadm(json!({"apiserver": {}})), "\"apiserver\""),
        (
            kubeadm(json!({"apiServer": {"extraArgs": {"v": "2"}}})),
            "must be a list",
        ),
    ] {
        assert_refusal(&patch, None, expected);
    }
}

#[test]
fn a_version_is_held_to_what_the_members_run() {
    for (asked, members, new, expected) in [
        ("1.33.4", "1.33.4", "1.34.3", ""),
        ("1.33.4", "1.33.4", "1.33.1", ""),
        ("1.33.4", "1.33.4", "1.35.0", "would skip a minor version"),
        (
            "1.34.3",
            "1.34.3",
            "1.35.0",
            "finish the upgrade from 1.33 to 1.34",
        ),
        ("1.34.99", "1.33.4", "1.33.4", ""),
        ("1.34.3", "1.34.3", "1.33.4", "cannot go back"),
    ] {
        let status = json!({"replicas": 1, "version": "1.33.4", "members": [{"version": members}]});
        let stored = control_plane(&json!({"version": asked}), &status);
        assert_refusal(&json!({"version": new}), Some(&stored), expected);
    }
}

#[test]
fn what_only_kubeadm_init_reads_can_change_until_there_is_a_machine() {
    for patch in [
        json!({"endpoint": {"host": "other"}}),
        json!({"kubeadm": {"kubeletConfiguration": {"maxPods": 5}}}),
        json!({"kubeadm": {"skipPhases": ["addon/coredns"]}}),
    ] {
        for (machines, expected) in [(0, ""), (1, "Forbidden")] {
            let stored = control_plane(&json!({}), &json!({"replicas": machines}));
            assert_refusal(&patch, Some(&stored), expected);
        }
    }
}
