//! The mutating half of admission.

use super::{metadata::check_metadata, prepare::Prepared, request::Request, verdict::Verdict};
use crate::{Kind, rules::Defaulted, versions::Version};
use serde_json::{Value, json};

impl Kind {
    /// The object with its defaults, at the version that it came in. Fields that this build does
    /// not know stay as they are. The webhook answers with the difference, as a JSON patch.
    ///
    /// The API server makes its own checks between the mutating and the validating webhook. If
    /// those would stop the request, the client would hear of only some of its faults, so this
    /// refuses the request with all of them.
    pub fn mutate(&self, request: Request<'_>) -> Result<Value, Verdict> {
        let version = self.admissible_version(request.object)?;
        let mut object = normalized(version, request);
        self.finish_apply(version, request, &mut object)?;

        let new = self.prepare(version, &object);
        let old = request.stored.map(|stored| self.prepare(version, stored));
        let old_object = old.as_ref().map(|old| &old.object);
        if let Some(mut defaulted) =
            self.rules
                .run_defaulters(&new.object, old_object, request.from_controller)
        {
            self.spare_unconverted(&new.object, &mut defaulted);
            self.apply_defaults(version, &defaulted, &mut object);
        }

        let metadata_faults = check_metadata(&new.object);
        let server_would_refuse = !new.wrong_types.is_empty()
            || !metadata_faults.is_empty()
            || self.has_negative_replicas(version, &object);
        if server_would_refuse {
            let defaulted = Prepared {
                object: self.prepare(version, &object).object,
                // The faults are from before defaulting, which may have overwritten their values.
                ..new
            };
            let request = Request {
                object: &object,
                ..request
            };
            let mut verdict = self.validate_prepared(version, request, defaulted, old);
            if !verdict.is_allowed() {
                verdict.refusals.extend(metadata_faults);
                return Err(verdict);
            }
        }

        if request.stored.is_some() && !version.is_stored() {
            self.drop_unstored_fields(version, &mut object);
        }
        self.refresh_originals(version, &mut object);
        self.correct_managed_fields(&mut object);
        Ok(object)
    }

    /// Repeats what the defaulters changed on the client's object, at the client's version.
    fn apply_defaults(&self, version: &Version, defaulted: &Defaulted, object: &mut Value) {
        if let Ok(before) = self.convert(&defaulted.before, &version.name)
            && let Ok(after) = self.convert(&defaulted.after, &version.name)
        {
            apply_difference(object, &before, &after);
        }
    }

    /// Removes from the spec each null and `{}` that would not survive being stored.
    ///
    /// The API server compares an update with the stored object as the client's version shows it.
    /// Go clients send such fields with every write, so each of their writes would otherwise count
    /// as a change, and raise the generation.
    fn drop_unstored_fields(&self, version: &Version, object: &mut Value) {
        let mut sent = object.clone();
        if let Some(fields) = sent.as_object_mut() {
            fields.remove("status");
        }
        if let Ok(stored) = self.convert(&sent, &self.versions.stored().name)
            && let Ok(read_back) = self.convert(&stored, &version.name)
            && let Some(spec) = object.get_mut("spec")
        {
            drop_empty_fields_missing_from(&read_back["spec"], spec);
        }
    }

    fn has_negative_replicas(&self, version: &Version, object: &Value) -> bool {
        let Some(path) = self.replicas_path(version) else {
            return false;
        };
        let replicas = path.split('.').fold(object, |value, name| &value[name]);
        replicas.as_i64().is_some_and(|count| count < 0)
    }
}

/// The client's object with the changes that every kind gets, whatever its rules.
fn normalized(version: &Version, request: Request<'_>) -> Value {
    let mut object = request.object.clone();
    version.schema.normalize(&mut object);

    // Typed clients cannot decode an object without `spec`, and one such object fails their list.
    if version.has_spec() && object["spec"].is_null() {
        object["spec"] = json!({});
    }
    for spelling in &version.spellings {
        spelling.remove_duplicate(&mut object, request.stored);
    }
    object
}

/// Removes from `value` the nulls and empty objects that `reference` does not have.
fn drop_empty_fields_missing_from(reference: &Value, value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    fields.retain(|name, field| {
        drop_empty_fields_missing_from(&reference[name], field);
        let holds_data = !field.is_null() && *field != json!({});
        holds_data || reference.get(name).is_some()
    });
}

/// Makes in `target` the changes that lead from `before` to `after`, and no others.
fn apply_difference(target: &mut Value, before: &Value, after: &Value) {
    match (target, after) {
        (Value::Object(target), Value::Object(after)) => {
            for (name, value) in after {
                if before[name] != *value {
                    let field = target.entry(name).or_insert(Value::Null);
                    apply_difference(field, &before[name], value);
                }
            }
            target.retain(|name, _| before.get(name).is_none() || after.contains_key(name));
        }
        (Value::Array(target), Value::Array(after)) if target.len() == after.len() => {
            for (index, item) in target.iter_mut().enumerate() {
                apply_difference(item, &before[index], &after[index]);
            }
        }
        (target, _) => *target = after.clone(),
    }
}
