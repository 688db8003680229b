//! The mutating half of admission.

use super::{
    Request, Verdict,
    decode::{Decoded, ensure_spec, without_owners},
    metadata::check_metadata,
};
use crate::{Kind, kind::Version};
use serde_json::{Map, Value};
use std::borrow::Cow;

impl Kind {
    /// The object with its defaults, at the version that it came in. Fields unknown to this build stay as they are.
    ///
    /// Where the API server's own checks would stop the request before it reaches validation, and so report only some
    /// of its faults, this refuses it with all of them.
    pub fn mutate(&self, request: Request<'_>) -> Result<Value, Verdict> {
        let version = self.admissible_version(request.object)?;
        let mut object = without_owners(request.object);
        version.schema.normalize(&mut object);
        ensure_spec(&version.schema, &mut object);
        for spelling in version.spellings() {
            spelling.settle(&mut object, request.stored);
        }

        let Decoded { object: decoded, misfits, is_exact } = self.decode(version, &object);
        let stored = request.stored.map(|stored| self.decode(version, stored));
        let bad_metadata = check_metadata(&decoded);
        let defaults = self.rules.defaults(&decoded, stored.as_ref().map(|old| &*old.object));
        // Kept for as long as it shows `object`, to spare a second conversion.
        let mut converted = match decoded {
            Cow::Owned(converted) if is_exact && defaults.is_none() => Some(converted),
            _ => None,
        };
        if let Some((before, after)) = defaults
            && let (Ok(before), Ok(after)) =
                (self.convert_owned(before, &version.name), self.convert_owned(after, &version.name))
        {
            apply_difference(&mut object, &before, &after);
        }

        if !misfits.wrong_types.is_empty() || !bad_metadata.is_empty() || self.has_negative_replicas(version, &object) {
            // The misfits are those from before defaulting, which may have written over a value of the wrong type.
            let decoded = Decoded { misfits, ..self.decode(version, &object) };
            let mut verdict = self.judge(version, Request { object: &object, ..request }, decoded, stored);
            if !verdict.is_allowed() {
                verdict.refusals.extend(bad_metadata);
                return Err(verdict);
            }
        }
        if request.stored.is_some() && version.converter.is_some() && has_hollows(&object["spec"]) {
            self.drop_unstored(version, &mut object);
            converted = None;
        }
        if let Some(owners) = request.object["metadata"].get("managedFields") {
            object["metadata"]["managedFields"] = owners.clone();
            self.settle_owners(&mut object, converted);
        }
        Ok(object)
    }

    /// The API server compares an update with the stored object as this version shows it. A null or `{}` that storing
    /// drops would differ each time, so that no write by a Go client could leave the generation alone.
    fn drop_unstored(&self, version: &Version, object: &mut Value) {
        let view = self.convert(object, &self.stored.name).and_then(|stored| self.convert_owned(stored, &version.name));
        if let (Ok(view), Some(spec)) = (view, object.get_mut("spec")) {
            drop_hollows_missing_from(&view["spec"], spec);
        }
    }

    fn has_negative_replicas(&self, version: &Version, object: &Value) -> bool {
        let replicas = self.replicas_path(version).map(|path| path.split('.').fold(object, |value, name| &value[name]));
        replicas.and_then(Value::as_i64).is_some_and(|count| count < 0)
    }
}

fn drop_hollows_missing_from(view: &Value, value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.retain(|name, field| {
        drop_hollows_missing_from(&view[name], field);
        view.get(name).is_some() || !is_hollow(field)
    });
}

fn has_hollows(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.values().any(|field| is_hollow(field) || has_hollows(field)))
}

fn is_hollow(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Map::is_empty)
}

/// Makes in `target` the changes that lead from `before` to `after`, and no others.
fn apply_difference(target: &mut Value, before: &Value, after: &Value) {
    match (target, after) {
        (Value::Object(target), Value::Object(after)) => {
            for (name, value) in after.iter().filter(|(name, value)| before[*name] != **value) {
                apply_difference(target.entry(name).or_insert(Value::Null), &before[name], value);
            }
            target.retain(|name, _| before.get(name).is_none() || after.contains_key(name));
        }
        (Value::Array(target), Value::Array(after)) if target.len() == after.len() => {
            for (index, (item, value)) in target.iter_mut().zip(after).enumerate() {
                apply_difference(item, &before[index], value);
            }
        }
        (target, _) => after.clone_into(target),
    }
}
