//! Admission as a client sees it. The rules themselves have table tests in the API crate.

use crate::harness::*;

const DRAIN_TIMEOUT: &str = "conversion.cluster.k8s.io/spec.deletion.drainTimeoutSeconds";

/// Checks that a refusal has the same form as the API server's own, and returns the fields that it
/// names.
#[track_caller]
fn refused_fields(reply: Reply) -> Vec<String> {
    let body = &reply.body;
    assert_eq!(
        (reply.code, text(&body["reason"])),
        (422, "Invalid"),
        "{body}"
    );
    let mut fields: Vec<_> = items(&body["details"]["causes"])
        .iter()
        .map(|cause| text(&cause["field"]).to_owned())
        .collect();
    assert!(
        fields
            .iter()
            .all(|field| text(&body["message"]).contains(field)),
        "{body}"
    );
    fields.sort();
    fields
}

#[track_caller]
fn assert_warned(space: &Space<'_>, reply: Reply, expected: &str) -> Value {
    let is_warned = reply
        .warnings
        .iter()
        .any(|warning| warning.contains(expected));
    assert_eq!(
        is_warned,
        space.site.relays_warnings(),
        "{expected:?} in {reply:?}"
    );
    reply.ok()
}

fn paused(object: Value) -> Value {
    merged(object, annotated("cluster.k8s.io/paused", ""))
}

#[tokio::test]
async fn a_refusal_names_every_fault_in_the_version_that_was_sent() {
    let space = space().await;
    let broken = json!({"spec": {
        "replicas": -1,
        "selector": {"matchLabels": {"pool": "b"}},
        "strategy": {"type": "Recreate"},
    }});
    let shared = [
        "spec.replicas",
        "spec.strategy.type",
        "spec.template.metadata.labels",
    ];

    let old = pool(
        DEPLOYMENT.old(),
        "a",
        1,
        json!({"versions": {"kubelet": 1.11}, "taints": "gpu"}),
    );
    let fields = refused_fields(
        space
            .create(DEPLOYMENT.old(), &merged(old, broken.clone()))
            .await,
    );
    assert_eq!(
        fields,
        [
            &shared[..],
            &[
                "spec.template.spec.taints",
                "spec.template.spec.versions.kubelet"
            ]
        ]
        .concat()
    );

    let new = pool(
        DEPLOYMENT,
        "a",
        1,
        json!({"version": "latest", "node": {"taints": [{"key": "a"}]}}),
    );
    let fields = refused_fields(space.create(DEPLOYMENT, &merged(new, broken)).await);
    assert_eq!(
        fields,
        [
            &shared[..],
            &[
                "spec.template.spec.node.taints[0].effect",
                "spec.template.spec.version"
            ]
        ]
        .concat()
    );
}

#[tokio::test]
async fn a_fault_in_the_metadata_hides_no_other() {
    let space = space().await;
    let machine = object(MACHINE, "BAD_", json!({"version": "x"}));
    assert_eq!(
        refused_fields(space.create(MACHINE, &machine).await),
        ["metadata.name", "spec.version"]
    );
}

#[tokio::test]
async fn a_config_with_several_faults_can_be_repaired_one_at_a_time() {
    let space = space().await;
    let spec = json!({"providerSpec": {"value": {"kind": "SimulatedMachine", "yyy": 1, "zzz": 1}}});
    space
        .create(MACHINE.old(), &paused(object(MACHINE.old(), "a", spec)))
        .await
        .ok();
    let edit = async |config| {
        space
            .patch(
                MACHINE,
                "a",
                json!({"spec": {"provider": {"config": config}}}),
            )
            .await
    };
    edit(json!({"zzz": null})).await.ok();
    assert_eq!(
        refused_fields(edit(json!({"zzz": 1})).await),
        ["spec.provider.config.zzz"]
    );
    assert_eq!(
        refused_fields(edit(json!({"kind": null, "yyy": null})).await),
        ["spec.provider"]
    );
}

#[tokio::test]
async fn a_new_rule_only_warns_at_v1alpha1_and_the_manager_can_use_what_got_in() {
    let space = space().await;
    let config = json!({"kind": "SimulatedMachine", "size": "large"});
    let spec = json!({
        "versions": {"kubelet": "latest"},
        "taints": [{"key": "gpu"}],
        "providerConfig": {"value": config},
    });
    let malformed = json!({
        "spec": {"template": {"metadata": {"labels": {"a b": ""}, "annotations": {"a b": ""}}}},
    });
    let reply = space
        .create(
            DEPLOYMENT.old(),
            &merged(pool(DEPLOYMENT.old(), "a", 1, spec), malformed),
        )
        .await;
    for field in [
        "providerConfig.value.size: Forbidden",
        "versions.kubelet: Invalid value",
        "taints[0].effect: Required",
    ] {
        assert_eq!(
            reply
                .warnings
                .iter()
                .any(|warning| warning.contains(&format!("spec.template.spec.{field}"))),
            space.site.relays_warnings(),
            "{field}: {reply:?}"
        );
    }
    reply.ok();
    space.await_ready(DEPLOYMENT, "a").await;

    // The same content, sent by a user at v1beta1, is refused even with the owner that the manager
    // would give it.
    let machine = space.list(MACHINE).await.remove(0);
    let mut copy = merged(
        object(MACHINE, "copy", machine["spec"].clone()),
        json!({"spec": {"providerID": null}}),
    );
    copy["metadata"]["ownerReferences"] = machine["metadata"]["ownerReferences"].clone();
    let fields = refused_fields(space.create(MACHINE, &copy).await);
    assert_eq!(
        fields,
        [
            "spec.node.taints[0].effect",
            "spec.provider.config.size",
            "spec.version"
        ]
    );
}

#[tokio::test]
async fn a_config_is_checked_by_its_provider_and_warned_about_if_it_has_none() {
    let space = space().await;
    let mistyped = object(MACHINE, "a", simulated(json!({"bootSeconds": "soon"})));
    assert_eq!(
        refused_fields(space.create(MACHINE, &mistyped).await),
        ["spec.provider.config.bootSeconds"]
    );
    let class = object(
        CLASS,
        "a",
        json!({"config": mistyped["spec"]["provider"]["config"]}),
    );
    assert_eq!(
        refused_fields(space.create(CLASS, &class).await),
        ["spec.config.bootSeconds"]
    );

    let unclaimed = object(MACHINE, "a", simulated(json!({"kind": "CloudMachine"})));
    assert_warned(
        &space,
        space.dry_create(MACHINE, &unclaimed).await,
        r#"no running provider claims kind "CloudMachine""#,
    );
}

#[tokio::test]
async fn scaling_obeys_the_same_limit_as_an_edit() {
    for kind in [SET, SET.old(), DEPLOYMENT, DEPLOYMENT.old()] {
        let space = space().await;
        let too_many = paused(pool(kind, "a", 10_001, json!({})));
        assert_eq!(
            refused_fields(space.create(kind, &too_many).await),
            ["spec.replicas"]
        );
        space
            .create(kind, &paused(pool(kind, "a", 1, json!({}))))
            .await
            .ok();
        for target in ["a", "a/scale"] {
            assert_eq!(
                refused_fields(
                    space
                        .patch(kind, target, json!({"spec": {"replicas": 10_001}}))
                        .await
                ),
                ["spec.replicas"]
            );
            assert_eq!(
                space
                    .patch(kind, target, json!({"spec": {"replicas": -1}}))
                    .await
                    .code,
                422
            );
        }
        space
            .kubectl(&["scale", &kind.plural(), "a", "--replicas=10001"])
            .await
            .fails(1, "must be at most 10000");
        space
            .kubectl(&["scale", &kind.plural(), "a", "--replicas=10000"])
            .await
            .ok();
    }
}

#[tokio::test]
async fn selectors_provider_ids_and_provider_configs_hold_on_update() {
    let space = space().await;
    space
        .create(SET, &paused(pool(SET, "a", 0, json!({}))))
        .await
        .ok();
    let reselect = json!({"spec": {
        "selector": {"matchLabels": {"pool": "b"}},
        "template": {"metadata": {"labels": {"pool": "b"}}},
    }});
    assert_eq!(
        refused_fields(space.patch(SET, "a", reselect.clone()).await),
        ["spec.selector"]
    );
    assert_warned(
        &space,
        space.patch(SET.old(), "a", reselect).await,
        "field is immutable",
    );

    space
        .create(MACHINE, &paused(object(MACHINE, "a", simulated(json!({})))))
        .await
        .ok();
    space
        .patch(
            MACHINE.old(),
            "a",
            json!({"spec": {"providerID": "cloud://1"}}),
        )
        .await
        .ok();
    for (kind, provider) in [(MACHINE, "provider"), (MACHINE.old(), "providerSpec")] {
        for id in [json!("cloud://2"), json!(null)] {
            assert_eq!(
                refused_fields(
                    space
                        .patch(kind, "a", json!({"spec": {"providerID": id}}))
                        .await
                ),
                ["spec.providerID"]
            );
        }
        assert_eq!(
            refused_fields(
                space
                    .patch(kind, "a", json!({"spec": {provider: null}}))
                    .await
            ),
            [format!("spec.{provider}")]
        );
    }
    // This is what a 2018 client writes back: it does not know `providerSpec`, and always sends
    // `providerConfig`.
    let dropped = json!({"spec": {"providerSpec": null, "providerConfig": {}}});
    assert_eq!(
        refused_fields(space.patch(MACHINE.old(), "a", dropped).await),
        ["spec.providerConfig"]
    );
}

#[tokio::test]
async fn a_client_reads_back_the_spelling_that_it_wrote() {
    let space = space().await;
    let kind = MACHINE.old();
    let value = |size: &str| json!({"value": {"size": size}});
    let both = |config, spec| {
        paused(object(
            kind,
            "a",
            json!({"providerConfig": value(config), "providerSpec": value(spec)}),
        ))
    };
    assert_eq!(
        refused_fields(space.create(kind, &both("small", "large")).await),
        ["spec.providerConfig"]
    );
    assert_eq!(
        space.create(kind, &both("small", "small")).await.ok()["spec"],
        json!({"providerSpec": value("small")})
    );

    for (spelling, size) in [
        ("providerConfig", "medium"),
        ("providerSpec", "large"),
        ("providerConfig", "huge"),
    ] {
        space
            .patch(kind, "a", json!({"spec": {spelling: value(size)}}))
            .await
            .ok();
        assert_eq!(
            space.get(MACHINE, "a").await["spec"],
            json!({"provider": {"config": {"size": size}}})
        );
        space
            .patch(
                MACHINE,
                "a",
                json!({"metadata": {"labels": {"size": size}}}),
            )
            .await
            .ok();
        assert_eq!(
            space.get(kind, "a").await["spec"],
            json!({spelling: value(size)})
        );
    }
}

#[tokio::test]
async fn a_field_of_v1beta1_survives_an_old_client_and_its_annotation_is_guarded() {
    let space = space().await;
    let old = MACHINE.old();
    space
        .create(
            MACHINE,
            &paused(object(
                MACHINE,
                "a",
                json!({"deletion": {"drainTimeoutSeconds": 60}}),
            )),
        )
        .await
        .ok();
    space.await_reason(MACHINE, "a", "Paused", "Paused").await;
    let edited = merged(
        space.get(old, "a").await,
        json!({"spec": {"versions": {"kubelet": "1.11.2"}}}),
    );
    space
        .call("PUT", old, "/a", "application/json", &edited)
        .await
        .ok();
    assert_eq!(
        space.get(MACHINE, "a").await["spec"],
        json!({"version": "1.11.2", "deletion": {"drainTimeoutSeconds": 60}})
    );

    let annotate = async |kind, value: Value| {
        space
            .patch(kind, "a", annotated(DRAIN_TIMEOUT, value))
            .await
    };
    for smuggled in ["-5", "{damaged", "\"text\"", "99999999999"] {
        assert_eq!(
            refused_fields(annotate(old, json!(smuggled)).await),
            [format!("metadata.annotations[{DRAIN_TIMEOUT}]")]
        );
    }
    assert_warned(
        &space,
        annotate(old, json!(null)).await,
        "removing it clears spec.deletion.drainTimeoutSeconds",
    );

    // The annotation has no meaning at v1beta1. If it is set there, a write at v1alpha1 must not
    // turn it into the field.
    assert_warned(
        &space,
        annotate(MACHINE, json!("-5")).await,
        "has no effect at v1beta1",
    );
    space
        .patch(old, "a", json!({"metadata": {"labels": {"a": "b"}}}))
        .await
        .ok();
    assert_eq!(
        space.get(MACHINE, "a").await["spec"],
        json!({"version": "1.11.2"})
    );
}

#[tokio::test]
async fn nothing_that_can_be_stored_makes_the_old_list_fail() {
    let space = space().await;
    let padded = |bytes: usize| {
        let machine = paused(object(
            MACHINE,
            "padded",
            json!({"deletion": {"drainTimeoutSeconds": 60}}),
        ));
        merged(machine, annotated("pad", "x".repeat(bytes)))
    };
    assert_eq!(
        refused_fields(space.create(MACHINE, &padded(258_100)).await),
        ["metadata.annotations"]
    );
    space.create(MACHINE, &padded(258_000)).await.ok();

    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    for depth in [110, 200] {
        let deep = object(
            MACHINE,
            "deep",
            json!({"provider": {"config": nested(depth)}}),
        );
        assert_eq!(refused_fields(space.create(MACHINE, &deep).await), ["spec"]);
    }
    // Status writes bypass admission, so deeply nested JSON can still be stored that way.
    space
        .create(MACHINE, &paused(object(MACHINE, "deep", json!({}))))
        .await
        .ok();
    space
        .patch(
            MACHINE,
            "deep/status",
            json!({"status": {"providerStatus": nested(200)}}),
        )
        .await
        .ok();
    let listed = space
        .kubectl(&["get", "machines.v1alpha1.cluster.k8s.io", "-o", "name"])
        .await
        .ok();
    assert_eq!(listed.lines().count(), 2);
    space
        .patch(
            MACHINE.old(),
            "deep",
            json!({"metadata": {"labels": {"a": "b"}}}),
        )
        .await
        .ok();
}

#[tokio::test]
async fn dropping_replicas_from_an_autoscaled_manifest_keeps_the_count() {
    let space = space().await;
    let bound = |end: &str| format!("cluster.k8s.io/cluster-api-autoscaler-node-group-{end}-size");
    for (kind, name) in [(DEPLOYMENT, "new"), (DEPLOYMENT.old(), "old")] {
        let bounds = json!({"metadata": {"annotations": {bound("min"): "2", bound("max"): "20"}}});
        let manifest = merged(paused(pool(kind, name, 3, json!({}))), bounds);
        space.kubectl_apply(&manifest).await.ok();
        space
            .kubectl(&["scale", "md", name, "--replicas=12"])
            .await
            .ok();
        let without = merged(manifest, json!({"spec": {"replicas": null}}));
        space.kubectl_apply(&without).await.ok();
        assert_eq!(space.get(kind, name).await["spec"]["replicas"], 12);
    }
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn an_object_stored_invalid_can_be_labelled_scaled_repaired_and_deleted() {
        let site = Site::bare().await;
        site.install().await.ok();
        let space = site.space().await;
        for kind in [MUTATING, VALIDATING] {
            space.delete(kind, "slipway-webhook").await.ok();
        }
        let broken = json!({
            "metadata": {"finalizers": ["example.com/keep"]},
            "spec": {"selector": {"matchLabels": {"pool": "other"}}},
        });
        let broken = |name| {
            merged(
                pool(SET, name, 20_000, json!({"version": "latest"})),
                broken.clone(),
            )
        };
        for name in ["repaired", "deleted"] {
            until(
                "admission to be off",
                async || space.create(SET, &broken(name)).await,
                |reply| reply.code == 201,
            )
            .await;
        }
        site.install().await.ok();
        let _manager = site
            .manager(&["--controllers=none", "--max-replicas=50"])
            .await;
        site.await_webhooks().await;

        for (kind, replicas) in [(SET, 15_000), (SET.old(), 3)] {
            space
                .patch(
                    kind,
                    "repaired",
                    json!({"metadata": {"labels": {"at": replicas.to_string()}}}),
                )
                .await
                .ok();
            space
                .patch(
                    kind,
                    "repaired/scale",
                    json!({"spec": {"replicas": replicas}}),
                )
                .await
                .ok();
        }
        assert_eq!(
            refused_fields(
                space
                    .patch(SET, "repaired/scale", json!({"spec": {"replicas": 51}}))
                    .await
            ),
            ["spec.replicas"]
        );
        let version = |version| json!({"spec": {"template": {"spec": {"version": version}}}});
        assert_eq!(
            refused_fields(space.patch(SET, "repaired", version("newest")).await),
            ["spec.template.spec.version"]
        );
        space.patch(SET, "repaired", version("1.34.0")).await.ok();
        space
            .patch(
                SET,
                "repaired",
                json!({"spec": {"selector": {"matchLabels": {"pool": "repaired"}}}}),
            )
            .await
            .ok();

        space.delete(SET, "deleted").await.ok();
        space
            .patch(
                SET.old(),
                "deleted",
                json!({"metadata": {"finalizers": null}}),
            )
            .await
            .ok();
        space.await_gone(SET, "deleted").await;
    }
}
