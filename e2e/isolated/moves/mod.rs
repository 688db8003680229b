//! `slipway move`, between two control planes that each have a manager and a garbage collector.
//!
//! The target is also the workload cluster of every Cluster here, so each move makes a cluster
//! manage itself. Both managers write one ledger, which shows every server built or destroyed.

mod interruptions;
mod providers;
mod refusals;
mod whole;

use crate::harness::*;
use slipway::relocate::Move;
use std::collections::BTreeMap;
use tokio::sync::OnceCell;

const HOST: Kind = Kind {
    name: "Host",
    ..CLUSTER
};
const KINDS: [Kind; 9] = [
    CLUSTER,
    CONTROL_PLANE,
    DEPLOYMENT,
    SET,
    MACHINE,
    CLASS,
    HEALTH_CHECK,
    ADDON,
    HOST,
];
const MOVING: &str = "cluster.k8s.io/moving";
const HOOK: &str = "pre-terminate.delete.hook.machine.cluster.k8s.io/test";
/// The name of a move's ConfigMaps and Lease.
const RECORD: &str = "slipway-move";

/// Objects by `KIND/NAME`.
type Objects = BTreeMap<String, Value>;

/// One namespace on both sites. At first only the source has it.
struct Pair<'a> {
    source: Space<'a>,
    target: Space<'a>,
}

impl Pair<'_> {
    /// A new namespace with the Cluster `c`, once that is connected.
    async fn new() -> Self {
        static SITES: OnceCell<[(Site, Manager); 2]> = OnceCell::const_new();
        let start = async || {
            let source = Site::with_ledger(&[ALONE]).await;
            let ledger = format!("--simulated-ledger={}", source.0.ledger().display());
            [source, Site::running(&[ALONE, &ledger]).await]
        };
        let [(source, _), (target, _)] = SITES.get_or_init(start).await;
        let source = source.space().await;
        let target = target.space_named(&source.name);

        let kubeconfig = std::fs::read_to_string(target.site.control_plane.kubeconfig()).unwrap();
        put_secret(&source, "c-kubeconfig", &kubeconfig).await;
        let infrastructure =
            json!({"spec": {"provider": {"config": {"kind": "SimulatedCluster"}}}});
        let labels = json!({"metadata": {"labels": {"addons": "yes"}}});
        let cluster = merged(merged(cluster("c"), infrastructure), labels);
        source.create(CLUSTER, &cluster).await.ok();
        source.await_ready(CLUSTER, "c").await;
        Self { source, target }
    }

    fn reversed(&self) -> Self {
        Self {
            source: self.target.clone(),
            target: self.source.clone(),
        }
    }

    fn relocation(&self) -> Move {
        let source = self.source.client.clone();
        Move::new(source, self.target.client.clone(), &self.source.name)
    }

    /// Runs `slipway move`.
    async fn command(&self, args: &[&str]) -> Ran {
        let mut command = self.source.site.slipway(&["move", "-n", &self.source.name]);
        let kubeconfig = self.target.site.control_plane.kubeconfig();
        command.arg("--to-kubeconfig").arg(kubeconfig).args(args);
        run(command).await
    }

    /// Adds a running deployment of one, the Machine `going` that a hook keeps from being destroyed,
    /// and a Host that it has claimed. That makes two servers.
    async fn add_small_fleet(&self) {
        let space = &self.source;
        let workers = pool(DEPLOYMENT, "workers", 1, simulated(json!({})));
        space.create(DEPLOYMENT, &workers).await.ok();
        let going = merged(
            object(MACHINE, "going", simulated(json!({}))),
            annotated(HOOK, ""),
        );
        space.create(MACHINE, &going).await.ok();
        let host = json!({
            "address": "127.0.0.1",
            "keySecret": {"name": "ssh-key"},
            "hostKey": "ssh-ed25519 AAAA",
            "claimedBy": "going",
        });
        space.create(HOST, &object(HOST, "h", host)).await.ok();

        space.await_ready(DEPLOYMENT, "workers").await;
        space.await_ready(MACHINE, "going").await;
        space.delete(MACHINE, "going").await.ok();
        await_hook(space).await;
        space.await_reason(HOST, "h", "Ready", "Claimed").await;
    }

    /// Checks that `here` has the objects and runs them, and that nothing of a move is left.
    async fn assert_settled(&self, here: &Space<'_>, expected: &Objects) {
        let found = objects(here).await;
        assert!(found.keys().eq(expected.keys()), "{:?}", found.keys());
        assert!(!found.values().any(is_moving), "{found:#?}");

        let mut count = 0;
        for space in [&self.source, &self.target] {
            count += objects(space).await.len();
            assert_eq!(space.get(CONFIG_MAP, RECORD).await, Value::Null);
            assert!(!space.list(SECRET).await.iter().any(is_moving));
        }
        assert_eq!(count, expected.len(), "the other cluster has objects too");
    }
}

async fn put_secret(space: &Space<'_>, name: &str, value: &str) {
    let secret = json!({"metadata": {"name": name}, "stringData": {"value": value}});
    space.create(SECRET, &secret).await.ok();
}

async fn await_hook(space: &Space<'_>) {
    space
        .await_reason(MACHINE, "going", "Deleting", "WaitingForPreTerminateHook")
        .await;
}

/// Lets the deletion of the Machine `going` finish.
async fn release_hook(space: &Space<'_>) {
    let patch = annotated(HOOK, Value::Null);
    space.patch(MACHINE, "going", patch).await.ok();
    space.await_gone(MACHINE, "going").await;
}

/// All of Slipway's objects in the namespace.
async fn objects(space: &Space<'_>) -> Objects {
    let mut objects = Objects::new();
    for kind in KINDS {
        for object in space.list(kind).await {
            objects.insert(format!("{}/{}", kind.name, name(&object)), object);
        }
    }
    objects
}

fn is_moving(object: &Value) -> bool {
    object["metadata"]["annotations"][MOVING].is_string()
}
