//! One cluster over SSH, from its creation to its deletion.

use super::{
    certificates,
    fixture::{Fixture, NAME, NEW, OLD, ready_message},
    hosts::HOST,
    keys, repair,
    writer::Writer,
};
use crate::harness::*;

#[tokio::test]
async fn a_cluster_is_built_renewed_repaired_shrunk_and_deleted_over_ssh() {
    let site = Site::bare().await;
    let mut fixture = Fixture::start(&site, 4).await;
    let own_ca = keys::bring_own_ca(&fixture).await;
    fixture.create(&fixture.add_ssh_hosts().await).await;

    without_the_role_it_says_what_to_bind(&fixture).await;
    three_members_come_up_in_spite_of_kills(&mut fixture).await;
    assert_eq!(fixture.secret("ca", "tls.crt").await, own_ca);
    keys::assert_members_have_the_keys(&fixture).await;
    keys::a_lost_key_is_an_error_and_is_not_made_again(&fixture).await;
    certificates::the_kubeconfig_works_and_is_renewed(&fixture).await;

    let writer = Writer::start(&fixture).await;
    certificates::a_members_certificates_are_renewed(&fixture).await;
    a_dead_members_host_is_reset_once_it_is_back(&fixture).await;
    it_shrinks_only_once_it_has_a_quorum(&fixture).await;
    the_only_members_machine_waits_for_a_successor(&fixture).await;
    a_single_member_is_upgraded_by_replacement(&fixture).await;
    writer.assert_nothing_is_lost(&fixture).await;
    fixture.assert_safe_resets(1);

    let events = Kind {
        name: "Event",
        ..SECRET
    };
    let visible = json!([fixture.get().await, fixture.space.list(events).await]);
    keys::assert_has_no_key(&fixture, &(fixture.logs() + &visible.to_string())).await;
    deleting_the_cluster_leaves_only_what_the_user_made(&fixture).await;
}

async fn without_the_role_it_says_what_to_bind(fixture: &Fixture<'_>) {
    let stopped = fixture.await_decision("SecretsForbidden").await;
    let message = ready_message(&stopped);
    let advice = "bind the ClusterRole slipway-control-planes";
    assert!(message.contains(advice), "{message}");
    assert!(fixture.machines().await.is_empty());
}

async fn three_members_come_up_in_spite_of_kills(fixture: &mut Fixture<'_>) {
    fixture.hosts.hold("init");
    fixture.hosts.hold("join");
    fixture.bind_role().await;
    fixture.await_decision("MemberJoining").await;
    fixture.kill_and_restart_manager().await;

    for command in ["init", "join"] {
        fixture.await_runs(command, 1).await;
        let machines = fixture.machines().await;
        fixture.kill_and_restart_manager().await;
        fixture.await_decision("MemberJoining").await;
        assert_eq!(fixture.machines().await, machines);
        assert_eq!(fixture.hosts.count(command), 1);
        fixture.hosts.release(command);
    }

    let members = fixture.await_ready(3, OLD).await;
    assert_eq!(members, fixture.machines().await);
    // Each join began once the one before it had a vote.
    let calls = fixture.hosts.calls();
    let calls = Vec::from_iter(calls.iter().map(|call| (&*call.command, call.voters)));
    assert_eq!(calls, [("init", 0), ("join", 1), ("join", 2)]);

    for node in fixture.hosts.workload("").list(NODE).await {
        let taint = &node["spec"]["taints"][0]["key"];
        assert_eq!(taint, "node-role.kubernetes.io/control-plane");
    }
}

async fn a_dead_members_host_is_reset_once_it_is_back(fixture: &Fixture<'_>) {
    let dead = repair::a_dead_member_is_replaced(fixture).await;
    let host = fixture.hosts.of_node(&dead);
    host.power_on();
    fixture.space.await_gone(MACHINE, &dead).await;
    assert!(!host.pki("ca.key").exists());
}

async fn it_shrinks_only_once_it_has_a_quorum(fixture: &Fixture<'_>) {
    let members = fixture.voters().await;
    let lost = members.iter().skip(1);
    let lost = Vec::from_iter(lost.map(|node| fixture.hosts.of_node(node)));
    let calls = fixture.hosts.calls().len();
    for host in &lost {
        host.power_off();
    }
    fixture.await_decision("NoQuorum").await;

    let eager = json!({"replicas": 1, "repairAfterSeconds": 1});
    fixture.change(eager).await.ok();
    let deleted = members.last().unwrap();
    fixture.space.delete(MACHINE, deleted).await.ok();
    let hook = "WaitingForPreDrainHook";
    let is_held = |machine: &Value| condition(machine, "Deleting")["reason"] == hook;
    let space = &fixture.space;
    space.await_object(MACHINE, deleted, hook, is_held).await;
    let stopped = fixture.await_decision("NoQuorum").await;
    assert_eq!(condition(&stopped, "Available")["status"], "False");
    assert_eq!(fixture.voters().await, members);
    assert_eq!(fixture.machines().await.len(), 2);
    assert_eq!(fixture.hosts.calls().len(), calls);

    let patient = json!({"repairAfterSeconds": null});
    fixture.change(patient).await.ok();
    for host in &lost {
        host.power_on();
    }
    let left = fixture.await_ready(1, OLD).await;
    assert!(left.is_subset(&members) && !left.contains(deleted));
}

async fn the_only_members_machine_waits_for_a_successor(fixture: &Fixture<'_>) {
    let before = fixture.voters().await;
    let only = before.first().unwrap();
    let joins = fixture.hosts.count("join");
    fixture.hosts.hold("join");
    fixture.space.delete(MACHINE, only).await.ok();
    fixture.await_runs("join", joins + 1).await;
    fixture.await_decision("MemberJoining").await;
    assert_eq!(fixture.voters().await, before);
    let node = fixture.hosts.workload("").get(NODE, only).await;
    assert_eq!(node["spec"]["unschedulable"], Value::Null);

    fixture.hosts.release("join");
    assert_ne!(fixture.await_ready(1, OLD).await, before);
}

async fn a_single_member_is_upgraded_by_replacement(fixture: &Fixture<'_>) {
    let before = fixture.voters().await;
    fixture.change(json!({"version": NEW})).await.ok();
    assert_ne!(fixture.await_ready(1, NEW).await, before);
    fixture
        .space
        .await_gone(MACHINE, before.first().unwrap())
        .await;
    assert_eq!(fixture.hosts.count("upgrade"), 0);
}

async fn deleting_the_cluster_leaves_only_what_the_user_made(fixture: &Fixture<'_>) {
    let space = &fixture.space;
    space.delete(CLUSTER, NAME).await.ok();
    space.await_gone(CLUSTER, NAME).await;

    assert_eq!(space.get(CONTROL_PLANE, NAME).await, Value::Null);
    assert_eq!(space.list(MACHINE).await, [] as [Value; 0]);
    assert_eq!(names(&space.list(SECRET).await), ["prod-ca", "ssh-key"]);
    for host in space.list(HOST).await {
        assert_eq!(text(&host["spec"]["claimedBy"]), "");
    }
    for host in fixture.hosts.all() {
        assert!(host.etcd_pid().is_none() && !host.pki("ca.key").exists());
    }
    assert_eq!(fixture.hosts.count("init"), 1);
}
