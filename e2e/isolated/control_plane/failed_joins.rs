//! Steps in which a new member does not get all the way into etcd.
//!
//! Each begins and ends with a join that is held before it has done anything. In between, no voter
//! may leave.

use super::{
    fixture::{Fixture, NAME},
    hosts::{JoinFault, Member},
};
use crate::harness::*;
use std::collections::BTreeSet;

/// No Node says whose the learner is. If it stayed, etcd would take no other.
pub async fn a_learner_that_never_starts_goes_with_its_machine(fixture: &Fixture<'_>) {
    let voters = fixture.voters().await;
    let machine = join_with(fixture, JoinFault::NeverStarts).await;
    await_problem(fixture, &machine, "its etcd has not started").await;
    let node = fixture.hosts.workload("").get(NODE, &machine).await;
    assert_eq!(node, Value::Null);
    give_up(fixture, &machine, &voters).await;
}

/// Its Node is ready and so are its Pods.
pub async fn a_learner_that_looks_ready_costs_no_voter(fixture: &Fixture<'_>) {
    let voters = fixture.voters().await;
    let machine = join_with(fixture, JoinFault::StaysLearner).await;
    await_looking_ready(fixture, &machine).await;
    await_problem(fixture, &machine, "it is still a learner").await;
    give_up(fixture, &machine, &voters).await;
}

/// It votes, and its Node and its Pods are ready, but it gets no new entry of the log.
pub async fn a_voter_that_is_behind_costs_no_other(fixture: &Fixture<'_>) {
    let voters = fixture.voters().await;
    let machine = join_with(fixture, JoinFault::FallsBehind).await;
    await_looking_ready(fixture, &machine).await;
    await_problem(fixture, &machine, "its etcd fails").await;
    assert_eq!(fixture.voters().await.len(), voters.len() + 1);
    give_up(fixture, &machine, &voters).await;
}

/// The learner has a Node, but no name in etcd yet. Unlike the others, this join succeeds.
pub async fn a_learner_without_a_name_is_no_stray(fixture: &Fixture<'_>) {
    fixture.hosts.hold("etcd");
    let machine = join_with(fixture, JoinFault::Stalls).await;
    let has_node = |machine: &Value| machine["status"]["nodeRef"].is_object();
    let space = &fixture.space;
    space
        .await_object(MACHINE, &machine, "a Node", has_node)
        .await;
    await_problem(fixture, &machine, "its etcd has not started").await;
    let members = fixture.hosts.members().await;
    let learner = members.iter().find(|member| member.is_learner).unwrap();
    assert_eq!(learner.name, "");

    fixture.hosts.release("etcd");
    let has_vote = |member: &Member| member.id == learner.id && !member.is_learner;
    let is_promoted = |members: &[Member]| members.iter().any(has_vote);
    fixture.await_members("its promotion", is_promoted).await;
    assert!(fixture.machines().await.contains(&machine));
}

/// Lets the held join go on with this fault, and holds the next one. Returns its Machine's name.
async fn join_with(fixture: &Fixture<'_>, fault: JoinFault) -> String {
    let voters = fixture.voters().await;
    let mut machines = fixture.machines().await;
    machines.retain(|machine| !voters.contains(machine));
    assert_eq!(machines.len(), 1, "{machines:?}");

    fixture.hosts.fail_next_join(fault);
    fixture.hosts.release("join");
    let is_added = |members: &[Member]| members.len() > voters.len();
    fixture.await_members("a learner", is_added).await;
    fixture.hosts.hold("join");
    machines.pop_first().unwrap()
}

async fn await_looking_ready(fixture: &Fixture<'_>, machine: &str) {
    let system = fixture.hosts.workload("kube-system");
    let pod = Kind {
        name: "Pod",
        ..SECRET
    };
    eventually("kubeadm to finish", async || {
        let node = system.get(NODE, machine).await;
        node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"].is_string()
            && is_ready(&system.get(pod, &format!("etcd-{machine}")).await)
    })
    .await;
}

/// Waits until the status gives the Machine's member this problem, and the controller waits for it.
async fn await_problem(fixture: &Fixture<'_>, machine: &str, problem: &str) {
    let generation = fixture.touch().await;
    let is_reported = |control_plane: &Value| {
        let status = &control_plane["status"];
        let reason = text(&condition(control_plane, "Ready")["reason"]);
        let is_it = |member: &Value| {
            member["machine"] == machine && text(&member["problem"]).contains(problem)
        };
        status["observedGeneration"] == generation
            && ["MemberJoining", "JoinFailed"].contains(&reason)
            && items(&status["members"]).iter().any(is_it)
    };
    let space = &fixture.space;
    space
        .await_object(CONTROL_PLANE, NAME, problem, is_reported)
        .await;
}

/// Deletes the Machine, and waits for the next join.
async fn give_up(fixture: &Fixture<'_>, machine: &str, voters: &BTreeSet<String>) {
    assert!(fixture.machines().await.is_superset(voters));
    let next = fixture.hosts.count("join") + 1;
    fixture.space.delete(MACHINE, machine).await.ok();
    fixture.await_runs("join", next).await;
    assert_eq!(fixture.hosts.members().await.len(), voters.len());
    assert_eq!(fixture.voters().await, *voters);
}
