//! The mutating half of admission.

use super::{Request, Verdict, decode::Decoded, draft::Draft, metadata::check_metadata};
use crate::{Kind, kind::Version};
use serde_json::{Map, Value, json};

impl Kind {
    /// The object with its defaults, at the version that it came in. Fields unknown to this build stay as they are.
    ///
    /// Where the API server's own checks would stop the request before it reaches validation, and so report only some
    /// of its faults, this refuses it with all of them.
    pub fn mutate(&self, request: Request<'_>) -> Result<Value, Verdict> {
        self.draft(request).map(Draft::into_value)
    }

    /// As [`mutate`](Self::mutate), but gives only the top-level fields that may have changed, before and after.
    #[doc(hidden)]
    pub fn mutation(&self, request: Request<'_>) -> Result<(Value, Value), Verdict> {
        self.draft(request).map(Draft::into_change)
    }

    fn draft<'a>(&self, request: Request<'a>) -> Result<Draft<'a>, Verdict> {
        let version = self.admissible_version(request.object)?;
        let mut draft = tidy(version, request);
        let Decoded {
            object: mut decoded,
            misfits,
        } = self.decode(version, draft.clone());
        let stored = request
            .stored
            .map(|stored| self.decode(version, stored.into()));
        let bad_metadata = check_metadata(&mut decoded);
        if let Some((before, after)) = self.rules.defaults(
            &decoded,
            stored.as_ref().map(|old| &old.object),
            request.from_controller,
        ) && let (Ok(before), Ok(after)) = (
            self.convert_owned(before, &version.name),
            self.convert_owned(after, &version.name),
        ) {
            apply_difference(
                draft.edit(|name, _| before.get(name) != after.get(name)),
                &before,
                &after,
            );
        }

        if !misfits.wrong_types.is_empty()
            || !bad_metadata.is_empty()
            || self.has_negative_replicas(version, &draft)
        {
            let object = &draft.clone().into_value();
            // The misfits are those from before defaulting, which may have written over a value of the wrong type.
            let decoded = Decoded {
                misfits,
                ..self.decode(version, object.into())
            };
            let mut verdict = self.judge(version, Request { object, ..request }, decoded, stored);
            if !verdict.is_allowed() {
                verdict.refusals.extend(bad_metadata);
                return Err(verdict);
            }
        }
        if request.stored.is_some() && version.converter.is_some() && has_hollows(draft.get("spec"))
        {
            self.drop_unstored(version, &mut draft);
        }
        let owners = &request.object["metadata"]["managedFields"];
        if let Some(owners) = self.corrected_owners(owners, draft.clone().into_document()) {
            draft.edit(|name, _| name == "metadata")["metadata"]["managedFields"] = owners.into();
        }
        Ok(draft)
    }

    /// The API server compares an update with the stored object as this version shows it. A null or `{}` that storing
    /// drops would differ each time, so that no write by a Go client could leave the generation alone.
    fn drop_unstored(&self, version: &Version, draft: &mut Draft<'_>) {
        let mut view = draft.clone().into_document();
        view.take("status");
        if [&self.stored, version]
            .iter()
            .all(|to| self.convert_document(&mut view, &to.name).is_ok())
        {
            let shown = view
                .take("spec")
                .and_then(|spec| spec.into_value().ok())
                .unwrap_or_default();
            drop_hollows_missing_from(&shown, &mut draft.edit(|name, _| name == "spec")["spec"]);
        }
    }

    fn has_negative_replicas(&self, version: &Version, draft: &Draft<'_>) -> bool {
        let Some((top, below)) = self
            .replicas_path(version)
            .and_then(|path| path.split_once('.'))
        else {
            return false;
        };
        below
            .split('.')
            .fold(draft.get(top), |value, name| &value[name])
            .as_i64()
            .is_some_and(|count| count < 0)
    }
}

/// The changes that need no rule of the kind's.
fn tidy<'a>(version: &Version, request: Request<'a>) -> Draft<'a> {
    let mut draft = Draft::from(request.object);
    version
        .schema
        .normalize(draft.edit(|name, field| !version.schema.fits_field(name, field)));
    // Typed clients cannot decode an object that has no `spec`, and one such object fails their whole list.
    if version.has_spec() && draft.get("spec").is_null() {
        draft.edit(|name, _| name == "spec")["spec"] = json!({});
    }
    for spelling in version
        .spellings()
        .filter(|spelling| spelling.check(request.object).is_some())
    {
        spelling.settle(draft.edit(|_, _| true), request.stored);
    }
    draft
}

fn drop_hollows_missing_from(view: &Value, value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    fields.retain(|name, field| {
        drop_hollows_missing_from(&view[name], field);
        view.get(name).is_some() || !is_hollow(field)
    });
}

fn has_hollows(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| {
        fields
            .values()
            .any(|field| is_hollow(field) || has_hollows(field))
    })
}

fn is_hollow(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Map::is_empty)
}

/// Makes in `target` the changes that lead from `before` to `after`, and no others.
fn apply_difference(target: &mut Value, before: &Value, after: &Value) {
    match (target, after) {
        (Value::Object(target), Value::Object(after)) => {
            for (name, value) in after
                .iter()
                .filter(|(name, value)| before[*name] != **value)
            {
                apply_difference(
                    target.entry(name).or_insert(Value::Null),
                    &before[name],
                    value,
                );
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
