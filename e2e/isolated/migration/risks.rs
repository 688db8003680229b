//! The risks that `migrate plan` names, and that stop a run until they are accepted.

use super::*;
use k8s_openapi::ByteString;
use real_server::{CLAIM, DEVICE_CLASS, KINDS, RESOURCES, VERSIONS, claim, open_crd};
use std::sync::{Arc, Mutex};

const POLICY: Kind = Kind {
    name: "ValidatingAdmissionPolicy",
    ..VALIDATING
};

/// As [`migrate`], with no risk accepted but those in `args`.
pub(super) fn strictly(site: &Site, args: &[&str]) -> std::process::Command {
    let lenient = migrate(site, args);
    let args = lenient.get_args().map(|arg| arg.to_str().unwrap());
    let args: Vec<&str> = args.filter(|arg| *arg != FIXTURES_RISKS).collect();
    let mut command = site.slipway(&args);
    command.current_dir(site.control_plane.dir());
    command
}

/// The details of each risk that a plan finds, by its name.
pub(super) async fn risks(site: &Site, args: &[&str]) -> Value {
    let ran = run(strictly(site, &[&["plan", "-o", "json"], args].concat())).await;
    let plan: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    items(&plan["risks"])
        .iter()
        .map(|risk| (text(&risk["name"]), risk["details"].clone()))
        .collect()
}

/// Registers a webhook for creations and updates in the groups. `respond` gets each request.
pub(super) async fn register_webhook(
    space: &Space<'_>,
    kind: Kind,
    name: &str,
    groups: &[&str],
    respond: impl Fn(&Value) -> Value + Send + Sync + 'static,
) -> Value {
    let (port, certificate) = serve_https(move |_, review| {
        let request = &review["request"];
        let response = merged(respond(request), json!({"uid": request["uid"]}));
        (
            200,
            merged(review, json!({"request": null, "response": response})),
        )
    })
    .await;
    let url = format!("https://127.0.0.1:{port}/");
    let webhook = json!({
        "name": format!("{name}.example.com"),
        "clientConfig": {"url": url, "caBundle": ByteString(certificate.into())},
        "rules": [rule(groups)],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    let configuration = json!({"metadata": {"name": name}, "webhooks": [webhook]});
    space.create(kind, &configuration).await.ok()
}

/// Refuses an object without a spec, as Kubermatic's webhook does, with a code of its own choice.
pub(super) fn refuse_empty(request: &Value) -> Value {
    let is_probe = request["object"]["metadata"]["generateName"] == "probe-";
    json!({"allowed": !is_probe, "status": {"code": 403, "message": "it has no spec"}})
}

fn rule(groups: &[&str]) -> Value {
    json!({
        "apiGroups": groups,
        "apiVersions": ["*"],
        "resources": ["*"],
        "operations": ["CREATE", "UPDATE"],
    })
}

/// Registers an API whose Service does not exist, and waits until discovery shows it.
async fn register_dead_api(space: &Space<'_>) {
    let spec = json!({
        "group": "dead.example.com", "version": "v1",
        "groupPriorityMinimum": 100, "versionPriority": 10,
        "service": {"namespace": "default", "name": "dead"},
    });
    let api_service = object(API_SERVICE, "v1.dead.example.com", spec);
    space.create(API_SERVICE, &api_service).await.ok();
    let groups = async || space.kubectl(&["get", "--raw=/apis"]).await.ok();
    until("discovery", groups, |groups| {
        groups.contains("dead.example")
    })
    .await;
}

fn write_crds(site: &Site, crds: &[Value]) {
    let text: String = crds.iter().map(Value::to_string).collect();
    std::fs::write(site.control_plane.dir().join("crds.json"), text).unwrap();
}

/// Gives the old server a second group, and adds admission of which only some matches the first.
async fn add_neighbours(space: &Space<'_>) {
    let first = space.get(API_SERVICE, &format!("v1.{RESOURCES}")).await;
    let spec = merged(
        first["spec"].clone(),
        json!({"group": "autoscaling", "version": "v2"}),
    );
    let second = object(API_SERVICE, "v2.autoscaling", spec);
    space.create(API_SERVICE, &second).await.ok();
    let list = async || space.kubectl(&["get", "--raw=/apis/autoscaling/v2"]).await;
    until("the second group", list, |ran| ran.code == 0).await;

    let allow = |_: &Value| json!({"allowed": true});
    register_webhook(space, VALIDATING, "everything", &["*"], allow).await;
    register_webhook(space, MUTATING, "elsewhere", &["batch"], allow).await;
    for name in ["bound", "unbound"] {
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule(&[RESOURCES])]},
            "validations": [{"expression": "has(object.spec)", "reason": "Forbidden"}],
        });
        let policy = object(POLICY, name, spec).to_string();
        space.kubectl_apply(policy).await.ok();
    }
    let binding = Kind {
        name: "ValidatingAdmissionPolicyBinding",
        ..POLICY
    };
    let spec = json!({"policyName": "bound", "validationActions": ["Deny"]});
    space.kubectl_apply(object(binding, "a", spec)).await.ok();
}

#[tokio::test]
async fn a_real_servers_risks_stop_a_run_until_each_is_accepted() {
    let without_second_group = "--runtime-config=autoscaling/v2=false";
    let site = real_server::start(&VERSIONS, &[without_second_group], &[]).await;
    let space = site.space_named("default");
    let class = object(DEVICE_CLASS, "gpu", json!({}));
    space.create(DEVICE_CLASS, &class).await.ok();
    let held = json!({"metadata": {"finalizers": ["example.com/keep", "orphan"]}});
    space.create(CLAIM, &merged(claim("a"), held)).await.ok();
    let controller = signs::workload("controller", 1, "default");
    space.create(WORKLOAD, &controller).await.ok();
    add_neighbours(&space).await;
    register_dead_api(&space).await;

    // The CRDs lack v1, and at v1beta1 a claim has no status and a class has another schema.
    let mut crds = KINDS.map(|kind| open_crd(kind, &VERSIONS[1..]));
    crds[0]["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"extra": {"type": "string"}});
    crds[1]["spec"]["versions"][1]["subresources"] = Value::Null;
    write_crds(&site, &crds);

    let crds = "--crds=crds.json";
    let stop = "--scale-down=default/controller";
    let mut found = risks(&site, &[crds, stop]).await;
    let uids = found.as_object_mut().unwrap().remove("uids").unwrap();
    assert_eq!(uids[0], "every object, 2 in all");
    assert!(
        text(&uids[1]).contains("may use the cluster's etcd"),
        "{uids}"
    );
    assert_eq!(
        found,
        json!({
            "unavailable-apis": ["dead.example.com/v1"],
            "other-groups": ["autoscaling, which default/resource-k8s-io serves too"],
            "subresources": ["resourceclaims/status, at v1beta1"],
            "versions": [
                "v1, of deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices",
            ],
            "conversion": [
                "the schema of DeviceClass differs between v1beta2 and v1beta1 at extra",
                "ResourceClaim default/a, for one, differs between v1beta2 and v1beta1 at \
                 spec.devices.requests[0].allocationMode, spec.devices.requests[0].count, \
                 spec.devices.requests[0].deviceClassName, spec.devices.requests[0].exactly",
            ],
            "webhooks": [
                "the webhook everything.example.com of ValidatingWebhookConfiguration everything",
                "ValidatingAdmissionPolicy bound",
            ],
            "finalizers": ["example.com/keep, in ResourceClaim default/a"],
        })
    );

    // With etcd the UIDs stay, and without --scale-down the finalizer's controller does.
    let etcd = etcd_flags(&site);
    let etcd = etcd.each_ref().map(String::as_str);
    let fewer = risks(&site, &[&[crds], &etcd[..]].concat()).await;
    for name in ["uids", "unavailable-apis", "finalizers"] {
        assert!(
            fewer[name].is_null() && fewer["versions"].is_array(),
            "{fewer}"
        );
    }

    let most = "--accept=unavailable-apis,other-groups,subresources,versions,conversion";
    let all = "--accept=all";
    for (flags, code, reason) in [
        (&[most][..], 1, "add --accept uids,webhooks\n"),
        (&[most, "--accept=webhooks"], 1, "add --accept uids\n"),
        (&["--accept=uid"], 2, "dropped-fields, uids, names"),
        (
            &[all, "--restart=default/b"],
            1,
            "no deployment/default/b to restart",
        ),
        (
            &[&[all, "--etcd-prefix=/old"], &etcd[..]].concat(),
            1,
            "/old/namespaces/kube-system",
        ),
    ] {
        for command in ["plan", "run"] {
            let args = [&[command, crds], flags].concat();
            run(strictly(&site, &args)).await.fails(code, reason);
        }
    }
    assert!(space.list(CRD).await.is_empty());

    let flags = [crds, most, "--accept=uids,webhooks"];
    let plan = run(strictly(&site, &[&["plan"], &flags[..]].concat())).await;
    assert!(plan.ok().contains("Risk other-groups (accepted)"));
    let args = [&["run", "--yes"], &flags[..]].concat();
    run(strictly(&site, &args)).await.ok();
    let annotations = &space.get(CLAIM, "a").await["metadata"]["annotations"];
    assert!(annotations[format!("migration.{RESOURCES}/original-uid")].is_string());
}

/// A fleet's finalizers and providers are at risk only if its controller does not stay.
pub(super) async fn check_takeover(site: &Site) {
    for (flags, expected) in [
        (&[][..], &["webhooks"][..]),
        (
            &["--stand-aside=false"],
            &["finalizers", "providers", "webhooks"],
        ),
        (
            &["--stand-aside=true", "--scale-down=a/b"],
            &["finalizers", "providers", "webhooks"],
        ),
    ] {
        let found = risks(site, flags).await;
        let mut names: Vec<_> = found.as_object().unwrap().keys().collect();
        names.sort();
        assert_eq!(names, expected, "{flags:?}: {found:#}");
    }
}

const LOGIN: &str = "login.example.com";
const TOKEN: Kind = Kind {
    api_version: "login.example.com/v1",
    name: "Token",
    is_namespaced: false,
};
const MY_TOKEN: Kind = Kind {
    name: "MyToken",
    ..TOKEN
};
const GAUGE: Kind = Kind {
    name: "Gauge",
    ..TOKEN
};
const PROJECT: Kind = Kind {
    name: "Project",
    ..TOKEN
};
const REVIEW: Kind = Kind {
    name: "Review",
    ..TOKEN
};

/// A server that stores Tokens, and computes a kind in each way that can be told.
async fn login_server(space: &Space<'_>) -> OldServer {
    let all = ["create", "delete", "get", "list", "update", "watch"];
    let entry = |kind: Kind, verbs: &[&str]| {
        json!({
            "name": kind.plural(), "singularName": "", "kind": kind.name,
            "namespaced": false, "verbs": verbs,
        })
    };
    let discovery = json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": TOKEN.api_version,
        "resources": [
            entry(GAUGE, &all),
            entry(MY_TOKEN, &all[1..]),
            entry(PROJECT, &all),
            entry(REVIEW, &all[..1]),
            entry(TOKEN, &all),
            merged(entry(TOKEN, &all[..1]), json!({"name": "tokens/revoke"})),
        ],
    });
    let server = OldServer::start(space.site, discovery, Value::Null).await;

    let default = space.get(NAMESPACE, "default").await;
    for (kind, name, uid) in [
        (TOKEN, "a", json!("1")),
        (MY_TOKEN, "a", json!("1")),
        (GAUGE, "a", Value::Null),
        (PROJECT, "default", default["metadata"]["uid"].clone()),
    ] {
        let mut object = object(kind, name, json!({"user": "ann"}));
        object["metadata"]["uid"] = uid;
        server.insert(kind, object);
    }

    let crds = [TOKEN, MY_TOKEN, GAUGE].map(|kind| {
        let metadata = json!({"name": format!("{}.{LOGIN}", kind.plural()), "annotations": null});
        let patch = json!({"metadata": metadata, "spec": {"group": LOGIN}});
        merged(open_crd(kind, &["v1"]), patch)
    });
    write_crds(space.site, &crds);
    server
}

async fn check_computed_kinds_and_names(site: &Site, server: &OldServer) {
    let misnamed = server.insert(TOKEN, object(TOKEN, "ldap:ann", json!({})));
    let crds = "--crds=crds.json";
    assert_eq!(
        risks(site, &[crds]).await,
        json!({
            "uids": ["every object, 2 in all"],
            "names": [
                "Token ldap:ann has a name that no CRD takes: only lowercase letters, digits, '-' \
                 and '.'",
            ],
            "computed-kinds": [
                "gauges.login.example.com: its objects have no UID or no resourceVersion. Its CRD \
                 will not be installed",
                "mytokens.login.example.com: it has no verb create. Its CRD will not be installed",
                "projects.login.example.com: its objects are views of Namespaces",
                "reviews.login.example.com: it has no verb list or watch",
            ],
            "subresources": ["tokens/revoke, at v1"],
        })
    );
    let etcd = etcd_flags(site);
    let etcd = etcd.each_ref().map(String::as_str);
    let with_etcd = risks(site, &[&[crds], &etcd[..]].concat()).await;
    assert!(with_etcd["names"].is_null() && with_etcd["subresources"].is_array());

    let ran = run(migrate(site, &["backup", crds, "--backup=backup.json"])).await;
    assert!(ran.stderr.contains("Leaving out gauges.login"), "{ran:?}");
    let backup = std::fs::read(site.control_plane.dir().join("backup.json")).unwrap();
    let backup: Value = serde_json::from_slice(&backup).unwrap();
    let saved: Vec<String> = items(&backup["items"]).iter().map(kind_and_name).collect();
    assert_eq!(saved, ["Token a", "Token ldap:ann"]);

    server.store.send_modify(|store| {
        store.put("tokens", misnamed, false);
    });
}

/// A server may keep its objects in another group, and an admin may edit a CRD until it is invalid.
async fn check_backing_kind_and_invalid_crd(space: &Space<'_>, server: &OldServer) {
    let site = space.site;
    let backing = json!({"metadata": {"name": "0"}});
    let backing = space.create(CONFIG_MAP, &backing).await.ok();
    let view = json!({"metadata": {"name": "0", "uid": backing["metadata"]["uid"]}});
    let view = server.insert(TOKEN, view);
    let found = risks(site, &["--crds=crds.json"]).await;
    assert_eq!(
        found["other-groups"],
        json!(["v1 ConfigMap, which has the same objects"])
    );
    server.store.send_modify(|store| {
        store.put("tokens", view, false);
    });

    let mut crd = open_crd(TOKEN, &["v1"]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({"spec": {}});
    std::fs::write(site.control_plane.dir().join("bad.json"), crd.to_string()).unwrap();
    run(strictly(site, &["plan", "--crds=bad.json", ACCEPT_ALL]))
        .await
        .fails(1, "properties[spec].type: Required value");
}

#[tokio::test]
async fn computed_kinds_stay_behind_and_a_webhook_in_the_way_is_named() {
    let site = Site::bare().await;
    let space = site.space_named("default");
    let server = login_server(&space).await;
    check_computed_kinds_and_names(&site, &server).await;
    check_backing_kind_and_invalid_crd(&space, &server).await;

    // The test changes what this webhook answers for a copy. It always refuses the lock's probe.
    let for_copies = Arc::new(Mutex::new(json!({"allowed": false})));
    let answer = for_copies.clone();
    let respond = move |request: &Value| match refuse_empty(request) {
        refusal if refusal["allowed"] == false => refusal,
        _ => answer.lock().unwrap().clone(),
    };
    let theirs = register_webhook(&space, MUTATING, "00-guard", &[LOGIN], respond).await;
    let accept = "--accept=uids,computed-kinds,subresources,webhooks";
    let command = |args: &[&str]| strictly(&site, &[args, &["--crds=crds.json", accept]].concat());

    // Only a name that sorts before the lock's keeps the probe from reaching the lock.
    register_webhook(&space, MUTATING, "0", &[LOGIN], refuse_empty).await;
    run(command(&["run", "--yes", "--timeout=2s"]))
        .await
        .fails(1, r#"admission webhook "0.example.com" denied"#)
        .fails(1, "gave up waiting for the lock");
    space.delete(MUTATING, "0").await.ok();

    run(command(&["run", "--yes"]))
        .await
        .fails(1, "cannot copy Token a")
        .fails(1, r#"admission webhook "00-guard.example.com" denied"#);

    let patch = json!([{"op": "add", "path": "/spec/user", "value": "bob"}]).to_string();
    *for_copies.lock().unwrap() =
        json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.into())});
    run(command(&["run", "--yes"]))
        .await
        .fails(1, "Token a at spec.user")
        .fails(1, "rewritten them: the webhook 00-guard.example.com of");
    *for_copies.lock().unwrap() = json!({"allowed": true});

    // The migration goes on with the lock as the first release named it.
    let mut lock = space.list(MUTATING).await.remove(0);
    space.delete(MUTATING, name(&lock)).await.ok();
    lock["metadata"] = json!({"name": format!("slipway-migration.{LOGIN}")});
    space.create(MUTATING, &lock).await.ok();

    // An API goes down after the first plan. It stops the cut-over, but not a rollback.
    register_dead_api(&space).await;
    for args in [&["plan"][..], &["run", "--yes"]] {
        run(command(args))
            .await
            .fails(1, "--accept unavailable-apis");
    }
    run(command(&["run", "--yes", "--accept=unavailable-apis"]))
        .await
        .ok();
    assert_eq!(names(&space.list(CRD).await), ["tokens.login.example.com"]);
    assert_eq!(space.get(TOKEN, "a").await["spec"]["user"], "ann");
    assert_eq!(space.list(MUTATING).await.len(), 1);

    space.create(MUTATING, &lock).await.ok();
    run(migrate(&site, &["rollback", "--group", LOGIN, "--yes"]))
        .await
        .ok();
    let left = space.list(MUTATING).await;
    assert_eq!(names(&left), ["00-guard"]);
    assert_eq!(left[0]["metadata"], theirs["metadata"]);
}
