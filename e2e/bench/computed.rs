//! Conversion with computed steps and list steps, through the webhook of the `pipeline` operator.

use crate::{
    caller::{Caller, conversion_review},
    figures::Figures,
    gauge,
    harness::*,
    pipeline,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use slipway_testenv::Process;
use std::{env, process::Command, time::Instant};

const OBJECTS: usize = 10_000;
/// This many tasks make an object of 10 kB.
const TASKS: usize = 40;

/// The variable that makes this binary run as the `pipeline` operator.
pub const AS_OPERATOR: &str = "SLIPWAY_BENCH_AS_OPERATOR";

pub async fn measure(figures: &mut Figures) {
    let site = Site::bare().await;
    let space = site.space().await;
    let manager = install_and_run(&space).await;
    let before = gauge::peak_mebibytes(manager.id()).unwrap();

    let originals: Vec<String> = (0..OBJECTS).map(|index| at_v1(index).to_string()).collect();
    let bytes: usize = originals.iter().map(String::len).sum();
    assert!(bytes >= OBJECTS * 10_000, "{bytes}");

    let (converted, seconds) = convert(&space, &originals, pipeline::V2).await;
    let more = gauge::peak_mebibytes(manager.id()).unwrap() - before;
    let memory = more * 1048576.0 / bytes as f64;
    figures.add(
        "computed conversion to v2",
        &[("seconds", seconds), ("memory per request byte", memory)],
    );

    let (returned, seconds) = convert(&space, &converted, pipeline::V1).await;
    figures.add("computed conversion to v1", &[("seconds", seconds)]);

    for index in 0..OBJECTS {
        check_at_v2(index, &serde_json::from_str(&converted[index]).unwrap());
        let object: Value = serde_json::from_str(&returned[index]).unwrap();
        assert_eq!(object, at_v1(index));
    }
}

/// Starts the manager in a process of its own, and waits until the API server can convert.
async fn install_and_run(space: &Space<'_>) -> Process {
    let control_plane = &space.site.control_plane;
    let operator = |args: &[&str]| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(args);
        command.env(AS_OPERATOR, "1");
        command.env("KUBECONFIG", control_plane.kubeconfig());
        command
    };
    let address = format!("127.0.0.1:{}", space.site.webhook_port);
    let url = format!("--webhook-url=https://{address}");
    run(operator(&["install", &url])).await.ok();

    let manager = operator(&[
        "manager",
        &format!("--webhook-bind-address={address}"),
        "--metrics-bind-address=0",
        "--health-probe-bind-address=0",
    ]);
    let manager = Process::spawn(manager, &control_plane.dir().join("manager.log")).unwrap();
    run(operator(&["install", &url, "--wait"])).await.ok();
    manager
}

fn has_macro(index: usize) -> bool {
    index.is_multiple_of(10)
}

fn has_minutes(index: usize) -> bool {
    index.is_multiple_of(4)
}

fn at_v1(index: usize) -> Value {
    let mut tasks = Vec::new();
    for task in 0..TASKS {
        let timeout = if has_minutes(index) && task.is_multiple_of(10) {
            format!("{}m", task + 1)
        } else {
            format!("{}s", (task + 1) * 60)
        };
        tasks.push(json!({
            "name": format!("task-{task}"),
            "image": format!("registry.example.com/team-{index}/builder:1.{task}.0"),
            "timeout": timeout,
            "command": ["sh", "-c", format!("make -C services/part-{task} all > \"$LOG\" 2>&1")],
            "env": {
                "LOG": "/var/log/pipeline/build.log",
                "CACHE_FOLDER": "/var/cache/pipelines/go",
            },
        }));
    }

    let schedule = if has_macro(index) {
        "@daily".to_owned()
    } else {
        format!("{} */2 * * 1-5", index % 60)
    };
    json!({
        "apiVersion": pipeline::V1,
        "kind": "Pipeline",
        "metadata": {
            "name": format!("pipeline-{index}"),
            "namespace": "default",
            "uid": format!("00000000-0000-4000-8000-{index:012}"),
            "resourceVersion": index.to_string(),
            "creationTimestamp": "2026-01-01T00:00:00Z",
        },
        "spec": {"schedule": schedule, "tasks": tasks},
    })
}

/// Checks that every step ran, and that only the values that need it were preserved.
fn check_at_v2(index: usize, object: &Value) {
    let spec = &object["spec"];
    assert_eq!(spec["schedule"]["hour"] == "*/2", !has_macro(index));
    for task in 0..TASKS {
        assert_eq!(spec["tasks"][task]["timeoutSeconds"], (task + 1) * 60);
        assert!(spec["tasks"][task]["container"]["image"].is_string());
    }

    let annotations = object["metadata"]["annotations"].as_object();
    let expected = usize::from(has_macro(index)) + usize::from(has_minutes(index));
    assert_eq!(annotations.map_or(0, serde_json::Map::len), expected);
}

#[derive(Deserialize)]
struct Review {
    response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    converted_objects: Vec<Box<RawValue>>,
}

/// Returns the converted objects, and how many seconds the call took.
async fn convert(space: &Space<'_>, objects: &[String], to: &str) -> (Vec<String>, f64) {
    let review = conversion_review(objects, to);
    let mut caller = Caller::connect(space, pipeline::CRD).await;
    let started = Instant::now();
    let reply = caller.call("convert", review).await;
    let seconds = started.elapsed().as_secs_f64();

    let reply: Review = serde_json::from_slice(&reply.concat()).unwrap();
    let converted = reply.response.converted_objects;
    (converted.iter().map(ToString::to_string).collect(), seconds)
}
