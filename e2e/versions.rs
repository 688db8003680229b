//! What depends on the server's version.

use crate::harness::*;

#[tokio::test]
async fn each_feature_appears_from_its_release_on() {
    let manifests = async |version: &str| {
        run(slipway(&[
            "manifests",
            "--image=a",
            "--kubernetes-version",
            version,
        ]))
        .await
        .ok()
    };
    for (minor, feature) in [
        (19, "seccompProfile"),
        (19, "topologySpreadConstraints"),
        (27, "matchLabelKeys"),
        (21, "apiVersion: policy/v1\n"),
        (27, "unhealthyPodEvictionPolicy"),
        (28, "matchConditions"),
    ] {
        assert!(
            !manifests(&format!("1.{}", minor - 1))
                .await
                .contains(feature),
            "{feature}"
        );
        assert!(
            manifests(&format!("1.{minor}")).await.contains(feature),
            "{feature}"
        );
    }
    for unheard_of in ["1.99", "v2.0.0"] {
        assert_eq!(manifests(unheard_of).await, manifests("1.34").await);
    }
}

#[tokio::test]
async fn a_server_below_the_minimum_is_refused_before_any_write() {
    let (port, certificate) = serve_https(|head, _| {
        assert!(head.starts_with("GET "), "{head}");
        if !head.starts_with("GET /version") {
            return (404, json!({"status": "Failure", "code": 404}));
        }
        let blanks = [
            "buildDate",
            "compiler",
            "gitCommit",
            "gitTreeState",
            "goVersion",
            "major",
            "minor",
            "platform",
        ];
        (
            200,
            merged(
                blanks
                    .into_iter()
                    .map(|field| (field, ""))
                    .collect::<Value>(),
                json!({"gitVersion": "v1.16.15"}),
            ),
        )
    })
    .await;
    let file = kubeconfig_for(port, certificate);
    let install = slipway(&[
        "install",
        "--image=a",
        "--kubeconfig",
        file.path().to_str().unwrap(),
    ]);
    run(install).await.fails(
        1,
        "Kubernetes 1.16 is too old; the oldest supported release is 1.17",
    );
    let plan = slipway(&[
        "migrate",
        "plan",
        "--kubeconfig",
        file.path().to_str().unwrap(),
    ]);
    run(plan)
        .await
        .fails(1, "Upgrade the cluster first, or take `migrate backup`");
}

#[tokio::test]
async fn a_server_of_the_future_gets_aggregated_discovery_and_its_own_apply() {
    let (port, certificate) = serve_https(|head, body| {
        let resource = json!({
            "resource": "things",
            "scope": "Cluster",
            "responseKind": {"kind": "Thing"},
            "verbs": [],
        });
        let group = json!({
            "metadata": {"name": "a.io"},
            "versions": [{"version": "v1", "resources": [resource]}],
        });
        match head.split([' ', '?']).collect::<Vec<_>>()[..2] {
            ["GET", "/version"] => (200, json!({"gitVersion": "v2.0.0"})),
            ["GET", "/apis"] if head.contains("APIGroupDiscoveryList") => {
                (200, json!({"items": [group]}))
            }
            ["PATCH", "/apis/a.io/v1/things/a"] if head.contains("apply-patch") => (200, body),
            _ => (404, json!({})),
        }
    })
    .await;
    let file = kubeconfig_for(port, certificate);
    let apply = slipway(&[
        "apply",
        "-f",
        "-",
        "--kubeconfig",
        file.path().to_str().unwrap(),
    ]);
    let applied = run_with_input(
        apply,
        "{apiVersion: a.io/v1, kind: Thing, metadata: {name: a}}",
    )
    .await;
    assert_eq!(applied.ok(), "thing.a.io/a serverside-applied\n");
}

fn kubeconfig_for(port: u16, certificate: String) -> tempfile::NamedTempFile {
    let server = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority-data": k8s_openapi::ByteString(certificate.into()),
    });
    let kubeconfig = json!({
        "current-context": "old",
        "contexts": [{"name": "old", "context": {"cluster": "old"}}],
        "clusters": [{"name": "old", "cluster": server}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    file
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn the_server_takes_the_deployment_and_a_second_install_changes_nothing() {
        let site = Site::bare().await;
        run(site.slipway(&["install", "--image=a", "--wait=false"]))
            .await
            .ok();
        let again = run(site.slipway(&["install"])).await.ok();
        assert!(
            again.contains("poddisruptionbudget")
                && again.lines().all(|line| line.ends_with(" unchanged")),
            "{again}"
        );
    }

    #[tokio::test]
    async fn match_conditions_let_a_deleted_machine_be_released_with_no_manager() {
        let (site, manager) = Site::installed(&["--controllers=none"]).await;
        let space = site.space().await;
        let release = json!({"metadata": {"finalizers": null}});
        for name in ["deleted", "live"] {
            space
                .create(MACHINE, &object(MACHINE, name, json!({})))
                .await
                .ok();
        }
        space.delete(MACHINE, "deleted").await.ok();
        manager.stop("TERM").await;

        let needs_webhook = |reply: Reply| {
            reply.code == 500 && text(&reply.body["message"]).contains("calling webhook")
        };
        assert!(needs_webhook(
            space.patch(MACHINE, "live", release.clone()).await
        ));
        for edit in [
            annotated("a", "b"),
            json!({"metadata": {"labels": {"a": "b"}}}),
            json!({"spec": {"version": "1.2.3"}}),
        ] {
            assert!(needs_webhook(
                space
                    .patch(MACHINE, "deleted", merged(edit, release.clone()))
                    .await
            ));
        }
        assert_eq!(
            needs_webhook(space.patch(MACHINE, "deleted", release).await),
            site.minor() < 28
        );
        assert_eq!(
            space.get(MACHINE, "deleted").await.is_null(),
            site.minor() >= 28
        );
    }
}
