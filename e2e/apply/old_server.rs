//! `slipway apply` with aggregated servers: one as old as 2018, and one that is down.

use super::*;
use std::sync::{Arc, Mutex};

async fn register(space: &Space<'_>, group: &str, port: u16) {
    let service = json!({"namespace": space.name, "name": "loopback", "port": port});
    let spec = json!({
        "group": group,
        "version": "v1",
        "service": service,
        "insecureSkipTLSVerify": true,
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    });
    space
        .create(
            API_SERVICE,
            &object(API_SERVICE, &format!("v1.{group}"), spec),
        )
        .await
        .ok();
}

/// Answers a request as an old server would. It holds one object, has no server-side apply, and
/// treats a dry run as a real write.
fn old_server(stored: &mut Value, request: &str, head: &str, body: Value) -> (u16, Value) {
    let relics = json!({
        "name": "relics",
        "singularName": "",
        "namespaced": true,
        "kind": "Relic",
        "verbs": ["get", "create", "patch"],
    });
    match request.split(' ').collect::<Vec<_>>()[..2] {
        ["GET", "/apis/old.example.com/v1"] => (
            200,
            json!({
                "kind": "APIResourceList",
                "apiVersion": "v1",
                "groupVersion": "old.example.com/v1",
                "resources": [relics],
            }),
        ),
        ["GET", path] if path.ends_with("/relics/a") && !stored.is_null() => (200, stored.clone()),
        ["PATCH", _] if head.contains("apply-patch") => (415, json!({})),
        ["PATCH", _] => {
            json_patch::patch(
                stored,
                &serde_json::from_value::<json_patch::Patch>(body).unwrap(),
            )
            .unwrap();
            (200, stored.clone())
        }
        ["POST", _] => {
            *stored = merged(body, json!({"metadata": {"resourceVersion": "1"}}));
            (201, stored.clone())
        }
        _ => (404, json!({})),
    }
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn an_old_server_gets_a_client_side_apply_and_never_a_dry_run_and_a_dead_one_blocks_nothing()
     {
        let site = Site::bare().await;
        let space = site.space().await;
        let state = Arc::new(Mutex::new((Value::Null, Vec::new())));
        let shared = state.clone();
        let handler = move |head: &str, body| {
            let (stored, requests) = &mut *shared.lock().unwrap();
            let request = head.lines().next().unwrap_or("- -");
            requests.push(format!("{request} {body}"));
            old_server(stored, request, head, body)
        };
        let loopback = json!({"type": "ExternalName", "externalName": "localhost"});
        space
            .create(SERVICE, &object(SERVICE, "loopback", loopback))
            .await
            .ok();
        register(&space, "old.example.com", serve_https(handler).await.0).await;
        register(
            &space,
            "dead.example.com",
            slipway_testenv::free_port().unwrap(),
        )
        .await;
        // The API server may report an APIService as available before it routes requests to it.
        let discover = async |group: &str| {
            space
                .kubectl(&["get", "--raw", &format!("/apis/{group}.example.com/v1")])
                .await
        };
        until(
            "the old API",
            async || discover("old").await,
            |ran| ran.code == 0,
        )
        .await;
        until(
            "the dead API",
            async || discover("dead").await,
            |ran| ran.stderr.contains("ServiceUnavailable"),
        )
        .await;

        let relic = |group: &str, spec| {
            json!({
                "apiVersion": format!("{group}.example.com/v1"),
                "kind": "Relic",
                "metadata": {"name": "a"},
                "spec": spec,
            })
        };
        let first = [
            relic("dead", json!({})),
            relic("old", json!({"a": 1, "b": 1})),
            config_map("a", json!({})),
        ];
        let expected = format!(
            "relic.old.example.com/a created\nconfigmap/a {}\n",
            verb(&space, "created")
        );
        assert_eq!(
            run_slipway(&space, &["apply"], &first)
                .await
                .fails(1, "dead.example.com/v1 is not available")
                .stdout,
            expected
        );

        let second = [relic("old", json!({"a": 2}))];
        assert!(
            run_slipway(&space, &["diff"], &second)
                .await
                .stdout
                .contains("\n-  b: 1\n")
        );
        for command in ["apply", "delete"] {
            run_slipway(&space, &[command, "--dry-run=server"], &second)
                .await
                .fails(1, "not known to honour a dry run, so none was sent");
        }
        assert_eq!(state.lock().unwrap().0["spec"], json!({"a": 1, "b": 1}));
        assert_eq!(
            run_slipway(&space, &["apply"], &second).await.ok(),
            "relic.old.example.com/a configured\n"
        );
        let (stored, requests) = &*state.lock().unwrap();
        assert_eq!(stored["spec"], json!({"a": 2}));
        assert!(
            requests.iter().all(|request| !request.contains("dryRun")),
            "{requests:#?}"
        );
    }
}
