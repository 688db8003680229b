//! Finishes a server-side apply where the API server gets it wrong across versions.
//!
//! To find what an apply removes, the API server takes out all that the manager applied before. It
//! then converts the rest to each manager's version in turn, and puts back what is managed there.
//! It looks only at which fields are present, so it can remove too little, or too much.

mod given_up;
mod shared_fields;

use super::request::Request;
use crate::{
    Fault, Kind, conversion::Converter, field_set, managed_fields::entries, versions::Version,
    views::Views,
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
        if now["apiVersion"] == object["apiVersion"] {
            check_nothing_dropped(now, stored, request.object)?;
        }

        // What a whole-object function reads is only a guess, which must not change data.
        if !self.versions.converters().any(Converter::is_whole)
            && self.gives_up_fields(before, now, stored, object)
        {
            self.restore_shared_fields(before, now, stored, object);
            self.remove_given_up(version, before, object);
        }
        Ok(())
    }

    /// Whether the manager's entry went from `before` to `now` by an apply. The request does not
    /// say. An update by the same manager also takes fields from the entry, but it changes them.
    fn gives_up_fields(&self, before: &Value, now: &Value, stored: &Value, object: &Value) -> bool {
        // An apply leaves the entry at the request's version, and only an apply changes that.
        if !now.is_null() && now["apiVersion"] != object["apiVersion"] {
            return false;
        }
        if !now.is_null() && now["apiVersion"] != before["apiVersion"] {
            return true;
        }
        let Some(version) = self
            .version_of(before)
            .filter(|_| now["fieldsV1"] != before["fieldsV1"])
        else {
            return false;
        };
        let earlier = Views::new(self, stored);
        let later = Views::new(self, object);
        let taken = field_set::changes(
            &before["fieldsV1"],
            &now["fieldsV1"],
            earlier.at(version),
            later.at(version),
        );
        taken.iter().all(|change| change.after.is_none())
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
fn check_nothing_dropped(entry: &Value, stored: &Value, object: &Value) -> Result<(), Fault> {
    for change in field_set::changes(&entry["fieldsV1"], &Value::Null, stored, object) {
        if change.after.is_none() && !change.location.is_in("status") {
            let detail = "server-side apply would drop this field, as the API server loses track \
                          of it between versions; \
                          use a patch or an update";
            return Err(Fault::forbidden(change.location.to_path(), detail));
        }
    }
    Ok(())
}
