//! What stops a migration, and what it leaves behind when it stops.

use super::*;

#[tokio::test]
async fn each_obstacle_is_named_and_harms_nothing() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let old = MACHINE.old();
    assert!(
        run(migrate(&site, &["plan"]))
            .await
            .ok()
            .contains("Nothing to migrate")
    );
    let server = old_fleet(&site).await;

    let viewer = site
        .control_plane
        .service_account_kubeconfig("default", "viewer")
        .await
        .unwrap();
    space
        .kubectl(&[
            "create",
            "clusterrole",
            "viewer",
            "--verb=get,list,watch",
            "--resource=*.*",
        ])
        .await
        .ok();
    space
        .kubectl(&[
            "create",
            "clusterrolebinding",
            "viewer",
            "--clusterrole=viewer",
            "--serviceaccount=default:viewer",
        ])
        .await
        .ok();
    let as_viewer = async || {
        run(migrate(
            &site,
            &[
                "plan",
                "-o",
                "json",
                "--kubeconfig",
                viewer.to_str().unwrap(),
            ],
        ))
        .await
    };
    let plan = until("the viewer's plan", as_viewer, |ran| ran.code == 0)
        .await
        .stdout;
    for missing in [
        "impersonate users system:slipway:migration",
        "update apiservices.apiregistration.k8s.io",
        "patch configmaps",
    ] {
        assert!(plan.contains(missing), "{plan}");
    }

    signs::check_signs_of_old_controllers(&site).await;

    let misnamed = server.insert(old, object(old, "Worker_1", json!({})));
    run(migrate(&site, &["run", "--yes"]))
        .await
        .fails(1, "Machine default/Worker_1 has a name that no CRD takes");
    server.store.send_modify(|store| {
        store.put("machines", misnamed, false);
    });
    server.insert(old, object(old, "roles", json!({"roles": ["Master"]})));
    run(migrate(&site, &["run", "--yes"]))
        .await
        .fails(1, "would be dropped: Machine default/roles: spec.roles");
    let attempt = async |args: &[&str]| {
        run(migrate(
            &site,
            &[&["run", "--accept-dropped-fields"], args].concat(),
        ))
        .await
    };
    attempt(&["--scale-down=default/absent"])
        .await
        .fails(1, "there is no deployment/default/absent");
    attempt(&["--scale-down=absent"])
        .await
        .fails(2, "is not NAMESPACE/NAME");
    attempt(&["--backup=kubeconfig"])
        .await
        .fails(1, "a file that is not a backup has that name");
    assert!(
        space.list(CRD).await.is_empty() && report(&site, &["status"]).await["phase"].is_null()
    );

    // An admin ignores the refusals, and applies the manifests directly.
    let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
    let version = format!("--kubernetes-version=1.{}", site.minor());
    space
        .kubectl_with_input(
            &["--namespace=", "apply", "-f", "-"],
            &run(slipway(&[
                "manifests",
                &url,
                &version,
                "--providers=simulated",
            ]))
            .await
            .ok(),
        )
        .await
        .ok();
    let manager = site.manager(&[]).await;
    manager
        .await_log("an aggregated server serves v1alpha1.cluster.k8s.io")
        .await;
    until(
        "admission",
        async || space.create(SET, &pool(SET, "stray", 1, json!({}))).await,
        |reply| reply.code == 201,
    )
    .await;
    attempt(&[]).await.fails(
        1,
        "already holds objects of its own, such as MachineSet default/stray",
    );
    run(site.slipway(&["uninstall"]))
        .await
        .fails(1, "Deleting the CRD could delete that server's objects");
    space.delete(SET, "stray").await.ok();

    attempt(&[]).await.fails(1, "Pass --yes");
    site.install()
        .await
        .fails(1, "a migration of cluster.k8s.io is under way");
    let stateful_set = Kind {
        name: "StatefulSet",
        ..WORKLOAD
    };
    let both = merged(
        signs::workload("both", 1, "default"),
        json!({"kind": stateful_set.name, "spec": {"serviceName": "a"}}),
    );
    space.create(stateful_set, &both).await.ok();
    space
        .patch(
            Kind {
                name: "Service",
                ..SECRET
            },
            "cluster-k8s-io",
            json!({"spec": {"selector": {"app": "both"}}}),
        )
        .await
        .ok();
    attempt(&["--scale-down=statefulset/default/both"])
        .await
        .fails(1, "runs the old server, which must stay up");

    // The manager stops while the migration waits for confirmation.
    let mut running = Running::start(migrate(
        &site,
        &["run", "--accept-dropped-fields", "--timeout=8s"],
    ));
    running.await_output("[y/N]").await;
    assert!(!manager.log().contains("controllers started"));
    manager.stop("KILL").await;
    running.answer("yes\n").await;
    with_readers(
        &space,
        old,
        3,
        running.await_output("gave up waiting for the lock on the copies"),
    )
    .await;
    running.child.wait().await.unwrap();
    let manager = site.manager(&[]).await;
    manager.await_log("webhooks are ready").await;

    let heartbeat = async {
        for beat in 0.. {
            space
                .patch(
                    old,
                    "master/status",
                    json!({"status": {"providerStatus": {"beat": beat}}}),
                )
                .await
                .ok();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let stopped = tokio::select! {
        ran = attempt(&["--yes", "--timeout=8s"]) => ran.fails(1, "the source will not go quiet"),
        () = heartbeat => unreachable!(),
    };
    assert!(
        stopped.stderr.contains("Machine default/master")
            && stopped.stderr.contains("status.providerStatus.beat"),
        "{stopped:?}"
    );
    assert_eq!(report(&site, &["status"]).await["phase"], "Copying");
    assert!(!manager.log().contains("controllers started"));

    // The old server restarts in the middle of the cut-over.
    let mut running = Running::start(migrate(&site, &["run", "--yes", "--accept-dropped-fields"]));
    running.await_output("Waiting for 2s").await;
    server.store.send_modify(|store| store.restarts += 1);
    running
        .await_output("lost the watch on the old server")
        .await;
    running.succeeds().await;
    assert_eq!(space.get(old, "roles").await["spec"], json!({}));
    space.await_ready(DEPLOYMENT, "workers").await;
}
