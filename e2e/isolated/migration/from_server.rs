//! A whole migration from the aggregated server, and its rollback.

use super::*;
use crate::machines::POWERED_OFF;
use std::os::unix::fs::PermissionsExt;

/// Adds edge cases that the recorded fleet lacks, and returns the Secret that has several owners.
async fn add_edge_cases(space: &Space<'_>, server: &OldServer) -> Value {
    let keeper = space
        .create(CONFIG_MAP, &json!({"metadata": {"name": "keeper"}}))
        .await
        .ok();
    let mut negative = pool(SET.old(), "negative", -1, json!({}));
    negative["metadata"]["ownerReferences"] = json!([reference_to(&keeper, false)]);
    let negative = server.insert(SET.old(), negative);
    let simulated = json!({
        "providerConfig": {"value": {"kind": "SimulatedMachine"}},
        "versions": {"kubelet": kubelet(2)},
    });
    let finalized =
        json!({"metadata": {"finalizers": ["machine.cluster.k8s.io", "example.com/hold"]}});
    server.insert(
        MACHINE.old(),
        merged(object(MACHINE.old(), "simulated", simulated), finalized),
    );
    for name in ["doomed", "replaced"] {
        server.insert(MACHINE.old(), object(MACHINE.old(), name, json!({})));
    }
    let template = json!({
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c", "image": "clusterapi:0"}]},
    });
    let spec =
        json!({"replicas": 2, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    space
        .create(WORKLOAD, &object(WORKLOAD, "old", spec))
        .await
        .ok();
    let master = space.get(MACHINE.old(), "master").await;
    space
        .create(
            SECRET,
            &owned(
                "shared",
                json!([reference_to(&negative, false), reference_to(&master, true)]),
            ),
        )
        .await
        .ok()
}

async fn check_plan(site: &Site, server: &OldServer) {
    site.install().await.fails(
        1,
        "an aggregated server serves v1alpha1.cluster.k8s.io, so nothing was installed. See \
         `slipway migrate plan`",
    );
    let plan = report(site, &["plan"]).await;
    let objects = |section: &str| {
        items(&plan[section])
            .iter()
            .map(|entry| text(&entry["object"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        plan["counts"],
        json!({"Cluster": 1, "MachineDeployment": 1, "MachineSet": 5, "Machine": 10}),
        "{plan:#}"
    );
    assert_eq!(
        objects("invalid"),
        ["MachineSet default/broken", "MachineSet default/negative"],
        "{plan:#}"
    );
    assert_eq!(
        objects("dependents"),
        [
            "ConfigMap default/master-bootstrap",
            "Secret default/shared"
        ]
    );
    assert_eq!(plan["terminating"], json!(["Machine default/leaving"]));
    assert_eq!(
        plan["oldControllers"],
        json!(["deployment/default/old looks like one"])
    );
    assert_eq!(
        json!([
            plan["droppedFields"],
            plan["missingPermissions"],
            plan["blockers"]
        ]),
        json!([[], [], []])
    );
    assert!(
        run(migrate(site, &["plan"]))
            .await
            .ok()
            .contains("UIDs will change")
    );
    assert!(
        server.store.borrow().writes.is_empty()
            && site.space_named("default").list(CRD).await.is_empty()
    );
}

/// Runs the migration, and writes to the old server at the two moments when a write is easiest to
/// lose.
async fn migrate_under_writes(space: &Space<'_>, server: &OldServer) {
    let site = space.site;
    let old = MACHINE.old();
    let mut running = Running::start(migrate(
        site,
        &["run", "--backup=fleet.json", "--scale-down=default/old"],
    ));
    running.await_output("[y/N]").await;
    assert_eq!(report(site, &["status"]).await["phase"], "Copying");
    assert_eq!(space.get(WORKLOAD, "old").await["spec"]["replicas"], 0);
    run(migrate(site, &["run", "--yes"]))
        .await
        .fails(1, "only one migration may run at a time");
    for refused in [
        space.patch(MACHINE, "master", annotated("a", "b")).await,
        space
            .patch(
                MACHINE,
                "master/status",
                json!({"status": {"phase": "Failed"}}),
            )
            .await,
        space.delete(MACHINE, "master").await,
        space
            .create(MACHINE, &object(MACHINE, "intruder", json!({})))
            .await,
    ] {
        assert!(
            text(&refused.body["message"]).contains("is being migrated"),
            "{refused:?}"
        );
        assert_eq!(refused.code, 429);
        assert_eq!(refused.body["details"]["retryAfterSeconds"], 1);
    }
    assert!(space.nodes().await.is_empty(), "the controllers are held");

    space
        .create(old, &object(old, "added", json!({})))
        .await
        .ok();
    space
        .patch(
            old,
            "master",
            json!({"metadata": {"labels": {"edited": "yes"}}}),
        )
        .await
        .ok();
    space
        .create(
            SECRET,
            &owned(
                "meanwhile",
                json!([reference_to(&space.get(old, "added").await, true)]),
            ),
        )
        .await
        .ok();
    for name in ["doomed", "replaced"] {
        space.delete(old, name).await.ok();
    }
    space
        .create(
            old,
            &object(old, "replaced", json!({"versions": {"kubelet": "1.12.0"}})),
        )
        .await
        .ok();
    server.store.send_modify(|store| store.is_stalled = true);
    let late = async {
        space
            .create(old, &object(old, "late", json!({})))
            .await
            .ok()
    };
    let cut_over = async {
        server
            .store
            .subscribe()
            .wait_for(|store| store.writes.len() == 6)
            .await
            .map(drop)
            .unwrap();
        // The watch ends while the admin thinks, so the cut-over starts over.
        server.store.send_modify(|store| store.restarts += 1);
        running.answer("yes\n").await;
        running
            .await_output("lost the watch on the old server")
            .await;
        running.await_output("The CRDs answer").await;
        server.store.send_modify(|store| store.is_stalled = false);
    };
    tokio::join!(late, cut_over);
    running.succeeds().await;
}

#[tokio::test]
async fn a_live_fleet_moves_with_no_gap_and_no_churn_and_comes_back() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = old_fleet(&site).await;
    let secret = add_edge_cases(&space, &server).await;
    let bootstrap = space.get(CONFIG_MAP, "master-bootstrap").await;
    let registration = space.get(API_SERVICE, &server.api_service()).await;
    check_plan(&site, &server).await;

    // Leader election is off: the rollback removes the manager's right to the Lease, and a leader
    // would then exit.
    let manager = site.manager(&["--leader-elect=false"]).await;
    with_readers(
        &space,
        MACHINE.old(),
        9,
        migrate_under_writes(&space, &server),
    )
    .await;
    let backup = site.control_plane.dir().join("fleet.json");
    assert_eq!(
        backup.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(
        slipway_migrate::Backup::read(&backup)
            .unwrap()
            .items()
            .count(),
        17
    );
    assert_eq!(report(&site, &["status"]).await["counts"]["Machine"], 11);
    assert_eq!(report(&site, &["run", "--yes"]).await["phase"], "Done");

    for (kind, name) in [
        (DEPLOYMENT, "workers"),
        (SET, "batch"),
        (MACHINE, "simulated"),
    ] {
        space.await_ready(kind, name).await;
    }
    await_collector(
        &space,
        SET,
        pool(SET, "canary", 0, json!({}))["spec"].take(),
    )
    .await;
    let mut copies = list_all(&space, &OLD_KINDS).await;
    let source = server.objects();
    let by_controllers = json!({
        "metadata": {"labels": {"cluster.x-k8s.io/deployment-name": null}},
        "spec": {"providerID": null},
    });
    for copy in &mut copies {
        json_patch::merge(copy, &by_controllers);
    }
    assert_migrated(&source, &copies, false);
    let negative = space.get(SET, "negative").await;
    let master = space.get(MACHINE, "master").await;
    assert_eq!(
        owners(&space.get(SECRET, "shared").await),
        [reference_to(&master, true), reference_to(&negative, false)]
    );
    assert_eq!(
        owners(&space.get(CONFIG_MAP, "master-bootstrap").await),
        [reference_to(&master, true)]
    );
    assert_eq!(
        owners(&space.get(SECRET, "meanwhile").await),
        [reference_to(&space.get(MACHINE, "added").await, true)]
    );
    assert_eq!(
        space
            .create(SET, &pool(SET, "invalid", 20_000, json!({})))
            .await
            .code,
        422,
        "admission is on"
    );
    assert_eq!(
        space.get(DEPLOYMENT.old(), "workers/scale").await["spec"]["replicas"],
        3
    );
    site.install().await.ok();

    let newer = space
        .create(MACHINE, &object(MACHINE, "newer", json!({})))
        .await
        .ok();
    space
        .create(SECRET, &owned("newer", json!([reference_to(&newer, true)])))
        .await
        .ok();
    space
        .patch(SET, "broken", json!({"spec": {"replicas": 1}}))
        .await
        .ok();
    space.delete(MACHINE, "added").await.ok();
    let declined = run_with_input(migrate(&site, &["rollback"]), "no\n")
        .await
        .fails(1, "nothing was changed")
        .stderr;
    for loss in [
        "Machine default/newer was created",
        "MachineSet default/broken was changed: spec",
        "Machine default/added was deleted",
    ] {
        assert!(declined.contains(loss), "{declined}");
    }
    server.store.send_modify(|store| store.is_down = true);
    run(migrate(&site, &["rollback", "--yes", "--timeout=3s"]))
        .await
        .fails(1, "gave up waiting for the old server");
    assert_eq!(
        (
            space.list(MACHINE.old()).await.len(),
            &report(&site, &["status"]).await["phase"]
        ),
        (11, &json!("Done"))
    );
    server.store.send_modify(|store| store.is_down = false);
    run(migrate(&site, &["rollback", "--yes"])).await.ok();

    await_collector(&space, MACHINE.old(), json!({})).await;
    assert_eq!(
        (server.objects(), space.list(MACHINE.old()).await.len()),
        (source, 11)
    );
    assert_eq!(
        space.get(API_SERVICE, &server.api_service()).await["spec"],
        registration["spec"]
    );
    assert_eq!(owners(&space.get(SECRET, "shared").await), owners(&secret));
    assert_eq!(
        owners(&space.get(CONFIG_MAP, "master-bootstrap").await),
        owners(&bootstrap)
    );
    let newer = space.get(SECRET, "newer").await;
    assert!(newer.is_object() && owners(&newer).is_empty());
    assert_eq!(space.get(WORKLOAD, "old").await["spec"]["replicas"], 2);
    assert!(
        space.nodes().await[0]["metadata"]["annotations"][POWERED_OFF].is_null(),
        "no provider was called"
    );
    assert!(
        [
            space.list(CRD).await,
            space.list(MUTATING).await,
            space.list(VALIDATING).await
        ]
        .concat()
        .is_empty()
    );
    assert!(
        server
            .store
            .borrow()
            .writes
            .iter()
            .all(|write| !write.contains("dryRun"))
    );

    // The same manager serves a second migration, and its caches must not be those of the first.
    let machines = names(&space.list(MACHINE.old()).await);
    run(migrate(&site, &["run", "--yes"])).await.ok();
    manager.await_log("controllers resumed").await;
    space.await_ready(DEPLOYMENT, "workers").await;
    assert_eq!(names(&space.list(MACHINE).await), machines);
}
