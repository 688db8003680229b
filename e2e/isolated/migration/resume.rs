//! A migration that is killed at each of its steps.

use super::*;

/// These have only the source's version, so they get a staging version.
const PLAIN_CRDS: &str = "--crds=crds.yaml";

const STEPS: [&str; 12] = [
    "Backed up",
    "Installing",
    "Copying",
    "Verifying the copies",
    "Catching up",
    "Cutting over",
    "The CRDs answer",
    "Unlocking",
    "The old server answers for a moment",
    "The CRDs take writes",
    "Updating owner references",
    "Resuming the controllers",
];

async fn kill_at(site: &Site, args: &[&str], step: &str) {
    let args = [args, &["--yes", "--backup=fleet.json"]].concat();
    kill_at_each(site, GROUP, &args, &[step]).await;
}

/// `run`, with the flags of the route.
fn run_args(etcd: &[String; 4], through_etcd: bool) -> Vec<&str> {
    let etcd = etcd.iter().map(String::as_str).filter(|_| through_etcd);
    ["run", ACCEPT_ALL].into_iter().chain(etcd).collect()
}

#[tokio::test]
async fn killed_at_every_step_it_still_carries_everything_through_the_api() {
    kill_at_every_step(false, &[]).await;
    kill_at_every_step(false, &[PLAIN_CRDS]).await;
}

#[tokio::test]
async fn killed_at_every_step_it_still_carries_everything_through_etcd() {
    kill_at_every_step(true, &[]).await;
    kill_at_every_step(true, &[PLAIN_CRDS]).await;
}

async fn kill_at_every_step(through_etcd: bool, destination: &[&str]) {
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
    let bootstrap = space.get(CONFIG_MAP, "master-bootstrap").await;
    let etcd = etcd_flags(&site);
    let args = [&run_args(&etcd, through_etcd), destination].concat();
    let document = repository().join("e2e/legacy/openapi.json");
    let generate = [
        "migrate",
        "crds",
        "--group",
        GROUP,
        "-f",
        document.to_str().unwrap(),
    ];
    let crds = run(slipway(&generate)).await.ok();
    std::fs::write(site.control_plane.dir().join("crds.yaml"), crds).unwrap();
    for step in STEPS {
        kill_at(&site, &args, step).await;
        // The garbage collector must come to watch the copies, and look them up while the old server
        // answers again.
        if step == "Unlocking" {
            server.store.send_modify(|store| store.restarts += 1);
        }
        // Simulate a write that reached the old server after the switch, when no watch was left to
        // see it.
        if ["The CRDs answer", "The CRDs take writes"].contains(&step) {
            let name = step.to_lowercase().replace(' ', "-");
            server.insert(
                MACHINE.old(),
                object(
                    MACHINE.old(),
                    &name,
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
    let last = run(migrate(&site, &[&args[..], &["--yes"]].concat())).await;
    assert!(
        last.stderr.contains("whether dead is still migrating") && last.stdout.contains("Done"),
        "{last:?}"
    );

    let spec = pool(SET.old(), "canary", 0, json!({}))["spec"].take();
    await_collector(&space, SET.old(), spec).await;
    assert_migrated(&server.objects(), &list_all(&space, &OLD_KINDS).await, true);
    let dependent = space.get(CONFIG_MAP, "master-bootstrap").await;
    if through_etcd {
        assert_eq!(dependent, bootstrap);
    } else {
        let kind = if destination.is_empty() {
            MACHINE
        } else {
            MACHINE.old()
        };
        let master = space.get(kind, "master").await;
        assert_eq!(owners(&dependent), [reference_to(&master, true)]);
    }
    assert!(
        dependent["metadata"]["annotations"].is_null() && server.store.borrow().writes.is_empty()
    );
}

#[tokio::test]
async fn it_rolls_back_from_every_phase_and_with_no_manager() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = old_fleet(&site).await;
    // This one has no status, so in etcd it gets the CRD's default.
    server.insert(MACHINE.old(), object(MACHINE.old(), "new", json!({})));
    let source = server.objects();
    let dependent = space.get(CONFIG_MAP, "master-bootstrap").await;
    let etcd = etcd_flags(&site);
    for (through_etcd, step, rollback_step) in [
        (false, "Installing", "Pausing"),
        (true, "Catching up", "Routing back"),
        (false, "The CRDs answer", "Giving dependents"),
        (true, "The CRDs take writes", "Giving dependents"),
        (false, "Giving dependents", "Removing"),
    ] {
        let manager = site.manager(&[]).await;
        kill_at(&site, &run_args(&etcd, through_etcd), step).await;
        manager.stop("KILL").await;
        kill_at(&site, &["rollback"], rollback_step).await;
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
    resume_and_roll_back_the_first_format(&space, &server).await;
    await_collector(&space, MACHINE.old(), json!({})).await;
    assert_eq!(
        (
            server.objects(),
            owners(&space.get(CONFIG_MAP, "master-bootstrap").await)
        ),
        (source, owners(&dependent))
    );
}

/// Puts a state of the first format on record, as a run that was killed in the cut-over left it.
async fn resume_and_roll_back_the_first_format(space: &Space<'_>, server: &OldServer) {
    let site = space.site;
    let _manager = site.manager(&["--controllers=none"]).await;
    kill_at(site, &["run", ACCEPT_ALL], "Catching up").await;

    let system = site.space_named("kube-system");
    let name = format!("slipway-migration.{GROUP}");
    let stored = system.get(CONFIG_MAP, &name).await;
    let latest: Value = serde_json::from_str(text(&stored["data"]["state.json"])).unwrap();
    let first = include_str!("../../../crates/migrate/tests/fixtures/state-v1.json");
    let mut first: Value = serde_json::from_str(first).unwrap();
    first["phase"] = json!("CuttingOver");
    for path in [
        "/source/kinds",
        "/source/origin/aggregated/apiService",
        "/crds",
    ] {
        *first.pointer_mut(path).unwrap() = latest.pointer(path).unwrap().clone();
    }
    let data = json!({"data": {"state.json": first.to_string()}});
    system.patch(CONFIG_MAP, &name, data).await.ok();

    assert_eq!(report(site, &["run", "--yes"]).await["phase"], "Done");
    assert_migrated(&server.objects(), &list_all(space, &OLD_KINDS).await, true);
    run(migrate(site, &["rollback", "--yes"])).await.ok();
}
