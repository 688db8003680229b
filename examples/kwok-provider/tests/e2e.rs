//! Tests the provider on a real API server. KWOK itself does not run, so no Node becomes Ready.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use slipway_controllers::provider::{Conformance, Node, api::v1beta1::Machine};
use slipway_framework::{
    kube::{Api, ResourceExt},
    testenv::{ControlPlane, Process, free_port, wait_until},
    tokio,
};
use std::{path::Path, process::Command};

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
