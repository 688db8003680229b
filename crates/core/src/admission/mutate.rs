//! The mutating half of admission.

use super::{Request, Verdict, decode::Decoded, metadata::check_metadata};
use crate::{Kind, conversion::Document, kind::Version};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

impl Kind {
    /// The object with its defaults, at the version that it came in. Fields unknown to this build stay as they are.
    ///
    /// Where the API server's own checks would stop the request before it reaches validation, and so report only some
    /// of its faults, this refuses it with all of them.
    pub fn mutate(&self, request: Request<'_>) -> Result<Value, Verdict> {
        self.mutation(request).map(Cow::into_owned)
    }

    /// As [`mutate`](Self::mutate), but an object that fits its schema and needs no change mostly comes back borrowed.
    #[doc(hidden)]
    pub fn mutation<'a>(&self, request: Request<'a>) -> Result<Cow<'a, Value>, Verdict> {
        let version = self.admissible_version(request.object)?;
        let mut object = tidy(version, request);
        let stored = request.stored.map(|stored| self.decode(version, stored));
        let (misfits, bad_metadata, defaults) = {
            let Decoded { object: mut decoded, misfits } = self.decode(version, &object);
            let defaults = self.rules.defaults(&decoded, stored.as_ref().map(|old| &old.object));
            (misfits, check_metadata(&mut decoded), defaults)
        };
        if let Some((before, after)) = defaults
            && let (Ok(before), Ok(after)) =
                (self.convert_owned(before, &version.name), self.convert_owned(after, &version.name))
        {
            apply_difference(object.to_mut(), &before, &after);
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
            self.drop_unstored(version, object.to_mut());
        }
        if let Some(owners) = self.corrected_owners(&object) {
            object.to_mut()["metadata"]["managedFields"] = owners.into();
        }
        Ok(object)
    }

    /// The API server compares an update with the stored object as this version shows it. A null or `{}` that storing
    /// drops would differ each time, so that no write by a Go client could leave the generation alone.
    fn drop_unstored(&self, version: &Version, object: &mut Value) {
        let mut view = Document::from(&*object);
        let is_converted = [&self.stored, version].iter().all(|to| self.convert_document(&mut view, &to.name).is_ok());
        let shown = view.take("spec").and_then(|spec| spec.into_value().ok()).unwrap_or_default();
        if is_converted && let Some(spec) = object.get_mut("spec") {
            drop_hollows_missing_from(&shown, spec);
        }
    }

    fn has_negative_replicas(&self, version: &Version, object: &Value) -> bool {
        let replicas = self.replicas_path(version).map(|path| path.split('.').fold(object, |value, name| &value[name]));
        replicas.and_then(Value::as_i64).is_some_and(|count| count < 0)
    }
}

/// The changes that need no rule of the kind's.
fn tidy<'a>(version: &Version, request: Request<'a>) -> Cow<'a, Value> {
    let mut object = Cow::Borrowed(request.object);
    if !version.schema.fits(&object) {
        version.schema.normalize(object.to_mut());
    }
    // Typed clients cannot decode an object that has no `spec`, and one such object fails their whole list.
    if version.has_spec() && object.get("spec").is_none() {
        object.to_mut()["spec"] = json!({});
    }
    for spelling in version.spellings() {
        spelling.settle(&mut object, request.stored);
    }
    object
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
