//! `slipway uninstall`: what it removes, what it keeps and when it refuses.

use crate::harness::*;

async fn installed_objects(site: &Site) -> String {
    let kinds = "crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,\
                 deployments,services,poddisruptionbudgets,roles,rolebindings,serviceaccounts,secrets,leases,priorityclasses";
    let all = site
        .space_named("default")
        .kubectl(&["get", kinds, "-A", "-o", "name"])
        .await
        .ok();
    all.lines()
        .filter(|line| line.contains("slipway") || line.contains("cluster.k8s.io"))
        .collect::<Vec<_>>()
        .join("\n")
}

#[tokio::test]
async fn it_refuses_while_anything_would_be_stranded_and_then_needs_no_manager() {
    let (site, manager) = Site::installed(&["--leader-elect"]).await;
    let space = site.space().await;
    let uninstall = async || run(site.slipway(&["uninstall", "--timeout=1s"])).await;
    space
        .create(MACHINE, &object(MACHINE, "a", simulated(json!({}))))
        .await
        .ok();
    space.await_ready(MACHINE, "a").await;
    let before = installed_objects(&site).await;
    uninstall()
        .await
        .fails(1, &format!("Machines exist: {}/a", space.name));
    space.delete(MACHINE, "a").await.ok();
    space.await_gone(MACHINE, "a").await;

    let paused = merged(
        pool(SET, "idle", 1, json!({})),
        annotated("cluster.k8s.io/paused", ""),
    );
    space.create(SET, &paused).await.ok();
    let built = merged(
        cluster("built"),
        json!({"spec": {"provider": {"config": {"kind": "SimulatedCluster"}}}}),
    );
    space.create(CLUSTER, &built).await.ok();
    space.await_ready(CLUSTER, "built").await;
    let refusal = uninstall().await.fails(
        1,
        &format!("MachineSets want Machines: {}/idle", space.name),
    );
    assert!(
        refusal.stderr.contains(&format!(
            "Clusters have infrastructure: {}/built",
            space.name
        )),
        "{refusal:?}"
    );
    assert_eq!(installed_objects(&site).await, before);

    space
        .patch(SET, "idle", json!({"spec": {"replicas": 0}}))
        .await
        .ok();
    let other = site.space().await;
    other
        .create(
            CLUSTER,
            &merged(
                cluster("bare"),
                json!({"metadata": {"finalizers": ["aws.cluster.k8s.io"]}}),
            ),
        )
        .await
        .ok();
    space.delete(SET, "idle").await.ok();
    space.delete(CLUSTER, "built").await.ok();
    space.await_gone(CLUSTER, "built").await;
    other
        .create(SET, &pool(SET, "empty", 0, json!({})))
        .await
        .ok();
    manager.stop("TERM").await;

    let names_finalizer = |ran: &Ran| {
        ran.code == 1
            && ran
                .stderr
                .contains(r#"bare is held by the finalizers ["aws.cluster.k8s.io"]"#)
    };
    until(
        "the other finalizer to be named",
        uninstall,
        names_finalizer,
    )
    .await;
    assert_eq!(
        other.get(CLUSTER, "bare").await["metadata"]["finalizers"],
        json!(["aws.cluster.k8s.io"])
    );
    until(
        "a release",
        async || {
            other
                .patch(CLUSTER, "bare", json!({"metadata": {"finalizers": null}}))
                .await
        },
        |reply| reply.code == 200,
    )
    .await;
    run(site.slipway(&["uninstall"])).await.ok();
    assert_eq!(installed_objects(&site).await, "");
    assert!(uninstall().await.stderr.contains("not installed"));
}

#[tokio::test]
async fn it_finds_the_namespace_and_spares_what_is_not_ours() {
    let site = Site::bare().await;
    run(site.slipway(&[
        "install",
        "--namespace=fleet",
        "--providers=ssh",
        "--image=a",
        "--wait=false",
    ]))
    .await
    .ok();
    let space = site.space_named("fleet");
    let unlabel = json!({"metadata": {"labels": null}});
    space
        .patch(CRD, "machineclasses.cluster.k8s.io", unlabel)
        .await
        .ok();
    assert!(
        run(site.slipway(&["uninstall"]))
            .await
            .ok()
            .contains("deployment.apps")
    );
    assert!(
        installed_objects(&site)
            .await
            .ends_with("k8s.io/machineclasses.cluster.k8s.io")
    );
    assert_eq!(installed_objects(&site).await.lines().count(), 1);
    assert!(!is_deleting(&space.get(NAMESPACE, "fleet").await));
}
