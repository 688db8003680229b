//! Keeps `metadata.managedFields` true to what conversion does to an object.
//!
//! The API server records who owns what from the request, before admission and before it converts to the stored version.

use super::Document;
use crate::{Kind, admission::OWNERS};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// The field manager that owns the spelling annotations.
const MANAGER: &str = "conversion-webhook";

impl Kind {
    /// The owners of an object that is about to be stored, if they differ from those that were `sent`.
    pub(crate) fn corrected_owners(
        &self,
        sent: &Value,
        object: Document<'_>,
    ) -> Option<Vec<Value>> {
        // An object with no entries is not tracked, and one entry would start that.
        let sent = sent
            .as_array()
            .filter(|entries| !entries.is_empty() && !self.older.is_empty())?;
        let mut stored = object;
        self.convert_document(&mut stored, &self.stored.name).ok()?;

        let mut entries = Vec::from_iter(
            sent.iter()
                .filter(|entry| entry["manager"] != MANAGER)
                .map(Cow::Borrowed),
        );
        for version in self.all_versions() {
            let api_version = self.api_version(version);
            let is_at_version = |entry: &Cow<'_, Value>| entry["apiVersion"] == api_version;
            if entries.iter().any(is_at_version) {
                let view = self.claimable(stored.clone(), &version.name)?;
                entries.retain_mut(|entry| !is_at_version(entry) || release_absent(entry, &view));
            }
        }
        // The API server sorts an apply without a time first. Any other place would make the next write a change.
        entries.splice(..0, self.spelling_owner(&mut stored).map(Cow::Owned));
        entries
            .iter()
            .map(Cow::as_ref)
            .ne(sent)
            .then(|| entries.into_iter().map(Cow::into_owned).collect())
    }

    /// What claims are held against at a version. It is a tree, since they may be many and a document's lookups are linear.
    fn claimable(&self, mut object: Document<'_>, version: &str) -> Option<Value> {
        self.convert_document(&mut object, version).ok()?;
        object.take("status");
        object.take(OWNERS);
        object.into_value().ok()
    }

    /// Server-side apply finds what to prune by converting only the fields that have owners. Without its annotation
    /// a field would come back from that under its other name, and so be pruned.
    fn spelling_owner(&self, stored: &mut Document<'_>) -> Option<Value> {
        let present = self
            .spellings()
            .filter(|spelling| stored.annotation(&spelling.annotation).is_some());
        let claims: Map<_, _> = present
            .map(|spelling| (format!("f:{}", spelling.annotation), json!({})))
            .collect();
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
fn release_absent(entry: &mut Cow<'_, Value>, view: &Value) -> bool {
    // The request says nothing of status: the API server keeps the stored one.
    let is_status = |key: &str| key == "f:status";
    let holds = |(key, below): (&String, &Value)| is_status(key) || claim_holds(key, below, view);
    if entry["fieldsV1"]
        .as_object()
        .is_none_or(|claims| !claims.is_empty() && claims.iter().all(holds))
    {
        return true;
    }
    let Some(claims) = entry.to_mut()["fieldsV1"].as_object_mut() else {
        return true;
    };
    claims.retain(|key, below| is_status(key) || keep_claim(key, below, view));
    !claims.is_empty()
}

/// Whether [`keep_claim`] would keep all of this. It mostly would, and then the entry needs no copy.
fn claim_holds(key: &str, below: &Value, parent: &Value) -> bool {
    let (Some(name), Some(claims)) = (key.strip_prefix("f:"), below.as_object()) else {
        return true;
    };
    let is_lone_dot = claims.len() == 1 && claims.contains_key(".");
    !is_lone_dot
        && parent.get(name).is_some_and(|field| {
            claims
                .iter()
                .all(|(key, below)| claim_holds(key, below, field))
        })
}

/// In a set of fields `f:NAME` leads to a field. An empty object there claims the field, and so does `.` among others.
fn keep_claim(key: &str, below: &mut Value, parent: &Value) -> bool {
    let (Some(name), Some(claims)) = (key.strip_prefix("f:"), below.as_object_mut()) else {
        return true;
    };
    let Some(field) = parent.get(name) else {
        return false;
    };
    let is_claimed = claims.is_empty() || claims.contains_key(".");
    claims.retain(|key, below| keep_claim(key, below, field));
    if claims.len() == 1 {
        claims.remove(".");
    }
    is_claimed || !claims.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_holds_exactly_if_it_is_kept_whole() {
        let object = json!({"a": {"b": 1, "c": {"d": null}}});
        let below = json!([1, {}, {".": {}}, {"f:b": {}}, {".": {}, "f:b": {}}, {".": {}, "f:x": {}}, {"k:{}": {}},
            {"f:b": {}, "f:c": {"f:d": {}}}, {"f:b": {}, "f:c": {"f:x": {}}}, {"f:b": {"f:x": {}}}]);
        let mut holding = 0;
        for key in ["f:a", "f:x", "."] {
            for claim in below.as_array().unwrap() {
                let mut kept = claim.clone();
                let is_whole = keep_claim(key, &mut kept, &object) && kept == *claim;
                assert_eq!(claim_holds(key, claim, &object), is_whole, "{key}: {claim}");
                holding += usize::from(is_whole);
            }
        }
        assert_eq!(holding, 17);
    }
}
