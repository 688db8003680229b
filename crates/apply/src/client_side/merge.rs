//! The three-way merge. Its result is what kubectl's strategic merge patch would leave on the
//! server.

use super::identity::Lists;
use crate::{field_set, json::items, openapi::Schema};
use serde_json::{Map, Value};
use std::collections::VecDeque;

/// `live`, without what has left the manifest since `last`, and with all of `desired`.
///
/// A list is replaced whole unless its schema gives it a merge strategy, which only the schemas of
/// built-in kinds do.
pub(super) fn merge(last: &Value, desired: &Value, live: &Value, schema: Schema<'_>) -> Value {
    match desired {
        Value::Object(fields) if !schema.has_strategy("replace") => {
            let is_union = schema.has_strategy("retainKeys");
            merge_fields(last, fields, live, schema, is_union)
        }
        Value::Array(desired) if schema.has_strategy("merge") => {
            merge_items(items(last), desired, items(live), schema)
        }
        _ => desired.clone(),
    }
}

/// `is_union` marks an object whose fields exclude each other, so that only the desired ones stay.
fn merge_fields(
    last: &Value,
    desired: &Map<String, Value>,
    live: &Value,
    schema: Schema<'_>,
    is_union: bool,
) -> Value {
    let keeps_other_fields = !is_union || desired.is_empty();
    let mut merged = live.as_object().cloned().unwrap_or_default();
    merged.retain(|name, _| {
        desired.contains_key(name) || (keeps_other_fields && last.get(name).is_none())
    });

    for (name, value) in desired {
        if value.is_null() {
            merged.remove(name);
        } else {
            let field = merge(&last[name], value, &live[name], schema.field(name));
            merged.insert(name.clone(), field);
        }
    }
    merged.into()
}

/// Our items take the manifest's order. An item that somebody else added stays ahead of those of
/// ours that it was ahead of.
fn merge_items(last: &[Value], desired: &[Value], live: &[Value], schema: Schema<'_>) -> Value {
    let lists = Lists::identify(last, desired, live, schema);
    let mut removals = 0;
    let mut others = VecDeque::new();
    for (position, (item, id)) in lists.live.iter().enumerate() {
        if lists.desired.contains(id) {
            continue;
        }
        if lists.last.contains(id) {
            removals += 1;
        } else {
            others.push_back((position, item));
        }
    }

    // A list of scalars that merges is a set, so a different order alone is no change.
    let is_set = schema.merge_key().is_none();
    if is_set && removals == 0 && desired.iter().all(|item| live.contains(item)) {
        return live.into();
    }

    let mut vacancies = if is_set { 0 } else { removals };
    let mut merged = Vec::new();
    for (item, id) in lists.desired.iter() {
        let mut live_position = lists.live.position(id);
        // The server orders a new item that replaces a removed one as if it had been last.
        if live_position.is_none() && vacancies > 0 {
            vacancies -= 1;
            live_position = Some(live.len());
        }
        while let Some(ours) = live_position
            && let Some(&(position, other)) = others.front()
            && position < ours
        {
            merged.push(other.clone());
            others.pop_front();
        }

        merged.push(match item {
            Value::Object(fields) => merge_fields(
                lists.last.get(id).unwrap_or(&Value::Null),
                fields,
                lists.live.get(id).unwrap_or(&Value::Null),
                schema.item(),
                schema.has_strategy("retainKeys"),
            ),
            scalar => scalar.clone(),
        });
    }
    merged.extend(others.into_iter().map(|(_, other)| other.clone()));
    merged.into()
}

/// Makes only the removals of a [`merge`], and spares the fields in the field set `spared`.
pub(super) fn remove_dropped(
    last: &Value,
    desired: &Value,
    live: &mut Value,
    spared: &Value,
    schema: Schema<'_>,
) {
    match live {
        Value::Object(fields) => fields.retain(|name, field| {
            let spared = field_set::of_field(spared, name);
            remove_dropped(
                &last[name],
                &desired[name],
                field,
                spared,
                schema.field(name),
            );
            let is_dropped = last.get(name).is_some() && desired.get(name).is_none();
            !is_dropped || !spared.is_null()
        }),
        Value::Array(live) if schema.has_strategy("merge") => {
            let lists = Lists::identify(items(last), items(desired), live, schema);
            *live = without_dropped_items(&lists, spared, schema);
        }
        _ => {}
    }
}

fn without_dropped_items(lists: &Lists<'_>, spared: &Value, schema: Schema<'_>) -> Vec<Value> {
    let mut kept = Vec::new();
    for (item, id) in lists.live.iter() {
        let spared = field_set::of_item(spared, item);
        let mut item = item.clone();
        match (lists.last.get(id), lists.desired.get(id)) {
            // Another manager of a field inside the item is not enough to keep the item.
            (Some(_), None) if !field_set::contains_self(spared) => continue,
            (Some(last), Some(desired)) => {
                remove_dropped(last, desired, &mut item, spared, schema.item());
            }
            _ => {}
        }
        kept.push(item);
    }
    kept
}
