//! The steps up to the release that stores v2.

use crate::{
    cluster::{
        GADGET, WIDGET, api, apply, assert_refused, await_served, in_etcd, install, merge,
        stored_versions, version_of, versions_in_etcd,
    },
    policy,
    releases::{only_v2, serves_v2, stores_v2},
};
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};
use slipway_framework::{
    LocalCluster,
    operator::{InstallError, StorageChange},
    testenv::wait_until,
};
use std::{cell::Cell, collections::BTreeMap, time::Duration};

/// More than one page.
const WIDGETS: usize = 110;
const TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) async fn create_objects(cluster: &LocalCluster) {
    await_served(cluster, "v1").await;
    for index in 0..WIDGETS {
        let name = format!("widget-{index:03}");
        let spec = json!({"colour": "red"});
        apply(cluster, (WIDGET, "v1", &name), "painter", spec)
            .await
            .unwrap();
    }
    for colour in ["red", "mauve"] {
        let spec = json!({"colour": colour});
        apply(cluster, (GADGET, "v1", colour), "painter", spec)
            .await
            .unwrap();
    }

    let widgets = api(cluster, WIDGET, "v1");
    let status = Patch::Merge(json!({"status": {"phase": "Dry"}}));
    widgets
        .patch_status("widget-000", &PatchParams::default(), &status)
        .await
        .unwrap();

    let finalizer = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    merge(&widgets, "widget-001", finalizer).await.unwrap();
    widgets
        .delete("widget-001", &DeleteParams::default())
        .await
        .unwrap();

    let untracked = json!({"metadata": {"managedFields": [{}]}});
    merge(&widgets, "widget-002", untracked).await.unwrap();
}

/// The first release's manager still runs, as an old Pod would.
pub(crate) async fn nothing_is_trimmed_while_the_manager_cannot_convert(cluster: &LocalCluster) {
    install(cluster, stores_v2(), &["--wait=false"])
        .await
        .unwrap();
    let result = stores_v2()
        .rewrite_objects(
            &cluster.client(),
            Duration::from_secs(1),
            |_obstacle| {},
            |_change| {},
        )
        .await;
    assert!(
        matches!(result, Err(InstallError::RewriteTimedOut { .. })),
        "{result:?}"
    );
    assert_eq!(stored_versions(cluster, WIDGET).await, ["v1", "v2"]);
    assert_eq!(versions_in_etcd(cluster).await, ["v1"]);
}

pub(crate) async fn going_back_to_the_old_stored_version_trims_too(cluster: &mut LocalCluster) {
    cluster.upgrade(serves_v2()).await.unwrap();
    for kind in [WIDGET, GADGET] {
        assert_eq!(stored_versions(cluster, kind).await, ["v1"]);
    }
}

pub(crate) async fn the_stored_version_cannot_be_retired(cluster: &LocalCluster) {
    let reason = "First install a release that serves v1 and stores a version that this one has";
    for flags in [
        &[][..],
        &["--allow-downgrade"],
        &["--dry-run"],
        &["--storage-only"],
    ] {
        assert_refused(cluster, only_v2(), flags, reason).await;
    }
}

pub(crate) async fn without_waiting_nothing_is_rewritten(cluster: &LocalCluster) {
    install(cluster, stores_v2(), &["--wait=false"])
        .await
        .unwrap();
    assert_eq!(stored_versions(cluster, WIDGET).await, ["v1", "v2"]);
    assert_eq!(versions_in_etcd(cluster).await, ["v1"]);
    assert_refused(cluster, only_v2(), &[], "install --storage-only").await;
}

pub(crate) async fn a_migration_is_left_to_migrate(cluster: &LocalCluster) {
    let successor = stores_v2().needs_migration_from("v1");
    assert_refused(cluster, successor, &["--storage-only"], "migrate run").await;
    assert_eq!(versions_in_etcd(cluster).await, ["v1"]);
}

/// The kill comes when the Widgets are done, and before the Gadgets are begun.
pub(crate) async fn a_killed_rewrite_trims_only_what_it_finished(cluster: &LocalCluster) {
    let widgets = api(cluster, WIDGET, "v1");
    let (sender, mut changes) = tokio::sync::mpsc::unbounded_channel();
    let report = move |change| sender.send(change).unwrap();
    let rewrite = stores_v2().rewrite_objects(&cluster.client(), TIMEOUT, |_obstacle| {}, report);

    // Each write depends on the one before it, so a lost one shows in the count.
    let acknowledged = Cell::new(0);
    let is_killed = Cell::new(false);
    let count = async {
        while !is_killed.get() {
            let Ok(widget) = widgets.get("widget-050").await else {
                continue;
            };
            let count = widget.data["spec"]["count"].as_i64().unwrap_or(0);
            assert!(count >= acknowledged.get(), "a write was lost");
            if merge(
                &widgets,
                "widget-050",
                json!({"spec": {"count": count + 1}}),
            )
            .await
            .is_ok()
            {
                acknowledged.set(count + 1);
            }
        }
    };
    let delete = async {
        let has_begun = async || version_in_etcd(cluster, "widget-003").await == "v2";
        wait_until("the rewrite to begin", has_begun).await.unwrap();
        widgets
            .delete("widget-099", &DeleteParams::default())
            .await
            .unwrap();
    };
    let kill = async {
        let change = tokio::select! {
            biased;
            Some(change) = changes.recv() => change,
            result = rewrite => panic!("it ended before the kill: {result:?}"),
        };
        is_killed.set(true);
        change
    };
    let (change, (), ()) = tokio::join!(kill, count, delete);

    assert!(
        matches!(change, StorageChange::Rewritten { objects, .. } if objects >= WIDGETS - 1),
        "{change}"
    );
    let objects = in_etcd(cluster).await;
    assert!(acknowledged.get() > 0);
    assert!(objects["widget-050"]["spec"]["count"].as_i64() >= Some(acknowledged.get()));
    assert!(!objects.contains_key("widget-099"));
    assert_eq!(stored_versions(cluster, WIDGET).await, ["v2"]);
    assert_eq!(stored_versions(cluster, GADGET).await, ["v1", "v2"]);
    assert_eq!(version_of(&objects["mauve"]), "v1");
}

async fn version_in_etcd(cluster: &LocalCluster, name: &str) -> String {
    version_of(&in_etcd(cluster).await[name])
}

/// The frozen Widget was rewritten through its status. A Gadget has no such way.
pub(crate) async fn a_refused_object_is_named_and_keeps_its_version_listed(cluster: &LocalCluster) {
    let refusal = install(cluster, stores_v2(), &["--wait"])
        .await
        .unwrap_err();
    assert!(
        refusal.contains("mauve: ") && refusal.contains(policy::MESSAGE),
        "{refusal}"
    );
    assert_eq!(stored_versions(cluster, GADGET).await, ["v1", "v2"]);
    assert_eq!(version_in_etcd(cluster, "red").await, "v2");
    assert_eq!(version_in_etcd(cluster, "widget-005").await, "v2");
}

/// The new manager has a default that the Gadgets lack, and a rule that one of them breaks.
pub(crate) async fn an_upgrade_finishes_the_rewrite(
    cluster: &mut LocalCluster,
    before: &BTreeMap<String, Value>,
) {
    cluster.upgrade(stores_v2()).await.unwrap();
    assert_eq!(stored_versions(cluster, GADGET).await, ["v2"]);
    assert_eq!(versions_in_etcd(cluster).await, ["v2"]);

    let mut after = in_etcd(cluster).await;
    after.remove("widget-050");
    assert_eq!(after.len(), before.len() - 2);
    for (name, object) in after {
        let old = &before[&name];
        assert_eq!(object["metadata"], old["metadata"], "{name}");
        assert_eq!(
            object["spec"],
            json!({"paint": old["spec"]["colour"]}),
            "{name}"
        );
        assert_eq!(object["status"], old["status"], "{name}");
    }

    let label = json!({"metadata": {"labels": {"a": "b"}}});
    let refusal = merge(&api(cluster, GADGET, "v2"), "mauve", label)
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("no mauve"), "{refusal}");
}
