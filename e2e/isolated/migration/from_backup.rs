//! A backup of one cluster, restored into another.

use super::*;

#[tokio::test]
async fn a_backup_is_restored_into_another_cluster() {
    let (old_site, site) = tokio::join!(Site::bare(), Site::bare());
    // A garbage collector would take the `orphan` finalizer off below, before the backup is made.
    let server = old_fleet_without_collector(&old_site).await;
    let space = site.space_named("default");
    let elsewhere = json!({
        "metadata": {"name": "far", "namespace": "elsewhere"},
        "spec": {"versions": {"kubelet": "1.11.2"}},
    });
    let elsewhere = server.insert(MACHINE.old(), elsewhere);
    let orphaning = json!({
        "metadata": {"finalizers": ["orphan", "example.com/hold"], "deletionTimestamp": LONG_AGO},
    });
    let backup = run(migrate(&old_site, &["backup"])).await.ok();
    let mut source = server.objects();
    source.retain(|object| *object != elsewhere);
    server.insert(
        SET.old(),
        merged(pool(SET.old(), "later", 0, json!({})), orphaning),
    );
    let later = run(migrate(&old_site, &["backup", "--backup=later.json"]))
        .await
        .ok();
    let from = |backup: &str| format!("--from-backup={}", backup.trim());
    run(migrate(&old_site, &["run", &from(&backup)]))
        .await
        .fails(1, "a backup needs a cluster without one");

    space
        .create(
            CONFIG_MAP,
            &json!({"metadata": {"name": "master-bootstrap"}}),
        )
        .await
        .ok();
    let manager = site.manager(&["--controllers=none"]).await;
    run(migrate(&site, &["run", "--from-backup=kubeconfig"]))
        .await
        .fails(1, "cannot use the backup kubeconfig");
    run(migrate(&site, &["run", &from(&backup)]))
        .await
        .fails(1, "they stay locked");
    run(migrate(&site, &["run", "--yes", &from(&backup)]))
        .await
        .ok();
    assert_migrated(&source, &list_all(&space, &OLD_KINDS).await, true);
    assert_migrated(
        &[elsewhere],
        &list_all(&site.space_named("elsewhere"), &OLD_KINDS).await,
        true,
    );
    let dependent = async || space.get(CONFIG_MAP, "master-bootstrap").await;
    assert_eq!(
        owners(&dependent().await),
        [reference_to(&space.get(MACHINE, "master").await, true)]
    );

    run(migrate(&site, &["rollback", "--yes"])).await.ok();
    assert!(space.list(CRD).await.is_empty() && owners(&dependent().await).is_empty());
    run(migrate(&site, &["run", "--yes", &from(&later)]))
        .await
        .ok();
    let orphaning = space.get(SET, "later").await;
    assert!(
        is_deleting(&orphaning)
            && orphaning["metadata"]["finalizers"] == json!(["orphan", "example.com/hold"])
    );

    run(migrate(&site, &["rollback", "--yes"])).await.ok();
    drop(manager);
    restore_onto_plain_crds_and_resume(&site, &from(&backup), &source).await;
}

/// Plain CRDs are filled through the staging version. A run that is killed just before it records
/// `Done` has already removed that version, and the next one must still finish.
async fn restore_onto_plain_crds_and_resume(site: &Site, from_backup: &str, source: &[Value]) {
    let space = site.space_named("default");
    let document = repository().join("e2e/legacy/openapi.json");
    let openapi = format!("--openapi={}", document.display());
    let generate = slipway(&["migrate", "crds", "--group", GROUP, &openapi]);
    let crds = run(generate).await.ok();
    std::fs::write(site.control_plane.dir().join("crds.yaml"), crds).unwrap();

    let restore = ["run", "--crds=crds.yaml", "--yes", from_backup];
    run(migrate(site, &restore)).await.ok();
    let restored = list_all(&space, &OLD_KINDS).await;
    assert_migrated(source, &restored, true);

    let system = site.space_named("kube-system");
    let state_name = format!("slipway-migration.{GROUP}");
    let load_state = async || {
        let config_map = system.get(CONFIG_MAP, &state_name).await;
        serde_json::from_str::<Value>(text(&config_map["data"]["state.json"])).unwrap()
    };
    let mut state = load_state().await;
    assert_eq!(state["workVersion"], "migration-staging");
    state["phase"] = json!("Finishing");
    let patch = json!({"data": {"state.json": state.to_string()}});
    system.patch(CONFIG_MAP, &state_name, patch).await.ok();

    run(migrate(site, &restore)).await.ok();
    assert_eq!(load_state().await["phase"], "Done");
    assert_migrated(&restored, &list_all(&space, &OLD_KINDS).await, true);
    for crd in space.list(CRD).await {
        assert_eq!(items(&crd["spec"]["versions"]).len(), 1, "{}", name(&crd));
    }
}

#[tokio::test]
async fn the_garbage_collector_takes_nothing_whose_owner_has_a_new_uid() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    site.control_plane.start_controller_manager().await.unwrap();
    let former = |kind: Kind, name: &str| {
        json!([{
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "name": name,
            "uid": format!("old-{name}"),
        }])
    };
    let first_time = annotated("migration.cluster.k8s.io/original-creation-time", LONG_AGO);
    let machines = [("kept", "keeper"), ("stray", "absent")].map(|(name, owner)| {
        let retired = former(
            Kind {
                api_version: "apps/v1beta2",
                ..WORKLOAD
            },
            "workload",
        );
        let references = [items(&former(CONFIG_MAP, owner)), items(&retired)].concat();
        let metadata = json!({
            "namespace": "default",
            "uid": format!("old-{name}"),
            "creationTimestamp": "2020-01-01T00:00:00Z",
            "ownerReferences": references,
        });
        merged(
            merged(
                object(MACHINE.old(), name, json!({})),
                json!({"metadata": metadata}),
            ),
            first_time.clone(),
        )
    });
    let write_backup = |taken: &str| {
        let backup = json!({
            "kind": "MigrationBackup",
            "formatVersion": 1,
            "group": GROUP,
            "taken": taken,
            "definitions": [],
            "items": machines,
            "dependents": [],
        });
        std::fs::write(
            site.control_plane.dir().join("fleet.json"),
            backup.to_string(),
        )
        .unwrap();
    };
    let restore = async |flags: &[&str]| {
        run(migrate(
            &site,
            &[&["run", "--from-backup=fleet.json"], flags].concat(),
        ))
        .await
    };
    write_backup(LONG_AGO);
    let keeper = space
        .create(CONFIG_MAP, &json!({"metadata": {"name": "keeper"}}))
        .await
        .ok();
    let workload = space
        .create(WORKLOAD, &signs::workload("workload", 0, "default"))
        .await
        .ok();
    space
        .create(SECRET, &owned("exported", former(MACHINE.old(), "kept")))
        .await
        .ok();

    let _manager = site.manager(&["--controllers=none"]).await;
    restore(&["--yes"]).await.fails(
        1,
        "Machine default/stray: its owner ConfigMap absent, which this cluster lacks",
    );
    restore(&["--accept-dropped-fields"])
        .await
        .fails(1, "they stay locked");
    assert!(
        owners(&space.get(SECRET, "exported").await).is_empty(),
        "it is parked"
    );
    restore(&["--yes"])
        .await
        .fails(1, "its owner ConfigMap absent");
    restore(&["--yes", "--accept-dropped-fields"]).await.ok();

    await_collector(
        &space,
        SET,
        pool(SET, "canary", 0, json!({}))["spec"].take(),
    )
    .await;
    let kept = space.get(MACHINE, "kept").await;
    let stray = space.get(MACHINE, "stray").await;
    assert!(
        !is_deleting(&kept) && !is_deleting(&stray) && owners(&stray).len() == 1,
        "{kept} {stray}"
    );
    let uncontrolled = |owner| merged(reference_to(owner, false), json!({"controller": null}));
    assert_eq!(
        owners(&kept),
        [uncontrolled(&keeper), uncontrolled(&workload)]
    );
    assert_eq!(
        owners(&space.get(SECRET, "exported").await)[0]["uid"],
        kept["metadata"]["uid"]
    );
    assert_eq!(
        kept["metadata"]["annotations"]["migration.cluster.k8s.io/original-creation-time"],
        LONG_AGO
    );

    restore(&[]).await.ok();
    write_backup("2021-01-01T00:00:00Z");
    restore(&[])
        .await
        .fails(1, "a finished migration from the backup of");
}
