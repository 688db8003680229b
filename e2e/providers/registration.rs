//! The life of a Provider, and what admission does with its kinds.

use super::{
    assert_refused, await_message,
    cloud::{Cloud, Trick, says},
    poke, space,
};
use crate::harness::*;

#[tokio::test]
async fn it_takes_effect_with_no_restart_and_stays_while_a_machine_needs_it() {
    let space = space().await;
    let cloud = Cloud::start().await;
    let early = space.create(MACHINE, &cloud.machine("m")).await;
    assert!(
        early.warnings.concat().contains("no running provider"),
        "{early:?}"
    );
    space
        .await_reason(MACHINE, "m", "Ready", "NoProvider")
        .await;

    cloud.register(&space, json!({})).await;
    let machine = space
        .await_reason(MACHINE, "m", "Ready", "WaitingForNode")
        .await;
    assert_eq!(machine["spec"]["providerID"], cloud.servers()["m"]);
    let create = &cloud.calls("machines/create")[0].request;
    assert_eq!(create["idempotencyKey"], machine["metadata"]["uid"]);
    assert_eq!(create["userData"], Value::Null);

    let needed = format!("needed by the Machine {}/m", space.name);
    assert_refused(space.delete(PROVIDER, &cloud.name).await, &needed);
    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;
    assert!(cloud.servers().is_empty());
    space.delete(PROVIDER, &cloud.name).await.ok();
}

#[tokio::test]
async fn its_status_says_why_it_is_not_ready() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    let name = &cloud.name;
    for (trick, reason) in [
        (
            says(json!({"versions": ["v2"], "kinds": [name]})),
            "VersionUnsupported",
        ),
        (
            says(json!({"versions": ["v1"], "kinds": []})),
            "KindUnsupported",
        ),
        (Trick::Reply(401, String::new()), "Unauthorized"),
        (Trick::Reply(200, "<html>".into()), "BadReply"),
    ] {
        cloud.on("info", trick);
        poke(&space, PROVIDER, name).await;
        space.await_reason(PROVIDER, name, "Ready", reason).await;
    }
    cloud.behave();
    space.await_ready(PROVIDER, name).await;

    // A server with another certificate is sent nothing, so it never learns the token.
    let impostor = Cloud::start().await;
    let moved = json!({"spec": {"url": impostor.url}});
    space.patch(PROVIDER, name, moved).await.ok();
    await_message(&space, PROVIDER, name, "invalid peer certificate").await;
    assert!(impostor.calls("").is_empty());

    impostor
        .register(&space, json!({"machines": [{"kind": "SshMachine"}]}))
        .await;
    space
        .await_reason(PROVIDER, &impostor.name, "Stalled", "Conflict")
        .await;
}

#[tokio::test]
async fn only_a_cluster_admin_can_write_one() {
    let space = space().await;
    // Even a binding for the whole cluster does not give the role `admin` this right.
    let user = &space.name;
    let bind = [
        "create",
        "clusterrolebinding",
        user,
        "--clusterrole=admin",
        "--user",
        user,
    ];
    space.kubectl(&bind).await.ok();
    let can = async |verb, resource| {
        let answer = space
            .kubectl(&["auth", "can-i", verb, resource, "--as", user])
            .await;
        answer.stdout.trim() == "yes"
    };
    eventually("the roles to be aggregated", async || {
        can("create", "machines").await
    })
    .await;
    assert!(can("list", "providers").await);
    for verb in ["create", "update", "patch", "delete"] {
        assert!(!can(verb, "providers").await, "{verb}");
    }
}

#[tokio::test]
async fn admission_checks_the_schema_asks_the_provider_and_outlasts_it() {
    let space = space().await;
    let cloud = Cloud::start().await;
    let schema = json!({"properties": {"size": {"type": "string"}}});
    cloud
        .register(
            &space,
            json!({"machines": [{"kind": cloud.name, "schema": schema}]}),
        )
        .await;
    let machine = |fields| object(MACHINE, "m", cloud.spec(fields));

    // Nothing waits here: the Provider counts for the very next request.
    let misspelt = space
        .dry_create(MACHINE, &machine(json!({"sise": "a"})))
        .await;
    assert_refused(misspelt, "spec.provider.config.sise: Forbidden");
    let valid = machine(json!({"size": "a"}));
    let admitted = space.dry_create(MACHINE, &valid).await;
    assert_eq!(admitted.warnings, [""; 0]);
    admitted.ok();

    let faults = json!([{"field": "size", "message": "is sold out"}]);
    cloud.on(
        "machines/validate",
        says(json!({"result": "Done", "faults": faults})),
    );
    let deployment = pool(DEPLOYMENT, "d", 1, cloud.spec(json!({})));
    assert_refused(
        space.dry_create(DEPLOYMENT, &deployment).await,
        "spec.template.spec.provider.config.size: Invalid value: is sold out",
    );
    // As for every rule that the 2018 server lacked, an old manifest only gets a warning.
    let old = object(
        MACHINE.old(),
        "m",
        json!({"providerSpec": {"value": {"kind": cloud.name}}}),
    );
    let warnings = space
        .dry_create(MACHINE.old(), &old)
        .await
        .warnings
        .concat();
    assert!(
        warnings.contains("spec.providerSpec.value.size"),
        "{warnings}"
    );

    for (trick, why) in [
        (Trick::Reply(500, String::new()), "answered 500"),
        (Trick::Hang, "did not answer in 2 s"),
    ] {
        cloud.on("machines/validate", trick);
        let reply = space.dry_create(MACHINE, &valid).await;
        assert!(
            reply.code == 201 && reply.warnings.concat().contains(why),
            "{reply:?}"
        );
    }
    let wrong_type = space
        .dry_create(MACHINE, &machine(json!({"size": 1})))
        .await;
    assert_refused(wrong_type, "must be of type string");
}

#[tokio::test]
async fn a_cluster_is_found_created_finished_and_deleted() {
    let space = space().await;
    let cloud = Cloud::registered(&space, json!({})).await;
    let spec = |host| json!({"spec": cloud.spec(json!({"host": host}))});
    let has_host =
        |host| move |cluster: &Value| cluster["status"]["apiEndpoints"][0]["host"] == host;

    space
        .create(CLUSTER, &merged(cluster("c"), spec("one")))
        .await
        .ok();
    space
        .await_object(CLUSTER, "c", "its endpoint", has_host("one"))
        .await;
    space.patch(CLUSTER, "c", spec("two")).await.ok();
    space
        .await_object(CLUSTER, "c", "the new endpoint", has_host("two"))
        .await;
    assert_refused(
        space.delete(PROVIDER, &cloud.name).await,
        "needed by the Cluster",
    );
    space.delete(CLUSTER, "c").await.ok();
    space.await_gone(CLUSTER, "c").await;

    assert_eq!(cloud.calls("clusters/create").len(), 1);
    assert_eq!(cloud.calls("clusters/validate").len(), 2);
    assert_eq!(
        cloud.calls("clusters/").last().unwrap().name,
        "clusters/delete"
    );
}

#[tokio::test]
async fn the_openapi_document_is_current() {
    let printed = run(slipway(&["provider", "openapi"])).await.ok();
    let committed = std::fs::read_to_string(repository().join("docs/provider-protocol.json"));
    assert!(printed == committed.unwrap(), "run hack/generate");
}
