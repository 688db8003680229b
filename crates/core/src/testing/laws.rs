//! Property tests for the laws that every conversion must keep.

use super::{
    generate::Generator,
    pointer::{escape, field_pointers, remove},
};
use crate::{
    Kind,
    kind::Version,
    names,
    schema::{Schema, Shape},
};
use serde_json::{Map, Value, json};

/// The failure of [`check_conversion`]. Its message says which law was broken, and on what object.
#[derive(Debug, thiserror::Error)]
#[error("{law}, on {object}")]
pub struct BrokenLaw {
    law: String,
    object: Value,
}

impl BrokenLaw {
    fn new(law: String, object: &Value) -> Self {
        Self {
            law,
            object: object.clone(),
        }
    }
}

/// Checks the conversion between each older version and the stored one, on `cases` random objects
/// each way. The first object has every field set, so a field that the table forgets always shows.
///
/// - The output fits the other version's schema, and its annotation keys are legal.
/// - A round trip changes nothing, apart from the spelling annotation, nulls and empty objects.
/// - An edit at either version is not undone by the fields that annotations preserve.
/// - A fragment with one field converts to a fragment with one field.
/// - Damaged objects convert too.
pub fn check_conversion(kind: &Kind, seed: u64, cases: usize) -> Result<(), BrokenLaw> {
    let mut generator = Generator::new(seed);
    for old in &kind.older {
        let forward = Direction {
            kind,
            from: old,
            to: &kind.stored,
        };
        forward.check(&mut generator, cases)?;
        forward.reversed().check(&mut generator, cases)?;
    }
    Ok(())
}

/// The object without the nulls and empty objects in the places that its schema describes.
///
/// Those hold no data and conversion may drop them, so compare objects after this.
pub fn without_empty_fields(kind: &Kind, object: &Value) -> Value {
    let mut object = object.clone();
    if let Ok(version) = kind.version(object["apiVersion"].as_str().unwrap_or_default()) {
        remove_empty_fields(&version.schema, &mut object);
    }
    object
}

fn remove_empty_fields(schema: &Schema, value: &mut Value) {
    if let Shape::Struct(schemas) = &schema.shape
        && let Value::Object(fields) = value
    {
        fields.retain(|name, field| {
            let Some(schema) = schemas.get(name) else {
                return true;
            };
            remove_empty_fields(schema, field);
            // In a field that takes any JSON, `{}` is data.
            !field.is_null() && (matches!(schema.shape, Shape::Any) || *field != json!({}))
        });
    }
}

/// The conversion from one of a kind's versions to another.
struct Direction<'a> {
    kind: &'a Kind,
    from: &'a Version,
    to: &'a Version,
}

impl Direction<'_> {
    fn reversed(&self) -> Self {
        Self {
            kind: self.kind,
            from: self.to,
            to: self.from,
        }
    }

    fn check(&self, generator: &mut Generator, cases: usize) -> Result<(), BrokenLaw> {
        for case in 0..cases {
            let fullness = if case == 0 {
                1.0
            } else {
                0.3 + 0.7 * generator.rng.f64()
            };
            let mut object = generator.object(self.kind, &self.from.name, fullness);

            let converted = self.round_trip(&object)?;
            self.reversed().check_edit(converted, generator)?;
            self.check_fragment(&object, generator)?;

            generator.damage(&mut object);
            let converted = self.convert(&object)?;
            self.reversed().convert(&converted)?;
        }
        Ok(())
    }

    fn convert(&self, object: &Value) -> Result<Value, BrokenLaw> {
        self.kind
            .convert(object, &self.to.name)
            .map_err(|error| BrokenLaw::new(format!("conversion failed: {error}"), object))
    }

    /// Checks that the object converts and comes back the same. Returns it at the other version.
    fn round_trip(&self, object: &Value) -> Result<Value, BrokenLaw> {
        let converted = self.convert(object)?;
        self.check_storable(&converted)
            .map_err(|law| BrokenLaw::new(law, object))?;

        let back = self.reversed().convert(&converted)?;
        if self.data(&back) != self.data(object) {
            let law = format!("a round trip through {} gave {back}", self.to.name);
            return Err(BrokenLaw::new(law, object));
        }
        Ok(converted)
    }

    /// Checks that the API server would take a converted object as it is.
    fn check_storable(&self, converted: &Value) -> Result<(), String> {
        let violations = self.to.schema.violations(converted);
        if let Some(path) = violations.unknown_fields.first() {
            return Err(format!("{} has no place for {path}", self.to.name));
        }
        if let Some(fault) = violations.wrong_types.first() {
            return Err(format!("{} has no place for {fault}", self.to.name));
        }
        if let Some(annotations) = converted["metadata"]["annotations"].as_object()
            && let Some(key) = annotations.keys().find(|key| !names::is_key(key))
        {
            return Err(format!("{key} is not a legal annotation key"));
        }
        Ok(())
    }

    /// Changes or removes some fields of an object whose annotations preserve others, and checks
    /// that the result survives a round trip.
    fn check_edit(&self, mut object: Value, generator: &mut Generator) -> Result<(), BrokenLaw> {
        let other = generator.object(self.kind, &self.from.name, 0.9);
        for pointer in leaf_pointers(&object, self.from) {
            match generator.rng.u8(0..6) {
                0 => remove(&mut object, &pointer),
                1 => {
                    if let Some(new) = other.pointer(&pointer)
                        && let Some(field) = object.pointer_mut(&pointer)
                    {
                        *field = new.clone();
                    }
                }
                _ => {}
            }
        }
        self.round_trip(&object)?;
        Ok(())
    }

    /// Cuts the object down to one field, as server-side apply does, and checks that it converts to
    /// one field or one annotation.
    fn check_fragment(&self, object: &Value, generator: &mut Generator) -> Result<(), BrokenLaw> {
        let mut fragment = self.data(object);
        fragment["metadata"] = json!({});
        let mut pointers = leaf_pointers(&fragment, self.from);
        generator.rng.shuffle(&mut pointers);
        let kept = usize::from(pointers.pop().is_some());
        for pointer in &pointers {
            remove(&mut fragment, pointer);
        }

        let converted = self.round_trip(&self.data(&fragment))?;
        let converted = self.data(&converted);
        let annotations = converted["metadata"]["annotations"].as_object();
        let found = leaf_pointers(&converted, self.to).len() + annotations.map_or(0, Map::len);
        if found != kept {
            let law = format!("a fragment of {kept} field became {converted}");
            return Err(BrokenLaw::new(law, &fragment));
        }
        Ok(())
    }

    /// The object without what a round trip may change.
    fn data(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for spelling in self.kind.spellings() {
            let pointer = format!("/metadata/annotations/{}", escape(&spelling.annotation));
            remove(&mut object, &pointer);
        }
        without_empty_fields(self.kind, &object)
    }
}

/// The pointers of the innermost fields that the schema describes, outside the object's metadata.
fn leaf_pointers(object: &Value, version: &Version) -> Vec<String> {
    let mut pointers = field_pointers(object);
    pointers.retain(|pointer| {
        let path = pointer.trim_start_matches('/').replace('/', ".");
        if path == "apiVersion" || path == "kind" || path.starts_with("metadata.") {
            return false;
        }
        let schema = version.schema.at(&path);
        schema.is_some_and(|schema| !matches!(schema.shape, Shape::Struct(_)))
    });
    pointers
}
