//! `migrate crds --probe` learns a server's rules, and takes none that would refuse too much.

use super::parity_widgets::{GROUP, WIDGET, await_documents, crd, migrate, save};
use crate::{
    harness::*,
    isolated::migration::real_server::{
        self, CLAIM, DEVICE_CLASS, KINDS, RESOURCES, SLICE, TEMPLATE,
    },
};
use slipway_framework::parity::{Server, ServerOptions, Subject, install_crds, learn};
use slipway_testenv::{ControlPlane, free_port};

/// Rules that can be learned, beside some that hold only in part of the cases.
fn known_rules() -> Value {
    let rule = |rule: &str| json!({"rule": rule});
    json!({
        "type": "object",
        "required": ["mode"],
        "properties": {
            "mode": {"type": "string", "enum": ["Auto", "Manual"]},
            "rate": {"type": "integer", "minimum": 5, "maximum": 500, "default": 10},
            "host": {"type": "string", "maxLength": 40, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"},
            "tags": {"type": "array", "maxItems": 4, "items": {"type": "string"}},
            "url": {"type": "string", "minLength": 1},
            "file": {"type": "string", "minLength": 1},
            "schedule": {"type": "string", "minLength": 1},
            "id": {
                "type": "string",
                "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}],
            },
            "code": {"type": "string"},
            "burst": {"type": "integer"},
            "title": {"type": "string"},
            "step": {"type": "integer", "format": "int32", "multipleOf": 10},
        },
        "x-kubernetes-validations": [
            rule("has(self.url) != has(self.file)"),
            rule("self.mode != 'Manual' || has(self.schedule)"),
            rule("self.mode != 'Auto' || !has(self.code) || self.code.matches('^[a-z]+$')"),
            rule("!has(self.burst) || self.burst <= self.rate"),
        ],
    })
}

#[tokio::test]
async fn it_learns_the_rules_that_always_hold_and_that_every_stored_object_keeps() {
    let builder = ControlPlane::builder().kubernetes_version("1.34");
    let site = Site {
        control_plane: builder.start().await.unwrap(),
        webhook_port: free_port().unwrap(),
    };
    let space = site.space_named("default");
    let mut served = crd(&known_rules(), &["v1"]);
    install_crds(&space.client, &[served.clone()])
        .await
        .unwrap();
    let spec = json!({"mode": "Auto", "url": "u", "id": "one"});
    space
        .create(WIDGET, &object(WIDGET, "new", spec.clone()))
        .await
        .ok();
    let old = object(
        WIDGET,
        "old",
        merged(spec, json!({"title": "from before the limit"})),
    );
    space.create(WIDGET, &old).await.ok();

    let limited = json!({"properties": {"title": {"maxLength": 12}}});
    served = crd(&merged(known_rules(), limited), &["v1"]);
    let patch = json!({"spec": {"versions": served["spec"]["versions"]}});
    space.patch(CRD, name(&served), patch).await.ok();
    let copy = merged(old, json!({"metadata": {"name": "copy"}}));
    eventually("the limit", async || {
        space.dry_create(WIDGET, &copy).await.code == 422
    })
    .await;
    await_documents(&site, GROUP).await;

    let described = run(migrate(&site, &["crds", "--group", GROUP])).await.ok();
    let described = slipway_apply::manifest::parse("stdout", described.as_bytes());
    let described = [described.manifests[0].object.clone()];
    assert!(Subject::versions_of(&described[0])[0].schema["required"].is_null());

    let mut options = ServerOptions::default();
    options.rate = 1000.try_into().unwrap();
    let server = Server::old(space.client.clone(), &options);
    let learned = &learn(&server, &described, &[]).await.unwrap().kinds[0];
    assert_eq!(
        learned
            .rules
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [
            "spec.rate defaults to 10",
            "spec must have one of file, url",
            "spec may have only one of file, url",
            "spec.file must not be empty",
            "spec.host must not be empty",
            "spec.host must be a DNS label: up to 63 lowercase letters, digits and inner '-'",
            "spec.host must be at most 40 characters",
            "spec.mode must be set",
            "spec.mode must not be empty",
            "spec.mode must be one of Auto, Manual",
            "spec.mode needs schedule if it is Manual",
            "spec.rate must be at least 5",
            "spec.rate must be at most 500",
            "spec.schedule must not be empty",
            "spec.tags must have at most 4 items",
            "spec.url must not be empty",
            "spec.id cannot change once it is set",
        ],
        "{:#?}",
        learned.notes
    );
    for expected in [
        "Widget: spec.title must be at most 12 characters, but not in every stored object",
        "Widget: spec can be refused: failed rule: !has(self.burst)",
        "Widget: spec can be refused: failed rule: self.mode != ",
    ] {
        let mut notes = learned.notes.iter();
        assert!(
            notes.any(|note| note.starts_with(expected)),
            "{:#?}",
            learned.notes
        );
    }
}

async fn store_objects(space: &Space<'_>) {
    let selectors = json!([{"cel": {"expression": "device.driver == 'canary.example'"}}]);
    let devices = json!({
        "requests": [
            {"name": "a", "exactly": {"deviceClassName": "gpu", "count": 2, "selectors": selectors}},
            {"name": "b", "firstAvailable": [{"name": "c", "deviceClassName": "gpu"}]},
        ],
        "constraints": [{"requests": ["a"], "matchAttribute": "canary.example/numa"}],
    });
    let slice = json!({
        "driver": "canary.example",
        "nodeName": "canary",
        "pool": {"name": "canary", "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": "gpu-0", "capacity": {"memory": {"value": "80Gi"}}}],
    });
    for (kind, spec) in [
        (DEVICE_CLASS, json!({"selectors": selectors})),
        (CLAIM, json!({"devices": devices})),
        (TEMPLATE, json!({"spec": {"devices": devices}})),
        (SLICE, slice),
    ] {
        space.create(kind, &object(kind, "stored", spec)).await.ok();
    }
}

#[tokio::test]
async fn a_real_servers_rules_go_into_crds_that_refuse_nothing_of_its_own() {
    let site = real_server::start(&["v1", "v1beta2"], &[], &[]).await;
    let space = site.space_named("default");
    store_objects(&space).await;
    await_documents(&site, RESOURCES).await;

    let probe = ["crds", "--group", RESOURCES, "--probe", "--rate=1000"];
    let ran = run(migrate(&site, &probe)).await;
    assert!(!format!("{ran:?}").contains("canary"), "{}", ran.stderr);
    for note in [
        "ResourceClaim: spec.devices.requests[*].exactly.count has a default that is not always",
        "DeviceClass: spec.selectors[*].cel.expression can be refused: compilation failed",
    ] {
        assert!(ran.stderr.contains(note), "{}", ran.stderr);
    }
    // At the default rate, this many take 80 s.
    let mut words = ran.stderr.split_once(" rules from ").unwrap().1.split(' ');
    assert!(
        words.next().unwrap().parse::<u32>().unwrap() < 8000,
        "{}",
        ran.stderr
    );
    save(&site, "crds.yaml", &ran.ok());

    let parity = [
        "parity",
        "--crds=crds.yaml",
        "--seed=20",
        "--cases=100",
        "--rate=1000",
        "-o=json",
    ];
    let ran = run(migrate(&site, &parity)).await;
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let mut too_strict = items(&report["differences"]).to_vec();
    too_strict.retain(|difference| difference["mismatch"] == "refuses");
    assert_eq!(too_strict, [] as [Value; 0]);
    let score = &report["changedCreates"];
    let count = |name: &str| score[name].as_u64().unwrap();
    assert!(
        count("cases") > 400 && count("equal") * 100 >= count("cases") * 85,
        "{score}"
    );

    let migration = [
        "run",
        "--crds=crds.yaml",
        "--accept=uids,conversion",
        "--parity-cases=0",
    ];
    let flags = ["--yes", "--quiet-period=1s"];
    run(migrate(&site, &[&migration[..], &flags].concat()))
        .await
        .ok();
    for kind in KINDS {
        let labelled = merged(space.get(kind, "stored").await, annotated("moved", "yes"));
        space.replace(kind, "stored", &labelled).await.ok();
    }

    // A manifest that leaves out what the old server filled in is no change.
    let mut claim = space.get(CLAIM, "stored").await;
    let request = &mut claim["spec"]["devices"]["requests"][1]["firstAvailable"][0];
    *request = json!({"name": "c", "deviceClassName": "gpu"});
    let mut claim = space.replace(CLAIM, "stored", &claim).await.ok();
    claim["spec"]["devices"]["requests"][0]["exactly"]["deviceClassName"] = json!("other");
    let refusal = space.replace(CLAIM, "stored", &claim).await.body;
    let expected = "requests[*].exactly.deviceClassName is immutable";
    assert!(text(&refusal["message"]).contains(expected), "{refusal}");
}
