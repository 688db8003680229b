//! The committed kustomize tree.

use crate::harness::*;
use std::{collections::BTreeMap, fs, path::Path};

fn files(root: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(self::files(&entry.path()).into_iter().map(|(path, text)| (format!("{name}/{path}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

#[tokio::test]
async fn it_is_what_the_code_generates() {
    let fresh = tempfile::tempdir().unwrap();
    run(slipway(&["manifests", "--output-dir", fresh.path().to_str().unwrap()])).await.ok();
    let (committed, fresh) = (files(&repository().join("config")), files(fresh.path()));
    let drifted: Vec<_> =
        fresh.keys().chain(committed.keys()).filter(|path| committed.get(*path) != fresh.get(*path)).collect();
    assert!(drifted.is_empty(), "run hack/generate, as these differ from the code: {drifted:?}");
}

#[tokio::test]
async fn kubectl_applies_it_and_it_is_the_same_as_install() {
    let site = Site::bare().await;
    let mut kubectl = site.control_plane.kubectl();
    kubectl
        .args(["apply", "--server-side", "--field-manager=slipway-install", "-k"])
        .arg(repository().join("config/default"));
    let applied = run(kubectl).await.ok();

    let installed = run(site.slipway(&["install"])).await.ok();
    assert_eq!(installed.lines().count(), applied.lines().count());
    assert!(installed.lines().all(|line| line.ends_with(" unchanged")), "{installed}");
    assert!(installed.contains("deployment.apps/slipway-controller-manager"), "{installed}");
}

#[tokio::test]
async fn the_samples_of_both_versions_become_ready() {
    let space = space().await;
    space.kubectl(&["apply", "-k", repository().join("config/samples").to_str().unwrap()]).await.ok();
    for kinds in ["machinedeployments,machinesets,clusters", "machines"] {
        space.kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", "--all", kinds]).await.ok();
    }
    assert_eq!(space.nodes().await.len(), 10);
}
