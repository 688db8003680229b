//! The order in which `apply` and `delete` handle objects, and what they wait for.

use super::*;

#[tokio::test]
async fn an_object_may_come_before_its_crd_and_its_namespace() {
    let site = Site::shared().await;
    let space = site.space_named("made-by-apply");
    let group = "order.example.com";
    let schema =
        json!({"openAPIV3Schema": {"type": "object", "properties": {"size": {"type": "integer"}}}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": versions,
    });
    let objects = [
        json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "Widget",
            "metadata": {"name": "a"},
            "size": 1,
        }),
        object(CRD, &format!("widgets.{group}"), spec),
        object(NAMESPACE, &space.name, json!({})),
    ];
    let lines = [
        "widget.order.example.com/a",
        "customresourcedefinition.apiextensions.k8s.io/widgets.order.example.com",
        "namespace/made-by-apply",
    ];
    assert_eq!(
        run_slipway(&space, &["apply"], &objects).await.ok(),
        lines
            .map(|line| format!("{line} {}\n", verb(&space, "created")))
            .concat()
    );

    let widgets = Kind {
        api_version: "order.example.com/v1",
        name: "Widget",
        is_namespaced: true,
    };
    let before = space.get(widgets, "a").await;
    run_slipway(&space, &["apply"], &objects).await.ok();
    assert_eq!(
        (space.get(widgets, "a").await, &before["size"]),
        (before.clone(), &json!(1))
    );

    assert_eq!(
        run_slipway(&space, &["delete"], &objects[..2])
            .await
            .ok()
            .lines()
            .next(),
        Some(r#"widget.order.example.com "a" deleted"#)
    );
    assert!(space.get(CRD, name(&objects[1])).await.is_null());
}

#[tokio::test]
async fn a_crd_whose_kind_is_taken_fails_with_the_servers_reason() {
    let space = space().await;
    let group = format!("{}.example.com", space.name);
    run_slipway(
        &space,
        &["apply"],
        &[crd(&group, "Relic", "relics", &["v1"])],
    )
    .await
    .ok();
    run_slipway(
        &space,
        &["apply"],
        &[crd(&group, "Relic", "remains", &["v1"])],
    )
    .await
    .fails(1, "the server does not serve it: ")
    .fails(1, "is already in use");
}

#[tokio::test]
async fn a_namespace_that_is_being_deleted_is_an_error() {
    let space = space().await;
    space
        .patch(
            NAMESPACE,
            &space.name,
            json!({"metadata": {"finalizers": ["example.com/keep"]}}),
        )
        .await
        .ok();
    space.delete(NAMESPACE, &space.name).await.ok();
    let reason = format!("Namespace {:?}: it is being deleted", space.name);
    for args in [
        &["apply"][..],
        &["apply", "--client-side"],
        &["apply", "--dry-run=server"],
    ] {
        assert_eq!(
            run_slipway(&space, args, &[object(NAMESPACE, &space.name, json!({}))])
                .await
                .fails(1, &reason)
                .stdout,
            ""
        );
    }
}

#[tokio::test]
async fn a_secret_outlasts_the_machine_whose_clean_up_may_need_it() {
    let space = space().await;
    let with_finalizers = |finalizers| json!({"metadata": {"finalizers": finalizers}});
    let objects = [
        merged(
            object(MACHINE, "a", simulated(json!({}))),
            with_finalizers(json!(["example.com/keep"])),
        ),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}),
    ];
    run_slipway(&space, &["apply"], &objects).await.ok();
    run_slipway(&space, &["delete", "--timeout=0s"], &objects)
        .await
        .fails(1, "it is held by")
        .fails(
            1,
            r#"document 2: Secret "login": skipped after an earlier error"#,
        );
    assert_eq!(name(&space.get(SECRET, "login").await), "login");

    space
        .patch(MACHINE, "a", with_finalizers(Value::Null))
        .await
        .ok();
    run_slipway(&space, &["delete", "--ignore-not-found"], &objects)
        .await
        .ok();
    assert!(space.get(SECRET, "login").await.is_null());
}
