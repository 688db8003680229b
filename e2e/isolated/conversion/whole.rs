//! A whole-object conversion keeps what its functions lose.

use super::*;

const OLD: Kind = Kind {
    name: "Backup",
    ..V1
};
const NEW: Kind = Kind {
    name: "Backup",
    ..V2
};

/// A spec of which v1 can show neither `encrypted` nor the half minute.
fn lossy_spec() -> Value {
    json!({"source": {"volume": "data"}, "intervalSeconds": 90, "workers": 1, "encrypted": true})
}

fn old_spec() -> Value {
    json!({"volume": "data", "intervalMinutes": 1, "replicas": 1})
}

#[tokio::test]
async fn an_object_that_converts_exactly_gets_no_annotation() {
    let space = local_space().await;
    let created = space.create(OLD, &object(OLD, "a", old_spec())).await.ok();
    assert_eq!(created["spec"], old_spec());

    let stored = space.get(NEW, "a").await;
    let expected = json!({"source": {"volume": "data"}, "intervalSeconds": 60, "workers": 1});
    assert_eq!(stored["spec"], expected);
    for read in [created, stored] {
        assert!(kept_annotations(&read).is_empty(), "{read}");
    }
}

#[tokio::test]
async fn what_the_functions_lose_survives_every_kind_of_write() {
    let space = local_space().await;
    let mut expected = lossy_spec();
    space
        .create(NEW, &object(NEW, "a", lossy_spec()))
        .await
        .ok();

    let mut old = space.get(OLD, "a").await;
    assert_eq!(old["spec"], old_spec());
    old["spec"]["volume"] = json!("logs");
    expected["source"]["volume"] = json!("logs");
    space.replace(OLD, "a", &old).await.ok();
    assert_eq!(space.get(NEW, "a").await["spec"], expected);

    // Each has the target, a patch at v1, and what that changes in the spec at v2.
    let patches = [
        (
            "a",
            json!({"spec": {"bucket": "cold"}}),
            json!({"destination": "cold"}),
        ),
        ("a/status", json!({"status": {"replicas": 2}}), json!({})),
        (
            "a/scale",
            json!({"spec": {"replicas": 3}}),
            json!({"workers": 3}),
        ),
        // An edit wins, and undoing it does not bring the original back.
        (
            "a",
            json!({"spec": {"intervalMinutes": 5}}),
            json!({"intervalSeconds": 300}),
        ),
        (
            "a",
            json!({"spec": {"intervalMinutes": 1}}),
            json!({"intervalSeconds": 60}),
        ),
    ];
    for (target, patch, change) in patches {
        space.patch(OLD, target, patch).await.ok();
        expected = merged(expected, change);
        assert_eq!(space.get(NEW, "a").await["spec"], expected, "{target}");
    }
    assert_eq!(space.get(NEW, "a").await["status"], json!({"workers": 2}));

    // A copy that a v1 client makes, as a backup tool would, has the kept values too.
    let read = space.get(OLD, "a").await;
    let mut copy = object(OLD, "copy", read["spec"].clone());
    copy["metadata"]["annotations"] = read["metadata"]["annotations"].clone();
    space.create(OLD, &copy).await.ok();
    assert_eq!(space.get(NEW, "copy").await["spec"], expected);
}

#[tokio::test]
async fn its_scale_is_validated_although_other_fields_are_required() {
    let space = local_space().await;
    space
        .create(NEW, &object(NEW, "a", lossy_spec()))
        .await
        .ok();
    for (kind, path) in [(OLD, "spec.replicas"), (NEW, "spec.workers")] {
        let scale = json!({"spec": {"replicas": 11}});
        let reply = space.patch(kind, "a/scale", scale).await;
        assert_eq!(refusals(&reply), [(path, "Invalid value: 11: is too many")]);
    }
}

#[tokio::test]
async fn a_fault_names_the_field_as_the_client_sent_it() {
    let space = local_space().await;
    let spec = merged(old_spec(), json!({"replicas": 11}));
    let reply = space.create(OLD, &object(OLD, "a", spec)).await;
    let expected = ("spec.replicas", "Invalid value: 11: is too many");
    assert_eq!(refusals(&reply), [expected]);
}

#[tokio::test]
async fn appliers_at_both_versions_keep_their_fields() {
    // Server-side apply is supported from 1.22 on.
    if cluster_minor() < 22 {
        return;
    }
    let space = local_space().await;
    let mut expected = json!({});
    let required = json!({"source": {"volume": "data"}, "intervalSeconds": 60, "workers": 1});
    let without_replicas = json!({"volume": "data", "intervalMinutes": 1});
    let optional = json!({"encrypted": true, "destination": "cold"});

    // To prune, the API server converts only some of the fields, without the required ones.
    // Each of these has the version, the applied spec, and what that changes in the spec at v2.
    let applies = [
        (OLD, old_spec(), required),
        (NEW, optional.clone(), optional),
        (
            NEW,
            json!({"encrypted": true}),
            json!({"destination": null}),
        ),
        (NEW, json!({"workers": 1}), json!({"encrypted": null})),
        (OLD, without_replicas, json!({})),
        (NEW, json!({"workers": 2}), json!({"workers": 2})),
    ];
    for (kind, spec, change) in applies {
        let manager = if kind == OLD { "old" } else { "new" };
        let target = format!("a?fieldManager={manager}");
        space
            .apply(kind, &target, &object(kind, "a", spec))
            .await
            .ok();
        expected = merged(expected, change);
        assert_eq!(space.get(NEW, "a").await["spec"], expected);
    }

    let backup = object(OLD, "a", old_spec());
    let reply = space.apply(OLD, "a?fieldManager=old", &backup).await;
    assert_eq!(reply.code, 409);
    let message = text(&reply.body["message"]);
    assert!(
        message.ends_with(r#"conflict with "new": .spec.workers"#),
        "{message}"
    );
}
