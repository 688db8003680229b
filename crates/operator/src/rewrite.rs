//! The writes by which an install has objects stored again, as both it and admission know them.
//!
//! They are told apart by their field manager, which any client can send. That opens no way around
//! the rules, because those are skipped only if the write changes nothing that they could see.

use serde_json::Value;
use slipway_core::Kind;

const STORE: &str = "operator.slipway/rewrite";
const RETIRE_PREFIX: &str = "operator.slipway/retire-";

/// What an install wants of a write that changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rewrite<'a> {
    /// To store the object as it is.
    Store,
    /// Also to convert the `managedFields` that are at this version. The release that is being
    /// installed lacks the version, so it has to ask the manager of the one before.
    Retire(&'a str),
}

impl<'a> Rewrite<'a> {
    pub(crate) fn from_field_manager(name: &'a str) -> Option<Self> {
        if name == STORE {
            return Some(Self::Store);
        }
        name.strip_prefix(RETIRE_PREFIX).map(Self::Retire)
    }

    pub(crate) fn field_manager(self) -> String {
        match self {
            Self::Store => STORE.to_owned(),
            Self::Retire(version) => format!("{RETIRE_PREFIX}{version}"),
        }
    }

    /// Gives `object` the `managedFields` that it is to be stored with.
    pub(crate) fn set_managed_fields(self, kind: &Kind, object: &mut Value, stored: &Value) {
        // The API server drops them all if one of its own conversions fails during the write.
        if entries(object).is_empty() && !entries(stored).is_empty() {
            object["metadata"]["managedFields"] = entries(stored).into();
        }
        // If they cannot be converted, the install sees that in the result.
        if let Self::Retire(version) = self
            && let Some(converted) = convert_entries(kind, object, version)
        {
            object["metadata"]["managedFields"] = converted.into();
        }
    }
}

/// Whether two objects are the same, apart from their `managedFields`.
pub(crate) fn is_unchanged(object: &Value, stored: &Value) -> bool {
    without_entries(object) == without_entries(stored)
}

/// The object's entries, with those at version `from` converted to the object's own version.
fn convert_entries(kind: &Kind, object: &Value, from: &str) -> Option<Vec<Value>> {
    if !kind.versions().any(|version| version == from) {
        return None;
    }
    let from = format!("{}/{from}", kind.group());
    let to = object["apiVersion"].as_str()?;

    // The entries that are at `to` already go along, so that one manager's two become one.
    let (affected, mut others): (Vec<Value>, Vec<Value>) = entries(object)
        .iter()
        .cloned()
        .partition(|entry| entry["apiVersion"] == from || entry["apiVersion"] == to);
    let mut object = object.clone();
    object["metadata"]["managedFields"] = affected.into();
    others.extend(kind.convert_managed_fields(&object, to).ok()?);
    Some(others)
}

fn entries(object: &Value) -> &[Value] {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.map_or(&[], Vec::as_slice)
}

fn without_entries(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    #[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
    #[kube(group = "a.b", version = "v2", kind = "Job")]
    struct Spec {}

    #[test]
    fn only_a_change_of_managed_fields_counts_as_none() {
        let stored = json!({"metadata": {"name": "a"}, "spec": {"size": 1}});
        for (patch, expected) in [
            (json!({"metadata": {"managedFields": [{}]}}), true),
            (json!({"metadata": {"labels": {"a": "b"}}}), false),
            (json!({"spec": {"size": 2}}), false),
        ] {
            let mut object = stored.clone();
            json_patch::merge(&mut object, &patch);
            assert_eq!(is_unchanged(&object, &stored), expected, "{patch}");
        }
    }

    #[test]
    fn entries_that_the_api_server_dropped_are_put_back() {
        let kind = Kind::stored_as::<Job>().build();
        let entry = json!({"manager": "m", "apiVersion": "a.b/v1", "fieldsV1": {"f:spec": {}}});
        let stored = json!({"metadata": {"managedFields": [entry]}});
        for rewrite in [Rewrite::Store, Rewrite::Retire("v1")] {
            let mut object = json!({"metadata": {}});
            rewrite.set_managed_fields(&kind, &mut object, &stored);
            assert_eq!(object, stored);
        }
    }
}
