//! Workload clusters that all stop answering at once, as when a site loses power.

use crate::harness::*;
use futures::future::join_all;
use std::time::{Duration, Instant};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    time::sleep,
};

/// Passes connections on to an API server, until it is told to go silent.
pub struct BlackHole {
    /// An admin's kubeconfig that leads through it.
    pub kubeconfig: String,
    is_silent: watch::Sender<bool>,
}

impl BlackHole {
    pub async fn before(site: &Site) -> Self {
        let direct = kubeconfig(site);
        let (_, rest) = direct.split_once("https://").unwrap();
        let is_in_address =
            |character: char| character.is_ascii_digit() || ".:".contains(character);
        let server: String = rest
            .chars()
            .take_while(|character| is_in_address(*character))
            .collect();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let black_hole = Self {
            kubeconfig: direct.replace(&server, &listener.local_addr().unwrap().to_string()),
            is_silent: watch::Sender::new(false),
        };

        let is_silent = black_hole.is_silent.subscribe();
        tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(relay(caller, server.clone(), is_silent.clone()));
            }
        });
        black_hole
    }

    /// From now on no byte is answered, and no connection is refused or closed.
    pub fn swallow(&self) {
        self.is_silent.send_replace(true);
    }
}

async fn relay(mut caller: TcpStream, server: String, mut is_silent: watch::Receiver<bool>) {
    let pass_on = async {
        let mut upstream = TcpStream::connect(server).await?;
        upstream.set_nodelay(true)?;
        caller.set_nodelay(true)?;
        copy_bidirectional(&mut caller, &mut upstream).await
    };
    tokio::select! {
        biased;
        _ = is_silent.wait_for(|is_silent| *is_silent) => {}
        _ = pass_on => return,
    }
    tokio::io::copy(&mut caller, &mut tokio::io::sink())
        .await
        .ok();
}

pub fn kubeconfig(site: &Site) -> String {
    std::fs::read_to_string(site.control_plane.kubeconfig()).unwrap()
}

/// A namespace with the Cluster `c`, and perhaps a Machine and an add-on of that name too.
pub struct Tenant<'a>(Space<'a>);

impl<'a> Tenant<'a> {
    /// Makes this many, each of which is connected through `kubeconfig`.
    pub async fn connected(site: &'a Site, kubeconfig: &str, count: usize) -> Vec<Self> {
        // One client serves them all, so that each needs no handshake of its own.
        let first = site.space_named("default");
        let mut tenants = Vec::new();
        for _ in 0..count {
            let space = Space {
                name: format!("tenant-{:016x}", fastrand::u64(..)),
                ..first.clone()
            };
            space
                .create(NAMESPACE, &json!({"metadata": {"name": space.name}}))
                .await
                .ok();
            let secret =
                json!({"metadata": {"name": "c-kubeconfig"}, "stringData": {"value": kubeconfig}});
            space.create(SECRET, &secret).await.ok();
            let labels = json!({"metadata": {"labels": {"addons": "yes"}}});
            space
                .create(CLUSTER, &merged(cluster("c"), labels))
                .await
                .ok();
            tenants.push(Self(space));
        }
        for tenant in &tenants {
            tenant.await_current(CLUSTER).await;
        }
        tenants
    }

    /// Gives each a running Machine and an applied add-on.
    pub async fn equip(tenants: &[Self]) {
        for Self(space) in tenants {
            let node = json!({"node": {"name": space.name}});
            space
                .create(
                    MACHINE,
                    &object(MACHINE, "c", merged(simulated(json!({})), node)),
                )
                .await
                .ok();
            let metadata = json!({"name": space.name, "namespace": "default"});
            let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
            let source = json!({"metadata": {"name": "c"}, "data": {"a": manifest.to_string()}});
            space.create(CONFIG_MAP, &source).await.ok();
            let addon = json!({
                "clusterSelector": {"matchLabels": {"addons": "yes"}},
                "entries": [{"kind": "ConfigMap", "name": "c"}],
            });
            space.create(ADDON, &object(ADDON, "c", addon)).await.ok();
        }
        for tenant in tenants {
            tenant.await_current(MACHINE).await;
            tenant.await_current(ADDON).await;
        }
    }

    /// Edits each one's Machine and add-on, so that the manager has to write to every cluster.
    pub async fn give_work(tenants: &[Self]) {
        for batch in tenants.chunks(10) {
            let edits = batch.iter().map(async |tenant| {
                tenant.edit(MACHINE).await;
                tenant.edit(ADDON).await;
            });
            join_all(edits).await;
        }
    }

    /// A Machine says so only once the reconcile that was waiting for its cluster has ended.
    pub async fn await_unreachable(tenants: &[Self]) {
        for Self(space) in tenants {
            space
                .await_reason(MACHINE, "c", "Ready", "WorkloadUnreachable")
                .await;
        }
    }

    /// How long an edit to the Machine or the add-on takes to reach the cluster.
    pub async fn time_edit(&self, kind: Kind) -> Duration {
        let start = Instant::now();
        self.edit(kind).await;
        self.await_current(kind).await;
        start.elapsed()
    }

    async fn edit(&self, kind: Kind) {
        let number = fastrand::i32(60..100_000_000);
        let spec = if kind == MACHINE {
            json!({"node": {"labels": {"edit": number.to_string()}}})
        } else {
            json!({"resyncSeconds": number})
        };
        self.0.patch(kind, "c", json!({"spec": spec})).await.ok();
    }

    /// It looks far more often than the tests' usual waits, since it also takes times.
    async fn await_current(&self, kind: Kind) {
        let start = Instant::now();
        loop {
            let object = self.0.get(kind, "c").await;
            let observed = &condition(&object, "Ready")["observedGeneration"];
            if is_ready(&object) && *observed == object["metadata"]["generation"] {
                return;
            }
            assert!(start.elapsed().as_secs() < PATIENCE, "not ready: {object}");
            sleep((start.elapsed() / 20).max(Duration::from_millis(10))).await;
        }
    }
}
