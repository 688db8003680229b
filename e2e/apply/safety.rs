//! Failures of `apply` and `delete` must not print secrets, write during a dry run or delete more
//! than was asked.

use super::*;
use tokio::{
    io::{AsyncReadExt, copy},
    net::{TcpListener, TcpStream},
};

#[tokio::test]
async fn the_refusal_of_a_malformed_secret_shows_none_of_its_values() {
    let space = space().await;
    let secret = |fields| {
        [merged(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}),
            fields,
        )]
    };
    run_slipway(
        &space,
        &["apply"],
        &secret(json!({"stringData": {"old": "hunter2"}})),
    )
    .await
    .ok();
    let faults = [
        json!({"stringData": {"pin": 918273645}}),
        json!({"data": {"new": "hunter3!"}}),
        json!({"stringData": {"new": "hunter3"}, "tpye": "Opaque"}),
    ];
    for (mode, code) in [
        (&["apply"][..], 1),
        (&["apply", "--client-side"], 1),
        (&["diff", "--client-side"], 2),
    ] {
        for fault in &faults {
            let ran = run_slipway(&space, mode, &secret(fault.clone())).await;
            let shown = format!("{ran:?}");
            assert!(
                ["hunter", "aHVudGVy", "918273645"]
                    .iter()
                    .all(|value| !shown.contains(value)),
                "{shown}"
            );
            // Before 1.25 the server does not report unknown fields, so `slipway` checks for them
            // itself.
            let is_caught_here =
                fault.get("tpye").is_some() && space.site.control_plane.minor_version() < 25;
            ran.fails(
                code,
                if is_caught_here {
                    r#"unknown field "tpye""#
                } else {
                    "the server refused the Secret"
                },
            );
        }
    }
}

#[tokio::test]
async fn a_crd_and_a_namespace_stay_when_an_object_could_not_be_deleted() {
    let space = space().await;
    let group = format!("{}.example.com", space.name);
    let name = format!("{}-kept", space.name);
    let holders = [
        crd(&group, "Relic", "relics", &["v1"]),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
    ];
    run_slipway(&space, &["apply"], &holders).await.ok();
    let elsewhere = json!({
        "apiVersion": format!("{group}/v1"),
        "kind": "Relic",
        "metadata": {"name": "a", "namespace": name},
    });
    let all = [&holders[..], &[elsewhere]].concat();
    assert_eq!(
        run_slipway(&space, &["delete", "--wait=false"], &all)
            .await
            .fails(1, "was asked for")
            .stdout,
        ""
    );
    assert_eq!(run_slipway(&space, &["diff"], &holders).await.ok(), "");
    assert_eq!(
        run_slipway(&space, &["delete", "--wait=false"], &holders)
            .await
            .ok()
            .lines()
            .count(),
        2
    );
}

#[tokio::test]
async fn a_user_who_cannot_tell_who_serves_machines_sends_them_no_dry_run() {
    let space = space().await;
    space
        .kubectl(&[
            "create",
            "role",
            "all",
            "--verb=*",
            "--resource=machines.cluster.k8s.io,deployments.apps",
        ])
        .await
        .ok();
    space
        .kubectl(&[
            "create",
            "rolebinding",
            "all",
            "--role=all",
            "--user=tenant",
        ])
        .await
        .ok();
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = space
        .kubectl(&["config", "view", "--raw", "--minify", "-o=json"])
        .await
        .ok();
    let mut config: Value = serde_json::from_str(&config).unwrap();
    config["users"][0]["user"]["as"] = json!("tenant");
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let delete = async |api_version: &str, kind: &str| {
        let mut command =
            space
                .site
                .slipway(&["delete", "--dry-run=server", "-n", &space.name, "-f", "-"]);
        command.env("KUBECONFIG", kubeconfig.path());
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        run_with_input(command, &object.to_string()).await
    };
    delete("cluster.k8s.io/v1alpha1", "Machine")
        .await
        .fails(1, "not known to honour a dry run");
    // A built-in kind is sent to the server. Its error names the object, whether or not the role
    // binding has reached the authorizer yet.
    delete("apps/v1", "Deployment")
        .await
        .fails(1, "deployments.apps \"a\"");
}

#[tokio::test]
async fn a_namespace_that_would_change_the_url_is_refused() {
    let space = space().await;
    for namespace in ["", ".."] {
        let command = space.site.slipway(&["delete", "-n", namespace, "-f", "-"]);
        run_with_input(command, &config_map("a", json!({})).to_string())
            .await
            .fails(1, "is not a namespace");
    }
}

#[tokio::test]
async fn once_the_server_stops_answering_the_rest_are_skipped() {
    let space = space().await;
    let config = space
        .kubectl(&["config", "view", "--raw", "--minify", "-o=json"])
        .await
        .ok();
    let server =
        text(&serde_json::from_str::<Value>(&config).unwrap()["clusters"][0]["cluster"]["server"])
            .replace("https://", "");
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &kubeconfig,
        config.replace(&server, &relay.local_addr().unwrap().to_string()),
    )
    .unwrap();
    // The relay cuts each connection in the middle of the second object that is sent over it.
    tokio::spawn(async move {
        while let Ok((client, _)) = relay.accept().await {
            let (mut replies, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            let (requests, mut to_client) = client.into_split();
            let mut requests = requests.take(30_000);
            tokio::spawn(async move {
                tokio::select! {
                    _ = copy(&mut requests, &mut to_server) => {}
                    _ = copy(&mut replies, &mut to_client) => {}
                }
            });
        }
    });
    let objects = (0..100).map(|index| {
        config_map(&format!("c{index}"), json!({"a": "a".repeat(20_000)})).to_string()
    });
    let mut command = space.site.slipway(&["apply", "-n", &space.name, "-f", "-"]);
    command.env("KUBECONFIG", kubeconfig.path());
    run_with_input(command, &objects.collect::<String>())
        .await
        .fails(1, r#""c99": skipped after an earlier error"#);
    assert!(space.get(CONFIG_MAP, "c99").await.is_null());
}
