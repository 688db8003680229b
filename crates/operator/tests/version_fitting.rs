//! A kind with CEL rules installs on servers with and without them.
#![allow(clippy::unwrap_used)]

use kube::{Api, Client, CustomResource, KubeSchema, api::PostParams};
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
    side: Option<Side>,
}

#[derive(Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
enum Side {
    Left,
}

#[derive(Clone, Debug, Deserialize, Serialize, KubeSchema)]
struct Crate {
    #[x_kube(validation = Rule::new("self < 10")
        .message("too heavy")
        .reason(Reason::FieldValueForbidden))]
    weight: i32,
}

fn operator() -> Operator {
    let shelves = Registration::new(Kind::stored_as::<Shelf>().build());
    Operator::new("shelves").register(shelves)
}

/// Nothing calls this URL, because the tests install no webhooks.
fn installation() -> Installation {
    Installation::at_url("shelves", "https://127.0.0.1:1").unwrap()
}

fn manifests_mention(text: &str, minor: u32) -> bool {
    let kubernetes = format!("1.{minor}").parse().unwrap();
    let manifests = operator().manifests(&installation().for_kubernetes(kubernetes));
    manifests
        .iter()
        .any(|object| object.to_string().contains(text))
}

#[test]
fn a_feature_is_left_out_before_the_release_that_has_it() {
    for (minor, feature) in [
        (19, "deprecated"),
        (22, r#""Left",null"#),
        (25, "x-kubernetes-validations"),
        (28, "FieldValueForbidden"),
        (31, "selectableFields"),
    ] {
        assert!(!manifests_mention(feature, minor - 1), "{feature}");
        assert!(manifests_mention(feature, minor), "{feature}");
    }
}

#[tokio::test]
async fn a_rule_is_enforced_by_a_server_that_has_cel_and_does_not_break_an_older_one() {
    for (version, has_cel) in [("1.17", false), ("1.34", true)] {
        let control_plane = ControlPlane::builder()
            .kubernetes_version(version)
            .start()
            .await
            .unwrap();
        let client = control_plane.client().unwrap();
        install_without_webhooks(&client).await;

        let spec = ShelfSpec {
            side: Some(Side::Left),
            room: "attic".into(),
            boxes: vec![Crate { weight: 11 }],
        };
        let result = Api::default_namespaced(client)
            .create(&PostParams::default(), &Shelf::new("a", spec))
            .await;
        if has_cel {
            let refusal = describe(&result.unwrap_err());
            assert!(refusal.contains("too heavy"), "{refusal}");
        } else {
            result.unwrap();
        }
    }
}

async fn install_without_webhooks(client: &Client) {
    let installation = installation().for_server(client).await.unwrap();
    let mut manifests = operator().manifests(&installation);
    manifests.retain(|object| object["webhooks"].is_null());

    let applier = Applier::connect(client.clone(), Options::new("test"))
        .await
        .unwrap();
    for outcome in applier.apply(&manifests).await {
        outcome.unwrap();
    }
}
