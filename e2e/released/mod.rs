//! CRDs and objects as released versions installed and stored them. Every later version must be
//! able to read them, so a fixture never changes.

use crate::harness::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::{Serialize, de::DeserializeOwned};
use slipway_api::{Policy, kinds, v1beta1::*};
use slipway_core::testing::breaking_changes;
use std::{fs, path::PathBuf};

/// The path of `file` in each release that has one.
fn fixtures(file: &str) -> Vec<PathBuf> {
    let releases = fs::read_dir(repository().join("e2e/released"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> = releases
        .map(|release| release.join(file))
        .filter(|path| path.is_file())
        .collect();
    assert!(!files.is_empty());
    files
}

fn lines<T: DeserializeOwned>(path: impl AsRef<std::path::Path>) -> Vec<T> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The object without the metadata that a server assigns when it is created.
fn content(object: &Value) -> Value {
    let assigned = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "managedFields",
        "selfLink",
    ];
    let removals: Value = assigned
        .into_iter()
        .map(|field| (field, Value::Null))
        .collect();
    merged(object.clone(), json!({"metadata": removals}))
}

fn kind_of(object: &Value) -> Kind {
    let [api_version, name] =
        ["apiVersion", "kind"].map(|field| &*text(&object[field]).to_owned().leak());
    Kind {
        api_version,
        name,
        is_namespaced: true,
    }
}

#[test]
fn the_crds_take_all_that_released_ones_did() {
    let kinds = kinds::all(&Policy::default());
    for path in fixtures("crds.jsonl") {
        let mut baseline = lines::<CustomResourceDefinition>(&path);
        let breaks =
            |baseline: &[_]| breaking_changes(baseline, kinds.iter().map(|kind| kind.crd()));
        assert_eq!(breaks(&baseline), [], "{path:?}");

        baseline[0].spec.versions[0].name = "v0".to_owned();
        assert!(
            breaks(&baseline)[0]
                .change
                .starts_with("the version was removed")
        );
    }
}

#[test]
fn the_types_hold_all_of_each_stored_object() {
    fn through<K: Serialize + DeserializeOwned>(object: &Value) -> Value {
        json!(serde_json::from_str::<K>(&object.to_string()).unwrap())
    }
    let kinds = kinds::all(&Policy::default());
    for stored in fixtures("objects.jsonl").iter().flat_map(lines::<Value>) {
        let kind = kinds
            .iter()
            .find(|kind| stored["kind"] == kind.name())
            .unwrap();
        let stored = kind.convert(&stored, "v1beta1").unwrap();
        let again = match kind.name() {
            "Cluster" => through::<Cluster>,
            "ClusterAddon" => through::<ClusterAddon>,
            "Host" => through::<Host>,
            "Machine" => through::<Machine>,
            "MachineClass" => through::<MachineClass>,
            "MachineDeployment" => through::<MachineDeployment>,
            "MachineHealthCheck" => through::<MachineHealthCheck>,
            "MachineSet" => through::<MachineSet>,
            other => panic!("name the type of {other} here"),
        }(&stored);
        let [again, stored] = [again, stored]
            .map(|object| slipway_core::testing::without_empty_fields(kind, &object));
        assert_eq!(again, stored);
    }
}

/// Sets or removes the annotation that lets the migration's user skip admission.
async fn mark_migration(space: &Space<'_>, value: Value) {
    let patch = annotated("operator.slipway/migration", value);
    for crd in space.list(CRD).await {
        space.patch(CRD, name(&crd), patch.clone()).await.ok();
    }
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn stored_objects_read_as_they_did_at_both_versions_and_can_be_updated() {
        for path in fixtures("objects.jsonl") {
            let (site, _manager) = Site::installed(&["--controllers=none"]).await;
            let space = site.space_named("default");
            let views = lines::<Value>(&path);
            let stored: Vec<_> = views
                .iter()
                .filter(|object| object["apiVersion"] == MACHINE.api_version)
                .collect();
            mark_migration(&space, json!("true")).await;
            for object in stored {
                let kind = kind_of(object);
                let url = format!("--raw={}", kind_of(object).url(&space.name));
                // Create the object as the migration's user, which bypasses admission, so that it is
                // stored exactly as the release stored it.
                let create = [
                    "create",
                    &url,
                    "--as=system:slipway:migration",
                    "--as-group=system:masters",
                    "-f-",
                ];
                space
                    .kubectl_with_input(&create, &content(object).to_string())
                    .await
                    .ok();
                if let Some(status) = object.get("status") {
                    space
                        .patch(
                            kind,
                            &format!("{}/status", name(object)),
                            json!({"status": status}),
                        )
                        .await
                        .ok();
                }
            }
            mark_migration(&space, Value::Null).await;
            for object in &views {
                let label = |value: Value| {
                    space.patch(
                        kind_of(object),
                        name(object),
                        json!({"metadata": {"labels": {"x": value}}}),
                    )
                };
                assert_eq!(
                    content(&space.get(kind_of(object), name(object)).await),
                    content(object)
                );
                label(json!("y")).await.ok();
                assert_eq!(label(Value::Null).await.ok()["spec"], object["spec"]);
            }
        }
    }

    #[tokio::test]
    async fn a_backup_is_restored() {
        for path in fixtures("backup.json") {
            let site = Site::bare().await;
            let _manager = site.manager(&["--controllers=none"]).await;
            let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
            let mut restore = site.slipway(&[
                "migrate",
                "run",
                "--yes",
                &url,
                "--accept=uids,providers,finalizers",
                "--from-backup",
                path.to_str().unwrap(),
            ]);
            restore.current_dir(site.control_plane.dir());
            run(restore).await.ok();

            let backup: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            let kinds = kinds::all(&Policy::default());
            assert!(items(&backup["items"]).len() > 5);
            for saved in items(&backup["items"]) {
                let space = site.space_named(text(&saved["metadata"]["namespace"]));
                let kind = kinds
                    .iter()
                    .find(|kind| saved["kind"] == kind.name())
                    .unwrap();
                let restored = space.get(kind_of(saved), name(saved)).await;
                let [saved, restored] = [saved, &restored].map(|object| {
                    let mut object = slipway_core::testing::without_empty_fields(kind, object);
                    // The generation starts again, so what counts is whether it has been observed.
                    let generation = object["metadata"]["generation"].clone();
                    if let Some(observed) = object.pointer_mut("/status/observedGeneration") {
                        *observed = json!(*observed == generation);
                    }
                    object
                });
                for part in [
                    "/spec",
                    "/status",
                    "/metadata/labels",
                    "/metadata/finalizers",
                ] {
                    assert_eq!(
                        restored.pointer(part),
                        saved.pointer(part),
                        "{part} of {}",
                        name(&saved)
                    );
                }
            }
        }
    }
}
