//! Observes the simulated world for the real planner, and carries out its steps there.

use super::world::{JOIN_TIMEOUT_SECONDS, Kubeadm, Machine, REPAIR_AFTER_SECONDS, World};
use crate::{
    control_plane::{
        plan::plan,
        record::{InPlace, Joining, Settled, Stage},
        state::{Drift, Lifecycle, Member, MemberMachine, State},
        step::Step,
    },
    deadline::plus_seconds,
};
use slipway_provider::JobState;

pub(super) fn reconcile(world: &mut World) -> Step {
    let now = world.now;
    let state = observe(world);
    let step = plan(&state, now);
    // The world does not wait for the manager.
    if world.random.bool() {
        world.pass_time();
    }
    execute(world, &step);
    step
}

fn observe(world: &mut World) -> State {
    let has_quorum = world.tolerance() >= 0;
    let mut members: Vec<Member> = world
        .etcd
        .iter()
        .map(|member| describe(world, member))
        .collect();
    members.retain(|_| has_quorum);

    let before = std::mem::take(&mut world.unhealthy_since);
    for member in members.iter_mut().filter(|member| !member.is_healthy()) {
        let since = *before.get(&member.id).unwrap_or(&world.now);
        member.unhealthy_since = Some(since);
        world.unhealthy_since.insert(member.id, since);
    }

    let joining = world.record.joining.as_ref();
    let joining = joining.and_then(|joining| world.machine(&joining.machine));
    let reachable =
        joining.filter(|machine| world.is_ssh && machine.provisioned.is_some() && !machine.is_dead);
    State {
        replicas: world.replicas,
        join_timeout_seconds: JOIN_TIMEOUT_SECONDS,
        repair_after_seconds: REPAIR_AFTER_SECONDS,
        record: world.record.clone(),
        machines: world
            .machines
            .iter()
            .map(|machine| describe_machine(world, machine))
            .collect(),
        api_answers: has_quorum
            && world
                .machines
                .iter()
                .any(|machine| machine.kubeadm == Kubeadm::Succeeded),
        members: has_quorum.then_some(members).ok_or_else(String::new),
        join_job: reachable.map(|machine| match machine.kubeadm {
            Kubeadm::NotStarted => JobState::NotStarted,
            Kubeadm::Succeeded => JobState::Succeeded,
            Kubeadm::Failed => JobState::Failed(String::new()),
            _ => JobState::Running(String::new()),
        }),
        has_spare: world.has_spare(),
        obstacle: None,
        is_settled: world.settled_version == world.version,
    }
}

fn describe(world: &World, member: &super::world::Member) -> Member {
    let machine = world.machine(&member.machine).unwrap();
    let has_pods = machine.are_pods_ready && !machine.is_dead;
    Member {
        id: member.id,
        name: if member.has_started {
            member.machine.clone()
        } else {
            String::new()
        },
        is_learner: member.is_learner,
        etcd_problem: (!world.is_up(member)).then(String::new),
        node_problem: (!has_pods).then(String::new),
        has_joined: machine.kubeadm == Kubeadm::Succeeded,
        ..Member::default()
    }
}

fn describe_machine(world: &World, machine: &Machine) -> MemberMachine {
    MemberMachine {
        name: machine.name.clone(),
        node: machine.name.clone(),
        created: machine.created,
        lifecycle: machine.lifecycle,
        provisioned: machine.provisioned,
        drift: if machine.version == world.version {
            Drift::None
        } else {
            Drift::Settings
        },
        can_change_in_place: world.is_ssh,
        ..MemberMachine::default()
    }
}

fn execute(world: &mut World, step: &Step) {
    let now = world.now;
    match step {
        Step::NothingToDo | Step::Wait(_) => {}
        Step::BeginJoin => {
            world.next_id += 1;
            world.record.joining = Some(Joining {
                machine: format!("m{}", world.next_id),
                deadline: None,
            });
        }
        Step::CreateMachine => world.machines.push(Machine {
            name: world.record.joining.clone().unwrap().machine,
            version: world.version,
            created: now,
            ..Machine::default()
        }),
        Step::HandOver => hand_over(world),
        Step::EndJoin => world.record.joining = None,
        Step::RecordRunning => {
            world.record.stage = Stage::Running;
            world.record.settled = Some(Settled {
                version: String::new(),
                settings: String::new(),
            });
        }
        Step::Delete { machine, .. } => world.machine_mut(machine).lifecycle = Lifecycle::Deleted,
        Step::AllowDrain(machine) => world.machine_mut(machine).lifecycle = Lifecycle::Draining,
        Step::RemoveMember(id) => remove_member(world, *id),
        Step::Release(machine) => world.machine_mut(machine).lifecycle = Lifecycle::Released(now),
        Step::Adopt(_) | Step::EndAdoption => panic!("a member has lost its Machine: {world:#?}"),
        Step::BeginInPlace {
            machine,
            is_renewal,
        } => {
            world.machine_mut(machine).changed_to = None;
            world.record.in_place = Some(InPlace {
                machine: machine.clone(),
                since: now,
                version: (!is_renewal).then(String::new),
                cordons: false,
            });
        }
        Step::ChangeInPlace { may_start } => change_in_place(world, *may_start),
        Step::EndInPlace => world.record.in_place = None,
        Step::UpdateAddons => {
            let mut machines = world
                .etcd
                .iter()
                .filter_map(|member| world.machine(&member.machine));
            assert!(
                machines.all(|machine| machine.version == world.version),
                "seed {}",
                world.seed
            );
            world.settled_version = world.version;
        }
    }
}

fn hand_over(world: &mut World) {
    let name = world.record.joining.clone().unwrap().machine;
    let machine = world.machine(&name).unwrap();
    if machine.is_dead || machine.kubeadm != Kubeadm::NotStarted {
        return;
    }
    let ends = plus_seconds(world.now, JOIN_TIMEOUT_SECONDS);
    world.record.joining.as_mut().unwrap().deadline = Some(ends);
    if world.strikes(3) {
        return;
    }

    let is_first = world.record.stage != Stage::Running;
    assert!(
        !is_first || world.machines.len() == 1,
        "two first members: {world:#?}"
    );
    let machine = world.machine_mut(&name);
    machine.kubeadm = if is_first {
        Kubeadm::Initializing
    } else {
        Kubeadm::Joining
    };
    machine.kubeadm_ends = ends;
}

fn remove_member(world: &mut World, id: u64) {
    let member = world.etcd.iter().find(|member| member.id == id).unwrap();
    let machine = world.machine(&member.machine).unwrap();
    let is_joining =
        machine.kubeadm.is_running() && !machine.is_dead && world.now < machine.kubeadm_ends;
    assert!(
        !(member.is_learner && is_joining),
        "a joining member is removed: {world:#?}"
    );

    world.etcd.retain(|member| member.id != id);
    assert!(
        world.tolerance() >= 0,
        "removing {id} takes the quorum: {world:#?}"
    );
}

fn change_in_place(world: &mut World, may_start: bool) {
    let name = world.record.in_place.clone().unwrap().machine;
    let version = world.version;
    let is_drained = world.random.u8(..8) == 0;
    let machine = world.machine_mut(&name);
    if machine.is_dead || machine.changing_to.is_some() {
        return;
    }
    if machine.changed_to == Some(version) {
        machine.version = version;
        world.record.in_place = None;
    } else if !may_start {
        world.record.in_place = None;
    } else if is_drained {
        machine.changing_to = Some(version);
        machine.are_pods_ready = false;
    }
}
