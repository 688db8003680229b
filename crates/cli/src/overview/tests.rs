use super::*;
use crate::fixtures::{annotated, condition, controlled_by, deleted, merged, object, pool};
use serde_json::{Value, json, value::to_raw_value};
use slipway_api::well_known::{annotation, label};

fn snapshot(objects: &[(&str, Value)]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for (reference, fields) in objects {
        let (kind, name) = reference.split_once('/').unwrap();
        let object: Value = object(name, fields.clone());
        snapshot.add(
            Kind::from_name(kind).unwrap(),
            &to_raw_value(&object).unwrap(),
        );
    }
    snapshot
}

/// The rows' names, each with its children in brackets, such as `a(m n) b`.
fn outline(rows: &[Row]) -> String {
    let mut words = Vec::new();
    for row in rows {
        if row.children.is_empty() {
            words.push(row.name.clone());
        } else {
            words.push(format!("{}({})", row.name, outline(&row.children)));
        }
    }
    words.join(" ")
}

fn labelled(cluster: &str) -> Value {
    json!({"metadata": {"labels": {label::CLUSTER_NAME: cluster}}})
}

fn reporting(status: &str, reason: &str) -> Value {
    let ready = condition("Ready", status, reason);
    json!({"status": {"observedGeneration": 1, "conditions": [ready]}})
}

#[test]
fn objects_go_under_the_cluster_that_the_controllers_give_them() {
    let in_a = annotated(annotation::PLACEMENT, r#"{"cluster":"a"}"#);
    let family = |deployment: Value| {
        vec![
            ("md/d", deployment),
            ("ms/s", controlled_by("d")),
            ("ma/m", merged(controlled_by("s"), in_a.clone())),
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
        (&["cl/a"], vec![("ma/m", controlled_by("gone"))], "a(m)"),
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
        let clusters = clusters.iter().map(|cluster| (*cluster, json!({})));
        let objects: Vec<_> = clusters.chain(objects).collect();
        assert_eq!(outline(&snapshot(&objects).rows(None)), expected);
    }
}

#[test]
fn a_control_plane_has_its_members_with_their_health_in_etcd() {
    let member = merged(
        reporting("True", "NodeReady"),
        json!({
            "metadata": {"labels": {label::CLUSTER_NAME: "a", label::CONTROL_PLANE: "a"}},
            "spec": {"controlPlaneVersion": "1.34.3"},
        }),
    );
    let control_plane = json!({
        "spec": {"replicas": 3},
        "status": {"readyReplicas": 1, "members": [
            {"machine": "m", "healthy": true},
            {"machine": "n", "healthy": false, "problem": "it is a learner"},
        ]},
    });
    let rows = snapshot(&[
        ("cl/a", json!({})),
        ("ma/worker", json!({})),
        ("ma/n", member.clone()),
        ("ma/m", member),
        (
            "controlplane/a",
            merged(reporting("True", "Ready"), control_plane),
        ),
    ])
    .rows(None);
    assert_eq!(outline(&rows), "a(a(m n) worker)");

    let states: Vec<_> = (rows[0].children[0].walk().iter())
        .map(|row| (row.healthy, &*row.message))
        .collect();
    let expected = [
        (false, "2 of 3 Machines exist"),
        (true, ""),
        (false, "it is a learner"),
    ];
    assert_eq!(states, expected);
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
        let target = Target {
            kind,
            name: name.to_owned(),
        };
        assert_eq!(outline(&snapshot.rows(Some(&target))), expected);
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
    let exceeded = condition("Progressing", "False", "ProgressDeadlineExceeded");
    let overdue = json!({"status": {"conditions": [exceeded]}});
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
    let up = condition("Ready", "True", "");
    let down = condition("Ready", "False", "KubeletNotReady");
    for (reason, conditions, expected) in [
        ("NodeReady", json!([up]), (Some(true), "")),
        (
            "NodeReady",
            json!([up, condition("DiskPressure", "True", "")]),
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
        let node = &rows[0].children[0];
        assert_eq!((node.ready, &*node.reason), expected);
    }
}
