//! Follows `docs/port.md`: from a real aggregated server to a finished port that serves its clients.

use crate::{
    harness::*,
    isolated::migration::{
        aggregation::{API_SERVICE, etcd_flags},
        real_server::{CLAIMS, RESOURCES, claim, claim_at_v1beta1},
        traffic::with_writers,
    },
};
use slipway_testenv::{Process, free_port};
use std::fs;

#[tokio::test]
async fn a_finished_port_has_parity_and_serves_old_clients_at_every_version() {
    let site = Site {
        control_plane: resource_claim::start().await.unwrap(),
        webhook_port: free_port().unwrap(),
    };
    let space = site.space_named("default");
    let example = repository().join("examples/resource-claim");
    let claims = fs::read_to_string(example.join("claims.yaml")).unwrap();
    space.kubectl_apply(claims).await.ok();

    let folder = site.control_plane.dir().join("claims");
    let mut new = site.slipway(&["new", "--from-group", RESOURCES, "--rate=1000"]);
    new.arg(&folder);
    run(new).await.ok();
    let recording = fs::read_to_string(folder.join("tests/recording.json")).unwrap();
    assert!(recording.contains("matchAttribute") && !recording.contains("gpu.example.com"));
    let rules = folder.join("src/resource_claim/rules.rs");
    fs::copy(example.join("rules.rs"), rules).unwrap();
    let port = GeneratedCrate::build(&folder).await;
    let command = |args: &[&str]| {
        let mut command = port.command(args);
        command.env("KUBECONFIG", site.control_plane.kubeconfig());
        command.current_dir(site.control_plane.dir());
        command
    };

    // The rules were written for the recording, which has another seed.
    let parity = [
        "migrate",
        "parity",
        "--seed=20",
        "--cases=200",
        "--rate=1000",
        "-o=json",
    ];
    let ran = run(command(&parity)).await;
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let count = |name: &str| report["changedCreates"][name].as_u64().unwrap();
    assert!(
        count("cases") > 400 && count("equal") * 100 >= count("cases") * 99,
        "{report:#}"
    );

    let mut before = Vec::new();
    for kind in CLAIMS {
        before.push(space.get(kind, "training").await);
    }
    let address = format!("127.0.0.1:{}", site.webhook_port);
    let manager = command(&[
        "manager",
        &format!("--webhook-bind-address={address}"),
        "--metrics-bind-address=0",
        "--health-probe-bind-address=0",
    ]);
    let _manager = Process::spawn(manager, &folder.join("manager.log")).unwrap();
    let mut migration = command(&[
        "migrate",
        "run",
        "--yes",
        "--quiet-period=1s",
        "--parity-rate=1000",
    ]);
    migration.arg(format!("--webhook-url=https://{address}"));
    migration.args(etcd_flags(&site));

    let [v1, v1beta2, v1beta1] = CLAIMS;
    let at_v1 = merged(claim(""), json!({"apiVersion": v1.api_version}));
    let clients = [
        (v1, at_v1),
        (v1beta2, claim("")),
        (v1beta1, claim_at_v1beta1("")),
    ];
    let (ran, acknowledged) = with_writers(&space, &clients, run(migration)).await;
    ran.ok();
    acknowledged.assert_kept_in(&space.list(v1).await);
    let api_service = space
        .get(API_SERVICE, &format!("v1beta1.{RESOURCES}"))
        .await;
    assert!(api_service["spec"]["service"].is_null());

    for (kind, before) in CLAIMS.into_iter().zip(before) {
        let after = space.get(kind, "training").await;
        assert_eq!(after["spec"], before["spec"]);
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    }
    space.create(v1beta1, &claim_at_v1beta1("later")).await.ok();
    assert_eq!(
        space.get(v1, "later").await["spec"]["devices"]["requests"][0]["exactly"],
        json!({"deviceClassName": "gpu", "allocationMode": "ExactCount", "count": 1})
    );
    let request = json!({"name": "a", "deviceClassName": "gpu", "count": 2});
    let change = json!({"spec": {"devices": {"requests": [request]}}});
    let refusal = space.patch(v1beta1, "later", change).await.body;
    let expected = "spec.devices.requests[0].count: Invalid value: field is immutable";
    assert!(text(&refusal["message"]).contains(expected), "{refusal}");
}
