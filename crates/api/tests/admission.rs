//! Properties of admission that hold for random objects of every kind.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json, value::to_raw_value};
use slipway_api::{Policy, kinds};
use slipway_core::{
    Kind, Opaque,
    admission::{ManagedFields, Request, read_object},
    testing::Generator,
};

/// The object with an unknown field and with `managedFields`, neither of which a rule looks at.
fn with_extras(object: &Value) -> Value {
    let mut object = object.clone();
    object["spec"]["unknown"] = json!(1);
    object["metadata"]["managedFields"] = json!([]);
    object
}

fn object_with_spec(generator: &mut Generator, kind: &Kind, version: &str, fullness: f64) -> Value {
    let mut object = generator.object(kind, version, fullness);
    if object["spec"].is_null() {
        object["spec"] = json!({});
    }
    object
}

fn can_take_extras(object: &Value) -> bool {
    object["metadata"].is_object() && object["spec"].is_object()
}

#[test]
fn managed_fields_and_unknown_fields_change_no_verdict_and_no_default() {
    let mut generator = Generator::new(5);
    let mut refused = 0;
    for kind in kinds::all(&Policy::default()) {
        let versions: Vec<&str> = kind.versions().collect();
        for (round, version) in versions.repeat(60).into_iter().enumerate() {
            let mut new = object_with_spec(&mut generator, &kind, version, 0.1);
            let mut old = object_with_spec(&mut generator, &kind, version, 0.5);
            if round % 3 >= 1 {
                generator.damage(&mut new);
            }
            if round % 3 == 2 {
                generator.damage(&mut old);
            }
            if !can_take_extras(&new) || !can_take_extras(&old) {
                continue;
            }

            let extended_new = with_extras(&new);
            let extended_old = with_extras(&old);
            let plain = Request::new(&new, Some(&old));
            let extended = Request::new(&extended_new, Some(&extended_old));

            let verdict = kind.validate(plain);
            assert_eq!(verdict, kind.validate(extended), "{new}\n{old}");
            refused += usize::from(!verdict.is_allowed());

            let mutated = kind.mutate(plain).map(|object| with_extras(&object));
            assert_eq!(mutated, kind.mutate(extended), "{new}\n{old}");

            let json = to_raw_value(&extended_new).unwrap();
            assert_eq!(
                read_object(&json, ManagedFields::Keep).unwrap(),
                extended_new
            );
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

/// A field set, as in `fieldsV1`, with every field of the value.
fn field_set(value: &Value) -> Value {
    let mut set = json!({});
    if let Some(fields) = value.as_object() {
        for (name, field) in fields {
            set[format!("f:{name}")] = field_set(field);
        }
    }
    set
}

/// One manager for each version, with every field that the version has.
fn managers_of_everything(generator: &mut Generator, kind: &Kind) -> Value {
    let mut entries = Vec::new();
    for version in kind.versions() {
        let full = generator.object(kind, version, 1.0);
        entries.push(json!({
            "manager": version,
            "apiVersion": full["apiVersion"],
            "fieldsV1": field_set(&full),
        }));
    }
    entries.into()
}

#[test]
fn an_admitted_object_without_nulls_is_not_changed_when_it_is_sent_again() {
    let mut generator = Generator::new(6);
    let mut corrected = 0;
    for kind in kinds::all(&Policy::default()) {
        let versions: Vec<&str> = kind.versions().collect();
        for version in versions.repeat(50) {
            let object = generator.object(&kind, version, 0.3);
            let mut sent = Opaque::from(object).without_nulls().to_value();
            let managed_fields = managers_of_everything(&mut generator, &kind);
            sent["metadata"] = json!({"name": "a", "managedFields": managed_fields});

            let Ok(admitted) = kind.mutate(Request::new(&sent, None)) else {
                continue;
            };
            corrected += usize::from(admitted["metadata"]["managedFields"] != managed_fields);

            let again = kind.mutate(Request::new(&admitted, None));
            assert_eq!(again, Ok(admitted));
        }
    }
    assert!(
        corrected > 100,
        "only {corrected} had their managed fields corrected"
    );
}
