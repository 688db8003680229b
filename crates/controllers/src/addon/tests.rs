//! The add-on controller's rules, as tables.

use super::{
    contents::{DesiredObject, objects},
    goal::Goal,
    identity::Identity,
    inventory::Item,
    observe::{Observed, Reachability, Target},
    plan::{Plan, plan},
    prune::{PruneAction, prune_action},
    sync::{SyncInput, SyncResult},
};
use crate::{
    fixtures::{annotated, deleted, merged, now, object},
    report::Wait,
    version::parse_version,
};
use serde_json::{Value, json};
use slipway_api::v1beta1::{AddonEntry, ClusterAddon};
use std::sync::Arc;

fn addon(fields: Value) -> ClusterAddon {
    let spec = json!({
        "clusterSelector": {"matchLabels": {"cni": "a"}},
        "entries": [{"kind": "ConfigMap", "name": "a"}],
    });
    object("cni", merged(json!({"spec": spec}), fields))
}

fn identity() -> Identity {
    Identity::of(&addon(json!({})))
}

/// An add-on that has been applied to the Cluster `c`.
fn applied(policy: &str) -> Value {
    json!({
        "metadata": {"finalizers": (policy == "Delete").then_some(["cluster.k8s.io/addon"])},
        "spec": {"deletionPolicy": policy},
        "status": {
            "observedGeneration": 1,
            "clusters": [{"name": "c", "state": "Applied", "inventory": "a/b"}],
        },
    })
}

fn ended(goal: Goal, failure: Option<&'static str>) -> Option<(SyncInput, SyncResult)> {
    let failure = failure.map(|reason| Wait::new(reason, ""));
    Some((
        SyncInput {
            goal,
            generation: Some(1),
            revisions: Vec::new(),
        },
        SyncResult {
            failure,
            ..SyncResult::default()
        },
    ))
}

fn observed(
    fields: Value,
    cluster: Value,
    reachability: Reachability,
    last_sync: Option<(SyncInput, SyncResult)>,
) -> Observed {
    let cluster = Arc::new(object(
        "c",
        merged(json!({"metadata": {"labels": {"cni": "a"}}}), cluster),
    ));
    let targets = vec![Target {
        cluster,
        reachability,
        last_sync,
    }];
    Observed {
        addon: Arc::new(addon(fields)),
        targets,
        revisions: Vec::new(),
        is_uninstalling: false,
    }
}

/// The goal of the Cluster's sync, its state, and whether the add-on needs its finalizer.
fn summary(plan: &Plan) -> (Option<Goal>, &str, bool) {
    let state = plan.status.clusters.first().map_or("", |row| &row.state);
    (
        plan.syncs.get("c").map(|input| input.goal),
        state,
        plan.needs_finalizer,
    )
}

#[test]
fn which_sync_runs_and_what_the_status_says() {
    use {Goal::*, Reachability::*};
    let same = || json!({});
    let unlabelled = || json!({"metadata": {"labels": null}});
    let paused = || annotated("cluster.k8s.io/paused", "");
    let orphan = |more| merged(applied("Orphan"), more);
    let delete = |more| merged(applied("Delete"), more);
    let edited = json!({"metadata": {"generation": 2}});
    let malformed =
        json!({"spec": {"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "?"}]}}});
    let never_applied = json!({"status": {"clusters": [{"name": "c", "state": "NoKubeconfig"}]}});
    let down = || Unreachable(String::new());
    let done = || ended(Apply, None);
    let removed = || ended(Remove, None);
    for (case, addon, cluster, reachability, last_sync, expected) in [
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
            "never applied",
            delete(merged(deleted(), never_applied)),
            same(),
            NoSecret,
            None,
            (None, "", false),
        ),
    ] {
        let plan = plan(&observed(addon, cluster, reachability, last_sync), now());
        assert_eq!(summary(&plan), expected, "{case}");
        assert!(
            plan.syncs.is_empty() || plan.status.clusters[0].inventory.is_some(),
            "{case}"
        );
    }
}

#[test]
fn deleting_the_crd_removes_nothing() {
    let observed = observed(
        merged(applied("Delete"), deleted()),
        json!({}),
        Reachability::Up,
        None,
    );
    let uninstalling = Observed {
        is_uninstalling: true,
        ..observed
    };
    assert_eq!(
        summary(&plan(&uninstalling, now())),
        (None, "Applied", false)
    );
}

#[test]
fn a_failure_is_announced_once_and_the_status_then_stays_put() {
    let plan_after_failure = |addon| {
        let last_sync = ended(Goal::Apply, Some("ApplyFailed"));
        plan(
            &observed(addon, json!({}), Reachability::Up, last_sync),
            now(),
        )
    };
    let first = plan_after_failure(json!({}));
    let second = plan_after_failure(json!({"status": first.status}));
    assert_eq!(first.new_failures.len(), 1);
    assert_eq!(second.new_failures.len(), 0);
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
        assert!(entry.fits(parse_version(version).unwrap()), "{version}");
    }
    assert!(!entry.fits(parse_version("v1.30.0-alpha.1").unwrap()));
    assert_eq!(["", "v1.29", "vX.1.2"].map(parse_version), [None; 3]);
}

fn read(kind: &str, text: &str) -> Result<Vec<DesiredObject>, Wait> {
    let entry = serde_json::from_value(json!({"kind": kind, "name": "s"})).unwrap();
    objects(
        &[(&entry, [("k".to_owned(), text.into())].into())],
        &identity(),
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
    let desired = read(
        "ConfigMap",
        &(ingress("extensions/v1beta1") + &ingress("networking.k8s.io/v1")),
    )
    .unwrap();
    assert_eq!(desired.len(), 1);
    assert_eq!(desired[0].object["apiVersion"], "networking.k8s.io/v1");
}

#[test]
fn only_what_is_ours_alone_is_deleted() {
    let applier = |name: String| {
        let entry = json!({"manager": name, "operation": "Apply"});
        json!({"metadata": {"managedFields": [entry]}})
    };
    let owner =
        json!({"apiVersion": "v1", "kind": "A", "name": "a", "uid": "a", "controller": true});
    let theirs = || PruneAction::Orphan("someone else manages it");
    for (kind, fields, expected) in [
        (
            "Pod",
            applier(identity().field_manager()),
            PruneAction::Delete,
        ),
        (
            "Pod",
            json!({"metadata": {"annotations": null}}),
            PruneAction::Skip,
        ),
        (
            "Pod",
            json!({"metadata": {"uid": "just-applied"}}),
            PruneAction::Skip,
        ),
        (
            "Pod",
            annotated("addon.cluster.k8s.io/other", ""),
            PruneAction::Orphan("another add-on applies it"),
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
            PruneAction::Orphan("it is protected"),
        ),
        (
            "Namespace",
            json!({}),
            PruneAction::Orphan("all that is in it would go too"),
        ),
    ] {
        let item = Item::of(
            &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}),
            "ns",
        )
        .unwrap();
        let live = object(
            "a",
            merged(
                annotated(&identity().tracking_annotation(), ""),
                fields.clone(),
            ),
        );
        assert_eq!(
            prune_action(
                &item,
                &live,
                &identity(),
                &["just-applied".to_owned()].into()
            ),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn the_longest_name_still_makes_an_annotation_key() {
    let name = format!("{}.{}", "a".repeat(39), "b".repeat(213));
    let identity = Identity::of(&addon(json!({"metadata": {"name": name}})));
    assert!(slipway_core::names::is_label(
        &identity.last_applied_annotation(),
        ""
    ));
}
