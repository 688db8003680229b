//! Clusters that another cluster manages.

use crate::harness::*;

async fn cli(space: &Space<'_>, line: &str, input: &str) -> Ran {
    let home = tempfile::tempdir().unwrap();
    let args: Vec<&str> = line.split(' ').chain(["-n", &space.name]).collect();
    let mut command = space.site.slipway(&args);
    command.env("XDG_STATE_HOME", home.path());
    run_with_input(command, input).await
}

#[tokio::test]
async fn it_is_deleted_in_place_once_that_is_confirmed() {
    let space = space().await;
    space.create(CLUSTER, &cluster("prod")).await.ok();
    let workers = pool(DEPLOYMENT, "workers", 1, simulated(json!({})));
    space.create(DEPLOYMENT, &workers).await.ok();
    space.await_ready(DEPLOYMENT, "workers").await;

    cli(&space, "delete cluster typo --yes", "")
        .await
        .fails(1, r#"Cluster "typo" not found"#);
    cli(&space, "delete cluster prod", "")
        .await
        .fails(1, "Pass --yes");
    assert!(!is_deleting(&space.get(CLUSTER, "prod").await));

    let deleted = cli(&space, "delete cluster prod", "yes\n").await.ok();
    assert_eq!(deleted, format!("Cluster {}/prod is deleted\n", space.name));
    assert!(space.get(CLUSTER, "prod").await.is_null());
    assert!(space.nodes().await.is_empty());
}

#[tokio::test]
async fn a_kubeconfig_that_is_missing_or_would_run_a_command_is_not_printed() {
    let space = space().await;
    let print = async || cli(&space, "kubeconfig prod", "").await;
    print().await.fails(1, r#"Cluster "prod" not found"#);
    space.create(CLUSTER, &cluster("prod")).await.ok();
    print().await.fails(1, "there is no Secret prod-kubeconfig");

    let kubeconfig = json!({"users": [{"name": "admin", "user": {"exec": {"command": "true"}}}]});
    let secret = json!({
        "metadata": {"name": "prod-kubeconfig"},
        "stringData": {"value": kubeconfig.to_string()},
    });
    space.create(SECRET, &secret).await.ok();
    assert_eq!(print().await.fails(1, "it uses exec").stdout, "");
}
