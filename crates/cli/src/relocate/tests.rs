//! The rules of a move, on objects in memory.

use super::{
    contents::{Contents, levels},
    copy::{self, Uids},
    error::Obstacle,
    kind::Kind,
    object::Object,
    providers, rules,
};
use serde_json::{Value, json, value::RawValue};
use slipway_api::{
    Policy, kinds,
    v1beta1::RegisteredProvider,
    well_known::{annotation, label},
};
use std::collections::BTreeSet;

const DELETED: &str = "2030-01-01T00:00:00Z";

/// An object whose UID is its name, with `fields` merged in.
fn object(kind: Kind, name: &str, fields: Value) -> Object {
    let mut json = json!({"metadata": {"name": name, "uid": name, "resourceVersion": "1"}});
    json_patch::merge(&mut json, &fields);
    Object::parse(kind, &serde_json::value::to_raw_value(&json).unwrap()).unwrap()
}

fn owner(api_version: &str, uid: &str, is_controller: bool) -> Value {
    json!({"apiVersion": api_version, "kind": "K", "name": uid, "uid": uid, "controller": is_controller})
}

fn our_owner(uid: &str) -> Value {
    owner("cluster.k8s.io/v1beta1", uid, true)
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn provider(name: &str, kind: &str, is_ready: bool) -> RegisteredProvider {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let spec = json!({"machines": [{"kind": kind}], "secrets": [name]});
    let json = json!({"metadata": {"name": name}, "spec": spec, "status": {"conditions": [ready]}});
    serde_json::from_value(json).unwrap()
}

#[test]
fn every_kind_that_has_a_namespace_moves() {
    let mut namespaced = BTreeSet::new();
    for kind in kinds::all(&Policy::default()) {
        if kind.crd().spec.scope == "Namespaced" {
            namespaced.insert((kind.plural().to_owned(), kind.has_status()));
        }
    }
    let ours = Kind::ALL.into_iter().filter(|kind| kind.is_ours());
    let moving = ours.map(|kind| (kind.plural(), kind.has_controller()));
    assert_eq!(namespaced, moving.collect());
}

#[test]
fn a_clusters_own_secrets_leave_and_those_that_it_only_names_are_copied() {
    let secret = |name: &str| json!({"secretRef": {"name": name}});
    let bootstrap = json!({"files": [secret("file")], "postJoinCommands": [secret("command")]});
    let template =
        json!({"spec": {"bootstrap": bootstrap, "provider": {"config": {"kind": "Used"}}}});
    let login = |name: &str| json!({"keySecret": {"name": name}});
    let entries =
        json!([{"kind": "Secret", "name": "source"}, {"kind": "ConfigMap", "name": "map"}]);
    let ours = [
        object(Kind::Cluster, "c", json!({})),
        object(
            Kind::ControlPlane,
            "c",
            json!({"spec": {"bootstrap": {"preJoinCommands": [secret("member")]}}}),
        ),
        object(
            Kind::MachineSet,
            "s",
            json!({"spec": {"template": template}}),
        ),
        object(
            Kind::Machine,
            "m",
            annotated(annotation::PLACEMENT, r#"{"cluster": "gone"}"#),
        ),
        object(
            Kind::Host,
            "h",
            json!({"spec": {"keySecret": {"name": "key"}, "jumpHost": login("jump")}}),
        ),
        object(
            Kind::ClusterAddon,
            "a",
            json!({"spec": {"entries": entries}}),
        ),
    ];
    let providers = [
        provider("declared", "Used", true),
        provider("idle", "Unused", true),
    ];
    let labelled = |cluster: &str| json!({"metadata": {"labels": {label::CLUSTER_NAME: cluster}}});

    for (name, fields, is_copied, is_removed) in [
        ("c-kubeconfig", json!({}), true, true),
        ("c-sa", json!({}), true, true),
        ("gone-kubeconfig", json!({}), true, true),
        (
            "owned",
            json!({"metadata": {"ownerReferences": [our_owner("m")]}}),
            true,
            true,
        ),
        ("file", json!({}), true, false),
        ("command", json!({}), true, false),
        ("member", json!({}), true, false),
        ("key", json!({}), true, false),
        ("jump", json!({}), true, false),
        ("source", json!({}), true, false),
        ("declared", json!({}), true, false),
        ("labelled", labelled("c"), true, false),
        ("labelled", labelled("other"), false, false),
        ("map", json!({}), false, false),
        ("idle", json!({}), false, false),
        ("gone-ca", json!({}), false, false),
        ("other-ca", json!({}), false, false),
    ] {
        let secret = object(Kind::Secret, name, fields);
        let listed: Vec<Object> = ours.iter().chain([&secret]).cloned().collect();
        let contents = Contents::of(&listed, &providers);
        let found = (contents.is_copied(&secret), contents.is_removed(&secret));
        assert_eq!(found, (is_copied, is_removed), "{name}");
    }
}

#[test]
fn owners_come_first_whatever_their_kinds_and_a_circle_loses_nothing() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let has_circles = seed % 4 == 0;
        let mut objects = Vec::new();
        for index in 0..12 {
            let limit = if has_circles { 12 } else { index };
            let owners = (0..limit).filter(|_| random.u8(..6) == 0);
            let owners: Vec<Value> = owners.map(|uid| our_owner(&uid.to_string())).collect();
            let fields = json!({"metadata": {"ownerReferences": owners}});
            objects.push(object(
                random.choice(Kind::ALL).unwrap(),
                &index.to_string(),
                fields,
            ));
        }

        let mut earlier = BTreeSet::new();
        for level in levels(&objects) {
            let mut owners = level.iter().flat_map(|object| object.owners());
            assert!(
                has_circles || owners.all(|owner| earlier.contains(&*owner.uid)),
                "seed {seed}"
            );
            earlier.extend(level.iter().map(|object| object.uid()));
        }
        assert_eq!(earlier.len(), objects.len(), "seed {seed}");
    }
}

#[test]
fn a_copy_refers_to_the_new_uids() {
    let uids = Uids::from([("set".to_owned(), "new-set".to_owned())]);
    let stored = object(Kind::Machine, "m", json!({"metadata": {"uid": "new"}}));
    for (key, value, expected) in [
        (annotation::IDENTITY, "m/m", "m/new"),
        (
            annotation::IDENTITY,
            "m/before-a-restore",
            "m/before-a-restore",
        ),
        (
            annotation::RELEASED_BY,
            "set/on-create",
            "new-set/on-create",
        ),
        (annotation::RELEASED_BY, "gone", "gone"),
        (annotation::ORIGINAL_CREATION_TIME, DELETED, DELETED),
    ] {
        let original = object(Kind::Machine, "m", annotated(key, value));
        assert_eq!(
            copy::complete(&original, &stored, &uids).annotation(key),
            Some(expected)
        );
    }

    let owners = [
        our_owner("set"),
        our_owner("gone"),
        owner("v1", "foreign", false),
    ];
    for (deleted, expected) in [
        (None, &["new-set"][..]),
        (Some(DELETED), &["new-set", "gone"]),
    ] {
        let metadata = json!({"ownerReferences": owners, "deletionTimestamp": deleted});
        let original = object(Kind::Machine, "m", json!({"metadata": metadata}));
        let copy = copy::complete(&original, &stored, &uids);
        let found: Vec<&str> = copy.owners().iter().map(|owner| &*owner.uid).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn a_status_stays_current_or_behind() {
    let stored = object(Kind::Machine, "m", json!({"metadata": {"generation": 2}}));
    for (observed, expected) in [(7, 2), (6, 1), (2, 1), (-1, -1)] {
        let fields = json!({"observedGeneration": observed});
        let status = json!({"observedGeneration": observed, "conditions": [fields]});
        let original = object(
            Kind::Machine,
            "m",
            json!({"metadata": {"generation": 7}, "status": status}),
        );
        let status = &copy::with_status(&original, &stored).body["status"];
        assert_eq!(status["observedGeneration"], expected);
        assert_eq!(status["conditions"][0]["observedGeneration"], expected);
    }
}

#[test]
fn the_idempotency_key_is_the_first_uid_after_any_number_of_moves() {
    let claimed = |uid: &str| {
        let mut machine = object(Kind::Machine, "m", annotated(annotation::CLAIM, "{}"));
        machine.metadata.uid = Some(uid.to_owned());
        machine
    };
    let second = copy::with_status(&claimed("first"), &claimed("second"));
    let third = copy::with_status(&second, &claimed("third"));
    assert_eq!(third.body["status"]["idempotencyKey"], "first");
}

#[test]
fn a_status_that_nests_too_deeply_does_not_stop_a_move() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let json = format!(
        r#"{{"metadata": {{"name": "m"}}, "status": {{"phase": "Running", "providerStatus": {deep}}}}}"#
    );
    let machine = Object::parse(Kind::Machine, &RawValue::from_string(json).unwrap()).unwrap();
    assert_eq!(machine.body["status"]["phase"], "Running");
}

#[test]
fn only_what_joins_another_cluster_can_move() {
    let placed = |json: &str| annotated(annotation::PLACEMENT, json);
    let labels = |cluster: &str| json!({"metadata": {"labels": {label::CLUSTER_NAME: cluster}}});
    let clusters = [
        object(Kind::Cluster, "local", json!({})),
        object(Kind::Cluster, "lost", placed(r#"{"remote": true}"#)),
        object(Kind::Cluster, "new", json!({})),
        object(Kind::ControlPlane, "new", json!({})),
        object(Kind::Cluster, "remote", json!({})),
        object(Kind::Secret, "remote-kubeconfig", json!({})),
    ];
    for (kind, fields, can_move) in [
        (
            Kind::Machine,
            placed(r#"{"cluster": "gone", "remote": true}"#),
            true,
        ),
        (Kind::Machine, placed(r#"{"cluster": "remote"}"#), false),
        (Kind::Machine, placed("damaged"), false),
        (Kind::Machine, labels("remote"), true),
        (Kind::Machine, labels("lost"), true),
        (Kind::Machine, labels("new"), true),
        (Kind::Machine, labels("local"), false),
        (Kind::Machine, json!({}), false),
        (
            Kind::MachineSet,
            json!({"spec": {"template": labels("remote")}}),
            true,
        ),
        (
            Kind::MachineDeployment,
            json!({"spec": {"template": labels("local")}}),
            false,
        ),
    ] {
        let subject = object(kind, "a", fields.clone());
        let obstacle = (!can_move).then(|| Obstacle::JoinsSource(subject.to_string()));
        let originals = [&clusters[..], &[subject]].concat();
        assert_eq!(
            rules::in_source(&originals),
            Vec::from_iter(obstacle),
            "{fields}"
        );
    }
}

#[test]
fn an_owner_that_stays_is_an_obstacle_if_it_matters() {
    for (owner, deleted, can_move) in [
        (our_owner("c"), None, true),
        (our_owner("gone"), None, false),
        (our_owner("gone"), Some(DELETED), true),
        (owner("example.com/v1", "tool", true), None, false),
        (owner("example.com/v1", "tool", false), None, true),
    ] {
        let metadata = json!({"ownerReferences": [owner], "deletionTimestamp": deleted});
        let host = object(Kind::Host, "h", json!({"metadata": metadata}));
        let obstacles = rules::in_source(&[object(Kind::Cluster, "c", json!({})), host]);
        assert_eq!(obstacles.is_empty(), can_move, "{metadata}");
    }
}

#[test]
fn the_target_may_have_only_copies_and_equal_secrets() {
    let data = |value: &str| json!({"data": {"key": value}});
    let originals = [object(Kind::Secret, "a", data("1"))];
    for (listed, expected) in [
        (object(Kind::Secret, "a", data("1")), None),
        (object(Kind::Secret, "b", data("2")), None),
        (
            object(Kind::Host, "h", annotated(annotation::MOVING, "paused")),
            None,
        ),
        (
            object(Kind::Secret, "a", data("2")),
            Some(Obstacle::Differs("the Secret a".to_owned())),
        ),
        (
            object(Kind::Host, "h", json!({})),
            Some(Obstacle::Occupied("the Host h".to_owned())),
        ),
    ] {
        assert_eq!(
            rules::in_target(&originals, &[listed]),
            Vec::from_iter(expected)
        );
    }
}

#[test]
fn a_claim_needs_a_ready_provider_of_its_name() {
    let claim = r#"{"provider": "a", "config": {"kind": "K"}}"#;
    let needs = providers::needs(&[object(
        Kind::Machine,
        "m",
        annotated(annotation::CLAIM, claim),
    )]);
    let renamed = || {
        Some(Obstacle::ProviderRenamed {
            object: "the Machine m".to_owned(),
            provider: "a".to_owned(),
        })
    };
    let in_source = [provider("a", "K", true)];
    for (in_target, compiled_in, expected) in [
        (vec![provider("a", "K", true)], "none", None),
        (
            vec![provider("a", "K", false)],
            "none",
            Some(Obstacle::ProviderNotReady("a".to_owned())),
        ),
        (vec![provider("b", "K", true)], "none", renamed()),
        (vec![], "a", None),
        (vec![], "b", renamed()),
    ] {
        let settings = json!({"providers": [compiled_in]});
        assert_eq!(
            providers::check(&needs[0], &in_source, &in_target, &settings),
            expected
        );
    }
}

#[test]
fn a_pause_does_not_count_towards_a_members_repair() {
    let members = json!([{"name": "a", "unhealthySince": DELETED}]);
    let paused = object(
        Kind::ControlPlane,
        "c",
        json!({"status": {"members": members}}),
    );
    let resumed = copy::without_repair_clocks(&paused).unwrap();
    assert_eq!(resumed.body["status"]["members"], json!([{"name": "a"}]));
    assert!(copy::without_repair_clocks(&resumed).is_none());
}
