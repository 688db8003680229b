//! What stops a migration, and what it leaves behind when it stops.

use super::*;

/// The fleet's own provider kind is not among Slipway's, and the simulated one is.
async fn check_what_nobody_will_serve(space: &Space<'_>, server: &OldServer) {
    let spec = json!({"providerConfig": {"value": {"kind": "SimulatedMachine"}}});
    let finalizers = [
        "machine.cluster.k8s.io",
        "machine-delete-finalizer",
        "orphan",
    ];
    let metadata = json!({"metadata": {"finalizers": finalizers}});
    let held = merged(object(MACHINE.old(), "held", spec), metadata);
    let held = server.insert(MACHINE.old(), held);

    let found = risks::risks(space.site, &[]).await;
    assert_eq!(
        json!([found["finalizers"], found["providers"]]),
        json!([
            ["machine-delete-finalizer, in Machine default/held"],
            ["the provider kind Config, in Cluster default/prod and 12 more"],
        ])
    );
    run(risks::strictly(space.site, &["run", "--yes"]))
        .await
        .fails(1, "add --accept uids,finalizers,providers");
    server.store.send_modify(|store| {
        store.put("machines", held, false);
    });
}

/// Kubermatic's webhook has a name like a controller's, but without it every write would fail.
async fn check_that_a_webhook_stays_up(space: &Space<'_>) {
    let name = "machine-controller-webhook";
    let workload = signs::workload(name, 1, "default");
    space.create(WORKLOAD, &workload).await.ok();
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 443}]});
    space
        .create(SERVICE, &object(SERVICE, name, spec))
        .await
        .ok();
    let mut configuration =
        risks::register_webhook(space, MUTATING, "machines", &[GROUP], risks::refuse_empty).await;
    let reachable = configuration["webhooks"].clone();
    configuration["webhooks"][0]["clientConfig"] =
        json!({"service": {"namespace": "default", "name": name}});
    space
        .replace(MUTATING, "machines", &configuration)
        .await
        .ok();

    let scale_down = format!("--scale-down=default/{name}");
    let plan = report(space.site, &["plan", &scale_down]).await;
    assert!(
        !plan["oldControllers"].to_string().contains(name),
        "{plan:#}"
    );
    assert_eq!(
        plan["blockers"],
        json!([format!(
            "deployment/default/{name} runs the webhook machines.example.com of \
             MutatingWebhookConfiguration machines, which must stay up"
        )])
    );

    // The rest of the test migrates with the webhook in place.
    let patch = json!({"webhooks": reachable});
    space.patch(MUTATING, "machines", patch).await.ok();
}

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
                "--restart=default/client",
                "--kubeconfig",
                viewer.to_str().unwrap(),
            ],
        ))
        .await
    };
    let plan = until("the viewer's plan", as_viewer, |ran| !ran.stdout.is_empty())
        .await
        .fails(1, "these permissions are missing")
        .stdout;
    for missing in [
        "impersonate users system:slipway:migration",
        "update apiservices.apiregistration.k8s.io",
        "patch configmaps",
        "patch deployments.apps in default",
    ] {
        assert!(plan.contains(missing), "{plan}");
    }

    signs::check_signs_of_old_controllers(&site).await;
    check_what_nobody_will_serve(&space, &server).await;
    check_that_a_webhook_stays_up(&space).await;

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

    assert_eq!(report(&site, &["status"]).await["phase"], "Copying");
    assert!(!manager.log().contains("controllers started"));

    // A plan of a migration under way fails when its resumption would.
    run(migrate(&site, &["plan"]))
        .await
        .fails(1, "would be dropped: Machine default/roles: spec.roles");
    run(migrate(&site, &["plan", "--accept-dropped-fields"]))
        .await
        .ok();
    attempt(&["--yes"]).await.ok();
    assert_eq!(space.get(old, "roles").await["spec"], json!({}));
    space.await_ready(DEPLOYMENT, "workers").await;
}
