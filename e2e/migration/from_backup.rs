//! A backup of one cluster, restored into another.

use super::*;

#[tokio::test]
async fn a_backup_is_restored_into_another_cluster() {
    let (old_site, site) = tokio::join!(Site::bare(), Site::bare());
    // A garbage collector would take the `orphan` finalizer off below, before the backup is made.
    let (server, space) = (old_fleet_without_collector(&old_site).await, site.space_named("default"));
    let elsewhere =
        json!({"metadata": {"name": "far", "namespace": "elsewhere"}, "spec": {"versions": {"kubelet": "1.11.2"}}});
    let elsewhere = server.plant(MACHINE.old(), elsewhere);
    let orphaning = json!({"metadata": {"finalizers": ["orphan", "example.com/hold"], "deletionTimestamp": LONG_AGO}});
    let backup = run(migrate(&old_site, &["backup"])).await.ok();
    let mut source = server.objects();
    source.retain(|object| *object != elsewhere);
    server.plant(SET.old(), merged(pool(SET.old(), "later", 0, json!({})), orphaning));
    let later = run(migrate(&old_site, &["backup", "--backup=later.json"])).await.ok();
    let from = |backup: &str| format!("--from-backup={}", backup.trim());
    run(migrate(&old_site, &["run", &from(&backup)])).await.fails(1, "a backup needs a cluster without one");

    space.create(CONFIG_MAP, &json!({"metadata": {"name": "master-bootstrap"}})).await.ok();
    let _manager = site.manager(&["--controllers=none"]).await;
    run(migrate(&site, &["run", "--from-backup=kubeconfig"])).await.fails(1, "cannot use the backup kubeconfig");
    run(migrate(&site, &["run", &from(&backup)])).await.fails(1, "they stay locked");
    run(migrate(&site, &["run", "--yes", &from(&backup)])).await.ok();
    assert_carried(&source, &list_all(&space, &OLD_KINDS).await, true);
    assert_carried(&[elsewhere], &list_all(&site.space_named("elsewhere"), &OLD_KINDS).await, true);
    let dependent = async || space.get(CONFIG_MAP, "master-bootstrap").await;
    assert_eq!(owners(&dependent().await), [reference_to(&space.get(MACHINE, "master").await, true)]);

    run(migrate(&site, &["rollback", "--yes"])).await.ok();
    assert!(space.list(CRD).await.is_empty() && owners(&dependent().await).is_empty());
    run(migrate(&site, &["run", "--yes", &from(&later)])).await.ok();
    let orphaning = space.get(SET, "later").await;
    assert!(is_deleting(&orphaning) && orphaning["metadata"]["finalizers"] == json!(["orphan", "example.com/hold"]));
}
