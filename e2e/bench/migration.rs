//! Migrates 10,000 Machines, and has a bare client make the same writes in a cluster of its own.

use crate::{figures::Figures, gauge, harness::*, old_server::OldServer};
use futures::{StreamExt, stream};
use slipway_operator::migration::{MIGRATION_ANNOTATION, MIGRATION_USER};
use std::time::{Duration, Instant};

const PER_SET: usize = 100;
/// As many requests at once as the migration makes.
const CONCURRENCY: usize = 16;

/// Sets with their Machines, all modelled on the recorded ones.
fn fleet(machines: usize) -> Vec<(Value, Vec<Value>)> {
    let recorded: Value = serde_json::from_str(include_str!("../legacy/fleet.json")).unwrap();
    let like = |kind: Kind, name: String, owners: Value| {
        let metadata = json!({"name": name, "uid": format!("old-{name}"), "ownerReferences": owners, "selfLink": null, "resourceVersion": null});
        merged(
            recorded[kind.plural()]["items"][0].clone(),
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}),
        )
    };
    let pool = |index| {
        let set = like(SET.old(), format!("set-{index}"), Value::Null);
        let owner = json!([{"apiVersion": SET.old().api_version, "kind": SET.name, "name": name(&set), "uid": set["metadata"]["uid"], "controller": true}]);
        (
            set,
            (0..PER_SET)
                .map(|number| {
                    like(
                        MACHINE.old(),
                        format!("set-{index}-{number}"),
                        owner.clone(),
                    )
                })
                .collect(),
        )
    };
    (0..machines / PER_SET).map(pool).collect()
}

/// The time, and the peak memory in MiB.
async fn migration(fleet: &[(Value, Vec<Value>)]) -> (Duration, f64) {
    let site = Site::bare().await;
    let discovery = serde_json::from_str(include_str!("../legacy/discovery.json")).unwrap();
    let server = OldServer::start(&site, discovery, Value::Null).await;
    for (set, machines) in fleet {
        server.insert(SET.old(), set.clone());
        for machine in machines {
            server.insert(MACHINE.old(), machine.clone());
        }
    }
    let _manager = site.manager(&["--controllers=none"]).await;
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    let mut command = tokio::process::Command::from(site.slipway(&[
        "migrate",
        "run",
        "--yes",
        "--accept=all",
        &url,
    ]));
    let started = Instant::now();
    let mut peak = 0.0;
    let mut child = command
        .current_dir(site.control_plane.dir())
        .spawn()
        .unwrap();
    let process = child.id().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = gauge::peak_mebibytes(process).unwrap_or(peak);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert!(child.wait().await.unwrap().success());
    (started.elapsed(), peak)
}

/// One create and one status write for each object. As the migrator, the client skips admission.
async fn bare_client(fleet: &[(Value, Vec<Value>)], as_migrator: bool) -> Duration {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;
    let mut space = site.space_named("default");
    let kinds = slipway_api::kinds::all(&Default::default());
    if as_migrator {
        for crd in ["machines.cluster.k8s.io", "machinesets.cluster.k8s.io"] {
            let under_way = annotated(MIGRATION_ANNOTATION, "true");
            space.patch(CRD, crd, under_way).await.ok();
        }
        let file = kube::config::Kubeconfig::read_from(site.control_plane.kubeconfig()).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default())
            .await
            .unwrap();
        config.proxy_url = None;
        config.auth_info.impersonate = Some(MIGRATION_USER.to_owned());
        config.auth_info.impersonate_groups = Some(vec!["system:masters".to_owned()]);
        space.client = config.try_into().unwrap();
    }
    let prepare = |kind: Kind, object: &Value| {
        let converted = kinds
            .iter()
            .find(|registered| registered.name() == kind.name)
            .unwrap()
            .convert(object, "v1beta1")
            .unwrap();
        (kind, merged(converted, json!({"metadata": {"uid": null}})))
    };
    let machines = fleet
        .iter()
        .flat_map(|(_, machines)| machines)
        .map(|machine| prepare(MACHINE, machine));
    let objects = fleet
        .iter()
        .map(|(set, _)| prepare(SET, set))
        .chain(machines)
        .collect::<Vec<_>>();
    let write = async |(kind, object): &(Kind, Value)| {
        let mut created = space
            .call("POST", *kind, "", "application/json", object)
            .await
            .ok();
        created["status"] = object["status"].clone();
        space
            .call(
                "PUT",
                *kind,
                &format!("/{}/status", name(object)),
                "application/json",
                &created,
            )
            .await
            .ok();
    };
    let started = Instant::now();
    stream::iter(&objects)
        .for_each_concurrent(CONCURRENCY, write)
        .await;
    started.elapsed()
}

pub async fn measure(figures: &mut Figures) {
    let fleet = fleet(10_000);
    let (ours, peak) = migration(&fleet).await;
    let floor = bare_client(&fleet, false).await;
    let unchecked = bare_client(&fleet, true).await;
    figures.add(
        "migration",
        &[
            ("seconds", ours.as_secs_f64()),
            ("peak MiB", peak),
            ("bare client seconds", floor.as_secs_f64()),
            (
                "bare client seconds without admission",
                unchecked.as_secs_f64(),
            ),
        ],
    );
}
