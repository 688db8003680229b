//! The rules that the 2018 server did not have. The end-to-end tests cover that server's rules, by
//! replaying its recorded answers.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_api::{Policy, kinds};
use slipway_core::{
    Fault, Kind,
    admission::{Request, Verdict},
};

fn kind(name: &str) -> Kind {
    kinds::all(&Policy::default())
        .into_iter()
        .find(|kind| kind.name() == name)
        .unwrap()
}

/// A valid v1beta1 object, with `patch` merged into its spec.
fn object(kind: &Kind, patch: Value) -> Value {
    let ranges = |block| json!({"cidrBlocks": [block]});
    let mut spec = match kind.name() {
        "Cluster" => {
            json!({"clusterNetwork": {
                "pods": ranges("10.0.0.0/16"),
                "services": ranges("10.1.0.0/16"),
                "serviceDomain": "a",
            }})
        }
        "Machine" => json!({}),
        _ => {
            json!({
                "selector": {"matchLabels": {"a": "b"}},
                "template": {"metadata": {"labels": {"a": "b"}}},
            })
        }
    };
    json_patch::merge(&mut spec, &patch);
    json!({
        "apiVersion": "cluster.k8s.io/v1beta1",
        "metadata": {"name": "a", "namespace": "here"},
        "spec": spec,
    })
}

fn lines(faults: &[Fault]) -> Vec<String> {
    faults.iter().map(Fault::to_string).collect()
}

/// Checks that there is exactly one fault, at `path`, whose message contains `reason`.
#[track_caller]
fn assert_only(faults: &[Fault], path: &str, reason: &str) {
    assert!(
        matches!(faults, [only] if only.path().as_str() == path && only.message().contains(reason)),
        "{path}: {:?}",
        lines(faults)
    );
}

/// Checks that each case is refused at v1beta1 unless a controller sends it, and only warned about
/// at v1alpha1.
///
/// A case is a patch, the faulty field at v1beta1, the same field at v1alpha1 (empty if it has the
/// same path), and part of the message.
fn assert_refused_or_warned(kind: &Kind, cases: Vec<(Value, &str, &str, &str)>) {
    for (patch, new_path, old_path, reason) in cases {
        let new = object(kind, patch);
        assert_only(
            &kind.validate(Request::new(&new, None)).refusals,
            &format!("spec.{new_path}"),
            reason,
        );
        assert!(
            kind.validate(Request::new(&new, None).by_controller(true))
                .is_allowed()
        );

        let verdict = kind.validate(Request::new(&kind.convert(&new, "v1alpha1").unwrap(), None));
        assert_eq!(lines(&verdict.refusals), [""; 0]);
        let old_path = if old_path.is_empty() {
            new_path
        } else {
            old_path
        };
        assert_only(&verdict.warnings, &format!("spec.{old_path}"), reason);
    }
}

#[test]
fn cluster_rules() {
    let pods = |blocks: Value| json!({"clusterNetwork": {"pods": {"cidrBlocks": blocks}}});
    let first_pod = "clusterNetwork.pods.cidrBlocks[0]";
    let first_service = "clusterNetwork.services.cidrBlocks[0]";
    assert_refused_or_warned(
        &kind("Cluster"),
        vec![
            (
                pods(json!(["nonsense"])),
                first_pod,
                "",
                "must be a CIDR range",
            ),
            (
                pods(json!(["10.0.0.0"])),
                first_pod,
                "",
                "must be a CIDR range",
            ),
            (
                pods(json!(["010.0.0.0/16"])),
                first_pod,
                "",
                "must be a CIDR range",
            ),
            (
                pods(json!(["10.0.0.0/16", "10.1.0.0/16"])),
                first_service,
                "",
                "overlaps the Pod range 10.1.0.0/16",
            ),
            (
                pods(json!(["10.0.0.0/24", "10.0.0.0/8"])),
                first_service,
                "",
                "overlaps the Pod range 10.0.0.0/8",
            ),
            (
                pods(json!(["fd00::/8", "10.1.255.0/24", "9.0.0.0/8"])),
                first_service,
                "",
                "overlaps the Pod range 10.1.255.0/24",
            ),
            (
                json!({"clusterNetwork": {"serviceDomain": "Not A Domain"}}),
                "clusterNetwork.serviceDomain",
                "",
                "must be a DNS name",
            ),
        ],
    );
}

#[test]
fn machine_rules() {
    let taints = |taints: Value| json!({"node": {"taints": taints}});
    let good = json!({"key": "a", "effect": "NoExecute"});
    let class = |class: Value| json!({"provider": {"classRef": class}});
    assert_refused_or_warned(
        &kind("Machine"),
        vec![
            (
                json!({"version": "1.34"}),
                "version",
                "versions.kubelet",
                "semantic version",
            ),
            (
                json!({"controlPlaneVersion": "latest"}),
                "controlPlaneVersion",
                "versions.controlPlane",
                "semantic version",
            ),
            (
                json!({"version": "1.10.0", "controlPlaneVersion": "v1.9.9"}),
                "version",
                "versions.kubelet",
                "may not be newer",
            ),
            (
                taints(json!([{"key": "a"}])),
                "node.taints[0].effect",
                "taints[0].effect",
                "Required value",
            ),
            (
                taints(json!([{"key": "a", "effect": "Sometimes"}])),
                "node.taints[0].effect",
                "taints[0].effect",
                "Unsupported value",
            ),
            (
                taints(json!([{"key": "a b", "effect": "NoExecute"}])),
                "node.taints[0].key",
                "taints[0].key",
                "optional DNS name",
            ),
            (
                taints(json!([good, good])),
                "node.taints[1]",
                "taints[1]",
                "Duplicate value",
            ),
            (
                json!({"node": {"labels": {"a": "b c"}}}),
                "node.labels",
                "metadata.labels",
                "at most 63",
            ),
            (
                json!({"node": {"annotations": {"a b": ""}}}),
                "node.annotations",
                "metadata.annotations",
                "optional DNS name",
            ),
            (
                json!({"node": {"name": "A"}}),
                "node.name",
                "metadata.name",
                "must be a DNS name",
            ),
            (
                json!({"provider": {"config": {}, "classRef": {"name": "a"}}}),
                "provider.classRef",
                "providerSpec.valueFrom.machineClass",
                "either",
            ),
            (
                class(json!({})),
                "provider.classRef.name",
                "providerSpec.valueFrom.machineClass.name",
                "Required value",
            ),
            (
                class(json!({"name": "a", "namespace": "there"})),
                "provider.classRef.namespace",
                "providerSpec.valueFrom.machineClass.namespace",
                "this object's",
            ),
        ],
    );
}

#[test]
fn deployment_rules() {
    let template = |template: Value| json!({"template": template});
    assert_refused_or_warned(
        &kind("MachineDeployment"),
        vec![
            (
                json!({"minReadySeconds": -1}),
                "minReadySeconds",
                "",
                "must not be negative",
            ),
            (
                json!({"progressDeadlineSeconds": -1}),
                "progressDeadlineSeconds",
                "",
                "must not be negative",
            ),
            (
                json!({"revisionHistoryLimit": -1}),
                "revisionHistoryLimit",
                "",
                "must not be negative",
            ),
            (
                json!({"strategy": {"rollingUpdate": {"maxSurge": "5"}}}),
                "strategy.rollingUpdate.maxSurge",
                "",
                "or a percentage",
            ),
            (
                template(json!({"metadata": {"labels": {"a b": ""}}})),
                "template.metadata.labels",
                "",
                "optional DNS name",
            ),
            (
                template(json!({"spec": {"providerID": "a"}})),
                "template.spec.providerID",
                "",
                "names one server",
            ),
            (
                template(json!({"spec": {"version": "new"}})),
                "template.spec.version",
                "template.spec.versions.kubelet",
                "semantic",
            ),
        ],
    );
}

#[test]
fn unusual_but_valid_objects_pass_without_a_warning() {
    for (name, patch) in [
        (
            "Cluster",
            json!({"clusterNetwork": {
                "pods": {"cidrBlocks": ["FD00::/48", "10.2.0.1/16"]},
                "serviceDomain": "cluster.local.",
            }}),
        ),
        (
            "Machine",
            json!({"version": "v1.34.3+k3s1", "controlPlaneVersion": "1.34.3-eks-1"}),
        ),
        (
            "Machine",
            json!({"node": {
                "generateName": "a-",
                "taints": [
                    {"key": "a", "effect": "NoExecute"},
                    {"key": "a", "effect": "NoSchedule"},
                ],
            }}),
        ),
        (
            "MachineDeployment",
            json!({"replicas": 10_000, "strategy": {"type": "OnDelete"}, "deletePolicy": "Oldest"}),
        ),
    ] {
        let kind = kind(name);
        assert_eq!(
            kind.validate(Request::new(&object(&kind, patch), None)),
            Verdict::default()
        );
    }
}

#[test]
fn on_delete_cannot_be_chosen_at_v1alpha1_but_survives_its_writes() {
    let kind = kind("MachineDeployment");
    let old = |patch| kind.convert(&object(&kind, patch), "v1alpha1").unwrap();
    let stored = old(json!({"strategy": {"type": "OnDelete"}}));
    assert_only(
        &kind.validate(Request::new(&stored, None)).refusals,
        "spec.strategy.type",
        "Unsupported value",
    );
    let scaled = old(json!({"strategy": {"type": "OnDelete"}, "replicas": 5}));
    assert_eq!(
        kind.validate(Request::new(&scaled, Some(&stored))),
        Verdict::default()
    );
}

#[test]
fn an_update_is_refused_only_for_the_faults_that_it_adds() {
    let kind = kind("Machine");
    let bad = json!({"key": "bad"});
    let good = json!({"key": "good", "effect": "NoExecute"});
    let machine = |version: &str, taints: Value| {
        object(
            &kind,
            json!({"version": version, "node": {"taints": taints}}),
        )
    };
    let stored = machine("latest", json!([bad]));
    for (updated, expected) in [
        (machine("latest", json!([good, bad])), vec![]),
        (machine("1.0.0", json!([bad])), vec![]),
        (machine("newest", json!([bad])), vec!["spec.version"]),
        (
            machine("latest", json!([{"key": "other"}])),
            vec!["spec.node.taints[0].effect"],
        ),
        (
            machine("latest", json!([bad, bad])),
            vec!["spec.node.taints[1].effect", "spec.node.taints[1]"],
        ),
    ] {
        let refusals = kind
            .validate(Request::new(&updated, Some(&stored)))
            .refusals;
        assert_eq!(
            refusals
                .iter()
                .map(|fault| fault.path().as_str())
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_wrong_type_is_one_fault_and_a_default_does_not_hide_it() {
    let kind = kind("MachineDeployment");
    for (patch, path) in [
        (json!({"replicas": "3"}), "spec.replicas"),
        (json!({"strategy": []}), "spec.strategy"),
        (json!({"selector": "a=b"}), "spec.selector"),
        (
            json!({"template": {"spec": {"node": {"taints": [7]}}}}),
            "spec.template.spec.node.taints[0]",
        ),
    ] {
        assert_only(
            &kind
                .mutate(Request::new(&object(&kind, patch), None))
                .unwrap_err()
                .refusals,
            path,
            "must be a",
        );
    }
}

#[test]
fn a_placement_may_be_repaired_but_not_changed() {
    let kind = kind("Machine");
    let key = "cluster.k8s.io/placement";
    let placed = |record: &str| {
        let mut machine = object(&kind, json!({}));
        machine["metadata"]["annotations"][key] = json!(record);
        machine
    };
    let refusals = |old, new| {
        kind.validate(Request::new(&placed(new), Some(&placed(old))))
            .refusals
    };
    assert_only(
        &refusals(r#"{"remote":true}"#, "{}"),
        &format!("metadata.annotations[{key}]"),
        "may not change",
    );
    assert_eq!(refusals("{damaged", "{}"), []);
}

#[test]
fn a_replacing_update_says_how_many_machines_and_when() {
    let kind = kind("MachineDeployment");
    for (updated, spec, expected) in [
        (4, json!({}), "will replace 4 Machines"),
        (1, json!({}), "will replace up to 4 Machines"),
        (
            4,
            json!({"paused": true}),
            "4 Machines, once the deployment is resumed",
        ),
        (
            4,
            json!({"strategy": {"type": "OnDelete"}}),
            "4 Machines, as each is deleted",
        ),
    ] {
        let mut stored = object(&kind, spec);
        stored["status"] = json!({"replicas": 4, "updatedReplicas": updated});
        let mut edited = stored.clone();
        edited["spec"]["template"]["spec"]["version"] = json!("1.34.0");
        assert_only(
            &kind.validate(Request::new(&edited, Some(&stored))).warnings,
            "spec.template.spec.version",
            expected,
        );
    }
}
