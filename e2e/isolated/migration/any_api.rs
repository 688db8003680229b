//! `migrate crds` and `migrate run --crds`, which know nothing of the API that they move.

use super::*;

const FARM: &str = "farm.example.com";
const ORCHARD: Kind = Kind {
    api_version: "farm.example.com/v2",
    name: "Orchard",
    is_namespaced: false,
};
const TREE: Kind = Kind {
    name: "Tree",
    is_namespaced: true,
    ..ORCHARD
};

fn farm_documents() -> (Value, Value) {
    let verbs = [
        "create", "delete", "get", "list", "patch", "update", "watch",
    ];
    let resources = json!([
        {
            "name": "orchards",
            "singularName": "grove",
            "categories": ["farm"],
            "kind": "Orchard",
            "namespaced": false,
            "verbs": verbs,
            "shortNames": ["orc"],
        },
        {"name": "trees", "singularName": "", "kind": "Tree", "namespaced": true, "verbs": verbs},
        {
            "name": "trees/status",
            "singularName": "",
            "kind": "Tree",
            "namespaced": true,
            "verbs": ["update"],
        },
        {
            "name": "yields",
            "singularName": "",
            "kind": "Yield",
            "namespaced": true,
            "verbs": ["get", "list"],
        },
    ]);
    let tails = [
        "orchards",
        "orchards/{name}",
        "trees",
        "yields",
        "namespaces/{namespace}/trees/{name}/status",
        "namespaces/{namespace}/trees/{name}/shake",
    ];
    let get = json!({"get": {"responses": {"200": {"description": "OK"}}}});
    let paths: Value = tails
        .iter()
        .map(|tail| (format!("/apis/farm.example.com/v2/{tail}"), get.clone()))
        .collect();
    let kind = |kind: &str, spec: Value| {
        let status = json!({"type": "object", "properties": {"fruit": {"type": "integer"}}});
        let identity = json!([{"group": "farm.example.com", "version": "v2", "kind": kind}]);
        json!({
            "type": "object",
            "properties": {"spec": spec, "status": status},
            "x-kubernetes-group-version-kind": identity,
        })
    };
    let branch = json!({
        "type": "object",
        "properties": {
            "branches": {"type": "array", "items": {"$ref": "#/definitions/farm.Branch"}},
        },
    });
    // As in Service Catalog's document: columns, lists with only a patch merge key, and a
    // RawExtension that claims to be a struct, which the aggregator renames.
    let by_name = json!({
        "type": "array",
        "items": {"type": "object", "properties": {"name": {"type": "string"}}},
        "x-kubernetes-patch-strategy": "merge",
        "x-kubernetes-patch-merge-key": "name",
    });
    let raw_extension = "io.k8s.apimachinery.pkg.runtime.RawExtension";
    let mut orchard = kind(
        "Orchard",
        json!({
            "type": "object",
            "required": ["acres"],
            "properties": {
                "acres": {"type": "number"},
                "gates": by_name,
                "pickers": by_name,
                "parameters": {"$ref": format!("#/definitions/{raw_extension}")},
            },
        }),
    );
    orchard["x-kubernetes-print-columns"] =
        json!("custom-columns=NAME:.metadata.name,TOTAL ACRES:.spec.acres");
    let definitions = json!({
        raw_extension: {"required": ["Raw"], "properties": {"Raw": {"type": "string"}}},
        "farm.Orchard": orchard,
        "farm.Tree": kind("Tree", json!({"$ref": "#/definitions/farm.Branch"})),
        "farm.Branch": branch,
    });
    let discovery = json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": ORCHARD.api_version,
        "resources": resources,
    });
    (
        discovery,
        json!({
            "swagger": "2.0",
            "info": {"title": "farm", "version": "2"},
            "paths": paths,
            "definitions": definitions,
        }),
    )
}

#[tokio::test]
async fn an_unrelated_api_with_a_cluster_scoped_kind_moves_and_comes_back() {
    let site = Site::bare().await;
    let (discovery, openapi) = farm_documents();
    let space = site.space_named("default");
    let server = OldServer::start(&site, discovery, openapi).await;
    site.control_plane.start_controller_manager().await.unwrap();
    let spec = json!({
        "acres": 1.5,
        "gates": [{"name": "east"}, {"name": "west"}],
        "pickers": [{"name": "Ann"}, {"name": "Ann"}],
        "parameters": {"soil": "loam"},
    });
    let orchard = server.insert(
        ORCHARD,
        merged(
            object(ORCHARD, "north", spec),
            json!({"status": {"fruit": 3}}),
        ),
    );
    server.insert(ORCHARD, object(ORCHARD, "unmeasured", json!({})));
    let tree = json!({"spec": {"branches": [{"branches": [{}]}]}, "status": {"fruit": 2}});
    let tree = server.insert(
        TREE,
        merged(owned("apple", json!([reference_to(&orchard, true)])), tree),
    );
    server.insert(
        TREE,
        json!({"metadata": {
            "name": "felled",
            "finalizers": ["farm.example.com/stump"],
            "deletionTimestamp": LONG_AGO,
        }}),
    );
    let secret = space
        .create(
            SECRET,
            &owned(
                "seed",
                json!([reference_to(&orchard, false), reference_to(&tree, true)]),
            ),
        )
        .await
        .ok();

    let generate = async || run(migrate(&site, &["crds", "--group=farm.example.com"])).await;
    let generated = until("the cluster to publish the document", generate, |ran| {
        ran.code == 0
    })
    .await;
    for note in [
        "Tree.spec.branches[] contains itself",
        "Tree: the subresource shake is left out",
        "Orchard: left out, since stored objects need not obey them: required",
        "Orchard.spec.pickers is replaced whole by server-side apply: Orchard north has an item twice",
        "Orchard: the server refuses no field selector",
        "yields is left out: it has no create verb, so the server computes it",
    ] {
        assert!(generated.stderr.contains(note), "{generated:?}");
    }
    // An admin may tighten the generated schemas. Objects that are already stored must still be
    // migrated.
    let mut crds = slipway_apply::manifest::parse("crds", generated.stdout.as_bytes()).manifests;
    let schema = &mut crds[0].object["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["required"] = json!(["acres"]);
    let gates = &schema["properties"]["spec"]["properties"]["gates"];
    assert_eq!(gates["x-kubernetes-list-map-keys"], json!(["name"]));
    // This server ignores field selectors, which must not pass for taking them all.
    assert!(!generated.stdout.contains("selectableFields"));
    std::fs::write(
        site.control_plane.dir().join("farm.json"),
        crds.iter()
            .map(|crd| crd.object.to_string())
            .collect::<String>(),
    )
    .unwrap();

    let arguments = [
        "run",
        "--crds=farm.json",
        "--yes",
        "--accept=computed-kinds",
    ];
    let moving = async {
        kill_at_each(&site, FARM, &arguments, &["The CRDs answer"]).await;
        let write = async || {
            space
                .patch(TREE, "apple?dryRun=All", annotated("a", "b"))
                .await
        };
        assert!(text(&write().await.body["message"]).contains("migration-in-progress"));
        run(migrate(&site, &arguments)).await.ok();
    };
    with_readers(&space, TREE, 2, moving).await;
    await_collector(&space, ORCHARD, json!({"acres": 1})).await;
    let copies = list_all(&space, &[ORCHARD, TREE]).await;
    assert_migrated(&server.objects(), &copies, true);
    assert_eq!(
        owners(&space.get(SECRET, "seed").await),
        [
            reference_to(&copies[0], false),
            reference_to(&copies[2], true)
        ]
    );
    assert!(
        !json!([
            copies,
            space
                .list(CRD)
                .await
                .iter()
                .map(|crd| &crd["spec"])
                .collect::<Vec<_>>()
        ])
        .to_string()
        .contains("staging")
    );
    for name in ["orc", "grove", "farm"] {
        let table = space.kubectl(&["get", name]).await.ok();
        let words: Vec<&str> = table.split_whitespace().collect();
        assert_eq!(
            words[..6],
            ["NAME", "TOTAL", "ACRES", "AGE", "north", "1.5"]
        );
    }
    space.patch(TREE, "apple", annotated("a", "b")).await.ok();

    let source = server.objects();
    let rollback = ["rollback", "--group", FARM, "--yes"];
    let loss = "Tree default/apple was changed: labels or annotations";
    run_with_input(migrate(&site, &rollback[..3]), "no\n")
        .await
        .fails(1, loss);
    kill_at_each(
        &site,
        FARM,
        &rollback,
        &["Pausing", "Routing back", "Giving dependents", "Removing"],
    )
    .await;
    run(migrate(&site, &rollback)).await.ok();
    assert!(space.list(CRD).await.is_empty());
    await_collector(&space, ORCHARD, json!({})).await;
    assert_eq!(
        (server.objects(), owners(&space.get(SECRET, "seed").await)),
        (source, owners(&secret))
    );
}

#[tokio::test]
async fn the_2018_document_gives_crds_that_hold_the_2018_fleet() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = old_fleet(&site).await;
    run(migrate(&site, &["crds", "--group=cluster.k8s.io"]))
        .await
        .fails(1, "--openapi FILE. `migrate crds` needs --live");
    let document = repository().join("e2e/legacy/openapi.json");
    let generate = async |group| {
        run(slipway(&[
            "migrate",
            "crds",
            "--group",
            group,
            "--openapi",
            document.to_str().unwrap(),
        ]))
        .await
    };
    generate("other.io")
        .await
        .fails(1, "no paths under /apis/other.io/");
    let offline = generate(GROUP).await;
    assert!(offline.stderr.contains("Add --live"), "{offline:?}");
    let document = document.to_str().unwrap();
    let live = ["crds", "--group", GROUP, "--openapi", document, "--live"];
    let live = run(migrate(&site, &live)).await;
    assert!(live.stderr.contains("no field selector"), "{live:?}");
    assert_eq!(live.ok().matches("\nkind: ").count(), OLD_KINDS.len());
    std::fs::write(site.control_plane.dir().join("crds.yaml"), offline.ok()).unwrap();

    run(migrate(&site, &["run", "--crds=crds.yaml", "--yes"]))
        .await
        .ok();
    assert_migrated(&server.objects(), &list_all(&space, &OLD_KINDS).await, true);
    assert!(
        space
            .list(CRD)
            .await
            .iter()
            .all(|crd| condition(crd, "NonStructuralSchema").is_null())
    );
    for line in include_str!("../../legacy/create.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if case["accepted"] == true {
            let kind = OLD_KINDS
                .into_iter()
                .find(|kind| case["request"]["kind"] == kind.name)
                .unwrap();
            let stored = merged(
                object(kind, "accepted", json!({})),
                json!({"spec": case["spec"]}),
            );
            assert_eq!(
                without_empty(&space.dry_create(kind, &stored).await.ok()["spec"]),
                without_empty(&stored["spec"])
            );
        }
    }
}
