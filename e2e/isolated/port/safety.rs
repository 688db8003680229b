//! Asking a server that is in use changes nothing on it, whatever it does with a dry run.

use super::{
    parity_widgets::{self as widgets, GROUP, WIDGET, assert_no_canary, load, migrate},
    safety_proxy::{Fault, FaultyProxy},
};
use crate::{harness::*, isolated::migration::old_server::OldServer};

const ASKS_FOR_SCRATCH: &str = "Start a scratch copy of the server";

#[tokio::test]
async fn a_server_gets_only_dry_runs_that_it_honours_unless_it_is_a_scratch_copy() {
    let site = widgets::start().await;
    let space = site.space_named("default");
    let proxy = FaultyProxy::start(&site).await;
    let before = space.list(WIDGET).await;
    let history = space.history(WIDGET).await;

    for (fault, reason) in [
        (Fault::DropsOption, "ignores the option dryRun"),
        (Fault::DropsValidOption, "tried to store a dry run"),
        (Fault::DropsOptionOfUpdates, "ignores the option dryRun"),
    ] {
        proxy.play(fault);
        let ran = record(&site, &[]).await;
        ran.fails(2, reason).fails(2, ASKS_FOR_SCRATCH);
    }
    a_seed_fixes_the_recording(&site, &proxy).await;
    the_rate_holds(&site, &proxy).await;
    what_is_missing_is_named(&site).await;

    // The first event since the start is this one.
    let marker = object(WIDGET, "marker", json!({"colour": "Red"}));
    space.create(WIDGET, &marker).await.ok();
    let states = history
        .states(|state| state.iter().any(|one| name(one) == "marker"))
        .await;
    assert_eq!(states.len(), 2, "{states:#?}");
    space.delete(WIDGET, "marker").await.ok();

    proxy.play(Fault::DropsOption);
    record(&site, &["--scratch"]).await.ok();
    let recording = load(&site, "widgets.json");
    assert!(recording.contains(r#""update":{"#) && recording.contains(r#""view":"v1""#));
    assert_no_canary(&recording);
    assert_eq!(space.list(WIDGET).await, before);

    the_2018_server_is_only_read(&site).await;
}

async fn record(site: &Site, args: &[&str]) -> Ran {
    let mut command = migrate(site, &["parity", "--group", GROUP, "--record=widgets.json"]);
    command
        .env("KUBECONFIG", "proxy.kubeconfig")
        .arg("--cases=20")
        .args(args);
    if !args.iter().any(|arg| arg.starts_with("--rate")) {
        command.arg("--rate=1000");
    }
    run(command).await
}

async fn a_seed_fixes_the_recording(site: &Site, proxy: &FaultyProxy) {
    proxy.play(Fault::AddsRandomNote);
    let cases = async |args: &[&str]| {
        record(site, args).await.ok();
        let recording: Value = serde_json::from_str(&load(site, "widgets.json")).unwrap();
        json!([recording["bases"], recording["cases"]]).to_string()
    };
    let first = cases(&["--seed=7"]).await;
    assert!(first.contains(r#"{"$any":"string"}"#) && !first.contains("random-"));
    assert_no_canary(&first);
    assert_eq!(cases(&["--seed=7"]).await, first);
    assert_ne!(cases(&["--seed=8"]).await, first);
    assert!(
        cases(&["--stored-values"])
            .await
            .contains("the canary sings")
    );
}

async fn the_rate_holds(site: &Site, proxy: &FaultyProxy) {
    proxy.play(Fault::None);
    let start = std::time::Instant::now();
    record(site, &["--rate=40"]).await.ok();
    let writes = proxy.writes();
    assert!(writes.len() > 80, "{}", writes.len());
    // A busy machine may delay some requests into a burst, but cannot make one early.
    for (count, (time, url)) in writes.iter().enumerate() {
        assert!(url.contains("?dryRun="), "{url}");
        assert!(
            (*time - start).as_secs_f64() >= count as f64 / 40.0,
            "request {count}"
        );
    }
}

async fn what_is_missing_is_named(site: &Site) {
    let ran = record(site, &["--request-namespace=nowhere"]).await;
    ran.fails(2, r#"namespaces "nowhere" not found. Name a namespace"#);

    let space = site.space_named("default");
    let role = [
        "create",
        "clusterrole",
        "no-updates",
        "--verb=get,list,create",
        "--resource=widgets",
    ];
    space.kubectl(&role).await.ok();
    let binding = [
        "--clusterrole=no-updates",
        "--serviceaccount=default:auditor",
    ];
    space
        .kubectl(&[&["create", "clusterrolebinding", "auditor"], &binding[..]].concat())
        .await
        .ok();
    for (account, reason) in [
        ("nobody", "cannot list resource"),
        ("auditor", "cannot update resource"),
    ] {
        let kubeconfig = site
            .control_plane
            .service_account_kubeconfig("default", account);
        let flag = format!("--kubeconfig={}", kubeconfig.await.unwrap().display());
        record(site, &[&flag]).await.fails(2, reason);
    }
}

async fn the_2018_server_is_only_read(site: &Site) {
    let discovery = serde_json::from_str(include_str!("../../legacy/discovery.json")).unwrap();
    let server = OldServer::start(site, discovery, Value::Null).await;
    run(migrate(site, &["parity"]))
        .await
        .fails(2, ASKS_FOR_SCRATCH);

    let plan = run(migrate(site, &["plan", "--accept=subresources", "-o=json"]))
        .await
        .ok();
    let plan: Value = serde_json::from_str(&plan).unwrap();
    let warnings = plan["warnings"].to_string();
    assert!(warnings.contains("migrate parity --scratch"), "{plan:#}");
    assert_eq!(server.store.borrow().writes, [""; 0]);

    // It has no OpenAPI document, so the operator's schemas stand in.
    let scratch = [
        "parity",
        "--scratch",
        "--group=cluster.k8s.io",
        "--record=old.json",
    ];
    let mut command = migrate(site, &scratch);
    command.args(["--kind=clusters", "--cases=5", "--rate=1000"]);
    run(command).await.ok();
    assert!(load(site, "old.json").contains("clusterNetwork"));
    assert!(!server.store.borrow().writes.is_empty());
    assert_eq!(server.objects(), [] as [Value; 0]);
}
