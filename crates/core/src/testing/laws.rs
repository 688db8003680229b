//! The laws that every conversion must keep.

use super::generate::{Generator, remove, walk};
use crate::{
    Kind,
    kind::Version,
    names,
    schema::{Schema, Shape},
};
use serde_json::{Value, json};

/// A law of conversion, with the object that breaks it.
#[derive(Debug, thiserror::Error)]
#[error("{law}, on {object}")]
pub struct BrokenLaw {
    law: String,
    object: Value,
}

/// Checks every pair of versions on `cases` objects each way. The first object has every field set, so a field that
/// the table forgets always shows.
///
/// - The output fits the other version's schema, and its annotation keys are legal.
/// - A round trip changes nothing, apart from the spelling annotation, nulls and empty objects.
/// - An edit at either version is not undone by what was carried.
/// - A fragment with one field converts to a fragment with one field.
/// - Damaged objects convert too.
pub fn check_conversion(kind: &Kind, seed: u64, cases: usize) -> Result<(), BrokenLaw> {
    let mut generator = Generator::new(seed);
    for (from, to) in kind
        .older
        .iter()
        .flat_map(|old| [(old, &kind.stored), (&kind.stored, old)])
    {
        let pair = Pair { kind, from, to };
        for case in 0..cases {
            let fullness = if case == 0 {
                1.0
            } else {
                0.3 + 0.7 * generator.rng.f64()
            };
            let mut object = generator.object(kind, &from.name, fullness);
            let converted = pair.round_trip(&object)?;
            pair.edit_survives(converted, &mut generator)?;
            pair.fragment_gains_nothing(&object, &mut generator)?;
            generator.damage(&mut object);
            pair.convert(&pair.convert(&object, to)?, from)?;
        }
    }
    Ok(())
}

/// The object without the nulls and empty objects in the places that its schema describes. They hold no data.
pub fn without_hollows(kind: &Kind, object: &Value) -> Value {
    fn strip(schema: &Schema, value: &mut Value) {
        if let (Shape::Struct(fields), Value::Object(entries)) = (&schema.shape, value) {
            entries.retain(|name, entry| {
                let Some(field) = fields.get(name) else {
                    return true;
                };
                strip(field, entry);
                !entry.is_null() && (matches!(field.shape, Shape::Any) || *entry != json!({}))
            });
        }
    }
    let mut object = object.clone();
    if let Ok(version) = kind.version(object["apiVersion"].as_str().unwrap_or_default()) {
        strip(&version.schema, &mut object);
    }
    object
}

struct Pair<'a> {
    kind: &'a Kind,
    from: &'a Version,
    to: &'a Version,
}

impl Pair<'_> {
    fn convert(&self, object: &Value, to: &Version) -> Result<Value, BrokenLaw> {
        self.kind
            .convert(object, &to.name)
            .map_err(|error| broken(format!("conversion failed: {error}"), object))
    }

    /// Returns the object at the other version.
    fn round_trip(&self, object: &Value) -> Result<Value, BrokenLaw> {
        let converted = self.convert(object, self.to)?;
        let misfits = self.to.schema.sift(&mut converted.clone());
        let unknown = misfits.unknown_fields.iter().map(ToString::to_string);
        if let Some(misfit) = unknown
            .chain(misfits.wrong_types.iter().map(ToString::to_string))
            .next()
        {
            return Err(broken(
                format!("{} has no place for {misfit}", self.to.name),
                object,
            ));
        }
        let mut keys = converted["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys());
        if let Some(key) = keys.find(|key| !names::is_key(key)) {
            return Err(broken(
                format!("{key} is not a legal annotation key"),
                object,
            ));
        }
        let back = self.convert(&converted, self.from)?;
        if self.data(&back) != self.data(object) {
            return Err(broken(
                format!("a round trip through {} gave {back}", self.to.name),
                object,
            ));
        }
        Ok(converted)
    }

    /// Changes or removes fields of an object that carries data, and sends it round again.
    fn edit_survives(
        &self,
        mut carrying: Value,
        generator: &mut Generator,
    ) -> Result<(), BrokenLaw> {
        let donor = generator.object(self.kind, &self.to.name, 0.9);
        for pointer in self.fields(&carrying, self.to) {
            match (
                generator.rng.u8(0..6),
                donor.pointer(&pointer),
                carrying.pointer_mut(&pointer),
            ) {
                (0, _, _) => remove(&mut carrying, &pointer),
                (1, Some(new), Some(field)) => new.clone_into(field),
                _ => {}
            }
        }
        Pair {
            kind: self.kind,
            from: self.to,
            to: self.from,
        }
        .round_trip(&carrying)
        .map(drop)
    }

    fn fragment_gains_nothing(
        &self,
        object: &Value,
        generator: &mut Generator,
    ) -> Result<(), BrokenLaw> {
        let mut fragment = self.data(object);
        fragment["metadata"] = json!({});
        let mut fields = self.fields(&fragment, self.from);
        generator.rng.shuffle(&mut fields);
        let kept = usize::from(fields.pop().is_some());
        fields
            .iter()
            .for_each(|pointer| remove(&mut fragment, pointer));
        let converted = self.data(&self.round_trip(&self.data(&fragment))?);
        let carried = converted["metadata"]["annotations"]
            .as_object()
            .map_or(0, serde_json::Map::len);
        if self.fields(&converted, self.to).len() + carried != kept {
            return Err(broken(
                format!("a fragment of {kept} field became {converted}"),
                &fragment,
            ));
        }
        Ok(())
    }

    /// The pointers of the innermost described fields, outside metadata.
    fn fields(&self, object: &Value, version: &Version) -> Vec<String> {
        let mut pointers = Vec::new();
        walk(object, "", &mut |pointer, _| {
            let path = pointer.trim_start_matches('/').replace('/', ".");
            let is_leaf = version
                .schema
                .at(&path)
                .is_some_and(|schema| !matches!(schema.shape, Shape::Struct(_)));
            if is_leaf
                && !["apiVersion", "kind"].contains(&path.as_str())
                && !path.starts_with("metadata.")
            {
                pointers.push(pointer.to_owned());
            }
        });
        pointers
    }

    fn data(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for spelling in self.kind.spellings() {
            remove(
                &mut object,
                &format!(
                    "/metadata/annotations/{}",
                    spelling.annotation.replace('/', "~1")
                ),
            );
        }
        without_hollows(self.kind, &object)
    }
}

fn broken(law: String, object: &Value) -> BrokenLaw {
    BrokenLaw {
        law,
        object: object.clone(),
    }
}
