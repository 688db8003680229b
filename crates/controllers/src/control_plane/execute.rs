//! Carries out one step for a control plane.

use super::{
    addons,
    executor::{Executor, Outcome},
    hand_over, in_place, kubeadm,
    observe::{Observed, settled},
    record::{Joining, Settled, Stage},
    step::Step,
    template::{self, DRAIN_HOOK, TERMINATE_HOOK},
};
use crate::{deletion_request, spread::zones_for, version::parse_version};
use kube::ResourceExt;
use slipway_api::well_known::annotation;
use slipway_operator::ReconcileError;

pub(super) async fn execute(step: Step, executor: &mut Executor<'_>) -> Outcome {
    let observed = executor.observed;
    match step {
        Step::NothingToDo => {}
        Step::Wait(wait) => return Ok(Some(wait)),

        Step::BeginJoin => {
            let joining = Joining {
                machine: template::new_name(&observed.control_plane, &mut fastrand::Rng::new()),
                deadline: None,
            };
            executor
                .record(|record| record.joining = Some(joining))
                .await?;
        }
        Step::CreateMachine => create_machine(executor).await?,
        Step::HandOver => return hand_over::execute(executor).await,
        Step::EndJoin => executor.record(|record| record.joining = None).await?,
        Step::RecordRunning => {
            // A cluster that we did not make is yet to be adopted.
            let is_ours = observed.state.record.has_handed_over();
            let settled = is_ours.then(|| running_now(observed));
            let recorded = executor.record(|record| {
                record.stage = Stage::Running;
                record.settled = settled;
            });
            recorded.await?;
        }

        Step::Delete { machine, why } => {
            let machines = &executor.services.fleet.machines;
            deletion_request::delete(machines, observed.machine(&machine)?, executor.writer)
                .await?;
            let message = format!("deleted the Machine {machine}, because {why}");
            executor.event("DeletedMachine", &message).await;
        }
        Step::AllowDrain(machine) => remove_hooks(executor, &machine, &[DRAIN_HOOK]).await?,
        Step::RemoveMember(id) => remove_member(executor, id).await?,
        Step::Release(machine) => {
            remove_hooks(executor, &machine, &[DRAIN_HOOK, TERMINATE_HOOK]).await?;
        }
        Step::Adopt(id) => adopt(executor, id).await?,
        Step::EndAdoption => {
            let settled = running_now(observed);
            executor
                .record(|record| record.settled = Some(settled))
                .await?;
        }

        Step::BeginInPlace {
            machine,
            is_renewal,
        } => in_place::begin(executor, machine, is_renewal).await?,
        Step::ChangeInPlace { may_start } => return in_place::advance(executor, may_start).await,
        Step::EndInPlace => in_place::end(executor).await?,

        Step::UpdateAddons => {
            let client = observed.connection()?.workload.client();
            let configuration = kubeadm::configure(client, &observed.control_plane.spec).await?;
            addons::update(client, &configuration).await?;
            let settled = settled(&observed.control_plane);
            executor
                .record(|record| record.settled = Some(settled))
                .await?;
        }
    }
    Ok(None)
}

async fn create_machine(executor: &Executor<'_>) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    let state = &observed.state;
    let joining = state
        .record
        .joining
        .as_ref()
        .ok_or("no Machine is joining")?;
    let mut machine = template::new_machine(&observed.control_plane, &joining.machine);

    // Old members do not count, since each new one takes the place of one of them.
    let mut current = state.staying();
    current.retain(|machine| !state.is_outdated(machine));
    let occupied: Vec<&str> = current
        .iter()
        .filter_map(|machine| machine.zone.as_deref())
        .collect();
    let name = observed.control_plane.name_any();
    machine.spec.failure_domain = zones_for(1, &observed.zones, &occupied, &name).pop();

    let machines = &executor.services.fleet.machines;
    executor.writer.create(machines, &machine).await?;
    let message = format!("created the Machine {}", joining.machine);
    executor.event("CreatedMachine", &message).await;
    Ok(())
}

async fn remove_hooks(
    executor: &Executor<'_>,
    name: &str,
    hooks: &[&str],
) -> Result<(), ReconcileError> {
    let machine = executor.observed.machine(name)?;
    let updated = executor.update_machine(machine, |machine| {
        let annotations = machine.annotations_mut();
        annotations.retain(|key, _| !hooks.contains(&key.as_str()));
    });
    Ok(updated.await?)
}

async fn remove_member(executor: &Executor<'_>, id: u64) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    executor.require_current().await?;
    let removed = observed.etcd.remove(&observed.etcd_members, id).await;

    let mut members = observed.state.members().iter();
    let title = members
        .find(|member| member.id == id)
        .map(|member| member.title());
    let title = title.unwrap_or_default();
    removed.map_err(|error| format!("etcd has not removed the member {title}: {error}"))?;
    let message = format!("removed the member {title} from etcd");
    executor.event("RemovedMember", &message).await;
    Ok(())
}

/// Takes the Machine that the member's Node has, or creates one that stands for its server.
async fn adopt(executor: &Executor<'_>, id: u64) -> Result<(), ReconcileError> {
    let observed = executor.observed;
    let control_plane = &*observed.control_plane;
    let member = observed.etcd_members.iter().find(|member| member.id == id);
    let node = member.and_then(|member| observed.node(&member.name));
    let node = node.ok_or("the member's Node is gone")?;

    if let Some(orphan) = observed.orphan_of(executor.services, &node) {
        let adopted = executor.update_machine(&orphan, |machine| {
            machine.spec.node.name = Some(node.name_any());
            template::make_member(control_plane, machine);
        });
        adopted.await?;
    } else {
        let version = parse_version(&node.status.node_info.kubelet_version);
        let [major, minor, patch] = version.ok_or("the member's kubelet reports no version")?;
        // The name follows from the member, so that no race gives it two Machines.
        let name = template::new_name(control_plane, &mut fastrand::Rng::with_seed(id));
        let mut machine = template::new_machine(control_plane, &name);
        template::set_version(&mut machine, &format!("{major}.{minor}.{patch}"));
        machine.spec.node.name = Some(node.name_any());
        machine.spec.node.taints.clear();
        let annotations = machine.annotations_mut();
        annotations.insert(annotation::ADOPTED_MEMBER.to_owned(), String::new());
        let machines = &executor.services.fleet.machines;
        executor.writer.create(machines, &machine).await?;
    }
    let message = format!("adopted the member {}", node.name_any());
    executor.event("AdoptedMember", &message).await;
    Ok(())
}

/// The oldest version that a member runs, with the spec's settings.
fn running_now(observed: &Observed) -> Settled {
    let mut settled = settled(&observed.control_plane);
    let oldest = observed
        .machines
        .iter()
        .min_by_key(|machine| template::version_of(machine));
    if let Some(version) = oldest.and_then(|machine| machine.spec.control_plane_version.as_ref()) {
        version
            .trim_start_matches('v')
            .clone_into(&mut settled.version);
    }
    settled
}
