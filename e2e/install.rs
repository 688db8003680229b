//! `slipway install` and `slipway manifests`.

use crate::harness::*;

#[tokio::test]
async fn a_second_install_changes_nothing_and_keeps_the_ca_bundles() {
    let site = Site::shared().await;
    let space = site.space_named("slipway-system");
    let registered = async || {
        [
            space.list(CRD).await,
            space.list(MUTATING).await,
            space.list(VALIDATING).await,
        ]
        .concat()
    };
    let ours = |objects: Vec<Value>| {
        objects
            .into_iter()
            .filter(|object| object["metadata"]["labels"]["app.kubernetes.io/name"] == "slipway")
            .collect::<Vec<_>>()
    };
    let before = ours(registered().await);
    assert!(
        before
            .iter()
            .any(|object| object["webhooks"][0]["clientConfig"]["caBundle"].is_string())
    );

    let output = site.install().await.ok();
    assert!(
        output.lines().count() > 10 && output.lines().all(|line| line.ends_with(" unchanged")),
        "{output}"
    );
    assert!(
        !output.contains("deployment.apps"),
        "--webhook-url installs no Deployment: {output}"
    );
    run(site.slipway(&["install", "--stand-aside"]))
        .await
        .fails(1, "without knowing which subresources");
    assert_eq!(ours(registered().await), before);
}

#[tokio::test]
async fn manifests_follow_the_flags() {
    let manifests = async |args: &[&str]| run(slipway(&[&["manifests"], args].concat())).await;
    let newest = manifests(&["--namespace=fleet", "--image=example.com/slipway:1"])
        .await
        .ok();
    for expected in [
        "namespace: fleet",
        "example.com/slipway:1",
        "seccompProfile",
        "apiVersion: policy/v1\n",
    ] {
        assert!(newest.contains(expected), "{expected}");
    }
    assert!(!newest.contains("slipway-system") && !newest.contains('*'));

    let oldest = manifests(&["--kubernetes-version=1.17", "--image=a"])
        .await
        .ok();
    assert!(oldest.contains("apiVersion: policy/v1beta1\n") && !oldest.contains("seccompProfile"));

    manifests(&["--kubernetes-version=1.16"])
        .await
        .fails(2, "the oldest supported release is 1.17");
    manifests(&["--webhook-url=http://localhost:1"])
        .await
        .fails(2, "of the form https://HOST:PORT");
    manifests(&["--namespace=A", "--image=a"])
        .await
        .fails(2, "is not a namespace name");
    manifests(&["--set=olderSubresources.machine=[]", "--image=a"])
        .await
        .fails(2, r#""machine" is not one of"#);
}

#[tokio::test]
async fn a_cluster_that_cannot_be_found_is_an_error_that_says_where_to_look() {
    run(slipway(&["install"]))
        .await
        .fails(1, "check --kubeconfig, --context and KUBECONFIG");
    run(Site::shared()
        .await
        .slipway(&["install", "--context=missing"]))
    .await
    .fails(1, "missing");
}
