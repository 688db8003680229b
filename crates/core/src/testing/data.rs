//! What of an object counts when two are compared.

use crate::{
    Kind,
    location::{Location, Segment},
    schema::{Schema, Shape},
    versions::Version,
};
use serde_json::{Value, json};

/// The object without the nulls and empty objects in the places that its schema describes.
///
/// Those hold no data and conversion may drop them, so compare objects after this.
pub fn without_empty_fields(kind: &Kind, object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(version) = kind.version_of(&object) {
        remove_empty_fields(&version.schema, &mut object);
    }
    object
}

fn remove_empty_fields(schema: &Schema, value: &mut Value) {
    match (&schema.shape, value) {
        (Shape::Struct(schemas), Value::Object(fields)) => fields.retain(|name, field| {
            let Some(schema) = schemas.get(name) else {
                return true;
            };
            remove_empty_fields(schema, field);
            // In a field that takes any JSON, `{}` is data.
            !field.is_null() && (matches!(schema.shape, Shape::Any) || *field != json!({}))
        }),
        (Shape::List(schema), Value::Array(items)) => {
            for item in items {
                remove_empty_fields(schema, item);
            }
        }
        (Shape::Map(schema), Value::Object(entries)) => {
            for entry in entries.values_mut() {
                remove_empty_fields(schema, entry);
            }
        }
        _ => {}
    }
}

/// The object without what a round trip may change: empty fields, the spelling annotations, and
/// the annotations that keep originals, which an edit outdates.
pub(super) fn data(kind: &Kind, object: &Value) -> Value {
    let mut data = object.clone();
    let spellings = kind
        .spellings()
        .map(|spelling| spelling.annotation.as_str());
    for key in spellings.chain(kind.originals(object).map(|(key, _)| key)) {
        Location::annotation(key).set(&mut data, None);
    }
    without_empty_fields(kind, &data)
}

/// The innermost fields that the schema describes, outside the metadata. A list or a map is one.
pub(super) fn leaves(object: &Value, version: &Version) -> Vec<Location> {
    let mut found = Vec::new();
    collect_leaves(object, &version.schema, Location::default(), &mut found);
    found.retain(|leaf| {
        !["apiVersion", "kind", "metadata"]
            .iter()
            .any(|field| leaf.is_in(field))
    });
    found
}

fn collect_leaves(value: &Value, schema: &Schema, location: Location, found: &mut Vec<Location>) {
    let Shape::Struct(fields) = &schema.shape else {
        found.push(location);
        return;
    };
    for (name, schema) in fields {
        if let Some(field) = value.get(name) {
            collect_leaves(
                field,
                schema,
                location.join(Segment::Field(name.clone())),
                found,
            );
        }
    }
}

/// The location of every value but the type's own name, each before those inside it.
pub(super) fn places(object: &Value) -> Vec<Location> {
    let mut found = Vec::new();
    collect_places(object, &Location::default(), &mut found);
    found.retain(|place| !place.is_in("apiVersion") && !place.is_in("kind"));
    found
}

fn collect_places(value: &Value, location: &Location, found: &mut Vec<Location>) {
    for segment in Segment::children(value) {
        if let Some(child) = segment.get(value) {
            let place = location.join(segment);
            found.push(place.clone());
            collect_places(child, &place, found);
        }
    }
}
