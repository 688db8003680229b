use super::*;
use crate::fixtures::{annotated, condition, deleted, merged, object, pool};
use serde_json::{Value, json, value::to_raw_value};
use slipway_api::well_known::{annotation, label};

fn snapshot(objects: &[(&str, Value)]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for (reference, fields) in objects {
        let (kind, name) = reference.split_once('/').unwrap();
        snapshot.add(
            Kind::named(kind).unwrap(),
            &to_raw_value(&object::<Value>(name, fields.clone())).unwrap(),
        );
    }
    snapshot
}

fn outline(rows: &[Row]) -> String {
    let one = |row: &Row| match outline(&row.children) {
        below if below.is_empty() => row.name.clone(),
        below => format!("{}({below})", row.name),
    };
    Vec::from_iter(rows.iter().map(one)).join(" ")
}

fn owned_by(uid: &str) -> Value {
    let owner = json!({"apiVersion": "cluster.k8s.io/v1beta1", "kind": "", "name": uid, "uid": uid, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

fn labelled(cluster: &str) -> Value {
    json!({"metadata": {"labels": {label::CLUSTER_NAME: cluster}}})
}

fn reporting(status: &str, reason: &str) -> Value {
    json!({"status": {"observedGeneration": 1, "conditions": [condition("Ready", status, reason, 0)]}})
}

#[test]
fn objects_go_under_the_cluster_that_the_controllers_give_them() {
    let in_a = annotated(annotation::PLACEMENT, r#"{"cluster":"a"}"#);
    let family = |deployment: Value| {
        vec![
            ("md/d", deployment),
            ("ms/s", owned_by("d")),
            ("ma/m", merged(owned_by("s"), in_a.clone())),
        ]
    };
    for (clusters, objects, expected) in [
        (&[][..], vec![("ma/m", json!({}))], "m"),
        (&["cl/a"], vec![("ma/m", json!({}))], "a(m)"),
        (
            &["cl/a"],
            vec![("ma/m", annotated(annotation::PLACEMENT, "{}"))],
            "a m",
        ),
        (&["cl/a"], vec![("ma/m", labelled("typo"))], "a typo(m)"),
        (&["cl/a"], vec![("ma/m", owned_by("gone"))], "a(m)"),
        (
            &["cl/a", "cl/b"],
            vec![("ma/m", json!({})), ("ma/n", labelled("b"))],
            "a b(n) m",
        ),
        (
            &["cl/a", "cl/b"],
            vec![("ma/m", merged(labelled("b"), in_a.clone()))],
            "a(m) b",
        ),
        (&["cl/a", "cl/b"], family(json!({})), "a(d(s(m))) b"),
        (&["cl/a", "cl/b"], family(labelled("b")), "a(s(m)) b(d)"),
    ] {
        let objects = Vec::from_iter(clusters.iter().map(|it| (*it, json!({}))).chain(objects));
        assert_eq!(outline(&snapshot(&objects).rows(None)), expected);
    }
}

#[test]
fn a_bare_name_is_a_cluster_before_it_is_a_deployment() {
    let snapshot = snapshot(&[
        ("cl/a", json!({})),
        ("md/a", json!({})),
        ("md/d", json!({})),
        ("ma/m", labelled("typo")),
    ]);
    for (kind, name, expected) in [
        (None, "a", "a(a d)"),
        (None, "d", "d"),
        (Some(Kind::MachineDeployment), "a", "a"),
        (Some(Kind::Machine), "m", "m"),
        (Some(Kind::Cluster), "d", ""),
        (Some(Kind::Cluster), "typo", ""),
    ] {
        assert_eq!(
            outline(&snapshot.rows(Some(&Target {
                kind,
                name: name.to_owned()
            }))),
            expected
        );
    }
}

#[test]
fn only_a_current_status_makes_an_object_healthy() {
    let ready = |fields| merged(reporting("True", "Ready"), fields);
    let rolling = |fields| {
        merged(
            merged(reporting("False", "RollingOut"), pool(0, "1.34.0")),
            fields,
        )
    };
    let overdue = json!({"status": {"conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded", 0)]}});
    for (reference, fields, expected) in [
        ("ma/x", ready(json!({})), (true, "")),
        ("ma/x", json!({}), (false, "NoStatus")),
        (
            "ma/x",
            ready(json!({"metadata": {"generation": 2}})),
            (false, "NotObserved"),
        ),
        ("ma/x", ready(deleted()), (false, "Deleting")),
        (
            "ma/x",
            ready(json!({"status": {"failureReason": "CreateError"}})),
            (false, "CreateError"),
        ),
        (
            "ma/x",
            ready(json!({"spec": {"version": 1}})),
            (false, "Undecodable"),
        ),
        (
            "ma/x",
            ready(json!({"status": {"phase": []}})),
            (false, "Undecodable"),
        ),
        (
            "ma/x",
            ready(json!({"spec": null, "metadata": {"managedFields": 1}})),
            (true, ""),
        ),
        (
            "ma/x",
            ready(annotated(annotation::PAUSED, "")),
            (true, "Paused"),
        ),
        ("ma/x", annotated(annotation::PAUSED, ""), (false, "Paused")),
        ("ms/x", ready(pool(0, "1.34.0")), (true, "")),
        ("ms/x", ready(pool(1, "1.34.0")), (false, "ScalingUp")),
        ("md/x", rolling(json!({})), (false, "RollingOut")),
        (
            "md/x",
            rolling(overdue),
            (false, "ProgressDeadlineExceeded"),
        ),
        (
            "md/x",
            rolling(json!({"spec": {"paused": true}})),
            (true, "RolloutPaused"),
        ),
        (
            "md/x",
            rolling(json!({"spec": {"paused": true, "replicas": 1}})),
            (false, "RolloutPaused"),
        ),
        (
            "cl/x",
            reporting("Unknown", "NoProvider"),
            (false, "NoProvider"),
        ),
    ] {
        let rows = snapshot(&[(reference, fields.clone())]).rows(None);
        assert_eq!((rows[0].healthy, &*rows[0].reason), expected, "{fields}");
    }
    let foreign = snapshot(&[
        ("cl/x", reporting("Unknown", "NoProvider")),
        ("ma/m", ready(json!({}))),
    ]);
    assert!(foreign.rows(None)[0].healthy);
}

#[test]
fn a_node_is_as_its_machine_last_saw_it() {
    let up = condition("Ready", "True", "", 0);
    let down = condition("Ready", "False", "KubeletNotReady", 0);
    for (reason, conditions, expected) in [
        ("NodeReady", json!([up]), (Some(true), "")),
        (
            "NodeReady",
            json!([up, condition("DiskPressure", "True", "", 0)]),
            (Some(true), "DiskPressure"),
        ),
        (
            "NodeNotReady",
            json!([down]),
            (Some(false), "KubeletNotReady"),
        ),
        ("NodeNotFound", json!([]), (None, "NoStatus")),
        (
            "WorkloadUnreachable",
            json!([up]),
            (None, "WorkloadUnreachable"),
        ),
    ] {
        let node = json!({"status": {"nodeRef": {"name": "n"}, "nodeConditions": conditions}});
        let rows = snapshot(&[("ma/m", merged(reporting("Unknown", reason), node))]).rows(None);
        assert_eq!(
            (rows[0].children[0].ready, &*rows[0].children[0].reason),
            expected
        );
    }
}
