//! Objects that `apply` or an add-on shares with other controllers.

use super::*;

const JOB: Kind = Kind {
    api_version: "batch/v1",
    name: "Job",
    is_namespaced: true,
};

async fn run_slipway(space: &Space<'_>, args: &[&str], objects: &[Value]) -> Ran {
    let command = space
        .site
        .slipway(&[args, &["-n", &space.name, "-f", "-"]].concat());
    run_with_input(
        command,
        &objects.iter().map(Value::to_string).collect::<String>(),
    )
    .await
}

fn aggregated_roles(name: &str) -> [Value; 2] {
    let labels = json!({"into": name});
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    [
        named(
            CLUSTER_ROLE,
            name,
            json!({
                "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]},
                "rules": [],
            }),
        ),
        named(
            CLUSTER_ROLE,
            &format!("{name}-part"),
            json!({"metadata": {"labels": labels}, "rules": rules}),
        ),
    ]
}

fn web(space: &Space<'_>, env: &[(&str, &str)]) -> Value {
    let env: Value = env
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let labels = json!({"app": "web"});
    let template = json!({
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "a", "image": "a", "env": env}]},
    });
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    named(
        APPS_DEPLOYMENT,
        "web",
        json!({"metadata": {"namespace": space.name}, "spec": spec}),
    )
}

fn pem_as_base64() -> Value {
    json!(k8s_openapi::ByteString(self_signed_tls().1.into()))
}

/// Deletes the ConfigMap `canary` and waits for the add-on to restore it. This is done twice,
/// because only the second repair proves that a whole pass has ended.
async fn await_resync(space: &Space<'_>) {
    for _ in 0..2 {
        space.delete(CONFIG_MAP, "canary").await.ok();
        space
            .await_object(CONFIG_MAP, "canary", "its repair", Value::is_object)
            .await;
    }
}

/// Reports the Job as complete, and has Kubernetes' own controller remove it.
async fn finish_job(space: &Space<'_>, name: &str) {
    let holds =
        |type_: &str| json!({"type": type_, "status": "True", "lastTransitionTime": LONG_AGO});
    let conditions = [holds("SuccessCriteriaMet"), holds("Complete")];
    let status = json!({
        "startTime": LONG_AGO,
        "completionTime": LONG_AGO,
        "succeeded": 1,
        "conditions": conditions,
    });
    space
        .patch(JOB, &format!("{name}/status"), json!({"status": status}))
        .await
        .ok();
    space.await_gone(JOB, name).await;
}

#[tokio::test]
async fn a_resync_leaves_what_other_controllers_did() {
    let space = space().await;
    let here = json!({"metadata": {"namespace": space.name}});
    let hook = |bundle: &Value| {
        let config = json!({"url": "https://127.0.0.1:1", "caBundle": bundle});
        let hook = json!({
            "name": "a.example.com",
            "clientConfig": config,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        named(VALIDATING, &space.name, json!({"webhooks": [hook]}))
    };
    let job = |image: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": image}]});
        merged(
            object(
                JOB,
                "once",
                json!({"ttlSecondsAfterFinished": 0, "template": {"spec": pod}}),
            ),
            here.clone(),
        )
    };
    let contents = |bundle: &Value, image: &str| {
        let others = [
            hook(bundle),
            job(image),
            web(&space, &[("A", "1"), ("A", "2")]),
            named(CONFIG_MAP, "canary", here.clone()),
        ];
        [&aggregated_roles(&space.name)[..], &others].concat()
    };
    publish(&space, "net", &contents(&pem_as_base64(), "a:1")).await;
    add_cluster(&space, "prod", kubeconfig_of(space.site)).await;
    let ignored = json!({"spec": {
        "ignoreFields": [{"kind": "Deployment", "name": "web", "paths": ["/spec/replicas"]}],
    }});
    space
        .create(ADDON, &merged(addon("net"), ignored))
        .await
        .ok();
    let ready = space.await_ready(ADDON, "net").await;
    assert!(
        text(&ready["status"]["clusters"][0]["message"]).contains("a list repeats or omits a key"),
        "{ready}"
    );

    let role = space
        .await_object(CLUSTER_ROLE, &space.name, "its rules", |role| {
            items(&role["rules"]).len() == 1
        })
        .await;
    let injected = pem_as_base64();
    space
        .patch(VALIDATING, &space.name, hook(&injected))
        .await
        .ok();
    space
        .patch(APPS_DEPLOYMENT, "web", json!({"spec": {"replicas": 7}}))
        .await
        .ok();
    finish_job(&space, "once").await;
    await_resync(&space).await;
    let bundle = async || {
        space.get(VALIDATING, &space.name).await["webhooks"][0]["clientConfig"]["caBundle"].take()
    };
    assert_eq!(space.get(CLUSTER_ROLE, &space.name).await, role);
    assert_eq!(bundle().await, injected);
    assert_eq!(
        space.get(APPS_DEPLOYMENT, "web").await["spec"]["replicas"],
        7
    );
    assert!(space.get(JOB, "once").await.is_null());

    let rotated = pem_as_base64();
    publish(&space, "net", &contents(&rotated, "a:2")).await;
    until("the manifest's new bundle", bundle, |found| {
        *found == rotated
    })
    .await;
    space
        .await_object(JOB, "once", "a run of the new manifest", Value::is_object)
        .await;

    let mistake =
        json!({"spec": {"ignoreFields": [{"kind": "Deployment", "paths": ["spec.replicas"]}]}});
    assert!(
        text(&space.patch(ADDON, "net", mistake).await.body["message"])
            .contains("must be a JSON pointer")
    );
    space.delete(ADDON, "net").await.ok();
    space.await_gone(ADDON, "net").await;
    space.delete(VALIDATING, &space.name).await.ok();
}

#[tokio::test]
async fn apply_takes_what_kubectl_takes_and_does_not_fight_over_aggregated_rules() {
    let space = space().await;
    let roles = aggregated_roles(&space.name);
    run_slipway(&space, &["apply"], &roles).await.ok();
    let role = space
        .await_object(CLUSTER_ROLE, &space.name, "its rules", |role| {
            items(&role["rules"]).len() == 1
        })
        .await;
    run_slipway(&space, &["apply"], &roles).await.ok();
    assert_eq!(space.get(CLUSTER_ROLE, &space.name).await, role);

    for env in [
        &[("A", "1"), ("X", "1")][..],
        &[("A", "1"), ("A", "2")],
        &[("A", "1"), ("B", "1"), ("A", "3")],
        &[("A", "4")],
    ] {
        let manifest = web(&space, env);
        run_slipway(&space, &["apply"], std::slice::from_ref(&manifest))
            .await
            .ok();
        let env = |deployment: &Value| {
            deployment["spec"]["template"]["spec"]["containers"][0]["env"].clone()
        };
        assert_eq!(
            env(&space.get(APPS_DEPLOYMENT, "web").await),
            env(&manifest)
        );
    }
}

#[tokio::test]
async fn a_key_that_leaves_string_data_leaves_the_secret() {
    let space = space().await;
    let by_kubectl: &[&str] = &[
        "apply",
        "-f",
        "-",
        "--server-side",
        "--field-manager=slipway",
    ];
    let mut ways = vec![
        ("ours", None, "--validate=strict"),
        ("client", None, "--client-side"),
        ("kubectl", Some(&by_kubectl[..3]), "--validate=strict"),
    ];
    ways.extend((space.site.minor() >= 22).then_some((
        "unowned",
        Some(by_kubectl),
        "--validate=strict",
    )));
    for (name, first_by, flag) in ways {
        let secret = |second: &str| {
            [named(
                SECRET,
                name,
                json!({"stringData": {"a": "1", second: "hunter2"}}),
            )]
        };
        match first_by {
            Some(args) => space
                .kubectl_with_input(args, &secret("b")[0].to_string())
                .await
                .ok(),
            None => run_slipway(&space, &["apply", flag], &secret("b"))
                .await
                .ok(),
        };
        space
            .patch(SECRET, name, json!({"data": {"theirs": ""}}))
            .await
            .ok();
        let diff = run_slipway(&space, &["diff", flag], &secret("c"))
            .await
            .stdout;
        assert!(
            diff.contains("\n-  b: ") && diff.contains("\n+  c: ") && !diff.contains("hunter2"),
            "{name}: {diff}"
        );
        run_slipway(&space, &["apply", flag], &secret("c"))
            .await
            .ok();
        let data = space.get(SECRET, name).await["data"].take();
        assert_eq!(
            data.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["a", "c", "theirs"],
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_warnings_of_a_takeover_and_of_a_refusal_are_shown() {
    let space = space().await;
    space
        .kubectl_apply(pool(DEPLOYMENT, "a", 1, simulated(json!({}))))
        .await
        .ok();
    // Only the first of the takeover's writes changes the template, and so only that one gets the
    // warning.
    let taken_over = run_slipway(
        &space,
        &["apply"],
        &[pool(
            DEPLOYMENT,
            "a",
            1,
            simulated(json!({"bootSeconds": 1})),
        )],
    )
    .await;
    let invalid = merged(
        pool(
            DEPLOYMENT,
            "b",
            1,
            json!({"provider": {"config": {"kind": "Odd"}}}),
        ),
        json!({"spec": {"replicas": -1}}),
    );
    let refused = run_slipway(&space, &["apply"], &[invalid])
        .await
        .fails(1, "must not be negative");
    let relays = space.site.relays_warnings();
    assert_eq!(
        taken_over
            .stderr
            .matches("this change will replace")
            .count(),
        usize::from(relays),
        "{taken_over:?}"
    );
    assert_eq!(
        refused.stderr.contains("no running provider claims"),
        relays,
        "{refused:?}"
    );
}

#[tokio::test]
async fn a_startup_taint_stays_lifted() {
    let space = space().await;
    let taint = |key: &str| json!([{"key": key, "effect": "NoSchedule"}]);
    let node = json!({"node": {"startupTaints": taint("agent-not-ready"), "taints": taint("gpu")}});
    space
        .create(
            MACHINE,
            &object(MACHINE, &space.name, merged(simulated(json!({})), node)),
        )
        .await
        .ok();
    space.await_ready(MACHINE, &space.name).await;
    let has = |node: &Value, key: &str| {
        items(&node["spec"]["taints"])
            .iter()
            .any(|taint| taint["key"] == key)
    };
    assert!(has(&space.get(NODE, &space.name).await, "agent-not-ready"));

    space
        .patch(NODE, &space.name, json!({"spec": {"taints": []}}))
        .await
        .ok();
    let node = space
        .await_object(NODE, &space.name, "the lasting taint", |node| {
            has(node, "gpu")
        })
        .await;
    assert!(!has(&node, "agent-not-ready"), "{node}");
}
