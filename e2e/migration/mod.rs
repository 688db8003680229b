//! `slipway migrate`, with the real garbage collector at work.

mod any_api;
mod from_backup;
mod from_server;
mod in_place;
mod old_server;
mod refusals;
mod resume;
mod signs;

use crate::harness::*;
use old_server::{API_SERVICE, OldServer};
use std::{cell::Cell, process::Stdio, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

const GROUP: &str = "cluster.k8s.io";
const CONFIG_MAP: Kind = Kind {
    name: "ConfigMap",
    ..SECRET
};
const WORKLOAD: Kind = Kind {
    api_version: "apps/v1",
    name: "Deployment",
    is_namespaced: true,
};
const OLD_KINDS: [Kind; 4] = [CLUSTER.old(), DEPLOYMENT.old(), SET.old(), MACHINE.old()];

/// The recorded fleet behind an old server, with its Nodes, its ConfigMap and the garbage collector.
async fn old_fleet(site: &Site) -> OldServer {
    let server = old_fleet_without_collector(site).await;
    site.control_plane.start_controller_manager().await.unwrap();
    server
}

async fn old_fleet_without_collector(site: &Site) -> OldServer {
    let discovery = serde_json::from_str(include_str!("../legacy/discovery.json")).unwrap();
    let server = OldServer::start(site, discovery, Value::Null).await;
    let space = site.space_named("default");
    let fleet: Value = serde_json::from_str(include_str!("../legacy/fleet.json")).unwrap();
    for kind in OLD_KINDS {
        for recorded in items(&fleet[kind.plural()]["items"]) {
            let mut object = recorded.clone();
            object["apiVersion"] = json!(kind.api_version);
            object["kind"] = json!(kind.name);
            server
                .store
                .send_modify(|store| drop(store.put(&kind.plural(), object, true)));
        }
    }
    for kind in [NODE, CONFIG_MAP] {
        for recorded in items(&fleet[kind.plural()]["items"]) {
            space
                .create(
                    kind,
                    &merged(
                        recorded.clone(),
                        json!({"metadata": {"uid": null, "resourceVersion": null}}),
                    ),
                )
                .await
                .ok();
        }
    }
    server
}

fn reference_to(owner: &Value, is_controller: bool) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"], "controller": is_controller})
}

fn owned(name: &str, references: Value) -> Value {
    json!({"metadata": {"name": name, "ownerReferences": references}})
}

fn owners(object: &Value) -> Vec<Value> {
    let mut references = items(&object["metadata"]["ownerReferences"]).to_vec();
    references.sort_by_key(|it| (it["kind"].to_string(), it["name"].to_string()));
    references
}

async fn list_all(space: &Space<'_>, kinds: &[Kind]) -> Vec<Value> {
    let lists = futures::future::join_all(kinds.iter().map(async |kind| {
        let stamp = json!({"apiVersion": kind.api_version, "kind": kind.name});
        Vec::from_iter(
            space
                .list(*kind)
                .await
                .into_iter()
                .map(|it| merged(it, stamp.clone())),
        )
    }));
    lists.await.concat()
}

/// Without what Go's encoder adds or omits freely.
fn data(value: &Value) -> Value {
    let Some(fields) = value.as_object() else {
        return value.clone();
    };
    let fields = fields
        .iter()
        .map(|(name, field)| (name.clone(), data(field)))
        .filter(|(_, field)| !field.is_null());
    Some(serde_json::Map::from_iter(fields))
        .filter(|it| !it.is_empty())
        .into()
}

/// Checks that `copies` hold all that `originals` do, and that references follow their owners. Controllers, if they
/// ran, may have written status and annotations since.
#[track_caller]
fn assert_carried(originals: &[Value], copies: &[Value], with_status: bool) {
    let key = |it: &Value| format!("{} {}", text(&it["kind"]), name(it));
    let sorted_keys =
        |objects: &[Value]| std::collections::BTreeSet::from_iter(objects.iter().map(key));
    assert_eq!(sorted_keys(copies), sorted_keys(originals));
    let copy_of = |it: &Value| copies.iter().find(|copy| key(copy) == key(it)).unwrap();
    for original in originals {
        let copy = copy_of(original);
        let group = text(&original["apiVersion"]).split('/').next().unwrap();
        let essence = |it: &Value| {
            let metadata = &it["metadata"];
            let status = Some(&it["status"]).filter(|_| with_status);
            // A pool's controller adds this one.
            let finalizers = Vec::from_iter(
                items(&metadata["finalizers"])
                    .iter()
                    .filter(|name| *name != "cluster.k8s.io/pool"),
            );
            data(
                &json!({"spec": it["spec"], "status": status, "labels": metadata["labels"], "finalizers": finalizers, "deleting": is_deleting(it)}),
            )
        };
        assert_eq!(essence(copy), essence(original), "{}", key(original));
        let mut annotations = merged(json!({}), data(&original["metadata"]["annotations"]))
            .as_object()
            .cloned()
            .filter(|_| with_status)
            .unwrap_or_default();
        if copy["metadata"]["uid"] != original["metadata"]["uid"] {
            annotations.insert(
                format!("migration.{group}/original-uid"),
                original["metadata"]["uid"].clone(),
            );
            annotations.insert(
                format!("migration.{group}/original-creation-time"),
                original["metadata"]["creationTimestamp"].clone(),
            );
        }
        annotations.iter().for_each(|(name, value)| {
            assert_eq!(copy["metadata"]["annotations"][name], *value, "{copy}")
        });

        let unversioned = |reference: Value| merged(reference, json!({"apiVersion": null}));
        let followed = owners(original).into_iter().map(|reference| {
            match originals
                .iter()
                .find(|it| it["metadata"]["uid"] == reference["uid"])
            {
                Some(owner) => merged(reference, json!({"uid": copy_of(owner)["metadata"]["uid"]})),
                None => reference,
            }
        });
        assert_eq!(
            Vec::from_iter(owners(copy).into_iter().map(unversioned)),
            Vec::from_iter(followed.map(unversioned))
        );
    }
}

/// Waits until the garbage collector acts on `kind`, by which time it has looked at that kind's other objects too.
async fn await_collector(space: &Space<'_>, kind: Kind, spec: Value) {
    let owner = space.create(kind, &object(kind, "canary", spec)).await.ok();
    space
        .create(
            CONFIG_MAP,
            &owned("canary", json!([reference_to(&owner, false)])),
        )
        .await
        .ok();
    space.delete(kind, "canary").await.ok();
    space.await_gone(CONFIG_MAP, "canary").await;
}

/// Does `work` while one client lists at the old version and kubectl at whichever it prefers. Neither may see fewer than `least`.
async fn with_readers<T>(
    space: &Space<'_>,
    kind: Kind,
    least: usize,
    work: impl Future<Output = T>,
) -> T {
    let is_over = Cell::new(false);
    let by_client = async || space.list(kind).await.len();
    let by_kubectl = async || {
        // Without a cache it goes by discovery as that is at this moment.
        let home = tempfile::tempdir().unwrap();
        let mut kubectl = space.site.control_plane.kubectl();
        kubectl
            .env("HOME", home.path())
            .args(["get", &kind.plural(), "-o", "name"]);
        run(kubectl).await.ok().lines().count()
    };
    let work = async {
        let result = work.await;
        is_over.set(true);
        result
    };
    tokio::join!(
        work,
        read_until(&is_over, 20, least, by_client),
        read_until(&is_over, 700, least, by_kubectl)
    )
    .0
}

async fn read_until(
    is_over: &Cell<bool>,
    pause_ms: u64,
    least: usize,
    count: impl AsyncFn() -> usize,
) {
    let mut reads = 0;
    while !is_over.get() {
        assert!(count().await >= least, "a short list after {reads} reads");
        reads += 1;
        tokio::time::sleep(Duration::from_millis(pause_ms)).await;
    }
    assert!(reads > 1);
}

/// `slipway migrate`, with its backups in the control plane's folder. `run` and `plan` get the site's webhook URL.
fn migrate(site: &Site, args: &[&str]) -> std::process::Command {
    let mut command = site.slipway(&[&["migrate"], args].concat());
    if ["run", "plan"].contains(&args[0]) && !args.iter().any(|it| it.starts_with("--crds")) {
        command
            .arg(format!(
                "--webhook-url=https://127.0.0.1:{}",
                site.webhook_port
            ))
            .arg("--providers=simulated");
    }
    command
        .args((args[0] == "run").then_some("--quiet-period=2s"))
        .current_dir(site.control_plane.dir());
    command
}

async fn report(site: &Site, args: &[&str]) -> Value {
    serde_json::from_str(
        &run(migrate(site, &[args, &["-o", "json"]].concat()))
            .await
            .ok(),
    )
    .unwrap()
}

/// Starts `slipway migrate` once for each step, and kills it when it says that step.
async fn kill_at_each(site: &Site, group: &str, args: &[&str], steps: &[&str]) {
    for step in steps {
        let mut running = Running::start(migrate(site, args));
        running.says(step).await;
        running.kill(site, group).await;
    }
}

/// A command whose progress the test follows.
struct Running {
    child: Child,
    unread: String,
    said: String,
}

impl Running {
    fn start(command: std::process::Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self {
            child: command.spawn().unwrap(),
            unread: String::new(),
            said: String::new(),
        }
    }

    async fn read_more(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let count = self
            .child
            .stderr
            .as_mut()
            .unwrap()
            .read(&mut bytes)
            .await
            .unwrap();
        self.unread += &String::from_utf8_lossy(&bytes[..count]);
        self.said += &String::from_utf8_lossy(&bytes[..count]);
        count > 0
    }

    async fn says(&mut self, words: &str) {
        while !self.unread.contains(words) {
            assert!(
                self.read_more().await,
                "it ended without saying {words:?}:\n{}",
                self.said
            );
        }
        self.unread = self.unread.split_once(words).unwrap().1.to_owned();
    }

    async fn answer(&mut self, answer: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(answer.as_bytes())
            .await
            .unwrap();
    }

    async fn succeeds(mut self) {
        while self.read_more().await {}
        assert!(self.child.wait().await.unwrap().success(), "{}", self.said);
    }

    /// Deleting the Lease spares the next run the wait for it to expire.
    async fn kill(mut self, site: &Site, group: &str) {
        self.child.kill().await.unwrap();
        site.space_named("kube-system")
            .delete(LEASE, &format!("slipway-migration.{group}"))
            .await;
    }
}
