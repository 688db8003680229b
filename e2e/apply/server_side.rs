//! Server-side apply, and what it accepts.

use super::*;

#[tokio::test]
async fn a_conflict_names_the_field_and_its_owner_and_can_be_forced() {
    let space = space().await;
    run_slipway(
        &space,
        &["apply", "--field-manager=a & b"],
        &[config_map("a", json!({"size": "1", "theirs": "1"}))],
    )
    .await
    .ok();
    let edit = [
        config_map("a", json!({"size": "2"})),
        config_map("b", json!({})),
    ];
    if !applies_server_side(&space) {
        // Client-side apply has no field managers and so no conflicts: all clients share one
        // last-applied manifest.
        run_slipway(&space, &["apply"], &edit).await.ok();
        return assert_eq!(
            space.get(CONFIG_MAP, "a").await["data"],
            json!({"size": "2"})
        );
    }
    let refused = run_slipway(&space, &["apply"], &edit)
        .await
        .fails(1, r#"conflict with "a & b": .data.size; --force-conflicts"#);
    assert_eq!(
        refused.stdout, "configmap/b serverside-applied\n",
        "the other objects are still applied"
    );
    run_slipway(&space, &["apply", "--force-conflicts"], &edit)
        .await
        .ok();
    assert_eq!(
        space.get(CONFIG_MAP, "a").await["data"],
        json!({"size": "2", "theirs": "1"})
    );
}

#[tokio::test]
async fn nothing_is_written_unless_all_the_input_parses_and_each_fault_is_named() {
    let space = space().await;
    let input = format!(
        "{}\n---\nkind: [\n",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}"
    );
    run_with_input(
        space.site.slipway(&["apply", "-n", &space.name, "-f", "-"]),
        &input,
    )
    .await
    .fails(1, "<stdin>:5: document 2: invalid YAML");
    assert!(space.get(CONFIG_MAP, "a").await.is_null());

    let edited = |patch| [merged(config_map("a", json!({})), patch)];
    for (args, patch, reason) in [
        (&["apply"][..], json!({"dta": {}}), "dta"),
        (
            &["apply", "--client-side"],
            json!({"dta": {}}),
            r#"unknown field "dta""#,
        ),
        (
            &["apply", "--dry-run=client"],
            json!({"dta": {}}),
            r#"unknown field "dta""#,
        ),
        (
            &["apply"],
            json!({"kind": "Confetti"}),
            r#"the server has no kind "Confetti" in "v1""#,
        ),
        (
            &["apply"],
            json!({"metadata": {"namespace": "other"}}),
            r#"its namespace is "other""#,
        ),
        (
            &["apply"],
            json!({"metadata": {"name": "../secrets/a"}}),
            "metadata.name: may not",
        ),
        (
            &["apply"],
            json!({"metadata": {"name": "a?dryRun=All"}}),
            r#"Invalid value: "a?dryRun=All""#,
        ),
    ] {
        run_slipway(&space, args, &edited(patch))
            .await
            .fails(1, reason)
            .fails(1, "<stdin>:1: document 1");
    }
    let warned = run_slipway(
        &space,
        &["apply", "--client-side", "--validate=warn"],
        &edited(json!({"dta": {}})),
    )
    .await;
    assert_eq!(
        (warned.code, warned.stderr.as_str()),
        (0, "Warning: unknown field \"dta\"\n")
    );

    let generated = run_slipway(
        &space,
        &["apply"],
        &edited(json!({"metadata": {"name": null, "generateName": "made-"}})),
    )
    .await
    .ok();
    assert!(
        generated.starts_with("configmap/made-") && generated.ends_with(" created\n"),
        "{generated}"
    );
}

#[tokio::test]
async fn an_exported_object_applies_whatever_its_uid_and_resource_version() {
    let space = space().await;
    for (name, args) in [
        ("server", &["apply"][..]),
        ("client", &["apply", "--client-side"]),
    ] {
        run_slipway(&space, args, &[config_map(name, json!({"a": "1"}))])
            .await
            .ok();
        let exported = space.get(CONFIG_MAP, name).await;
        space.delete(CONFIG_MAP, name).await.ok();
        // The first apply creates the object again, and the second meets an object with another
        // UID.
        for value in ["2", "3"] {
            run_slipway(
                &space,
                args,
                &[merged(exported.clone(), json!({"data": {"a": value}}))],
            )
            .await
            .ok();
            let live = space.get(CONFIG_MAP, name).await;
            assert_eq!(live["data"]["a"], value);
            assert_ne!(live["metadata"]["uid"], exported["metadata"]["uid"]);
        }
    }
}
