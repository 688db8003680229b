//! Keeps `metadata.managedFields` true to what conversion does to an object.
//!
//! The API server records who owns what from the request, before admission and before it converts to the stored version.

use super::Document;
use crate::Kind;
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// The field manager that owns the spelling annotations.
const MANAGER: &str = "conversion-webhook";

impl Kind {
    /// The owners of an object that is about to be stored, if they differ from those that it has.
    pub(crate) fn corrected_owners(&self, object: &Value) -> Option<Vec<Value>> {
        // An object with no entries is not tracked, and one entry would start that.
        let sent = object["metadata"]["managedFields"].as_array();
        let sent = sent.filter(|entries| !entries.is_empty() && !self.older.is_empty())?;
        let mut stored = Document::from(object);
        self.convert_document(&mut stored, &self.stored.name).ok()?;

        let mut entries = Vec::from_iter(sent.iter().filter(|entry| entry["manager"] != MANAGER).map(Cow::Borrowed));
        for version in self.all_versions() {
            let api_version = self.api_version(version);
            let is_at_version = |entry: &Cow<'_, Value>| entry["apiVersion"] == api_version;
            if entries.iter().any(is_at_version) {
                let mut view = stored.clone();
                self.convert_document(&mut view, &version.name).ok()?;
                entries.retain_mut(|entry| !is_at_version(entry) || release_absent(entry, &mut view));
            }
        }
        // The API server sorts an apply without a time first. Any other place would make the next write a change.
        entries.splice(..0, self.spelling_owner(&mut stored).map(Cow::Owned));
        entries.iter().map(Cow::as_ref).ne(sent).then(|| entries.into_iter().map(Cow::into_owned).collect())
    }

    /// Server-side apply finds what to prune by converting only the fields that have owners. Without its annotation
    /// a field would come back from that under its other name, and so be pruned.
    fn spelling_owner(&self, stored: &mut Document<'_>) -> Option<Value> {
        let present = self.spellings().filter(|spelling| stored.annotation(&spelling.annotation).is_some());
        let claims: Map<_, _> = present.map(|spelling| (format!("f:{}", spelling.annotation), json!({}))).collect();
        (!claims.is_empty()).then(|| {
            json!({
                "manager": MANAGER,
                "operation": "Apply",
                "apiVersion": self.api_version(&self.stored),
                "fieldsType": "FieldsV1",
                "fieldsV1": {"f:metadata": {"f:annotations": claims}},
            })
        })
    }
}

/// Drops an entry's claims on what will not be stored, such as an empty `{}` or a replaced spelling. They would
/// conflict with whoever next sets a field there. Returns whether any claim is left.
fn release_absent(entry: &mut Cow<'_, Value>, view: &mut Document<'_>) -> bool {
    // The request says nothing of status: the API server keeps the stored one.
    let is_status = |key: &str| key == "f:status";
    let mut claims = entry["fieldsV1"].as_object().into_iter().flatten();
    if claims.all(|(key, below)| is_status(key) || claim_holds(key, below, view)) {
        return true;
    }
    let Some(claims) = entry.to_mut()["fieldsV1"].as_object_mut() else { return true };
    claims.retain(|key, below| is_status(key) || keep_claim(key, below, view));
    !claims.is_empty()
}

/// Whether every field that is claimed here is present, as most are.
fn claim_holds(key: &str, below: &Value, parent: &mut Document<'_>) -> bool {
    let (Some(name), Some(claims)) = (key.strip_prefix("f:"), below.as_object()) else { return true };
    parent.field(name).is_some_and(|field| claims.iter().all(|(key, below)| claim_holds(key, below, field)))
}

/// In a set of fields `f:NAME` leads to a field. An empty object there claims the field, and so does `.` among others.
fn keep_claim(key: &str, below: &mut Value, parent: &mut Document<'_>) -> bool {
    let (Some(name), Some(claims)) = (key.strip_prefix("f:"), below.as_object_mut()) else { return true };
    let Some(field) = parent.field(name) else { return false };
    let is_claimed = claims.is_empty() || claims.contains_key(".");
    claims.retain(|key, below| keep_claim(key, below, field));
    if claims.len() == 1 {
        claims.remove(".");
    }
    is_claimed || !claims.is_empty()
}
