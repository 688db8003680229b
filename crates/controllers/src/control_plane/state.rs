//! Everything that the planner knows about a control plane.

use super::record::Record;
use crate::report::Wait;
use jiff::Timestamp;
use slipway_provider::JobState;

#[derive(Clone, Debug)]
pub(super) struct State {
    pub(super) replicas: usize,
    pub(super) join_timeout_seconds: i32,
    /// 0 means that no member is repaired.
    pub(super) repair_after_seconds: i32,
    pub(super) record: Record,
    /// Oldest first.
    pub(super) machines: Vec<MemberMachine>,
    pub(super) api_answers: bool,
    /// etcd's members as a quorum of them reports it, or why none does.
    pub(super) members: Result<Vec<Member>, String>,
    /// The state of kubeadm on the joining Machine's server, where its provider can tell.
    pub(super) join_job: Option<JobState>,
    /// Whether a new Machine would get a server now.
    pub(super) has_spare: bool,
    /// Why no member may be built or changed, if the spec or the provider forbids it.
    pub(super) obstacle: Option<Wait>,
    /// Whether the add-ons have the spec's version and settings.
    pub(super) is_settled: bool,
}

/// One of the ControlPlane's Machines.
#[derive(Clone, Debug, Default)]
pub(super) struct MemberMachine {
    pub(super) name: String,
    /// The name of its Node, and so of its member in etcd.
    pub(super) node: String,
    pub(super) zone: Option<String>,
    pub(super) created: Timestamp,
    pub(super) lifecycle: Lifecycle,
    /// Since when its provider has had its server ready.
    pub(super) provisioned: Option<Timestamp>,
    /// What its `Ready` condition says.
    pub(super) progress: String,
    pub(super) has_failed: bool,
    pub(super) drift: Drift,
    /// Whether its provider can log in to its server.
    pub(super) can_change_in_place: bool,
    pub(super) is_protected: bool,
    /// Whether a user has marked it to go first.
    pub(super) is_marked: bool,
}

/// How far a Machine's deletion has got. The ControlPlane's two hooks hold it up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Lifecycle {
    #[default]
    Active,
    /// It is deleted, but has not reached the first hook. Protection may keep it here.
    Deleted,
    AwaitsDrain,
    Draining,
    AwaitsRemoval,
    /// Both hooks are gone, so its server is being destroyed. The time is that of its deletion.
    Released(Timestamp),
}

/// How a Machine differs from the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Drift {
    #[default]
    None,
    /// In what `kubeadm upgrade` can change.
    Settings,
    /// In what only a new server can have.
    Server,
}

/// One member of etcd.
#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub(super) id: u64,
    /// It is empty until the member has started.
    pub(super) name: String,
    pub(super) is_learner: bool,
    /// Why its etcd serves no current read, if it does not.
    pub(super) etcd_problem: Option<String>,
    /// What is wrong with its Node or its static Pods, if anything is.
    pub(super) node_problem: Option<String>,
    /// Whether kubeadm has marked its Node as one of the control plane, which it does last.
    pub(super) has_joined: bool,
    pub(super) unhealthy_since: Option<Timestamp>,
    pub(super) is_renewal_due: bool,
    /// Why it could not be given a Machine, if it has none.
    pub(super) adoption_problem: Option<String>,
}

impl Member {
    /// Whether it counts towards a quorum now: it is no learner, and its etcd answers.
    pub(super) fn is_voting(&self) -> bool {
        !self.is_learner && self.etcd_problem.is_none()
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.problem().is_none()
    }

    pub(super) fn problem(&self) -> Option<&str> {
        if self.name.is_empty() {
            return Some("its etcd has not started");
        }
        if self.is_learner {
            return Some("it is still a learner");
        }
        self.etcd_problem
            .as_deref()
            .or(self.node_problem.as_deref())
    }

    /// Its name, or its ID while it has none.
    pub(super) fn title(&self) -> String {
        if self.name.is_empty() {
            format!("{:x}", self.id)
        } else {
            self.name.clone()
        }
    }
}

impl MemberMachine {
    /// Whether its deletion has reached the hooks.
    pub(super) fn is_leaving(&self) -> bool {
        !matches!(self.lifecycle, Lifecycle::Active | Lifecycle::Deleted)
    }

    pub(super) fn is_released(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Released(_))
    }

    /// Whether the ControlPlane may choose to delete it.
    pub(super) fn is_deletable(&self) -> bool {
        self.lifecycle == Lifecycle::Active && !self.is_protected
    }
}

impl State {
    /// The members, or none if etcd does not answer.
    pub(super) fn members(&self) -> &[Member] {
        self.members.as_deref().unwrap_or_default()
    }

    pub(super) fn machine(&self, name: &str) -> Option<&MemberMachine> {
        self.machines.iter().find(|machine| machine.name == name)
    }

    /// Only one Machine joins at a time, so a member that has no name yet is that Machine's.
    pub(super) fn member_of(&self, machine: &MemberMachine) -> Option<&Member> {
        let named = |name: &str| self.members().iter().find(|member| member.name == name);
        let may_be_nameless =
            self.record.is_joining(&machine.name) && self.record.has_handed_over();
        named(&machine.node).or_else(|| named("").filter(|_| may_be_nameless))
    }

    pub(super) fn machine_of(&self, member: &Member) -> Option<&MemberMachine> {
        self.machines.iter().find(|machine| {
            self.member_of(machine)
                .is_some_and(|own| own.id == member.id)
        })
    }

    /// The Machines that count as replicas: all but those that are leaving or joining.
    pub(super) fn staying(&self) -> Vec<&MemberMachine> {
        let machines = self.machines.iter();
        machines
            .filter(|machine| !machine.is_leaving() && !self.record.is_joining(&machine.name))
            .collect()
    }

    pub(super) fn is_outdated(&self, machine: &MemberMachine) -> bool {
        let member = self.member_of(machine);
        machine.drift != Drift::None || member.is_some_and(|member| member.is_renewal_due)
    }

    /// Whether kubeadm may still add the joining Machine's server to etcd, or promote it.
    pub(super) fn may_be_joining(&self, now: Timestamp) -> bool {
        let has_ended = matches!(
            self.join_job,
            Some(JobState::Failed(_) | JobState::Succeeded)
        );
        let joining = self.record.joining.as_ref();
        let deadline = joining.and_then(|joining| joining.deadline);
        deadline.is_some_and(|deadline| now < deadline) && !has_ended
    }
}
