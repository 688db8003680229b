//! `slipway migrate`, with the real garbage collector at work.

pub mod aggregation;
mod any_api;
pub mod claim_operator;
mod from_backup;
mod from_server;
mod generated_crds;
mod in_place;
mod kubermatic;
mod late_writes;
pub mod old_server;
pub mod real_server;
mod refusals;
mod resume;
mod risks;
mod shared_keys;
mod signs;
mod stand_aside;
pub mod traffic;
mod versions;

use crate::harness::*;
use aggregation::{API_SERVICE, etcd_flags};
use old_server::OldServer;
use std::{cell::Cell, collections::BTreeSet, process::Stdio, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

const GROUP: &str = "cluster.k8s.io";
/// The risks that the tests' fleets and servers have on purpose.
const FIXTURES_RISKS: &str =
    "--accept=uids,subresources,versions,conversion,webhooks,finalizers,providers";
const ACCEPT_ALL: &str = "--accept=all";
const WORKLOAD: Kind = Kind {
    api_version: "apps/v1",
    name: "Deployment",
    is_namespaced: true,
};
const OLD_KINDS: [Kind; 4] = [CLUSTER.old(), DEPLOYMENT.old(), SET.old(), MACHINE.old()];

/// Starts an old server that holds the recorded fleet, creates the fleet's Nodes and ConfigMap, and
/// starts the garbage collector.
async fn old_fleet(site: &Site) -> OldServer {
    let server = old_fleet_without_collector(site).await;
    site.control_plane.start_controller_manager().await.unwrap();
    server
}

async fn old_fleet_without_collector(site: &Site) -> OldServer {
    let discovery = serde_json::from_str(include_str!("../../legacy/discovery.json")).unwrap();
    let server = OldServer::start(site, discovery, Value::Null).await;
    let space = site.space_named("default");
    let fleet: Value = serde_json::from_str(include_str!("../../legacy/fleet.json")).unwrap();
    for kind in OLD_KINDS {
        for recorded in items(&fleet[kind.plural()]["items"]) {
            let mut object = recorded.clone();
            object["apiVersion"] = json!(kind.api_version);
            object["kind"] = json!(kind.name);
            server.store.send_modify(|store| {
                store.put(&kind.plural(), object, true);
            });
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
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name(owner),
        "uid": owner["metadata"]["uid"],
        "controller": is_controller,
    })
}

fn owned(name: &str, references: Value) -> Value {
    json!({"metadata": {"name": name, "ownerReferences": references}})
}

fn owners(object: &Value) -> Vec<Value> {
    let mut references = items(&object["metadata"]["ownerReferences"]).to_vec();
    references
        .sort_by_key(|reference| (reference["kind"].to_string(), reference["name"].to_string()));
    references
}

async fn list_all(space: &Space<'_>, kinds: &[Kind]) -> Vec<Value> {
    let lists = futures::future::join_all(kinds.iter().map(async |kind| {
        let stamp = json!({"apiVersion": kind.api_version, "kind": kind.name});
        space
            .list(*kind)
            .await
            .into_iter()
            .map(|object| merged(object, stamp.clone()))
            .collect::<Vec<_>>()
    }));
    lists.await.concat()
}

/// Removes nulls and empty objects, which Go's encoder adds or omits freely.
fn without_empty(value: &Value) -> Value {
    let Some(fields) = value.as_object() else {
        return value.clone();
    };
    let mut kept = serde_json::Map::new();
    for (name, field) in fields {
        let field = without_empty(field);
        if !field.is_null() {
            kept.insert(name.clone(), field);
        }
    }
    if kept.is_empty() {
        Value::Null
    } else {
        Value::Object(kept)
    }
}

/// Checks that `copies` hold all that `originals` do, and that owner references point at the
/// owners' copies. Pass `false` for `with_status` if controllers have run, since they may have
/// changed status and annotations.
#[track_caller]
fn assert_migrated(originals: &[Value], copies: &[Value], with_status: bool) {
    let original_keys: BTreeSet<_> = originals.iter().map(kind_and_name).collect();
    let copy_keys: BTreeSet<_> = copies.iter().map(kind_and_name).collect();
    assert_eq!(copy_keys, original_keys);

    for original in originals {
        let copy = find_copy(original, copies);
        assert_eq!(
            migrated_content(copy, with_status),
            migrated_content(original, with_status),
            "{}",
            kind_and_name(original)
        );

        for (name, value) in expected_annotations(original, copy, with_status) {
            assert_eq!(copy["metadata"]["annotations"][&name], value, "{copy}");
        }

        let mut expected_owners = Vec::new();
        for mut reference in owners(original) {
            let owner = originals
                .iter()
                .find(|owner| owner["metadata"]["uid"] == reference["uid"]);
            if let Some(owner) = owner {
                reference["uid"] = find_copy(owner, copies)["metadata"]["uid"].clone();
            }
            expected_owners.push(without_api_version(reference));
        }
        let actual_owners: Vec<_> = owners(copy).into_iter().map(without_api_version).collect();
        assert_eq!(actual_owners, expected_owners);
    }
}

fn kind_and_name(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), name(object))
}

fn find_copy<'a>(original: &Value, copies: &'a [Value]) -> &'a Value {
    let key = kind_and_name(original);
    copies
        .iter()
        .find(|copy| kind_and_name(copy) == key)
        .unwrap()
}

fn without_api_version(reference: Value) -> Value {
    merged(reference, json!({"apiVersion": null}))
}

/// The parts of an object that must be the same before and after a migration.
fn migrated_content(object: &Value, with_status: bool) -> Value {
    let metadata = &object["metadata"];
    let mut status = with_status.then(|| object["status"].clone());
    // A copy's generation may start again, so what counts is whether the latest has been observed.
    if let Some(observed) = status
        .as_mut()
        .and_then(|status| status.get_mut("observedGeneration"))
    {
        *observed = json!(*observed == metadata["generation"]);
    }
    // A pool's controller adds this finalizer, so it is not compared.
    let finalizers: Vec<_> = items(&metadata["finalizers"])
        .iter()
        .filter(|name| *name != "cluster.k8s.io/pool")
        .collect();
    without_empty(&json!({
        "spec": object["spec"],
        "status": status,
        "labels": metadata["labels"],
        "finalizers": finalizers,
        "deleting": is_deleting(object),
    }))
}

/// The annotations that `copy` must have. If it has a new UID, they include the original's UID and
/// creation time.
fn expected_annotations(
    original: &Value,
    copy: &Value,
    with_original_annotations: bool,
) -> serde_json::Map<String, Value> {
    let metadata = &original["metadata"];
    let mut annotations = match without_empty(&metadata["annotations"]) {
        Value::Object(annotations) if with_original_annotations => annotations,
        _ => serde_json::Map::new(),
    };
    if copy["metadata"]["uid"] != metadata["uid"] {
        let group = text(&original["apiVersion"]).split('/').next().unwrap();
        annotations.insert(
            format!("migration.{group}/original-uid"),
            metadata["uid"].clone(),
        );
        annotations.insert(
            format!("migration.{group}/original-creation-time"),
            metadata["creationTimestamp"].clone(),
        );
    }
    annotations
}

/// Waits until the garbage collector acts on `kind`, by which time it has looked at that kind's
/// other objects too.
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

/// Runs `work` while one client lists `kind` at the old version and kubectl lists it at the
/// preferred one. Neither may ever see fewer than `least` objects.
async fn with_readers<T>(
    space: &Space<'_>,
    kind: Kind,
    least: usize,
    work: impl Future<Output = T>,
) -> T {
    let is_over = Cell::new(false);
    let by_client = async || space.list(kind).await.len();
    let by_kubectl = async || {
        // An empty home has no discovery cache, so kubectl uses the server's current discovery.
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

/// `slipway migrate`, with its backups in the control plane's folder. `run` and `plan` get the
/// site's webhook URL, and accept [`FIXTURES_RISKS`].
fn migrate(site: &Site, args: &[&str]) -> std::process::Command {
    let mut command = site.slipway(&[&["migrate"], args].concat());
    if ["run", "plan"].contains(&args[0]) && !args.iter().any(|arg| arg.starts_with("--crds")) {
        command
            .arg(format!(
                "--webhook-url=https://127.0.0.1:{}",
                site.webhook_port
            ))
            .arg("--providers=simulated");
    }
    if ["run", "plan"].contains(&args[0]) {
        command.arg(FIXTURES_RISKS);
        // Parity takes a control plane of its own, and has tests of its own.
        command.arg("--parity-cases=0");
    }
    if args[0] == "run" && !args.iter().any(|arg| arg.starts_with("--quiet-period")) {
        command.arg("--quiet-period=2s");
    }
    command.current_dir(site.control_plane.dir());
    command
}

/// The command's JSON, which a plan prints even if a run would stop.
async fn report(site: &Site, args: &[&str]) -> Value {
    let ran = run(migrate(site, &[args, &["-o", "json"]].concat())).await;
    assert!(ran.code == 0 || args[0] == "plan", "{ran:#?}");
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"))
}

/// Starts `slipway migrate` once for each step, and kills it when it prints that step.
async fn kill_at_each(site: &Site, group: &str, args: &[&str], steps: &[&str]) {
    for step in steps {
        let mut running = Running::start(migrate(site, args));
        running.await_output(step).await;
        running.kill(site, group).await;
    }
}

/// A command whose progress the test follows.
struct Running {
    child: Child,
    /// The part of stderr that `await_output` has not matched yet.
    unmatched: String,
    /// All of stderr so far, for failure messages.
    stderr: String,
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
            unmatched: String::new(),
            stderr: String::new(),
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
        self.unmatched += &String::from_utf8_lossy(&bytes[..count]);
        self.stderr += &String::from_utf8_lossy(&bytes[..count]);
        count > 0
    }

    async fn await_output(&mut self, words: &str) {
        while !self.unmatched.contains(words) {
            assert!(
                self.read_more().await,
                "it ended without saying {words:?}:\n{}",
                self.stderr
            );
        }
        self.unmatched = self.unmatched.split_once(words).unwrap().1.to_owned();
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
        assert!(
            self.child.wait().await.unwrap().success(),
            "{}",
            self.stderr
        );
    }

    /// Kills the command and deletes its Lease, so that the next run need not wait for the Lease to
    /// expire.
    async fn kill(mut self, site: &Site, group: &str) {
        self.child.kill().await.unwrap();
        site.space_named("kube-system")
            .delete(LEASE, &format!("slipway-migration.{group}"))
            .await;
    }
}
