//! `slipway install` over another release, while clients write.

use crate::harness::*;
use std::cell::Cell;

/// The manifests of a later release: one more field, kind, webhook and permission.
async fn later_release(site: &Site) -> String {
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    let version = format!("--kubernetes-version=1.{}", site.minor());
    let yaml = run(slipway(&[
        "manifests",
        &url,
        &version,
        "--providers=simulated",
    ]))
    .await
    .ok();
    let manifests = slipway_apply::manifest::parse("manifests", yaml.as_bytes()).manifests;
    let mut objects: Vec<_> = manifests
        .into_iter()
        .map(|manifest| manifest.object)
        .collect();
    let mut new_kind = objects
        .iter()
        .find(|object| name(object) == "machinehealthchecks.cluster.k8s.io")
        .unwrap()
        .clone();
    new_kind["metadata"]["name"] = json!("novelties.cluster.k8s.io");
    new_kind["spec"]["names"] = json!({"kind": "Novelty", "plural": "novelties"});
    for object in &mut objects {
        if name(object) == "machines.cluster.k8s.io" {
            let root = &mut object["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            root["properties"]["spec"]["properties"]["novelty"] = json!({"type": "string"});
        } else if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
            let mut webhook = merged(
                webhooks[0].clone(),
                json!({"name": "novelties.cluster.k8s.io"}),
            );
            webhook["rules"][0]["resources"] = json!(["novelties"]);
            webhooks.push(webhook);
        } else if let Some(Value::Array(rules)) = object.get_mut("rules") {
            rules.push(json!({
                "apiGroups": ["cluster.k8s.io"],
                "resources": ["novelties"],
                "verbs": ["get"],
            }));
        }
    }
    objects
        .iter()
        .chain([&new_kind])
        .map(Value::to_string)
        .collect()
}

#[tokio::test]
async fn no_write_fails_or_escapes_admission_on_the_way_up_or_down() {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;
    let space = site.space().await;
    let later = later_release(&site).await;
    let is_over = Cell::new(false);
    let written = Cell::new(0);
    let novelties = async || {
        let kinds = "crd/machines.cluster.k8s.io validatingwebhookconfiguration/slipway-webhook \
                     clusterrole/slipway-controller-manager";
        let mut count = 0;
        for object in kinds.split(' ') {
            let printed: Value =
                serde_json::from_str(&space.kubectl(&["get", object, "-o", "json"]).await.ok())
                    .unwrap();
            count += usize::from(
                merged(printed, json!({"metadata": null}))
                    .to_string()
                    .contains("novelt"),
            );
        }
        count
    };
    let write = async {
        while !is_over.get() {
            let kind = [MACHINE, MACHINE.old()][written.get() % 2];
            let name = format!("m{}", written.get());
            let created = space
                .create(kind, &object(kind, &name, json!({})))
                .await
                .ok();
            assert_eq!(
                created["metadata"]["finalizers"],
                json!(["machine.cluster.k8s.io"])
            );
            space
                .patch(
                    MACHINE.old(),
                    &name,
                    json!({"metadata": {"labels": {"a": "b"}}}),
                )
                .await
                .ok();
            assert_eq!(
                space
                    .create(CLUSTER, &object(CLUSTER, "invalid", json!({})))
                    .await
                    .code,
                422
            );
            written.set(written.get() + 1);
        }
    };
    let more_writes = async || {
        let goal = written.get() + 5;
        eventually("more writes", async || written.get() >= goal).await;
    };
    let switch = async {
        for _ in 0..2 {
            more_writes().await;
            let apply = site.slipway(&[
                "apply",
                "--field-manager=slipway-install",
                "--force-conflicts",
                "-f",
                "-",
            ]);
            run_with_input(apply, &later).await.ok();
            let is_trusted = |configuration: &Value| {
                items(&configuration["webhooks"])
                    .iter()
                    .all(|webhook| webhook["clientConfig"]["caBundle"].is_string())
            };
            space
                .await_object(
                    VALIDATING,
                    "slipway-webhook",
                    "a CA for the new webhook",
                    is_trusted,
                )
                .await;
            assert_eq!(novelties().await, 3);
            more_writes().await;
            site.install()
                .await
                .fails(1, "--allow-downgrade")
                .fails(1, "novelty");
            assert_eq!(novelties().await, 3);
            let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
            run(site.slipway(&[
                "install",
                &url,
                "--providers=simulated",
                "--allow-downgrade",
            ]))
            .await
            .ok();
            assert_eq!(novelties().await, 0);
        }
        more_writes().await;
        is_over.set(true);
    };
    tokio::join!(write, switch);
    assert_eq!(space.list(MACHINE.old()).await.len(), written.get());
    assert!(
        space.get(CRD, "novelties.cluster.k8s.io").await.is_object(),
        "a downgrade deletes no kind"
    );
}
