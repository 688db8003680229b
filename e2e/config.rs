//! The committed kustomize tree in `config/`: it is up to date, and it installs.

use crate::harness::*;
use std::{collections::BTreeMap, fs, path::Path};

fn files(root: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(
                self::files(&entry.path())
                    .into_iter()
                    .map(|(path, text)| (format!("{name}/{path}"), text)),
            );
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

async fn generate(folder: &Path, minor: u32) {
    let version = format!("--kubernetes-version=1.{minor}");
    run(slipway(&[
        "manifests",
        &version,
        "--output-dir",
        folder.to_str().unwrap(),
    ]))
    .await
    .ok();
}

#[tokio::test]
async fn it_is_what_the_code_generates() {
    let fresh = tempfile::tempdir().unwrap();
    generate(fresh.path(), 21).await;
    let committed = files(&repository().join("config"));
    let fresh = files(fresh.path());
    let drifted: Vec<_> = fresh
        .keys()
        .chain(committed.keys())
        .filter(|path| committed.get(*path) != fresh.get(*path))
        .collect();
    assert!(
        drifted.is_empty(),
        "run hack/generate, as these differ from the code: {drifted:?}"
    );
}

#[tokio::test]
async fn so_is_the_api_reference() {
    let committed = fs::read_to_string(repository().join("docs/reference.md")).unwrap();
    assert!(
        committed == run(slipway(&["reference"])).await.ok(),
        "run hack/generate, as docs/reference.md is stale"
    );
}

#[tokio::test]
async fn the_samples_of_both_versions_become_ready() {
    let space = space().await;
    let folders: &[&str] = if space.site.minor() >= 21 {
        &[""]
    } else {
        &["v1alpha1", "v1beta1"]
    };
    for folder in folders {
        space
            .kubectl(&[
                "apply",
                "-k",
                repository()
                    .join("config/samples")
                    .join(folder)
                    .to_str()
                    .unwrap(),
            ])
            .await
            .ok();
    }
    for kinds in ["machinedeployments,machinesets,clusters", "machines"] {
        space
            .kubectl(&[
                "wait",
                "--for=condition=Ready",
                &format!("--timeout={PATIENCE}s"),
                "--all",
                kinds,
            ])
            .await
            .ok();
    }
    assert_eq!(space.nodes().await.len(), 10);
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn kubectl_applies_it_and_a_fitted_tree_is_the_same_as_install() {
        let site = Site::bare().await;
        let fitted = tempfile::tempdir().unwrap();
        generate(fitted.path(), site.minor()).await;
        let apply = async |folder: std::path::PathBuf| {
            let mut kubectl = site.control_plane.kubectl();
            kubectl
                .arg("apply")
                .args((site.minor() >= 22).then_some("--server-side"));
            kubectl
                .args(["--field-manager=slipway-install", "-k"])
                .arg(folder);
            run(kubectl).await.ok()
        };
        let mut applied = String::new();
        // Before 1.21, kubectl's kustomize takes no folders as resources.
        if site.minor() >= 21 {
            apply(repository().join("config/default")).await;
            applied = apply(fitted.path().join("default")).await;
        } else {
            for folder in ["namespace", "crd", "rbac", "manager", "webhook"] {
                applied += &apply(fitted.path().join(folder)).await;
            }
        }

        let installed = run(site.slipway(&["install", "--wait=false"])).await.ok();
        assert_eq!(installed.lines().count(), applied.lines().count());
        assert!(
            installed.lines().all(|line| line.ends_with(" unchanged")),
            "{installed}"
        );
        assert!(
            installed.contains("deployment.apps/slipway-controller-manager"),
            "{installed}"
        );
    }
}
