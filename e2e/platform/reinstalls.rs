//! Installing over an installation.

use super::*;

const MANAGER: &str = "slipway-controller-manager";
const ACCOUNT: Kind = Kind {
    name: "ServiceAccount",
    ..SECRET
};

async fn install(site: &Site, args: &[&str]) -> Ran {
    run(site.slipway(&[&["install", "--wait=false"], args].concat())).await
}

async fn assert_nothing_changes(site: &Site) {
    let output = install(site, &[]).await.ok();
    assert!(
        output.lines().all(|line| line.ends_with(" unchanged"))
            && output.contains("deployment.apps"),
        "{output}"
    );
}

async fn may_make_tokens(space: &Space<'_>) -> bool {
    let account = format!("--as=system:serviceaccount:{}:{MANAGER}", space.name);
    space
        .kubectl(&[
            "auth",
            "can-i",
            "create",
            "secrets",
            "--namespace=kube-system",
            &account,
        ])
        .await
        .code
        == 0
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn install_keeps_its_settings_previews_a_change_and_removes_what_was_dropped() {
        let site = Site::bare().await;
        let space = site.space_named("fleet");
        install(&site, &[])
            .await
            .fails(2, "--image; there is no default");
        install(&site, &["--image=a:1", "--set=monitoring.enabled=true"])
            .await
            .fails(1, r#"no kind "PodMonitor""#);
        assert!(
            install(&site, &["--image=a:1", "--dry-run"])
                .await
                .ok()
                .contains("+kind: Deployment")
        );
        assert!(space.list(CRD).await.is_empty());

        let settings = [
            "--providers=ssh",
            "--set=replicas=3",
            "--set=networkPolicy.enabled=true",
            "--manager-arg=--max-replicas=5",
        ];
        install(
            &site,
            &[&settings[..], &["--image=a:1", "--namespace=fleet"]].concat(),
        )
        .await
        .ok();
        assert_nothing_changes(&site).await;
        assert_eq!(install(&site, &["--dry-run"]).await.ok(), "");
        eventually("the provider's rights", async || {
            may_make_tokens(&space).await
        })
        .await;

        let change = ["--providers=none", "--set=networkPolicy.enabled=false"];
        let before = space.get(APPS_DEPLOYMENT, MANAGER).await;
        let diff = install(&site, &[&change[..], &["--dry-run"]].concat())
            .await
            .ok();
        for line in [
            "- --providers=ssh",
            "-kind: NetworkPolicy",
            "-kind: RoleBinding",
            "-kind: Role\n",
        ] {
            assert!(diff.contains(line), "{line}: {diff}");
        }
        assert_eq!(space.get(APPS_DEPLOYMENT, MANAGER).await, before);
        assert_eq!(
            install(&site, &change)
                .await
                .ok()
                .matches(" deleted")
                .count(),
            3
        );
        eventually("the provider's rights to go", async || {
            !may_make_tokens(&space).await
        })
        .await;
        let spec = async || space.get(APPS_DEPLOYMENT, MANAGER).await["spec"].take();
        assert_eq!(
            spec().await["template"]["spec"]["containers"][0]["args"],
            json!(["manager", "--leader-elect", "--max-replicas=5"])
        );
        assert_eq!(spec().await["replicas"], 3);
        install(&site, &["--reset-values"]).await.ok();
        assert_eq!(spec().await["replicas"], 2);

        // Set up an installation as the first release left it, with no record of its settings or
        // version.
        install(
            &site,
            &["--providers=ssh", "--manager-arg=--max-replicas=5"],
        )
        .await
        .ok();
        space
            .patch(
                ACCOUNT,
                MANAGER,
                annotated("operator.slipway/settings", Value::Null),
            )
            .await
            .ok();
        space
            .kubectl(&["annotate", "crd", "--all", "operator.slipway/release-"])
            .await
            .ok();
        install(&site, &[])
            .await
            .fails(2, "the installed image a:1 is of another release");
        install(&site, &["--image=a:2"]).await.ok();
        let container = spec().await["template"]["spec"]["containers"][0].take();
        assert_eq!(
            container["args"],
            json!([
                "manager",
                "--leader-elect",
                "--providers=ssh",
                "--max-replicas=5"
            ])
        );
        assert_eq!(container["image"], "a:2");
    }

    #[tokio::test]
    async fn helm_installs_upgrades_and_uninstalls_and_leaves_the_crds() {
        let site = Site::bare().await;
        let space = site.space_named("fleet");
        let tree = site.control_plane.dir().join("tree").display().to_string();
        run(slipway(&[
            "manifests",
            "--output-dir",
            &tree,
            &format!("--kubernetes-version=1.{}", site.minor()),
        ]))
        .await
        .ok();
        let chart = format!("{tree}/chart");
        let helm = async |args: &[&str]| {
            run(helm_on(&site, &[args, &["--namespace=fleet"]].concat()))
                .await
                .ok()
        };
        helm(&[
            "install",
            "a",
            &chart,
            "--create-namespace",
            "--set=image=a:1,replicas=3,providers={ssh}",
        ])
        .await;
        eventually("the provider's rights", async || {
            may_make_tokens(&space).await
        })
        .await;
        let diff = install(&site, &["--dry-run"]).await.ok();
        assert!(
            !diff.contains("Deployment"),
            "`install` would keep Helm's settings: {diff}"
        );

        let values = write(site.control_plane.dir(), "values.yaml", "providers: []");
        helm(&[
            "upgrade",
            "a",
            &chart,
            "--reset-then-reuse-values",
            "--set=image=a:2",
            "--values",
            &values,
        ])
        .await;
        assert_eq!(
            space.get(APPS_DEPLOYMENT, MANAGER).await["spec"]["replicas"],
            3
        );
        eventually("the provider's rights to go", async || {
            !may_make_tokens(&space).await
        })
        .await;

        helm(&["uninstall", "a"]).await;
        assert!(space.list(VALIDATING).await.is_empty());
        assert_eq!(space.list(CRD).await.len(), 10);
        run(site.slipway(&["uninstall"])).await.ok();
        assert!(space.list(CRD).await.is_empty());
    }
}
