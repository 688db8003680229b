//! Computed steps, list steps, three versions and whole-object conversions, on a real API server.
//!
//! Slipway's own kinds use none of those, so these tests have an operator of their own.

mod backup;
mod faults;
mod kept_values;
mod relay;
mod subresources;
mod whole;

use crate::harness::*;
use slipway_framework::LocalCluster;
use slipway_operator::{Operator, Registration};
use std::{future::pending, thread};
use tokio::{
    runtime::Runtime,
    sync::{OnceCell, oneshot},
};

pub type LocalSpace = Space<'static, LocalCluster>;

pub const RELAYS: [Kind; 3] = [V1, V2, V3];

const V1: Kind = Kind {
    api_version: "example.com/v1",
    name: "Relay",
    is_namespaced: true,
};
const V2: Kind = Kind {
    api_version: "example.com/v2",
    ..V1
};
const V3: Kind = Kind {
    api_version: "example.com/v3",
    ..V1
};

/// A new namespace on the cluster that these tests share.
pub async fn local_space() -> LocalSpace {
    static CLUSTER: OnceCell<LocalCluster> = OnceCell::const_new();
    let cluster = CLUSTER.get_or_init(start_cluster).await;
    let space = Space {
        site: cluster,
        client: cluster.control_plane().client().unwrap(),
        name: format!("test-{:08x}", fastrand::u32(..)),
    };
    let namespace = json!({"metadata": {"name": space.name}});
    space.create(NAMESPACE, &namespace).await.ok();
    space
}

/// The keys of the annotations in which conversion keeps values.
pub fn kept_annotations(object: &Value) -> Vec<&str> {
    let annotations = object["metadata"]["annotations"].as_object();
    annotations
        .into_iter()
        .flat_map(|annotations| annotations.keys())
        .map(String::as_str)
        .filter(|key| key.starts_with("conversion.example.com/"))
        .collect()
}

/// Starts the cluster on a thread of its own, because a test's runtime ends with the test.
async fn start_cluster() -> LocalCluster {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(|| {
        Runtime::new().unwrap().block_on(async {
            let operator = Operator::new("conversions")
                .register(Registration::new(relay::kind()))
                .register(Registration::new(backup::kind()));
            if sender.send(LocalCluster::start(operator).await).is_ok() {
                pending::<()>().await;
            }
        });
    });
    receiver.await.unwrap().unwrap()
}

/// The path and the message of each fault in a refusal, sorted.
#[track_caller]
fn refusals(reply: &Reply) -> Vec<(&str, &str)> {
    assert_eq!(reply.code, 422, "{}", reply.body);
    let mut refusals = Vec::new();
    for cause in items(&reply.body["details"]["causes"]) {
        refusals.push((text(&cause["field"]), text(&cause["message"])));
    }
    refusals.sort();
    refusals
}

/// Checks that a write went through with one warning, which has this path and says `reason`.
#[track_caller]
fn assert_warns(reply: &Reply, path: &str, reason: &str) {
    assert!(reply.code < 300, "{}", reply.body);
    // Before 1.19 the API server drops a webhook's warnings.
    if cluster_minor() >= 19 {
        let is_expected =
            |warning: &String| warning.contains(&format!("{path}: ")) && warning.contains(reason);
        assert!(
            matches!(&reply.warnings[..], [warning] if is_expected(warning)),
            "expected {path}: {reason}, got {:?}",
            reply.warnings
        );
    }
}
