//! Steps that reach into lists and maps.

use crate::fixtures::*;
use fastrand::Rng;
use serde_json::{Value, json};
use slipway_core::{Conversion, Kind};

#[test]
fn steps_run_on_each_item_and_need_no_annotation_if_nothing_is_lost() {
    let old = object(
        "v1",
        json!({
            "disks": [{"id": "a", "class": "ssd", "timeout": "5s"}, {"id": "b"}],
            "delays": ["1s"],
            "limits": {"a.b/c": "2s"},
            "hosts": ["x"],
        }),
    );
    let new = object(
        "v2",
        json!({
            "volumes": [{"name": "a", "storage": {"class": "ssd"}, "seconds": 5}, {"name": "b"}],
            "delays": [1],
            "limits": {"a.b/c": 2},
            "hosts": [{"name": "x"}],
        }),
    );
    assert_eq!(app().convert(&old, "v2").unwrap(), new);
    assert_eq!(app().convert(&new, "v1").unwrap(), old);
}

#[test]
fn the_annotations_have_the_form_that_stored_objects_hold() {
    let old = object(
        "v1",
        json!({
            "disks": [{"id": "a", "timeout": "2m"}, {"id": "b"}],
            "limits": {"x": "soon"},
        }),
    );
    let expected = json!({
        "conversion.example.com/v1.spec.disks.item.timeout": r#"[{"kept":"2m","key":["a"]}]"#,
        "conversion.example.com/v1.spec.limits.item": r#"{"x":"soon"}"#,
        "conversion.example.com/v1.spec.limits.item.gaps": r#"["x"]"#,
    });
    assert_eq!(
        app().convert(&old, "v2").unwrap()["metadata"]["annotations"],
        expected
    );
}

#[test]
fn kept_values_follow_an_items_key() {
    let disks =
        json!([{"id": "a", "timeout": "2m"}, {"id": "b", "timeout": "120s", "legacy": true}]);
    let original = object("v1", json!({"disks": disks}));
    let volume = |name: &str, seconds: i64| json!({"name": name, "seconds": seconds});
    for (volumes, expected) in [
        (
            json!([volume("b", 120), volume("a", 120)]),
            json!([disks[1], disks[0]]),
        ),
        (
            json!([volume("c", 120), volume("b", 120)]),
            json!([{"id": "c", "timeout": "120s"}, disks[1]]),
        ),
        (
            json!([volume("a", 60), {"name": "b"}]),
            json!([{"id": "a", "timeout": "60s"}, {"id": "b", "legacy": true}]),
        ),
    ] {
        let spec = after_edit(&app(), &original, "v2", json!({"volumes": volumes}));
        assert_eq!(spec["disks"], expected);
    }
}

/// The weight is the number in the path, so a weight that lands on another route shows.
fn route(number: u32, has_weight: bool) -> Value {
    let mut route = json!({"path": format!("/{number}"), "method": "GET"});
    if has_weight {
        route["weight"] = json!(number);
    }
    route
}

#[test]
fn without_keys_kept_values_follow_an_items_content() {
    let kind = app();
    let mut rng = Rng::with_seed(4);
    for _ in 0..300 {
        let count = rng.u32(2..8);
        let mut routes: Vec<Value> = (0..count).map(|number| route(number, rng.bool())).collect();
        let original = object("v2", json!({"routes": {"web": routes}}));

        rng.shuffle(&mut routes);
        if rng.bool() {
            routes.truncate(rng.usize(..routes.len()));
        } else {
            routes.insert(rng.usize(..routes.len()), route(100, false));
        }
        for route in &mut routes {
            if rng.u8(..4) == 0 {
                route["method"] = json!("PUT");
            }
        }

        let mut at_v1 = routes.clone();
        for route in &mut at_v1 {
            route.as_object_mut().unwrap().remove("weight");
        }
        let spec = after_edit(&kind, &original, "v1", json!({"routes": {"web": at_v1}}));
        assert_eq!(spec["routes"]["web"], json!(routes), "from {original}");
    }
}

#[test]
fn an_item_that_does_not_convert_is_left_out_and_comes_back_in_its_place() {
    let kind = app();
    let original = object(
        "v1",
        json!({"delays": ["soon", "1m", "late", "5s"], "limits": {"a": "?"}}),
    );
    let converted = kind.convert(&original, "v2").unwrap();
    assert_eq!(converted["spec"], json!({"delays": [60, 5], "limits": {}}));
    assert_eq!(kind.convert(&converted, "v1").unwrap(), original);

    let edited = json!({"delays": [5, 60, 7], "limits": {"a": 1}});
    let expected = json!({"delays": ["soon", "5s", "late", "1m", "7s"], "limits": {"a": "1s"}});
    assert_eq!(after_edit(&kind, &original, "v2", edited), expected);
    assert_eq!(after_edit(&kind, &original, "v2", json!({})), json!({}));
}

#[test]
fn an_item_that_became_an_object_keeps_its_other_fields() {
    let hosts = json!([{"name": "a", "alias": "x"}, {"alias": "nameless"}, {"name": "b"}]);
    let original = object("v2", json!({"hosts": hosts}));
    assert_eq!(
        app().convert(&original, "v1").unwrap()["spec"],
        json!({"hosts": ["a", "b"]})
    );

    let spec = after_edit(&app(), &original, "v1", json!({"hosts": ["b", "a"]}));
    assert_eq!(spec["hosts"], json!([hosts[2], hosts[1], hosts[0]]));
}

#[test]
fn each_item_reads_back_the_spelling_that_it_had() {
    let table = Conversion::new().spelled(
        "spec.routes[*][*].path",
        "spec.routes[*][*].method",
        "spec.routes[*][*].path",
        "unused",
    );
    let kind = Kind::stored_as::<v2::App>()
        .also_serves::<v1::App>(table)
        .build();
    let original = object(
        "v1",
        json!({"routes": {"a": [{"path": "x"}, {"method": "y"}]}}),
    );

    let converted = kind.convert(&original, "v2").unwrap();
    assert_eq!(
        converted["spec"]["routes"]["a"],
        json!([{"path": "x"}, {"path": "y"}])
    );
    assert_eq!(kind.convert(&converted, "v1").unwrap(), original);
}
