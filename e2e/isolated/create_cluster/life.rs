//! One cluster, from its file to its deletion.

use super::admin::*;
use crate::harness::*;
use std::{fs, os::unix::fs::MetadataExt};

const PROTECT: &str = "cluster.k8s.io/protect";

fn config_map(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": text}})
}

#[tokio::test]
async fn a_cluster_is_created_through_a_crash_manages_itself_and_is_deleted() {
    let admin = Admin::new(2).await;
    create_through_a_crash(&admin).await;
    check_that_it_manages_itself(&admin).await;
    check_that_creating_it_again_changes_nothing(&admin).await;
    check_the_refusals_to_delete(&admin).await;

    // Holding the member's reset keeps the API up, to show that its own manager is stopped.
    admin.hosts.hold("reset");
    let mut deleting = admin.spawn(admin.delete());
    admin
        .follow(&mut deleting, |output| {
            output.contains("] Deleting the Cluster")
        })
        .await;
    let crd = admin.space().get(CRD, "machines.cluster.k8s.io").await;
    assert_eq!(
        crd["metadata"]["annotations"]["operator.slipway/paused"],
        "true"
    );
    admin.hosts.release("reset");
    let (output, code) = admin.follow(&mut deleting, |_| false).await;
    assert_eq!(code, Some(0), "{output}");
    assert!(output.ends_with(DELETED), "{output}");
    admin.assert_all_is_gone();
}

async fn create_through_a_crash(admin: &Admin) {
    let mode = |path: &str| fs::metadata(admin.path(path)).unwrap().mode() & 0o777;
    admin.describe(1, &[workers("mistake", 0)]);
    let mut first = admin.hold_at("init", admin.create()).await;
    admin
        .follow(&mut first, |output| output.contains("] Applied "))
        .await;
    assert_eq!(mode(STATE), 0o700);
    run(admin.create())
        .await
        .fails(1, "another slipway command is at work");
    drop(first);
    admin.hosts.release("init");

    let addon = json!({
        "clusterSelector": {"matchLabels": {"cni": "test"}},
        "entries": [{"kind": "ConfigMap", "name": "cni"}],
    });
    let edited = [
        workers("workers", 1),
        object(ADDON, "cni", addon),
        config_map("cni", &config_map("plugin", "").to_string()),
        config_map("unused", ""),
    ];
    admin.describe(1, &edited);
    let output = admin.finish(admin.create()).await;
    assert!(output.contains("s] The cluster is valid\n"), "{output}");
    assert!(output.ends_with(CREATED), "{output}");

    assert_eq!(mode(KUBECONFIG), 0o600);
    assert_eq!(fs::read_dir(admin.path(STATE)).unwrap().count(), 1);
    let commands = ["init", "join", "reset"];
    assert_eq!(
        commands.map(|command| admin.hosts.count(command)),
        [1, 1, 0]
    );
}

async fn check_that_it_manages_itself(admin: &Admin) {
    let space = admin.space();
    assert_eq!(names(&space.list(DEPLOYMENT).await), ["workers"]);
    assert_eq!(space.list(NODE).await.len(), 2);
    assert!(space.get(CONFIG_MAP, "unused").await.is_object());
    let plugin = admin
        .hosts
        .workload("default")
        .get(CONFIG_MAP, "plugin")
        .await;
    assert!(plugin.is_object());

    let printed = run(admin.in_cluster("kubeconfig prod")).await.ok();
    assert_eq!(printed, fs::read_to_string(admin.path(KUBECONFIG)).unwrap());
    let tree = run(admin.in_cluster("status controlplane/prod")).await.ok();
    let kinds: Vec<&str> = (tree.lines().skip(1))
        .filter_map(|line| line.split('/').next()?.split(' ').next_back())
        .collect();
    assert_eq!(kinds, ["ControlPlane", "Machine", "Node"], "{tree}");

    // The same file applies without a conflict, and the manager there acts on it.
    admin.describe(1, &[workers("workers", 0)]);
    run(admin.in_cluster("apply -f prod.yaml")).await.ok();
    let waited = run(admin.in_cluster("wait prod")).await.ok();
    assert_eq!(waited, "1 of 1 Machines are healthy\n");
    assert_eq!(admin.hosts.count("reset"), 1);
}

async fn check_that_creating_it_again_changes_nothing(admin: &Admin) {
    let calls = admin.hosts.calls().len();
    assert_eq!(
        run(admin.create()).await.ok(),
        "Cluster team/prod exists already\n"
    );

    let mut elsewhere = admin.create();
    elsewhere.args(["--state-dir=other", "--write-kubeconfig=other.kubeconfig"]);
    run(elsewhere)
        .await
        .fails(1, "a cluster exists already at 127.");
    assert!(!admin.path("other/clusters/team/prod").exists());
    assert_eq!(admin.hosts.calls().len(), calls);
}

async fn check_the_refusals_to_delete(admin: &Admin) {
    let space = admin.space();
    let default = admin.hosts.workload("default");
    default.create(CLUSTER, &cluster("child")).await.ok();
    space
        .patch(DEPLOYMENT, "workers", annotated(PROTECT, ""))
        .await
        .ok();
    run(admin.delete())
        .await
        .fails(1, "it also manages the Cluster default/child")
        .fails(
            1,
            r#"the MachineDeployment "workers" has the annotation cluster.k8s.io/protect"#,
        );

    space
        .patch(DEPLOYMENT, "workers", annotated(PROTECT, Value::Null))
        .await
        .ok();
    default.delete(CLUSTER, "child").await.ok();
    eventually("the other Cluster to go", async || {
        default.list(CLUSTER).await.is_empty()
    })
    .await;
    run_with_input(admin.in_cluster("delete cluster prod"), "no\n")
        .await
        .fails(
            1,
            "which manages itself, with all its servers and data? [y/N]",
        )
        .fails(1, "nothing was deleted");
    assert!(is_ready(&space.get(CONTROL_PLANE, "prod").await));
}
