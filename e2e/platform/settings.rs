//! One set of install settings, through `manifests`, kustomize and Helm.

use super::*;
use std::collections::BTreeMap;

fn every_setting() -> Value {
    let in_zone = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    json!({
        "image": "example.com/slipway:1",
        "imagePullPolicy": "Always",
        "imagePullSecrets": [{"name": "pull"}],
        "replicas": 3,
        "resources": {"requests": {"cpu": 1}, "limits": {"memory": "2Gi"}},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [in_zone]},
        }},
        "priorityClassName": "system-cluster-critical",
        "env": [{"name": "NO_PROXY", "value": "{{ .Values }}: \"a\"\nb"}],
        "commonLabels": {"team": "a", "app.kubernetes.io/name": "ignored"},
        "commonAnnotations": {"owner": "no"},
        "podLabels": {"team": "b"},
        "podAnnotations": {"sidecar": "false"},
        "logLevel": "debug",
        "logFormat": "json",
        "extraArgs": ["--max-replicas=50"],
        "providers": ["ssh", "simulated"],
        "olderSubresources": {"machines": [], "machinesets": ["status"]},
        "certManager": {"enabled": true},
        "monitoring": {"enabled": true, "labels": {"release": "prometheus"}},
        "networkPolicy": {"enabled": true, "metricsFrom": [{"podSelector": {}}]},
    })
}

/// Indexes manifests by name, leaving out what the tools may differ in: the namespace, and the
/// record of the settings.
fn by_name(yaml: &str) -> BTreeMap<String, Value> {
    let mut objects = BTreeMap::new();
    for object in parse(yaml)
        .into_iter()
        .filter(|object| object["kind"] != "Namespace")
    {
        let mut object = merged(object, annotated("operator.slipway/settings", Value::Null));
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .retain(|_, value| *value != json!({}));
        objects.insert(
            format!("{} {}", text(&object["kind"]), name(&object)),
            object,
        );
    }
    objects
}

#[track_caller]
fn assert_same(found: &str, expected: &str) {
    let difference = json_patch::diff(&json!(by_name(found)), &json!(by_name(expected)));
    assert!(difference.is_empty(), "{difference}");
}

async fn manifests(args: &[&str]) -> Ran {
    run(slipway(
        &[&["manifests", "--kubernetes-version=1.21"], args].concat(),
    ))
    .await
}

async fn kustomize(folder: &Path) -> String {
    let mut kubectl = Site::shared().await.control_plane.kubectl();
    kubectl.arg("kustomize").arg(folder);
    run(kubectl).await.ok()
}

#[tokio::test]
async fn the_chart_renders_what_manifests_prints() {
    let folder = tempfile::tempdir().unwrap();
    let chart = repository().join("config/chart").display().to_string();
    let defaults = parse(&format!(
        "apiVersion: a\nkind: A\n{}",
        fs::read_to_string(format!("{chart}/values.yaml")).unwrap()
    ));
    assert_eq!(
        defaults[0].as_object().unwrap().len() - 2,
        every_setting().as_object().unwrap().len()
    );

    let without_defaults = json!({
        "image": "a",
        "resources": {"limits": null},
        "priorityClassName": "",
        "env": null,
        "podLabels": null,
        "olderSubresources": null,
        "networkPolicy": {"enabled": true, "metricsFrom": []},
    });
    for settings in [json!({"image": "a"}), without_defaults, every_setting()] {
        let values = write(folder.path(), "values.yaml", settings);
        let rendered = run(helm(
            folder.path(),
            &[
                "template",
                "a",
                &chart,
                "--namespace=123",
                "--values",
                &values,
            ],
        ))
        .await;
        assert_same(
            &rendered.ok(),
            &manifests(&["--namespace=123", "--values", &values])
                .await
                .ok(),
        );
    }
    let printed = by_name(
        &manifests(&[
            "--values",
            &write(folder.path(), "values.yaml", every_setting()),
        ])
        .await
        .ok(),
    );
    let deployment = &printed["Deployment slipway-controller-manager"]["spec"];
    let pod = &deployment["template"]["spec"];
    assert_eq!(
        (&deployment["replicas"], &pod["affinity"]),
        (&json!(3), &every_setting()["affinity"])
    );
    assert_eq!(items(&pod["tolerations"]).len(), 5);
    let flags = "manager --cert-dir=/certificate --leader-elect --providers=simulated,ssh \
                 --log-level=debug --log-format=json --max-replicas=50";
    assert_eq!(
        pod["containers"][0]["args"],
        flags.split(' ').collect::<Value>()
    );
    assert!(!printed.contains_key("PriorityClass slipway-controller-manager"));
    run(helm(
        folder.path(),
        &["lint", "--strict", &chart, "--set=image=a"],
    ))
    .await
    .ok();
}

#[tokio::test]
async fn a_mistyped_setting_is_refused_by_helm_and_by_us() {
    let folder = tempfile::tempdir().unwrap();
    let chart = repository().join("config/chart").display().to_string();
    let template = async |args: &[&str]| {
        run(helm(
            folder.path(),
            &[&["template", "a", &chart], args].concat(),
        ))
        .await
    };
    template(&[])
        .await
        .fails(1, "set image to the manager's image");
    manifests(&[])
        .await
        .fails(2, "--image; there is no default");
    for (mistake, named) in [
        (json!({"provider": "ssh"}), "provider"),
        (json!({"providers": ["shh"]}), "providers"),
        (json!({"replicas": "three"}), "replicas"),
        (json!({"logLevel": "verbose"}), "logLevel"),
        (json!({"resources": {"limit": {"cpu": 1}}}), "limit"),
        (json!({"tolerations": [{"efect": "NoSchedule"}]}), "efect"),
        (json!({"monitoring": {"enable": true}}), "enable"),
    ] {
        let values = write(
            folder.path(),
            "values.yaml",
            merged(mistake, json!({"image": "a"})),
        );
        template(&["--values", &values]).await.fails(1, named);
        manifests(&["--values", &values]).await.fails(2, named);
    }
}

#[tokio::test]
async fn a_generated_tree_and_its_chart_have_the_settings_and_the_components_combine() {
    if cluster_minor() < 21 {
        // Before 1.21, kubectl's kustomize cannot read components. The manual documents this limit.
        let overlay = repository()
            .join("config/cert-manager")
            .display()
            .to_string();
        space()
            .await
            .kubectl(&["kustomize", &overlay])
            .await
            .fails(1, "components");
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let flags = [
        "--image=a:1",
        "--providers=ssh",
        "--manager-arg=--max-replicas=5",
        "--set=replicas=3",
    ];
    manifests(&[&flags[..], &["--output-dir", root.to_str().unwrap()]].concat())
        .await
        .ok();
    let expected = manifests(&flags).await.ok();
    assert_same(&kustomize(&root.join("default")).await, &expected);
    let chart = root.join("chart").display().to_string();
    assert_same(
        &run(helm(
            root,
            &["template", "a", &chart, "--namespace=slipway-system"],
        ))
        .await
        .ok(),
        &expected,
    );

    let components = ["cert-manager", "prometheus", "network-policy"]
        .map(|name| format!("../components/{name}"));
    write(
        root,
        "all/kustomization.yaml",
        json!({"resources": ["../default"], "components": components}),
    );
    let switches = [
        "--set=certManager.enabled=true",
        "--set=monitoring.enabled=true",
        "--set=networkPolicy.enabled=true",
    ];
    assert_same(
        &kustomize(&root.join("all")).await,
        &manifests(&[&flags[..], &switches].concat()).await.ok(),
    );
    assert_same(
        &kustomize(&root.join("prometheus")).await,
        &manifests(&[&flags[..], &switches[1..2]].concat())
            .await
            .ok(),
    );
}
