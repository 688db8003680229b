//! Owner references and finalizers, as a controller reads and writes them.
#![allow(clippy::unwrap_used)]

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use slipway_operator::ObjectExt;

#[test]
fn only_the_controller_reference_within_the_owners_namespace_counts() {
    let cases = [
        // The owner's namespace, the reference's UID, whether it is the controller's, the answer.
        (Some("a"), "1", true, true),
        (Some("a"), "2", true, false),
        (Some("a"), "1", false, false),
        (Some("b"), "1", true, false),
        (None, "1", true, true),
    ];
    for case in cases {
        let (owner_namespace, uid, is_controller, expected) = case;
        let mut owner = ConfigMap::default();
        owner.metadata.namespace = owner_namespace.map(str::to_owned);
        owner.metadata.uid = Some("1".to_owned());

        let reference = json!({"uid": uid, "controller": is_controller});
        let child = json!({"metadata": {"namespace": "a", "ownerReferences": [reference]}});
        let child: ConfigMap = serde_json::from_value(child).unwrap();
        assert_eq!(child.is_controlled_by(&owner), expected, "{case:?}");
    }
}

mod isolated {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::ResourceExt;
    use slipway_operator::{Cache, CancellationToken, Key, ObjectExt, Writer};
    use slipway_testenv::{ControlPlane, wait_until};

    const OURS: &str = "example.com/ours";
    const THEIRS: &str = "example.com/theirs";

    fn config_map(name: &str) -> ConfigMap {
        let mut config_map = ConfigMap::default();
        config_map.metadata.name = Some(name.to_owned());
        config_map.metadata.namespace = Some("default".to_owned());
        config_map
    }

    #[tokio::test]
    async fn children_are_found_and_finalizers_hold_their_object() {
        let plane = ControlPlane::start().await.unwrap();
        let cache = Cache::<ConfigMap>::start(plane.client().unwrap(), CancellationToken::new());
        cache.synced().await;
        let writer = Writer::new("test");

        let owner = writer.create(&cache, &config_map("owner")).await.unwrap();
        let child = ConfigMap {
            metadata: owner.child_metadata("child"),
            ..ConfigMap::default()
        };
        let child = writer.create(&cache, &child).await.unwrap();
        writer.settle().await;
        let children = cache.controlled_by(&owner);
        assert_eq!(children.len(), 1);
        assert_eq!(children[0].uid(), child.uid());
        assert!(cache.controlled_by(&child).is_empty());

        // Neither call writes if there is nothing to change, or this stale copy would be refused.
        let first = writer.add_finalizer(&cache, &owner, OURS).await.unwrap();
        let second = writer.add_finalizer(&cache, &first, THEIRS).await.unwrap();
        writer.add_finalizer(&cache, &first, OURS).await.unwrap();
        writer.remove_finalizer(&cache, &owner, OURS).await.unwrap();
        assert_eq!(second.finalizers(), [OURS, THEIRS]);

        // A change to a stale copy would drop the finalizer that it has not seen.
        let stale = writer.remove_finalizer(&cache, &first, OURS).await;
        assert!(stale.unwrap_err().is_outdated());

        writer.delete(&cache, &second).await.unwrap();
        writer.settle().await;
        let key = Key::of(&owner);
        let held = cache.get(&key).unwrap();
        assert!(held.is_deleting());
        let held = writer.remove_finalizer(&cache, &held, OURS).await.unwrap();
        assert_eq!(held.finalizers(), [THEIRS]);
        writer
            .remove_finalizer(&cache, &held, THEIRS)
            .await
            .unwrap();
        let is_gone = async || cache.get(&key).is_none();
        wait_until("the owner to go", is_gone).await.unwrap();
    }
}
