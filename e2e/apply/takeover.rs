//! Taking an object over from client-side apply.

use super::*;

#[tokio::test]
async fn it_takes_over_from_client_side_apply_so_that_a_removed_field_really_goes() {
    let space = space().await;
    let both = json!({"a": "1", "b": "1"});
    let only_a = json!({"a": "1"});
    let changed = json!({"a": "2"});
    for (name, steps) in [
        ("same-first", vec![&both, &only_a]),
        ("removed-at-once", vec![&only_a]),
        ("changed-at-once", vec![&changed]),
    ] {
        space
            .kubectl_apply(&config_map(name, both.clone()))
            .await
            .ok();
        space
            .patch(CONFIG_MAP, name, json!({"data": {"theirs": "1"}}))
            .await
            .ok();
        let last = config_map(name, steps[steps.len() - 1].clone());
        let preview = run_slipway(&space, &["diff"], std::slice::from_ref(&last)).await;
        assert!(
            preview.code == 1
                && preview.stdout.contains("\n-  b: ")
                && !preview.stdout.contains("-  theirs"),
            "{preview:#?}"
        );
        for data in steps {
            run_slipway(&space, &["apply"], &[config_map(name, data.clone())])
                .await
                .ok();
        }
        assert_eq!(
            space.get(CONFIG_MAP, name).await["data"],
            merged(last["data"].clone(), json!({"theirs": "1"})),
            "{name}"
        );
    }
}

#[tokio::test]
async fn it_takes_over_from_our_own_client_side_apply_even_if_kubectl_came_after() {
    let space = space().await;
    for name in ["alone", "in-turns"] {
        run_slipway(
            &space,
            &["apply", "--client-side"],
            &[config_map(name, json!({"a": "1", "b": "1"}))],
        )
        .await
        .ok();
        if name == "in-turns" {
            space
                .kubectl_apply(&config_map(name, json!({"a": "1", "b": "1", "c": "1"})))
                .await
                .ok();
        }
        space
            .patch(CONFIG_MAP, name, json!({"data": {"theirs": "1"}}))
            .await
            .ok();
        run_slipway(&space, &["apply"], &[config_map(name, json!({"a": "2"}))])
            .await
            .ok();
        assert_eq!(
            space.get(CONFIG_MAP, name).await["data"],
            json!({"a": "2", "theirs": "1"}),
            "{name}"
        );
    }
}

#[tokio::test]
async fn it_takes_over_what_was_applied_at_other_versions() {
    let space = space().await;
    let group = "takeover.example.com";
    run_slipway(
        &space,
        &["apply"],
        &[crd(group, "Relic", "relics", &["v1", "v2", "v3"])],
    )
    .await
    .ok();
    let kind = |api_version| Kind {
        api_version,
        name: "Relic",
        is_namespaced: true,
    };
    let [v1, v2, v3] = [
        "takeover.example.com/v1",
        "takeover.example.com/v2",
        "takeover.example.com/v3",
    ]
    .map(kind);
    run_slipway(
        &space,
        &["apply", "--client-side"],
        &[object(v1, "a", json!({"a": 1, "b": 1}))],
    )
    .await
    .ok();
    run_slipway(
        &space,
        &["apply", "--client-side"],
        &[object(v2, "a", json!({"a": 1, "b": 1, "c": 1}))],
    )
    .await
    .ok();
    space
        .patch(v1, "a", json!({"spec": {"theirs": 1}}))
        .await
        .ok();
    run_slipway(&space, &["apply"], &[object(v3, "a", json!({"a": 2}))])
        .await
        .ok();
    assert_eq!(
        space.get(v3, "a").await["spec"],
        json!({"a": 2, "theirs": 1})
    );
}

#[tokio::test]
async fn a_refused_apply_takes_nothing_over() {
    let space = space().await;
    space
        .kubectl_apply(&config_map("a", json!({"a": "1"})))
        .await
        .ok();
    space
        .patch(
            CONFIG_MAP,
            "a?fieldManager=other",
            json!({"data": {"theirs": "1"}}),
        )
        .await
        .ok();
    let before = space.get(CONFIG_MAP, "a").await;
    let mut refusals = vec![(json!({"a": "2", "no key": "1"}), "a valid config key must")];
    if applies_server_side(&space) {
        refusals.push((json!({"a": "2", "theirs": "2"}), r#"with "other""#));
    }
    for (data, reason) in refusals {
        run_slipway(&space, &["apply"], &[config_map("a", data)])
            .await
            .fails(1, reason);
        assert_eq!(space.get(CONFIG_MAP, "a").await, before);
    }
}

#[tokio::test]
async fn diff_foretells_which_containers_and_counts_a_takeover_removes() {
    let space = space().await;
    let deployment = |replicas: Option<i32>, names: &[&str]| {
        let containers: Value = names
            .iter()
            .map(|name| json!({"name": name, "image": "image:1"}))
            .collect();
        let template =
            json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": containers}});
        let spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": template});
        [object(
            APPS_DEPLOYMENT,
            "a",
            merged(spec, json!({"replicas": replicas})),
        )]
    };
    space
        .kubectl_apply(&deployment(Some(3), &["web", "log"])[0])
        .await
        .ok();
    space
        .patch(
            APPS_DEPLOYMENT,
            "a?fieldManager=autoscaler",
            json!({"spec": {"replicas": 7}}),
        )
        .await
        .ok();
    space
        .kubectl(&["set", "image", "deployment/a", "log=image:2"])
        .await
        .ok();
    let preview = run_slipway(&space, &["diff"], &deployment(None, &["web"])).await;
    run_slipway(&space, &["apply"], &deployment(None, &["web"]))
        .await
        .ok();

    let spec = &space.get(APPS_DEPLOYMENT, "a").await["spec"];
    let removes = |text| {
        preview
            .stdout
            .lines()
            .any(|line| line.starts_with('-') && line.contains(text))
    };
    assert!(
        removes("name: log") && items(&spec["template"]["spec"]["containers"]).len() == 1,
        "{preview:#?} {spec}"
    );
    let is_kept = applies_server_side(&space);
    assert_eq!(
        (!removes("replicas: 7"), spec["replicas"] == 7),
        (is_kept, is_kept),
        "{preview:#?}"
    );
}
