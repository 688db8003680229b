//! Tests the noticeboard, mostly on a real API server.
#![allow(clippy::unwrap_used)]

use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{Api, Client, CustomResourceExt, api::Patch};
use noticeboard::{v1, v2};
use serde_json::{Value, json};
use slipway_framework::{
    LocalCluster,
    apply::{Applier, Options, manifest},
    core::testing::check_conversion,
    prelude::*,
    testenv::{ControlPlane, Process, free_port, wait_until},
    tokio,
};
use std::{
    io::{Write, read_to_string},
    net::TcpStream,
    process::Command,
};

/// Converts random objects to the other version and back. It needs no API server.
#[test]
fn conversion_loses_nothing() {
    let seed = 1;
    let cases = 200;
    check_conversion(&noticeboard::kind(), seed, cases).unwrap();
}

#[tokio::test]
async fn a_notice_is_checked_defaulted_converted_and_published() {
    // This starts a control plane, installs the operator, and runs its manager.
    let cluster = LocalCluster::start(noticeboard::operator()).await.unwrap();
    let client = cluster.client();
    let notices = Api::<v2::Notice>::default_namespaced(client.clone());
    let config_maps = Api::<ConfigMap>::default_namespaced(client.clone());

    // A refusal names the field as a v1 client knows it.
    let result = create_at_v1(&client, "empty", "").await;
    let refusal = result.unwrap_err().to_string();
    let expected = "spec.message.subject: Required value";
    assert!(refusal.contains(expected), "{refusal}");

    // A v1 Notice is defaulted, can be read at v2, and is published.
    create_at_v1(&client, "reboot", "Reboot").await.unwrap();
    let spec = notices.get("reboot").await.unwrap().spec;
    let expected = json!({"title": "Reboot", "text": "At noon.", "severity": "Info"});
    assert_eq!(json!(spec), expected);
    await_motd(&client, Some("Info: Reboot\n\nAt noon.\n")).await;

    // The ConfigMap follows a change to the Notice.
    let patch = Patch::Merge(json!({"spec": {"severity": "Warning"}}));
    notices
        .patch("reboot", &Default::default(), &patch)
        .await
        .unwrap();
    await_motd(&client, Some("Warning: Reboot\n\nAt noon.\n")).await;

    // It comes back if it is deleted, and goes when the Notice does.
    config_maps
        .delete("reboot", &Default::default())
        .await
        .unwrap();
    await_motd(&client, Some("Warning: Reboot\n\nAt noon.\n")).await;
    notices.delete("reboot", &Default::default()).await.unwrap();
    await_motd(&client, None).await;

    // Somebody else's ConfigMap is left alone.
    let foreign = serde_json::from_value(json!({"metadata": {"name": "taken"}})).unwrap();
    let foreign = config_maps
        .create(&Default::default(), &foreign)
        .await
        .unwrap();
    create_at_v1(&client, "taken", "Mine").await.unwrap();
    let shows_clash = async || {
        let status = json!(notices.get("taken").await.unwrap().status);
        status["conditions"][0]["reason"] == "NameTaken"
    };
    wait_until("the clash to show", shows_clash).await.unwrap();
    assert_eq!(config_maps.get("taken").await.unwrap(), foreign);
}

#[test]
fn its_manifests_fit_each_release() {
    for (release, budget_version) in [("1.17", "policy/v1beta1"), ("1.34", "policy/v1")] {
        let args = format!("manifests --image=board:1 --kubernetes-version={release}");
        let yaml = noticeboard(&args).output().unwrap().stdout;

        let deployment = find_manifest(&yaml, "Deployment");
        let pod = &deployment["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["image"], "board:1");
        assert!(pod["priorityClassName"].is_null(), "{pod}");

        let budget = find_manifest(&yaml, "PodDisruptionBudget");
        assert_eq!(budget["apiVersion"], budget_version);
    }
}

#[tokio::test]
async fn its_binary_migrates_an_older_crd_and_then_leads_with_metrics() {
    let plane = ControlPlane::start().await.unwrap();
    let client = plane.client().unwrap();
    install_older_crd_with_a_notice(&client).await;

    // The migration writes its backup into the current folder.
    let folder = tempfile::tempdir().unwrap();
    let command = |args: &str| {
        let mut command = noticeboard(args);
        command.env("KUBECONFIG", plane.kubeconfig());
        command.current_dir(folder.path());
        command
    };
    let webhook_port = free_port().unwrap();
    let metrics_port = free_port().unwrap();
    let url_flag = format!("--webhook-url=https://127.0.0.1:{webhook_port}");

    // A plain install refuses to replace the older CRD.
    let install = command(&format!("install {url_flag}"));
    assert_exits(install, 1, "See `noticeboard migrate plan`");

    // A migration installs the operator, which then publishes the Notice that was there before.
    let manager = command(&format!(
        "manager --leader-elect --health-probe-bind-address=0 \
         --webhook-bind-address=127.0.0.1:{webhook_port} \
         --metrics-bind-address=127.0.0.1:{metrics_port}"
    ));
    let _manager = Process::spawn(manager, &folder.path().join("log")).unwrap();
    let migrate = command(&format!("migrate run --yes {url_flag}"));
    assert_exits(migrate, 0, "Notice");
    await_motd(&client, Some("Info: Reboot\n\nAt noon.\n")).await;

    // The manager holds the Lease, and counts its reconciles.
    let leases = Api::<Lease>::namespaced(client.clone(), "noticeboard-system");
    let lease = leases.get("noticeboard-controller-manager").await.unwrap();
    assert!(lease.spec.unwrap().holder_identity.is_some());
    let counter = r#"controller_runtime_reconcile_total{controller="notice",result="success"}"#;
    let has_counted = async || scrape(metrics_port).contains(counter);
    wait_until("a counted reconcile", has_counted)
        .await
        .unwrap();

    // An uninstall refuses until the last Notice is gone.
    let refusal = "notices exist, such as default/reboot";
    assert_exits(command("uninstall"), 1, refusal);
    let notices = Api::<v2::Notice>::default_namespaced(client);
    notices.delete("reboot", &Default::default()).await.unwrap();
    assert_exits(command("uninstall"), 0, "Uninstalled");
}

/// Sets up a cluster as an earlier operator, which knew only v1, would have left it.
async fn install_older_crd_with_a_notice(client: &Client) {
    let options = Options::new("predecessor");
    let applier = Applier::connect(client.clone(), options).await.unwrap();
    for outcome in applier.apply(&[json!(v1::Notice::crd())]).await {
        outcome.unwrap();
    }
    let is_created = async || create_at_v1(client, "reboot", "Reboot").await.is_ok();
    wait_until("the older CRD", is_created).await.unwrap();
}

async fn create_at_v1(client: &Client, name: &str, subject: &str) -> kube::Result<v1::Notice> {
    let message = Some(v1::Message {
        subject: Some(subject.to_owned()),
        body: Some("At noon.".to_owned()),
    });
    let notice = v1::Notice::new(name, v1::NoticeSpec { message });
    let notices = Api::default_namespaced(client.clone());
    notices.create(&Default::default(), &notice).await
}

/// Waits until the ConfigMap `reboot` has this text or, for `None`, is gone.
async fn await_motd(client: &Client, expected: Option<&str>) {
    let is_expected = async || read_motd(client).await.as_deref() == expected;
    wait_until("the ConfigMap", is_expected).await.unwrap();
}

async fn read_motd(client: &Client) -> Option<String> {
    let config_maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let config_map = config_maps.get_opt("reboot").await.unwrap()?;
    config_map.data?.remove("motd")
}

fn noticeboard(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_noticeboard"));
    command.args(args.split(' '));
    command
}

/// Runs the command, and checks its exit code and that it printed `text`.
#[track_caller]
fn assert_exits(mut command: Command, code: i32, text: &str) {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    assert!(printed.contains(text), "{printed}");
}

fn find_manifest(yaml: &[u8], kind: &str) -> Value {
    let manifests = manifest::parse("stdout", yaml).manifests;
    let mut objects = manifests.into_iter().map(|manifest| manifest.object);
    objects.find(|object| object["kind"] == kind).unwrap()
}

fn scrape(port: u16) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    read_to_string(stream).unwrap()
}
