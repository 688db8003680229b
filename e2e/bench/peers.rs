//! What Slipway is measured against.

use crate::{
    figures::Figures,
    fleet::{PER_POOL, Work, deployment, fill},
    gauge,
    harness::*,
};
use futures::{StreamExt, future::join_all, stream};
use slipway_testenv::Process;
use std::{process::Command, time::Instant};

/// As many as the manager has in flight for large pools.
const CONCURRENCY: usize = 48;
/// The API server spares these writes the same webhook call as the controllers'.
const AS_CONTROLLER: &str = "?fieldManager=slipway-controller";

/// A bare client repeats, for every pool, what the controllers made of one. It writes each object,
/// status and event once.
pub async fn floor(size: usize, figures: &mut Figures) {
    let (site, manager) = Site::installed(&["--providers=none"]).await;
    let sample = site.space().await;
    let events = Kind {
        name: "Event",
        ..SECRET
    };
    sample.create(DEPLOYMENT, &deployment(0, 1)).await.ok();
    sample
        .await_object(DEPLOYMENT, "pool0", "its Machine", |pool| {
            pool["status"]["replicas"] == 1
        })
        .await;
    let models = join_all(
        [DEPLOYMENT, SET, MACHINE, events].map(async |kind| sample.list(kind).await.remove(0)),
    )
    .await;
    manager.stop("TERM").await;
    let manager = site
        .manager(&["--providers=none", "--controllers=none"])
        .await;
    site.await_webhooks().await;

    let space = site.space().await;
    let create = async |kind: Kind, model: &Value, name: String| {
        let anew = json!({"name": name, "namespace": space.name, "uid": null, "resourceVersion": null, "managedFields": null});
        let mut object = merged(
            model.clone(),
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": anew, "status": null}),
        );
        if let Some(involved) = object.get_mut("involvedObject") {
            involved["namespace"] = json!(space.name);
        }
        let request = http::Request::post(kind.url(&space.name) + AS_CONTROLLER)
            .header("content-type", "application/json");
        space
            .client
            .request_text(request.body(object.to_string().into_bytes()).unwrap())
            .await
            .unwrap();
    };
    let create_pool = async |index| {
        for (kind, model) in [DEPLOYMENT, SET].into_iter().zip(&models) {
            create(kind, model, format!("pool{index}")).await;
            create(events, &models[3], format!("{}{index}", kind.plural())).await;
            space
                .patch(
                    kind,
                    &format!("pool{index}/status"),
                    json!({"status": model["status"]}),
                )
                .await
                .ok();
        }
    };
    // The same warm-up as the manager gets.
    create_pool(size).await;
    create(MACHINE, &models[2], format!("m{size}")).await;
    let started = Instant::now();
    let cpu_before = gauge::cpu_seconds(manager.process.id());
    join_all((0..size / PER_POOL).map(create_pool)).await;
    stream::iter(0..size)
        .for_each_concurrent(CONCURRENCY, |index| {
            create(MACHINE, &models[2], format!("m{index}"))
        })
        .await;
    let cpu = gauge::cpu_seconds(manager.process.id()) - cpu_before;
    figures.add(
        "floor",
        &[
            ("seconds", started.elapsed().as_secs_f64()),
            ("CPU seconds in the webhooks", cpu),
        ],
    );
}

/// Deployments to Pods, with only those two controllers and no rate limit.
pub async fn controller_manager(size: usize, figures: &mut Figures) {
    let site = Site::bare().await;
    let space = site.space().await;
    let plane = &site.control_plane;
    space
        .create(
            Kind {
                name: "ServiceAccount",
                ..SECRET
            },
            &json!({"metadata": {"name": "default"}}),
        )
        .await
        .ok();
    let mut command = Command::new(
        plane
            .kubectl_path()
            .with_file_name("kube-controller-manager"),
    );
    command.args([
        "--controllers=deployment,replicaset",
        "--leader-elect=false",
        "--secure-port=0",
    ]);
    command
        .args([
            "--kube-api-qps=100000",
            "--kube-api-burst=100000",
            "--kubeconfig",
        ])
        .arg(plane.kubeconfig());
    let process = Process::spawn(command, &plane.dir().join("peer.log")).unwrap();

    let of_pods = |index, replicas| {
        pool(
            APPS_DEPLOYMENT,
            &format!("pool{index}"),
            replicas as i64,
            json!({"containers": [{"name": "a", "image": "a"}]}),
        )
    };
    let work = Work {
        name: "controller-manager",
        size,
        kind: APPS_DEPLOYMENT,
        pool: of_pods,
        counter: "replicas",
    };
    fill(&space, process.id(), work, figures).await;
}
