//! A deployment's whole life, driven with kubectl as a 2018 user would.

use crate::harness::*;

const WORKERS: &str = "
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata:
  name: workers
spec:
  replicas: 3
  selector:
    matchLabels: {pool: workers}
  template:
    metadata:
      labels: {pool: workers}
    spec:
      providerConfig:
        value: {kind: SimulatedMachine, bootSeconds: 1}
      versions: {kubelet: VERSION}
";

async fn await_running(space: &Space<'_>, count: usize) -> Vec<Value> {
    space.await_ready(DEPLOYMENT, "workers").await;
    let machines = space.list(MACHINE).await;
    let nodes = space.nodes().await;
    assert_eq!((machines.len(), nodes.len()), (count, count));
    assert!(
        machines
            .iter()
            .all(|machine| machine["status"]["phase"] == "Running"),
        "{machines:?}"
    );
    assert!(nodes.iter().all(is_ready), "{nodes:?}");
    machines
}

#[tokio::test]
async fn a_2018_deployment_is_defaulted_converted_scaled_rolled_and_deleted() {
    let space = space().await;
    space
        .kubectl_apply(WORKERS.replace("VERSION", &kubelet(2)))
        .await
        .ok();

    let get = async |resource| -> Value {
        serde_json::from_str(
            &space
                .kubectl(&["get", resource, "workers", "-o", "json"])
                .await
                .ok(),
        )
        .unwrap()
    };
    let old = get("machinedeployments.v1alpha1.cluster.k8s.io").await;
    let new = get("md").await;
    let config = json!({"kind": "SimulatedMachine", "bootSeconds": 1});
    let defaulted = |machine_spec| {
        let defaults = json!({
            "strategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
            },
            "minReadySeconds": 0, "revisionHistoryLimit": 1, "progressDeadlineSeconds": 600,
        });
        merged(
            pool(DEPLOYMENT, "workers", 3, machine_spec)["spec"].take(),
            defaults,
        )
    };
    assert_eq!(
        old["spec"],
        defaulted(
            json!({"providerConfig": {"value": config}, "versions": {"kubelet": kubelet(2)}})
        )
    );
    assert_eq!(
        new["spec"],
        defaulted(json!({"provider": {"config": config}, "version": kubelet(2)}))
    );
    assert_eq!(new["apiVersion"], "cluster.k8s.io/v1beta1");

    await_running(&space, 3).await;
    for machine in space.list(MACHINE.old()).await {
        assert_eq!(
            machine["spec"]["providerConfig"]["value"], config,
            "a Machine keeps its template's spelling"
        );
    }

    space
        .kubectl(&["scale", "md", "workers", "--replicas=5"])
        .await
        .ok();
    let before = names(&await_running(&space, 5).await);

    let history = space.history(MACHINE).await;
    let upgraded = WORKERS
        .replace("VERSION", &kubelet(3))
        .replace("replicas: 3", "replicas: 5");
    space.kubectl_apply(&upgraded).await.ok();
    let states = history
        .states(|machines| {
            machines
                .iter()
                .all(|machine| machine["spec"]["version"] == kubelet(3))
        })
        .await;
    assert_eq!(
        states.iter().map(Vec::len).max(),
        Some(6),
        "replicas + maxSurge"
    );
    assert_eq!(
        states
            .iter()
            .map(|machines| machines.iter().filter(|machine| is_ready(machine)).count())
            .min(),
        Some(5)
    );
    assert!(
        names(&await_running(&space, 5).await)
            .iter()
            .all(|name| !before.contains(name))
    );
    assert!(
        space
            .nodes()
            .await
            .iter()
            .all(|node| node["status"]["nodeInfo"]["kubeletVersion"] == format!("v{}", kubelet(3)))
    );

    let mismatched = WORKERS
        .replace("name: workers", "name: other")
        .replace("matchLabels: {pool: workers}", "matchLabels: {pool: x}");
    let refusal =
        "spec.template.metadata.labels: Invalid value: the labels do not match the selector pool=x";
    space.kubectl_apply(&mismatched).await.fails(1, refusal);

    space.kubectl(&["delete", "md", "workers"]).await.ok();
    let remains = async || {
        [
            space.list(SET).await,
            space.list(MACHINE).await,
            space.nodes().await,
        ]
        .concat()
    };
    until("nothing to be left", remains, Vec::is_empty).await;
}
