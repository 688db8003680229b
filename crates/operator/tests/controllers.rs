//! What the runner promises to any controller, shown on a real API server with a toy operator.
#![allow(clippy::unwrap_used, clippy::panic)]

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Config, CustomResource, ResourceExt, api::PostParams, config::Kubeconfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_apply::{Applier, Options};
use slipway_core::Kind;
use slipway_operator::{
    Cache, Controller, Installation, ManagerOptions, Next, Operator, ReconcileError, Registration,
    Writer,
};
use slipway_testenv::{ControlPlane, free_port};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::watch, time::timeout};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Chore", namespaced)]
struct ChoreSpec {}

const NOTES_WANTED: usize = 8;

/// When each reconcile of each object began, and under `done` when one found no work left.
type Calls = Vec<(String, Instant)>;

struct Chores {
    notes: Cache<ConfigMap>,
    calls: watch::Sender<Calls>,
}

impl Controller for Chores {
    type Object = Chore;

    async fn reconcile(&self, chore: Arc<Chore>, writer: &Writer) -> Result<Next, ReconcileError> {
        let name = chore.name_any();
        self.calls
            .send_modify(|calls| calls.push((name.clone(), Instant::now())));
        let is_first = times(&self.calls.borrow(), &name).len() == 1;
        match name.as_str() {
            "panics-once" if is_first => panic!("a deliberate panic"),
            "fails" => return Err("a deliberate failure".into()),
            "writes" if self.notes.in_namespace("default").len() < NOTES_WANTED => {
                let mut note = ConfigMap::default();
                note.metadata.name = Some(format!("n{}", fastrand::u64(..)));
                note.metadata.namespace = chore.namespace();
                writer.create(&self.notes, &note).await?;
                return Ok(Next::after(Duration::ZERO));
            }
            _ => self
                .calls
                .send_modify(|calls| calls.push((format!("{name} done"), Instant::now()))),
        }
        Ok(Next::ON_CHANGE)
    }
}

fn times(calls: &Calls, name: &str) -> Vec<Instant> {
    calls
        .iter()
        .filter(|(called, _)| called == name)
        .map(|(_, at)| *at)
        .collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_lagging_cache_a_panic_and_an_error_each_harm_nothing_else() {
    let control_plane = ControlPlane::start().await.unwrap();
    let client = control_plane.client().unwrap();
    let (calls, mut seen) = watch::channel(Calls::new());
    let chores = Registration::new(Kind::stored_as::<Chore>().build()).controller(|context| {
        let notes = context.cache::<ConfigMap>();
        // Holds the watch up after each event, so that the cache is always behind the last write.
        notes.on_change(|_, _| {
            tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(150)))
        });
        Chores { notes, calls }
    });
    let operator = Operator::new("chores").register(chores);

    let mut options = ManagerOptions::default();
    options.webhook_bind_address = format!("127.0.0.1:{}", free_port().unwrap());
    options.metrics_bind_address = None;
    options.health_probe_bind_address = None;
    let installation = Installation::at_url(
        "chores",
        &format!("https://{}", options.webhook_bind_address),
    )
    .unwrap();
    let mut manifests = operator.manifests(&installation);
    // The objects go in ahead of the webhooks, which have no server yet.
    let webhooks = manifests.split_off(manifests.len() - 2);
    let applier = Applier::connect(client.clone(), Options::new("test"))
        .await
        .unwrap();
    let apply = async |objects| {
        applier
            .apply(objects)
            .await
            .into_iter()
            .for_each(|outcome| drop(outcome.unwrap()))
    };
    apply(&manifests).await;
    for name in ["panics-once", "fails", "writes"] {
        Api::default_namespaced(client.clone())
            .create(&PostParams::default(), &Chore::new(name, ChoreSpec {}))
            .await
            .unwrap();
    }
    apply(&webhooks).await;

    let kubeconfig = Kubeconfig::read_from(control_plane.kubeconfig()).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default())
        .await
        .unwrap();
    let is_over =
        |calls: &Calls| times(calls, "fails").len() >= 5 && !times(calls, "writes done").is_empty();
    let over = async {
        drop(
            timeout(Duration::from_secs(120), seen.wait_for(is_over))
                .await
                .unwrap()
                .unwrap(),
        )
    };
    operator.run(config, options, over).await.unwrap();

    let notes = Api::<ConfigMap>::default_namespaced(client)
        .list(&Default::default())
        .await
        .unwrap();
    assert_eq!(
        notes.items.len(),
        NOTES_WANTED,
        "it acted on a cache that lacked its own write"
    );
    let calls = seen.borrow();
    assert_eq!(
        (
            times(&calls, "panics-once").len(),
            times(&calls, "panics-once done").len()
        ),
        (2, 1)
    );
    for (failures, pair) in times(&calls, "fails").windows(2).take(4).enumerate() {
        assert!(
            pair[1] - pair[0] >= Duration::from_millis(90 << failures),
            "retry {failures} came too soon"
        );
    }
}
