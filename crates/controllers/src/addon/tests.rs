//! The add-on controller's rules, as tables.

use super::{
    contents::{Wanted, objects},
    identity::Identity,
    inventory::Item,
    plan::{Candidate, Goal, Observed, Order, Outcome, Plan, Reach, plan},
    prune::{Verdict, verdict},
};
use crate::{
    fixtures::{annotated, deleted, merged, now, object},
    report::Wait,
    version::release,
};
use serde_json::{Value, json};
use slipway_api::v1beta1::{AddonEntry, ClusterAddon};
use std::sync::Arc;

fn addon(fields: Value) -> ClusterAddon {
    let spec = json!({"clusterSelector": {"matchLabels": {"cni": "a"}}, "entries": [{"kind": "ConfigMap", "name": "a"}]});
    object("cni", merged(json!({"spec": spec}), fields))
}

fn us() -> Identity {
    Identity::of(&addon(json!({})))
}

/// An add-on that has been applied to the Cluster `c`.
fn served(policy: &str) -> Value {
    json!({
        "metadata": {"finalizers": (policy == "Delete").then_some(["cluster.k8s.io/addon"])},
        "spec": {"deletionPolicy": policy},
        "status": {"observedGeneration": 1, "clusters": [{"name": "c", "state": "Applied", "inventory": "a/b"}]},
    })
}

fn ended(goal: Goal, obstacle: Option<&'static str>) -> Option<(Order, Outcome)> {
    let obstacle = obstacle.map(|reason| Wait::new(reason, ""));
    Some((
        Order {
            goal,
            generation: Some(1),
            revisions: Vec::new(),
        },
        Outcome {
            obstacle,
            ..Outcome::default()
        },
    ))
}

fn observed(
    fields: Value,
    cluster: Value,
    reach: Reach,
    last: Option<(Order, Outcome)>,
) -> Observed {
    let cluster = Arc::new(object(
        "c",
        merged(json!({"metadata": {"labels": {"cni": "a"}}}), cluster),
    ));
    let candidates = vec![Candidate {
        cluster,
        reach,
        last,
    }];
    Observed {
        addon: Arc::new(addon(fields)),
        candidates,
        revisions: Vec::new(),
        is_uninstalling: false,
    }
}

fn summary(plan: &Plan) -> (Option<Goal>, &str, bool) {
    let state = plan.status.clusters.first().map_or("", |row| &row.state);
    (
        plan.orders.get("c").map(|order| order.goal),
        state,
        plan.needs_finalizer,
    )
}

#[test]
fn what_a_cluster_is_ordered_and_reported_to_be() {
    use {Goal::*, Reach::*};
    let same = || json!({});
    let unlabelled = || json!({"metadata": {"labels": null}});
    let paused = || annotated("cluster.k8s.io/paused", "");
    let orphan = |more| merged(served("Orphan"), more);
    let delete = |more| merged(served("Delete"), more);
    let edited = json!({"metadata": {"generation": 2}});
    let malformed =
        json!({"spec": {"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "?"}]}}});
    let never_served = json!({"status": {"clusters": [{"name": "c", "state": "NoKubeconfig"}]}});
    let down = || Unreachable(String::new());
    let done = || ended(Apply, None);
    let removed = || ended(Remove, None);
    for (case, addon, cluster, reach, last, expected) in [
        (
            "new",
            same(),
            same(),
            Up,
            None,
            (Some(Apply), "Applying", false),
        ),
        (
            "done",
            same(),
            same(),
            Up,
            done(),
            (Some(Apply), "Applied", false),
        ),
        (
            "failed",
            same(),
            same(),
            Up,
            ended(Apply, Some("X")),
            (Some(Apply), "X", false),
        ),
        (
            "no kubeconfig",
            same(),
            same(),
            NoSecret,
            None,
            (None, "NoKubeconfig", false),
        ),
        (
            "unreachable",
            orphan(same()),
            same(),
            down(),
            None,
            (None, "Unreachable", false),
        ),
        (
            "restarted",
            orphan(same()),
            same(),
            Connecting,
            None,
            (None, "Applied", false),
        ),
        (
            "edited",
            orphan(edited),
            same(),
            Up,
            done(),
            (Some(Apply), "Applying", false),
        ),
        (
            "paused",
            delete(merged(paused(), deleted())),
            same(),
            Up,
            None,
            (None, "Applied", true),
        ),
        (
            "Cluster paused",
            delete(deleted()),
            paused(),
            Up,
            None,
            (None, "Paused", true),
        ),
        (
            "invalid",
            delete(malformed),
            same(),
            Up,
            None,
            (None, "Applied", true),
        ),
        (
            "orphans",
            orphan(same()),
            unlabelled(),
            Up,
            done(),
            (None, "", false),
        ),
        (
            "unselected",
            delete(same()),
            unlabelled(),
            Up,
            done(),
            (Some(Remove), "Removing", true),
        ),
        (
            "left",
            delete(same()),
            unlabelled(),
            Up,
            removed(),
            (None, "", true),
        ),
        (
            "Cluster deleted",
            delete(same()),
            deleted(),
            Up,
            done(),
            (None, "", true),
        ),
        (
            "deleted",
            delete(deleted()),
            same(),
            Up,
            None,
            (Some(Remove), "Removing", true),
        ),
        (
            "held",
            delete(deleted()),
            same(),
            down(),
            None,
            (None, "Unreachable", true),
        ),
        (
            "let go",
            delete(deleted()),
            same(),
            Up,
            removed(),
            (None, "", false),
        ),
        (
            "never served",
            delete(merged(deleted(), never_served)),
            same(),
            NoSecret,
            None,
            (None, "", false),
        ),
    ] {
        let plan = plan(&observed(addon, cluster, reach, last), now());
        assert_eq!(summary(&plan), expected, "{case}");
        assert!(
            plan.orders.is_empty() || plan.status.clusters[0].inventory.is_some(),
            "{case}"
        );
    }
}

#[test]
fn deleting_the_crd_removes_nothing() {
    let observed = observed(
        merged(served("Delete"), deleted()),
        json!({}),
        Reach::Up,
        None,
    );
    assert_eq!(
        summary(&plan(
            &Observed {
                is_uninstalling: true,
                ..observed
            },
            now()
        )),
        (None, "Applied", false)
    );
}

#[test]
fn a_failure_is_announced_once_and_the_status_then_stays_put() {
    let look = |addon| {
        plan(
            &observed(
                addon,
                json!({}),
                Reach::Up,
                ended(Goal::Apply, Some("ApplyFailed")),
            ),
            now(),
        )
    };
    let first = look(json!({}));
    let second = look(json!({"status": first.status}));
    assert_eq!(
        (first.new_failures.len(), second.new_failures.len()),
        (1, 0)
    );
    assert_eq!(first.status, second.status);
}

#[test]
fn a_vendors_suffix_does_not_count() {
    let entry: AddonEntry =
        serde_json::from_value(json!({"kubernetesVersions": ">=1.29.4, <1.30"})).unwrap();
    for version in [
        "v1.29.4",
        "v1.29.4-eks-1",
        "v1.29.4+k3s1",
        "v1.29.4-gke.1043002",
        "1.29.4-rc.0+abc",
    ] {
        assert!(entry.fits(release(version).unwrap()), "{version}");
    }
    assert!(!entry.fits(release("v1.30.0-alpha.1").unwrap()));
    assert_eq!(["", "v1.29", "vX.1.2"].map(release), [None; 3]);
}

fn read(kind: &str, text: &str) -> Result<Vec<Wanted>, Wait> {
    let entry = serde_json::from_value(json!({"kind": kind, "name": "s"})).unwrap();
    objects(
        &[(&entry, [("k".to_owned(), text.into())].into())],
        &us(),
        "default",
    )
}

#[test]
fn a_source_is_read_whole_or_not_at_all() {
    let good = "{apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\n";
    for (kind, text, reason) in [
        (
            "ConfigMap",
            "# nothing".to_owned(),
            "ConfigMap/s holds no objects",
        ),
        ("ConfigMap", format!("{good}a: ["), "invalid YAML"),
        (
            "ConfigMap",
            good.replace("name", "generateName"),
            "generateName cannot be tracked",
        ),
        (
            "ConfigMap",
            good.replace("{name: a}", "[]"),
            "metadata.name: must be a string",
        ),
        (
            "ConfigMap",
            good.replace("name: a", "name: a/b"),
            "may not be '.' or '..', or have '/'",
        ),
        (
            "ConfigMap",
            good.replace("name: a", "name: a, annotations: 1"),
            "annotations: must be a map",
        ),
        (
            "Secret",
            "hunter2: 1\nhunter2: 2".to_owned(),
            "not a manifest",
        ),
    ] {
        let message = read(kind, &text).err().unwrap().message;
        assert!(
            message.contains(reason) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn the_last_of_a_repeat_wins_whatever_its_version() {
    let ingress =
        |version| format!("---\n{{apiVersion: {version}, kind: Ingress, metadata: {{name: a}}}}\n");
    let wanted = read(
        "ConfigMap",
        &(ingress("extensions/v1beta1") + &ingress("networking.k8s.io/v1")),
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(wanted.iter().map(|it| &it.object["apiVersion"])),
        ["networking.k8s.io/v1"]
    );
}

#[test]
fn only_what_is_ours_alone_is_deleted() {
    let applier = |name: String| json!({"metadata": {"managedFields": [{"manager": name, "operation": "Apply"}]}});
    let owner =
        json!({"apiVersion": "v1", "kind": "A", "name": "a", "uid": "a", "controller": true});
    let theirs = || Verdict::Release("someone else manages it");
    for (kind, fields, expected) in [
        ("Pod", applier(us().field_manager()), Verdict::Delete),
        (
            "Pod",
            json!({"metadata": {"annotations": null}}),
            Verdict::Forget,
        ),
        (
            "Pod",
            json!({"metadata": {"uid": "just-applied"}}),
            Verdict::Forget,
        ),
        (
            "Pod",
            annotated("addon.cluster.k8s.io/other", ""),
            Verdict::Release("another add-on applies it"),
        ),
        ("Pod", applier("flux".into()), theirs()),
        (
            "Pod",
            annotated("kubectl.kubernetes.io/last-applied-configuration", "{}"),
            theirs(),
        ),
        (
            "Pod",
            json!({"metadata": {"ownerReferences": [owner]}}),
            theirs(),
        ),
        (
            "Pod",
            annotated("cluster.k8s.io/protect", ""),
            Verdict::Release("it is protected"),
        ),
        (
            "Namespace",
            json!({}),
            Verdict::Release("all that is in it would go too"),
        ),
    ] {
        let item = Item::of(
            &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}),
            "ns",
        )
        .unwrap();
        let live = object("a", merged(annotated(&us().mark(), ""), fields.clone()));
        assert_eq!(
            verdict(&item, &live, &us(), &["just-applied".to_owned()].into()),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn the_longest_name_still_makes_an_annotation_key() {
    let name = format!("{}.{}", "a".repeat(39), "b".repeat(213));
    let us = Identity::of(&addon(json!({"metadata": {"name": name}})));
    assert!(slipway_core::names::is_label(&us.last_applied(), ""));
}
