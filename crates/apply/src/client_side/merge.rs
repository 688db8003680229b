//! The three-way merge itself. It gives what kubectl's strategic merge patch would leave on the server.

use super::identity::{Identity, identify};
use crate::{openapi::Schema, owners::claims_on_item};
use serde_json::{Map, Value, json};

/// `live`, without what has left the manifest since `last`, and with all of `desired`.
///
/// A list is replaced whole unless its schema gives it a merge strategy, which only built-in kinds do.
pub(super) fn merge(last: &Value, desired: &Value, live: &Value, schema: Schema<'_>) -> Value {
    match desired {
        Value::Object(fields) if !schema.has_strategy("replace") => merge_fields(
            last,
            fields,
            live,
            schema,
            schema.has_strategy("retainKeys"),
        ),
        Value::Array(items) if schema.has_strategy("merge") => {
            merge_items(as_items(last), items, as_items(live), schema)
        }
        _ => desired.clone(),
    }
}

/// `is_union` marks an object whose fields exclude each other, so that only the desired ones may stay.
fn merge_fields(
    last: &Value,
    desired: &Map<String, Value>,
    live: &Value,
    schema: Schema<'_>,
    is_union: bool,
) -> Value {
    let mut merged = live.as_object().cloned().unwrap_or_default();
    merged.retain(|name, _| {
        desired.contains_key(name)
            || (last.get(name).is_none() && (!is_union || desired.is_empty()))
    });
    for (name, value) in desired {
        match value {
            Value::Null => merged.remove(name),
            value => merged.insert(
                name.clone(),
                merge(&last[name], value, &live[name], schema.field(name)),
            ),
        };
    }
    merged.into()
}

fn merge_items(last: &[Value], desired: &[Value], live: &[Value], schema: Schema<'_>) -> Value {
    let [last_ids, desired_ids, live_ids] = identify([last, desired, live], schema);
    let removals = live_ids
        .iter()
        .filter(|id| last_ids.contains(id) && !desired_ids.contains(id))
        .count();
    // Scalars that merge are a set, so another order alone is no change.
    if schema.merge_key().is_none()
        && removals == 0
        && desired.iter().all(|item| live.contains(item))
    {
        return live.into();
    }
    let is_others = |(at, _): &(usize, &Value)| {
        !desired_ids.contains(&live_ids[*at]) && !last_ids.contains(&live_ids[*at])
    };
    let mut others = live.iter().enumerate().filter(is_others).peekable();
    let mut merged = Vec::new();
    let mut vacancies = 0..if schema.merge_key().is_some() {
        removals
    } else {
        0
    };
    for (item, id) in desired.iter().zip(&desired_ids) {
        // Ours take the manifest's order, and others' items stay ahead of those of ours that they were ahead of. On the
        // server, a new item that fills the place of a removed one counts as having been last.
        let place = live_ids
            .iter()
            .position(|other| other == id)
            .or_else(|| vacancies.next().map(|_| live.len()));
        while let Some((_, other)) =
            others.next_if(|(index, _)| place.is_some_and(|ours| *index < ours))
        {
            merged.push(other.clone());
        }
        merged.push(match item {
            Value::Object(fields) => merge_fields(
                twin(last, &last_ids, id).unwrap_or(&Value::Null),
                fields,
                twin(live, &live_ids, id).unwrap_or(&Value::Null),
                schema.item(),
                schema.has_strategy("retainKeys"),
            ),
            item => item.clone(),
        });
    }
    merged
        .into_iter()
        .chain(others.map(|(_, other)| other.clone()))
        .collect()
}

/// The removals of a [`merge`] alone, but for the fields in the set `claimed`.
pub(super) fn drop_abandoned(
    last: &Value,
    desired: &Value,
    live: &mut Value,
    claimed: &Value,
    schema: Schema<'_>,
) {
    match live {
        Value::Object(fields) => fields.retain(|name, field| {
            let claimed = &claimed[format!("f:{name}")];
            drop_abandoned(
                &last[name],
                &desired[name],
                field,
                claimed,
                schema.field(name),
            );
            last.get(name).is_none() || desired.get(name).is_some() || !claimed.is_null()
        }),
        Value::Array(items) if schema.has_strategy("merge") => {
            let last = as_items(last);
            let desired = as_items(desired);
            let [last_ids, desired_ids, live_ids] = identify([last, desired, items], schema);
            let keep = |(mut item, id): (Value, Identity)| {
                let claimed = claims_on_item(claimed, &item);
                match (twin(last, &last_ids, &id), twin(desired, &desired_ids, &id)) {
                    // A claim on a field inside the item does not keep it.
                    (Some(_), None) if *claimed != json!({}) && claimed["."].is_null() => {
                        return None;
                    }
                    (Some(before), Some(now)) => {
                        drop_abandoned(before, now, &mut item, claimed, schema.item())
                    }
                    _ => {}
                }
                Some(item)
            };
            *items = items.drain(..).zip(live_ids).filter_map(keep).collect();
        }
        _ => {}
    }
}

fn twin<'a>(list: &'a [Value], ids: &[Identity], id: &Identity) -> Option<&'a Value> {
    list.get(ids.iter().position(|other| other == id)?)
}

fn as_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
