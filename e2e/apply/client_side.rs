//! Client-side apply, compared with kubectl's on generated histories.

use super::*;
use fastrand::Rng;

const STEPS: usize = 6;

/// Calls `make` on a random, non-empty selection of `keys`, in random order.
fn some<T>(random: &mut Rng, keys: &[&str], mut make: impl FnMut(&mut Rng, &str) -> T) -> Vec<T> {
    let mut keys = keys.to_vec();
    random.shuffle(&mut keys);
    keys.truncate(random.usize(1..=keys.len()));
    keys.into_iter().map(|key| make(random, key)).collect()
}

fn map(random: &mut Rng) -> Value {
    let entries = some(random, &["a", "b", "c"], |random, key| {
        (key.to_owned(), random.u8(0..2).to_string())
    });
    entries.into_iter().collect()
}

/// Drops a random quarter of `fields`, and adds `required`.
fn sparse(random: &mut Rng, mut fields: Value, required: Value) -> Value {
    fields
        .as_object_mut()
        .unwrap()
        .retain(|_, _| random.u8(0..4) > 0);
    merged(fields, required)
}

fn manifest(kind: Kind, name: &str, random: &mut Rng) -> Value {
    let selected = json!({"labels": {"pool": "a"}});
    let selector = json!({"matchLabels": selected["labels"]});
    let body = match kind.name {
        "ConfigMap" => json!({"data": merged(map(random), json!({"markup": "<a & b>"}))}),
        "Service" => {
            let port = |random: &mut Rng, port: &str| {
                json!({
                    "name": format!("p{port}"),
                    "port": port.parse::<u16>().unwrap(),
                    "targetPort": random.u16(1..3),
                })
            };
            let optional = json!({"publishNotReadyAddresses": true});
            let required = json!({
                "clusterIP": "None",
                "selector": map(random),
                "ports": some(random, &["80", "81", "82"], port),
            });
            json!({"spec": sparse(random, optional, required)})
        }
        "Deployment" => {
            let containers = some(random, &["web", "log", "aux"], |random, name| {
                let env = some(
                    random,
                    &["A", "B", "C"],
                    |random, name| json!({"name": name, "value": random.u8(0..2).to_string()}),
                );
                let optional =
                    json!({"env": env, "args": some(random, &["x", "y"], |_, arg| arg.to_owned())});
                sparse(random, optional, json!({"name": name, "image": "image:1"}))
            });
            let source = |random: &mut Rng| {
                if random.bool() {
                    json!({"emptyDir": {}})
                } else {
                    json!({"configMap": {"name": "a"}})
                }
            };
            let volumes = json!({
                "volumes": some(random, &["one", "two"], |random, name| {
                    merged(source(random), json!({"name": name}))
                }),
            });
            let template = json!({
                "metadata": selected,
                "spec": sparse(random, volumes, json!({"containers": containers})),
            });
            let optional = json!({
                "replicas": random.u8(0..3),
                "strategy": {"type": random.choice(["Recreate", "RollingUpdate"])},
            });
            json!({
                "spec": sparse(random, optional, json!({
                    "selector": selector,
                    "template": template,
                })),
            })
        }
        _ => {
            let taints = some(
                random,
                &["a", "b"],
                |_, key| json!({"key": key, "effect": "NoSchedule"}),
            );
            let config = merged(map(random), json!({"kind": "Other"}));
            let node = json!({"labels": map(random), "taints": taints});
            let template = json!({
                "metadata": selected,
                "spec": {"provider": {"config": config}, "node": sparse(random, node, json!({}))},
            });
            let optional = json!({"minReadySeconds": random.u8(1..3)});
            json!({
                "spec": sparse(random, optional, json!({
                    "paused": true,
                    "selector": selector,
                    "template": template,
                })),
            })
        }
    };
    let finalizers = some(random, &["example.com/a", "example.com/b"], |_, name| {
        name.to_owned()
    });
    let optional =
        json!({"labels": map(random), "annotations": map(random), "finalizers": finalizers});
    merged(
        json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": sparse(random, optional, json!({"name": name})),
        }),
        body,
    )
}

/// Adds fields to the object as another client might between two applies.
async fn interfere(space: &Space<'_>, kind: Kind, name: &str) {
    let sidecar = json!([{"name": "sidecar", "image": "image:1"}]);
    let patch = match kind.name {
        "ConfigMap" => json!({"data": {"theirs": "1", "a": "drifted"}}),
        "Service" => json!({"spec": {"ports": [{"name": "theirs", "port": 99}]}}),
        "Deployment" => {
            json!({"spec": {"replicas": 7, "template": {"spec": {"containers": sidecar}}}})
        }
        _ => {
            json!({"spec": {
                "replicas": 7,
                "template": {
                    "spec": {"node": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}},
                },
            }})
        }
    };
    let metadata = json!({
        "labels": {"theirs": "1"},
        "annotations": {"theirs": "1"},
        "finalizers": ["example.com/theirs"],
    });
    let content_type = if kind == DEPLOYMENT {
        MERGE
    } else {
        "application/strategic-merge-patch+json"
    };
    space
        .call(
            "PATCH",
            kind,
            &format!("/{name}"),
            content_type,
            &merged(patch, json!({"metadata": metadata})),
        )
        .await
        .ok();
}

async fn comparable(space: &Space<'_>, kind: Kind, name: &str) -> String {
    let servers = json!({
        "uid": null,
        "resourceVersion": null,
        "creationTimestamp": null,
        "managedFields": null,
        "selfLink": null,
        "generation": null,
    });
    let mut object = merged(
        space.get(kind, name).await,
        json!({"metadata": servers, "status": null}),
    );
    // Finalizers are a set, and kubectl does not always write them in the same order as we do.
    let mut finalizers = items(&object["metadata"]["finalizers"]).to_vec();
    finalizers.sort_by_key(Value::to_string);
    // The controller adds this finalizer and annotation at an unpredictable time, so they are not
    // compared.
    finalizers.retain(|finalizer| finalizer != "cluster.k8s.io/pool");
    object = merged(object, annotated("cluster.k8s.io/identity", Value::Null));
    object["metadata"]["finalizers"] = finalizers.into();
    object.to_string().replace(&space.name, "NAMESPACE")
}

#[tokio::test]
async fn kubectl_and_we_and_both_in_turns_end_up_with_the_same_objects() {
    let spaces = [space().await, space().await, space().await];
    let histories: u64 =
        std::env::var("SLIPWAY_HISTORIES").map_or(3, |count| count.parse().unwrap());
    let kinds = [CONFIG_MAP, SERVICE, APPS_DEPLOYMENT, DEPLOYMENT];
    let mut random = Rng::with_seed(5);
    let names: Vec<_> = (0..histories).map(|number| format!("h{number}")).collect();
    let subjects: Vec<(Kind, &String)> = kinds
        .iter()
        .flat_map(|kind| names.iter().map(|name| (*kind, name)))
        .collect();
    for step in 0..STEPS {
        let objects: Vec<Value> = subjects
            .iter()
            .map(|(kind, name)| manifest(*kind, name, &mut random))
            .collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        for (space, is_kubectl) in spaces.iter().zip([true, false, step % 2 == 0]) {
            if is_kubectl {
                space.kubectl_apply(&list).await
            } else {
                run_slipway(space, &["apply", "--client-side"], &objects).await
            }
            .ok();
        }
        for ((kind, name), object) in subjects.iter().zip(&objects) {
            let expected = comparable(&spaces[0], *kind, name).await;
            let is_disturbed = random.bool() && step + 1 < STEPS;
            for space in &spaces {
                assert_eq!(
                    comparable(space, *kind, name).await,
                    expected,
                    "step {step}, after {object}"
                );
                if is_disturbed {
                    interfere(space, *kind, name).await;
                }
            }
        }
        if step + 1 == STEPS {
            // Apply replaces a custom resource's finalizers as a whole. A manifest that lists any
            // therefore removes the controller's finalizer each time, and is never reported as
            // unchanged.
            let is_settled = |object: &Value| {
                object["kind"] != DEPLOYMENT.name || object["metadata"]["finalizers"].is_null()
            };
            let settled: Vec<_> = objects.into_iter().filter(is_settled).collect();
            let again = run_slipway(&spaces[0], &["apply", "--client-side"], &settled)
                .await
                .ok();
            assert!(
                again.lines().all(|line| line.ends_with(" unchanged")),
                "{again}"
            );
        }
    }
}

#[tokio::test]
async fn another_annotation_can_hold_the_last_manifest() {
    let space = space().await;
    let args = [
        "apply",
        "--client-side",
        "--last-applied-annotation=example.com/last",
    ];
    assert_eq!(
        run_slipway(
            &space,
            &args,
            &[config_map("a", json!({"a": "1", "b": "1"}))]
        )
        .await
        .ok(),
        "configmap/a created\n"
    );
    assert_eq!(
        run_slipway(&space, &args, &[config_map("a", json!({"a": "1"}))])
            .await
            .ok(),
        "configmap/a configured\n"
    );
    let live = space.get(CONFIG_MAP, "a").await;
    assert_eq!(live["data"], json!({"a": "1"}));
    assert_eq!(
        live["metadata"]["annotations"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["example.com/last"]
    );
}

#[tokio::test]
async fn others_ports_stay_when_a_number_repeats() {
    let space = space().await;
    let port = |name: &str, port: u16, protocol: &str| {
        json!({
            "name": name,
            "port": port,
            "protocol": protocol,
        })
    };
    let tcp = json!({"name": "tcp", "port": 53});
    let udp = port("udp", 53, "UDP");
    let metrics = port("metrics", 9153, "TCP");
    for (name, first, theirs, second, expected) in [
        (
            "both-ours",
            json!([tcp, udp]),
            &metrics,
            json!([udp, tcp]),
            &["metrics", "udp", "tcp"][..],
        ),
        (
            "one-removed",
            json!([tcp, udp]),
            &metrics,
            json!([udp]),
            &["metrics", "udp"],
        ),
        (
            "one-added",
            json!([udp]),
            &metrics,
            json!([udp, tcp]),
            &["metrics", "udp", "tcp"],
        ),
        (
            "one-theirs",
            json!([tcp]),
            &udp,
            json!([tcp]),
            &["udp", "tcp"],
        ),
        (
            "ours-removed",
            json!([tcp, metrics]),
            &udp,
            json!([metrics]),
            &["udp", "metrics"],
        ),
        (
            "ours-added",
            json!([metrics]),
            &udp,
            json!([metrics, tcp]),
            &["udp", "metrics", "tcp"],
        ),
    ] {
        let service = |ports| {
            [object(
                SERVICE,
                name,
                json!({"clusterIP": "None", "ports": ports}),
            )]
        };
        run_slipway(&space, &["apply", "--client-side"], &service(first))
            .await
            .ok();
        let insertion = json!([{"op": "add", "path": "/spec/ports/0", "value": theirs}]);
        space
            .call(
                "PATCH",
                SERVICE,
                &format!("/{name}"),
                "application/json-patch+json",
                &insertion,
            )
            .await
            .ok();
        let second = service(second);
        run_slipway(&space, &["apply", "--client-side"], &second)
            .await
            .ok();
        let live = space.get(SERVICE, name).await;
        let ports: Vec<_> = items(&live["spec"]["ports"])
            .iter()
            .map(|port| text(&port["name"]))
            .collect();
        assert_eq!(ports, expected, "{name}");
        assert_eq!(
            run_slipway(&space, &["apply", "--client-side"], &second)
                .await
                .ok(),
            format!("service/{name} unchanged\n")
        );
    }
}

#[tokio::test]
async fn others_items_stay_when_no_key_tells_them_from_ours() {
    let space = space().await;
    let pods = Kind {
        name: "PodTemplate",
        ..SECRET
    };
    let alias = |host: &str| json!({"ip": "10.0.0.1", "hostnames": [host]});
    let template = |hosts: &[&str]| {
        let aliases: Value = hosts.iter().map(|host| alias(host)).collect();
        let spec =
            json!({"containers": [{"name": "a", "image": "image:1"}], "hostAliases": aliases});
        [json!({
            "apiVersion": "v1",
            "kind": pods.name,
            "metadata": {"name": "a"},
            "template": {"spec": spec},
        })]
    };
    run_slipway(&space, &["apply", "--client-side"], &template(&["a", "b"]))
        .await
        .ok();
    space
        .patch(pods, "a", template(&["theirs", "a", "b"])[0].clone())
        .await
        .ok();
    run_slipway(&space, &["apply", "--client-side"], &template(&["c"]))
        .await
        .ok();
    assert_eq!(
        space.get(pods, "a").await["template"]["spec"]["hostAliases"],
        json!([alias("theirs"), alias("c")])
    );
}
