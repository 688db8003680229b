//! Moves of Machines that a registered provider serves.

use super::*;
use crate::providers::cloud::{Cloud, Trick};
use slipway::relocate::Progress;
use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

const CALL_SECONDS: u64 = 3;

#[tokio::test]
async fn a_call_in_flight_ends_first_and_the_target_repeats_it_with_the_same_key() {
    let pair = Pair::new().await;
    let Pair { source, target } = &pair;
    let spec = json!({"timeoutSeconds": CALL_SECONDS, "secrets": ["cloud-key"]});
    let cloud = Cloud::registered(source, spec.clone()).await;
    put_secret(source, "cloud-key", "a").await;
    cloud.on("machines/create", Trick::Hang);
    let original = source.create(MACHINE, &cloud.machine("m")).await.ok();
    cloud.await_calls("machines/create", 1).await;

    let unserved = "no provider in the target cluster serves the config of the Machine m";
    pair.command(&[]).await.fails(1, unserved);
    cloud
        .register(
            target,
            merged(spec.clone(), json!({"url": "https://127.0.0.1:1"})),
        )
        .await;
    pair.command(&[])
        .await
        .fails(1, "is not ready in the target cluster");
    let address = json!({"spec": {"url": cloud.url}});
    target.patch(PROVIDER, &cloud.name, address).await.ok();
    target.await_ready(PROVIDER, &cloud.name).await;

    // A change ends the Machine's backoff, so that a call has only just begun.
    let calls = cloud.calls("machines/create").len();
    source
        .patch(MACHINE, "m", annotated("poked", ""))
        .await
        .ok();
    cloud.await_calls("machines/create", calls + 1).await;
    let copying = Arc::new(OnceLock::new());
    let noted = copying.clone();
    let relocation = pair.relocation().on_progress(move |step| {
        if matches!(step, Progress::Copying(_)) {
            noted.get_or_init(Instant::now);
        }
    });
    relocation.run().await.unwrap();
    cloud.behave();

    let copying = *copying.get().unwrap();
    let calls = cloud.calls("machines/create");
    let last_of_source = calls.iter().rfind(|call| call.at < copying).unwrap();
    // The manager's clock starts before the call arrives.
    assert!(copying - last_of_source.at > Duration::from_secs(CALL_SECONDS - 1));

    target
        .await_reason(MACHINE, "m", "Ready", "WaitingForNode")
        .await;
    for call in cloud.calls("machines/create") {
        assert_eq!(call.request["idempotencyKey"], original["metadata"]["uid"]);
        assert!(call.request["secrets"]["cloud-key"].is_object());
    }
}
