//! The SSH provider, against servers whose kubeadm is a stand-in. `hack/lab` has the real one.

mod apt;
mod openssh;
pub mod sshd;

use crate::harness::*;
use slipway_provider::{Conformance, Providers, Simulated};
use slipway_provider_ssh::Ssh;
use sshd::{Server, key};
use std::fs;

const HOST: Kind = Kind {
    name: "Host",
    ..CLUSTER
};
const PROVIDERS: &str = "--providers=simulated,ssh";

/// Adds what kubeadm leaves in a cluster, and a manager that may run the SSH provider.
async fn prepare<'a>(site: &'a Site, manager_args: &[&str]) -> (Space<'a>, Manager) {
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    run(site.slipway(&["install", &url, PROVIDERS])).await.ok();
    let manager = site.manager(manager_args).await;
    let space = site.space().await;
    site.await_webhooks().await;
    let ca = k8s_openapi::ByteString(self_signed_tls().1.into());
    let kubeconfig = json!({"clusters": [{
        "name": "",
        "cluster": {"server": "https://api.example:6443", "certificate-authority-data": ca},
    }]});
    let info = json!({
        "metadata": {"name": "cluster-info"},
        "data": {"kubeconfig": kubeconfig.to_string()},
    });
    site.space_named("kube-public")
        .create(CONFIG_MAP, &info)
        .await
        .ok();
    // Give the key CRLF line endings, as a Windows editor would.
    let private = key(1)
        .to_openssh(russh::keys::ssh_key::LineEnding::CRLF)
        .unwrap();
    space
        .create(
            SECRET,
            &json!({
                "metadata": {"name": "key"},
                "stringData": {"ssh-privatekey": private.as_str()},
            }),
        )
        .await
        .ok();
    (space, manager)
}

async fn add_host(space: &Space<'_>, name: &str, pool: &str, more: Value) -> Server {
    let server = Server::start(space, &key(1)).await;
    let spec = json!({
        "address": "127.0.0.1",
        "port": server.port,
        "keySecret": {"name": "key"},
        "hostKey": format!("[127.0.0.1] {} root@a", server.host_key),
    });
    let host = merged(
        object(HOST, name, merged(spec, more)),
        json!({"metadata": {"labels": {"pool": pool}}}),
    );
    space.create(HOST, &host).await.ok();
    server
}

fn on_hosts(pool: &str) -> Value {
    json!({
        "version": kubelet(3),
        "provider": {
            "config": {"kind": "SshMachine", "hostSelector": {"matchLabels": {"pool": pool}}},
        },
    })
}

async fn await_message(space: &Space<'_>, machine: &str, words: &str) {
    space
        .await_object(MACHINE, machine, words, |machine| {
            machine["status"]["conditions"].to_string().contains(words)
        })
        .await;
}

#[tokio::test]
async fn both_providers_pass_the_conformance_suite() {
    let site = Site::bare().await;
    let (space, _manager) = prepare(&site, &["--controllers=none"]).await;
    let suite = |kind: &str| {
        let config = serde_json::from_str(&json!({"kind": kind}).to_string()).unwrap();
        Conformance::new(space.client.clone(), &space.name, config)
    };
    suite("SimulatedMachine")
        .run(|| Simulated::add_to(Providers::default()))
        .await
        .unwrap();
    let _servers = (
        add_host(&space, "a", "a", json!({})).await,
        add_host(&space, "b", "a", json!({"user": "admin"})).await,
    );
    suite("SshMachine")
        .run(|| Ssh::add_to(Providers::default()))
        .await
        .unwrap();
    let unclaimed = suite("CloudMachine")
        .run(Providers::default)
        .await
        .unwrap_err();
    assert_eq!(unclaimed.rule, "a provider claims the configuration");
}

#[tokio::test]
async fn machines_share_out_hosts_and_survive_restarts_in_every_step() {
    let site = Site::bare().await;
    let (space, mut manager) = prepare(&site, &[PROVIDERS]).await;
    let script = "while [ -e hold-prepare ]; do sleep 0.1; done\r\necho \"$KUBERNETES_VERSION\" | \
                  tee -a prepared > version\r\n";
    let servers = [
        add_host(&space, "a", "a", json!({"prepareScript": script})).await,
        add_host(
            &space,
            "b",
            "a",
            json!({"prepareScript": script, "user": "admin"}),
        )
        .await,
    ];
    for (server, file) in servers.iter().flat_map(|server| {
        [
            (server, "hold-prepare"),
            (server, "hold-join"),
            (server, "version"),
        ]
    }) {
        fs::write(server.file(file), "1.30.0").unwrap();
    }
    let node = json!({
        "labels": {"rack": "r1", "node-role.kubernetes.io/worker": ""},
        "taints": [{"key": "gpu", "effect": "NoSchedule"}],
    });
    space
        .create(
            SET,
            &pool(SET, "w", 3, merged(on_hosts("a"), json!({"node": node}))),
        )
        .await
        .ok();
    let count = async |words: &str| {
        space
            .list(MACHINE)
            .await
            .iter()
            .filter(|machine| machine["status"].to_string().contains(words))
            .count()
    };
    let mut logs = String::new();
    for (words, file) in [
        ("waiting for the prepare script", "hold-prepare"),
        ("waiting for kubeadm join", "hold-join"),
    ] {
        until(
            words,
            async || (count(words).await, count("no free Host matches").await),
            |counts| *counts == (2, 1),
        )
        .await;
        logs += &manager.log();
        manager.stop("KILL").await;
        for server in &servers {
            fs::remove_file(server.file(file)).unwrap();
        }
        manager = space.site.manager(&[PROVIDERS]).await;
    }
    until(
        "two Nodes",
        async || {
            space
                .list(MACHINE)
                .await
                .iter()
                .filter(|machine| is_ready(machine))
                .count()
        },
        |ready| *ready == 2,
    )
    .await;
    let owner = async |host| text(&space.get(HOST, host).await["spec"]["claimedBy"]).to_owned();
    let first = owner("a").await;
    assert_ne!(first, owner("b").await);
    assert!(
        servers.iter().all(|server| server.read("calls") == "join\n"
            && server.read("prepared") == kubelet(3) + "\n")
    );

    let joined: Value = serde_json::from_str(&servers[0].read("joined.json")).unwrap();
    let discovery = &joined["discovery"]["bootstrapToken"];
    assert!(
        discovery["apiServerEndpoint"] == "api.example:6443"
            && text(&discovery["caCertHashes"][0]).len() == 71,
        "{joined}"
    );
    let (id, secret) = text(&discovery["token"]).split_once('.').unwrap();
    let token = space
        .site
        .space_named("kube-system")
        .get(SECRET, &format!("bootstrap-token-{id}"))
        .await;
    assert!(token["data"]["expiration"].is_string());
    let node = space
        .await_object(NODE, &first, "every label", |node| {
            node["metadata"]["labels"].as_object().unwrap().len() == 2
        })
        .await;
    assert_eq!(
        node["spec"]["providerID"],
        format!("ssh://{0}/a/{first}_{0}", space.name)
    );
    let visible = logs
        + &manager.log()
        + &json!([
            space.list(MACHINE).await,
            space
                .list(Kind {
                    name: "Event",
                    ..SECRET
                })
                .await
        ])
        .to_string();
    assert!(!visible.contains(secret) && !visible.contains("PRIVATE KEY"));
    let commands = servers[1].commands.lock().unwrap().clone();
    assert!(
        commands
            .iter()
            .all(|line| line.starts_with("sudo -n sh -c ")
                && !line.contains(&space.name)
                && !line.contains(&kubelet(3)))
    );

    let refusal = space.delete(HOST, "a").await;
    assert!(
        text(&refusal.body["message"]).contains(&format!("the Machine {first} has this Host")),
        "{refusal:?}"
    );
    assert_eq!(
        space
            .patch(HOST, "a", json!({"spec": {"claimedBy": null}}))
            .await
            .ok()["spec"]["claimedBy"],
        first
    );
    space.delete(MACHINE, &first).await.ok();
    space.await_gone(NODE, &first).await;
    until(
        "the next Machine to join",
        async || servers[0].read("calls"),
        |calls| calls == "join\nreset\njoin\n",
    )
    .await;
    assert!(![first, String::new()].contains(&owner("a").await));
}

#[tokio::test]
async fn a_pool_with_no_spare_is_upgraded_on_its_own_host() {
    let site = Site::bare().await;
    let (space, manager) = prepare(&site, &[PROVIDERS]).await;
    let server = add_host(
        &space,
        "a",
        "a",
        json!({"prepareScript": "echo $KUBERNETES_VERSION > version"}),
    )
    .await;
    let strategy =
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}});
    space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "w", 1, on_hosts("a")), strategy),
        )
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "w").await;

    let twin = merged(
        space.get(HOST, "a").await["spec"].take(),
        json!({"claimedBy": null}),
    );
    space
        .create(
            HOST,
            &merged(
                object(HOST, "twin", twin),
                json!({"metadata": {"labels": {"pool": "twin"}}}),
            ),
        )
        .await
        .ok();
    space
        .create(MACHINE, &object(MACHINE, "twin", on_hosts("twin")))
        .await
        .ok();
    await_message(&space, "twin", "another Machine").await;
    space.delete(MACHINE, "twin").await.ok();
    space.await_gone(MACHINE, "twin").await;

    fs::write(server.file("hold-reset"), "").unwrap();
    space
        .patch(
            DEPLOYMENT,
            "w",
            json!({"spec": {"template": {"spec": {"version": kubelet(4)}}}}),
        )
        .await
        .ok();
    until(
        "the reset",
        async || server.read("calls"),
        |calls| calls == "join\nreset\n",
    )
    .await;
    manager.stop("KILL").await;
    let _manager = site.manager(&[PROVIDERS]).await;
    fs::remove_file(server.file("hold-reset")).unwrap();
    let is_upgraded = |all: &Vec<Value>| match &all[..] {
        [machine] => machine["spec"]["version"] == kubelet(4) && is_ready(machine),
        _ => false,
    };
    until(
        "the upgrade",
        async || space.list(MACHINE).await,
        is_upgraded,
    )
    .await;
    assert_eq!(
        [server.read("calls"), server.read("version")],
        ["join\nreset\njoin\n", &(kubelet(4) + "\n")]
    );
}

#[tokio::test]
async fn each_trouble_with_a_server_is_named_and_has_a_way_out() {
    let site = Site::bare().await;
    let (space, manager) = prepare(&site, &[PROVIDERS]).await;
    let invalid = object(
        HOST,
        "a",
        json!({"address": "a:22", "port": 0, "hostKey": "-----BEGIN OPENSSH PRIVATE KEY-----"}),
    );
    let refusal = space.create(HOST, &invalid).await.body["message"].to_string();
    assert!(
        ["address", "port", "keySecret.name", "hostKey"]
            .iter()
            .all(|field| refusal.contains(&format!("spec.{field}")))
            && !refusal.contains("PRIVATE")
    );

    let impostor = add_host(
        &space,
        "impostor",
        "impostor",
        json!({"hostKey": key(2).public_key().to_openssh().unwrap()}),
    )
    .await;
    let [old, member, failing] = [
        add_host(&space, "old", "old", json!({})).await,
        add_host(&space, "member", "member", json!({})).await,
        add_host(&space, "failing", "failing", json!({})).await,
    ];
    let mut dying = add_host(&space, "dying", "dying", json!({})).await;
    let mut timed = add_host(&space, "timed", "timed", json!({})).await;
    for (server, file) in [
        (&old, "version"),
        (&member, "etc/kubernetes/manifests/etcd.yaml"),
        (&failing, "fail-join"),
    ] {
        fs::write(server.file(file), "1.33.0").unwrap();
    }
    for name in ["impostor", "old", "member", "failing", "dying", "timed"] {
        let timeout = json!({
            "provider": {"config": {"resetTimeoutSeconds": (name == "timed").then_some(0)}},
        });
        space
            .create(
                MACHINE,
                &object(MACHINE, name, merged(on_hosts(name), timeout)),
            )
            .await
            .ok();
    }
    await_message(&space, "impostor", "is not the pinned one").await;
    await_message(
        &space,
        "old",
        &format!(
            "its kubelet is 1.33.0, and the Machine's version is {}",
            kubelet(3)
        ),
    )
    .await;
    await_message(&space, "member", "is in a cluster already").await;
    await_message(&space, "failing", "kubeadm join ended with the code 9").await;
    assert!(impostor.commands.lock().unwrap().is_empty());
    let log: Value = serde_json::from_str(&failing.read("var/lib/slipway/join.log")).unwrap();
    assert!(
        !(space.get(MACHINE, "failing").await.to_string() + &manager.log())
            .contains(text(&log["discovery"]["bootstrapToken"]["token"]))
    );

    for (name, reason) in [("member", "Stranded"), ("old", "Free")] {
        space.delete(MACHINE, name).await.ok();
        space.await_gone(MACHINE, name).await;
        space.await_reason(HOST, name, "Ready", reason).await;
    }
    assert!(
        member.read("calls").is_empty() && old.read("calls").is_empty(),
        "a server that we never joined was reset"
    );

    for (name, server) in [("dying", &mut dying), ("timed", &mut timed)] {
        space.await_ready(MACHINE, name).await;
        server.unplug().await;
        space.delete(MACHINE, name).await.ok();
    }
    await_message(
        &space,
        "dying",
        "annotate the Machine cluster.k8s.io/skip-reset",
    )
    .await;
    space
        .patch(MACHINE, "dying", annotated("cluster.k8s.io/skip-reset", ""))
        .await
        .ok();
    for name in ["dying", "timed"] {
        space.await_gone(NODE, name).await;
        space.await_reason(HOST, name, "Ready", "Stranded").await;
    }
    space
        .create(MACHINE, &object(MACHINE, "timed", on_hosts("timed")))
        .await
        .ok();
    await_message(&space, "timed", "no free Host").await;
    space
        .patch(HOST, "dying", json!({"spec": {"claimedBy": ""}}))
        .await
        .ok();
    space.delete(HOST, "dying").await.ok();
}

#[tokio::test]
async fn a_restored_fleet_regains_its_nodes_and_hosts_and_no_server_is_touched() {
    let site = Site::bare().await;
    let (space, manager) = prepare(&site, &[PROVIDERS]).await;
    space
        .site
        .control_plane
        .start_controller_manager()
        .await
        .unwrap();
    let servers = [
        add_host(&space, "a", "a", json!({})).await,
        add_host(&space, "b", "a", json!({})).await,
    ];
    space
        .create(DEPLOYMENT, &pool(DEPLOYMENT, "metal", 2, on_hosts("a")))
        .await
        .ok();
    space
        .create(
            DEPLOYMENT,
            &pool(DEPLOYMENT, "virtual", 2, simulated(json!({}))),
        )
        .await
        .ok();
    for name in ["metal", "virtual"] {
        space.await_ready(DEPLOYMENT, name).await;
    }
    let kinds = [MACHINE, DEPLOYMENT, HOST, SET];
    let Backup(mut backup) = Backup::take(&space, &kinds).await;
    let identities = async |kind| {
        space
            .list(kind)
            .await
            .iter()
            .map(|object| json!([name(object), object["spec"]["providerID"],]))
            .collect::<Vec<_>>()
    };
    let machines = identities(MACHINE).await;
    let sets = identities(SET).await;
    let nodes = space.list(NODE).await;
    let visits = || {
        servers
            .each_ref()
            .map(|server| server.commands.lock().unwrap().len())
    };
    let visits_before = visits();

    manager.stop("TERM").await;
    space.lose(&kinds).await;
    let _manager = site.manager(&[PROVIDERS]).await;
    site.await_webhooks().await;
    let stale =
        json!({"clientConfig": {"caBundle": k8s_openapi::ByteString(self_signed_tls().1.into())}});
    space
        .patch(
            CRD,
            "machines.cluster.k8s.io",
            json!({"spec": {"conversion": {"webhook": stale}}}),
        )
        .await
        .ok();
    // A backup is not an atomic snapshot, and may have read a Host just before it was claimed.
    backup
        .iter_mut()
        .find(|(_, object)| name(object) == "a")
        .unwrap()
        .1["spec"]["claimedBy"]
        .take();
    fastrand::Rng::with_seed(7).shuffle(&mut backup);
    for (kind, object) in &backup {
        space.create(*kind, object).await.ok();
    }

    for name in ["metal", "virtual"] {
        space.await_ready(DEPLOYMENT, name).await;
    }
    space.site.await_webhooks().await;
    assert_eq!(
        (identities(MACHINE).await, identities(SET).await),
        (machines, sets)
    );
    assert!(
        space
            .list(MACHINE)
            .await
            .iter()
            .all(|machine| is_ready(machine) && machine["metadata"]["ownerReferences"].is_array())
    );
    let uids = |all: Vec<Value>| {
        all.into_iter()
            .map(|mut object| object["metadata"]["uid"].take())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (uids(space.list(NODE).await), visits()),
        (uids(nodes), visits_before)
    );
    space.await_reason(HOST, "a", "Ready", "Claimed").await;
}

#[tokio::test]
async fn a_deleted_namespace_resets_its_servers_though_their_key_goes_first() {
    let site = Site::bare().await;
    let (space, manager) = prepare(&site, &[PROVIDERS]).await;
    site.control_plane.start_controller_manager().await.unwrap();
    let server = add_host(&space, "a", "a", json!({})).await;
    let hook = "pre-terminate.delete.hook.machine.cluster.k8s.io/test";
    space
        .create(
            MACHINE,
            &merged(object(MACHINE, "a", on_hosts("a")), annotated(hook, "")),
        )
        .await
        .ok();
    space.await_ready(MACHINE, "a").await;
    // Restart the manager, so that the one which handles the deletion has never connected to the
    // server.
    manager.stop("TERM").await;
    let manager = site.manager(&[PROVIDERS]).await;
    manager.await_log("controllers started").await;
    site.await_webhooks().await;

    space.delete(NAMESPACE, &space.name).await.ok();
    space.await_gone(SECRET, "key").await;
    space
        .patch(MACHINE, "a", annotated(hook, Value::Null))
        .await
        .ok();
    space.await_gone(NAMESPACE, &space.name).await;
    assert_eq!(server.read("calls"), "join\nreset\n");
}

#[tokio::test]
async fn one_delete_removes_a_pool_and_then_its_hosts() {
    let site = Site::bare().await;
    let (space, _manager) = prepare(&site, &[PROVIDERS]).await;
    let server = add_host(&space, "a", "a", json!({})).await;
    let deployment = pool(DEPLOYMENT, "metal", 1, on_hosts("a"));
    space.create(DEPLOYMENT, &deployment).await.ok();
    space.await_ready(DEPLOYMENT, "metal").await;

    let input = format!("{}{deployment}", object(HOST, "a", json!({})));
    run_with_input(
        site.slipway(&["delete", "--namespace", &space.name, "-f", "-"]),
        &input,
    )
    .await
    .ok();
    assert!(space.list(HOST).await.is_empty());
    assert_eq!(server.read("calls"), "join\nreset\n");
}
