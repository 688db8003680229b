//! Admission of a kind with computed steps and list steps.

use crate::fixtures::*;
use serde_json::{Value, json};
use slipway_core::{
    Fault, Faults, Kind, Path,
    admission::{Request, Verdict},
};

fn validate(app: &v2::App, faults: &mut Faults) {
    let spec = &app.spec;
    if spec.host.is_none() {
        faults.refuse(Fault::required(Path::new("spec.host"), "name a host"));
    }
    if spec.port == Some(1) {
        faults.refuse_or_warn(Fault::forbidden(Path::new("spec.port"), "reserved"));
    }
    if spec.replicas > Some(9) {
        faults.refuse(Fault::forbidden(Path::new("spec.replicas"), "too many"));
    }
    for (index, delay) in spec.delays.iter().flatten().enumerate() {
        if *delay < 0 {
            faults.refuse(Fault::forbidden(
                Path::new("spec.delays").index(index),
                "negative",
            ));
        }
    }
    for (index, volume) in spec.volumes.iter().flatten().enumerate() {
        let path = Path::new("spec.volumes").index(index).field("storage");
        match &volume.storage {
            None => faults.refuse(Fault::required(path, "say where")),
            Some(storage) if storage.class.as_deref() == Some("bad") => {
                faults.refuse(Fault::forbidden(path.field("class"), "bad"));
            }
            Some(storage) if storage.zone.is_some() => {
                faults.refuse_or_warn(Fault::forbidden(path.field("zone"), "zoned"));
            }
            Some(_) => {}
        }
    }
}

fn kind() -> Kind {
    builder().validator(validate).build()
}

fn lines(verdict: Verdict) -> Vec<String> {
    let refusals = verdict.refusals.iter().map(Fault::to_string);
    let warnings = verdict
        .warnings
        .iter()
        .map(|fault| format!("warning: {fault}"));
    refusals.chain(warnings).collect()
}

#[test]
fn a_fault_names_the_field_as_the_client_sent_it() {
    let disks = |disk: Value| json!({"address": "a", "disks": [{"id": "a", "class": "ssd"}, disk]});
    for (version, spec, expected) in [
        ("v1", json!({}), "spec.address: Required value: name a host"),
        ("v3", json!({}), "spec.url: Required value: name a host"),
        (
            "v1",
            disks(json!({"id": "b", "class": "bad"})),
            "spec.disks[1].class: Forbidden: bad",
        ),
        (
            "v1",
            disks(json!({"id": "b"})),
            "spec.disks[1]: Required value: say where",
        ),
        (
            "v1",
            json!({"address": "a:1"}),
            "warning: spec.address: Forbidden: reserved",
        ),
        (
            "v2",
            json!({"host": "a", "port": 1}),
            "spec.port: Forbidden: reserved",
        ),
        (
            "v3",
            json!({"url": "tcp://a:1"}),
            "spec.url: Forbidden: reserved",
        ),
        (
            "v1",
            json!({"address": "a:x"}),
            "spec.address: Invalid value: the port must be a number",
        ),
        (
            "v3",
            json!({"url": "udp://a"}),
            "spec.url: Invalid value: it must be tcp",
        ),
        (
            "v1",
            disks(json!({"id": "b", "class": "ssd", "timeout": "5"})),
            "warning: spec.disks[1].timeout: v2 cannot show this value: it needs a unit",
        ),
        (
            "v3",
            json!({"url": "tcp://a", "typo": 1}),
            "spec.typo: unknown field, which the API server would drop",
        ),
    ] {
        assert_eq!(
            lines(kind().validate_offline(&object(version, spec))),
            [expected]
        );
    }
}

#[test]
fn an_older_version_is_no_way_around_a_rule_for_a_field_that_it_lacks() {
    let spec = json!({"host": "a", "volumes": [{"name": "a", "storage": {"zone": "x"}}]});
    let old = kind().convert(&object("v2", spec), "v1").unwrap();
    let key = "conversion.example.com/v2.spec.volumes.item.storage.zone";
    let expected = format!("metadata.annotations[{key}]: Forbidden: zoned");
    assert_eq!(lines(kind().validate_offline(&old)), [expected]);
}

#[test]
fn scaling_is_checked_at_each_version_under_its_own_path() {
    assert_eq!(
        lines(kind().validate_scale("v1", 10, 1)),
        ["spec.size: Forbidden: too many"]
    );
    assert_eq!(
        lines(kind().validate_scale("v2", 10, 1)),
        ["spec.replicas: Forbidden: too many"]
    );
    assert_eq!(kind().validate_scale("v1", 9, 1), Verdict::default());
}

#[test]
fn a_write_drops_the_originals_that_it_outdates() {
    let kind = app();
    let spec = json!({"address": "a:x", "delays": ["1m"]});
    let stored = kind.convert(&object("v1", spec), "v2").unwrap();
    let mut edited = stored.clone();
    edited["spec"]["host"] = json!("b");

    let mutated = kind.mutate(Request::new(&edited, Some(&stored))).unwrap();
    assert_eq!(kept(&mutated), ["v1.spec.delays.item"]);
    assert_eq!(
        kind.validate(Request::new(&mutated, Some(&stored))),
        Verdict::default()
    );
}

#[test]
fn damaging_an_original_is_refused_and_removing_one_is_warned_of() {
    let kind = app();
    let key = "conversion.example.com/v1.spec.address";
    let stored = kind
        .convert(&object("v1", json!({"address": "a:x"})), "v2")
        .unwrap();
    for (annotations, expected) in [
        (json!({key: "7"}), "must stay as conversion wrote it"),
        (json!({}), "removing it loses data that v2 has no place for"),
    ] {
        let mut edited = stored.clone();
        edited["metadata"]["annotations"] = annotations;
        let mutated = kind.mutate(Request::new(&edited, Some(&stored))).unwrap();
        let lines = lines(kind.validate(Request::new(&mutated, Some(&stored))));
        assert!(lines.len() == 1 && lines[0].contains(expected), "{lines:?}");
    }
}

#[test]
fn an_object_whose_originals_would_not_fit_is_refused() {
    let address = format!("a:{}", "x".repeat(300_000));
    let lines = lines(app().validate_offline(&object("v1", json!({"address": address}))));
    assert!(
        lines[0].starts_with("metadata.annotations: Too long"),
        "{lines:?}"
    );
}

#[test]
fn a_fault_counts_the_items_that_did_not_convert() {
    let sent = object(
        "v1",
        json!({"address": "a", "delays": ["1s", "soon", "-5s"]}),
    );
    let expected = [
        "spec.delays[2]: Forbidden: negative",
        "warning: spec.delays[1]: v2 cannot show this value: it needs a unit",
    ];
    assert_eq!(lines(kind().validate_offline(&sent)), expected);
}

#[test]
fn a_default_does_not_replace_a_value_that_did_not_convert() {
    let default = |app: &mut v2::App, _: Option<&v2::App>| {
        app.spec.port.get_or_insert(80);
    };
    let kind = builder().defaulter(default).build();
    for (address, expected) in [("db", "db:80"), ("db:54x", "db:54x")] {
        let original = object("v1", json!({"address": address}));
        for version in ["v1", "v2", "v3"] {
            let sent = kind.convert(&original, version).unwrap();
            let mutated = kind.mutate(Request::new(&sent, None)).unwrap();
            let spec = kind.convert(&mutated, "v1").unwrap()["spec"].take();
            assert_eq!(spec["address"], expected, "at {version}");
        }
    }
}

#[test]
fn a_write_that_leaves_no_room_for_a_kept_value_is_refused() {
    let kind = app();
    let route = |number: usize| json!({"path": format!("/{number}"), "method": "GET"});
    let weighted = json!({"path": "/", "method": "GET", "weight": 7});
    let stored = kind
        .convert(&object("v2", json!({"routes": {"a": [weighted]}})), "v1")
        .unwrap();
    let mut edited = stored.clone();
    edited["spec"]["routes"]["a"]
        .as_array_mut()
        .unwrap()
        .extend((0..4000).map(route));

    let mutated = kind.mutate(Request::new(&edited, Some(&stored))).unwrap();
    let lines = lines(kind.validate(Request::new(&mutated, Some(&stored))));
    assert!(
        lines[0].starts_with("metadata.annotations: Too long"),
        "{lines:?}"
    );
}

#[test]
fn one_kept_value_in_a_long_list_takes_little_room() {
    let mut delays: Vec<String> = (200..5000).map(|seconds| format!("{seconds}s")).collect();
    delays.push("2m".to_owned());
    let converted = app()
        .convert(&object("v1", json!({"delays": delays})), "v2")
        .unwrap();
    let size = converted["metadata"]["annotations"].to_string().len();
    assert!((50..200).contains(&size), "{size}");
}
