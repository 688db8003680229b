//! `migrate parity`, and the check of parity in `migrate run`.

use super::parity_widgets::{self as widgets, assert_no_canary, load, migrate, save};
use crate::{
    harness::*,
    isolated::migration::{
        aggregation::API_SERVICE,
        claim_operator,
        real_server::{self, CLAIM, RESOURCES, VERSIONS},
    },
};
use slipway_framework::parity::{Difference, Operation, Recording, Server, replay};
use slipway_testenv::ControlPlane;
use std::path::Path;

#[tokio::test]
async fn the_same_rules_are_equal_and_each_changed_rule_is_one_difference() {
    let site = widgets::start().await;
    let live = [
        "parity",
        "--crds=same.json",
        "--record=widgets.json",
        "--cases=150",
        "--rate=1000",
    ];
    let ran = run(migrate(&site, &live)).await;
    assert_no_canary(&format!("{ran:?}"));
    let report = ran.ok();
    assert!(
        report.contains("no differences") && report.contains("(100.0%)"),
        "{report}"
    );
    assert!(
        !report.contains("Not checked") && !report.contains("wait"),
        "{report}"
    );
    assert_no_canary(&load(&site, "widgets.json"));

    let changes = json!({"properties": {
        "colour": {"enum": ["Green"]},
        "size": {"default": 4},
        "note": null,
        "owner": {"x-kubernetes-validations": null},
        "tags": {"additionalProperties": {"maxLength": null}},
    }});
    let changed = widgets::crd(&merged(widgets::rules(), changes), &["v1"]);
    save(&site, "changed.json", &changed);
    let args = [
        "parity",
        "--crds=changed.json",
        "--replay=widgets.json",
        "-o=json",
    ];
    let mut replay = migrate(&site, &args);
    replay.env("KUBECONFIG", "/nonexistent");
    let ran = run(replay).await;
    assert_eq!(ran.code, 1, "{ran:#?}");
    assert_no_canary(&ran.stdout);

    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let differences = items(&report["differences"]);
    let line = |found: &Value| {
        let parts = ["mismatch", "operation", "field"].map(|part| text(&found[part]));
        format!("{} at {}", parts.join(" "), text(&found["versions"][0]))
    };
    assert_eq!(
        differences.iter().map(line).collect::<Vec<_>>(),
        [
            "notServed create  at v1beta1",
            "refuses create spec.colour at v1",
            "accepts create spec.tags[*] at v1",
            "accepts update spec.owner at v1",
            "missingValue create spec.note at v1",
            "otherValue create spec.size at v1",
        ]
    );
    assert_eq!(
        differences[1]["example"]["request"]["spec"],
        json!({"colour": "Red"})
    );
    assert_eq!(
        differences[3]["example"]["old"],
        "refused: spec.owner: is immutable"
    );
    assert_eq!(differences[5]["example"]["old"], "spec.size is 3");
    let score = &report["changedCreates"];
    assert!((1..score["cases"].as_u64().unwrap()).contains(&score["equal"].as_u64().unwrap()));

    for (args, reason) in [
        (
            &["--crds=same.json", "--replay=same.json"][..],
            "did not write it",
        ),
        (
            &["--crds=same.json", "--record=same.json"],
            "not a recording",
        ),
        (&["--replay=widgets.json"], "Pass its CRDs with --crds"),
        (
            &["--replay=widgets.json", "--kind=gadget"],
            "There are: Widget",
        ),
        (
            &["--replay=widgets.json", "--scratch"],
            "cannot be used with",
        ),
    ] {
        run(migrate(&site, &[&["parity"], args].concat()))
            .await
            .fails(2, reason);
    }
}

#[tokio::test]
async fn a_real_servers_recording_tests_an_operator_and_differences_stop_a_run() {
    let site = real_server::start_with_only_claims(&[], &[]).await;
    let space = site.space_named("default");
    space.create(CLAIM, &real_server::claim("plain")).await.ok();
    let exactly = json!({
        "deviceClassName": "canary.example",
        "count": 73519,
        "selectors": [{"cel": {"expression": "device.driver == 'canary'"}}],
    });
    let opaque = json!({"driver": "canary.example", "parameters": {"canary": "canary!"}});
    let devices = json!({
        "requests": [{"name": "canary", "exactly": exactly}],
        "config": [{"requests": ["canary"], "opaque": opaque}],
    });
    let rich = object(CLAIM, "rich", json!({"devices": devices}));
    space.create(CLAIM, &rich).await.ok();
    widgets::await_documents(&site, RESOURCES).await;

    let record = [
        "parity",
        "--group",
        RESOURCES,
        "--record=claims.json",
        "--cases=60",
        "--rate=1000",
    ];
    let ran = run(migrate(&site, &record)).await;
    assert!(
        ran.code == 0 && !ran.stderr.contains("disguise"),
        "{ran:#?}"
    );
    let recording = load(&site, "claims.json");
    assert_no_canary(&recording);
    assert!(recording.contains(r#""view":"v1beta1""#));

    let path = site.control_plane.dir().join("claims.json");
    the_same_server_is_equal(&path).await;

    // This operator converts what it has, lacks most fields, and has no rule.
    let report = slipway_framework::check_parity(claim_operator::operator(), path)
        .await
        .unwrap();
    let tasks: Vec<String> = report.differences.iter().map(Difference::task).collect();
    for expected in [
        "Validate spec.devices.requests[*]",
        "Set or keep spec.devices.requests[*].exactly.count (v1, v1beta2;",
        "Set or keep spec.devices.requests[*].count (v1beta1;",
        "Refuse the update of spec (",
    ] {
        assert!(
            tasks.iter().any(|task| task.starts_with(expected)),
            "{expected}\n{report}"
        );
    }
    let is_view = |found: &Difference| found.operation == Operation::View;
    assert!(!report.differences.iter().any(is_view), "{report}");

    // Plain CRDs convert nothing.
    save(&site, "crds.yaml", &real_server::open_crd(CLAIM, &VERSIONS));
    let args = [
        "run",
        "--crds=crds.yaml",
        "--accept=uids,conversion",
        "--yes",
        "--parity-cases=9",
    ];
    let ran = run(migrate(&site, &args)).await.fails(1, "--accept parity");
    assert!(
        ran.stderr.contains("Risk parity (not accepted)"),
        "{ran:#?}"
    );
    assert!(
        ran.stderr
            .contains("ResourceClaim: Convert spec.devices.requests[*].deviceClassName (v1beta1;"),
        "{ran:#?}"
    );
    assert_no_canary(&ran.stderr);
    assert_eq!(space.list(CRD).await, [] as [Value; 0]);
    let api_service = space.get(API_SERVICE, &format!("v1.{RESOURCES}")).await;
    assert!(api_service["spec"]["service"].is_object());

    // With no control plane to be had, the check fails. That is the same risk.
    let args = [
        "plan",
        "--crds=crds.yaml",
        "--accept=uids,conversion,parity",
    ];
    let mut plan = migrate(&site, &args);
    plan.env("SLIPWAY_KUBERNETES_VERSION", "1.2");
    let plan = run(plan).await.ok();
    assert!(plan.contains("Risk parity (accepted)"), "{plan}");
    assert!(
        plan.contains("could not be checked: cannot run Kubernetes"),
        "{plan}"
    );
}

/// No disguise and no placeholder may make up a difference.
async fn the_same_server_is_equal(path: &Path) {
    let betas = format!("--runtime-config={RESOURCES}/v1beta1=true,{RESOURCES}/v1beta2=true");
    let builder = ControlPlane::builder().kubernetes_version("1.34");
    let control_plane = builder.api_server_arg(betas).start().await.unwrap();
    let same = Server::local(control_plane.client().unwrap());
    let report = replay(&Recording::read(path).unwrap(), &same)
        .await
        .unwrap();
    assert!(report.is_equal() && report.skipped == 0, "{report}");
    assert!(report.total.cases > 300, "{report}");
}
