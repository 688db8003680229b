//! A kind with CEL rules installs on servers with and without them.
#![allow(clippy::unwrap_used)]

use kube::{Api, CustomResource, KubeSchema, api::PostParams};
use serde::{Deserialize, Serialize};
use slipway_apply::{Applier, Options};
use slipway_core::Kind;
use slipway_operator::{Installation, Operator, Registration, describe};
use slipway_testenv::ControlPlane;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, KubeSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Shelf",
    namespaced,
    selectable = ".spec.room",
    deprecated
)]
struct ShelfSpec {
    room: String,
    boxes: Vec<Crate>,
}

#[derive(Clone, Debug, Deserialize, Serialize, KubeSchema)]
struct Crate {
    #[x_kube(validation = Rule::new("self < 10").message("too heavy").reason(Reason::FieldValueForbidden))]
    weight: i32,
}

#[tokio::test]
async fn what_a_server_lacks_is_left_out_and_the_rest_is_enforced() {
    let operator =
        Operator::new("shelves").register(Registration::new(Kind::stored_as::<Shelf>().build()));
    let installation = Installation::at_url("shelves", "https://127.0.0.1:1").unwrap();
    for (minor, feature) in [
        (19, "deprecated"),
        (25, "x-kubernetes-validations"),
        (28, "FieldValueForbidden"),
        (31, "selectableFields"),
    ] {
        let has_it = |minor: u32| {
            let fitted = installation
                .clone()
                .for_kubernetes(format!("1.{minor}").parse().unwrap());
            operator
                .manifests(&fitted)
                .iter()
                .any(|object| object.to_string().contains(feature))
        };
        assert_eq!(
            [has_it(minor - 1), has_it(minor)],
            [false, true],
            "{feature}"
        );
    }

    for (version, has_rules) in [("1.17", false), ("1.34", true)] {
        let control_plane = ControlPlane::builder()
            .kubernetes_version(version)
            .start()
            .await
            .unwrap();
        let client = control_plane.client().unwrap();
        let mut manifests =
            operator.manifests(&installation.clone().for_server(&client).await.unwrap());
        manifests.retain(|object| object["webhooks"].is_null());
        let applier = Applier::connect(client.clone(), Options::new("test"))
            .await
            .unwrap();
        applier
            .apply(&manifests)
            .await
            .into_iter()
            .for_each(|outcome| drop(outcome.unwrap()));

        let shelf = Shelf::new(
            "a",
            ShelfSpec {
                room: "attic".into(),
                boxes: vec![Crate { weight: 11 }],
            },
        );
        let refusal = Api::default_namespaced(client)
            .create(&PostParams::default(), &shelf)
            .await
            .err();
        assert_eq!(
            refusal.map(|error| describe(&error).contains("too heavy")),
            has_rules.then_some(true)
        );
    }
}
