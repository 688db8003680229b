//! Upgrades a member, or renews its certificates, on the server that it has.

use super::{
    executor::{Executor, Outcome},
    kubeadm,
    observe::Observed,
    record::InPlace,
    template,
};
use crate::{
    claim::call, deadline::plus_seconds, machine::evict_pods, report::Wait, version::parse_version,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{v1beta1::Machine, well_known::label};
use slipway_operator::ReconcileError;
use slipway_provider::{InPlaceChange, JobState, Node, bootstrap::sha256};

pub(super) const REASON: &str = "ChangingInPlace";

pub(super) async fn begin(
    executor: &mut Executor<'_>,
    machine: String,
    is_renewal: bool,
) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    let node = observed.node(&template::node_name(observed.machine(&machine)?));
    let change = InPlace {
        cordons: !is_renewal && node.is_some_and(|node| can_be_drained(observed, &node)),
        since: Timestamp::now(),
        version: (!is_renewal).then(|| template::version(&observed.control_plane.spec).to_owned()),
        machine,
    };
    Ok(executor
        .record(|record| record.in_place = Some(change))
        .await?)
}

/// The only Node of a cluster is not drained. Its Pods would have nowhere to go, and the manager may
/// be one of them.
fn can_be_drained(observed: &Observed, node: &Node) -> bool {
    let nodes = observed
        .connected
        .iter()
        .flat_map(|connected| connected.workload.nodes().all());
    let mut others = nodes.filter(|other| other.name_any() != node.name_any());
    !node.is_cordoned() && others.any(|other| takes_pods(&other))
}

/// The manager and the cluster's own add-ons tolerate the control plane's taint.
fn takes_pods(node: &Node) -> bool {
    let mut taints = node.spec.taints.iter();
    let is_open = taints
        .all(|taint| taint.key == label::CONTROL_PLANE_NODE || taint.effect == "PreferNoSchedule");
    node.is_ready() && !node.is_cordoned() && is_open
}

pub(super) async fn advance(executor: &mut Executor<'_>, may_start: bool) -> Outcome {
    let observed = executor.observed;
    let spec = &observed.control_plane.spec;
    let record = observed.state.record.in_place.as_ref();
    let record = record.ok_or("no member is being changed")?;
    let machine = observed.machine(&record.machine)?;
    let waiting = |reason, what: &str| {
        Ok(Some(Wait::new(
            reason,
            format!("{}: {what}", record.machine),
        )))
    };

    // If the spec changes meanwhile, so does the ID, and the server goes through the change again.
    let version = template::version(spec);
    let goal = format!(
        "{version} {} {}",
        template::settings_digest(spec),
        record.since
    );
    let change = InPlaceChange {
        id: format!("c{}", &sha256(goal.as_bytes())[..12]),
        version: (!record.is_renewal()).then_some(version),
        patches_directory: spec.kubeadm.patches_directory(),
    };

    let mut state = call_provider(executor, machine, &change, false).await?;
    if state == JobState::NotStarted && may_start {
        if let Some(wait) = drain(executor, machine, record).await? {
            return waiting(REASON, &wait.message);
        }
        if !record.is_renewal() {
            kubeadm::configure(observed.connection()?.workload.client(), spec).await?;
        }
        executor.require_current().await?;
        state = call_provider(executor, machine, &change, true).await?;
    }

    let node = template::node_name(machine);
    match state {
        JobState::Running(what) => return waiting(REASON, &what),
        JobState::Failed(why) if may_start => return waiting("InPlaceChangeFailed", &why),
        JobState::Failed(_) | JobState::NotStarted => {}
        // The Pods restart after the job has ended. The next member must not overtake that.
        JobState::Succeeded
            if record.is_renewal() && !observed.pods.are_renewed(&node, &change.id) =>
        {
            return waiting(REASON, "waiting for its Pods to restart");
        }
        JobState::Succeeded if !record.is_renewal() && !has_kubelet(observed, &node, version) => {
            return waiting(REASON, "waiting for its new kubelet");
        }
        JobState::Succeeded => {
            if !record.is_renewal() {
                let upgraded = |machine: &mut Machine| template::record_upgrade(machine, spec);
                executor.update_machine(machine, upgraded).await?;
            }
            observed.connection()?;
            let what = if record.is_renewal() {
                "renewed the certificates of"
            } else {
                "upgraded"
            };
            let message = format!("{what} the Machine {}", record.machine);
            executor.event("ChangedInPlace", &message).await;
        }
    }
    end(executor).await?;
    Ok(None)
}

fn has_kubelet(observed: &Observed, node: &str, version: &str) -> bool {
    observed.node(node).is_some_and(|node| {
        parse_version(&node.status.node_info.kubelet_version) == parse_version(version)
    })
}

pub(super) async fn end(executor: &mut Executor<'_>) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    if let Some(record) = &observed.state.record.in_place
        && let Ok(machine) = observed.machine(&record.machine)
        && record.cordons
        && machine.metadata.deletion_timestamp.is_none()
    {
        set_cordon(executor, machine, None).await?;
    }
    Ok(executor.record(|record| record.in_place = None).await?)
}

async fn call_provider(
    executor: &Executor<'_>,
    machine: &Machine,
    change: &InPlaceChange<'_>,
    may_start: bool,
) -> Result<JobState, ReconcileError> {
    let provider = executor.services.provider_of(machine)?;
    let access = provider.server_access();
    let access = access.ok_or("its provider cannot change a server in place")?;
    let cluster = &executor.observed.cluster;
    let request = executor
        .services
        .request(machine, cluster, None, executor.writer);
    Ok(call(
        executor.writer,
        access.change_in_place(request, change, may_start),
    )
    .await?)
}

/// Makes one pass of a drain, and returns what is left to wait for.
async fn drain(executor: &Executor<'_>, machine: &Machine, record: &InPlace) -> Outcome {
    let limit = machine
        .spec
        .deletion
        .drain_timeout_seconds
        .filter(|seconds| *seconds > 0);
    let has_timed_out =
        limit.is_some_and(|limit| plus_seconds(record.since, limit) <= Timestamp::now());
    if !record.cordons || has_timed_out {
        return Ok(None);
    }
    set_cordon(executor, machine, Some(true)).await?;

    let observed = executor.observed;
    let nodes = Vec::from_iter(observed.node(&template::node_name(machine)));
    let client = observed.connection()?.workload.client();
    Ok(evict_pods(client, &nodes, record.since).await?)
}

async fn set_cordon(
    executor: &Executor<'_>,
    machine: &Machine,
    unschedulable: Option<bool>,
) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    let nodes = observed.connection()?.workload.nodes();
    if let Some(node) = observed.node(&template::node_name(machine)) {
        let mut desired = Node::clone(&node);
        desired.spec.unschedulable = unschedulable;
        executor.writer.update(nodes, &node, &desired).await?;
    }
    Ok(())
}
