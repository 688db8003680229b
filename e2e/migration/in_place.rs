//! From single-version CRDs without a schema, as Kubermatic installs them.

use super::*;

/// Only the Machine lacks a status subresource. Where the server still has the first CRD API, they come through that.
async fn install_older_crds(space: &Space<'_>) {
    for kind in OLD_KINDS {
        let subresources = if kind.name == "Machine" { json!({}) } else { json!({"status": {}}) };
        let mut version = json!({"name": "v1alpha1", "served": true, "storage": true});
        let mut spec = json!({"group": "cluster.k8s.io", "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural()}});
        let api = if space.site.minor() < 22 {
            spec["subresources"] = subresources;
            Kind { api_version: "apiextensions.k8s.io/v1beta1", ..CRD }
        } else {
            version["schema"] =
                json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            version["subresources"] = subresources;
            CRD
        };
        spec["versions"] = json!([version]);
        let crd = object(api, &format!("{}.cluster.k8s.io", kind.plural()), spec);
        space.create(api, &merged(crd, annotated("api-approved.kubernetes.io", "unapproved"))).await.ok();
        until("the kind", async || space.call("GET", kind, "", "", &Value::Null).await, |it| it.code == 200).await;
    }
}

#[tokio::test]
async fn older_crds_are_upgraded_in_place_and_restored() {
    let site = Site::bare().await;
    let (space, old) = (site.space_named("default"), MACHINE.old());
    install_older_crds(&space).await;
    site.control_plane.start_controller_manager().await.unwrap();
    let spec = json!({"providerSpec": {"value": {"cloudProvider": "hetzner"}}, "versions": {"kubelet": "1.30.0"}});
    let set = space.create(SET.old(), &pool(SET.old(), "a", 1, spec.clone())).await.ok();
    let metadata = json!({"labels": {"pool": "a"}, "finalizers": ["machine-delete-finalizer"], "ownerReferences": [reference_to(&set, true)]});
    let machine =
        merged(object(old, "a-1", spec.clone()), json!({"metadata": metadata, "status": {"errorMessage": "kept"}}));
    space.call("POST", old, "?fieldManager=machine-controller", "application/json", &machine).await.ok();
    space.create(SET.old(), &pool(SET.old(), "negative", -1, json!({}))).await.ok();
    space
        .create(
            old,
            &merged(object(old, "leaving", spec), json!({"metadata": {"finalizers": ["machine-delete-finalizer"]}})),
        )
        .await
        .ok();
    space.delete(old, "leaving").await.ok();
    space.create(old, &object(old, "odd", json!({"roles": ["Node"], "taints": "gpu"}))).await.ok();
    let definitions = Vec::from_iter(space.list(CRD).await.into_iter().map(|mut crd| crd["spec"].take()));

    site.install().await.fails(1, "is an older one, which stores v1alpha1");
    let plan = report(&site, &["plan"]).await;
    assert_eq!(
        (&plan["uidsChange"], &plan["droppedFields"][0]["details"]),
        (&json!(false), &json!(["spec.roles", "spec.taints"]))
    );
    assert!(text(&plan["warnings"][0]).starts_with("Machine gains a status subresource"), "{plan:#}");
    run(migrate(&site, &["run", "--yes"])).await.fails(1, "would be dropped: Machine default/odd");

    let mut before = list_all(&space, &OLD_KINDS).await;
    before.iter_mut().filter(|it| name(it) == "odd").for_each(|it| it["spec"] = json!({}));
    let converter = site.manager(&["--controllers=none"]).await;
    let upgrade = async {
        for step in ["Installing", "Adding the new version", "Storing"] {
            let mut running = Running::start(migrate(&site, &["run", "--yes", "--accept-dropped-fields"]));
            running.says(step).await;
            running.kill(&site, "cluster.k8s.io").await;
        }
        run(migrate(&site, &["run", "--yes", "--accept-dropped-fields"])).await.ok();
    };
    with_readers(&space, old, 3, upgrade).await;
    let preferred = async || space.kubectl(&["get", "--raw=/apis/cluster.k8s.io"]).await.ok();
    until("v1beta1 to be preferred", preferred, |it| {
        it.contains(r#""preferredVersion":{"groupVersion":"cluster.k8s.io/v1beta1""#)
    })
    .await;
    let after = list_all(&space, &OLD_KINDS).await;
    assert_carried(&before, &after, true);
    assert!(before.iter().zip(&after).all(|(before, after)| before["metadata"]["uid"] == after["metadata"]["uid"]));
    assert!(space.list(CRD).await.iter().all(|crd| crd["status"]["storedVersions"] == json!(["v1beta1"])));

    // Only what is stored as v1beta1 can be read with no conversion webhook.
    converter.stop("TERM").await;
    let entries = space.get(MACHINE, "a-1").await["metadata"]["managedFields"].take();
    assert!(items(&entries).iter().all(|entry| entry["apiVersion"] == MACHINE.api_version), "{entries}");
    let claims = items(&entries)
        .iter()
        .find(|it| it["manager"] == "machine-controller")
        .map(|it| &it["fieldsV1"]["f:spec"]["f:version"]);
    // Before 1.18, owners are recorded only for objects that have been applied.
    assert_eq!(claims, Some(&json!({})).filter(|_| site.minor() >= 18), "{entries}");

    let _manager = site.manager(&[]).await;
    site.await_webhooks().await;
    space.patch(SET, "a/scale", json!({"spec": {"replicas": 2}})).await.ok();
    let machines = until("a second Machine", async || space.list(MACHINE).await, |all| all.len() == 4).await;
    run(migrate(&site, &["rollback", "--yes"])).await.ok();
    await_collector(&space, CLUSTER.old(), json!({})).await;
    let restored = space.list(old).await;
    assert_eq!(names(&restored), names(&machines));
    assert!(
        restored
            .iter()
            .flat_map(owners)
            .all(|owner| owner["apiVersion"] == old.api_version && owner["uid"] == set["metadata"]["uid"])
    );
    assert_eq!(space.get(old, "a-1").await["spec"], machine["spec"]);
    assert_eq!(Vec::from_iter(space.list(CRD).await.into_iter().map(|mut crd| crd["spec"].take())), definitions);
}
