//! A real server with three versions moves while clients write to it.

use super::{
    real_server::{CLAIM, CLAIMS, RESOURCES, VERSIONS, claim, claim_at_v1beta1, open_crd},
    traffic::with_writers,
    *,
};

/// The claims that no client is writing, at each version, with all of their metadata.
async fn views(space: &Space<'_>) -> Vec<Value> {
    let mut claims = list_all(space, &CLAIMS).await;
    claims.retain(|claim| !name(claim).starts_with("busy"));
    // This server keeps no generation for a claim, and a CRD shows that as 1.
    let ignored = json!({"metadata": {"resourceVersion": null, "generation": null}});
    let view = |claim| without_empty(&merged(claim, ignored.clone()));
    claims.into_iter().map(view).collect()
}

async fn aggregated_versions(space: &Space<'_>) -> Vec<String> {
    let mut api_services = space.list(API_SERVICE).await;
    api_services.retain(|api_service| api_service["spec"]["service"].is_object());
    let version = |api_service: &Value| text(&api_service["spec"]["version"]).to_owned();
    api_services.iter().map(version).collect()
}

/// Creates claims that own each other and a Secret, each through another version. Returns the Secret.
async fn create_claims(space: &Space<'_>) -> Value {
    let [v1, v1beta2, v1beta1] = CLAIMS;
    let held = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    let owner = space.create(v1beta1, &claim_at_v1beta1("owner")).await.ok();
    let references = json!([reference_to(&owner, true)]);
    let dependent = merged(claim("dependent"), owned("dependent", references.clone()));
    space.create(v1beta2, &dependent).await.ok();
    let leaving = merged(claim("leaving"), json!({"apiVersion": v1.api_version}));
    space.create(v1, &merged(leaving, held)).await.ok();
    space.delete(v1, "leaving").await.ok();

    space.create(SECRET, &owned("token", references)).await.ok()
}

#[tokio::test]
async fn all_versions_move_onto_an_operator_through_etcd_with_their_identity() {
    let site = real_server::start_with_only_claims(&[], &[]).await;
    let space = site.space_named("default");
    let secret = create_claims(&space).await;
    let originals = views(&space).await;
    let [v1, v1beta2, v1beta1] = CLAIMS;

    claim_operator::start_manager(&site).await;
    let destination = claim_operator::destination(&site);
    let migration = claim_operator::migration(&site);
    let templates = [(v1beta2, claim("")), (v1beta1, claim_at_v1beta1(""))];
    let moving = with_readers(&space, v1beta1, 3, Box::pin(migration.run(&destination)));
    let (status, acknowledged) = with_writers(&space, &templates, moving).await;

    let status = status.unwrap();
    assert!(
        status.keeps_identity && status.conflicts.is_empty(),
        "{status}"
    );
    assert!(aggregated_versions(&space).await.is_empty());
    acknowledged.assert_kept_in(&space.list(v1).await);
    assert_eq!(views(&space).await, originals);
    assert_eq!(space.get(SECRET, "token").await, secret);
    let stored = site.control_plane.stored_objects(RESOURCES).await.unwrap();
    assert!(
        stored
            .iter()
            .all(|claim| claim["apiVersion"] == v1.api_version)
    );

    // The collector watches the CRDs, so it must not see the rollback delete the copies.
    site.control_plane.start_controller_manager().await.unwrap();
    await_collector(&space, v1beta2, claim("")["spec"].take()).await;

    // The managed fields still count, whichever version they name.
    let mut other_class = claim("owner");
    other_class["spec"]["devices"]["requests"][0]["exactly"]["deviceClassName"] = json!("fpga");
    let refused = space
        .apply(v1beta2, "owner?fieldManager=other", &other_class)
        .await;
    assert!(
        text(&refused.body["message"]).contains("conflict with"),
        "{refused:?}"
    );

    assert!(
        Box::pin(migration.rollback(Some(&destination)))
            .await
            .unwrap()
    );
    assert_eq!(
        aggregated_versions(&space).await,
        ["v1", "v1beta1", "v1beta2"]
    );
    await_collector(&space, v1beta2, claim("")["spec"].take()).await;
    assert_eq!(views(&space).await, originals);
    assert_eq!(space.get(SECRET, "token").await, secret);
    assert!(space.list(CRD).await.is_empty());
}

#[tokio::test]
async fn an_encrypted_kind_moves_only_through_the_api() {
    let key = json!({"name": "a", "secret": "AAAAAAAAAAAAAAAAAAAAAA=="});
    let rule = json!({
        "resources": [format!("resourceclaims.{RESOURCES}")],
        "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}],
    });
    let encryption = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [rule],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, encryption.to_string()).unwrap();
    let flag = format!("--encryption-provider-config={}", file.path().display());
    let site = real_server::start_with_only_claims(&[&flag], &[]).await;
    let space = site.space_named("default");
    create_claims(&space).await;
    site.control_plane.start_controller_manager().await.unwrap();

    // Without conversion, the CRD can serve only the two versions whose schemas agree.
    let crd = open_crd(CLAIM, &VERSIONS[..2]).to_string();
    std::fs::write(site.control_plane.dir().join("claims.json"), crd).unwrap();
    let [v1, v1beta2, _] = CLAIMS;
    let originals = list_all(&space, &[v1]).await;
    let plain = ["run", "--crds=claims.json", "--yes", ACCEPT_ALL];
    let etcd = etcd_flags(&site);
    let through_etcd = [&plain[..], &etcd.each_ref().map(String::as_str)].concat();

    // This prefix is the old server's, which has a kube-system Namespace too.
    run(migrate(
        &site,
        &[&through_etcd[..], &["--etcd-prefix=/old"]].concat(),
    ))
    .await
    .fails(1, "this etcd is not the cluster's, or --etcd-prefix");
    run(migrate(&site, &through_etcd))
        .await
        .fails(1, "stores resourceclaims.resource.k8s.io encrypted");
    assert!(
        site.control_plane
            .stored_objects(RESOURCES)
            .await
            .unwrap()
            .is_empty()
    );
    run(migrate(&site, &plain))
        .await
        .fails(1, "the migration began with --etcd-endpoints");
    run(migrate(&site, &["rollback", "--group", RESOURCES, "--yes"]))
        .await
        .ok();

    let moving = with_readers(&space, v1, 3, run(migrate(&site, &plain)));
    let (ran, acknowledged) = with_writers(&space, &[(v1beta2, claim(""))], moving).await;
    assert!(!ran.ok().contains("not replayed"));
    assert!(aggregated_versions(&space).await.is_empty());

    let mut copies = list_all(&space, &[v1]).await;
    acknowledged.assert_kept_in(&copies);
    copies.retain(|copy| !name(copy).starts_with("busy"));
    assert_migrated(&originals, &copies, true);
    // The reference named v1beta1, which is no longer served.
    let owner = space.get(v1, "owner").await;
    assert_eq!(
        owners(&space.get(SECRET, "token").await),
        [reference_to(&owner, true)]
    );
    assert!(!json!(copies).to_string().contains("staging"));
}
