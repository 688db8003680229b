//! What is refused before anything starts.

use crate::harness::*;
use std::{fs, path::Path};

const MORE: &str = "
---
{apiVersion: v1, kind: Secret, metadata: {name: rack-key}, stringData: {ssh-privatekey: text}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cni}, data: {a: '{apiVersion: v1, kind: Pod}'}}
";

/// The docs' example with what it leaves to the reader, for one member and with loopback addresses.
fn example() -> String {
    let page = fs::read_to_string(repository().join("docs/create-cluster.md")).unwrap();
    let (_, rest) = page.split_once("```yaml\n").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    example
        .replace("replicas: 3", "replicas: 1")
        .replace("10.0.0.", "127.0.0.")
        + MORE
}

async fn create(folder: &Path, file: &str, flags: &str) -> Ran {
    let line = format!("create cluster -f - --state-dir state {flags}");
    let mut command = slipway(&line.split(' ').collect::<Vec<_>>());
    command.current_dir(folder);
    run_with_input(command, file).await
}

#[tokio::test]
async fn the_example_passes_and_a_mistake_in_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let file = example();
    let checked = create(folder, &file, "--image=slipway --dry-run").await;
    assert!(
        checked.code == 0 && checked.stderr.lines().count() == 1,
        "{checked:?}"
    );

    for (from, to, reason) in [
        ("replicas: 1", "replicas: 2", "must be an odd number"),
        ("replicas: 1", "replicas: 3", "it needs 3 of the Hosts"),
        ("hostSelector", "hostSelecter", "hostSelecter"),
        (
            "{name: rack-key}\n",
            "{name: typo}\n",
            r#"the file has no Secret "typo""#,
        ),
        ("kind: Host ", "kind: [Host ", "invalid YAML"),
    ] {
        let file = file.replace(from, to);
        create(folder, &file, "--image=slipway")
            .await
            .fails(1, reason);
    }
    create(folder, &file, "--timeout=1s")
        .await
        .fails(2, "--image");
    create(folder, &file, "--image=slipway --set=replica=1")
        .await
        .fails(2, "no such setting");
    create(folder, &file, "--image=slipway --kubeconfig=new")
        .await
        .fails(2, "--write-kubeconfig");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[tokio::test]
async fn a_kubeconfig_that_cannot_be_written_stops_it_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let theirs = folder.join("prod.kubeconfig");
    fs::write(&theirs, "theirs").unwrap();

    create(folder, &example(), "--image=slipway")
        .await
        .fails(1, "is never overwritten");
    create(
        folder,
        &example(),
        "--image=slipway --write-kubeconfig=absent/prod",
    )
    .await
    .fails(1, "absent/prod");
    assert_eq!(fs::read_to_string(theirs).unwrap(), "theirs");
    assert!(!folder.join("state/clusters/prod/prod").exists());
}

#[tokio::test]
async fn the_flags_for_deleting_manifests_do_not_pass_as_those_for_a_cluster() {
    for (line, reason) in [
        ("delete", "--filename"),
        ("delete --dry-run cluster prod", "cannot be used with"),
        ("delete cluster prod --dry-run", "unexpected argument"),
    ] {
        run(slipway(&line.split(' ').collect::<Vec<_>>()))
            .await
            .fails(2, reason);
    }
}
