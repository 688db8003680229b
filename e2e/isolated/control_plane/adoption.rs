//! A cluster that kubeadm made is adopted, and then upgraded on the servers that it has.

use super::{
    by_hand,
    fixture::{Fixture, NEW, OLD},
    hosts::{HOST, Host},
    keys::KEYS,
    upgrade::{addon_images, assert_addons_are_kubeadms},
    writer::Writer,
};
use crate::harness::*;
use std::{
    fs::{self, File},
    sync::Arc,
    time::{Duration, SystemTime},
};

const BETWEEN: &str = "1.34.1";

#[tokio::test]
async fn a_cluster_is_adopted_and_upgraded_in_place() {
    let site = Site::bare().await;
    let mut fixture = Fixture::start(&site, 3).await;
    build_by_hand(&fixture).await;

    adoption_rebuilds_nothing(&fixture).await;
    let writer = Writer::start(&fixture).await;
    tokio::spawn(skip_settling(fixture.hosts.all()));
    three_members_are_upgraded_one_at_a_time(&mut fixture).await;
    a_single_member_is_upgraded(&fixture).await;
    writer.assert_nothing_is_lost(&fixture).await;
    fixture.assert_safe_resets(1);
    assert_eq!(fixture.hosts.count("join"), 2);
}

async fn build_by_hand(fixture: &Fixture<'_>) {
    let hosts = fixture.hosts.all();
    for host in &hosts {
        host.install(OLD);
    }
    let first = &hosts[0];
    by_hand::init(&fixture.hosts, first).await;
    for host in &hosts[1..] {
        by_hand::join(&fixture.hosts, first, host).await.ok();
    }

    let read = |name| fs::read_to_string(first.pki(name)).unwrap();
    for (suffix, public, private) in KEYS {
        let data = json!({"tls.crt": read(public), "tls.key": read(private)});
        fixture.store(suffix, data).await;
    }
    let kubeconfig = json!({"value": first.read("etc/kubernetes/admin.conf")});
    fixture.store("kubeconfig", kubeconfig).await;
}

async fn adoption_rebuilds_nothing(fixture: &Fixture<'_>) {
    let hosts = &fixture.hosts;
    let pids = || Vec::from_iter(hosts.all().iter().map(|host| host.etcd_pid()));
    let before = (hosts.calls().len(), pids(), hosts.members().await);
    fixture.bind_role().await;
    fixture.create(&fixture.add_ssh_hosts().await).await;

    fixture.await_ready(3, OLD).await;
    assert_eq!((hosts.calls().len(), pids(), hosts.members().await), before);
    // Each Node is named after its host.
    for host in fixture.space.list(HOST).await {
        let machine = text(&host["spec"]["claimedBy"]);
        let machine = fixture.space.await_ready(MACHINE, machine).await;
        assert_eq!(machine["status"]["nodeRef"]["name"], name(&host));
    }
}

async fn three_members_are_upgraded_one_at_a_time(fixture: &mut Fixture<'_>) {
    let machines = fixture.machines().await;
    let old_images = addon_images(fixture).await;
    fixture.hosts.hold("upgrade");
    fixture.change(json!({"version": BETWEEN})).await.ok();
    fixture.await_runs("upgrade", 1).await;
    fixture.kill_and_restart_manager().await;
    fixture.await_decision("ChangingInPlace").await;

    let first = fixture.hosts.calls().pop().unwrap().host;
    assert_eq!(fixture.hosts.count("upgrade"), 1);
    assert_eq!(cordoned_nodes(fixture).await, [first.as_str()]);
    for host in fixture.hosts.all() {
        let version = if host.name == first { BETWEEN } else { OLD };
        assert_eq!(host.installed_version(), version);
    }
    assert_eq!(addon_images(fixture).await, old_images);

    fixture.hosts.release("upgrade");
    fixture.await_ready(3, BETWEEN).await;
    assert_eq!(fixture.hosts.count("upgrade"), 3);
    assert_eq!(fixture.machines().await, machines);
    assert_is_upgraded(fixture, BETWEEN).await;
}

async fn a_single_member_is_upgraded(fixture: &Fixture<'_>) {
    fixture.change(json!({"replicas": 1})).await.ok();
    let members = fixture.await_ready(1, BETWEEN).await;
    // With a free Host, the member would be replaced instead.
    let space = &fixture.space;
    for host in fixture.hosts.all() {
        if !members.contains(&host.name) {
            let is_free = |host: &Value| text(&host["spec"]["claimedBy"]).is_empty();
            space.await_object(HOST, &host.name, "free", is_free).await;
            space.delete(HOST, &host.name).await.ok();
            space.await_gone(HOST, &host.name).await;
        }
    }

    fixture.change(json!({"version": NEW})).await.ok();
    assert_eq!(fixture.await_ready(1, NEW).await, members);
    assert_eq!(fixture.hosts.count("upgrade"), 4);
    assert_is_upgraded(fixture, NEW).await;
}

async fn assert_is_upgraded(fixture: &Fixture<'_>, version: &str) {
    let expected = format!("v{version}");
    let is_new = |node: &Value| node["status"]["nodeInfo"]["kubeletVersion"] == expected;
    let nodes = async || fixture.hosts.workload("").list(NODE).await;
    until("the kubelets", nodes, |nodes| nodes.iter().all(is_new)).await;
    assert_eq!(cordoned_nodes(fixture).await, [] as [String; 0]);
    assert_addons_are_kubeadms(fixture, version).await;
}

async fn cordoned_nodes(fixture: &Fixture<'_>) -> Vec<String> {
    let mut nodes = fixture.hosts.workload("").list(NODE).await;
    nodes.retain(|node| node["spec"]["unschedulable"] == true);
    names(&nodes)
}

/// After an upgrade, the manager gives a real kubelet time to restart its containers. This makes
/// each upgrade look as if it had ended a minute ago.
async fn skip_settling(hosts: Vec<Arc<Host>>) {
    loop {
        for host in &hosts {
            if let Ok(exit) = File::open(host.file("var/lib/slipway/change.exit")) {
                let earlier = SystemTime::now() - Duration::from_secs(60);
                exit.set_modified(earlier).unwrap();
            }
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
