//! Infers the conversion between a kind's stored version and each other one.

mod difference;
mod matching;
mod render;
mod scope;
mod table;
#[cfg(test)]
mod tests;

pub(super) use render::file;
pub(super) use table::Table;

use super::api::{ApiKind, ApiVersion};
use scope::Scope;
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{Location, kube::core::Version};
use std::collections::BTreeMap;
use table::{Sides, StatusField};

/// A table for each version but the stored one. Each of the `views` is one object at every version.
///
/// A status write cannot change annotations, so nothing could keep a status field that a version
/// lacks. Such a field is added to that version's schema.
pub(super) fn infer(
    kind: &mut ApiKind,
    views: &[Vec<Value>],
    definitions: &BTreeMap<String, Value>,
) -> Vec<Table> {
    // The first round gives the stored version every field, and the second passes them on.
    for _ in 0..2 {
        for other in 1..kind.versions.len() {
            let indices = order(&kind.versions, other);
            for field in table_between(&kind.versions, indices, views, definitions).status_fields {
                add_status_field(&mut kind.versions, indices, &field);
            }
        }
    }
    (1..kind.versions.len())
        .map(|other| {
            table_between(
                &kind.versions,
                order(&kind.versions, other),
                views,
                definitions,
            )
        })
        .collect()
}

/// The indices of the stored version and the other, by which was released first.
fn order(versions: &[ApiVersion], other: usize) -> Sides<usize> {
    let generation = |index: usize| Version::parse(&versions[index].name).generation();
    if generation(other) < generation(0) {
        Sides { old: other, new: 0 }
    } else {
        Sides { old: 0, new: other }
    }
}

fn table_between(
    versions: &[ApiVersion],
    indices: Sides<usize>,
    views: &[Vec<Value>],
    definitions: &BTreeMap<String, Value>,
) -> Table {
    let pair = indices.map(|index| &versions[*index]);
    let views = views.iter().filter_map(|views| {
        let old = views.get(indices.old).filter(|view| view.is_object())?;
        let new = views.get(indices.new).filter(|view| view.is_object())?;
        Some(Sides { old, new })
    });
    let root = Scope {
        path: Sides::default(),
        schema: pair.map(|version| &version.schema),
        views: views.collect(),
        has_status: versions.iter().any(ApiVersion::has_status_subresource),
        definitions,
    };
    let mut table = Table::new(pair.map(|version| version.module.clone()));
    root.add_steps(&mut table);
    table
}

fn add_status_field(versions: &mut [ApiVersion], indices: Sides<usize>, field: &StatusField) {
    let source = &versions[indices[field.side]].name;
    let mut schema = field.schema.clone();
    let remark =
        format!("The old server lacks this field at this version. It holds that of {source}.");
    schema["description"] = json!(format!("{}\n\n{remark}", text(&schema["description"])).trim());

    let lacking = indices[field.side.other()];
    *schema_at(&mut versions[lacking].schema, &field.new_place) = schema;
}

/// The schema at a pattern. The objects on the way to it are created if they are missing.
fn schema_at<'a>(mut schema: &'a mut Value, pattern: &Location) -> &'a mut Value {
    for segment in &pattern.0 {
        if schema.is_null() {
            *schema = json!({"type": "object"});
        }
        schema = match segment.name() {
            Some(name) => &mut schema["properties"][name],
            None if schema["type"] == "array" => &mut schema["items"],
            None => &mut schema["additionalProperties"],
        };
    }
    schema
}
