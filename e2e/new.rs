//! What `slipway new` writes and refuses, as far as that takes no compiler and no cluster.

use crate::harness::*;
use std::{collections::BTreeMap, fs, path::Path};

async fn new(folder: &Path, args: &str) -> Ran {
    let mut command = slipway(&["new"]);
    command.args(args.split(' ')).current_dir(folder);
    run(command).await
}

#[tokio::test]
async fn it_refuses_with_a_reason_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let get = json!({"get": {}});
    let two_groups = json!({"paths": {"/apis/a.example/v1/as": get, "/apis/b.example/v1/bs": get}});
    fs::write(folder.join("two.json"), two_groups.to_string()).unwrap();
    fs::write(folder.join("none.json"), "{}").unwrap();
    fs::create_dir(folder.join("taken")).unwrap();
    fs::write(folder.join("taken/notes"), "mine").unwrap();
    let before = files_under(folder);

    for (args, code, reason) in [
        ("taken", 1, "\"taken\" already exists"),
        ("taken --from-group example.com", 1, "already exists"),
        ("missing/app", 1, "there is no folder \"missing\""),
        ("My_App", 1, "use lowercase letters"),
        ("..", 1, "start with a letter"),
        ("type", 1, "keyword of Rust"),
        ("string", 1, "Choose one with --kind"),
        ("app --kind cronTab", 1, "start with a capital"),
        ("app --kind A\"B", 1, "letters and digits"),
        ("app --group apps", 1, "with a dot"),
        ("app --group apps.k8s.io", 1, "Kubernetes' own APIs"),
        ("app --framework taken", 1, "not a checkout of Slipway"),
        (
            "app --framework https://me:secret@git.example/slipway",
            1,
            "https://***@git.example",
        ),
        ("app --openapi absent.json", 1, "absent.json"),
        ("app --openapi none.json", 1, "no paths under /apis"),
        (
            "app --openapi two.json",
            1,
            "--group with one of a.example, b.example",
        ),
        (
            "app --openapi two.json --group a.example",
            1,
            "no definition describes it",
        ),
        ("app --from-group example.com", 1, "cannot find a cluster"),
        ("app --scratch", 2, "--from-group"),
        (
            "app --openapi two.json --kind App",
            2,
            "cannot be used with",
        ),
    ] {
        new(folder, args).await.fails(code, reason);
        assert_eq!(files_under(folder), before, "{args}");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 3, "{args}");
    }
}

#[tokio::test]
async fn cargo_takes_the_crate_inside_a_workspace_whether_or_not_that_lists_it() {
    let folder = tempfile::tempdir().unwrap();
    let root = fs::canonicalize(folder.path()).unwrap();
    let manifest = "[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n";
    fs::write(root.join("Cargo.toml"), manifest).unwrap();
    fs::create_dir(root.join("crates")).unwrap();

    for (path, workspace) in [
        ("crates/member", root.clone()),
        ("guest", root.join("guest")),
    ] {
        new(&root, path).await.ok();
        let metadata = run(cargo(
            &root.join(path),
            "metadata --no-deps --format-version=1",
        ))
        .await;
        assert_eq!(metadata.stderr, "");
        let metadata: Value = serde_json::from_str(&metadata.ok()).unwrap();
        assert_eq!(metadata["workspace_root"], json!(workspace));
    }
    assert_eq!(
        fs::read_to_string(root.join("Cargo.toml")).unwrap(),
        manifest
    );
}

#[tokio::test]
async fn the_dockerfile_brings_the_framework_to_where_the_manifest_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    new(folder, "by-path").await.ok();
    new(folder, "by-git --framework https://git.example/slipway")
        .await
        .ok();
    let files = files_under(folder);

    let checkout = fs::canonicalize(repository())
        .unwrap()
        .display()
        .to_string();
    for (file, expected) in [
        (
            "by-path/Cargo.toml",
            format!("path = \"{checkout}/crates/framework\""),
        ),
        (
            "by-path/Dockerfile",
            format!("--from=slipway [\"crates\", \"{checkout}/crates\"]"),
        ),
        (
            "by-path/README.md",
            format!("--build-context 'slipway={checkout}'"),
        ),
        (
            "by-git/Cargo.toml",
            "git = \"https://git.example/slipway\"".to_owned(),
        ),
        ("by-git/README.md", "docker build --tag".to_owned()),
    ] {
        assert!(files[file].contains(&expected), "{}", files[file]);
    }
    assert!(!files["by-git/Dockerfile"].contains("--from=slipway"));
}

#[tokio::test]
async fn a_document_that_windows_saved_gives_the_same_crate() {
    let document: Value = serde_json::from_str(include_str!("legacy/openapi.json")).unwrap();
    let clean = format!("{document:#}");
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));

    let mut crates: Vec<BTreeMap<String, String>> = Vec::new();
    for text in [clean, saved] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("openapi.json"), text).unwrap();
        new(folder.path(), "fleet --openapi openapi.json")
            .await
            .ok();
        crates.push(files_under(&folder.path().join("fleet")));
    }
    assert!(crates[0]["src/v1alpha1.rs"].contains("pub struct MachineSpec {"));
    assert!(crates[0]["README.md"].contains("--from-group cluster.k8s.io"));
    assert_eq!(crates[0], crates[1]);
}

#[tokio::test]
async fn without_rust_on_the_path_it_says_to_format_the_crate() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = slipway(&["new", "app"]);
    command.current_dir(&folder).env("PATH", folder.path());
    run(command).await.fails(0, "run `cargo fmt`");
    assert!(files_under(folder.path())["app/Cargo.toml"].contains("[workspace]"));
}
