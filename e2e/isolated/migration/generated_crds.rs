//! `migrate crds` against real servers: clients must find in the CRDs what they used before.

use super::{
    real_server::{self, CLAIM, DEVICE_CLASS, KINDS, RESOURCES, SLICE, VERSIONS},
    *,
};

/// It exists at this version alone, which has no other kind.
const TAINT_RULE: Kind = Kind {
    api_version: "resource.k8s.io/v1alpha3",
    name: "DeviceTaintRule",
    is_namespaced: false,
};
const HERD: Kind = Kind {
    api_version: "ranch.example.com/v1",
    name: "Herd",
    is_namespaced: true,
};

struct Generated {
    crds: Vec<Value>,
    notes: String,
}

impl Generated {
    /// Waits until the cluster's documents describe every version.
    async fn of(site: &Site, group: &str) -> Self {
        let generate = async || run(migrate(site, &["crds", "--group", group])).await;
        let is_whole = |ran: &Ran| ran.code == 0 && !ran.stderr.contains("document describes it");
        Self::read(until("the documents", generate, is_whole).await)
    }

    fn read(ran: Ran) -> Self {
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        assert!(!ran.stderr.contains("could not be asked"), "{}", ran.stderr);
        let manifests = slipway_apply::manifest::parse("crds", ran.stdout.as_bytes()).manifests;
        Self {
            crds: manifests.into_iter().map(|crd| crd.object).collect(),
            notes: ran.stderr,
        }
    }

    fn versions(&self, kind: &str) -> &[Value] {
        let mut crds = self.crds.iter();
        let crd = crds.find(|crd| crd["spec"]["names"]["kind"] == kind);
        items(&crd.unwrap()["spec"]["versions"])
    }

    #[track_caller]
    fn assert_noted(&self, note: &str) {
        assert!(self.notes.contains(note), "{note}:\n{}", self.notes);
    }
}

#[tokio::test]
async fn generated_crds_keep_what_a_real_servers_clients_use() {
    let versions = [&VERSIONS[..], &["v1alpha3"]].concat();
    let with_taint_rules = [
        "--runtime-config=resource.k8s.io/v1alpha3=true",
        "--feature-gates=DRADeviceTaints=true",
    ];
    let site = real_server::start(&versions, &[], &with_taint_rules).await;
    let space = site.space_named("default");
    a_crd_comes_back_from_what_its_server_shows(&space).await;
    built_in_workloads_give_valid_crds(&space).await;

    create_resources(&space).await;
    let before = as_clients_see_it(&space).await;
    assert_eq!(before[0], "NAME NODE DRIVER POOL");
    assert_eq!(before[3..], ["one", "two", "two"]);
    let generated = Generated::of(&site, RESOURCES).await;
    for kind in KINDS {
        let versions = generated.versions(kind.name);
        let names: Vec<&str> = versions.iter().map(|entry| text(&entry["name"])).collect();
        let count = if kind == DEVICE_CLASS { 3 } else { 2 };
        assert_eq!(names, VERSIONS[..count], "{}", generated.notes);
        assert_eq!(versions[0]["storage"], true);
    }
    generated.assert_noted(
        "ResourceClaim: the version v1beta1 is left out, since it lacks \
         .spec.devices.requests[].exactly, compared with v1",
    );
    generated.assert_noted("ResourceClaim: the column State is left out: the server computes it");
    generated.assert_noted(
        "ResourceClaim.status.devices is replaced whole by server-side apply: its key shareID is \
         optional",
    );

    let rules = generated.versions(TAINT_RULE.name);
    assert_eq!((rules.len(), text(&rules[0]["name"])), (1, "v1alpha3"));

    let crds: String = generated.crds.iter().map(Value::to_string).collect();
    std::fs::write(site.control_plane.dir().join("crds.json"), crds).unwrap();
    let arguments = ["run", "--crds=crds.json", "--yes"];
    run(migrate(&site, &arguments)).await.ok();
    let api_service = space.get(API_SERVICE, &format!("v1.{RESOURCES}")).await;
    assert!(api_service["spec"]["service"].is_null(), "{api_service}");
    let rule = space.get(TAINT_RULE, "broken").await;
    assert_eq!(rule["spec"]["taint"]["effect"], "NoSchedule");
    assert_eq!(as_clients_see_it(&space).await, before);

    // `reservedFor` is a map by UID, so two managers each keep their own item.
    for manager in ["a", "b"] {
        let consumer = json!({"resource": "pods", "name": manager, "uid": manager});
        let mut claim = object(CLAIM, "gpu", Value::Null);
        claim = merged(
            claim,
            json!({"spec": null, "status": {"reservedFor": [consumer]}}),
        );
        let target = format!("gpu/status?fieldManager={manager}");
        space.apply(CLAIM, &target, &claim).await.ok();
    }
    let claim = space.get(CLAIM, "gpu").await;
    assert_eq!(items(&claim["status"]["reservedFor"]).len(), 2, "{claim}");
}

async fn create_resources(space: &Space<'_>) {
    let taint = json!({"taint": {"key": "example.com/broken", "effect": "NoSchedule"}});
    let rule = object(TAINT_RULE, "broken", taint);
    space.create(TAINT_RULE, &rule).await.ok();
    space.create(CLAIM, &real_server::claim("gpu")).await.ok();
    for (name, node, driver) in [
        ("one", "n1", "a.example.com"),
        ("two", "n2", "b.example.com"),
    ] {
        let pool =
            json!({"name": format!("pool-{name}"), "generation": 1, "resourceSliceCount": 1});
        let spec = json!({"nodeName": node, "driver": driver, "pool": pool});
        space.create(SLICE, &object(SLICE, name, spec)).await.ok();
    }
}

/// The lines of the slices' table without the age, and then what three field selectors find.
async fn as_clients_see_it(space: &Space<'_>) -> Vec<String> {
    let table = space.kubectl(&["get", "resourceslices"]).await.ok();
    let mut seen = Vec::new();
    for line in table.lines() {
        let mut cells: Vec<&str> = line.split_whitespace().collect();
        cells.pop();
        seen.push(cells.join(" "));
    }
    for selector in [
        "spec.nodeName=n1",
        "spec.nodeName!=n1",
        "spec.driver=b.example.com",
    ] {
        let query = format!("?fieldSelector={selector}");
        let list = space
            .call("GET", SLICE, &query, "", &Value::Null)
            .await
            .ok();
        seen.extend(
            items(&list["items"])
                .iter()
                .map(|slice| name(slice).to_owned()),
        );
    }
    seen
}

/// No OpenAPI document has a CRD's scale paths or columns, so they can only have been found out.
async fn a_crd_comes_back_from_what_its_server_shows(space: &Space<'_>) {
    let integer = json!({"type": "integer"});
    let string = json!({"type": "string"});
    let spec = json!({"head": integer, "replicas": integer, "breed": string, "brand": string});
    let status = json!({"counted": integer, "tags": string});
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {
            "spec": {"type": "object", "properties": spec},
            "status": {"type": "object", "properties": status},
        }}},
        "subresources": {"scale": {
            "specReplicasPath": ".spec.head",
            "statusReplicasPath": ".status.counted",
            "labelSelectorPath": ".status.tags",
        }},
        "selectableFields": [{"jsonPath": ".spec.breed"}, {"jsonPath": ".spec.head"}],
        "additionalPrinterColumns": [
            {"name": "Size", "type": "integer", "jsonPath": ".spec.head", "description": "Head."},
            {
                "name": "Stock",
                "type": "string",
                "jsonPath": ".spec.breed",
                "description": "Breed.",
                "priority": 1,
            },
        ],
    });
    let names = json!({
        "kind": "Herd",
        "listKind": "HerdList",
        "plural": "herds",
        "singular": "drove",
        "shortNames": ["hd"],
        "categories": ["ranch"],
    });
    let group = "ranch.example.com";
    let spec =
        json!({"group": group, "names": names, "scope": "Namespaced", "versions": [version]});
    let crd = object(CRD, &format!("herds.{group}"), spec);
    space.create(CRD, &crd).await.ok();
    for (name, head, breed) in [("a", 5, "angus"), ("b", 7, "dexter")] {
        let spec = json!({"head": head, "replicas": 1, "breed": breed, "brand": "x"});
        let status = json!({"status": {"counted": head - 1, "tags": format!("herd={name}")}});
        let herd = merged(object(HERD, name, spec), status);
        eventually("a Herd", async || {
            space.create(HERD, &herd).await.code == 201
        })
        .await;
    }

    let generated = Generated::of(space.site, group).await;
    assert_eq!(generated.crds[0]["spec"]["names"], names);
    for field in [
        "subresources",
        "selectableFields",
        "additionalPrinterColumns",
    ] {
        let found = &generated.versions("Herd")[0][field];
        assert_eq!(*found, version[field], "{}", generated.notes);
    }
}

/// A Pod template has every sort of list type and patch strategy that Kubernetes knows.
async fn built_in_workloads_give_valid_crds(space: &Space<'_>) {
    let fetch = ["get", "--raw=/openapi/v3/apis/apps/v1"];
    // A CRD's group needs a dot.
    let document = space.kubectl(&fetch).await.ok();
    let document = document
        .replace("/apis/apps/", "/apis/apps.example.com/")
        .replace(r#""group":"apps""#, r#""group":"apps.example.com""#);
    let offline = ["migrate", "crds", "--group=apps.example.com", "--openapi=-"];
    let generated = Generated::read(run_with_input(slipway(&offline), &document).await);
    generated.assert_noted("Deployment: scale has no selector");

    let mut crds = generated.crds.iter();
    let crd = crds.find(|crd| name(crd).starts_with("deployments."));
    let crd = space.dry_create(CRD, crd.unwrap()).await.ok();
    assert!(crd.to_string().contains(r#"["containerPort","protocol"]"#));

    let reviews = ["crds", "--group=authorization.k8s.io"];
    let ran = run(migrate(space.site, &reviews)).await;
    ran.fails(1, "subjectaccessreviews is left out: it cannot be listed");
}
