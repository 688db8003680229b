//! The status, the scale and the managed fields of a kind whose fields move and are computed.

use super::*;

#[tokio::test]
async fn a_computed_status_is_written_and_read_at_every_version() {
    let space = local_space().await;
    let spec = json!({"address": "a:080", "routes": [{"name": "a", "comment": "kept"}]});
    space.create(V1, &object(V1, "a", spec.clone())).await.ok();

    let statuses = |healthy: bool, count: usize| {
        let state = if healthy { "Healthy" } else { "Degraded" };
        [
            json!({"healthy": healthy, "replicas": count}),
            json!({"degraded": !healthy, "running": count}),
            json!({"state": state, "running": count}),
        ]
    };
    for (index, writer) in RELAYS.into_iter().enumerate() {
        for healthy in [true, false] {
            let expected = statuses(healthy, index + 1);
            let patch = json!({"status": expected[index]});
            space.patch(writer, "a/status", patch).await.ok();
            for (reader, status) in RELAYS.into_iter().zip(expected) {
                assert_eq!(space.get(reader, "a").await["status"], status);
            }
            assert_eq!(space.get(V1, "a").await["spec"], spec);
        }
    }
}

#[tokio::test]
async fn a_moved_replica_count_is_scaled_and_validated_at_every_version() {
    let space = local_space().await;
    let routes = json!([{"name": "a", "timeout": "1500ms", "mirror": "north"}]);
    let spec = json!({"hostname": "a", "public": true, "size": 1, "routes": routes});
    space.create(V3, &object(V3, "a", spec.clone())).await.ok();

    let scale = |replicas: i32| json!({"spec": {"replicas": replicas}});
    let cases = [
        (V1, 2, "spec.replicas"),
        (V2, 3, "spec.scaling.replicas"),
        (V3, 4, "spec.size"),
    ];
    for (kind, replicas, path) in cases {
        space.patch(kind, "a/scale", scale(replicas)).await.ok();
        let reply = space.patch(kind, "a/scale", scale(11)).await;
        assert_eq!(refusals(&reply), [(path, "Invalid value: 11: is too many")]);

        for reader in RELAYS {
            let read = space.get(reader, "a/scale").await;
            assert_eq!(read["spec"]["replicas"], replicas);
        }
        let expected = merged(spec.clone(), json!({"size": replicas}));
        assert_eq!(space.get(V3, "a").await["spec"], expected);
    }
}

#[tokio::test]
async fn managed_fields_name_only_fields_that_their_version_shows() {
    // Server-side apply is supported from 1.22 on.
    if cluster_minor() < 22 {
        return;
    }
    let space = local_space().await;
    let route = json!({"name": "a", "backend": "web", "timeoutSeconds": 1});
    let relay = object(V1, "a", json!({"address": "a:080", "routes": [route]}));
    space.apply(V1, "a?fieldManager=one", &relay).await.ok();
    let route = json!({"name": "a", "timeout": "1s", "mirror": "north"});
    let relay = object(V3, "a", json!({"port": 80, "routes": [route]}));
    space.apply(V3, "a?fieldManager=three", &relay).await.ok();

    // This takes the address from the first manager, and leaves the second no port to manage.
    let patch = json!({"spec": {"host": "b", "port": null}});
    let patched = space.patch(V2, "a?fieldManager=two", patch).await.ok();

    let route = |fields: [&str; 3]| fields.map(|field| format!("spec.routes[a].{field}"));
    let item = ["spec.routes[a]".to_owned()];
    let cases = [
        (
            "one",
            V1,
            [&item[..], &route(["backend", "name", "timeoutSeconds"])].concat(),
        ),
        ("two", V2, vec!["spec.host".to_owned()]),
        (
            "three",
            V3,
            [&item[..], &route(["mirror", "name", "timeout"])].concat(),
        ),
    ];
    for (manager, kind, expected) in cases {
        let mut entries = items(&patched["metadata"]["managedFields"]).iter();
        let entry = entries.find(|entry| entry["manager"] == manager).unwrap();
        assert_eq!(entry["apiVersion"], kind.api_version);
        assert_eq!(Vec::from_iter(managed_paths(entry)), expected);

        let shown = space.get(kind, "a").await;
        let values = values_by_path(&shown);
        let is_shown = |path: &String| values.contains_key(path);
        assert!(expected.iter().all(is_shown), "{shown}");
    }
}
