//! The steps from the release that stores v2 to the one that lacks v1.

use crate::{
    cluster::{
        GADGET, WIDGET, apply, assert_refused, await_served, crd, in_etcd, install, version_of,
    },
    releases::{GROUP, only_v1, only_v2},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use slipway_framework::{LocalCluster, operator::Installation, testenv::wait_until};
use std::cell::Cell;

pub(crate) async fn a_downgrade_is_refused(cluster: &LocalCluster) {
    assert_refused(cluster, only_v1(), &[], "this is a downgrade").await;
    assert_refused(
        cluster,
        only_v1(),
        &["--storage-only"],
        "this is a downgrade",
    )
    .await;
    assert_refused(
        cluster,
        only_v1(),
        &["--allow-downgrade"],
        "stores v2, which this release lacks",
    )
    .await;
}

pub(crate) async fn a_dry_run_retires_nothing(cluster: &LocalCluster) {
    let before = crd(cluster, WIDGET).await;
    let installation = Installation::in_pods("stored-system", "stored:4").unwrap();
    let preview = only_v2()
        .preview_install(&cluster.client(), installation)
        .await
        .unwrap();

    let expected = format!("widgets.{GROUP}: would convert managedFields to v2, and retire v1");
    assert_eq!(preview.storage_changes[0], expected);
    let mut differences = preview.differences.iter();
    let widgets = differences
        .find(|difference| difference.label.contains("widgets"))
        .unwrap();
    assert_eq!(
        widgets.merged["spec"]["conversion"],
        json!({"strategy": "None"})
    );
    assert_eq!(crd(cluster, WIDGET).await.spec, before.spec);
}

/// A v1 client goes on applying for as long as v1 is served.
pub(crate) async fn retiring_loses_no_write_of_an_old_client(cluster: &LocalCluster) {
    let is_installed = Cell::new(false);
    let acknowledged = Cell::new(0);
    let write = async {
        let widget = (WIDGET, "v1", "widget-004");
        while !is_installed.get() {
            let count = acknowledged.get() + 1;
            let spec = json!({"colour": "red", "count": count});
            match apply(cluster, widget, "painter", spec).await {
                Ok(_) => acknowledged.set(count),
                Err(kube::Error::Api(status)) if status.code == 404 => break,
                Err(_) => {}
            }
        }
    };
    let retire = async {
        let result = install(cluster, only_v2(), &[]).await;
        is_installed.set(true);
        result.unwrap();
    };
    tokio::join!(write, retire);

    let spec = crd(cluster, WIDGET).await.spec;
    assert_eq!(spec.versions.len(), 1);
    assert_eq!(spec.conversion.unwrap().strategy, "None");

    let objects = in_etcd(cluster).await;
    assert!(acknowledged.get() > 0);
    assert!(objects["widget-004"]["spec"]["count"].as_i64() >= Some(acknowledged.get()));
    assert_eq!(objects["mauve"]["metadata"]["generation"], 1);
    for (name, object) in &objects {
        if name != "widget-002" {
            let entries = object["metadata"]["managedFields"].as_array().unwrap();
            assert!(
                entries.iter().all(|entry| version_of(entry) == "v2"),
                "{object}"
            );
        }
    }
}

pub(crate) async fn field_managers_keep_their_fields(cluster: &LocalCluster) {
    await_served(cluster, "v2").await;
    for object in [(WIDGET, "v2", "widget-004"), (GADGET, "v2", "red")] {
        let conflict = apply(cluster, object, "rival", json!({"paint": "blue"})).await;
        let conflict = conflict.unwrap_err().to_string();
        assert!(
            conflict.contains("painter") && conflict.contains(".spec.paint"),
            "{conflict}"
        );

        let pruned = apply(cluster, object, "painter", json!({"count": 7})).await;
        assert_eq!(pruned.unwrap().data["spec"], json!({"count": 7}));
    }
}

/// The version is removed as Helm or kustomize would do it, with no `install` before.
pub(crate) async fn entries_at_a_removed_version_are_repaired(cluster: &LocalCluster) {
    let crds = Api::<CustomResourceDefinition>::all(cluster.client());
    let set_versions = async |versions: Value| {
        let patch = Patch::Merge(json!({"spec": {"versions": versions}}));
        let name = format!("gadgets.{GROUP}");
        crds.patch(&name, &PatchParams::default(), &patch)
            .await
            .unwrap();
    };
    let v2 = json!(crd(cluster, GADGET).await.spec.versions[0]);
    let mut beta = v2.clone();
    beta["name"] = json!("v2beta1");
    beta["storage"] = json!(false);

    set_versions(json!([v2, beta])).await;
    let spec = json!({"paint": "green"});
    let is_applied = async || {
        apply(
            cluster,
            (GADGET, "v2beta1", "green"),
            "painter",
            spec.clone(),
        )
        .await
        .is_ok()
    };
    wait_until("v2beta1 to be served", is_applied)
        .await
        .unwrap();
    set_versions(json!([v2])).await;

    let rival = async || {
        let result = apply(
            cluster,
            (GADGET, "v2", "green"),
            "rival",
            json!({"paint": "blue"}),
        )
        .await;
        result.unwrap_err().to_string()
    };
    let is_broken = async || rival().await.contains("invalid group/version");
    wait_until("server-side apply to fail", is_broken)
        .await
        .unwrap();

    install(cluster, only_v2(), &["--storage-only"])
        .await
        .unwrap();
    let conflict = rival().await;
    assert!(conflict.contains("conflict with \"painter\""), "{conflict}");
}
