//! Migration from single-version CRDs: some without a schema, as Kubermatic installs them, and one
//! with a schema, as Cluster API v0.1 does.

use super::*;

/// No provider of ours claims this fleet, so Slipway would stand aside.
const TAKE_OVER: &str = "--stand-aside=false";

/// Installs the single-version CRDs, through apiextensions v1beta1 if the server still has it. Only
/// the Machine's CRD lacks a status subresource.
pub(super) async fn install_older_crds(space: &Space<'_>) {
    for kind in OLD_KINDS {
        let scale =
            json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
        let (subresources, schema) = match kind.name {
            "Machine" => (json!({}), None),
            "MachineDeployment" => (
                json!({"status": {}, "scale": scale}),
                Some(partial_schema()),
            ),
            _ => (json!({"status": {}}), None),
        };
        let mut version = json!({"name": "v1alpha1", "served": true, "storage": true});
        let mut spec = json!({
            "group": "cluster.k8s.io",
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural()},
        });
        let api = if space.site.minor() < 22 {
            spec["subresources"] = subresources;
            spec["validation"] = json!(schema.map(|schema| json!({"openAPIV3Schema": schema})));
            Kind {
                api_version: "apiextensions.k8s.io/v1beta1",
                ..CRD
            }
        } else {
            let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let typed = schema.map(|schema| {
                merged(
                    schema,
                    json!({"type": "object", "properties": {"spec": open, "status": open}}),
                )
            });
            version["schema"] = json!({"openAPIV3Schema": typed.unwrap_or(open)});
            version["subresources"] = subresources;
            CRD
        };
        spec["versions"] = json!([version]);
        let crd = object(api, &format!("{}.cluster.k8s.io", kind.plural()), spec);
        space
            .create(
                api,
                &merged(crd, annotated("api-approved.kubernetes.io", "unapproved")),
            )
            .await
            .ok();
        until(
            "the kind",
            async || space.call("GET", kind, "", "", &Value::Null).await,
            |reply| reply.code == 200,
        )
        .await;
    }
}

/// A schema that is not structural: the root has no type, and most fields are left out.
fn partial_schema() -> Value {
    let spec = json!({
        "type": "object",
        "required": ["selector"],
        "properties": {"replicas": {"type": "integer"}},
    });
    json!({"properties": {"spec": spec, "status": {"type": "object"}}})
}

pub(super) async fn crd_specs(space: &Space<'_>) -> Vec<Value> {
    space
        .list(CRD)
        .await
        .into_iter()
        .map(|mut crd| crd["spec"].take())
        .collect()
}

#[tokio::test]
async fn older_crds_are_upgraded_in_place_and_restored() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let old = MACHINE.old();
    install_older_crds(&space).await;
    site.control_plane.start_controller_manager().await.unwrap();
    let spec = json!({
        "providerSpec": {"value": {"cloudProvider": "hetzner"}},
        "versions": {"kubelet": "1.30.0"},
    });
    let set = space
        .create(SET.old(), &pool(SET.old(), "a", 1, spec.clone()))
        .await
        .ok();
    let metadata = json!({
        "labels": {"pool": "a"},
        "finalizers": ["machine-delete-finalizer"],
        "ownerReferences": [reference_to(&set, true)],
    });
    let machine = merged(
        object(old, "a-1", spec.clone()),
        json!({"metadata": metadata, "status": {"errorMessage": "kept"}}),
    );
    space
        .call(
            "POST",
            old,
            "?fieldManager=machine-controller",
            "application/json",
            &machine,
        )
        .await
        .ok();
    space
        .create(
            DEPLOYMENT.old(),
            &pool(DEPLOYMENT.old(), "typed", 0, spec.clone()),
        )
        .await
        .ok();
    space
        .create(SET.old(), &pool(SET.old(), "negative", -1, json!({})))
        .await
        .ok();
    space
        .create(
            old,
            &merged(
                object(old, "leaving", spec),
                json!({"metadata": {"finalizers": ["machine-delete-finalizer"]}}),
            ),
        )
        .await
        .ok();
    space.delete(old, "leaving").await.ok();
    space
        .create(
            old,
            &object(old, "odd", json!({"roles": ["Node"], "taints": "gpu"})),
        )
        .await
        .ok();
    let definitions = crd_specs(&space).await;

    site.install()
        .await
        .fails(1, "is an older one, which stores v1alpha1");
    let plan = report(&site, &["plan", TAKE_OVER]).await;
    assert_eq!(
        (&plan["uidsChange"], &plan["droppedFields"][0]["details"]),
        (&json!(false), &json!(["spec.roles", "spec.taints"]))
    );
    assert!(
        text(&plan["warnings"][0]).starts_with("Machine gains a status subresource"),
        "{plan:#}"
    );
    run(migrate(&site, &["run", "--yes"]))
        .await
        .fails(1, "would be dropped: Machine default/odd");

    let mut before = list_all(&space, &OLD_KINDS).await;
    for object in &mut before {
        if name(object) == "odd" {
            object["spec"] = json!({});
        }
    }
    let converter = site.manager(&["--controllers=none"]).await;
    let upgrade = ["run", "--yes", TAKE_OVER, "--accept-dropped-fields"];
    for step in ["Adding the new version", "Storing"] {
        kill_at_each(&site, GROUP, &upgrade, &[step]).await;
        run(migrate(&site, &["rollback", "--yes"])).await.ok();
        assert_eq!(crd_specs(&space).await, definitions, "{step}");
        let whole = |all: &[Value]| {
            all.iter()
                .filter(|object| name(object) != "odd")
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_migrated(
            &whole(&before),
            &whole(&list_all(&space, &OLD_KINDS).await),
            true,
        );
    }
    let resumed = async {
        kill_at_each(
            &site,
            GROUP,
            &upgrade,
            &["Installing", "Adding the new version", "Storing"],
        )
        .await;
        run(migrate(&site, &upgrade)).await.ok();
    };
    with_readers(&space, old, 3, resumed).await;
    let preferred = async || {
        space
            .kubectl(&["get", "--raw=/apis/cluster.k8s.io"])
            .await
            .ok()
    };
    until("v1beta1 to be preferred", preferred, |discovery| {
        discovery.contains(r#""preferredVersion":{"groupVersion":"cluster.k8s.io/v1beta1""#)
    })
    .await;
    let after = list_all(&space, &OLD_KINDS).await;
    assert_migrated(&before, &after, true);
    assert!(
        before
            .iter()
            .zip(&after)
            .all(|(before, after)| before["metadata"]["uid"] == after["metadata"]["uid"])
    );
    assert!(
        space
            .list(CRD)
            .await
            .iter()
            .all(|crd| crd["status"]["storedVersions"] == json!(["v1beta1"]))
    );

    // Stop the conversion webhook. A read then succeeds only if the object is stored as v1beta1.
    converter.stop("TERM").await;
    let entries = space.get(MACHINE, "a-1").await["metadata"]["managedFields"].take();
    assert!(
        items(&entries)
            .iter()
            .all(|entry| entry["apiVersion"] == MACHINE.api_version),
        "{entries}"
    );
    let managed_version = items(&entries)
        .iter()
        .find(|entry| entry["manager"] == "machine-controller")
        .map(|entry| &entry["fieldsV1"]["f:spec"]["f:version"]);
    // Before 1.18, managed fields are recorded only for objects that have been applied.
    assert_eq!(
        managed_version,
        Some(&json!({})).filter(|_| site.minor() >= 18),
        "{entries}"
    );

    let _manager = site.manager(&[]).await;
    site.await_webhooks().await;
    space
        .patch(SET, "a/scale", json!({"spec": {"replicas": 2}}))
        .await
        .ok();
    let machines = until(
        "a second Machine",
        async || space.list(MACHINE).await,
        |all| all.len() == 4,
    )
    .await;
    let steps = [
        "Pausing",
        "Storing the objects",
        "Restoring the older CRDs",
        "Removing",
    ];
    kill_at_each(&site, GROUP, &["rollback", "--yes"], &steps).await;
    run(migrate(&site, &["rollback", "--yes"])).await.ok();
    await_collector(&space, CLUSTER.old(), json!({})).await;
    let restored = space.list(old).await;
    assert_eq!(names(&restored), names(&machines));
    assert!(
        restored
            .iter()
            .flat_map(owners)
            .all(|owner| owner["apiVersion"] == old.api_version
                && owner["uid"] == set["metadata"]["uid"])
    );
    assert_eq!(space.get(old, "a-1").await["spec"], machine["spec"]);
    assert_eq!(crd_specs(&space).await, definitions);

    // Before 1.22, the server refuses a conversion webhook on a CRD that keeps unknown fields.
    if site.minor() >= 22 {
        space
            .create(old, &object(old, "hidden", json!({"roles": ["Node"]})))
            .await
            .ok();
        let manifests = run(slipway(&[
            "manifests",
            "--image=a",
            &format!("--kubernetes-version=1.{}", site.minor()),
        ]))
        .await
        .ok();
        run_with_input(
            site.slipway(&["apply", "--force-conflicts", "-f", "-"]),
            &manifests,
        )
        .await
        .ok();
        let warnings = report(&site, &["plan"]).await["warnings"].to_string();
        assert!(
            warnings.contains("the new manifests have overwritten the older CRDs"),
            "{warnings}"
        );

        let name = "machines.cluster.k8s.io";
        let mut versions = space.get(CRD, name).await["spec"]["versions"].take();
        let older = versions
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .find(|version| version["name"] == "v1alpha1")
            .unwrap();
        older["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        space
            .patch(CRD, name, json!({"spec": {"versions": versions}}))
            .await
            .ok();
        let dropped = async || report(&site, &["plan"]).await["droppedFields"].take();
        until("the hidden field", dropped, |findings| {
            findings[0]["details"] == json!(["spec.roles"])
        })
        .await;
    }
}
