use super::{
    cause::Cause,
    drain::{Fate, fate},
    observe::{Learned, NamespaceState, Observed},
    plan::{Step, plan},
    status,
};
use crate::{
    claim::{Binding, Claim},
    fixtures::*,
    report::Wait,
    workloads::Access,
};
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{Machine, NodeAddress},
    well_known::{annotation, finalizer},
};
use slipway_provider::{Node, Server};
use std::sync::Arc;

const UNCLAIMED: Binding = Binding::Unclaimed { is_foreign: false };

fn claim() -> Claim {
    Claim {
        provider: "p".into(),
        config: json!({}).into(),
    }
}

/// A Machine that has been claimed, and nothing more.
fn claimed(patch: Value) -> Observed {
    let records = json!({"metadata": {"finalizers": [finalizer::MACHINE], "annotations": {annotation::PLACEMENT: "{}"}}});
    let machine: Machine = object("m", merged(records, patch));
    Observed {
        status: machine.status.clone().unwrap_or_default(),
        machine,
        learned: Learned {
            cause: Some(Cause::Deliberate),
            ..Learned::default()
        },
        binding: Binding::Claimed(claim()),
        cluster: None,
        cluster_wait: None,
        is_paused: false,
        access: Access::Up,
        node: None,
        other_nodes: Vec::new(),
        hosts_manager: false,
        namespace: NamespaceState::Active,
    }
}

fn node(patch: Value) -> Option<Arc<Node>> {
    let ready = json!({"spec": {"providerID": "id"}, "status": {"conditions": [condition("Ready", "True", "", 0)]}});
    Some(Arc::new(object(
        "node",
        merged(
            merged(ready, annotated(annotation::NODE_MACHINE, "ns/m")),
            patch,
        ),
    )))
}

fn running(patch: Value) -> Observed {
    let built = [condition("InfrastructureReady", "True", "Provisioned", 0)];
    let fields = json!({"spec": {"providerID": "id"}, "status": {"confirmedProviderID": "id", "nodeRef": {"name": "node"}, "conditions": built}});
    Observed {
        node: node(json!({})),
        ..claimed(merged(fields, patch))
    }
}

/// A running Machine whose deletion has begun, with these conditions, and its Node cordoned.
fn deleting(conditions: &[Value], patch: Value) -> Observed {
    let begun = merged(
        deleted(),
        json!({"status": {"phase": "Deleting", "conditions": conditions}}),
    );
    let cordoned =
        json!({"spec": {"unschedulable": true}, "status": {"volumesAttached": [{"name": "v"}]}});
    Observed {
        node: node(cordoned),
        ..running(merged(begun, patch))
    }
}

/// The step's name, with the reason if it has one.
fn next(observed: &Observed) -> String {
    match plan(observed, now()) {
        Step::Wait(Wait { reason, .. }) | Step::Fail { reason, .. } => reason.to_owned(),
        Step::Note(condition) => format!("{} {}", condition.type_, condition.reason),
        Step::Release(Some(_)) => "Abandon".to_owned(),
        step => format!("{step:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect(),
    }
}

#[track_caller]
fn assert_steps<const N: usize>(cases: [(Observed, &str); N]) {
    for (index, (observed, expected)) in cases.iter().enumerate() {
        assert_eq!(next(observed), *expected, "case {index}");
    }
}

#[test]
fn the_way_up() {
    let none = json!({});
    let unready = json!({"status": {"conditions": []}});
    let waiting = Some(Wait::new("WaitingForCluster", ""));
    let failed = |reason| json!({"status": {"failureReason": reason}});
    assert_steps([
        (
            Observed {
                binding: Binding::Claimable(claim()),
                ..claimed(none.clone())
            },
            "Record",
        ),
        (
            Observed {
                binding: Binding::Claimable(claim()),
                cluster_wait: waiting.clone(),
                ..claimed(none.clone())
            },
            "WaitingForCluster",
        ),
        (
            Observed {
                binding: Binding::Invalid(String::new()),
                ..claimed(none.clone())
            },
            "InvalidConfiguration",
        ),
        (
            Observed {
                binding: Binding::Claimable(claim()),
                ..claimed(failed("InvalidConfiguration"))
            },
            "Record",
        ),
        (
            Observed {
                binding: UNCLAIMED,
                ..claimed(none.clone())
            },
            "Rest",
        ),
        (
            Observed {
                is_paused: true,
                ..claimed(none.clone())
            },
            "Rest",
        ),
        (claimed(json!({"metadata": {"finalizers": []}})), "Record"),
        (claimed(none.clone()), "Provision"),
        (
            Observed {
                access: Access::Unreachable(String::new()),
                ..claimed(none.clone())
            },
            "Provision",
        ),
        (claimed(failed("CreateError")), "Rest"),
        (
            running(json!({"spec": {"providerID": null}})),
            "SetProviderId",
        ),
        (
            running(json!({"spec": {"providerID": "other"}})),
            "ProviderIDMismatch",
        ),
        (
            running(json!({"spec": {"node": {"labels": {"a": "b"}}}})),
            "UpdateNode",
        ),
        (running(none.clone()), "Rest"),
        (
            Observed {
                node: node(unready),
                ..running(none)
            },
            "Find",
        ),
    ]);
}

#[test]
fn the_way_down() {
    let drained = condition("Drained", "True", "Drained", 0);
    let detached = condition("VolumesDetached", "True", "", 0);
    let emptied = [drained.clone(), detached];
    let destroyed = [condition(
        "InfrastructureReady",
        "False",
        "ServerDeleted",
        0,
    )];
    let draining = [condition("Drained", "False", "DrainBlocked", 940)];
    let detaching = [
        drained.clone(),
        condition("VolumesDetached", "False", "", 940),
    ];
    let hook = |prefix: &str| annotated(&format!("{prefix}backup"), "");
    let timeouts = |seconds| json!({"spec": {"deletion": {"drainTimeoutSeconds": seconds, "volumeDetachTimeoutSeconds": seconds}}});
    let lost = |observed| Observed {
        access: Access::Unreachable(String::new()),
        node: None,
        ..observed
    };
    assert_steps([
        (
            running(merged(deleted(), hook(annotation::PRE_DRAIN_HOOK_PREFIX))),
            "WaitingForPreDrainHook",
        ),
        (claimed(deleted()), "Find"),
        (running(deleted()), "Starting"),
        (
            Observed {
                node: node(json!({})),
                ..deleting(&[], json!({}))
            },
            "UpdateNode",
        ),
        (
            deleting(&[], hook(annotation::PRE_TERMINATE_HOOK_PREFIX)),
            "Drained Waiting",
        ),
        (deleting(&draining, timeouts(0)), "Drain"),
        (deleting(&draining, timeouts(61)), "Drain"),
        (deleting(&draining, timeouts(60)), "Drained TimedOut"),
        (deleting(&detaching, timeouts(61)), "CheckVolumes"),
        (
            deleting(&detaching, timeouts(60)),
            "VolumesDetached TimedOut",
        ),
        (
            deleting(&emptied, hook(annotation::PRE_TERMINATE_HOOK_PREFIX)),
            "WaitingForPreTerminateHook",
        ),
        (
            Observed {
                hosts_manager: true,
                ..deleting(&[], annotated(annotation::SKIP_DRAIN, ""))
            },
            "WaitingForManagerToMove",
        ),
        (
            deleting(&[], annotated(annotation::SKIP_DRAIN, "")),
            "DestroyServer",
        ),
        (deleting(&emptied, json!({})), "DestroyServer"),
        (deleting(&destroyed, json!({})), "DeleteNodes"),
        (
            Observed {
                node: None,
                ..deleting(&destroyed, json!({}))
            },
            "Release",
        ),
        (lost(deleting(&draining, json!({}))), "WorkloadUnreachable"),
        (lost(deleting(&draining, timeouts(60))), "Drained TimedOut"),
        (lost(deleting(&destroyed, json!({}))), "WorkloadUnreachable"),
        (
            lost(deleting(&destroyed, annotated(annotation::SKIP_DRAIN, ""))),
            "Release",
        ),
    ]);
}

#[test]
fn a_deletion_that_may_not_be_meant_or_is_not_ours_destroys_nothing() {
    let caused = |cause, patch| Observed {
        learned: Learned {
            cause,
            ..Learned::default()
        },
        ..deleting(&[], patch)
    };
    let unclaimed = |patch| Observed {
        binding: UNCLAIMED,
        ..claimed(merged(deleted(), patch))
    };
    assert_steps([
        (deleting(&[], annotated(annotation::ABANDON, "")), "Abandon"),
        (caused(None, json!({})), "FindCause"),
        (caused(Some(Cause::MachineCrdDeleted), json!({})), "Abandon"),
        (
            caused(
                Some(Cause::Unconfirmed(Wait::new("OwnerGone", ""))),
                json!({}),
            ),
            "OwnerGone",
        ),
        (
            deleting(&[], annotated(annotation::PROTECT, "")),
            "Protected",
        ),
        (
            deleting(&[], annotated(annotation::ABANDON, "false")),
            "Drained Waiting",
        ),
        (
            deleting(&[], annotated(annotation::SKIP_DRAIN, "false")),
            "Drained Waiting",
        ),
        (
            deleting(&[], json!({"spec": {"providerID": "other"}})),
            "ProviderIDMismatch",
        ),
        (unclaimed(json!({})), "Release"),
        (
            unclaimed(json!({"spec": {"providerID": "id"}})),
            "WaitingForOtherController",
        ),
        (
            unclaimed(json!({"status": {"providerStatus": {}}})),
            "WaitingForOtherController",
        ),
        (
            unclaimed(annotated(annotation::ORIGINAL_UID, "1")),
            "WaitingForOtherController",
        ),
        (
            Observed {
                node: node(json!({})),
                ..unclaimed(json!({}))
            },
            "WaitingForOtherController",
        ),
        (
            Observed {
                binding: Binding::Unclaimed { is_foreign: true },
                ..unclaimed(json!({}))
            },
            "WaitingForOtherController",
        ),
    ]);
}

/// The Machine of a provider that reports no ID and these addresses, linked to a Node with this annotation.
fn without_id(mut observed: Observed, addresses: &[&str], named_machine: Option<&str>) -> Observed {
    let mut server = Server::new("");
    server.addresses = addresses
        .iter()
        .map(|address| NodeAddress::new("InternalIP", *address))
        .collect();
    observed.learned.server = Some(server);
    observed.learned.has_asked_provider = true;
    observed.status.confirmed_provider_id = None;
    observed.machine.status = Some(observed.status.clone());
    let annotations = json!({annotation::NODE_MACHINE: named_machine});
    let status = json!({"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]});
    Observed {
        node: node(json!({"metadata": {"annotations": annotations}, "status": status})),
        ..observed
    }
}

#[test]
fn a_node_is_touched_only_on_the_word_of_the_provider_or_of_the_node() {
    let relabel = json!({"spec": {"node": {"labels": {"a": "b"}}}});
    let leaving = || deleting(&[], json!({}));
    let destroyed = || {
        deleting(
            &[condition(
                "InfrastructureReady",
                "False",
                "ServerDeleted",
                0,
            )],
            json!({}),
        )
    };
    let mut serverless = without_id(leaving(), &[], Some("ns/m"));
    serverless.learned.server = None;
    assert_steps([
        (
            Observed {
                binding: UNCLAIMED,
                ..running(relabel.clone())
            },
            "Rest",
        ),
        (without_id(running(relabel.clone()), &[], None), "Rest"),
        (
            without_id(running(relabel), &[], Some("ns/m")),
            "UpdateNode",
        ),
        (without_id(leaving(), &[], Some("ns/m")), "UpdateNode"),
        (without_id(leaving(), &["192.0.2.1"], None), "UpdateNode"),
        (
            without_id(leaving(), &["192.0.2.2"], None),
            "NodeNotConfirmed",
        ),
        (
            without_id(
                deleting(&[], annotated(annotation::SKIP_DRAIN, "")),
                &[],
                None,
            ),
            "DestroyServer",
        ),
        (
            without_id(leaving(), &["192.0.2.1"], Some("ns/other")),
            "DestroyServer",
        ),
        (without_id(destroyed(), &[], None), "Release"),
        (without_id(destroyed(), &[], Some("ns/m")), "DeleteNodes"),
        (serverless, "DestroyServer"),
    ]);
}

#[test]
fn every_node_of_the_server_is_looked_for_and_cordoned() {
    let twin = Vec::from_iter(node(json!({"metadata": {"name": "twin"}})));
    let drained = [condition("Drained", "True", "Drained", 0)];
    assert_steps([
        (
            Observed {
                node: None,
                ..deleting(&[], json!({}))
            },
            "RefreshNodes",
        ),
        (
            Observed {
                other_nodes: twin,
                ..deleting(&drained, json!({}))
            },
            "UpdateNode",
        ),
    ]);
}

#[test]
fn a_deleted_namespace_takes_only_unprotected_machines_and_a_failed_deletion_is_forgotten() {
    let terminating = |protector: Option<&str>| Observed {
        namespace: NamespaceState::Terminating {
            protector: protector.map(str::to_owned),
        },
        ..running(json!({}))
    };
    let requested = |second| {
        running(annotated(
            annotation::DELETION_REQUESTED,
            &at(second).to_string(),
        ))
    };
    assert_steps([
        (terminating(None), "Delete"),
        (terminating(Some("the Cluster")), "Rest"),
        (requested(990), "Rest"),
        (requested(940), "DropDeletionRequest"),
    ]);
}

#[test]
fn phase_and_readiness() {
    let none = json!({});
    let unlinked = json!({"status": {"nodeRef": null}});
    for (observed, expected) in [
        (
            Observed {
                binding: UNCLAIMED,
                ..claimed(none.clone())
            },
            "Pending False NoProvider",
        ),
        (
            Observed {
                binding: UNCLAIMED,
                ..claimed(json!({"status": {"phase": "Theirs"}}))
            },
            "Theirs False NoProvider",
        ),
        (claimed(none.clone()), "Provisioning False WaitingForNode"),
        (
            Observed {
                node: None,
                ..running(unlinked.clone())
            },
            "Provisioned False WaitingForNode",
        ),
        (running(unlinked), "Running True NodeReady"),
        (
            Observed {
                node: node(json!({"status": null})),
                ..running(none.clone())
            },
            "Running False NodeNotReady",
        ),
        (
            Observed {
                node: None,
                ..running(none.clone())
            },
            "Running False NodeNotFound",
        ),
        (
            Observed {
                node: None,
                access: Access::Unreachable(String::new()),
                ..running(none)
            },
            "Running Unknown WorkloadUnreachable",
        ),
        (
            running(json!({"status": {"failureMessage": "no"}})),
            "Failed False Failed",
        ),
        (running(deleted()), "Deleting False WaitingForFinalizers"),
    ] {
        let status = status::derive(&observed, None, now());
        let ready = status.conditions.get("Ready").unwrap();
        assert_eq!(
            format!(
                "{} {} {}",
                status.phase.as_ref().unwrap(),
                ready.status,
                ready.reason
            ),
            expected
        );
        assert_eq!(
            status::derive(
                &Observed {
                    status: status.clone(),
                    ..observed
                },
                None,
                at(2000)
            ),
            status,
            "it stays put"
        );
    }
}

#[test]
fn which_pods_a_drain_waits_for() {
    let daemon = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d", "controller": true}]);
    let stopping = |by| json!({"metadata": {"deletionTimestamp": at(by)}});
    let replica = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": true}]);
    let replica_from = |second, tolerations: Value| json!({"metadata": {"ownerReferences": replica, "creationTimestamp": at(second)}, "spec": {"tolerations": tolerations}});
    let labelled = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    // The drain began at second 900.
    for (pod, is_node_ready, expected) in [
        (
            replica_from(900, json!([{"operator": "Exists"}])),
            true,
            Fate::ToEvict,
        ),
        (
            replica_from(901, json!([{"operator": "Exists"}])),
            true,
            Fate::CameBack,
        ),
        (
            replica_from(901, json!([{"key": "node.kubernetes.io/unschedulable"}])),
            true,
            Fate::CameBack,
        ),
        (
            replica_from(901, json!([{"operator": "Exists", "effect": "NoExecute"}])),
            true,
            Fate::ToEvict,
        ),
        (replica_from(911, json!([])), true, Fate::CameBack),
        (labelled("cluster.k8s.io/drain", "skip"), true, Fate::Stays),
        (
            labelled("cluster.x-k8s.io/drain", "skip"),
            true,
            Fate::Stays,
        ),
        (
            labelled("cluster.k8s.io/drain", "wait-completed"),
            true,
            Fate::Leaving,
        ),
        (
            labelled("cluster.k8s.io/drain", "wait-completed"),
            false,
            Fate::ToEvict,
        ),
        (json!({}), true, Fate::ToEvict),
        (json!({}), false, Fate::ToEvict),
        (
            json!({"metadata": {"ownerReferences": daemon}}),
            true,
            Fate::Stays,
        ),
        (
            annotated("kubernetes.io/config.mirror", "hash"),
            true,
            Fate::Stays,
        ),
        (json!({"status": {"phase": "Succeeded"}}), true, Fate::Stays),
        (stopping(999), true, Fate::Leaving),
        (stopping(1001), false, Fate::Leaving),
        (stopping(999), false, Fate::Stays),
    ] {
        assert_eq!(
            fate(&object("pod", pod.clone()), is_node_ready, at(900), now()),
            expected,
            "{pod}"
        );
    }
}
