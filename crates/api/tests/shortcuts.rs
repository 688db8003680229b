//! Admission takes shortcuts for ordinary objects. They must give what the long way gives.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json, value::to_raw_value};
use slipway_api::{Policy, kinds};
use slipway_core::{
    Kind,
    admission::{Request, Verdict, read_content, read_object},
    testing::Generator,
};

/// Its unknown field makes admission copy, normalize and sift the spec.
fn odd(object: &Value) -> Value {
    let mut object = object.clone();
    object["spec"]["unknown"] = json!(1);
    object
}

fn with_owners(object: &Value) -> Value {
    let mut object = object.clone();
    object["metadata"]["managedFields"] = json!([]);
    object
}

/// What the API server makes of the webhook's patch.
fn patched(kind: &Kind, object: &Value, request: Request<'_>) -> Result<Value, Verdict> {
    let (before, after) = kind.mutation(request)?;
    let mut object = object.clone();
    json_patch::patch(&mut object, &json_patch::diff(&before, &after)).unwrap();
    Ok(object)
}

#[test]
fn owners_and_unknown_fields_change_no_verdict_and_reading_leaves_out_only_owners() {
    let mut generator = Generator::new(5);
    let mut refused = 0;
    for kind in kinds::all(&Policy::default()) {
        for (round, version) in kind
            .versions()
            .collect::<Vec<_>>()
            .repeat(60)
            .into_iter()
            .enumerate()
        {
            let [mut new, mut old] =
                [0.1, 0.5].map(|fullness| generator.object(&kind, version, fullness));
            for object in [&mut new, &mut old]
                .into_iter()
                .filter(|it| it["spec"].is_null())
            {
                object["spec"] = json!({});
            }
            for object in [&mut new, &mut old].into_iter().take(round % 3) {
                generator.damage(object);
            }
            if ![&new, &old]
                .iter()
                .all(|it| it["metadata"].is_object() && it["spec"].is_object())
            {
                continue;
            }
            let odd_new = odd(&with_owners(&new));
            let odd_old = odd(&with_owners(&old));
            let short = Request::new(&new, Some(&old));
            let long = Request::new(&odd_new, Some(&odd_old));
            assert_eq!(kind.validate(short), kind.validate(long), "{new}\n{old}");
            assert_eq!(
                kind.mutate(short).map(|it| odd(&with_owners(&it))),
                kind.mutate(long),
                "{new}\n{old}"
            );
            assert_eq!(
                patched(&kind, &new, short),
                kind.mutate(short),
                "{new}\n{old}"
            );
            refused += usize::from(!kind.validate(short).is_allowed());

            let json = to_raw_value(&odd_new).unwrap();
            assert_eq!(
                (read_content(&json).unwrap(), read_object(&json).unwrap()),
                (odd(&new), odd_new)
            );
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

fn claims_on(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(
        fields
            .map(|(name, field)| (format!("f:{name}"), claims_on(field)))
            .collect(),
    )
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(name, it)| (name, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[test]
fn an_admitted_object_without_nulls_is_not_copied_when_it_is_sent_again() {
    let mut generator = Generator::new(6);
    let mut corrected = 0;
    for kind in kinds::all(&Policy::default()) {
        for version in kind.versions().collect::<Vec<_>>().repeat(50) {
            let mut sent = without_nulls(generator.object(&kind, version, 0.3));
            let entry = |version| {
                let full = generator.object(&kind, version, 1.0);
                json!({"manager": version, "apiVersion": full["apiVersion"], "fieldsV1": claims_on(&full)})
            };
            sent["metadata"] = json!({"name": "a", "managedFields": kind.versions().map(entry).collect::<Value>()});
            let Ok(admitted) = kind.mutate(Request::new(&sent, None)) else {
                continue;
            };
            assert_eq!(
                patched(&kind, &sent, Request::new(&sent, None)).as_ref(),
                Ok(&admitted),
                "{sent}"
            );
            corrected += usize::from(
                admitted["metadata"]["managedFields"] != sent["metadata"]["managedFields"],
            );
            assert_eq!(
                kind.mutation(Request::new(&admitted, None)),
                Ok((json!({}), json!({}))),
                "{admitted}"
            );
        }
    }
    assert!(
        corrected > 100,
        "only {corrected} had their owners corrected"
    );
}
