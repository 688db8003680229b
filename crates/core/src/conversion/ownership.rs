//! Keeps `metadata.managedFields` true to what conversion does to an object.
//!
//! The API server records who owns what from the request, before admission and before it converts to the stored version.

use super::Document;
use crate::Kind;
use serde_json::{Map, Value, json};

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

        let mut entries = Vec::from_iter(sent.iter().filter(|entry| entry["manager"] != MANAGER).cloned());
        for version in self.all_versions() {
            let api_version = self.api_version(version);
            let is_at_version = |entry: &Value| entry["apiVersion"] == api_version;
            if entries.iter().any(is_at_version) {
                let mut view = stored.clone();
                self.convert_document(&mut view, &version.name).ok()?;
                entries.retain_mut(|entry| !is_at_version(entry) || release_absent(entry, &mut view));
            }
        }
        // The API server sorts an apply without a time first. Any other place would make the next write a change.
        entries.splice(..0, self.spelling_owner(&mut stored));
        (entries != *sent).then_some(entries)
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
fn release_absent(entry: &mut Value, view: &mut Document<'_>) -> bool {
    let Some(claims) = entry.get_mut("fieldsV1").and_then(Value::as_object_mut) else { return true };
    // The request says nothing of status: the API server keeps the stored one.
    claims.retain(|key, below| key == "f:status" || keep_claim(key, below, view));
    !claims.is_empty()
}

/// In a set of fields `f:NAME` leads to a field. An empty object there claims the field, and so does `.` among others.
fn keep_claim(key: &str, below: &mut Value, parent: &mut Document<'_>) -> bool {
    let (Some(name), Some(claims)) = (key.strip_prefix("f:"), below.as_object_mut()) else { return true };
    let Some(field) = parent.fields().and_then(|fields| fields.get(name)) else { return false };
    let is_claimed = claims.is_empty() || claims.contains_key(".");
    claims.retain(|key, below| keep_claim(key, below, field));
    if claims.len() == 1 {
        claims.remove(".");
    }
    is_claimed || !claims.is_empty()
}
