//! Picks the next step for a Machine that is being deleted. These are pure functions.
//!
//! The order is: bootstrap token, pre-drain hooks, cordon, drain, volumes, pre-terminate hooks, server, Nodes,
//! finalizer.

use super::{
    cause::DeletionCause,
    observed::{DELETING_SERVER, Observed, PROVIDER_ID_MISMATCH},
    step::Step,
    token,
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
use slipway_provider::{Node, Server};
use std::{
    ops::ControlFlow::{self, Break, Continue},
    time::Duration,
};

const TIMED_OUT: &str = "TimedOut";
/// How often to look at the cause of a deletion that is held up. Deleting the Machine CRD must end
/// the wait, but CRDs are not watched, and a Machine that is already deleted does not change.
const CAUSE_CHECK_PERIOD: Duration = Duration::from_secs(20);

/// The result of one stage of a deletion: `Break` with the step that it needs, or `Continue` if it
/// is complete. So `?` after a stage returns its step, or else goes on to the next stage.
type Stage<T = ()> = ControlFlow<Step, T>;

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Step {
    match stages(observed, now) {
        Break(step) => step,
        Continue(()) => Step::RemoveFinalizer {
            abandoned_because: None,
        },
    }
}

fn stages(observed: &Observed, now: Timestamp) -> Stage {
    if !observed.has_finalizer() {
        return Break(Step::NothingToDo);
    }
    if observed.has_marker(annotation::ABANDON) {
        return Break(abandon("it is annotated to be abandoned"));
    }
    if observed.access == Access::Connecting {
        return Break(Step::SkipStatus);
    }

    let was_claimed = matches!(observed.binding, Binding::Claimed(_) | Binding::Unusable(_));
    if was_claimed || observed.may_have_server() {
        check_cause(observed)?;
    }
    if let Some(action) = token::plan(observed) {
        return Break(Step::Token(action));
    }
    await_pre_drain_hooks(observed)?;

    let Some(claim) = require_claim(observed)? else {
        return await_pre_terminate_hooks(observed);
    };
    if observed.is_server_deleted() {
        return delete_nodes(observed);
    }

    identify_server(observed, claim)?;
    identify_nodes(observed, claim)?;
    cordon(observed)?;
    if needs_drain(observed) {
        drain(observed, now)?;
        await_volumes(observed, now)?;
    }
    await_manager_move(observed)?;
    await_pre_terminate_hooks(observed)?;
    Break(Step::DestroyServer(claim.clone()))
}

/// Goes on only if somebody meant the deletion, and nothing forbids it.
fn check_cause(observed: &Observed) -> Stage {
    let wait = match &observed.learned.cause {
        None => return Break(Step::FindCause),
        Some(DeletionCause::MachineCrdDeleted) => {
            return Break(abandon("its CRD is being deleted"));
        }
        Some(_) if is_protected(&observed.machine) => own_protection(),
        Some(DeletionCause::Abandoned) => {
            return Break(abandon("its pool or Cluster is annotated to be abandoned"));
        }
        Some(DeletionCause::Unconfirmed(wait)) => wait.clone(),
        Some(DeletionCause::Deliberate) => return Continue(()),
    };
    Break(Step::Wait(wait.until(Next::after(CAUSE_CHECK_PERIOD))))
}

/// Continues with the claim to delete the server by, or with `None` if there never was a server.
fn require_claim(observed: &Observed) -> Stage<Option<&Claim>> {
    match &observed.binding {
        Binding::Claimed(claim) => Continue(Some(claim)),
        Binding::Unusable(wait) => Break(suggest_abandoning(wait.reason, &wait.message)),
        Binding::Claimable(claim) if observed.may_have_server() => {
            Break(Step::Record(Some(claim.clone())))
        }
        _ if observed.may_have_server() => Break(suggest_abandoning(
            "WaitingForOtherController",
            "it may have a server that none of our providers can destroy",
        )),
        Binding::Unclaimed { .. } => {
            // A Node may be the only sign of another controller's server, so Nodes must be visible.
            await_workload(observed, Next::ON_CHANGE)?;
            Continue(None)
        }
        _ => Continue(None),
    }
}

/// Finds out which server is the Machine's, and saves its ID before anything is destroyed. Once
/// the server is gone, only the status can tell which Node belonged to it.
fn identify_server(observed: &Observed, claim: &Claim) -> Stage {
    if observed.confirmed_id().is_none() && !observed.learned.has_asked_provider {
        return Break(Step::FindServer(claim.clone()));
    }
    if let Some(mismatch) = observed.id_mismatch()
        && !is_confirmed(&observed.machine)
    {
        let message = format!(
            "{mismatch}, which may not be this Machine's; annotate the Machine {} to destroy that \
             server, or {} to keep it",
            annotation::CONFIRM_DELETION,
            annotation::ABANDON,
        );
        return Break(Step::Wait(Wait::new(PROVIDER_ID_MISMATCH, message)));
    }

    let is_saved = observed.machine.status.as_ref().is_some_and(|saved| {
        saved.phase.as_deref() == Some(phase::DELETING)
            && saved.confirmed_provider_id.as_deref() == observed.confirmed_id()
    });
    if !is_saved {
        // Ending the reconcile writes the status, and the next one starts at once.
        let wait = Wait::new("Starting", "deletion has begun");
        return Break(Step::Wait(wait.until(Next::after(Duration::ZERO))));
    }
    Continue(())
}

/// Makes sure that no Node of the server is overlooked, since it would go down undrained.
fn identify_nodes(observed: &Observed, claim: &Claim) -> Stage {
    let is_destroying = observed.has_reason(condition::DELETING, DELETING_SERVER);
    if observed.access != Access::Up || is_destroying || !observed.has_server() {
        return Continue(());
    }
    match &observed.node {
        Some(node) => confirm_node(observed, node, claim),
        None if observed.learned.has_refreshed_nodes => Continue(()),
        None => Break(Step::RefreshNodes),
    }
}

/// Decides whether the linked Node is the server's. If no ID tells, a shared address does.
fn confirm_node(observed: &Observed, node: &Node, claim: &Claim) -> Stage {
    // A Node that names another Machine is not this one's, whatever links the two.
    if observed.owns(node) || node.machine().is_some() || skips_drain(observed) {
        return Continue(());
    }
    if !observed.learned.has_asked_provider {
        return Break(Step::FindServer(claim.clone()));
    }
    let Some(server) = &observed.learned.server else {
        return Continue(());
    };

    let machine = Key::of(&observed.machine).to_string();
    if shares_address(node, server) {
        let mut annotated = node.clone();
        annotated
            .annotations_mut()
            .insert(annotation::NODE_MACHINE.to_owned(), machine);
        return Break(Step::UpdateNode(Box::new(annotated)));
    }
    let message = format!(
        "neither the provider nor the Node {} shows that the Node is this server's, so it cannot \
         be drained; annotate the Node {}={machine} if it is, or the Machine {} to leave the Node \
         as it is",
        node.name_any(),
        annotation::NODE_MACHINE,
        annotation::SKIP_DRAIN,
    );
    Break(Step::Wait(Wait::new("NodeNotConfirmed", message)))
}

fn shares_address(node: &Node, server: &Server) -> bool {
    node.status.addresses.iter().any(|of_node| {
        server
            .addresses
            .iter()
            .any(|of_server| of_server.address == of_node.address)
    })
}

fn cordon(observed: &Observed) -> Stage {
    let Some(node) = observed.own_nodes().find(|node| !node.is_cordoned()) else {
        return Continue(());
    };
    let mut cordoned = Node::clone(node);
    cordoned.spec.unschedulable = Some(true);
    Break(Step::UpdateNode(Box::new(cordoned)))
}

/// Whether there may be Pods to evict. An unreachable cluster may have a Node that we cannot see.
fn needs_drain(observed: &Observed) -> bool {
    let may_have_node = observed.access != Access::Up || observed.has_own_nodes();
    observed.has_server() && may_have_node && !skips_drain(observed)
}

fn skips_drain(observed: &Observed) -> bool {
    observed.has_marker(annotation::SKIP_DRAIN) || observed.is_in_teardown()
}

fn drain(observed: &Observed, now: Timestamp) -> Stage {
    let timeout = observed.machine.spec.deletion.drain_timeout_seconds;
    let Some(deadline) = check_timeout(observed, condition::DRAINED, timeout, now)? else {
        return Continue(());
    };
    await_workload(observed, deadline)?;
    Break(Step::Drain { deadline })
}

fn await_volumes(observed: &Observed, now: Timestamp) -> Stage {
    let has_begun = observed.condition(condition::VOLUMES_DETACHED).is_some();
    // Only ready Nodes count, because a dead one never reports a volume as detached.
    let needs_check = observed
        .own_nodes()
        .filter(|node| node.is_ready())
        .any(|node| has_begun || !node.status.volumes_attached.is_empty());
    if !needs_check {
        return Continue(());
    }

    let timeout = observed.machine.spec.deletion.volume_detach_timeout_seconds;
    match check_timeout(observed, condition::VOLUMES_DETACHED, timeout, now)? {
        Some(deadline) => Break(Step::CheckVolumes { deadline }),
        None => Continue(()),
    }
}

/// Starts and checks the timeout of a wait that the condition `type_` tracks.
///
/// The condition is false while the wait lasts, so its transition time says when the wait began.
/// Continues with the deadline, or with `None` once the wait is over.
fn check_timeout(
    observed: &Observed,
    type_: &str,
    timeout_seconds: Option<i32>,
    now: Timestamp,
) -> Stage<Option<Next>> {
    let Some(condition) = observed.condition(type_) else {
        let waiting = Condition::new(type_, false, "Waiting", "");
        return Break(Step::SetCondition(waiting));
    };
    if condition.is_true() {
        return Continue(None);
    }
    let Some(seconds) = timeout_seconds.filter(|seconds| *seconds > 0) else {
        return Continue(Some(Next::ON_CHANGE));
    };

    let deadline = plus_seconds(condition.since().unwrap_or(now), seconds);
    if deadline > now {
        return Continue(Some(wake_at(deadline, now)));
    }
    let message = format!("gave up after {seconds} s. {}", condition.message);
    let timed_out = Condition::new(type_, true, TIMED_OUT, message.trim_end());
    Break(Step::SetCondition(timed_out))
}

fn await_manager_move(observed: &Observed) -> Stage {
    if !observed.hosts_manager {
        return Continue(());
    }
    let message = "the manager runs on this Node, and will go on once its Pod has moved";
    Break(Step::Wait(Wait::new("WaitingForManagerToMove", message)))
}

/// The last stage, once the server is gone.
fn delete_nodes(observed: &Observed) -> Stage {
    if observed.has_own_nodes() {
        return Break(Step::DeleteNodes);
    }

    // An unreachable cluster may still have the Node. That is worth waiting for, unless the drain
    // has timed out already.
    let had_node = observed.confirmed_id().is_some() || observed.status.node_name().is_some();
    if had_node && !observed.has_reason(condition::DRAINED, TIMED_OUT) {
        await_workload(observed, Next::ON_CHANGE)?;
    }
    Continue(())
}

/// Waits while the workload cluster is unreachable, and looks again at `deadline` at the latest.
fn await_workload(observed: &Observed, deadline: Next) -> Stage {
    let Access::Unreachable(reason) = &observed.access else {
        return Continue(());
    };
    if skips_drain(observed) {
        return Continue(());
    }
    let message = format!(
        "{reason}; to go on without it, annotate the Machine {}",
        annotation::SKIP_DRAIN
    );
    let wait = Wait::new("WorkloadUnreachable", message);
    Break(Step::Wait(wait.until(deadline)))
}

fn await_pre_drain_hooks(observed: &Observed) -> Stage {
    let prefix = annotation::PRE_DRAIN_HOOK_PREFIX;
    await_hooks(observed, prefix, "WaitingForPreDrainHook")
}

fn await_pre_terminate_hooks(observed: &Observed) -> Stage {
    let prefix = annotation::PRE_TERMINATE_HOOK_PREFIX;
    await_hooks(observed, prefix, "WaitingForPreTerminateHook")
}

/// Waits until the Machine has no annotation with this prefix.
fn await_hooks(observed: &Observed, prefix: &str, reason: &'static str) -> Stage {
    let keys = observed.machine.annotations().keys();
    let hooks: Vec<_> = keys.filter(|key| key.starts_with(prefix)).collect();
    if hooks.is_empty() {
        return Continue(());
    }
    let message = format!("waiting for the removal of {}", listed(hooks));
    Break(Step::Wait(Wait::new(reason, message)))
}

/// Lets the Machine go, and leaves its server and Node as they are.
fn abandon(why: &'static str) -> Step {
    Step::RemoveFinalizer {
        abandoned_because: Some(why),
    }
}

/// Waits, and tells the user how to get rid of a Machine whose server we cannot destroy.
fn suggest_abandoning(reason: &'static str, why: &str) -> Step {
    let message = format!(
        "{why}; to drop the Machine and keep any server, annotate it {}",
        annotation::ABANDON
    );
    Step::Wait(Wait::new(reason, message))
}
