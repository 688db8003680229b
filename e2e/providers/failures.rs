//! Providers that are slow, dead or lying.

use super::{
    await_message,
    cloud::{Cloud, Trick, says},
    poke, space,
};
use crate::harness::*;
use std::time::Duration;

#[tokio::test]
async fn one_that_hangs_gets_no_more_calls_than_its_cap_and_holds_up_no_other_machine() {
    let space = space().await;
    // This is as many as the workers that all other Machines have, with the spare ones.
    let cap = 20;
    let cloud = Cloud::registered(
        &space,
        json!({"maxConcurrentCalls": cap, "timeoutSeconds": 120}),
    )
    .await;
    cloud.on("machines/find", Trick::Hang);
    let set = pool(SET, "stuck", 30, cloud.spec(json!({})));
    space.create(SET, &set).await.ok();
    cloud.await_calls("machines/find", cap).await;

    let of_ssh = json!({"provider": {"config": {"kind": "SshMachine"}}});
    space
        .create(MACHINE, &object(MACHINE, "compiled-in", of_ssh))
        .await
        .ok();
    space
        .create(MACHINE, &object(MACHINE, "served", simulated(json!({}))))
        .await
        .ok();
    await_message(&space, MACHINE, "compiled-in", "no free Host").await;
    space.await_ready(MACHINE, "served").await;
    // No call has timed out yet, so the others did not wait for that.
    assert_eq!(cloud.calls("machines/find").len(), cap);

    space
        .patch(SET, "stuck", annotated("cluster.k8s.io/abandon", ""))
        .await
        .ok();
    space.delete(SET, "stuck").await.ok();
}

#[tokio::test]
async fn no_answer_is_never_taken_for_no_server() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({"timeoutSeconds": 3})).await;
    space.create(MACHINE, &cloud.machine("m")).await.ok();
    space
        .await_reason(MACHINE, "m", "Ready", "WaitingForNode")
        .await;

    let padded = json!({"result": "NotFound", "message": "a".repeat(1 << 20)});
    for (trick, why) in [
        (
            Trick::Reply(404, json!({"result": "NotFound"}).to_string()),
            "answered 404",
        ),
        (says(json!({})), "missing field `result`"),
        (Trick::Reply(200, String::new()), "not JSON"),
        (says(padded), "more than 1 MiB"),
        (Trick::LoseReply, "cannot be reached"),
        (Trick::Hang, "did not answer in 3 s"),
    ] {
        cloud.on("machines/find", trick);
        poke(&space, MACHINE, "m").await;
        let machine = await_message(&space, MACHINE, "m", why).await;
        assert_eq!(machine["status"]["phase"], "Provisioned", "{why}");
    }

    // Nor does a deletion end on anything but the provider's word.
    cloud.on("machines/delete", Trick::Reply(404, String::new()));
    space.delete(MACHINE, "m").await.ok();
    await_message(&space, MACHINE, "m", "answered 404").await;
    cloud.behave();
    poke(&space, MACHINE, "m").await;
    space.await_gone(MACHINE, "m").await;
    assert!(cloud.servers().is_empty());
    assert_eq!(cloud.calls("machines/create").len(), 1);
}

#[tokio::test]
async fn a_plain_answer_that_a_server_is_gone_fails_its_machine() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    for (name, reply, reason) in [
        ("gone", json!({"result": "NotFound"}), "ServerGone"),
        (
            "ended",
            json!({"result": "Failed", "reason": "SpotInterrupted"}),
            "SpotInterrupted",
        ),
    ] {
        cloud.behave();
        space.create(MACHINE, &cloud.machine(name)).await.ok();
        space
            .await_reason(MACHINE, name, "Ready", "WaitingForNode")
            .await;
        cloud.on("machines/find", says(reply));
        poke(&space, MACHINE, name).await;
        let failed = space.await_reason(MACHINE, name, "Ready", "Failed").await;
        assert_eq!(failed["status"]["failureReason"], reason);
    }
}

#[tokio::test]
async fn retry_after_pauses_the_calls_for_all_its_machines() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    let mut trick = Some(Trick::RetryAfter(3));
    cloud.play(move |call, _| trick.take_if(|_| call == "machines/create"));
    space.create(MACHINE, &cloud.machine("first")).await.ok();
    let ready = |machine: &Value| condition(machine, "Ready")["reason"].clone();
    let is_answered =
        |machine: &Value| ready(machine) == "ProviderError" || ready(machine) == "WaitingForNode";
    space
        .await_object(MACHINE, "first", "the refusal", is_answered)
        .await;
    space.create(MACHINE, &cloud.machine("second")).await.ok();
    for name in ["first", "second"] {
        space
            .await_reason(MACHINE, name, "Ready", "WaitingForNode")
            .await;
    }

    let refused_at = cloud.calls("machines/create")[0].at;
    let finds = cloud.calls("machines/find");
    let next = finds.iter().find(|call| call.at > refused_at).unwrap();
    assert!(next.at - refused_at >= Duration::from_secs(3));
}

#[tokio::test]
async fn throttling_does_not_lengthen_a_machines_backoff() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    cloud.on("machines/create", Trick::RetryAfter(0));
    space.create(MACHINE, &cloud.machine("m")).await.ok();
    // After this many failures, it would wait for longer than the test does.
    for count in 1..=20 {
        poke(&space, MACHINE, "m").await;
        cloud.await_calls("machines/create", count).await;
    }
    cloud.behave();
    space
        .await_reason(MACHINE, "m", "Ready", "WaitingForNode")
        .await;
}

#[tokio::test]
async fn one_that_names_anothers_node_cannot_have_it_drained() {
    let space = space().await;
    space
        .create(MACHINE, &object(MACHINE, "victim", simulated(json!({}))))
        .await
        .ok();
    let victim = space.await_ready(MACHINE, "victim").await;
    let before = space.nodes().await;

    let cloud = Cloud::registered(&space, json!({})).await;
    let server = json!({"providerID": victim["spec"]["providerID"]});
    cloud.on(
        "machines/create",
        says(json!({"result": "Done", "server": server})),
    );
    space.create(MACHINE, &cloud.machine("liar")).await.ok();
    let liar = await_message(
        &space,
        MACHINE,
        "liar",
        "a providerID must be one word that starts with",
    )
    .await;
    assert_eq!(liar["status"]["confirmedProviderID"], Value::Null);

    space.delete(MACHINE, "liar").await.ok();
    space.await_gone(MACHINE, "liar").await;
    assert_eq!(space.nodes().await, before);
}

#[tokio::test]
async fn one_whose_every_answer_differs_causes_no_busy_loop() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    cloud.play(|call, _| {
        let message = fastrand::u64(..).to_string();
        let pending = json!({"result": "Pending", "message": message, "retryAfterSeconds": 0});
        call.ends_with("/create").then(|| says(pending))
    });
    space.create(MACHINE, &cloud.machine("m")).await.ok();
    let elsewhere = space.site.space().await;
    let with_provider = merged(cluster("c"), json!({"spec": cloud.spec(json!({}))}));
    elsewhere.create(CLUSTER, &with_provider).await.ok();

    // The first calls may follow other changes, such as the Provider's becoming ready.
    for call in ["machines/create", "clusters/create"] {
        let calls = cloud.await_calls(call, 6).await;
        assert!(
            calls[5].at - calls[0].at >= Duration::from_secs(2),
            "{call}"
        );
    }
}

#[tokio::test]
async fn a_delete_does_not_overtake_a_create_that_timed_out() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({"timeoutSeconds": 2})).await;
    cloud.on("machines/create", Trick::Hang);
    space.create(MACHINE, &cloud.machine("m")).await.ok();
    cloud.await_calls("machines/create", 1).await;
    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;

    let created_at = cloud.calls("machines/create").last().unwrap().at;
    assert!(cloud.calls("machines/delete")[0].at - created_at >= Duration::from_secs(5));
}
