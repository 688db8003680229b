//! `slipway apply` on the oldest supported Kubernetes, whichever version the other tests run on.

use super::*;
use slipway_testenv::{ControlPlane, free_port};

mod isolated {
    use super::*;

    #[tokio::test]
    async fn on_1_17_kinds_are_found_by_the_old_discovery_and_merged_client_side() {
        let control_plane = ControlPlane::builder()
            .kubernetes_version("1.17")
            .start()
            .await
            .unwrap();
        let site = Site {
            control_plane,
            webhook_port: free_port().unwrap(),
        };
        let space = site.space().await;
        let container = |name: &str| json!({"name": name, "image": "image:1"});
        let objects = |names: &[&str]| {
            let labels = json!({"app": "a"});
            let containers: Value = names.iter().map(|name| container(name)).collect();
            let template =
                json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
            [
                object(
                    APPS_DEPLOYMENT,
                    "a",
                    json!({"selector": {"matchLabels": labels}, "template": template}),
                ),
                config_map(
                    "a",
                    names.iter().map(|name| (*name, "1")).collect::<Value>(),
                ),
                json!({
                    "apiVersion": "rbac.authorization.k8s.io/v1",
                    "kind": "ClusterRole",
                    "metadata": {"name": "a"},
                }),
            ]
        };
        assert_eq!(
            run_slipway(&space, &["apply"], &objects(&["web", "log"]))
                .await
                .ok(),
            "deployment.apps/a created\nconfigmap/a created\nclusterrole.rbac.authorization.k8s.io/a \
         created\n"
        );

        let sidecar =
            json!({"spec": {"template": {"spec": {"containers": [container("sidecar")]}}}});
        space
            .call(
                "PATCH",
                APPS_DEPLOYMENT,
                "/a",
                "application/strategic-merge-patch+json",
                &sidecar,
            )
            .await
            .ok();
        assert_eq!(
            run_slipway(&space, &["apply"], &objects(&["web"]))
                .await
                .ok(),
            "deployment.apps/a configured\nconfigmap/a configured\n\
         clusterrole.rbac.authorization.k8s.io/a unchanged\n"
        );
        let live = space.get(APPS_DEPLOYMENT, "a").await;
        let names = items(&live["spec"]["template"]["spec"]["containers"])
            .iter()
            .map(|container| text(&container["name"]));
        assert_eq!(names.collect::<Vec<_>>(), ["sidecar", "web"]);
        assert_eq!(
            space.get(CONFIG_MAP, "a").await["data"],
            json!({"web": "1"})
        );

        // A CRD in the same input is not yet in the server's OpenAPI document, so its new fields must
        // not be refused as unknown.
        let with_field = |field: &str| {
            let mut crd = crd("old.example.com", "Relic", "relics", &["v1"]);
            let spec = json!({"type": "object", "properties": {field: {"type": "string"}}});
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
                json!({"type": "object", "properties": {"spec": spec}});
            [
                crd,
                json!({
                    "apiVersion": "old.example.com/v1",
                    "kind": "Relic",
                    "metadata": {"name": "a"},
                    "spec": {"new": ""},
                }),
            ]
        };
        run_slipway(&space, &["apply"], &with_field("old"))
            .await
            .fails(1, r#"unknown field "spec.new""#);
        run_slipway(&space, &["apply"], &with_field("new"))
            .await
            .ok();
        let [mut crd, relic] = with_field("new");
        let misspelt = merged(relic.clone(), json!({"metadata": {"lables": {}}}));
        run_slipway(&space, &["apply"], &[crd.clone(), misspelt])
            .await
            .fails(1, r#"unknown field "metadata.lables""#);
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"]["spec"]["x-kubernetes-embedded-resource"] = json!(true);
        let embedding = merged(
            relic,
            json!({"spec": {"apiVersion": "v1", "kind": "Inner", "metadata": {"name": "a"}}}),
        );
        run_slipway(&space, &["apply"], &[crd, embedding])
            .await
            .ok();

        // Only discovery says that a Deployment has a status to wait for.
        run_slipway(
            &space,
            &["apply", "--wait", "--timeout=0s"],
            &objects(&["web"]),
        )
        .await
        .fails(1, "has not reported");
        assert_eq!(
            run_slipway(&space, &["delete"], &objects(&["web"]))
                .await
                .ok()
                .lines()
                .count(),
            3
        );
    }
}
