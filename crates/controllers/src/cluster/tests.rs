//! The Cluster controller's rules.

use super::{
    observe::{ApiServerState, Members, Observed},
    plan::{Step, plan},
};
use crate::{
    claim::{Binding, Claim},
    fixtures::*,
};
use serde_json::{Value, json};
use slipway_api::well_known::{annotation, finalizer};
use std::sync::Arc;

fn claim() -> Claim {
    Claim {
        provider: "p".into(),
        config: json!({}).into(),
    }
}

fn observed(patch: Value) -> Observed {
    let records =
        json!({"finalizers": [finalizer::CLUSTER], "annotations": {annotation::IDENTITY: "c/c"}});
    let cluster = Arc::new(object("c", merged(json!({"metadata": records}), patch)));
    Observed {
        stands_aside: false,
        self_management: None,
        cluster,
        binding: Binding::Claimed(claim()),
        is_paused: false,
        api_server: ApiServerState::Local,
        members: Members::default(),
        is_crd_deleted: false,
        is_namespace_deleted: false,
    }
}

fn members() -> Members {
    let control_plane = json!({"spec": {"controlPlaneVersion": "1.0.0"}});
    Members {
        control_plane: None,
        deployments: vec![
            Arc::new(object(
                "masters",
                json!({"spec": {"template": control_plane}}),
            )),
            Arc::new(object("workers", json!({}))),
        ],
        sets: vec![Arc::new(object("batch", json!({})))],
        machines: vec![
            Arc::new(object("master", control_plane)),
            Arc::new(object("worker", json!({}))),
        ],
    }
}

#[test]
fn the_provider_is_asked_until_it_is_done_and_again_for_a_new_spec() {
    for (status, reason, generation, is_asked) in [
        ("False", "Provisioning", 1, true),
        ("True", "Provisioned", 1, false),
        ("True", "Provisioned", 0, true),
        ("False", "Failed", 1, false),
        ("False", "Failed", 0, true),
    ] {
        let last = merged(
            condition("InfrastructureReady", status, reason, 0),
            json!({"observedGeneration": generation}),
        );
        let step = plan(&observed(json!({"status": {"conditions": [last]}})));
        assert_eq!(step == Step::Provision(claim()), is_asked, "{reason}");
    }
}

#[test]
fn deletion_goes_from_the_workers_to_the_infrastructure() {
    let mut observed = Observed {
        members: members(),
        ..observed(deleted())
    };
    let mut order = Vec::new();
    while let Step::DeleteMembers(removed, wait) = plan(&observed) {
        order.push(wait.message.rsplit(' ').next().unwrap().to_owned());

        let members = &mut observed.members;
        members
            .deployments
            .retain(|deployment| !removed.deployments.contains(deployment));
        members.sets.retain(|set| !removed.sets.contains(set));
        members
            .machines
            .retain(|machine| !removed.machines.contains(machine));
    }
    assert_eq!(order, ["workers", "batch", "worker", "masters", "master"]);
    assert_eq!(plan(&observed), Step::Destroy(claim()));
}

#[test]
fn deletion_touches_nothing_when_it_should_not() {
    let deleting = |patch| Observed {
        members: members(),
        ..observed(merged(deleted(), patch))
    };
    assert_eq!(
        plan(&Observed {
            is_paused: true,
            ..deleting(json!({}))
        }),
        Step::NothingToDo
    );
    assert!(matches!(
        plan(&Observed {
            is_crd_deleted: true,
            ..deleting(json!({}))
        }),
        Step::RemoveFinalizer {
            abandoned_because: Some(_)
        }
    ));
    assert!(matches!(
        plan(&deleting(annotated(annotation::ABANDON, ""))),
        Step::RemoveFinalizer {
            abandoned_because: Some(_)
        }
    ));

    let mut protected = deleting(json!({}));
    protected.members.deployments.push(Arc::new(object(
        "precious",
        annotated(annotation::PROTECT, ""),
    )));
    assert!(matches!(plan(&protected), Step::Wait(wait) if wait.message.ends_with("precious")));

    let theirs = json!({"spec": {"provider": {"config": {"kind": "Theirs"}}}});
    let beside_its_controller = Observed {
        stands_aside: true,
        binding: Binding::Unclaimed { is_foreign: false },
        ..deleting(theirs)
    };
    assert_eq!(plan(&beside_its_controller), Step::NothingToDo);

    let foreign = |patch| {
        plan(&Observed {
            binding: Binding::Unclaimed { is_foreign: false },
            ..observed(merged(deleted(), patch))
        })
    };
    assert_eq!(
        foreign(json!({})),
        Step::RemoveFinalizer {
            abandoned_because: None
        }
    );
    let step = foreign(json!({"status": {"providerStatus": {}}}));
    assert!(matches!(step, Step::Wait(wait) if wait.reason == "WaitingForOtherController"));
}
