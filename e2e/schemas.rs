//! What the CRDs give to kubectl and other generic clients.

use crate::harness::*;

const KINDS: [(Kind, &str); 5] = [
    (CLUSTER, "cl"),
    (MACHINE, "ma"),
    (SET, "ms"),
    (DEPLOYMENT, "md"),
    (CLASS, "mc"),
];

fn undescribed(schema: &Value, path: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        found.extend(
            text(&field["description"])
                .is_empty()
                .then(|| format!("{path}.{name}")),
        );
        found.extend(
            [field, &field["items"]]
                .into_iter()
                .flat_map(|inner| undescribed(inner, &format!("{path}.{name}"))),
        );
    }
    found
}

#[tokio::test]
async fn every_schema_is_structural_and_describes_every_field() {
    let space = space().await;
    for (kind, short_name) in KINDS {
        let crd = space
            .get(CRD, &format!("{}.cluster.k8s.io", kind.plural()))
            .await;
        assert_eq!(condition(&crd, "NonStructuralSchema"), &Value::Null);
        assert_eq!(crd["spec"]["names"]["shortNames"], json!([short_name]));
        assert_eq!(crd["status"]["storedVersions"], json!(["v1beta1"]));
        assert_eq!(items(&crd["spec"]["versions"]).len(), 2);
        for version in items(&crd["spec"]["versions"]) {
            assert_eq!(
                undescribed(&version["schema"]["openAPIV3Schema"], kind.name),
                [""; 0]
            );
            assert_eq!(version["subresources"]["status"].is_object(), kind != CLASS);
        }
    }
    let explain = async || {
        space
            .kubectl(&["explain", "machine.spec.deletion.drainTimeoutSeconds"])
            .await
    };
    until("kubectl explain", explain, |ran| {
        ran.stdout.contains("How long to wait for Pods")
    })
    .await;
}

#[tokio::test]
async fn both_versions_have_columns_a_category_and_a_scale_with_a_selector() {
    let space = space().await;
    space
        .create(DEPLOYMENT, &pool(DEPLOYMENT, "a", 1, simulated(json!({}))))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    let set = name(&space.list(SET).await[0]).to_owned();
    space.await_ready(SET, &set).await;
    let machine = name(&space.list(MACHINE).await[0]).to_owned();
    assert_eq!(
        space
            .kubectl(&["get", "cluster-api", "-o", "name"])
            .await
            .ok()
            .lines()
            .count(),
        3
    );

    for version in ["v1alpha1", "v1beta1"] {
        let row = async |plural: &str| {
            let table = space
                .kubectl(&[
                    "get",
                    &format!("{plural}.{version}.cluster.k8s.io"),
                    "--no-headers",
                ])
                .await
                .ok();
            let cells: Vec<&str> = table.split_whitespace().collect();
            cells[1..cells.len() - 1].join(" ")
        };
        assert_eq!(row("machinedeployments").await, "1 1 1 1 1.34.0");
        assert_eq!(row("machinesets").await, "1 1 1 1 1.34.0");
        assert_eq!(
            row("machines").await,
            format!("Running True {} 1.34.0", name(&space.nodes().await[0])),
            "{machine}"
        );
    }
    for (kind, name) in [
        (DEPLOYMENT, "a"),
        (DEPLOYMENT.old(), "a"),
        (SET, &set),
        (SET.old(), &set),
    ] {
        let scale = space.get(kind, &format!("{name}/scale")).await;
        assert!(
            text(&scale["status"]["selector"]).ends_with("pool=a")
                && scale["status"]["replicas"] == 1,
            "{scale}"
        );
    }
}
