//! How `migrate plan` detects old controllers that still run.

use super::*;

pub(super) fn workload(name: &str, replicas: i32, account: &str) -> Value {
    let pod =
        json!({"serviceAccountName": account, "containers": [{"name": "c", "image": "plain:1"}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    object(
        WORKLOAD,
        name,
        json!({
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        }),
    )
}

/// Creates each sign of an old controller beside a harmless look-alike, and checks that the plan
/// tells them apart.
pub(super) async fn check_signs_of_old_controllers(site: &Site) {
    let space = site.space().await;
    space
        .kubectl(&[
            "create",
            "role",
            "fleet",
            "--verb=update",
            "--resource=machines.cluster.k8s.io",
        ])
        .await
        .ok();
    let account = format!("--serviceaccount={}:keeper", space.name);
    space
        .kubectl(&["create", "rolebinding", "fleet", "--role=fleet", &account])
        .await
        .ok();
    for (name, replicas, account) in [
        ("running", 1, "keeper"),
        ("stopped", 0, "keeper"),
        ("unrelated", 1, "other"),
    ] {
        space
            .create(WORKLOAD, &workload(name, replicas, account))
            .await
            .ok();
    }
    let now = jiff::Timestamp::now();
    for (name, renewed) in [
        ("machine-controller", now),
        ("cluster-controller", LONG_AGO.parse().unwrap()),
        ("ingress", now),
    ] {
        let record = json!({"holderIdentity": "pod-1", "renewTime": format!("{renewed:.6}")});
        space
            .create(LEASE, &object(LEASE, name, record.clone()))
            .await
            .ok();
        let leader = annotated(
            "control-plane.alpha.kubernetes.io/leader",
            record.to_string(),
        );
        space
            .create(
                CONFIG_MAP,
                &merged(json!({"metadata": {"name": name}}), leader),
            )
            .await
            .ok();
    }

    let namespace = &space.name;
    assert_eq!(
        report(site, &["plan"]).await["oldControllers"],
        json!([
            format!(
                "deployment/{namespace}/running runs as {namespace}/keeper, which has rights on \
                 cluster.k8s.io"
            ),
            format!("Lease {namespace}/machine-controller is being renewed by \"pod-1\""),
            format!("ConfigMap {namespace}/machine-controller is being renewed by \"pod-1\""),
        ])
    );
}
