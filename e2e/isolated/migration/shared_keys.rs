//! A real aggregated server whose etcd keys are those of the CRDs: a second kube-apiserver, which
//! serves `resource.k8s.io` from the cluster's own etcd.

use super::*;
use real_server::{
    CLAIM, CLAIMS, DEVICE_CLASS, KINDS, RESOURCES, claim, claim_at_v1beta1, open_crd,
};

/// The version that Kubernetes 1.34 stores.
const VERSION: &str = "v1beta2";

const RUN: [&str; 3] = ["run", "--crds=resources.json", "--yes"];
const ROLLBACK: [&str; 4] = ["rollback", "--group", RESOURCES, "--yes"];

/// A cluster that gets the group from a second API server, which stores it in this media type.
async fn site_with_old_server(media_type: &str) -> Site {
    let prefix = format!("--etcd-prefix=/registry/{RESOURCES}");
    let media_type = format!("--storage-media-type={media_type}");
    let site = real_server::start(&[VERSION], &[], &[&prefix, &media_type]).await;

    for (file, versions) in [
        ("resources.json", &[VERSION][..]),
        ("newer.json", &["v2", VERSION]),
    ] {
        let crds = KINDS
            .map(|kind| open_crd(kind, versions).to_string())
            .concat();
        std::fs::write(site.control_plane.dir().join(file), crds).unwrap();
    }
    site
}

/// Creates a class, a claim with a finalizer, and a Secret that the claim owns.
async fn create_objects(space: &Space<'_>) {
    space
        .create(DEVICE_CLASS, &object(DEVICE_CLASS, "gpu", json!({})))
        .await
        .ok();
    let held = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    let owner = space
        .create(CLAIM, &merged(claim("first"), held))
        .await
        .ok();
    let references = json!([reference_to(&owner, true)]);
    space.create(SECRET, &owned("token", references)).await.ok();
    space
        .site
        .control_plane
        .start_controller_manager()
        .await
        .unwrap();
}

/// Every object of the group and the dependent, with all of the metadata that a rewrite keeps.
async fn snapshot(space: &Space<'_>) -> Vec<Value> {
    let mut objects = list_all(space, &KINDS).await;
    // This server keeps no generation for a claim, and a CRD shows that as 1.
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.entry("generation").or_insert(json!(1));
        metadata.remove("resourceVersion");
    }
    objects.push(space.get(SECRET, "token").await);
    objects.iter().map(without_empty).collect()
}

/// The versions at which etcd holds the claims.
async fn stored_versions(site: &Site) -> Vec<String> {
    let folder = format!("{RESOURCES}/resourceclaims");
    let claims = site.control_plane.stored_objects(&folder).await.unwrap();
    let version = |claim: &Value| text(&claim["apiVersion"]).replace("resource.k8s.io/", "");
    claims.iter().map(version).collect()
}

async fn is_aggregated(space: &Space<'_>) -> bool {
    let api_service = space
        .get(API_SERVICE, &format!("{VERSION}.{RESOURCES}"))
        .await;
    api_service["spec"]["service"].is_object()
}

async fn assert_crds_stay_unserved(space: &Space<'_>) {
    let crds = space.list(CRD).await;
    assert_eq!(crds.len(), KINDS.len());
    for crd in crds {
        let versions = items(&crd["spec"]["versions"]);
        assert!(!is_deleting(&crd), "{crd}");
        assert!(
            versions.iter().all(|version| version["served"] == false),
            "{crd}"
        );
    }
}

#[tokio::test]
async fn json_is_adopted_in_place_and_given_back() {
    let site = site_with_old_server("application/json").await;
    let space = site.space_named("default");

    // Without an object, nothing shows whose keys they are.
    run(migrate(&site, &RUN))
        .await
        .fails(1, "has no object to show under which keys");
    create_objects(&space).await;
    let originals = snapshot(&space).await;

    // A rollback before the cut-over must not take the objects for copies.
    kill_at_each(&site, RESOURCES, &RUN[..2], &["over to the CRDs?"]).await;
    run(migrate(&site, &ROLLBACK)).await.ok();
    assert_crds_stay_unserved(&space).await;
    assert_eq!(snapshot(&space).await, originals);

    // The old server cannot read v2, so the rollback must store the objects as they were.
    let newer = ["run", "--crds=newer.json", "--yes"];
    kill_at_each(&site, RESOURCES, &newer, &["Storing the"]).await;
    run(migrate(&site, &newer)).await.ok();
    assert_eq!(stored_versions(&site).await, ["v2"]);
    kill_at_each(
        &site,
        RESOURCES,
        &ROLLBACK,
        &["Storing the objects", "Routing back"],
    )
    .await;
    run(migrate(&site, &ROLLBACK)).await.ok();
    assert_eq!(stored_versions(&site).await, [VERSION]);
    assert_crds_stay_unserved(&space).await;
    assert_eq!(snapshot(&space).await, originals);

    kill_at_each(&site, RESOURCES, &RUN, &["Cutting over", "The CRDs answer"]).await;
    run(migrate(&site, &RUN)).await.ok();
    assert!(!is_aggregated(&space).await);
    assert_eq!(snapshot(&space).await, originals);

    space.patch(CLAIM, "first", annotated("a", "b")).await.ok();
    space.create(CLAIM, &claim("second")).await.ok();
    let written = space.list(CLAIM).await;

    let rolled_back = run(migrate(&site, &ROLLBACK)).await;
    assert!(
        rolled_back.stderr.contains("Never delete them"),
        "{rolled_back:?}"
    );
    rolled_back.ok();
    assert!(is_aggregated(&space).await);
    assert_crds_stay_unserved(&space).await;
    let metadata = |claims: &[Value]| -> Vec<Value> {
        claims
            .iter()
            .map(|claim| claim["metadata"].clone())
            .collect()
    };
    assert_eq!(metadata(&space.list(CLAIM).await), metadata(&written));
    assert_eq!(snapshot(&space).await.last(), originals.last());
}

#[tokio::test]
async fn an_operator_adopts_all_versions_while_clients_write() {
    let prefix = format!("--etcd-prefix=/registry/{RESOURCES}");
    let args = [prefix.as_str(), "--storage-media-type=application/json"];
    let site = real_server::start_with_only_claims(&[], &args).await;
    let space = site.space_named("default");
    let oldest = CLAIMS[2];
    let original = space.create(oldest, &claim_at_v1beta1("first")).await.ok();

    claim_operator::start_manager(&site).await;
    let destination = claim_operator::destination(&site);
    let migration = claim_operator::migration(&site);
    let moving = Box::pin(migration.run(&destination));
    let templates = [(oldest, claim_at_v1beta1(""))];
    let (status, acknowledged) = traffic::with_writers(&space, &templates, moving).await;
    assert!(status.unwrap().adopted_in_place);
    acknowledged.assert_kept_in(&space.list(CLAIM).await);
    assert!(
        stored_versions(&site)
            .await
            .iter()
            .all(|version| version == "v1")
    );

    let content = |claim: &Value| json!([claim["metadata"]["uid"], claim["spec"]]);
    assert_eq!(
        content(&space.get(oldest, "first").await),
        content(&original)
    );
    assert!(
        Box::pin(migration.rollback(Some(&destination)))
            .await
            .unwrap()
    );
    assert!(is_aggregated(&space).await);
    acknowledged.assert_kept_in(&space.list(CLAIM).await);
    assert_eq!(
        content(&space.get(oldest, "first").await),
        content(&original)
    );
}

#[tokio::test]
async fn protobuf_stops_the_run_with_nothing_harmed() {
    let site = site_with_old_server("application/vnd.kubernetes.protobuf").await;
    let space = site.space_named("default");
    create_objects(&space).await;
    let originals = snapshot(&space).await;

    run(migrate(&site, &RUN))
        .await
        .fails(1, "cannot read what is under its keys");
    assert_crds_stay_unserved(&space).await;

    run(migrate(&site, &ROLLBACK)).await.ok();
    assert_crds_stay_unserved(&space).await;
    assert!(is_aggregated(&space).await);
    assert_eq!(snapshot(&space).await, originals);
}
