//! What the manager promises to any controller, shown on a real API server with a toy operator.
#![allow(clippy::unwrap_used, clippy::panic)]

use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{Api, Client, Config, CustomResource, ResourceExt, api::PostParams, config::Kubeconfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_apply::{Applier, Options};
use slipway_core::Kind;
use slipway_operator::{
    Cache, Controller, Installation, ManagerOptions, Next, Operator, ReconcileError, Registration,
    Writer,
};
use slipway_testenv::{ControlPlane, free_port};
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Chore", namespaced)]
struct ChoreSpec {}

/// The operator's name, and its namespace.
const NAME: &str = "chores";
const NOTES_WANTED: usize = 8;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A control plane on which an operator is installed, and the settings to run its manager with.
struct Installed {
    _control_plane: ControlPlane,
    client: Client,
    config: Config,
    options: ManagerOptions,
}

/// Installs the operator, and creates a Chore for each name.
async fn install(operator: &Operator, chores: &[String]) -> Installed {
    let control_plane = ControlPlane::start().await.unwrap();
    let client = control_plane.client().unwrap();
    let kubeconfig = Kubeconfig::read_from(control_plane.kubeconfig()).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default())
        .await
        .unwrap();

    let mut options = ManagerOptions::default();
    options.webhook_bind_address = free_address();
    options.metrics_bind_address = None;
    options.health_probe_bind_address = None;
    let url = format!("https://{}", options.webhook_bind_address);
    let mut manifests = operator.manifests(&Installation::at_url(NAME, &url).unwrap());

    // The Chores go in ahead of the two webhook configurations, which have no server yet.
    let webhooks = manifests.split_off(manifests.len() - 2);
    apply(&client, &manifests).await;
    for name in chores {
        create_chore(&client, name).await;
    }
    apply(&client, &webhooks).await;

    Installed {
        _control_plane: control_plane,
        client,
        config,
        options,
    }
}

fn free_address() -> String {
    format!("127.0.0.1:{}", free_port().unwrap())
}

async fn apply(client: &Client, objects: &[Value]) {
    let applier = Applier::connect(client.clone(), Options::new("test"))
        .await
        .unwrap();
    for outcome in applier.apply(objects).await {
        outcome.unwrap();
    }
}

async fn create_chore(client: &Client, name: &str) {
    Api::default_namespaced(client.clone())
        .create(&PostParams::default(), &Chore::new(name, ChoreSpec {}))
        .await
        .unwrap();
}

/// When each reconcile began, by the object's name. One that finds no work left is also recorded
/// under `NAME done`.
type Calls = Vec<(String, Instant)>;

fn times(calls: &Calls, name: &str) -> Vec<Instant> {
    calls
        .iter()
        .filter(|(called, _)| called == name)
        .map(|(_, time)| *time)
        .collect()
}

/// Panics, fails or writes, as each Chore's name says.
struct Chores {
    notes: Cache<ConfigMap>,
    calls: watch::Sender<Calls>,
}

impl Chores {
    fn record(&self, name: String) {
        self.calls
            .send_modify(|calls| calls.push((name, Instant::now())));
    }
}

impl Controller for Chores {
    type Object = Chore;

    async fn reconcile(&self, chore: Arc<Chore>, writer: &Writer) -> Result<Next, ReconcileError> {
        let name = chore.name_any();
        self.record(name.clone());
        let is_first = times(&self.calls.borrow(), &name).len() == 1;

        match name.as_str() {
            "panics-once" if is_first => panic!("a deliberate panic"),
            "fails" => Err("a deliberate failure".into()),
            "writes" if self.notes.in_namespace("default").len() < NOTES_WANTED => {
                let mut note = ConfigMap::default();
                note.metadata.name = Some(format!("n{}", fastrand::u64(..)));
                note.metadata.namespace = chore.namespace();
                writer.create(&self.notes, &note).await?;
                Ok(Next::after(Duration::ZERO))
            }
            _ => {
                self.record(format!("{name} done"));
                Ok(Next::ON_CHANGE)
            }
        }
    }
}

fn has_seen_enough(calls: &Calls) -> bool {
    times(calls, "fails").len() >= 5 && !times(calls, "writes done").is_empty()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_lagging_cache_a_panic_and_an_error_each_harm_nothing_else() {
    let (calls, mut seen) = watch::channel(Calls::new());
    let chores = Registration::new(Kind::stored_as::<Chore>().build()).controller(|context| {
        let notes = context.cache::<ConfigMap>();
        // Delays the watch after each event, so that the cache is always behind the last write.
        notes.on_change(|_, _| {
            tokio::task::block_in_place(|| thread::sleep(Duration::from_millis(150)));
        });
        Chores { notes, calls }
    });
    let operator = Operator::new(NAME).register(chores);
    let names = ["panics-once", "fails", "writes"].map(str::to_owned);
    let installed = install(&operator, &names).await;

    let shutdown = async {
        let waiting = timeout(TIME_LIMIT, seen.wait_for(has_seen_enough));
        waiting.await.unwrap().unwrap();
    };
    let manager = operator.run(installed.config, installed.options, shutdown);
    manager.await.unwrap();

    let notes = Api::<ConfigMap>::default_namespaced(installed.client)
        .list(&Default::default())
        .await
        .unwrap();
    assert_eq!(
        notes.items.len(),
        NOTES_WANTED,
        "it acted on a cache that lacked its own write"
    );

    let calls = seen.borrow();
    assert_eq!(times(&calls, "panics-once").len(), 2);
    assert_eq!(times(&calls, "panics-once done").len(), 1);
    for (failures, pair) in times(&calls, "fails").windows(2).take(4).enumerate() {
        assert!(
            pair[1] - pair[0] >= Duration::from_millis(90 << failures),
            "retry {failures} came too soon"
        );
    }
}

/// Blocks its thread in every reconcile, as a provider with a synchronous SDK would.
struct Blocker {
    has_blocked: CancellationToken,
    unblock: CancellationToken,
}

impl Controller for Blocker {
    type Object = Chore;

    async fn reconcile(&self, _: Arc<Chore>, _: &Writer) -> Result<Next, ReconcileError> {
        self.has_blocked.cancel();
        let started = Instant::now();
        while !self.unblock.is_cancelled() {
            // If this were the test's own thread, no timeout of tokio's could end the test.
            assert!(started.elapsed() < TIME_LIMIT, "nobody ended the block");
            thread::sleep(Duration::from_millis(10));
        }
        Ok(Next::ON_CHANGE)
    }
}

async fn http_get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

async fn wait_for_renewal(client: &Client, lease_name: &str) {
    let leases = Api::<Lease>::namespaced(client.clone(), NAME);
    let before = leases.get(lease_name).await.unwrap().spec;
    while leases.get(lease_name).await.unwrap().spec == before {
        sleep(Duration::from_millis(100)).await;
    }
}

// The test's runtime has one thread, which is the worst case for whatever runs on it.
#[tokio::test]
async fn reconciles_that_block_stall_no_webhook_probe_or_lease() {
    let has_blocked = CancellationToken::new();
    let unblock = CancellationToken::new();
    let blocker = Blocker {
        has_blocked: has_blocked.clone(),
        unblock: unblock.clone(),
    };
    let _unblock_at_the_end = unblock.drop_guard();

    let chores = Registration::new(Kind::stored_as::<Chore>().build()).controller(|_| blocker);
    let operator = Operator::new(NAME).register(chores);
    let lease_name = operator.manager_name();
    let names: Vec<String> = (0..16).map(|number| format!("chore{number}")).collect();
    let mut installed = install(&operator, &names).await;
    let probes = free_address();
    let metrics = free_address();
    installed.options.health_probe_bind_address = Some(probes.clone());
    installed.options.metrics_bind_address = Some(metrics.clone());

    let client = &installed.client;
    let checks = async {
        has_blocked.cancelled().await;
        // Two renewals take at least 2 s, by when every thread of the controllers is blocked.
        wait_for_renewal(client, &lease_name).await;
        wait_for_renewal(client, &lease_name).await;

        // The webhooks fail closed, so this succeeds only if both answer.
        create_chore(client, "latecomer").await;
        for path in ["/healthz", "/readyz"] {
            let response = http_get(&probes, path).await;
            assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        }
        let response = http_get(&metrics, "/metrics").await;
        let admitted = r#"{webhook="/validate/chores.example.com",code="200"}"#;
        assert!(response.contains(admitted), "{response}");
    };

    // The reconciles are still blocked when the manager stops, and must not keep it from that.
    let manager = operator.run(installed.config, installed.options, checks);
    timeout(TIME_LIMIT, manager).await.unwrap().unwrap();

    // Another leader would repeat the calls that they are blocked in.
    let leases = Api::<Lease>::namespaced(client.clone(), NAME);
    let lease = serde_json::json!(leases.get(&lease_name).await.unwrap());
    let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
    assert!(!holder.is_empty(), "the Lease was released: {lease}");
}
