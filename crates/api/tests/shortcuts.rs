//! Admission takes shortcuts for ordinary objects. They must give what the long way gives.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json, value::to_raw_value};
use slipway_api::{Policy, kinds};
use slipway_core::{
    admission::{Request, read_content, read_object},
    testing::Generator,
};

/// With `managedFields`, an object is always copied and sifted.
fn with_owners(object: &Value) -> Value {
    let mut object = object.clone();
    object["metadata"]["managedFields"] = json!([]);
    object
}

#[test]
fn managed_fields_change_no_verdict_and_are_all_that_reading_leaves_out() {
    let (mut generator, mut refused) = (Generator::new(5), 0);
    for kind in kinds::all(&Policy::default()) {
        for (round, version) in kind.versions().collect::<Vec<_>>().repeat(60).into_iter().enumerate() {
            let [mut new, mut old] = [0.1, 0.5].map(|fullness| generator.object(&kind, version, fullness));
            for object in [&mut new, &mut old].into_iter().take(round % 3) {
                generator.damage(object);
            }
            if !(new["metadata"].is_object() && old["metadata"].is_object()) {
                continue;
            }
            let (owned_new, owned_old) = (with_owners(&new), with_owners(&old));
            let (short, long) = (Request::new(&new, Some(&old)), Request::new(&owned_new, Some(&owned_old)));
            assert_eq!(kind.validate(short), kind.validate(long), "{new}\n{old}");
            assert_eq!(kind.mutate(short).map(|it| with_owners(&it)), kind.mutate(long), "{new}\n{old}");
            refused += usize::from(!kind.validate(short).is_allowed());

            let json = to_raw_value(&owned_new).unwrap();
            assert_eq!((read_content(&json).unwrap(), read_object(&json).unwrap()), (new, owned_new));
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

fn claims_on(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(name, field)| (format!("f:{name}"), claims_on(field))).collect())
}

/// An unknown field makes admission convert the object anew to settle its owners.
#[test]
fn an_unknown_field_changes_no_owners() {
    let (mut generator, mut settled) = (Generator::new(6), 0);
    for kind in kinds::all(&Policy::default()).iter().filter(|kind| kind.versions().count() > 1) {
        for round in 0..100 {
            let sent = generator.object(kind, "v1alpha1", [0.1, 0.5][round % 2]);
            let defaulted = kind.mutate(Request::new(&sent, None)).ok().filter(|_| round % 3 > 0);
            let mut object = defaulted.unwrap_or(sent);
            let entry = |version| {
                let full = generator.object(kind, version, 1.0);
                json!({"manager": version, "apiVersion": full["apiVersion"], "fieldsV1": claims_on(&full)})
            };
            object["metadata"]["managedFields"] = kind.versions().map(entry).collect();
            let mut odd = object.clone();
            odd["unknown"] = json!(1);
            let owners = |new| kind.mutate(Request::new(new, Some(&object))).map(|it| it["metadata"].clone());
            assert_eq!(owners(&object), owners(&odd), "{object}");
            settled += usize::from(owners(&object).is_ok_and(|it| it != object["metadata"]));
        }
    }
    assert!(settled > 100, "only {settled} were settled");
}
