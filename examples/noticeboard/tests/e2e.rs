//! The noticeboard on a real API server.
#![allow(clippy::unwrap_used)]

use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{Api, CustomResourceExt, api::Patch};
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

fn noticeboard(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_noticeboard"));
    command.args(args.split(' '));
    command
}

async fn create_at_v1(
    client: &kube::Client,
    name: &str,
    subject: &str,
) -> kube::Result<v1::Notice> {
    let message = Some(v1::Message {
        subject: Some(subject.to_owned()),
        body: Some("At noon.".to_owned()),
    });
    let notice = v1::Notice::new(name, v1::NoticeSpec { message });
    Api::default_namespaced(client.clone())
        .create(&Default::default(), &notice)
        .await
}

async fn await_motd(client: &kube::Client, expected: Option<&str>) {
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let motd = async || maps.get_opt("reboot").await.unwrap()?.data?.remove("motd");
    wait_until("the ConfigMap", async || {
        motd().await.as_deref() == expected
    })
    .await
    .unwrap();
}

#[test]
fn conversion_loses_nothing() {
    check_conversion(&noticeboard::kind(), 1, 200).unwrap();
}

#[tokio::test]
async fn a_notice_is_checked_defaulted_converted_and_published() {
    let local = LocalCluster::start(noticeboard::operator()).await.unwrap();
    let client = local.client();
    let refusal = create_at_v1(&client, "empty", "")
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("spec.message.subject: Required value"),
        "{refusal}"
    );

    create_at_v1(&client, "reboot", "Reboot").await.unwrap();
    let notices = Api::<v2::Notice>::default_namespaced(client.clone());
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let spec = notices.get("reboot").await.unwrap().spec;
    assert_eq!(
        json!(spec),
        json!({"title": "Reboot", "text": "At noon.", "severity": "Info"})
    );
    await_motd(&client, Some("Info: Reboot\n\nAt noon.\n")).await;

    notices
        .patch(
            "reboot",
            &Default::default(),
            &Patch::Merge(json!({"spec": {"severity": "Warning"}})),
        )
        .await
        .unwrap();
    await_motd(&client, Some("Warning: Reboot\n\nAt noon.\n")).await;
    maps.delete("reboot", &Default::default()).await.unwrap();
    await_motd(&client, Some("Warning: Reboot\n\nAt noon.\n")).await;
    notices.delete("reboot", &Default::default()).await.unwrap();
    await_motd(&client, None).await;

    let other = serde_json::from_value(json!({"metadata": {"name": "taken"}})).unwrap();
    let other = maps.create(&Default::default(), &other).await.unwrap();
    create_at_v1(&client, "taken", "Mine").await.unwrap();
    let reason = async || {
        json!(notices.get("taken").await.unwrap().status)["conditions"][0]["reason"].clone()
    };
    wait_until("the clash to show", async || reason().await == "NameTaken")
        .await
        .unwrap();
    assert_eq!(maps.get("taken").await.unwrap(), other);
}

#[test]
fn its_manifests_fit_each_release() {
    let budget_version = |release: &str| {
        let yaml = noticeboard(&format!(
            "manifests --image=board:1 --kubernetes-version={release}"
        ))
        .output()
        .unwrap()
        .stdout;
        let objects = Vec::from_iter(
            manifest::parse("stdout", &yaml)
                .manifests
                .into_iter()
                .map(|it| it.object),
        );
        let of_kind = |kind: &str| {
            objects
                .iter()
                .find(|it| it["kind"] == kind)
                .unwrap()
                .clone()
        };
        let pod = of_kind("Deployment")["spec"]["template"]["spec"].take();
        assert!(
            pod["containers"][0]["image"] == "board:1" && pod["priorityClassName"].is_null(),
            "{pod}"
        );
        of_kind("PodDisruptionBudget")["apiVersion"].take()
    };
    assert_eq!(
        ["1.17", "1.34"].map(budget_version),
        ["policy/v1beta1", "policy/v1"].map(Value::from)
    );
}

#[tokio::test]
async fn its_binary_migrates_an_older_crd_and_then_leads_with_metrics() {
    let plane = ControlPlane::start().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let client = plane.client().unwrap();
    let applier = Applier::connect(client.clone(), Options::new("predecessor"))
        .await
        .unwrap();
    applier
        .apply(&[json!(v1::Notice::crd())])
        .await
        .remove(0)
        .unwrap();
    wait_until("the older CRD", async || {
        create_at_v1(&client, "reboot", "Reboot").await.is_ok()
    })
    .await
    .unwrap();

    let webhooks = free_port().unwrap();
    let metrics = free_port().unwrap();
    let command = |args: &str| {
        let mut command = noticeboard(args);
        command
            .env("KUBECONFIG", plane.kubeconfig())
            .current_dir(folder.path());
        command
    };
    let assert_says = |args: &str, code: i32, text: &str| {
        let output = command(args).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(code) && said.contains(text),
            "{args}: {said}"
        );
    };
    let url = format!("--webhook-url=https://127.0.0.1:{webhooks}");
    assert_says(
        &format!("install {url}"),
        1,
        "See `noticeboard migrate plan`",
    );
    let addresses = format!(
        "--webhook-bind-address=127.0.0.1:{webhooks} --metrics-bind-address=127.0.0.1:{metrics}"
    );
    let manager = command(&format!(
        "manager --leader-elect --health-probe-bind-address=0 {addresses}"
    ));
    let _manager = Process::spawn(manager, &folder.path().join("log")).unwrap();
    assert_says(&format!("migrate run --yes {url}"), 0, "Notice");
    await_motd(&client, Some("Info: Reboot\n\nAt noon.\n")).await;

    let leases = Api::<Lease>::namespaced(client.clone(), "noticeboard-system");
    assert!(
        leases
            .get("noticeboard-controller-manager")
            .await
            .unwrap()
            .spec
            .unwrap()
            .holder_identity
            .is_some()
    );
    let scrape = || {
        let mut stream = TcpStream::connect(("127.0.0.1", metrics)).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        read_to_string(stream).unwrap()
    };
    let counter = r#"controller_runtime_reconcile_total{controller="notice",result="success"}"#;
    wait_until("a counted reconcile", async || scrape().contains(counter))
        .await
        .unwrap();

    assert_says("uninstall", 1, "notices exist, such as default/reboot");
    Api::<v2::Notice>::default_namespaced(client)
        .delete("reboot", &Default::default())
        .await
        .unwrap();
    assert_says("uninstall", 0, "Uninstalled");
}
