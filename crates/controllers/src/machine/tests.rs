//! The Machine controller's rules, as tables.

use super::{
    cause::DeletionCause,
    drain::{PodAction, pod_action},
    observed::{Learned, NamespaceState, Observed},
    plan::plan,
    status,
    step::{Step, TokenAction},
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
    let records = json!({"metadata": {
        "finalizers": [finalizer::MACHINE],
        "annotations": {annotation::PLACEMENT: "{}"},
    }});
    let machine: Machine = object("m", merged(records, patch));
    Observed {
        status: machine.status.clone().unwrap_or_default(),
        machine,
        learned: Learned {
            cause: Some(DeletionCause::Deliberate),
            ..Learned::default()
        },
        binding: Binding::Claimed(claim()),
        uses_cloud_init: false,
        is_untrusted: false,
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

/// A ready Node that has the server's ID and names the Machine.
fn node(patch: Value) -> Option<Arc<Node>> {
    let ready = json!({
        "metadata": {"annotations": {annotation::NODE_MACHINE: "ns/m"}},
        "spec": {"providerID": "id"},
        "status": {"conditions": [condition("Ready", "True", "", 0)]},
    });
    Some(Arc::new(object("node", merged(ready, patch))))
}

/// A Machine with a server and a ready Node.
fn running(patch: Value) -> Observed {
    let built = [condition("InfrastructureReady", "True", "Provisioned", 0)];
    let fields = json!({
        "spec": {"providerID": "id"},
        "status": {"confirmedProviderID": "id", "nodeRef": {"name": "node"}, "conditions": built},
    });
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
        Step::SetCondition(condition) => format!("{} {}", condition.type_, condition.reason),
        Step::RemoveFinalizer {
            abandoned_because: Some(_),
        } => "Abandon".to_owned(),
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
fn a_token_is_renewed_until_the_node_joins_and_revoked_once() {
    let none = || json!({});
    let revoked = [condition("Joined", "True", "TokenRevoked", 0)];
    let booting = || Observed {
        node: None,
        ..running(none())
    };
    let mut renewed = booting();
    renewed.learned.token_action = Some(TokenAction::Renew);
    let mut unconfirmed = deleting(&[], none());
    unconfirmed.learned.cause = Some(DeletionCause::Unconfirmed(Wait::new("OwnerGone", "")));

    for (index, (mut observed, expected)) in [
        (claimed(none()), None),
        (booting(), Some(TokenAction::Renew)),
        (renewed, None),
        (
            Observed {
                is_untrusted: true,
                ..claimed(none())
            },
            Some(TokenAction::Withdraw),
        ),
        (
            Observed {
                access: Access::Unreachable(String::new()),
                ..booting()
            },
            None,
        ),
        (running(none()), Some(TokenAction::Revoke)),
        (running(json!({"status": {"conditions": revoked}})), None),
        (
            claimed(json!({"status": {"failureReason": "NoQuota"}})),
            Some(TokenAction::Revoke),
        ),
        (deleting(&[], none()), Some(TokenAction::Revoke)),
        (unconfirmed, None),
    ]
    .into_iter()
    .enumerate()
    {
        assert_ne!(next(&observed), "Token", "case {index}");
        observed.uses_cloud_init = true;
        let action = match plan(&observed, now()) {
            Step::Token(action) => Some(action),
            _ => None,
        };
        assert_eq!(action, expected, "case {index}");
    }
}

#[test]
fn steps_from_a_new_machine_to_a_running_one() {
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
            "NothingToDo",
        ),
        (
            Observed {
                is_paused: true,
                ..claimed(none.clone())
            },
            "NothingToDo",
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
        (claimed(failed("CreateError")), "NothingToDo"),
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
        (running(none.clone()), "NothingToDo"),
        (
            Observed {
                node: node(unready),
                ..running(none)
            },
            "FindServer",
        ),
    ]);
}

#[test]
fn steps_from_a_deletion_to_the_removal_of_the_finalizer() {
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
    let timeouts = |seconds| {
        json!({"spec": {"deletion": {
            "drainTimeoutSeconds": seconds,
            "volumeDetachTimeoutSeconds": seconds,
        }}})
    };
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
        (claimed(deleted()), "FindServer"),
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
            "RemoveFinalizer",
        ),
        (lost(deleting(&draining, json!({}))), "WorkloadUnreachable"),
        (lost(deleting(&draining, timeouts(60))), "Drained TimedOut"),
        (lost(deleting(&destroyed, json!({}))), "WorkloadUnreachable"),
        (
            lost(deleting(&destroyed, annotated(annotation::SKIP_DRAIN, ""))),
            "RemoveFinalizer",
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
        (
            caused(Some(DeletionCause::MachineCrdDeleted), json!({})),
            "Abandon",
        ),
        (
            caused(
                Some(DeletionCause::Unconfirmed(Wait::new("OwnerGone", ""))),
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
        (unclaimed(json!({})), "RemoveFinalizer"),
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

/// The Machine of a provider that reports these addresses and no ID. It is linked to a Node whose
/// annotation names `named_machine`.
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
fn a_node_is_changed_only_if_the_provider_or_the_node_shows_that_it_is_ours() {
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
            "NothingToDo",
        ),
        (
            without_id(running(relabel.clone()), &[], None),
            "NothingToDo",
        ),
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
        (without_id(destroyed(), &[], None), "RemoveFinalizer"),
        (without_id(destroyed(), &[], Some("ns/m")), "DeleteNodes"),
        (serverless, "DestroyServer"),
    ]);
}

#[test]
fn every_node_of_the_server_is_looked_for_and_cordoned() {
    let twin = node(json!({"metadata": {"name": "twin"}})).unwrap();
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
                other_nodes: vec![twin],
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
        (terminating(Some("the Cluster")), "NothingToDo"),
        (requested(990), "NothingToDo"),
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
        let phase = status.phase.as_ref().unwrap();
        assert_eq!(
            format!("{phase} {} {}", ready.status, ready.reason),
            expected
        );

        let later = Observed {
            status: status.clone(),
            ..observed
        };
        assert_eq!(
            status::derive(&later, None, at(2000)),
            status,
            "it stays put"
        );
    }
}

/// The owner references of a Pod whose controller is of this kind.
fn controlled_by(kind: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": "c", "uid": "c", "controller": true}])
}

/// A ReplicaSet's Pod that was created at this second.
fn replica_from(second: i64, tolerations: Value) -> Value {
    json!({
        "metadata": {
            "ownerReferences": controlled_by("ReplicaSet"),
            "creationTimestamp": at(second),
        },
        "spec": {"tolerations": tolerations},
    })
}

#[test]
fn which_pods_a_drain_waits_for() {
    let daemon = controlled_by("DaemonSet");
    let stopping = |by| json!({"metadata": {"deletionTimestamp": at(by)}});
    let labelled = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    // The drain began at second 900.
    for (pod, is_node_ready, expected) in [
        (
            replica_from(900, json!([{"operator": "Exists"}])),
            true,
            PodAction::Evict,
        ),
        (
            replica_from(901, json!([{"operator": "Exists"}])),
            true,
            PodAction::CheckBudget,
        ),
        (
            replica_from(901, json!([{"key": "node.kubernetes.io/unschedulable"}])),
            true,
            PodAction::CheckBudget,
        ),
        (
            replica_from(901, json!([{"operator": "Exists", "effect": "NoExecute"}])),
            true,
            PodAction::Evict,
        ),
        (replica_from(911, json!([])), true, PodAction::CheckBudget),
        (
            labelled("cluster.k8s.io/drain", "skip"),
            true,
            PodAction::Skip,
        ),
        (
            labelled("cluster.x-k8s.io/drain", "skip"),
            true,
            PodAction::Skip,
        ),
        (
            labelled("cluster.k8s.io/drain", "wait-completed"),
            true,
            PodAction::Wait,
        ),
        (
            labelled("cluster.k8s.io/drain", "wait-completed"),
            false,
            PodAction::Evict,
        ),
        (json!({}), true, PodAction::Evict),
        (json!({}), false, PodAction::Evict),
        (
            json!({"metadata": {"ownerReferences": daemon}}),
            true,
            PodAction::Skip,
        ),
        (
            annotated("kubernetes.io/config.mirror", "hash"),
            true,
            PodAction::Skip,
        ),
        (
            json!({"status": {"phase": "Succeeded"}}),
            true,
            PodAction::Skip,
        ),
        (stopping(999), true, PodAction::Wait),
        (stopping(1001), false, PodAction::Wait),
        (stopping(999), false, PodAction::Skip),
    ] {
        assert_eq!(
            pod_action(&object("pod", pod.clone()), is_node_ready, at(900), now()),
            expected,
            "{pod}"
        );
    }
}
