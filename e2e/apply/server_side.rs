//! Server-side apply, and the order of things.

use super::*;

#[tokio::test]
async fn an_object_may_come_before_its_crd_and_its_namespace() {
    let site = Site::shared().await;
    let (space, group) = (site.space_named("made-by-apply"), "order.example.com");
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"size": {"type": "integer"}}}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let objects = [
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}, "size": 1}),
        object(CRD, &format!("widgets.{group}"), spec),
        object(NAMESPACE, &space.name, json!({})),
    ];
    let lines = [
        "widget.order.example.com/a",
        "customresourcedefinition.apiextensions.k8s.io/widgets.order.example.com",
        "namespace/made-by-apply",
    ];
    assert_eq!(
        ours(&space, &["apply"], &objects).await.ok(),
        lines.map(|line| format!("{line} serverside-applied\n")).concat()
    );

    let widgets = Kind { api_version: "order.example.com/v1", name: "Widget", is_namespaced: true };
    let before = space.get(widgets, "a").await;
    ours(&space, &["apply"], &objects).await.ok();
    assert_eq!((space.get(widgets, "a").await, &before["size"]), (before.clone(), &json!(1)));

    assert_eq!(
        ours(&space, &["delete"], &objects[..2]).await.ok().lines().next(),
        Some(r#"widget.order.example.com "a" deleted"#)
    );
    assert!(space.get(CRD, name(&objects[1])).await.is_null());
}

#[tokio::test]
async fn a_conflict_names_the_field_and_its_owner_and_can_be_forced() {
    let space = space().await;
    ours(&space, &["apply", "--field-manager=a & b"], &[config_map("a", json!({"size": "1", "theirs": "1"}))])
        .await
        .ok();
    let edit = [config_map("a", json!({"size": "2"})), config_map("b", json!({}))];
    let refused =
        ours(&space, &["apply"], &edit).await.fails(1, r#"conflict with "a & b": .data.size; --force-conflicts"#);
    assert_eq!(refused.stdout, "configmap/b serverside-applied\n", "the other objects are still applied");
    ours(&space, &["apply", "--force-conflicts"], &edit).await.ok();
    assert_eq!(space.get(CONFIG_MAP, "a").await["data"], json!({"size": "2", "theirs": "1"}));
}

#[tokio::test]
async fn it_takes_over_from_client_side_apply_so_that_a_removed_field_really_goes() {
    let space = space().await;
    let (both, only_a, changed) = (json!({"a": "1", "b": "1"}), json!({"a": "1"}), json!({"a": "2"}));
    for (name, steps) in
        [("same-first", vec![&both, &only_a]), ("removed-at-once", vec![&only_a]), ("changed-at-once", vec![&changed])]
    {
        space.kubectl_apply(&config_map(name, both.clone())).await.ok();
        space.patch(CONFIG_MAP, name, json!({"data": {"theirs": "1"}})).await.ok();
        let last = config_map(name, steps[steps.len() - 1].clone());
        let preview = ours(&space, &["diff"], std::slice::from_ref(&last)).await;
        assert!(
            preview.code == 1 && preview.stdout.contains("\n-  b: ") && !preview.stdout.contains("-  theirs"),
            "{preview:#?}"
        );
        for data in steps {
            ours(&space, &["apply"], &[config_map(name, data.clone())]).await.ok();
        }
        assert_eq!(
            space.get(CONFIG_MAP, name).await["data"],
            merged(last["data"].clone(), json!({"theirs": "1"})),
            "{name}"
        );
    }
}

#[tokio::test]
async fn nothing_is_written_unless_all_the_input_parses_and_each_fault_is_named() {
    let space = space().await;
    let input = format!("{}\n---\nkind: [\n", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}");
    run_with_input(space.site.slipway(&["apply", "-n", &space.name, "-f", "-"]), &input)
        .await
        .fails(1, "<stdin>:5: document 2: invalid YAML");
    assert!(space.get(CONFIG_MAP, "a").await.is_null());

    let edited = |patch| [merged(config_map("a", json!({})), patch)];
    for (args, patch, reason) in [
        (&["apply"][..], json!({"dta": {}}), "dta"),
        (&["apply", "--client-side"], json!({"dta": {}}), r#"unknown field "dta""#),
        (&["apply", "--dry-run=client"], json!({"dta": {}}), r#"unknown field "dta""#),
        (&["apply"], json!({"kind": "Confetti"}), r#"the server has no kind "Confetti" in "v1""#),
        (&["apply"], json!({"metadata": {"namespace": "other"}}), r#"its namespace is "other""#),
        (&["apply"], json!({"metadata": {"name": "../secrets/a"}}), "metadata.name: may not"),
        (&["apply"], json!({"metadata": {"name": "a?dryRun=All"}}), r#"Invalid value: "a?dryRun=All""#),
    ] {
        ours(&space, args, &edited(patch)).await.fails(1, reason).fails(1, "<stdin>:1: document 1");
    }
    let warned = ours(&space, &["apply", "--client-side", "--validate=warn"], &edited(json!({"dta": {}}))).await;
    assert_eq!((warned.code, warned.stderr.as_str()), (0, "Warning: unknown field \"dta\"\n"));

    let generated =
        ours(&space, &["apply"], &edited(json!({"metadata": {"name": null, "generateName": "made-"}}))).await.ok();
    assert!(generated.starts_with("configmap/made-") && generated.ends_with(" created\n"), "{generated}");
}
