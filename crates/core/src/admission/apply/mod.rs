//! Finishes a server-side apply where the API server gets it wrong across versions.
//!
//! To find what an apply removes, the API server takes out all that the manager applied before. It
//! then converts the rest to each manager's version in turn, and puts back what is managed there.
//! It looks only at which fields are present, so it can remove too little, or too much.

mod given_up;
mod shared_items;

use super::request::Request;
use crate::{
    Fault, Kind, conversion::Converter, field_set, managed_fields::entries, versions::Version,
};
use serde_json::Value;

impl Kind {
    /// Whether [`Self::mutate`] needs the stored object's `managedFields`, and the request's
    /// [field manager](Request::by_field_manager). A table that only moves fields outside lists
    /// needs neither.
    pub fn finishes_applies(&self) -> bool {
        self.versions.converters().any(Converter::looks_into_values)
    }

    /// `object` is the request's, at `version`.
    pub(super) fn finish_apply(
        &self,
        version: &Version,
        request: Request<'_>,
        object: &mut Value,
    ) -> Result<(), Fault> {
        let Some((manager, stored)) = request.field_manager.zip(request.stored) else {
            return Ok(());
        };
        let Some(before) = applied_by(manager, stored).filter(|_| self.finishes_applies()) else {
            return Ok(());
        };
        let now = applied_by(manager, request.object).unwrap_or(&Value::Null);
        let is_same_version = now["apiVersion"] == before["apiVersion"];

        // What a whole-object function reads is only a guess, which must not change data.
        if self.versions.converters().any(Converter::is_whole) {
            if is_same_version && now["apiVersion"] == object["apiVersion"] {
                check_nothing_dropped(now, request.object, stored, version)?;
            }
        } else if !is_same_version || now["fieldsV1"] != before["fieldsV1"] {
            self.restore_shared_fields(before, now, stored, object);
            self.remove_given_up(version, before, object);
        }
        Ok(())
    }
}

/// The entry of what this manager applied to the object itself.
fn applied_by<'a>(manager: &str, object: &'a Value) -> Option<&'a Value> {
    entries(object).iter().find(|entry| {
        let subresource = entry["subresource"].as_str().unwrap_or_default();
        entry["manager"] == manager && entry["operation"] == "Apply" && subresource.is_empty()
    })
}

/// Refuses an apply from which the API server has dropped a field that was applied. The applied
/// value is not in the request, so it cannot be put back.
fn check_nothing_dropped(
    entry: &Value,
    object: &Value,
    stored: &Value,
    version: &Version,
) -> Result<(), Fault> {
    for location in field_set::read(&entry["fieldsV1"], stored, &version.schema) {
        let location = location.top();
        let (_, missing) = field_set::find_again(&location, stored, object, &version.schema);
        if !missing.is_empty() && !location.is_in("status") {
            let detail = "server-side apply would drop this field, because the conversion to \
                          another manager's version cannot read a part of an object; \
                          use a patch or an update";
            return Err(Fault::forbidden(location.to_path(), detail));
        }
    }
    Ok(())
}
