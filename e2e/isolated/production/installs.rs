//! The ways of installing, and what they give to users.

use super::*;

#[tokio::test]
async fn install_says_why_the_webhooks_do_not_answer_and_users_get_their_roles() {
    let site = Site::bare().await;
    let install = async || {
        run(site.slipway(&[
            "install",
            "--image=absent",
            "--timeout=0s",
            "--manager-arg",
            "--log-format=json",
        ]))
        .await
    };
    install().await.fails(
        1,
        "the webhooks do not answer: no controller has looked at the Deployment yet",
    );
    site.control_plane.start_controller_manager().await.unwrap();

    // The namespace's Pod security profile must admit the Deployment's own Pod.
    let system = site.space_named("slipway-system");
    let pods = Kind {
        name: "Pod",
        ..SECRET
    };
    let deployments = Kind {
        api_version: "apps/v1",
        name: "Deployment",
        is_namespaced: true,
    };
    let pod = merged(
        system.get(deployments, "slipway-controller-manager").await["spec"]["template"].take(),
        json!({"metadata": {"name": "a"}}),
    );
    assert_eq!(
        pod["spec"]["containers"][0]["args"],
        json!(["manager", "--leader-elect", "--log-format=json"])
    );
    until(
        "the Pod to be admitted",
        async || system.create(pods, &pod).await,
        |reply| reply.code == 201,
    )
    .await;
    let container = json!({
        "name": "manager",
        "image": "",
        "imageID": "",
        "ready": false,
        "restartCount": 0,
        "state": {"waiting": {"reason": "ErrImagePull"}},
    });
    system
        .patch(
            pods,
            "a/status",
            json!({"status": {"containerStatuses": [container]}}),
        )
        .await
        .ok();
    install().await.fails(1, "the Pod a waits in ErrImagePull");

    let space = site.space().await;
    for role in ["view", "edit", "admin"] {
        space
            .kubectl(&[
                "create",
                "rolebinding",
                role,
                "--clusterrole",
                role,
                "--user",
                role,
            ])
            .await
            .ok();
    }
    let may = async |role: &str, request: &str| {
        space
            .kubectl(
                &[
                    &["auth", "can-i", "--as", role],
                    &request.split(' ').collect::<Vec<_>>()[..],
                ]
                .concat(),
            )
            .await
            .code
            == 0
    };
    for (role, request) in [
        ("view", "list machines"),
        ("edit", "patch machinedeployments --subresource=scale"),
        ("admin", "create machines"),
        ("admin", "list hosts"),
    ] {
        eventually(request, async || may(role, request).await).await;
    }
    for (role, request) in [
        ("view", "create machines"),
        ("admin", "create hosts"),
        ("admin", "patch machines --subresource=status"),
    ] {
        assert!(!may(role, request).await, "{role} may {request}");
    }
}

#[tokio::test]
async fn forced_applies_keep_every_ca_bundle_and_the_crds_resist_pruning() {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    let version = format!("--kubernetes-version=1.{}", site.minor());
    let manifests = run(slipway(&[
        "manifests",
        &url,
        &version,
        "--providers=simulated",
    ]))
    .await
    .ok();
    let space = site.space_named("slipway-system");
    let flags: &[&str] = if site.minor() >= 22 {
        &[
            "--server-side",
            "--force-conflicts",
            "--field-manager=gitops",
        ]
    } else {
        &[]
    };
    let mut states = Vec::new();
    for _ in 0..3 {
        space
            .kubectl_with_input(&[&["apply", "-f", "-"], flags].concat(), &manifests)
            .await
            .ok();
        states.push(
            [
                space.list(CRD).await,
                space.list(MUTATING).await,
                space.list(VALIDATING).await,
            ]
            .concat(),
        );
    }
    assert!(
        states[0] == states[1]
            && states[1] == states[2]
            && json!(states[2])
                .to_string()
                .matches(r#""caBundle""#)
                .count()
                == 25
    );
    for key in [
        "argocd.argoproj.io/sync-options",
        "helm.sh/resource-policy",
        "kustomize.toolkit.fluxcd.io/prune",
    ] {
        assert!(
            space
                .list(CRD)
                .await
                .iter()
                .all(|crd| crd["metadata"]["annotations"][key].is_string()),
            "{key}"
        );
    }
}
