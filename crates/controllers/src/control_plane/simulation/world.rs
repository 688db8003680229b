//! The servers, kubeadm, etcd, the Machine controller and the user. It panics on a broken invariant.

use crate::{
    control_plane::{
        record::{Record, Stage},
        state::Lifecycle,
    },
    deadline::plus_seconds,
    fixtures,
};
use fastrand::Rng;
use jiff::Timestamp;
use std::collections::BTreeMap;

pub(super) const JOIN_TIMEOUT_SECONDS: i32 = 200;
pub(super) const REPAIR_AFTER_SECONDS: i32 = 100;

#[derive(Debug)]
pub(super) struct World {
    pub(super) seed: u64,
    pub(super) random: Rng,
    pub(super) now: Timestamp,
    pub(super) is_troubled: bool,
    /// How many times rarer faults are than in the worst histories, which never get to a rollout.
    rarity: u32,
    /// Whether the provider can log in to its servers.
    pub(super) is_ssh: bool,
    /// How many servers the provider has in all.
    pub(super) servers: usize,
    pub(super) replicas: usize,
    pub(super) version: u32,
    pub(super) record: Record,
    pub(super) settled_version: u32,
    /// What the ControlPlane's status remembers.
    pub(super) unhealthy_since: BTreeMap<u64, Timestamp>,
    pub(super) machines: Vec<Machine>,
    pub(super) etcd: Vec<Member>,
    pub(super) next_id: u64,
}

#[derive(Debug, Default)]
pub(super) struct Machine {
    pub(super) name: String,
    pub(super) version: u32,
    pub(super) created: Timestamp,
    pub(super) lifecycle: Lifecycle,
    pub(super) provisioned: Option<Timestamp>,
    pub(super) kubeadm: Kubeadm,
    /// When `timeout` stops kubeadm.
    pub(super) kubeadm_ends: Timestamp,
    pub(super) is_dead: bool,
    /// Its etcd runs, but has not caught up.
    pub(super) is_behind: bool,
    pub(super) are_pods_ready: bool,
    /// The version that it is being changed to in place. Its etcd is down meanwhile.
    pub(super) changing_to: Option<u32>,
    pub(super) changed_to: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kubeadm {
    #[default]
    NotStarted,
    Initializing,
    Joining,
    AddedLearner,
    StartedEtcd,
    Promoted,
    Succeeded,
    Failed,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) id: u64,
    pub(super) machine: String,
    pub(super) has_started: bool,
    pub(super) is_learner: bool,
}

impl Kubeadm {
    pub(super) fn is_running(self) -> bool {
        !matches!(self, Self::NotStarted | Self::Succeeded | Self::Failed)
    }
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let replicas = [1, 3, 3, 5][random.usize(..4)];
        let is_ssh = random.bool();
        Self {
            seed,
            now: fixtures::now(),
            is_troubled: true,
            rarity: random.u32(1..6),
            is_ssh,
            servers: if is_ssh {
                replicas + random.usize(..2)
            } else {
                99
            },
            replicas,
            version: 0,
            record: Record {
                stage: Stage::Initializing,
                ..Record::default()
            },
            settled_version: 0,
            unhealthy_since: BTreeMap::new(),
            machines: Vec::new(),
            etcd: Vec::new(),
            next_id: 0,
            random,
        }
    }

    pub(super) fn machine(&self, name: &str) -> Option<&Machine> {
        self.machines.iter().find(|machine| machine.name == name)
    }

    pub(super) fn machine_mut(&mut self, name: &str) -> &mut Machine {
        let mut machines = self.machines.iter_mut();
        machines.find(|machine| machine.name == name).unwrap()
    }

    /// Whether the member's etcd takes part in the cluster.
    pub(super) fn is_up(&self, member: &Member) -> bool {
        let machine = self.machine(&member.machine);
        member.has_started
            && machine.is_some_and(|machine| {
                !machine.is_dead && !machine.is_behind && machine.changing_to.is_none()
            })
    }

    /// How many more voters could fail with the quorum kept. It is negative without a quorum.
    pub(super) fn tolerance(&self) -> isize {
        let voters: Vec<&Member> = self
            .etcd
            .iter()
            .filter(|member| !member.is_learner)
            .collect();
        let up = voters.iter().filter(|member| self.is_up(member)).count();
        up as isize - (voters.len() / 2 + 1) as isize
    }

    pub(super) fn has_spare(&self) -> bool {
        let built = self
            .machines
            .iter()
            .filter(|machine| machine.provisioned.is_some());
        built.count() < self.servers
    }

    pub(super) fn is_as_asked(&self) -> bool {
        let is_current = |member: &Member| {
            let machine = self.machine(&member.machine).unwrap();
            !member.is_learner && self.is_up(member) && machine.version == self.version
        };
        self.etcd.len() == self.replicas
            && self.machines.len() == self.replicas
            && self.etcd.iter().all(is_current)
            && self.settled_version == self.version
    }

    /// Whether a fault strikes now, as it does once in this many times.
    pub(super) fn strikes(&mut self, one_in: u32) -> bool {
        self.is_troubled && self.random.u32(..one_in * self.rarity) == 0
    }

    /// Lets the servers and the Machine controller get on with their work.
    pub(super) fn pass_time(&mut self) {
        self.now = plus_seconds(self.now, self.random.i32(0..5));
        let names: Vec<String> = self
            .machines
            .iter()
            .map(|machine| machine.name.clone())
            .collect();
        for name in names {
            if self.random.bool() {
                self.run_kubeadm(&name);
            }
            if self.random.bool() {
                self.run_server(&name);
            }
        }

        let is_only_member_changing = self.etcd.len() == 1 && self.record.in_place.is_some();
        if self.record.stage == Stage::Running && !is_only_member_changing {
            assert!(self.tolerance() >= 0, "the quorum is lost: {self:#?}");
        }
        let running = self.machines.iter().filter(|machine| {
            machine.kubeadm.is_running()
                && machine.kubeadm != Kubeadm::Promoted
                && self.now < machine.kubeadm_ends
        });
        assert!(running.count() <= 1, "two members join at once: {self:#?}");
    }

    fn run_kubeadm(&mut self, name: &str) {
        let machine = self.machine(name).unwrap();
        let step = machine.kubeadm;
        if !step.is_running() {
            return;
        }
        let is_stopped = machine.is_dead || machine.kubeadm_ends <= self.now;
        let own = self.etcd.iter().position(|member| member.machine == name);
        let has_quorum = self.tolerance() >= 0;

        let next = match (step, own) {
            _ if is_stopped || self.strikes(12) => Kubeadm::Failed,
            // A slow server holds kubeadm up, which leaves time for races.
            _ if self.strikes(2) => step,
            (Kubeadm::Initializing, _) => {
                assert!(self.etcd.is_empty(), "a second cluster is made: {self:#?}");
                self.add_member(name, false);
                Kubeadm::Promoted
            }
            (Kubeadm::Joining, _)
                if has_quorum && self.etcd.iter().all(|member| !member.is_learner) =>
            {
                self.add_member(name, true);
                Kubeadm::AddedLearner
            }
            (Kubeadm::AddedLearner, Some(own)) => {
                self.etcd[own].has_started = true;
                Kubeadm::StartedEtcd
            }
            (Kubeadm::StartedEtcd, Some(own)) if has_quorum => {
                self.etcd[own].is_learner = false;
                Kubeadm::Promoted
            }
            (Kubeadm::Promoted, _) => Kubeadm::Succeeded,
            _ => step,
        };
        self.machine_mut(name).kubeadm = next;
    }

    fn add_member(&mut self, machine: &str, is_learner: bool) {
        self.next_id += 1;
        self.etcd.push(Member {
            id: self.next_id,
            machine: machine.to_owned(),
            has_started: !is_learner,
            is_learner,
        });
    }

    fn run_server(&mut self, name: &str) {
        let has_spare = self.has_spare();
        let now = self.now;
        let is_slow = self.random.u8(..4) > 0;
        let machine = self.machine_mut(name);
        if !is_slow {
            machine.is_behind = false;
            machine.are_pods_ready = machine.kubeadm == Kubeadm::Succeeded;
            machine.changed_to = machine.changing_to.take().or(machine.changed_to);
        }
        match machine.lifecycle {
            Lifecycle::Active if has_spare => {
                machine.provisioned = machine.provisioned.or(Some(now))
            }
            Lifecycle::Deleted => machine.lifecycle = Lifecycle::AwaitsDrain,
            Lifecycle::Draining if !is_slow => machine.lifecycle = Lifecycle::AwaitsRemoval,
            Lifecycle::Released(_) if !is_slow => self.destroy(name),
            _ => {}
        }
    }

    fn destroy(&mut self, name: &str) {
        self.machines.retain(|machine| machine.name != name);
        if self.record.stage != Stage::Running {
            self.etcd.retain(|member| member.machine != name);
        }
        let is_listed = self.etcd.iter().any(|member| member.machine == name);
        assert!(!is_listed, "{name} is destroyed as a member: {self:#?}");
    }

    /// Faults and edits. No fault takes the quorum or the last whole member, since no plan could help.
    pub(super) fn disturb(&mut self) {
        if self.strikes(40) {
            self.version += 1;
        }
        if self.strikes(120) {
            let spare = self.servers.saturating_sub(self.replicas);
            self.replicas = [1, 3, 5][self.random.usize(..3)];
            self.servers = self.servers.max(self.replicas + spare.min(1));
        }
        if self.strikes(100) {
            self.unhealthy_since.clear();
        }
        if self.machines.is_empty() {
            return;
        }

        let index = self.random.usize(..self.machines.len());
        let name = self.machines[index].name.clone();
        let is_voter = self
            .etcd
            .iter()
            .any(|member| member.machine == name && !member.is_learner);
        let has_other_whole_member = self.etcd.iter().any(|member| {
            let machine = self.machine(&member.machine).unwrap();
            machine.name != name && machine.kubeadm == Kubeadm::Succeeded && !machine.is_dead
        });
        let can_fail = has_other_whole_member && (self.tolerance() > 0 || !is_voter);
        if self.strikes(60) && can_fail {
            self.machines[index].is_dead = true;
        } else if self.strikes(40) && can_fail && is_voter {
            self.machines[index].is_behind = true;
        } else if self.strikes(40) {
            self.machines[index].are_pods_ready = false;
        }

        // A person deletes a first member that has failed, as its status asks.
        let has_failed =
            self.machines[index].kubeadm == Kubeadm::Failed && self.record.stage != Stage::Running;
        if (has_failed || self.strikes(40)) && self.machines[index].lifecycle == Lifecycle::Active {
            self.machines[index].lifecycle = Lifecycle::Deleted;
        }
    }
}
