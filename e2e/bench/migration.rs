//! Migrates a busy fleet on each route, and has a bare client make the same writes in a cluster of
//! its own.

use crate::{
    aggregation::etcd_flags, figures::Figures, gauge, harness::*, old_server::OldServer,
    traffic::with_writers,
};
use futures::{StreamExt, stream};
use std::{
    cell::Cell,
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use tokio::io::{AsyncBufReadExt, BufReader};

/// Sets, each with its Machines.
type Fleet = Vec<(Value, Vec<Value>)>;

const PER_SET: usize = 100;
/// As many requests at once as the migration makes.
const CONCURRENCY: usize = 16;

/// All are modelled on the recorded ones.
fn fleet(machines: usize) -> Fleet {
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

/// Migrates the fleet while one client writes and another reads. Returns the seconds until the CRDs
/// took writes.
async fn migration(fleet: Fleet, work: &str, through_etcd: bool, figures: &mut Figures) -> f64 {
    let site = Site::bare().await;
    let discovery = serde_json::from_str(include_str!("../legacy/discovery.json")).unwrap();
    let server = OldServer::start(&site, discovery, Value::Null).await;
    for (set, machines) in fleet {
        server.insert(SET.old(), set);
        for machine in machines {
            server.insert(MACHINE.old(), machine);
        }
    }
    let _manager = site.manager(&["--controllers=none"]).await;
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    let mut command = site.slipway(&["migrate", "run", "--yes", "--accept=all", &url]);
    command.current_dir(site.control_plane.dir());
    if through_etcd {
        command.args(etcd_flags(&site));
    }

    let space = site.space_named("default");
    let failed_reads = Cell::new(0);
    let running = async {
        tokio::select! {
            timing = time_run(command) => timing,
            () = keep_reading(&space, &failed_reads) => unreachable!(),
        }
    };
    let machine = [(MACHINE.old(), object(MACHINE.old(), "", json!({})))];
    let (timing, acknowledged) = with_writers(&space, &machine, running).await;
    let list = async || space.call("GET", MACHINE, "", "", &Value::Null).await;
    let machines = until("the Machines", list, |reply| reply.code == 200).await;
    acknowledged.assert_kept_in(items(&machines.body["items"]));

    let refusal = acknowledged.longest_refusal.get();
    figures.add(
        work,
        &[
            ("seconds", timing.until_writable),
            ("seconds in all", timing.total),
            ("peak MiB", timing.peak_mebibytes),
            ("longest refusal seconds", refusal.as_secs_f64()),
            ("failed reads", failed_reads.get().into()),
        ],
    );
    timing.until_writable
}

#[derive(Default)]
struct Timing {
    until_writable: f64,
    total: f64,
    peak_mebibytes: f64,
}

async fn time_run(command: Command) -> Timing {
    let mut command = tokio::process::Command::from(command);
    let started = Instant::now();
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let process = child.id().unwrap();

    let mut timing = Timing::default();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        // The peak never falls, and the last line comes after all work on objects.
        timing.peak_mebibytes = gauge::peak_mebibytes(process).unwrap_or(timing.peak_mebibytes);
        timing.total = started.elapsed().as_secs_f64();
        if line.starts_with("The CRDs take writes") {
            timing.until_writable = timing.total;
        }
        if !line.starts_with("  ") {
            eprintln!(
                "{:6.1} s {:4.0} MiB  {line}",
                timing.total, timing.peak_mebibytes
            );
        }
    }
    assert!(child.wait().await.unwrap().success());
    timing.total = started.elapsed().as_secs_f64();
    timing
}

/// Reads one Machine, and lists an empty namespace. The list fails while the API server's cache is
/// far behind.
async fn keep_reading(space: &Space<'_>, failures: &Cell<u32>) {
    let empty = space.site.space_named("kube-public");
    loop {
        for (space, path) in [(space, "/set-0-0"), (&empty, "")] {
            let reply = space
                .call("GET", MACHINE.old(), path, "", &Value::Null)
                .await;
            if reply.code != 200 {
                eprintln!("a read failed: {reply:?}");
                failures.set(failures.get() + 1);
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// One create and one status write for each object.
async fn bare_client(fleet: &Fleet) -> Duration {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;
    let space = site.space_named("default");
    let kinds = slipway_api::kinds::all(&Default::default());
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

pub async fn measure_through_api(figures: &mut Figures) {
    migration(fleet(10_000), "migration", false, figures).await;
    let floor = bare_client(&fleet(10_000)).await.as_secs_f64();
    figures.add("migration", &[("bare client seconds", floor)]);
}

/// The bare client creates a tenth of the fleet, since it only gets slower with more.
pub async fn measure_through_etcd(figures: &mut Figures) {
    let work = "migration through etcd";
    let ours = migration(fleet(100_000), work, true, figures).await;
    let floor = bare_client(&fleet(10_000)).await.as_secs_f64();
    figures.add(
        work,
        &[
            ("ms for each Machine", ours / 100.0),
            ("bare client ms for each Machine", floor / 10.0),
        ],
    );
}
