//! `diff`, `delete`, `--dry-run` and `--wait`.

use super::*;

#[tokio::test]
async fn diff_exits_as_kubectl_does_and_shows_no_secret() {
    let space = space().await;
    let secret = |password| {
        [json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "a"},
            "stringData": {"password": password, "user": "root"},
        })]
    };
    let new = run_slipway(&space, &["diff"], &secret("hunter2")).await;
    space.kubectl_apply(&secret("hunter2")[0]).await.ok();
    for mode in [&["diff"][..], &["diff", "--client-side"]] {
        assert_eq!(run_slipway(&space, mode, &secret("hunter2")).await.ok(), "");
        let changed = run_slipway(&space, mode, &secret("hunter3")).await;
        assert!(
            changed.code == 1
                && changed.stdout.contains("*** (before)")
                && changed.stdout.contains("*** (after)"),
            "{changed:#?}"
        );
        assert!(
            new.code == 1
                && new
                    .stdout
                    .contains(&format!("+++ merged/v1.Secret.{}.a", space.name)),
            "{new:#?}"
        );
        for shown in [&new.stdout, &changed.stdout] {
            assert!(
                ["hunter", "aHVudGVy", "root", "cm9vdA"]
                    .iter()
                    .all(|value| !shown.contains(value)),
                "{shown}"
            );
        }
    }
    let noted = |note| {
        [merged(
            secret("hunter2")[0].clone(),
            json!({"metadata": {"annotations": {"note": note}}}),
        )]
    };
    run_slipway(&space, &["apply"], &noted(r#"{"was": "hunter0"}"#))
        .await
        .ok();
    let changed = run_slipway(&space, &["diff"], &noted(r#"{"was": "hunter1"}"#)).await;
    assert!(
        changed.stdout.contains("*** (after)") && !changed.stdout.contains("hunter"),
        "{changed:#?}"
    );
    run_slipway(
        &space,
        &["diff"],
        &[merged(
            config_map("a", json!({})),
            json!({"kind": "Confetti"}),
        )],
    )
    .await
    .fails(2, "has no kind");
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_passes_the_servers_warnings_on() {
    let space = space().await;
    run_slipway(&space, &["apply"], &[config_map("old", json!({}))])
        .await
        .ok();
    let objects = [
        config_map("old", json!({"a": "1"})),
        config_map("new", json!({})),
    ];
    let before = space.get(CONFIG_MAP, "old").await;
    let [old, new] = ["configured", "created"].map(|client_side| verb(&space, client_side));
    let by_default =
        format!("configmap/old {old} (server dry run)\nconfigmap/new {new} (server dry run)\n");
    for (args, expected) in [
        (
            &["apply", "--dry-run=client"][..],
            "configmap/old configured (dry run)\nconfigmap/new created (dry run)\n",
        ),
        (
            &["apply", "--dry-run=server", "--client-side"],
            "configmap/old configured (server dry run)\nconfigmap/new created (server dry run)\n",
        ),
        (&["apply", "--dry-run=server"], &by_default),
        (
            &["delete", "--dry-run=server", "--ignore-not-found"],
            "configmap \"old\" deleted (server dry run)\n",
        ),
        (
            &["delete", "--dry-run", "--ignore-not-found"],
            "configmap \"old\" deleted (dry run)\n",
        ),
    ] {
        assert_eq!(run_slipway(&space, args, &objects).await.ok(), expected);
        assert_eq!(
            (
                space.get(CONFIG_MAP, "old").await,
                space.get(CONFIG_MAP, "new").await
            ),
            (before.clone(), Value::Null)
        );
    }
    let unclaimed = object(MACHINE, "a", simulated(json!({"kind": "Cloud"})));
    let warned = run_slipway(&space, &["apply", "--dry-run=server"], &[unclaimed]).await;
    let warning = r#"Warning: spec.provider.config: no running provider claims kind "Cloud""#;
    let server_warns = space.site.control_plane.minor_version() >= 19;
    assert_eq!(
        (warned.code, warned.stderr.contains(warning)),
        (0, server_warns),
        "{warned:#?}"
    );
}

#[tokio::test]
async fn it_waits_for_objects_to_be_ready_and_to_be_gone() {
    let space = space().await;
    let slow = [
        object(
            MACHINE,
            "a",
            simulated(json!({"bootSeconds": 1, "deleteSeconds": 1})),
        ),
        config_map("a", json!({})),
    ];
    run_slipway(&space, &["apply", "--wait"], &slow).await.ok();
    assert!(is_ready(&space.get(MACHINE, "a").await));
    run_slipway(&space, &["delete"], &slow).await.ok();
    assert!(space.get(MACHINE, "a").await.is_null());
    run_slipway(&space, &["delete"], &slow)
        .await
        .fails(1, r#"configmaps "a" not found"#);

    let held = json!({"metadata": {"finalizers": ["example.com/keep"]}});
    let stuck = [merged(
        object(MACHINE, "b", simulated(json!({"fault": "NeverReady"}))),
        held,
    )];
    run_slipway(&space, &["apply"], &stuck).await.ok();
    space
        .await_reason(MACHINE, "b", "Ready", "NodeNotReady")
        .await;
    run_slipway(&space, &["apply", "--wait", "--timeout=0s"], &stuck)
        .await
        .fails(1, "gave up waiting: Ready is False: NodeNotReady");
    run_slipway(&space, &["delete", "--timeout=0s"], &stuck)
        .await
        .fails(1, r#"it is held by ["example.com/keep""#);
}

#[tokio::test]
async fn a_generated_name_cannot_be_deleted_by_its_manifest() {
    let space = space().await;
    let objects =
        [json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "made-"}})];
    run_slipway(&space, &["apply"], &objects).await.ok();
    run_slipway(&space, &["delete"], &objects)
        .await
        .fails(1, "it has only a generateName");
    assert_eq!(
        names(&space.list(CONFIG_MAP).await)
            .iter()
            .filter(|name| name.starts_with("made-"))
            .count(),
        1
    );
}
