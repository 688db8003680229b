//! What a provider gets to see.

use super::{
    assert_refused, await_message,
    cloud::{Cloud, Trick},
    poke, space,
};
use crate::harness::*;

async fn create_secret(space: &Space<'_>, name: &str, data: Value) {
    let secret = json!({"metadata": {"name": name}, "stringData": data});
    space.create(SECRET, &secret).await.ok();
}

#[tokio::test]
async fn it_gets_the_declared_secrets_of_the_machines_namespace_even_as_that_is_deleted() {
    let space = space().await;
    let other = space.site.space().await;
    create_secret(&other, "key", json!({"k": "theirs"})).await;
    create_secret(&space, "undeclared", json!({"k": "private"})).await;
    let cloud = Cloud::registered(&space, json!({"secrets": ["key"]})).await;

    space.create(MACHINE, &cloud.machine("m")).await.ok();
    await_message(&space, MACHINE, "m", "the Secret \"key\" is missing").await;
    assert!(cloud.calls("machines/find").is_empty());

    create_secret(&space, "key", json!({"k": "our-own-key"})).await;
    let quoted = json!({"message": "our-own-key is not valid"});
    cloud.on("machines/create", Trick::Reply(500, quoted.to_string()));
    poke(&space, MACHINE, "m").await;
    await_message(&space, MACHINE, "m", "[redacted] is not valid").await;
    cloud.behave();
    space
        .await_reason(MACHINE, "m", "Ready", "WaitingForNode")
        .await;
    cloud.await_calls("machines/list", 1).await;

    space.delete(NAMESPACE, &space.name).await.ok();
    space.await_gone(MACHINE, "m").await;
    assert!(cloud.servers().is_empty());

    let ours = json!({"key": {"k": k8s_openapi::ByteString("our-own-key".into())}});
    for call in cloud.calls("machines/") {
        let expected = if call.name == "machines/validate" {
            &json!({})
        } else {
            &ours
        };
        assert_eq!(call.request["secrets"], *expected, "{}", call.name);
    }
}

#[tokio::test]
async fn it_never_gets_a_clusters_keys_or_another_providers_config() {
    let space = space().await;
    let foreign = json!({"provider": {"config": {"kind": "Theirs", "password": "hunter22"}}});
    let applied = space.kubectl_apply(merged(cluster("c"), json!({"spec": foreign})));
    applied.await.ok();
    create_secret(&space, "c-ca", json!({"tls.key": "the key"})).await;

    let cloud = Cloud::registered(&space, json!({"secrets": ["c-ca"]})).await;
    let declare = |names| json!({"spec": {"secrets": names}});
    let refusal = space
        .patch(PROVIDER, &cloud.name, declare(json!(["c-kubeconfig"])))
        .await;
    assert_refused(refusal, "never gets a Cluster's kubeconfig");
    space.create(MACHINE, &cloud.machine("m")).await.ok();
    await_message(
        &space,
        MACHINE,
        "m",
        "may not leave the manager, because it has the keys of a Cluster",
    )
    .await;
    assert!(cloud.calls("machines/find").is_empty());

    space
        .patch(PROVIDER, &cloud.name, declare(json!([])))
        .await
        .ok();
    let create = cloud
        .await_calls("machines/create", 1)
        .await
        .remove(0)
        .request;
    assert_eq!(name(&create["cluster"]), "c");
    assert!(!create.to_string().contains("hunter22"), "{create}");
}
