//! A takeover of CRDs whose controller and webhook go on running.

use super::{
    in_place::{crd_specs, install_older_crds},
    kubermatic::{FINALIZER, Kubermatic},
    *,
};

const POOL: &str = "workers";
const MACHINE_CRD: &str = "machines.cluster.k8s.io";
const PROTECT: &str = "cluster.k8s.io/protect";
const OLDER_SUBRESOURCES: &str =
    "olderSubresources={machines: [], machinesets: [status], machinedeployments: [scale, status]}";

#[tokio::test]
async fn slipway_stands_aside_for_a_controller_that_keeps_its_fleet() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    install_older_crds(&space).await;
    let definitions = crd_specs(&space).await;
    let subresources = older_subresources(&space).await;
    let kubermatic = Kubermatic::install(&space).await;
    let manager = site.manager(&[]).await;

    let spec = json!({
        "providerSpec": {"value": {"cloudProvider": "fake"}},
        "versions": {"kubelet": kubelet(0)},
    });

    let beside_it = async {
        create_unnamed_machine(&site, &spec).await;
        let deployment = pool(DEPLOYMENT.old(), POOL, 2, spec.clone());
        space.create(DEPLOYMENT.old(), &deployment).await.ok();
        let before = await_machines(&space, 2).await;
        risks::check_takeover(&site).await;

        let plan = report(&site, &["plan"]).await;
        assert_eq!(plan["standsAside"], true, "{plan:#}");

        // The second run finds the choice in the cluster.
        kill_at_each(&site, GROUP, &["run", "--yes"], &["Adding the new version"]).await;
        let ran = run(migrate(&site, &["run", "--yes"])).await;
        assert!(ran.stderr.contains("Standing aside"), "{ran:#?}");
        ran.ok();
        assert_eq!(older_subresources(&space).await, subresources);
        assert_migrated(&before, &space.list(MACHINE.old()).await, true);

        installs_keep_the_subresources(&space, &subresources).await;
        manager.await_log("took subresources away").await;
        admission_suits_both(&space).await;
        rollouts_work_under_protection(&space).await;
        a_health_check_has_a_machine_replaced(&space).await;
        an_addon_is_applied(&space).await;
        assert_untouched_by_controllers(&space).await;
        run(site.slipway(&["uninstall"]))
            .await
            .fails(1, "stands aside for other controllers");
    };
    kubermatic.run_during(beside_it).await;

    hand_over_and_back(&space, &subresources).await;

    let without_slipway = async {
        create_unnamed_machine(&site, &spec).await;
        run(migrate(&site, &["rollback", "--yes"])).await.ok();
        assert_eq!(crd_specs(&space).await, definitions);
        let crd = space.get(CRD, MACHINE_CRD).await;
        let annotations = crd["metadata"]["annotations"].to_string();
        assert!(!annotations.contains("slipway"), "{annotations}");

        let scale = json!({"spec": {"replicas": 3}});
        space.patch(DEPLOYMENT.old(), POOL, scale).await.ok();
        await_machines(&space, 3).await;
    };
    kubermatic.run_during(without_slipway).await;
    assert_eq!(*kubermatic.refusals.borrow(), Vec::<String>::new());
}

/// A Machine as its set creates it, in a namespace where no controller gives it a Node name. The
/// webhook tries that at the next write, which is the migration's.
async fn create_unnamed_machine(site: &Site, spec: &Value) {
    let unnamed = json!({
        "metadata": {"name": null, "generateName": "new-"},
        "spec": {"metadata": {}},
    });
    let machine = merged(object(MACHINE.old(), "", spec.clone()), unnamed);
    let space = site.space_named("kube-public");
    space.create(MACHINE.old(), &machine).await.ok();
}

/// The names of v1alpha1's subresources, in each CRD that the older controller had.
async fn older_subresources(space: &Space<'_>) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for kind in OLD_KINDS {
        let crd = space.get(CRD, &format!("{}.{GROUP}", kind.plural())).await;
        all.push(subresources_at_v1alpha1(&crd));
    }
    all
}

fn subresources_at_v1alpha1(crd: &Value) -> Vec<String> {
    let mut versions = items(&crd["spec"]["versions"]).iter();
    let older = versions.find(|version| version["name"] == "v1alpha1");
    let subresources = older.unwrap()["subresources"].as_object();
    let names = subresources.into_iter().flat_map(|all| all.keys());
    names.cloned().collect()
}

/// Waits for exactly so many Machines, each with the status that only the main resource takes.
async fn await_machines(space: &Space<'_>, count: usize) -> Vec<Value> {
    let is_built =
        |machine: &Value| machine["status"]["nodeRef"].is_object() && !is_deleting(machine);
    until(
        &format!("{count} Machines with Nodes"),
        async || space.list(MACHINE.old()).await,
        |machines| machines.len() == count && machines.iter().all(is_built),
    )
    .await
}

async fn installs_keep_the_subresources(space: &Space<'_>, expected: &[Vec<String>]) {
    let site = space.site;
    let generation = async || space.get(CRD, MACHINE_CRD).await["metadata"]["generation"].take();
    let untouched = generation().await;
    run(site.slipway(&["install"])).await.ok();
    run(site.slipway(&["install", "--reset-values", "--providers=simulated"]))
        .await
        .ok();
    assert_eq!(generation().await, untouched);

    let apply_manifests = async |settings: &[&str]| {
        let mut manifests = slipway(&["manifests", "--providers=simulated"]);
        manifests
            .arg(format!(
                "--webhook-url=https://127.0.0.1:{}",
                site.webhook_port
            ))
            .arg(format!("--kubernetes-version=1.{}", site.minor()))
            .args(settings);
        let apply = site.slipway(&["apply", "--force-conflicts", "-f", "-"]);
        run_with_input(apply, &run(manifests).await.ok()).await.ok();
    };
    apply_manifests(&["--set", OLDER_SUBRESOURCES]).await;
    assert_eq!(generation().await, untouched);

    apply_manifests(&[]).await;
    assert_ne!(generation().await, untouched);
    let restored = async || older_subresources(space).await;
    until("the manager's repair", restored, |seen| seen == expected).await;
}

async fn admission_suits_both(space: &Space<'_>) {
    let spec = |cloud| json!({"provider": {"config": {"cloudProvider": cloud}}});
    let created = space
        .dry_create(MACHINE, &object(MACHINE, "a", spec("fake")))
        .await;
    assert_eq!(created.warnings, Vec::<String>::new());
    assert_eq!(created.ok()["metadata"]["finalizers"], Value::Null);

    let with = |change| object(MACHINE, "a", merged(spec("fake"), change));
    for (machine, reason) in [
        (object(MACHINE, "a", spec("typo")), "no such cloud provider"),
        (
            with(json!({"version": "new"})),
            "must be a semantic version",
        ),
        (
            with(json!({"deletion": {"drainTimeoutSeconds": 5}})),
            "has no effect while Slipway stands aside",
        ),
    ] {
        let refusal = space.dry_create(MACHINE, &machine).await.body;
        assert!(text(&refusal["message"]).contains(reason), "{refusal}");
    }
}

async fn rollouts_work_under_protection(space: &Space<'_>) {
    let rollout = async |args: &[&str]| {
        run(space.site.slipway(&[&["rollout"], args, &[POOL]].concat()))
            .await
            .ok()
    };
    space
        .patch(DEPLOYMENT, POOL, annotated(PROTECT, ""))
        .await
        .ok();
    let first_set = name(&space.list(SET).await[0]).to_owned();
    let is_in_first_set = |machine: &Value| name(machine).starts_with(&first_set);

    for (edit, ends_in_first_set) in [("restart", false), ("undo", true)] {
        rollout(&[edit]).await;
        rollout(&["status", "--timeout=5m"]).await;
        let machines = space.list(MACHINE).await;
        let places: Vec<bool> = machines.iter().map(is_in_first_set).collect();
        assert_eq!(places, [ends_in_first_set; 2], "{edit}");
    }
    let history = rollout(&["history"]).await;
    let last = history.lines().last().unwrap();
    assert!(
        last.starts_with('3') && last.contains(&first_set),
        "{history}"
    );

    let refusal = space.delete(DEPLOYMENT, POOL).await.body;
    assert!(text(&refusal["message"]).contains(PROTECT), "{refusal}");
    space
        .patch(DEPLOYMENT, POOL, annotated(PROTECT, Value::Null))
        .await
        .ok();
    // The set still has its copy of the annotation.
    let dry_run = format!("{first_set}?dryRun=All");
    space.delete(SET, &dry_run).await.ok();
}

async fn a_health_check_has_a_machine_replaced(space: &Space<'_>) {
    let machines = names(&await_machines(space, 2).await);
    let reason_of = async |machine: &str| {
        let status = space
            .site
            .slipway(&["status", &format!("ma/{machine}"), "-ojson"]);
        let mut tree: Value = serde_json::from_str(&run(status).await.ok()).unwrap();
        tree["items"][0]["reason"].take()
    };
    let wait = || {
        space
            .site
            .slipway(&["wait", &format!("md/{POOL}"), "--timeout=5m"])
    };
    run(wait()).await.ok();
    space.report_node(&machines[0], "False", LONG_AGO).await;
    assert_eq!(reason_of(&machines[0]).await, "NodeNotReady");
    space.report_node(&machines[0], "True", LONG_AGO).await;

    let spec = json!({"selector": {"matchLabels": {"pool": POOL}}, "maxUnhealthy": 1});
    let check = object(HEALTH_CHECK, POOL, spec);
    space.create(HEALTH_CHECK, &check).await.ok();
    let check = space.await_ready(HEALTH_CHECK, POOL).await;
    assert_eq!(check["status"]["currentHealthy"], 2);

    // With this condition the Node stays ready, so no object of the fleet changes.
    let pressure = json!({"type": "DiskPressure", "status": "True", "timeoutSeconds": 1});
    let spec = json!({"spec": {"unhealthyConditions": [pressure]}});
    space.patch(HEALTH_CHECK, POOL, spec).await.ok();
    space.await_ready(HEALTH_CHECK, POOL).await;
    let conditions = json!([
        {"type": "Ready", "status": "True"},
        {"type": "DiskPressure", "status": "True", "lastTransitionTime": LONG_AGO},
    ]);
    let report = json!({"status": {"conditions": conditions}});
    space
        .patch(NODE, &format!("{}/status", machines[0]), report)
        .await
        .ok();

    space.await_gone(MACHINE, &machines[0]).await;
    assert!(names(&await_machines(space, 2).await).contains(&machines[1]));
    run(wait()).await.ok();
}

async fn an_addon_is_applied(space: &Space<'_>) {
    let labelled = merged(
        cluster("here"),
        json!({"metadata": {"labels": {"addons": "yes"}}}),
    );
    let created = space.create(CLUSTER, &labelled).await.ok();
    assert_eq!(created["metadata"]["finalizers"], Value::Null);
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "added"}});
    let source = json!({"metadata": {"name": "source"}, "data": {"a": manifest.to_string()}});
    space.create(CONFIG_MAP, &source).await.ok();
    let kubeconfig = std::fs::read_to_string(space.site.control_plane.kubeconfig()).unwrap();
    let secret =
        json!({"metadata": {"name": "here-kubeconfig"}, "stringData": {"value": kubeconfig}});
    space.create(SECRET, &secret).await.ok();

    let spec = json!({
        "clusterSelector": {"matchLabels": {"addons": "yes"}},
        "entries": [{"kind": "ConfigMap", "name": "source"}],
    });
    space
        .create(ADDON, &object(ADDON, "addon", spec))
        .await
        .ok();
    space
        .await_object(CONFIG_MAP, "added", "applied", Value::is_object)
        .await;
}

async fn assert_untouched_by_controllers(space: &Space<'_>) {
    for object in list_all(space, &[DEPLOYMENT, SET, MACHINE]).await {
        let metadata = &object["metadata"];
        let finalizers = items(&metadata["finalizers"]);
        assert!(finalizers.iter().all(|name| name == FINALIZER), "{object}");
        let managers = metadata["managedFields"].to_string();
        assert!(!managers.contains("slipway-controller"), "{object}");
        assert_eq!(object["status"]["conditions"], Value::Null, "{object}");
    }
}

/// The older controller is stopped meanwhile. The manager is never restarted.
async fn hand_over_and_back(space: &Space<'_>, subresources: &[Vec<String>]) {
    let install = async |flag| run(space.site.slipway(&["install", flag])).await.ok();
    let machines = names(&space.list(MACHINE).await);

    install("--stand-aside=false").await;
    let crd = space.get(CRD, MACHINE_CRD).await;
    assert_eq!(subresources_at_v1alpha1(&crd), ["status"]);
    let is_observed = |deployment: &Value| condition(deployment, "Ready").is_object();
    space
        .await_object(DEPLOYMENT, POOL, "our conditions", is_observed)
        .await;
    assert_eq!(names(&space.list(MACHINE).await), machines);

    install("--stand-aside").await;
    assert_eq!(older_subresources(space).await, subresources);
}
