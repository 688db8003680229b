//! Tells the kinds that a server stores from those that it computes for each request.
//!
//! A copy of a computed kind would be a snapshot that never changes, and would show everybody what
//! the admin was shown. So such a kind is neither moved nor backed up.

use crate::{
    api::Api,
    error::{Error, SourceError},
    object::{items, name, namespace, namespace_url, resource_version, uid},
    objects::Objects,
    source::Source,
};
use serde_json::Value;
use slipway_apply::Resource;
use std::collections::BTreeMap;

/// A kind without one of these is a report, a view of another kind, or a question to the server.
const VERBS_OF_STORED_KINDS: [&str; 3] = ["create", "list", "watch"];

/// The kinds in an `APIResourceList` whose verbs show that they are computed, as `PLURAL.GROUP`
/// with the reason.
pub(crate) fn by_verbs(group: &str, list: &Value) -> BTreeMap<String, String> {
    let mut computed = BTreeMap::new();
    for entry in items(&list["resources"]) {
        let Some(plural) = entry["name"].as_str().filter(|name| !name.contains('/')) else {
            continue;
        };
        let mut missing = VERBS_OF_STORED_KINDS.to_vec();
        missing.retain(|wanted| items(&entry["verbs"]).iter().all(|verb| verb != wanted));
        if !missing.is_empty() {
            let reason = format!("it has no verb {}", missing.join(" or "));
            computed.insert(format!("{plural}.{group}"), reason);
        }
    }
    computed
}

/// Reads the source's objects. A kind that they show to be computed moves from `source.kinds` to
/// `source.computed`, and its objects are left out.
///
/// A kind that may not be listed counts as empty, unless `on_forbidden` passes its error on.
pub(crate) async fn read_stored(
    api: &Api,
    source: &mut Source,
    mut on_forbidden: impl FnMut(Error) -> Result<(), Error>,
) -> Result<Objects, Error> {
    let mut objects = Objects::default();
    for kind in source.kinds.clone() {
        // The first object that has an identity, or else the last one.
        let mut sample = None;
        let visit = |object: Value| {
            objects.insert(&object);
            if !sample.as_ref().is_some_and(has_identity) {
                sample = Some(object);
            }
        };
        match api.list(&kind, visit).await {
            Ok(_) => {}
            Err(error) if error.code() == Some(403) => on_forbidden(error)?,
            Err(error) => return Err(error),
        }

        if let Some(sample) = sample
            && let Some(reason) = by_sample(api, &sample).await
        {
            remove_kind(&mut objects, &kind);
            source.leave_out(&kind, reason);
        }
    }

    if source.kinds.is_empty()
        && let Some(api_service) = source.api_services().first()
    {
        let api_service = name(api_service).to_owned();
        return Err(SourceError::NoKinds { api_service }.into());
    }
    Ok(objects)
}

fn has_identity(object: &Value) -> bool {
    !uid(object).is_empty() && !resource_version(object).is_empty()
}

/// Why the kind is computed, if it is.
async fn by_sample(api: &Api, sample: &Value) -> Option<&'static str> {
    if !has_identity(sample) {
        return Some("its objects have no UID or no resourceVersion");
    }
    // Projects and workspaces have every verb, but are the Namespaces that the caller may see.
    if namespace(sample).is_empty()
        && let Ok(Some(namesake)) = api.get(&namespace_url(name(sample))).await
        && uid(&namesake) == uid(sample)
    {
        return Some("its objects are views of Namespaces");
    }
    None
}

fn remove_kind(objects: &mut Objects, kind: &Resource) {
    let keys = objects.packed().keys().filter(|key| key.kind == kind.kind);
    for key in keys.cloned().collect::<Vec<_>>() {
        objects.set(key, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_stored_kind_can_be_created_listed_and_watched() {
        let list = json!({"resources": [
            {"name": "tokens", "verbs": ["create", "get", "list", "watch"]},
            {"name": "tokens/status", "verbs": ["update"]},
            {"name": "mytokens", "verbs": ["delete", "get", "list", "watch"]},
            {"name": "reviews", "verbs": ["create"]},
        ]});
        assert_eq!(
            json!(by_verbs("a.io", &list)),
            json!({
                "mytokens.a.io": "it has no verb create",
                "reviews.a.io": "it has no verb list or watch",
            })
        );
    }
}
