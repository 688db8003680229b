//! Finds out whether the CRDs and the old server keep their objects under the same etcd keys.
//!
//! They do if the old server uses the cluster's etcd with the prefix `/registry/GROUP`, as many do
//! by default. A "copy" would then be the original, and deleting a CRD would delete every original.
//! This needs no access to etcd: a CRD that lies over an object shows it, with its UID.

use crate::{
    api::Api,
    crd,
    error::{Error, NotReadyError},
    object::{is_terminating, name, resource_version, uid},
    state::State,
    wait,
};
use serde_json::Value;
use slipway_apply::Resource;
use std::time::Duration;

/// How the CRDs' keys relate to the old server's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Keys {
    /// The CRDs have keys of their own. Only then may one be written or deleted.
    Separate,
    /// The CRDs show the old server's objects.
    Shared,
    /// They may be shared, and the objects cannot be adopted. The text says why.
    Doubtful(String),
}

/// Looks at one object of each kind. The old server must answer the source's version.
pub(crate) async fn compare(api: &Api, state: &State, timeout: Duration) -> Result<Keys, Error> {
    let mut by_kind = Vec::new();
    let mut empty = None;
    for kind in &state.source.kinds {
        let live = api.get(&crd::url(&kind.crd_name())).await?;
        let Some(live) = live.filter(|live| !is_terminating(live)) else {
            continue;
        };
        let keys = if crd::serves(&live, &state.work_version) {
            compare_kind(api, kind, state, timeout).await?
        } else {
            Some(Keys::Doubtful(format!(
                "the CRD {} is not served",
                kind.crd_name()
            )))
        };
        match keys {
            Some(Keys::Doubtful(reason)) => return Ok(Keys::Doubtful(reason)),
            Some(keys) => by_kind.push((kind.kind.as_str(), keys)),
            None => empty = Some(kind),
        }
    }

    if by_kind.is_empty()
        && let Some(kind) = empty
        && uses_same_etcd(api, kind).await?
    {
        let reason = "it uses the cluster's etcd, and has no object to show under which keys";
        return Ok(Keys::Doubtful(reason.to_owned()));
    }
    Ok(of_group(&by_kind))
}

/// A server names each kind's keys as it likes, so kinds can differ.
fn of_group(by_kind: &[(&str, Keys)]) -> Keys {
    let first = |wanted: Keys| by_kind.iter().find(|(_, keys)| *keys == wanted);
    match (first(Keys::Shared), first(Keys::Separate)) {
        (None, _) => Keys::Separate,
        (Some(_), None) => Keys::Shared,
        (Some((shared, _)), Some((separate, _))) => Keys::Doubtful(format!(
            "it keeps {shared} objects under the CRD's keys, and {separate} objects elsewhere"
        )),
    }
}

/// `None` if neither side has an object.
async fn compare_kind(
    api: &Api,
    at_source: &Resource,
    state: &State,
    timeout: Duration,
) -> Result<Option<Keys>, Error> {
    let at_crd = &at_source.at_version(&state.work_version);
    let what = format!("the old server and the CRD to list {}", at_source.plural);
    wait::until(timeout, &what, async || {
        let (original, _) = api.first(at_source).await?;
        let through_crd = match api.first(at_crd).await {
            Ok((object, _)) => object,
            Err(error) if is_undecodable(&error) => {
                return Ok(Some(Keys::Doubtful(format!(
                    "the CRD {} cannot read what is under its keys, which may be protobuf or \
                     another version ({error})",
                    at_crd.crd_name()
                ))));
            }
            Err(error) => return Err(error),
        };

        let (object, home, other) = match (original, through_crd) {
            (Some(object), _) => (object, at_source, at_crd),
            (None, Some(object)) => (object, at_crd, at_source),
            (None, None) => return Ok(None),
        };
        let found = api.get_or_null(&other.object_url(&object)).await?;
        let again = api.get_or_null(&home.object_url(&object)).await?;
        // If it has been deleted meanwhile, its absence proves nothing.
        if uid(&again) != uid(&object) {
            return Err(NotReadyError::SampleDeleted.into());
        }
        Ok(Some(of_sample(&object, &found, &again, state.owns_keys)))
    })
    .await
}

/// Judges by an object that one side showed `before` and `after` the other side was asked for it.
///
/// A copy in etcd has its original's UID, but only the same key has the same revision.
fn of_sample(before: &Value, found: &Value, after: &Value, has_copies_in_etcd: bool) -> Keys {
    let revision = |object: &Value| resource_version(object).parse::<u64>().ok();
    if uid(found) != uid(before) {
        Keys::Separate
    } else if (revision(before)..=revision(after)).contains(&revision(found)) {
        Keys::Shared
    } else if has_copies_in_etcd {
        Keys::Separate
    } else {
        Keys::Doubtful(format!(
            "both show {} with the same UID, but at different resourceVersions",
            name(before)
        ))
    }
}

/// Whether the API server cannot decode what lies under a CRD's keys. It has no code of its own for
/// that, and answers 500 when etcd is in trouble too.
fn is_undecodable(error: &Error) -> bool {
    error.code() == Some(500) && !error.to_string().contains("etcdserver")
}

/// One etcd has one revision counter, which each list reports as its resourceVersion. A source
/// that reports no number could be anywhere.
pub(crate) async fn uses_same_etcd(api: &Api, kind: &Resource) -> Result<bool, Error> {
    let revision = async |kind: &Resource| -> Result<Option<u64>, Error> {
        let (_, resource_version) = api.first(kind).await?;
        Ok(resource_version.parse().ok())
    };
    let crds = Resource::new(
        "apiextensions.k8s.io",
        "v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    );
    let before = revision(&crds).await?;
    let source = revision(kind).await?;
    let after = revision(&crds).await?;
    Ok(source.is_none() || (before..=after).contains(&source))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_same_uid_at_the_same_revision_shows_a_shared_key() {
        let object = |uid: &str, revision: &str| json!({"metadata": {"name": "a", "uid": uid, "resourceVersion": revision}});
        let doubt = "both show a with the same UID, but at different resourceVersions";
        for (found, has_copies_in_etcd, expected) in [
            (Value::Null, false, Keys::Separate),
            (object("2", "10"), false, Keys::Separate),
            (object("1", "9"), true, Keys::Shared),
            (object("1", "10"), false, Keys::Shared),
            (object("1", "12"), true, Keys::Separate),
            (object("1", "12"), false, Keys::Doubtful(doubt.to_owned())),
        ] {
            let keys = of_sample(
                &object("1", "9"),
                &found,
                &object("1", "11"),
                has_copies_in_etcd,
            );
            assert_eq!(keys, expected, "{found}");
        }
    }

    #[test]
    fn a_group_is_adopted_or_copied_only_if_all_its_kinds_agree() {
        let mixed = "it keeps A objects under the CRD's keys, and B objects elsewhere";
        for (a, b, expected) in [
            (Keys::Shared, Keys::Shared, Keys::Shared),
            (Keys::Separate, Keys::Separate, Keys::Separate),
            (
                Keys::Shared,
                Keys::Separate,
                Keys::Doubtful(mixed.to_owned()),
            ),
        ] {
            assert_eq!(of_group(&[("A", a), ("B", b)]), expected);
        }
    }
}
