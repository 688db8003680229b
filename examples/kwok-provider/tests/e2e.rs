//! The provider on a real API server, without KWOK itself.
#![allow(clippy::unwrap_used)]

use serde_json::json;
use slipway_controllers::provider::{Conformance, Node, api::v1beta1::Machine};
use slipway_framework::{
    kube::{Api, ResourceExt},
    testenv::{ControlPlane, Process, free_port, wait_until},
    tokio,
};
use std::process::Command;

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
    let port = free_port().unwrap();
    let command = |args: &str, kubeconfig| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kwok-provider"));
        command.args(args.split(' ')).env("KUBECONFIG", kubeconfig);
        command
    };
    let account = plane
        .service_account_kubeconfig("slipway-system", "slipway-controller-manager")
        .await
        .unwrap();
    let manager = format!(
        "manager --webhook-bind-address=127.0.0.1:{port} --metrics-bind-address=0 --health-probe-bind-address=0"
    );
    let _manager = Process::spawn(
        command(&manager, account.as_path()),
        &plane.dir().join("manager.log"),
    )
    .unwrap();
    let installed = command(
        &format!("install --wait --webhook-url=https://127.0.0.1:{port}"),
        plane.kubeconfig(),
    )
    .output();
    assert!(
        installed.as_ref().unwrap().status.success(),
        "{installed:?}"
    );

    let machines = Api::<Machine>::default_namespaced(plane.client().unwrap());
    let nodes = Api::<Node>::all(plane.client().unwrap());
    let create = async |config| {
        let machine = json!({"metadata": {"name": "a"}, "spec": {"provider": {"config": config}}});
        machines
            .create(
                &Default::default(),
                &serde_json::from_str(&machine.to_string()).unwrap(),
            )
            .await
    };
    let refusal = create(json!({"kind": "KwokMachine", "zonne": "a"}))
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("spec.provider.config.zonne"), "{refusal}");
    create(json!({"kind": "KwokMachine", "zone": "a"}))
        .await
        .unwrap();
    let node_name =
        async || json!(machines.get("a").await.unwrap())["status"]["nodeRef"]["name"].take();
    wait_until("its Node", async || node_name().await == "a.default")
        .await
        .unwrap();
    assert_eq!(
        nodes.get("a.default").await.unwrap().labels()["topology.kubernetes.io/zone"],
        "a"
    );

    machines.delete("a", &Default::default()).await.unwrap();
    wait_until("it to go", async || {
        machines.get_opt("a").await.unwrap().is_none()
    })
    .await
    .unwrap();
    assert!(nodes.get_opt("a.default").await.unwrap().is_none());
}
