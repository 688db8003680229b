//! Makes a CRD for each kind that an OpenAPI document describes.

use super::{
    draft::Draft,
    kind_version::{GroupVersion, KindError},
    routes::Route,
    structural::UNENFORCED_NOTE,
};
use crate::{
    error::{Error, OpenApiError},
    object::{fields, text},
};
use kube::core::Version;
use serde_json::Value;
use slipway_apply::split_api_version;
use slipway_operator::KubernetesVersion;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

const BEHAVIOUR_NOTE: &str = "the server's own defaults, validation and finalizers are code, and \
    are in no OpenAPI document. Add --probe to learn what a CRD can say of them";
const OFFLINE_NOTE: &str = "field selectors, and the columns of the server's own tables, are known \
    only to the running server. Add --live to ask it";

/// The result of [`generate_crds`]: CRDs for a group, and what they leave out.
///
/// Show the notes to whoever will use the CRDs, since those accept more than the old server did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GeneratedCrds {
    /// One for each kind that the server stores.
    pub crds: Vec<Value>,
    /// The same CRDs with every version that the server has, each with its own schema. They describe
    /// the API. To serve them, something must convert between the versions.
    ///
    /// Where the document refers to a definition, the schema has that one's name as its `title`.
    pub with_every_version: Vec<Value>,
    /// The definitions that those titles name, as the document has them.
    pub definitions: BTreeMap<String, Value>,
    /// One line for each kind, field, column or subresource that even those CRDs leave out.
    pub notes_with_every_version: Vec<String>,
    /// One line for each thing that the old server does and the CRDs do not.
    pub notes: Vec<String>,
}

impl GeneratedCrds {
    /// Removes the notes which say that the CRDs have no defaults or validation, for a caller that
    /// adds those.
    pub fn remove_notes_on_rules(&mut self) {
        for notes in [&mut self.notes, &mut self.notes_with_every_version] {
            notes.retain(|note| note != BEHAVIOUR_NOTE && !note.contains(UNENFORCED_NOTE));
        }
    }
}

/// Makes a structural CRD for each kind of `group` in an OpenAPI document of version 2 or 3.
///
/// `discovery` is a group version's `APIResourceList`, or null. It adds short names and categories,
/// and picks the version to store. Without it, the version with the highest priority is stored.
/// Each other version is served if its schema agrees with that one's.
///
/// [`Migration::generate_crds`](crate::Migration::generate_crds) keeps more, such as field
/// selectors, since it can ask the running server.
///
/// ```no_run
/// use serde_json::Value;
/// use slipway_migrate::{Destination, generate_crds};
///
/// let document: Value = serde_json::from_slice(&std::fs::read("swagger.json")?)?;
/// let generated = generate_crds(&document, "example.com", &Value::Null)?;
/// for note in &generated.notes {
///     eprintln!("not expressed: {note}");
/// }
/// let destination = Destination::crds(generated.crds)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn generate_crds(
    document: &Value,
    group: &str,
    discovery: &Value,
) -> Result<GeneratedCrds, Error> {
    let (_, discovered) = split_api_version(text(&discovery["groupVersion"]));
    let routes = Route::all_of(document, group);
    let names: BTreeSet<&str> = routes.iter().map(|route| route.version).collect();
    let mut names = Vec::from_iter(names);
    names
        .sort_by_cached_key(|name| Reverse((*name == discovered, Version::parse(name).priority())));

    let mut versions = Vec::new();
    for name in names {
        let is_discovered = versions.is_empty();
        let discovery = if is_discovered {
            discovery
        } else {
            &Value::Null
        };
        versions.extend(GroupVersion::new(document, group, name, discovery));
    }
    if versions.is_empty() {
        let group = group.to_owned();
        return Err(OpenApiError::NoPaths { group }.into());
    }

    let mut notes = BTreeSet::new();
    let drafts = draft_all(&versions, &mut notes);
    let mut generated = finish_all(group, drafts, KubernetesVersion::default(), notes)?;
    generated.notes.push(OFFLINE_NOTE.to_owned());
    Ok(generated)
}

/// The API groups that an OpenAPI document has paths for.
pub fn groups_in(document: &Value) -> BTreeSet<&str> {
    let paths = fields(&document["paths"]);
    let groups: BTreeSet<&str> = paths
        .filter_map(|(path, _)| path.strip_prefix("/apis/")?.split('/').next())
        .collect();
    groups
        .into_iter()
        .filter(|group| !Route::all_of(document, group).is_empty())
        .collect()
}

/// A draft for each kind. It stores the first of the `versions` that has the kind.
pub(super) fn draft_all(versions: &[GroupVersion], notes: &mut BTreeSet<String>) -> Vec<Draft> {
    let plurals: BTreeSet<&str> = versions.iter().flat_map(GroupVersion::plurals).collect();
    let mut drafts = Vec::new();
    for plural in plurals {
        let mut draft: Option<Draft> = None;
        let mut failures = Vec::new();
        for version in versions {
            if !version.plurals().contains(plural) {
                continue;
            }
            match (version.kind(plural), &mut draft) {
                (Ok(kind), Some(draft)) => draft.add_version(kind),
                (Ok(kind), None) => draft = Some(Draft::new(kind)),
                // Another version may have no discovery to tell, but it is the same storage.
                (Err(error @ KindError::Computed(_)), None) => {
                    failures.push((version.version, error));
                    break;
                }
                (Err(error), _) => failures.push((version.version, error)),
            }
        }

        for (version, error) in failures {
            notes.insert(match draft {
                Some(_) => format!("{plural} is left out at {version}: {error}"),
                None => format!("{plural} is left out: {error}"),
            });
        }
        drafts.extend(draft);
    }
    drafts
}

/// Writes the CRDs for that release of Kubernetes.
pub(super) fn finish_all(
    group: &str,
    drafts: Vec<Draft>,
    release: KubernetesVersion,
    mut notes: BTreeSet<String>,
) -> Result<GeneratedCrds, Error> {
    let mut crds = Vec::new();
    let mut with_every_version = Vec::new();
    let mut definitions = BTreeMap::new();
    let mut notes_with_every_version = notes.clone();
    for mut draft in drafts {
        let (crd, own_notes) = draft.with_every_version(release);
        with_every_version.push(crd);
        notes_with_every_version.extend(own_notes);
        definitions.extend(draft.definitions());

        let (crd, own_notes) = draft.finish(release);
        crds.push(crd);
        notes.extend(own_notes);
    }

    let mut notes = Vec::from_iter(notes);
    if crds.is_empty() {
        let group = group.to_owned();
        return Err(OpenApiError::NoUsableKind { group, notes }.into());
    }
    notes.push(BEHAVIOUR_NOTE.to_owned());
    Ok(GeneratedCrds {
        crds,
        with_every_version,
        definitions,
        notes_with_every_version: Vec::from_iter(notes_with_every_version),
        notes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        crd,
        object::{items, name},
    };
    use serde_json::json;

    /// Each CRD as its name and versions, the stored one first, and then the notes.
    fn summary(discovery: &Value) -> Vec<String> {
        let mut document = json!({});
        for (version, kind, field) in [
            ("v1", "Tree", "height"),
            ("v1beta1", "Tree", "height"),
            ("v1alpha1", "Tree", "size"),
            ("v1alpha1", "Bush", "size"),
        ] {
            let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(
                "g", version, kind,
            ))
            .plural;
            document["paths"][format!("/apis/g/{version}/{plural}")] = json!({"get": {}});
            document["definitions"][format!("g.{version}.{kind}")] =
                json!({"properties": {field: {"type": "integer"}}});
        }

        let generated = generate_crds(&document, "g", discovery).unwrap();
        let line = |crd: &Value| {
            let versions = items(&crd["spec"]["versions"]).iter();
            let versions: Vec<&str> = versions.map(|version| text(&version["name"])).collect();
            assert_eq!(crd::storage_version(crd), versions[0]);
            format!("{} {}", name(crd), versions.join(" "))
        };
        let crds = generated.crds.iter().map(line);
        crds.chain(generated.notes).collect()
    }

    #[test]
    fn a_kind_has_every_version_that_agrees_with_its_best_one() {
        assert_eq!(
            summary(&Value::Null)[..3],
            [
                "bushes.g v1alpha1",
                "trees.g v1 v1beta1",
                "Tree: the version v1alpha1 is left out, since it lacks .height, compared with v1. \
                 An operator's conversion can serve it",
            ]
        );
    }

    #[test]
    fn only_the_crds_with_every_version_name_their_definitions() {
        let leaf = json!({"description": "A leaf.", "properties": {"size": {"type": "integer"}}});
        let leaves = json!({"type": "array", "items": {"$ref": "#/definitions/g.Leaf"}});
        let document = json!({
            "paths": {"/apis/g/v1/trees": {"get": {}}, "/apis/": {"get": {}}, "/apis/h/": {}},
            "definitions": {"g.v1.Tree": {"properties": {"leaves": leaves}}, "g.Leaf": leaf},
        });
        assert_eq!(Vec::from_iter(groups_in(&document)), ["g"]);

        let generated = generate_crds(&document, "g", &Value::Null).unwrap();
        let title = "/spec/versions/0/schema/openAPIV3Schema/properties/leaves/items/title";
        assert_eq!(generated.crds[0].pointer(title), None);
        assert_eq!(
            generated.with_every_version[0].pointer(title).unwrap(),
            "g.Leaf"
        );
        assert_eq!(generated.definitions["g.Leaf"], leaf);
    }

    #[test]
    fn discovery_picks_the_version_to_store() {
        let discovery = json!({"groupVersion": "g/v1beta1"});
        assert_eq!(summary(&discovery)[1], "trees.g v1beta1 v1");
    }
}
