//! Tests the provider on a real API server. KWOK itself does not run, so no Node becomes Ready.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_controllers::provider::{Conformance, Node, Remote, api::v1beta1::Machine};
use slipway_framework::{
    apply::manifest,
    kube::{Api, ResourceExt},
    operator::tls,
    testenv::{ControlPlane, Process, free_port, wait_until},
    tokio,
};
use std::{fs, path::Path, process::Command};

/// Every provider should have this test. It checks the rules that the controllers rely on.
#[tokio::test]
async fn it_passes_the_conformance_suite() {
    let plane = ControlPlane::start().await.unwrap();
    let config = serde_json::from_str(r#"{"kind": "KwokMachine", "zone": "a"}"#).unwrap();
    Conformance::new(plane.client().unwrap(), "default", config)
        .run(kwok_provider::providers)
        .await
        .unwrap();
}

#[tokio::test]
async fn its_binary_gives_a_machine_a_node_and_takes_it_away() {
    let plane = ControlPlane::start().await.unwrap();
    let _manager = start_and_install(&plane).await;
    let machines = Api::<Machine>::default_namespaced(plane.client().unwrap());
    let nodes = Api::<Node>::all(plane.client().unwrap());

    // Admission checks the config against the provider's type.
    let misspelt = machine("a", json!({"kind": "KwokMachine", "zonne": "a"}));
    let result = machines.create(&Default::default(), &misspelt).await;
    let refusal = result.unwrap_err().to_string();
    assert!(refusal.contains("spec.provider.config.zonne"), "{refusal}");

    // A valid Machine gets a Node.
    let valid = machine("a", json!({"kind": "KwokMachine", "zone": "a"}));
    machines.create(&Default::default(), &valid).await.unwrap();
    let has_node = async || {
        let machine = json!(machines.get("a").await.unwrap());
        machine["status"]["nodeRef"]["name"] == "a.default"
    };
    wait_until("its Node", has_node).await.unwrap();
    let node = nodes.get("a.default").await.unwrap();
    assert_eq!(node.labels()["topology.kubernetes.io/zone"], "a");

    // The Node is gone by the time that the Machine is.
    machines.delete("a", &Default::default()).await.unwrap();
    let is_gone = async || machines.get_opt("a").await.unwrap().is_none();
    wait_until("it to go", is_gone).await.unwrap();
    assert!(nodes.get_opt("a.default").await.unwrap().is_none());
}

/// This is what `slipway provider check` does.
#[tokio::test]
async fn it_passes_the_same_suite_when_it_is_served() {
    let plane = ControlPlane::start().await.unwrap();
    let folder = plane.dir().join("credentials");
    fs::create_dir(&folder).unwrap();
    let [ca, certificate, key] = tls::issue_certificate(&["127.0.0.1".to_owned()]).unwrap();
    for (name, text) in [ca, certificate, key, ("token", "the-token".to_owned())] {
        fs::write(folder.join(name), text).unwrap();
    }
    let mut create_secret = plane.kubectl();
    create_secret.args([
        "create",
        "secret",
        "generic",
        "kwok-credentials",
        "--from-file",
    ]);
    assert!(create_secret.arg(&folder).status().unwrap().success());

    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let mut server = Command::new(env!("CARGO_BIN_EXE_kwok-provider-server"));
    server.env("KUBECONFIG", plane.kubeconfig());
    server
        .args(["--listen", &address, "--credentials"])
        .arg(&folder);
    let _server = Process::spawn(server, &plane.dir().join("server.log")).unwrap();

    let provider = manifest::read_document(Path::new("provider.yaml")).unwrap();
    let provider = serde_json::from_value(provider).unwrap();
    let remote = Remote::at(
        &format!("https://{address}"),
        &provider,
        plane.client().unwrap(),
    );
    wait_until("the server", async || remote.probe().await.is_ok())
        .await
        .unwrap();
    let config = json!({"kind": "KwokMachine"}).into();
    Conformance::new(plane.client().unwrap(), "default", config)
        .run_remote(remote)
        .await
        .unwrap();
}

/// Starts a manager, and installs the CRDs and webhooks. Dropping the result stops the manager.
async fn start_and_install(plane: &ControlPlane) -> Process {
    let address = format!("127.0.0.1:{}", free_port().unwrap());

    // The manager runs as its ServiceAccount, so a missing permission fails the test.
    let account = plane
        .service_account_kubeconfig("slipway-system", "slipway-controller-manager")
        .await
        .unwrap();
    let mut manager = binary(&account);
    manager.args(["manager", "--webhook-bind-address", &address]);
    manager.args(["--metrics-bind-address=0", "--health-probe-bind-address=0"]);
    let manager = Process::spawn(manager, &plane.dir().join("manager.log")).unwrap();

    let url = format!("https://{address}");
    let output = binary(plane.kubeconfig())
        .args(["install", "--wait", "--webhook-url", &url])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    manager
}

fn binary(kubeconfig: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kwok-provider"));
    command.env("KUBECONFIG", kubeconfig);
    command
}

fn machine(name: &str, config: Value) -> Machine {
    let machine = json!({"metadata": {"name": name}, "spec": {"provider": {"config": config}}});
    serde_json::from_str(&machine.to_string()).unwrap()
}
