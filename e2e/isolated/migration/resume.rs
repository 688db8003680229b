//! A migration that is killed at each of its steps.

use super::*;

const STEPS: [&str; 9] = [
    "Backed up",
    "Installing",
    "Copying",
    "Waiting for 2s",
    "Cutting over",
    "The CRDs answer",
    "Verifying again",
    "Giving dependents",
    "Resuming the controllers",
];

async fn kill_at(site: &Site, command: &str, step: &str) {
    kill_at_each(
        site,
        GROUP,
        &[command, "--yes", "--backup=fleet.json"],
        &[step],
    )
    .await;
}

#[tokio::test]
async fn killed_at_every_step_it_still_carries_everything() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = old_fleet(&site).await;
    let _manager = site.manager(&["--controllers=none"]).await;
    let partner = |name: &str| {
        json!([{
            "apiVersion": MACHINE.old().api_version,
            "kind": "Machine",
            "name": name,
            "uid": format!("old-{name}"),
        }])
    };
    for (name, owner) in [("hen", "egg"), ("egg", "hen")] {
        server.insert(
            MACHINE.old(),
            merged(owned(name, partner(owner)), json!({"spec": {}})),
        );
    }
    for step in STEPS {
        kill_at(&site, "run", step).await;
        // Simulate a write that reached the old server after the switch, when no watch was left to
        // see it.
        if step == "The CRDs answer" {
            assert_eq!(report(&site, &["status"]).await["phase"], "CuttingOver");
            server.insert(
                MACHINE.old(),
                object(
                    MACHINE.old(),
                    "unseen",
                    json!({"versions": {"kubelet": "1.12.0"}}),
                ),
            );
        }
    }
    // The last run finds the Lease of a killed run, and must wait for it to expire.
    let lease = json!({
        "metadata": {"name": format!("slipway-migration.{GROUP}")},
        "spec": {"holderIdentity": "dead"},
    });
    site.space_named("kube-system")
        .create(LEASE, &lease)
        .await
        .ok();
    let last = run(migrate(&site, &["run", "--yes"])).await;
    assert!(
        last.stderr.contains("whether dead is still migrating") && last.stdout.contains("Done"),
        "{last:?}"
    );

    await_collector(
        &space,
        SET,
        pool(SET, "canary", 0, json!({}))["spec"].take(),
    )
    .await;
    assert_migrated(&server.objects(), &list_all(&space, &OLD_KINDS).await, true);
    let dependent = space.get(CONFIG_MAP, "master-bootstrap").await;
    assert_eq!(
        owners(&dependent),
        [reference_to(&space.get(MACHINE, "master").await, true)]
    );
    assert!(
        dependent["metadata"]["annotations"].is_null() && server.store.borrow().writes.is_empty()
    );
}

#[tokio::test]
async fn it_rolls_back_from_every_phase_and_with_no_manager() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = old_fleet(&site).await;
    let source = server.objects();
    let dependent = space.get(CONFIG_MAP, "master-bootstrap").await;
    for (step, rollback_step) in [
        ("Installing", "Pausing"),
        ("Waiting for 2s", "Routing back"),
        ("The CRDs answer", "Giving dependents"),
        ("Giving dependents", "Removing"),
    ] {
        let manager = site.manager(&[]).await;
        kill_at(&site, "run", step).await;
        manager.stop("KILL").await;
        kill_at(&site, "rollback", rollback_step).await;
        run(migrate(&site, &["run", "--yes"]))
            .await
            .fails(1, "a rollback is unfinished");
        run(migrate(&site, &["rollback", "--yes"])).await.ok();

        assert_eq!(report(&site, &["status"]).await["phase"], Value::Null);
        assert_eq!(
            space.get(MACHINE.old(), "master").await["metadata"]["uid"],
            owners(&dependent)[0]["uid"],
            "{step}"
        );
        assert_eq!(
            owners(&space.get(CONFIG_MAP, "master-bootstrap").await),
            owners(&dependent),
            "{step}"
        );
        assert!(
            space.list(CRD).await.is_empty() && space.list(MUTATING).await.is_empty(),
            "{step}"
        );
    }
    await_collector(&space, MACHINE.old(), json!({})).await;
    assert_eq!(
        (
            server.objects(),
            owners(&space.get(CONFIG_MAP, "master-bootstrap").await)
        ),
        (source, owners(&dependent))
    );
}
