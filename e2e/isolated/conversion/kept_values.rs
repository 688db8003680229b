//! What one version cannot hold comes back, unless it was edited.

use super::*;

#[tokio::test]
async fn an_original_is_kept_only_while_it_is_needed_and_unedited() {
    let space = local_space().await;
    let relay = object(V1, "a", json!({"address": "a:080"}));
    space.create(V1, &relay).await.ok();
    let stored = space.get(V2, "a").await;
    assert_eq!(stored["spec"], json!({"host": "a", "port": 80}));
    let annotation = "conversion.example.com/v1.spec.address";
    assert_eq!(kept_annotations(&stored), [annotation]);

    for (edit, address) in [
        (json!({"size": 2}), "a:080"),
        (json!({"port": 443}), "a:443"),
        (json!({"port": 80}), "a:80"),
    ] {
        space.patch(V3, "a", json!({"spec": edit})).await.ok();
        assert_eq!(space.get(V1, "a").await["spec"]["address"], address);
    }
    for kind in RELAYS {
        let read = space.get(kind, "a").await;
        assert!(kept_annotations(&read).is_empty(), "{read}");
    }
}

#[tokio::test]
async fn kept_values_follow_the_items_of_a_keyed_list() {
    let space = local_space().await;
    let first = json!({"name": "a", "timeout": "1500ms", "retries": 1, "mirror": "north"});
    let second = json!({"name": "b", "timeout": "2000ms", "retries": 2});
    let third = json!({"name": "c", "timeout": "soon", "mirror": "south"});
    let relay = object(V3, "a", json!({"routes": [first, second, third]}));
    space.create(V3, &relay).await.ok();

    let old_first = json!({"name": "a", "timeoutSeconds": 1});
    let old_second = json!({"name": "b", "timeoutSeconds": 2});
    let old_third = json!({"name": "c"});
    let shown = json!([old_first, old_second, old_third]);
    assert_eq!(space.get(V1, "a").await["spec"]["routes"], shown);

    let added = json!({"name": "d", "timeoutSeconds": 1});
    let added_at_v3 = json!({"name": "d", "timeout": "1s"});
    let edits = [
        // Reordered, with a new item where the first was.
        (
            json!([added, old_third, old_second, old_first]),
            json!([added_at_v3, third, second, first]),
        ),
        // Removed.
        (json!([old_first, old_second]), json!([first, second])),
        // An edit wins, and the item's other kept values stay.
        (
            json!([{"name": "a", "timeoutSeconds": 5}, {"name": "b", "timeoutSeconds": 2, "backend": "web"}]),
            json!([
                merged(first.clone(), json!({"timeout": "5s"})),
                merged(second.clone(), json!({"service": "web"}))
            ]),
        ),
        // Undoing an edit or a removal brings no original back.
        (
            json!([old_first, old_third]),
            json!([merged(first.clone(), json!({"timeout": "1s"})), {"name": "c"}]),
        ),
    ];
    for (written, expected) in edits {
        assert_eq!(
            replace_list_at_v1(&space, "routes", written).await,
            expected
        );
    }
}

#[tokio::test]
async fn kept_values_follow_the_items_of_a_list_without_keys() {
    let space = local_space().await;
    let live = json!({"path": "/live", "periodMillis": 1500, "failures": 1});
    let ready = json!({"path": "/ready", "periodMillis": 1700, "failures": 2});
    let started = json!({"path": "/started", "periodMillis": 1900, "failures": 3});
    let relay = object(V3, "a", json!({"probes": [live, ready, started]}));
    space.create(V3, &relay).await.ok();

    let old = |path: &str| json!({"path": path, "periodSeconds": 1});
    let shown = json!([old("/live"), old("/ready"), old("/started")]);
    assert_eq!(space.get(V1, "a").await["spec"]["probes"], shown);

    let added = json!({"path": "/new", "periodMillis": 1000});
    let edits = [
        // Reordered, with a new item where the first was.
        (
            json!([old("/new"), old("/started"), old("/live"), old("/ready")]),
            json!([added, started, live, ready]),
        ),
        // Removed.
        (json!([old("/ready"), old("/live")]), json!([ready, live])),
        // An edit wins, and the item's other kept value stays.
        (
            json!([old("/ready"), {"path": "/live", "periodSeconds": 5}]),
            json!([ready, {"path": "/live", "periodMillis": 5000, "failures": 1}]),
        ),
        // An item that is added again is a new one.
        (
            json!([old("/started"), old("/ready")]),
            json!([{"path": "/started", "periodMillis": 1000}, ready]),
        ),
    ];
    for (written, expected) in edits {
        assert_eq!(
            replace_list_at_v1(&space, "probes", written).await,
            expected
        );
    }
}

#[tokio::test]
async fn items_that_look_alike_at_the_other_version_keep_their_own_values() {
    let space = local_space().await;
    let plain = json!({"path": "/", "periodMillis": 1000});
    let first = json!({"path": "/", "periodMillis": 1500, "failures": 1});
    let second = json!({"path": "/", "periodMillis": 1700, "failures": 2});
    let relay = object(V3, "a", json!({"probes": [plain, first, second]}));
    space.create(V3, &relay).await.ok();

    let alike = json!({"path": "/", "periodSeconds": 1});
    let added = json!({"path": "/new"});
    let written = json!([added, alike, alike, alike]);
    let expected = json!([added, plain, first, second]);
    assert_eq!(
        replace_list_at_v1(&space, "probes", written).await,
        expected
    );
}

/// Reads the Relay at v1 and writes it back with another list. Returns that list as v3 shows it.
async fn replace_list_at_v1(space: &LocalSpace, field: &str, list: Value) -> Value {
    let mut relay = space.get(V1, "a").await;
    relay["spec"][field] = list;
    space.replace(V1, "a", &relay).await.ok();
    space.get(V3, "a").await["spec"][field].take()
}
