//! The next step for a Machine that has been deleted.
//!
//! The order is: pre-drain hooks, cordon, drain, volumes, pre-terminate hooks, server, Nodes, finalizer.

use super::{
    cause::Cause,
    observe::{Observed, PROVIDER_ID_MISMATCH, SERVER_DELETED},
    plan::{Step, has_finalizer},
};
use crate::{
    claim::{Binding, Claim},
    deadline::{plus_seconds, wake_at},
    protection::{is_confirmed, is_protected, own_protection},
    report::{Wait, listed},
    workloads::Access,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::well_known::{annotation, condition, phase};
use slipway_core::Condition;
use slipway_operator::{Key, Next};
use slipway_provider::Node;
use std::{ops::ControlFlow, time::Duration};

pub(super) const DELETING_SERVER: &str = "DeletingServer";
const TIMED_OUT: &str = "TimedOut";
/// CRDs are not watched, and deleting the Machine's own changes nothing in a Machine that is already deleted.
const CAUSE_CHECK_PERIOD: Duration = Duration::from_secs(20);

/// Breaks with the step to take, or continues to the next stage.
type Stage<T = ()> = ControlFlow<Step, T>;

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Step {
    stages(observed, now)
        .break_value()
        .unwrap_or(Step::Release(None))
}

fn stages(observed: &Observed, now: Timestamp) -> Stage {
    take_if(!has_finalizer(observed), || Step::Rest)?;
    take_if(observed.has_marker(annotation::ABANDON), || {
        Step::Release(Some("it is annotated to be abandoned"))
    })?;
    take_if(observed.access == Access::Connecting, || Step::Leave)?;
    if matches!(observed.binding, Binding::Claimed(_) | Binding::Stranded(_))
        || observed.may_have_server()
    {
        check_cause(observed)?;
    }
    await_hooks(
        observed,
        annotation::PRE_DRAIN_HOOK_PREFIX,
        "WaitingForPreDrainHook",
    )?;
    let Some(claim) = claim(observed)? else {
        return await_hooks(
            observed,
            annotation::PRE_TERMINATE_HOOK_PREFIX,
            "WaitingForPreTerminateHook",
        );
    };

    let infrastructure = observed
        .status
        .conditions
        .get(condition::INFRASTRUCTURE_READY);
    if infrastructure.is_none_or(|infrastructure| infrastructure.reason != SERVER_DELETED) {
        identify_server(observed, claim)?;
        identify_nodes(observed, claim)?;
        empty_nodes(observed, now)?;
        let message = "the manager runs on this Node, and will go on once its Pod has moved";
        take_if(observed.hosts_manager, || {
            Step::Wait(Wait::new("WaitingForManagerToMove", message))
        })?;
        await_hooks(
            observed,
            annotation::PRE_TERMINATE_HOOK_PREFIX,
            "WaitingForPreTerminateHook",
        )?;
        return Stage::Break(Step::DestroyServer(claim.clone()));
    }
    take_if(observed.own_nodes().next().is_some(), || Step::DeleteNodes)?;
    let gave_up = observed
        .status
        .conditions
        .get(condition::DRAINED)
        .is_some_and(|drained| drained.reason == TIMED_OUT);
    let had_node = observed
        .confirmed_id()
        .or(observed.status.node_name())
        .is_some();
    if had_node && !gave_up {
        await_workload(observed)
    } else {
        Stage::Continue(())
    }
}

fn check_cause(observed: &Observed) -> Stage {
    let hold = |wait: Wait| Stage::Break(Step::Wait(wait.until(Next::after(CAUSE_CHECK_PERIOD))));
    match &observed.learned.cause {
        None => Stage::Break(Step::FindCause),
        Some(Cause::MachineCrdDeleted) => {
            Stage::Break(Step::Release(Some("its CRD is being deleted")))
        }
        Some(_) if is_protected(&observed.machine) => hold(own_protection()),
        Some(Cause::Abandoned) => Stage::Break(Step::Release(Some(
            "its pool or Cluster is annotated to be abandoned",
        ))),
        Some(Cause::Unconfirmed(wait)) => hold(wait.clone()),
        Some(Cause::Deliberate) => Stage::Continue(()),
    }
}

/// The claim to delete the server by, or `None` if there never was a server.
fn claim(observed: &Observed) -> Stage<Option<&Claim>> {
    let hold = |reason, why: &str| {
        let way_out = format!(
            "to drop the Machine and keep any server, annotate it {}",
            annotation::ABANDON
        );
        Stage::Break(Step::Wait(Wait::new(reason, format!("{why}; {way_out}"))))
    };
    match &observed.binding {
        Binding::Claimed(claim) => Stage::Continue(Some(claim)),
        Binding::Stranded(wait) => hold(wait.reason, &wait.message),
        Binding::Claimable(claim) if observed.may_have_server() => {
            Stage::Break(Step::Record(Some(claim.clone())))
        }
        _ if observed.may_have_server() => hold(
            "WaitingForOtherController",
            "it may have a server that none of our providers can destroy",
        ),
        // Another controller's server may show itself only by its Node.
        Binding::Unclaimed { .. } => await_workload(observed).map_continue(|()| None),
        _ => Stage::Continue(None),
    }
}

/// Once the server is gone, only status can tell which Node was its. So that is saved before anything is destroyed.
fn identify_server(observed: &Observed, claim: &Claim) -> Stage {
    take_if(
        observed.confirmed_id().is_none() && !observed.learned.has_asked_provider,
        || Step::Find(claim.clone()),
    )?;
    if let Some(mismatch) = observed
        .id_mismatch()
        .filter(|_| !is_confirmed(&observed.machine))
    {
        let message = format!(
            "{mismatch}, which may not be this Machine's; annotate the Machine {} to destroy that server, or {} to keep it",
            annotation::CONFIRM_DELETION,
            annotation::ABANDON,
        );
        return Stage::Break(Step::Wait(Wait::new(PROVIDER_ID_MISMATCH, message)));
    }
    let is_saved = observed.machine.status.as_ref().is_some_and(|saved| {
        saved.phase.as_deref() == Some(phase::DELETING)
            && saved.confirmed_provider_id.as_deref() == observed.confirmed_id()
    });
    take_if(!is_saved, || {
        Step::Wait(Wait::new("Starting", "deletion has begun").until(Next::after(Duration::ZERO)))
    })
}

/// Makes sure that no Node of the server is overlooked, and so goes down undrained.
fn identify_nodes(observed: &Observed, claim: &Claim) -> Stage {
    let step = observed.status.conditions.get(condition::DELETING);
    let has_begun_to_destroy = step.is_some_and(|step| step.reason == DELETING_SERVER);
    if observed.access != Access::Up || has_begun_to_destroy || !observed.has_server() {
        return Stage::Continue(());
    }
    let Some(node) = &observed.node else {
        return take_if(!observed.learned.has_refreshed_nodes, || Step::RefreshNodes);
    };
    // A Node that names another Machine is not this one's, whatever links them.
    if observed.owns(node) || node.machine().is_some() || skips_drain(observed) {
        return Stage::Continue(());
    }
    take_if(!observed.learned.has_asked_provider, || {
        Step::Find(claim.clone())
    })?;
    let Some(server) = &observed.learned.server else {
        return Stage::Continue(());
    };
    let machine = Key::of(&observed.machine).to_string();
    if node.status.addresses.iter().any(|its| {
        server
            .addresses
            .iter()
            .any(|ours| ours.address == its.address)
    }) {
        let mut named = Box::new(Node::clone(node));
        named
            .annotations_mut()
            .insert(annotation::NODE_MACHINE.to_owned(), machine);
        return Stage::Break(Step::UpdateNode(named));
    }
    let message = format!(
        "neither the provider nor the Node {} shows that the Node is this server's, so it cannot be drained; annotate \
         the Node {}={machine} if it is, or the Machine {} to leave the Node as it is",
        node.name_any(),
        annotation::NODE_MACHINE,
        annotation::SKIP_DRAIN,
    );
    Stage::Break(Step::Wait(Wait::new("NodeNotConfirmed", message)))
}

fn empty_nodes(observed: &Observed, now: Timestamp) -> Stage {
    let timeouts = &observed.machine.spec.deletion;
    if let Some(node) = observed.own_nodes().find(|node| !node.is_cordoned()) {
        let mut cordoned = Box::new(Node::clone(node));
        cordoned.spec.unschedulable = Some(true);
        return Stage::Break(Step::UpdateNode(cordoned));
    }
    let has_no_node = !observed.has_server()
        || (observed.access == Access::Up && observed.own_nodes().next().is_none());
    if has_no_node || skips_drain(observed) {
        return Stage::Continue(());
    }
    if let Some(deadline) = unfinished(
        observed,
        condition::DRAINED,
        timeouts.drain_timeout_seconds,
        now,
    )? {
        await_workload(observed).map_break(|step| match step {
            Step::Wait(wait) => Step::Wait(wait.until(deadline)),
            step => step,
        })?;
        return Stage::Break(Step::Drain { deadline });
    }
    let is_waiting = observed
        .status
        .conditions
        .get(condition::VOLUMES_DETACHED)
        .is_some();
    // A dead Node never reports a volume as detached.
    if observed
        .own_nodes()
        .any(|node| node.is_ready() && (is_waiting || !node.status.volumes_attached.is_empty()))
        && let Some(deadline) = unfinished(
            observed,
            condition::VOLUMES_DETACHED,
            timeouts.volume_detach_timeout_seconds,
            now,
        )?
    {
        return Stage::Break(Step::CheckVolumes { deadline });
    }
    Stage::Continue(())
}

/// Runs the clock of a wait that a condition tracks. Continues with its deadline, or with `None` once it is over.
fn unfinished(
    observed: &Observed,
    type_: &str,
    timeout: Option<i32>,
    now: Timestamp,
) -> Stage<Option<Next>> {
    let note = |is_over, reason, message: String| {
        Stage::Break(Step::Note(Condition::new(type_, is_over, reason, message)))
    };
    match (
        observed.status.conditions.get(type_),
        timeout.filter(|seconds| *seconds > 0),
    ) {
        (None, _) => note(false, "Waiting", String::new()),
        (Some(wait), _) if wait.is_true() => Stage::Continue(None),
        (Some(_), None) => Stage::Continue(Some(Next::ON_CHANGE)),
        (Some(wait), Some(seconds)) => match plus_seconds(wait.since().unwrap_or(now), seconds) {
            deadline if deadline > now => Stage::Continue(Some(wake_at(deadline, now))),
            _ => note(
                true,
                TIMED_OUT,
                format!("gave up after {seconds} s. {}", wait.message)
                    .trim_end()
                    .to_owned(),
            ),
        },
    }
}

fn await_workload(observed: &Observed) -> Stage {
    let Access::Unreachable(reason) = &observed.access else {
        return Stage::Continue(());
    };
    let message = format!(
        "{reason}; to go on without it, annotate the Machine {}",
        annotation::SKIP_DRAIN
    );
    take_if(!skips_drain(observed), || {
        Step::Wait(Wait::new("WorkloadUnreachable", message))
    })
}

fn await_hooks(observed: &Observed, prefix: &str, reason: &'static str) -> Stage {
    let hooks: Vec<_> = observed
        .machine
        .annotations()
        .keys()
        .filter(|key| key.starts_with(prefix))
        .collect();
    take_if(!hooks.is_empty(), || {
        Step::Wait(Wait::new(
            reason,
            format!("waiting for the removal of {}", listed(hooks)),
        ))
    })
}

fn skips_drain(observed: &Observed) -> bool {
    observed.has_marker(annotation::SKIP_DRAIN) || observed.is_in_teardown()
}

fn take_if(applies: bool, step: impl FnOnce() -> Step) -> Stage {
    if applies {
        Stage::Break(step())
    } else {
        Stage::Continue(())
    }
}
