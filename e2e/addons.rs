//! ClusterAddons, with real control planes as workload clusters.

use crate::harness::*;
use slipway_testenv::{Builder, ControlPlane};

const EVENT: Kind = Kind {
    name: "Event",
    ..SECRET
};
const WIDGET: Kind = Kind {
    api_version: "example.com/v1",
    name: "Widget",
    is_namespaced: true,
};
const PAUSED: &str = "cluster.k8s.io/paused";

/// Makes these tests run one at a time. Each starts several control planes, and all of them at once
/// can starve a small machine.
static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn workload(builder: Builder) -> Site {
    Site {
        control_plane: builder.start().await.unwrap(),
        webhook_port: 0,
    }
}

/// Starts two workload clusters: one so old that it needs client-side apply, and one of the default
/// version.
async fn old_and_new() -> (Site, Site) {
    tokio::join!(
        workload(ControlPlane::builder().kubernetes_version("1.17")),
        Site::bare()
    )
}

fn named(kind: Kind, name: &str, fields: Value) -> Value {
    merged(
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}),
        fields,
    )
}

fn setting(name: &str, value: &str) -> Value {
    named(CONFIG_MAP, name, json!({"data": {"value": value}}))
}

fn widgets() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version =
        |name| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema});
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let versions = ["v1", "v2"].map(version);
    let spec = json!({
        "group": "example.com",
        "scope": "Namespaced",
        "names": names,
        "versions": versions,
    });
    object(CRD, "widgets.example.com", spec)
}

fn addon(name: &str, entries: Value) -> Value {
    let selector = json!({"matchLabels": {"addons": "yes"}});
    object(
        ADDON,
        name,
        json!({"clusterSelector": selector, "entries": entries, "resyncSeconds": 5}),
    )
}

fn entry(name: &str, versions: Option<&str>) -> Value {
    json!({"kind": "ConfigMap", "name": name, "kubernetesVersions": versions})
}

fn row<'a>(addon: &'a Value, cluster: &str) -> &'a Value {
    items(&addon["status"]["clusters"])
        .iter()
        .find(|row| row["name"] == cluster)
        .unwrap_or(&Value::Null)
}

async fn put(space: &Space<'_>, kind: Kind, name: &str, value: &str) {
    let fields = json!({if kind == SECRET { "stringData" } else { "data" }: {"value": value}});
    if space.patch(kind, name, fields.clone()).await.code == 404 {
        space.create(kind, &named(kind, name, fields)).await.ok();
    }
}

async fn publish(space: &Space<'_>, kind: Kind, name: &str, objects: &[Value]) {
    put(
        space,
        kind,
        name,
        &objects
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect::<String>(),
    )
    .await;
}

async fn connect(space: &Space<'_>, name: &str, site: &Site) {
    let kubeconfig = std::fs::read_to_string(site.control_plane.kubeconfig()).unwrap();
    put(space, SECRET, &format!("{name}-kubeconfig"), &kubeconfig).await;
}

async fn add_cluster(space: &Space<'_>, name: &str, site: Option<&Site>) {
    if let Some(site) = site {
        connect(space, name, site).await;
    }
    space
        .create(
            CLUSTER,
            &merged(
                cluster(name),
                json!({"metadata": {"labels": {"addons": "yes"}}}),
            ),
        )
        .await
        .ok();
}

/// Waits until the add-on reports `state` for `cluster`, and returns the message that goes with it.
async fn await_state(space: &Space<'_>, addon: &str, cluster: &str, state: &str) -> String {
    let is_done = |addon: &Value| row(addon, cluster)["state"] == state;
    text(
        &row(
            &space.await_object(ADDON, addon, state, is_done).await,
            cluster,
        )["message"],
    )
    .to_owned()
}

async fn await_value(spaces: &[Space<'_>], name: &str, value: &str) {
    for space in spaces {
        space
            .await_object(CONFIG_MAP, name, value, |config_map| {
                config_map["data"]["value"] == value
            })
            .await;
    }
}

async fn exists(space: &Space<'_>, kind: Kind, name: &str) -> bool {
    let object = space.get(kind, name).await;
    !object.is_null() && !is_deleting(&object)
}

/// Changes the ConfigMap `canary` and waits for the add-on to repair it. This is done twice,
/// because only the second repair proves that a whole pass has ended.
async fn await_full_pass(spaces: &[Space<'_>], canary: &str, value: &str) {
    for _ in 0..2 {
        for space in spaces {
            put(space, CONFIG_MAP, canary, "drift").await;
        }
        await_value(spaces, canary, value).await;
    }
}

#[tokio::test]
async fn faults_are_refused_with_their_reasons_and_defaults_are_safe() {
    let space = space().await;
    let valid = addon("a", json!([entry("a", Some(">=1.25, <1.30"))]));
    let spec = space
        .create(
            ADDON,
            &merged(valid.clone(), json!({"spec": {"resyncSeconds": null}})),
        )
        .await
        .ok();
    assert_eq!(
        (
            text(&spec["spec"]["deletionPolicy"]),
            &spec["spec"]["resyncSeconds"]
        ),
        ("Orphan", &json!(60))
    );
    for (spec, reason) in [
        (
            json!({"clusterSelector": null}),
            "an empty selector would take every Cluster",
        ),
        (
            json!({"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "need values",
        ),
        (
            json!({"entries": []}),
            "name at least one ConfigMap or Secret",
        ),
        (
            json!({"entries": [entry("a", Some("1.29"))]}),
            "kubernetesVersions: Invalid value: \"1.29\": must be comp",
        ),
        (
            json!({"entries": [entry("a", Some(">1.30, <1.25"))]}),
            "no version is in this range",
        ),
        (
            json!({"entries": [entry("other/a", None)]}),
            "must be a DNS name",
        ),
        (
            json!({"entries": [{"kind": "Pod", "name": "a"}]}),
            "supported values: \"ConfigMap\", \"Secret\"",
        ),
        (
            json!({"deletionPolicy": "Keep"}),
            "supported values: \"Orphan\", \"Delete\"",
        ),
        (json!({"resyncSeconds": 0}), "must be at least 5"),
    ] {
        let reply = space
            .dry_create(ADDON, &merged(valid.clone(), json!({"spec": spec})))
            .await;
        assert!(
            reply.code == 422 && text(&reply.body["message"]).contains(reason),
            "{reason}: {reply:?}"
        );
    }
}

/// Simulates an upgrade by starting a newer API server on the etcd of `old`. The new control
/// plane's own etcd stays unused.
async fn upgraded(old: &ControlPlane) -> Site {
    let log = std::fs::read_to_string(old.dir().join("etcd.log"))
        .unwrap()
        .to_lowercase()
        .replace('-', " ");
    let address = log
        .split_once("advertise client urls")
        .unwrap()
        .1
        .split_once("https://")
        .unwrap()
        .1;
    let address = address
        .split(|c: char| !c.is_ascii_digit() && !".:".contains(c))
        .next()
        .unwrap();
    let mut builder = ControlPlane::builder().kubernetes_version("1.34");
    for (flag, file) in [
        ("cafile", "etcd-ca.crt"),
        ("certfile", "etcd.crt"),
        ("keyfile", "etcd.key"),
    ] {
        builder =
            builder.api_server_arg(format!("--etcd-{flag}={}", old.dir().join(file).display()));
    }
    workload(builder.api_server_arg(format!("--etcd-servers=https://{address}"))).await
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn each_cluster_gets_its_variant_and_keeps_it_through_changes_drift_and_restarts() {
        let _turn = ONE_AT_A_TIME.lock().await;
        let ((site, manager), (old, new)) = tokio::join!(Site::installed(&[]), old_and_new());
        let space = site.space().await;
        let both = [&old, &new].map(|site| site.space_named("default"));
        for (name, site) in [
            ("old", Some(&old)),
            ("new", Some(&new)),
            ("bare", None),
            ("mute", None),
            ("exec", None),
        ] {
            add_cluster(&space, name, site).await;
        }
        connect(&space, "unselected", &new).await;
        space.create(CLUSTER, &cluster("unselected")).await.ok();
        // This listener accepts connections and never answers.
        let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        for (name, user) in [
            ("mute", json!({})),
            ("exec", json!({"exec": {"command": "true"}})),
        ] {
            let kubeconfig = json!({
                "clusters": [{
                    "name": "a",
                    "cluster": {"server": format!("http://{}", mute.local_addr().unwrap())},
                }],
                "users": [{"name": "a", "user": user}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
                "current-context": "a",
            });
            put(
                &space,
                SECRET,
                &format!("{name}-kubeconfig"),
                &kubeconfig.to_string(),
            )
            .await;
        }

        let canary = setting("canary", "1");
        let widget = named(WIDGET, "w", json!({}));
        let token = |value: Value| named(SECRET, "token", json!({"stringData": {"token": value}}));
        let common = [
            widget.clone(),
            widgets(),
            canary.clone(),
            setting("moves", "1"),
            setting("goes", "1"),
        ];
        publish(&space, CONFIG_MAP, "common", &common).await;
        publish(
            &space,
            CONFIG_MAP,
            "legacy",
            &[setting("variant", "legacy")],
        )
        .await;
        publish(
            &space,
            CONFIG_MAP,
            "modern",
            &[setting("variant", "modern")],
        )
        .await;
        publish(&space, SECRET, "private", &[token(json!("hunter2"))]).await;
        let private = json!({"kind": "Secret", "name": "private"});
        let entries = [
            entry("common", None),
            entry("legacy", Some("=1.17")),
            entry("modern", Some(">1.17")),
            private,
        ];
        space.create(ADDON, &addon("a", json!(entries))).await.ok();

        for cluster in ["old", "new"] {
            await_state(&space, "a", cluster, "Applied").await;
        }
        assert_eq!(
            await_state(&space, "a", "bare", "NoKubeconfig").await,
            "there is no Secret bare-kubeconfig"
        );
        for (cluster, why) in [("mute", "no answer"), ("exec", "it uses exec")] {
            space
                .await_object(ADDON, "a", why, |addon| {
                    text(&row(addon, cluster)["message"]).contains(why)
                })
                .await;
        }
        let report = space.get(ADDON, "a").await;
        assert_eq!(
            row(&report, "old")["entries"],
            json!(["ConfigMap/common", "ConfigMap/legacy", "Secret/private"])
        );
        assert!(text(&row(&report, "old")["kubernetesVersion"]).starts_with("v1.17."));
        assert!(row(&report, "unselected").is_null());
        let table = space.kubectl(&["get", "addon", "--no-headers"]).await.ok();
        assert_eq!(
            table.split_whitespace().take(4).collect::<Vec<_>>(),
            ["a", "5", "2", "WaitingForClusters"]
        );
        await_value(&both[..1], "variant", "legacy").await;
        await_value(
            &both[1..],
            "variant",
            if new.control_plane.minor_version() > 17 {
                "modern"
            } else {
                "legacy"
            },
        )
        .await;
        for home in [
            site.space_named("default"),
            site.space_named("slipway-system"),
            space.clone(),
        ] {
            assert!(
                !exists(&home, CONFIG_MAP, "canary").await,
                "it fell back to the manager's own cluster"
            );
        }

        // Drift is corrected, and nothing else is written, even across a restart.
        for name in ["bare", "mute", "exec"] {
            space.delete(CLUSTER, name).await.ok();
        }
        let report = space.await_ready(ADDON, "a").await;
        let inventory = text(&row(&report, "old")["inventory"])
            .strip_prefix("kube-system/")
            .unwrap();
        let at_rest = async || {
            let mut all = vec![space.get(ADDON, "a").await];
            for target in &both {
                all.extend([
                    target.get(SECRET, "token").await,
                    target.get(WIDGET, "w").await,
                    target.get(CONFIG_MAP, "moves").await,
                ]);
                all.push(
                    target.get(CRD, "widgets.example.com").await["metadata"]["generation"].take(),
                );
                all.push(
                    target
                        .site
                        .space_named("kube-system")
                        .get(CONFIG_MAP, inventory)
                        .await,
                );
            }
            all
        };
        let before = at_rest().await;
        assert!(!before.contains(&Value::Null) && before[1]["data"]["token"] == "aHVudGVyMg==");
        assert!(!before[1]["metadata"].to_string().contains("hunter2"));
        manager.stop("KILL").await;
        let manager = site.manager(&[]).await;
        both[1].delete(CONFIG_MAP, "goes").await.ok();
        await_full_pass(&both, "canary", "1").await;
        await_value(&both, "goes", "1").await;
        assert_eq!(at_rest().await, before);

        // While no manager runs, one object is removed from the add-on, one moves to another entry and
        // one changes its API version.
        manager.stop("KILL").await;
        let widget = merged(widget, json!({"apiVersion": "example.com/v2"}));
        publish(&space, CONFIG_MAP, "common", &[widget, widgets(), canary]).await;
        publish(
            &space,
            SECRET,
            "private",
            &[token(json!("hunter2")), setting("moves", "2")],
        )
        .await;
        let manager = site.manager(&[]).await;
        for target in &both {
            target.await_gone(CONFIG_MAP, "goes").await;
        }
        await_value(&both, "moves", "2").await;
        let uids = |objects: &[Value]| -> Vec<Value> {
            objects
                .iter()
                .map(|object| object["metadata"]["uid"].clone())
                .collect()
        };
        assert_eq!(uids(&at_rest().await), uids(&before));

        // A broken source must not prune anything, and its error must not show what a Secret holds.
        let quoted = merged(
            setting("moves", "3"),
            json!({"metadata": {"labels": {"a": "hunter2!"}}}),
        )
        .to_string();
        for (content, state, why) in [
            (
                Some("hunter2: 1\nhunter2: 2"),
                "SourceInvalid",
                "Secret/private/value:2",
            ),
            (None, "SourceMissing", "Secret/private does not exist"),
            (
                Some(&quoted),
                "ApplyFailed",
                "ConfigMap moves: refused with HTTP 422",
            ),
        ] {
            match content {
                Some(content) => put(&space, SECRET, "private", content).await,
                None => {
                    space.delete(SECRET, "private").await.ok();
                }
            }
            for (cluster, target) in ["old", "new"].iter().zip(&both) {
                let message = await_state(&space, "a", cluster, state).await;
                assert!(
                    message.contains(why) && !message.contains("hunter2"),
                    "{message}"
                );
                assert!(exists(target, SECRET, "token").await);
            }
        }
        let events = async || json!(space.list(EVENT).await).to_string();
        let events = until("an event", events, |events| events.contains("ApplyFailed")).await;
        assert!(
            events.contains("old: ConfigMap goes")
                && !(events + &manager.log()).contains("hunter2")
        );
    }

    #[tokio::test]
    async fn only_what_is_its_own_is_pruned_and_leaving_a_cluster_follows_the_policy() {
        let _turn = ONE_AT_A_TIME.lock().await;
        let (space, (old, new)) = tokio::join!(space(), old_and_new());
        let both = [&old, &new].map(|site| site.space_named("default"));
        add_cluster(&space, "old", Some(&old)).await;
        add_cluster(&space, "new", Some(&new)).await;
        let [kept, shared, taken, alone] =
            ["kept", "shared", "taken", "alone"].map(|name| setting(name, "1"));
        for target in &both {
            target
                .kubectl_apply(merged(
                    setting("adopted", "0"),
                    json!({"data": {"theirs": "1"}}),
                ))
                .await
                .ok();
        }
        let first = [
            setting("adopted", "1"),
            kept.clone(),
            shared.clone(),
            taken,
            alone,
            named(NAMESPACE, "tools", json!({})),
            widgets(),
        ];
        publish(&space, CONFIG_MAP, "a", &first).await;
        publish(&space, CONFIG_MAP, "b", &[shared, setting("canary", "1")]).await;
        for name in ["a", "b"] {
            space
                .create(ADDON, &addon(name, json!([entry(name, None)])))
                .await
                .ok();
            space.await_ready(ADDON, name).await;
        }

        space.patch(ADDON, "a", annotated(PAUSED, "")).await.ok();
        space.await_reason(ADDON, "a", "Paused", "Paused").await;
        publish(&space, CONFIG_MAP, "a", &[kept]).await;
        await_full_pass(&both, "canary", "1").await;
        for target in &both {
            assert!(
                exists(target, CONFIG_MAP, "alone").await,
                "a paused add-on pruned"
            );
            target.delete(CONFIG_MAP, "taken").await.ok();
            target
                .create(CONFIG_MAP, &setting("taken", "theirs"))
                .await
                .ok();
        }
        both[0]
            .create(WIDGET, &named(WIDGET, "theirs", json!({})))
            .await
            .ok();
        space
            .patch(ADDON, "a", annotated(PAUSED, Value::Null))
            .await
            .ok();
        both[0].await_gone(CONFIG_MAP, "alone").await;
        both[1].await_gone(CRD, "widgets.example.com").await;
        space.await_ready(ADDON, "a").await;
        assert!(
            exists(&both[0], WIDGET, "theirs").await
                && !exists(&both[1], CONFIG_MAP, "alone").await
        );
        for target in &both {
            assert!(
                exists(target, CONFIG_MAP, "taken").await
                    && exists(target, NAMESPACE, "tools").await
            );
            assert_eq!(
                target.get(CONFIG_MAP, "adopted").await["data"],
                json!({"value": "1", "theirs": "1"})
            );
            let shared = target.get(CONFIG_MAP, "shared").await.to_string();
            assert!(
                shared.contains("addon.cluster.k8s.io/b-")
                    && !shared.contains("addon.cluster.k8s.io/a-"),
                "{shared}"
            );
        }
        let events = async || json!(space.list(EVENT).await).to_string();
        until("an event", events, |events| {
            events.contains("ConfigMap shared (another add-on applies it)")
        })
        .await;

        // Under the policy `Delete`, a Cluster that stops matching loses the add-on's objects. By
        // default it keeps them.
        space
            .patch(ADDON, "b", json!({"spec": {"deletionPolicy": "Delete"}}))
            .await
            .ok();
        space.await_ready(ADDON, "b").await;
        space
            .patch(CLUSTER, "old", json!({"metadata": {"labels": null}}))
            .await
            .ok();
        for name in ["a", "b"] {
            space
                .await_object(ADDON, name, "one cluster", |addon| {
                    row(addon, "old").is_null()
                })
                .await;
        }
        assert!(
            !exists(&both[0], CONFIG_MAP, "shared").await
                && exists(&both[1], CONFIG_MAP, "shared").await
        );

        space
            .patch(CLUSTER, "new", annotated(PAUSED, ""))
            .await
            .ok();
        await_state(&space, "b", "new", "Paused").await;
        for name in ["a", "b"] {
            space.delete(ADDON, name).await.ok();
        }
        space.await_reason(ADDON, "b", "Ready", "Removing").await;
        assert!(exists(&both[1], CONFIG_MAP, "shared").await);
        space
            .patch(CLUSTER, "new", annotated(PAUSED, Value::Null))
            .await
            .ok();
        space.await_gone(ADDON, "b").await;
        for target in &both {
            assert!(
                !exists(target, CONFIG_MAP, "shared").await
                    && exists(target, CONFIG_MAP, "kept").await
            );
            let records = names(
                &target
                    .site
                    .space_named("kube-system")
                    .list(CONFIG_MAP)
                    .await,
            )
            .join(" ");
            assert!(
                records.contains("slipway-addon-a-") && !records.contains("slipway-addon-b-"),
                "{records}"
            );
        }
    }

    #[tokio::test]
    async fn an_upgrade_switches_the_variant() {
        let _turn = ONE_AT_A_TIME.lock().await;
        let (space, old) = tokio::join!(
            space(),
            workload(ControlPlane::builder().kubernetes_version("1.17"))
        );
        add_cluster(&space, "c", Some(&old)).await;
        let budget = |api_version| Kind {
            api_version,
            name: "PodDisruptionBudget",
            is_namespaced: true,
        };
        let beta = budget("policy/v1beta1");
        let stable = budget("policy/v1");
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}});
        let legacy = merged(
            setting("variant", "legacy"),
            json!({"data": {"obsolete": "1"}}),
        );
        let legacy = [
            legacy,
            object(beta, "stays", spec.clone()),
            object(beta, "goes", spec.clone()),
        ];
        publish(&space, CONFIG_MAP, "legacy", &legacy).await;
        publish(
            &space,
            CONFIG_MAP,
            "modern",
            &[setting("variant", "modern"), object(stable, "stays", spec)],
        )
        .await;
        for (name, entries) in [
            (
                "a",
                json!([
                    entry("legacy", Some("<1.21")),
                    entry("modern", Some(">=1.21"))
                ]),
            ),
            ("outgrown", json!([entry("outgrown", Some("<1.21"))])),
            (
                "partly",
                json!([entry("common", None), entry("ranged", Some("<1.21"))]),
            ),
        ] {
            space.create(ADDON, &addon(name, entries)).await.ok();
        }
        publish(&space, CONFIG_MAP, "outgrown", &[setting("network", "1")]).await;
        space.await_ready(ADDON, "a").await;
        space.await_ready(ADDON, "outgrown").await;
        for source in ["common", "ranged"] {
            publish(&space, CONFIG_MAP, source, &[setting(source, "1")]).await;
        }
        space.await_ready(ADDON, "partly").await;
        old.space_named("default")
            .patch(CONFIG_MAP, "variant", json!({"data": {"theirs": "1"}}))
            .await
            .ok();
        let uid = old.space_named("default").get(beta, "stays").await["metadata"]["uid"].take();

        let new = upgraded(&old.control_plane).await;
        connect(&space, "c", &new).await;
        let is_switched = |addon: &Value| {
            row(addon, "c")["entries"] == json!(["ConfigMap/modern"])
                && row(addon, "c")["state"] == "Applied"
        };
        space
            .await_object(ADDON, "a", "the modern variant", is_switched)
            .await;
        let new = new.space_named("default");
        assert_eq!(
            new.get(CONFIG_MAP, "variant").await["data"],
            json!({"value": "modern", "theirs": "1"})
        );
        assert_eq!(new.get(stable, "stays").await["metadata"]["uid"], uid);
        assert!(!exists(&new, stable, "goes").await);
        assert!(
            await_state(&space, "outgrown", "c", "NoEntryFits")
                .await
                .contains("v1.34.")
        );
        assert!(exists(&new, CONFIG_MAP, "network").await);
        let is_common_only = |addon: &Value| {
            row(addon, "c")["entries"] == json!(["ConfigMap/common"])
                && row(addon, "c")["state"] == "Applied"
        };
        space
            .await_object(ADDON, "partly", "the entry that still fits", is_common_only)
            .await;
        assert!(exists(&new, CONFIG_MAP, "ranged").await);
    }
}
