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
use slipway_core::{Location, Segment, kube::core::Version};
use slipway_parity::structure;
use std::collections::BTreeMap;
use table::{Sides, Unmatched};

/// A round gives one version a field of another, so a few are enough to pass any field on to all.
const MAX_ROUNDS: usize = 8;

/// A table for each version but the stored one. Each of the `views` is one object at every version.
///
/// A field that no annotation could keep is added to the schema of the version that lacks it.
pub(super) fn infer(
    kind: &mut ApiKind,
    views: &[Vec<Value>],
    definitions: &BTreeMap<String, Value>,
) -> Vec<Table> {
    let pairs: Vec<Sides<usize>> = (1..kind.versions.len())
        .map(|other| order(&kind.versions, other))
        .collect();
    let tables_of = |versions: &[ApiVersion]| -> Vec<Table> {
        pairs
            .iter()
            .map(|pair| table_between(versions, *pair, views, definitions))
            .collect()
    };

    let mut tables = tables_of(&kind.versions);
    let mut added = vec![Vec::new(); tables.len()];
    for _ in 0..MAX_ROUNDS {
        let mut is_complete = true;
        for ((table, pair), added) in tables.iter().zip(&pairs).zip(&mut added) {
            for field in table
                .unmatched
                .iter()
                .filter(|field| needs_place(field, &tables))
            {
                add_field(&mut kind.versions, *pair, field);
                added.push(field.new_place.clone());
                is_complete = false;
            }
        }
        if is_complete {
            break;
        }
        tables = tables_of(&kind.versions);
    }
    for (table, added) in tables.iter_mut().zip(added) {
        table.added = added;
    }
    tables
}

/// A status write cannot change annotations. And outside lists a field's annotation is named by its
/// path alone, so it cannot serve two versions that have different fields there.
fn needs_place(field: &Unmatched, tables: &[Table]) -> bool {
    let mut all = tables.iter().flat_map(|table| &table.unmatched);
    let is_in_list = field.new_place.0.contains(&Segment::Each);
    let clashes = |other: &Unmatched| {
        other.new_place == field.new_place && structure(&other.schema) != structure(&field.schema)
    };
    field.is_status || (!is_in_list && all.any(clashes))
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

fn add_field(versions: &mut [ApiVersion], indices: Sides<usize>, field: &Unmatched) {
    let source = &versions[indices[field.side]].name;
    let mut schema = field.schema.clone();
    let remark =
        format!("The old server lacks this field at this version. It holds that of {source}.");
    schema["description"] = json!(format!("{}\n\n{remark}", text(&schema["description"])).trim());

    let lacking = indices[field.side.other()];
    let place = schema_at(&mut versions[lacking].schema, &field.new_place);
    // Another version may have given it one in this round.
    if place.is_null() {
        *place = schema;
    }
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
