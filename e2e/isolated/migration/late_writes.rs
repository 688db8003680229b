//! Writes that the old server finishes after the switch, and what each route keeps of an object.

use super::{real_server::open_crd, *};
use futures::future::join_all;

const FARM: &str = "farm.example.com";
const TREE: Kind = Kind {
    api_version: "farm.example.com/v1",
    name: "Tree",
    is_namespaced: true,
};
const RUN: [&str; 4] = ["run", "--crds=farm.json", "--yes", ACCEPT_ALL];
const ROLLBACK: [&str; 4] = ["rollback", "--group", FARM, "--yes"];
const WINDOW_IS_OPEN: &str = "The CRDs take writes";

async fn farm(site: &Site) -> OldServer {
    let verbs = [
        "create", "delete", "get", "list", "patch", "update", "watch",
    ];
    let trees = json!({"name": "trees", "kind": "Tree", "namespaced": true, "verbs": verbs});
    let status = merged(
        trees.clone(),
        json!({"name": "trees/status", "verbs": ["update"]}),
    );
    let discovery = json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": TREE.api_version,
        "resources": [trees, status],
    });

    let mut crd = open_crd(TREE, &["v1"]);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": open, "status": open}});
    version["subresources"] = json!({"status": {}});
    std::fs::write(site.control_plane.dir().join("farm.json"), crd.to_string()).unwrap();

    let server = OldServer::start(site, discovery, Value::Null).await;
    site.control_plane.start_controller_manager().await.unwrap();
    server
}

fn tree(name: &str, height: i64) -> Value {
    object(TREE, name, json!({"height": height}))
}

/// A tree whose controller has handled the generation `observed`.
fn tended_tree(name: &str, generation: i64, observed: i64) -> Value {
    let status = json!({"observedGeneration": observed});
    merged(
        tree(name, 1),
        json!({"metadata": {"generation": generation}, "status": status}),
    )
}

fn height(height: i64) -> Value {
    json!({"spec": {"height": height}})
}

/// Runs the migration while the old server holds up writes. Clients write to the CRDs before it
/// acknowledges those. The run is then killed, and the old server takes a write that nobody sees.
async fn migrate_with_late_writes(space: &Space<'_>, server: &OldServer, args: &[&str]) -> Value {
    let site = space.site;
    for name in [
        "edited", "merged", "clashing", "felled", "spared", "gone", "unseen",
    ] {
        server.insert(TREE, tree(name, 1));
    }
    server.store.send_modify(|store| {
        store.writes.clear();
        store.is_stalled = true;
    });
    let late_writes = async {
        let edits = ["edited", "merged", "clashing", "gone"];
        let edits = join_all(edits.map(|name| space.patch(TREE, name, height(2))));
        let deletions = join_all(["felled", "spared"].map(|name| space.delete(TREE, name)));
        let seedling = tree("planted", 2);
        let (edits, deletions, creation) =
            tokio::join!(edits, deletions, space.create(TREE, &seedling));
        for reply in edits.into_iter().chain(deletions).chain([creation]) {
            reply.ok();
        }
    };
    let migration = async {
        let mut store = server.store.subscribe();
        store
            .wait_for(|store| store.writes.len() == 7)
            .await
            .map(drop)
            .unwrap();
        let mut running = Running::start(migrate(site, &[args, &["--quiet-period=5m"]].concat()));
        running.await_output(WINDOW_IS_OPEN).await;

        space.patch(TREE, "merged", annotated("a", "b")).await.ok();
        for name in ["clashing", "spared"] {
            space.patch(TREE, name, height(3)).await.ok();
        }
        space.delete(TREE, "gone").await.ok();
        let sapling = space.create(TREE, &tree("sapling", 3)).await.ok();
        let stake = owned("stake", json!([reference_to(&sapling, true)]));
        space.create(SECRET, &stake).await.ok();
        server.store.send_modify(|store| store.is_stalled = false);
        running
    };
    let ((), mut running) = tokio::join!(late_writes, migration);
    let is_replayed = |tree: &Value| tree["spec"]["height"] == 2;
    for name in ["edited", "merged", "planted"] {
        space
            .await_object(TREE, name, "replayed", is_replayed)
            .await;
    }
    space.await_gone(TREE, "felled").await;

    server.store.send_modify(|store| store.restarts += 1);
    running
        .await_output("lost the watch on the old server")
        .await;
    running.await_output(WINDOW_IS_OPEN).await;
    running.kill(site, FARM).await;
    server.insert(TREE, tree("unseen", 2));
    report(site, args).await
}

async fn assert_replayed_or_reported(space: &Space<'_>, status: &Value) {
    let mut heights = json!({});
    for tree in space.list(TREE).await {
        if tree["spec"]["height"] != 1 {
            heights[name(&tree)] = tree["spec"]["height"].clone();
        }
    }
    assert_eq!(
        heights,
        json!({"edited": 2, "merged": 2, "planted": 2, "unseen": 2, "clashing": 3, "spared": 3, "sapling": 3})
    );
    assert_eq!(
        space.get(TREE, "merged").await["metadata"]["annotations"]["a"],
        "b"
    );
    assert!(space.get(TREE, "felled").await.is_null());
    let sapling = space.get(TREE, "sapling").await;
    assert_eq!(
        owners(&space.get(SECRET, "stake").await),
        [reference_to(&sapling, true)]
    );

    assert_eq!(
        status["conflicts"],
        json!([
            "Tree default/clashing: both sides changed its spec",
            "Tree default/gone: it was changed on the old server, and deleted on the CRDs",
            "Tree default/spared: it was deleted on the old server, and changed on the CRDs: spec",
        ])
    );
    let saved = std::fs::read(text(&status["conflictsFile"])).unwrap();
    let saved: Value = serde_json::from_slice(&saved).unwrap();
    assert_eq!(names(items(&saved["items"])), ["clashing", "gone"]);
    assert_eq!(saved["items"][0]["spec"]["height"], 2);
}

/// Leaves a copy with a finalizer in a namespace that is gone. The next run must delete it.
async fn outlive_a_namespace(site: &Site, server: &OldServer) {
    let space = site.space().await;
    let held = json!({"metadata": {"namespace": space.name, "finalizers": ["example.com/stump"]}});
    let original = server.insert(TREE, merged(tree("uprooted", 2), held));
    kill_at_each(site, FARM, &RUN, &["Verifying the copies"]).await;

    server.store.send_modify(|store| {
        store.put("trees", original, false);
    });
    space.delete(NAMESPACE, &space.name).await.ok();
    space.await_gone(NAMESPACE, &space.name).await;
}

/// The generation of a tree, and the one that its controller has handled.
async fn generations(space: &Space<'_>, name: &str) -> Value {
    let tree = space.get(TREE, name).await;
    json!([
        tree["metadata"]["generation"],
        tree["status"]["observedGeneration"]
    ])
}

#[tokio::test]
async fn through_the_api_no_late_write_is_lost_and_no_edit_is_missed() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = farm(&site).await;
    server.insert(TREE, tended_tree("young", 4, 4));
    server.insert(TREE, tended_tree("old", 400, 400));
    server.insert(TREE, tended_tree("neglected", 400, 399));
    let odd = server.insert(TREE, tree("Oak:1", 2));
    let child = owned("acorn", json!([reference_to(&odd, true)]));
    server.insert(TREE, merged(tree("acorn", 1), child.clone()));
    space.create(SECRET, &child).await.ok();
    let workload = signs::workload("gardener", 1, "default");
    space.create(WORKLOAD, &workload).await.ok();
    let mut workload = signs::workload("farm", 1, "default");
    let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
    container["args"] = json!(["--etcd-servers=https://etcd:2379"]);
    space.create(WORKLOAD, &workload).await.ok();
    let selector = json!({"spec": {"selector": {"app": "farm"}}});
    space
        .patch(SERVICE, "farm-example-com", selector)
        .await
        .ok();

    let args = [&RUN[..], &["--restart=default/gardener"]].concat();
    outlive_a_namespace(&site, &server).await;
    let status = migrate_with_late_writes(&space, &server, &args).await;
    assert_replayed_or_reported(&space, &status).await;

    // No CRD takes the name of their owner, which is left behind.
    for kind in [TREE, SECRET] {
        let acorn = space.get(kind, "acorn").await;
        assert!(acorn.is_object() && owners(&acorn).is_empty(), "{acorn}");
    }
    let stored = site.control_plane.stored_objects(FARM).await.unwrap();
    assert!(!names(&stored).contains(&"uprooted".to_owned()));

    assert_eq!(generations(&space, "young").await, json!([4, 4]));
    assert_eq!(generations(&space, "old").await, json!([1, 1]));
    assert_eq!(generations(&space, "neglected").await, json!([1, 0]));
    for name in ["gardener", "farm"] {
        let template = &space.get(WORKLOAD, name).await["spec"]["template"];
        let annotations = &template["metadata"]["annotations"];
        assert!(
            annotations["kubectl.kubernetes.io/restartedAt"].is_string(),
            "{name}"
        );
    }
}

#[tokio::test]
async fn through_etcd_no_late_write_is_lost_and_identity_is_kept() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = farm(&site).await;
    let entry = json!({
        "manager": "gardener",
        "operation": "Apply",
        "apiVersion": TREE.api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": {"f:height": {}}},
    });
    let metadata = json!({
        "finalizers": ["example.com/stump"],
        "deletionTimestamp": LONG_AGO,
        "deletionGracePeriodSeconds": 0,
        "managedFields": [entry],
    });
    let odd = merged(
        tended_tree("Oak:1@north", 400, 399),
        json!({"metadata": metadata}),
    );
    let odd = server.insert(TREE, odd);
    let acorn = owned("acorn", json!([reference_to(&odd, false)]));
    let acorn = space.create(SECRET, &acorn).await.ok();
    // These are enough for the run to write most of them in batches.
    for number in 0..250 {
        server.insert(TREE, tree(&format!("pine-{number}"), 1));
    }

    let etcd = etcd_flags(&site);
    let args = [&RUN[..], &etcd.each_ref().map(String::as_str)].concat();
    let status = migrate_with_late_writes(&space, &server, &args).await;
    assert_replayed_or_reported(&space, &status).await;

    let unversioned = |tree| merged(tree, json!({"metadata": {"resourceVersion": null}}));
    assert_eq!(
        unversioned(space.get(TREE, name(&odd)).await),
        unversioned(odd.clone())
    );
    let identity = |tree: &Value| {
        json!([
            tree["metadata"]["uid"],
            tree["metadata"]["creationTimestamp"]
        ])
    };
    let originals = server.objects();
    for copy in list_all(&space, &[TREE]).await {
        if !["sapling", "spared"].contains(&name(&copy)) {
            assert_eq!(identity(&copy), identity(find_copy(&copy, &originals)));
        }
    }
    space
        .patch(TREE, name(&odd), annotated("a", "b"))
        .await
        .ok();

    let rolled_back = run(migrate(&site, &ROLLBACK)).await;
    let losses: Vec<&str> = rolled_back
        .stderr
        .lines()
        .filter(|line| line.starts_with("  Tree"))
        .collect();
    assert_eq!(
        losses,
        [
            "  Tree default/Oak:1@north was changed: labels or annotations",
            "  Tree default/clashing was changed: spec",
            "  Tree default/merged was changed: labels or annotations",
            "  Tree default/sapling was created",
            "  Tree default/spared was changed: spec",
            "  Tree default/gone was deleted, and would come back",
        ],
        "{rolled_back:?}"
    );
    rolled_back.ok();
    await_collector(&space, TREE, json!({})).await;
    assert_eq!(space.get(SECRET, "acorn").await, acorn);
    let stake = space.get(SECRET, "stake").await;
    assert!(stake.is_object() && owners(&stake).is_empty());

    meet_a_foreign_key(&space, &server, &args).await;
    lose_the_old_servers_data(&space, &server, &args).await;
}

/// Something else takes a key while the admin thinks. The run must not overwrite it.
async fn meet_a_foreign_key(space: &Space<'_>, server: &OldServer, args: &[&str]) {
    let asking: Vec<&str> = args.iter().copied().filter(|arg| *arg != "--yes").collect();
    let mut running = Running::start(migrate(space.site, &asking));
    running.await_output("[y/N]").await;

    let staged = Kind {
        api_version: "farm.example.com/migration-staging",
        ..TREE
    };
    let foreign = object(staged, "disputed", json!({"height": 9})).to_string();
    let create = [
        "create",
        "--as=system:slipway:migration",
        "--validate=false",
        "-f",
        "-",
    ];
    space.kubectl_with_input(&create, &foreign).await.ok();
    server.insert(TREE, tree("disputed", 1));

    running.answer("yes\n").await;
    running
        .await_output("error: etcd holds something that this migration did not write")
        .await;
    assert!(!running.child.wait().await.unwrap().success());
    assert_eq!(space.get(staged, "disputed").await["spec"]["height"], 9);
}

/// The old server restarts empty after the switch. That must not pass for late deletions.
async fn lose_the_old_servers_data(space: &Space<'_>, server: &OldServer, args: &[&str]) {
    let site = space.site;
    let count = server.objects().len();
    let mut running = Running::start(migrate(site, &[args, &["--quiet-period=5m"]].concat()));
    running.await_output(WINDOW_IS_OPEN).await;
    server.store.send_modify(|store| {
        store.objects.clear();
        store.restarts += 1;
    });
    running.await_output("so it may have lost its data").await;
    assert!(!running.child.wait().await.unwrap().success());

    let status = report(site, &[args, &["--quiet-period=0s"]].concat()).await;
    assert_eq!(status["phase"], "Done");
    assert_eq!(space.list(TREE).await.len(), count);
}
