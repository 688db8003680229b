//! An upgrade by replacement, in which new members fail in several ways.

use super::{
    failed_joins,
    fixture::{Fixture, NAME, NEW, OLD},
    hosts::{DAEMON_SET, Member},
    writer::Writer,
};
use crate::harness::*;
use std::collections::BTreeSet;

#[tokio::test]
async fn a_cluster_is_upgraded_through_failed_joins_over_ssh() {
    let site = Site::bare().await;
    let mut fixture = Fixture::start(&site, 5).await;
    let provider = fixture.add_ssh_hosts().await;
    fixture.bind_role().await;
    fixture.create(&provider).await;
    fixture.await_ready(3, OLD).await;

    upgrade_through_failed_joins(&mut fixture, &provider).await;
    the_worker_is_deleted_before_the_members(&fixture).await;
}

async fn upgrade_through_failed_joins(fixture: &mut Fixture<'_>, provider: &Value) {
    let old_members = fixture.voters().await;
    let old_images = addon_images(fixture).await;
    let writer = Writer::start(fixture).await;
    skipping_a_minor_version_is_refused(fixture).await;

    fixture.hosts.hold("join");
    fixture.change(json!({"version": NEW})).await.ok();
    fixture.await_runs("join", 3).await;
    create_pool(fixture, provider).await;
    // The old version still runs, so this would skip one too.
    skipping_a_minor_version_is_refused(fixture).await;

    failed_joins::a_learner_that_never_starts_goes_with_its_machine(fixture).await;
    failed_joins::a_learner_that_looks_ready_costs_no_voter(fixture).await;
    failed_joins::a_voter_that_is_behind_costs_no_other(fixture).await;
    failed_joins::a_learner_without_a_name_is_no_stray(fixture).await;

    // Each removal cuts off those who talk to that member, and the manager is killed as well.
    for left in [2, 1] {
        await_old_members(fixture, &old_members, left).await;
        fixture.kill_and_restart_manager().await;
        fixture.await_decision("MemberJoining").await;
        assert_eq!(addon_images(fixture).await, old_images);
        assert_pool_waits(fixture).await;
        let_one_member_join(fixture).await;
    }
    fixture.hosts.release("join");

    let members = fixture.await_ready(3, NEW).await;
    assert!(members.is_disjoint(&old_members));
    assert_addons_are_kubeadms(fixture, NEW).await;
    assert_ne!(addon_images(fixture).await[1], old_images[1]);
    fixture.space.await_ready(DEPLOYMENT, "workers").await;
    writer.assert_nothing_is_lost(fixture).await;
    fixture.assert_safe_resets(3);
    assert_eq!(fixture.hosts.count("init"), 1);
}

async fn skipping_a_minor_version_is_refused(fixture: &Fixture<'_>) {
    let refusal = fixture.change(json!({"version": "1.35.0"})).await;
    let message = text(&refusal.body["message"]);
    assert!(message.contains("would skip a minor version"), "{message}");
}

async fn create_pool(fixture: &Fixture<'_>, provider: &Value) {
    let machine = json!({"version": NEW, "provider": provider});
    let labels = json!({"metadata": {"labels": {"cluster.k8s.io/cluster-name": NAME}}});
    let workers = merged(pool(DEPLOYMENT, "workers", 1, machine), labels);
    fixture.space.create(DEPLOYMENT, &workers).await.ok();
    assert_pool_waits(fixture).await;
}

async fn assert_pool_waits(fixture: &Fixture<'_>) {
    let is_waiting = |pool: &Value| pool["status"].to_string().contains("VersionSkew");
    let space = &fixture.space;
    space
        .await_object(DEPLOYMENT, "workers", "VersionSkew", is_waiting)
        .await;
    for host in fixture.hosts.all() {
        assert!(!host.node_name().unwrap_or_default().starts_with("workers"));
    }
}

async fn await_old_members(fixture: &Fixture<'_>, old: &BTreeSet<String>, count: usize) {
    let is_reached = |members: &[Member]| {
        let left = members.iter().filter(|member| old.contains(&member.name));
        left.count() <= count
    };
    let members = fixture.await_members("a removal", is_reached).await;
    assert_eq!(members.len(), 3, "{members:?}");
}

async fn let_one_member_join(fixture: &Fixture<'_>) {
    fixture.hosts.release("join");
    let is_added = |members: &[Member]| members.len() > 3;
    fixture.await_members("a new member", is_added).await;
    fixture.hosts.hold("join");
}

/// The images of kube-proxy and of CoreDNS.
pub async fn addon_images(fixture: &Fixture<'_>) -> [Value; 2] {
    let system = fixture.hosts.workload("kube-system");
    let proxy = system.get(DAEMON_SET, "kube-proxy").await;
    let dns = system.get(APPS_DEPLOYMENT, "coredns").await;
    [proxy, dns].map(|mut addon| addon["spec"]["template"]["spec"]["containers"][0]["image"].take())
}

pub async fn assert_addons_are_kubeadms(fixture: &Fixture<'_>, version: &str) {
    let images = fixture.hosts.images(version).await;
    let expected = ["kube-proxy", "coredns"].map(|name| json!(images[name]));
    assert_eq!(addon_images(fixture).await, expected);
}

async fn the_worker_is_deleted_before_the_members(fixture: &Fixture<'_>) {
    let space = &fixture.space;
    let look = async || space.list(MACHINE).await.len();
    until("the old members to go", look, |count| *count == 4).await;
    let before = fixture.hosts.calls().len();
    space.delete(CLUSTER, NAME).await.ok();
    space.await_gone(CLUSTER, NAME).await;

    let resets = fixture.hosts.calls().split_off(before);
    assert!(resets.iter().all(|call| call.command == "reset"));
    assert_eq!(resets.len(), 4, "{resets:?}");
    assert!(!resets[0].was_member && resets[0].voters == 3, "{resets:?}");
    assert!(!fixture.hosts.has_cluster());
    let secrets = names(&space.list(SECRET).await);
    assert!(!secrets.iter().any(|name| name.starts_with(NAME)));
}
