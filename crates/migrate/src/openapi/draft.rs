//! Collects what is known of one kind, and writes its CRD.

use super::{
    columns::printer_columns,
    field_path::{FieldPath, ScalarField},
    kind_version::KindVersion,
    lists::atomic_note,
    scale::{self, Scaled},
    selectors::selectable_fields,
    table::Table,
    versions::{self, Disagreement},
};
use crate::object::{items, text};
use serde_json::{Map, Value, json};
use slipway_operator::KubernetesVersion;
use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
};

/// What the running server showed of a kind at one version. It is empty if there is no server.
#[derive(Default)]
pub(super) struct Observed {
    /// The first few objects.
    pub(super) samples: Vec<Value>,
    pub(super) table: Table,
    pub(super) selectors: Vec<FieldPath>,
    pub(super) scales: Vec<Scaled>,
}

pub(super) struct DraftVersion {
    pub(super) described: KindVersion,
    pub(super) observed: Observed,
}

/// A CRD in the making.
pub(super) struct Draft {
    pub(super) stored: DraftVersion,
    /// The versions whose schemas agree with the stored one's.
    pub(super) others: Vec<DraftVersion>,
    /// The versions that need a conversion.
    pub(super) converted: Vec<DraftVersion>,
    /// Why each version is left out of a CRD that has no conversion.
    version_notes: BTreeSet<String>,
    /// Whether the stored version's merged lists have been checked against every object.
    pub(super) are_lists_checked: bool,
    pub(super) notes: BTreeSet<String>,
}

impl Draft {
    pub(super) fn new(stored: KindVersion) -> Self {
        Self {
            notes: stored.schema.notes.clone(),
            stored: DraftVersion {
                described: stored,
                observed: Observed::default(),
            },
            others: Vec::new(),
            converted: Vec::new(),
            version_notes: BTreeSet::new(),
            are_lists_checked: false,
        }
    }

    /// Serves the version too, if it needs no conversion.
    pub(super) fn add_version(&mut self, described: KindVersion) {
        let version = DraftVersion {
            described,
            observed: Observed::default(),
        };
        match versions::compare(&self.stored.described, &version.described) {
            Ok(()) => self.others.push(version),
            Err(disagreement) => {
                self.note_left_out(&version.described, &disagreement);
                self.converted.push(version);
            }
        }
    }

    fn note_left_out(&mut self, version: &KindVersion, disagreement: &Disagreement) {
        let stored = &self.stored.described.resource;
        self.version_notes.insert(format!(
            "{}: the version {} is left out, since it {disagreement}, compared with {}. An \
             operator's conversion can serve it",
            stored.kind, version.resource.version, stored.version
        ));
    }

    /// The CRD and its notes.
    pub(super) fn finish(mut self, release: KubernetesVersion) -> (Value, BTreeSet<String>) {
        for other in std::mem::take(&mut self.others) {
            let stored = &self.stored.observed.samples;
            match versions::compare_objects(stored, &other.observed.samples) {
                Ok(()) => self.others.push(other),
                Err(disagreement) => self.note_left_out(&other.described, &disagreement),
            }
        }

        // All versions get one schema, so that they also agree on who manages which list item.
        let schema = self.schema();
        let mut notes = std::mem::take(&mut self.notes);
        notes.append(&mut self.version_notes);
        let mut versions = Vec::new();
        for version in self.versions() {
            versions.push(version.entry(&schema, release, &mut notes));
        }
        (self.crd(versions), notes)
    }

    /// The CRD for somebody who will convert between the versions, and its notes.
    pub(super) fn with_every_version(
        &mut self,
        release: KubernetesVersion,
    ) -> (Value, BTreeSet<String>) {
        let shared = self.schema();
        let shared = self.stored.titled(shared);
        let mut notes = self.notes.clone();
        let mut versions = Vec::new();
        for version in self.versions() {
            versions.push(version.entry(&shared, release, &mut notes));
        }
        for version in &self.converted {
            let own = version.titled(version.schema(self.are_lists_checked, &mut notes));
            versions.push(version.entry(&own, release, &mut notes));
        }
        (self.crd(versions), notes)
    }

    /// The definitions that its versions refer to, by name.
    pub(super) fn definitions(&self) -> BTreeMap<String, Value> {
        let versions = self.versions().chain(&self.converted);
        versions
            .flat_map(|version| version.described.schema.definitions.clone())
            .collect()
    }

    /// A CRD that stores the first of the `versions`.
    fn crd(&self, mut versions: Vec<Value>) -> Value {
        for (index, entry) in versions.iter_mut().enumerate() {
            entry["storage"] = json!(index == 0);
        }
        let stored = &self.stored.described;
        let scope = if stored.is_namespaced {
            "Namespaced"
        } else {
            "Cluster"
        };
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": self.metadata(),
            "spec": {
                "group": stored.resource.group,
                "names": self.names(),
                "scope": scope,
                "versions": versions,
            },
        })
    }

    fn versions(&self) -> impl Iterator<Item = &DraftVersion> {
        iter::once(&self.stored).chain(&self.others)
    }

    fn schema(&mut self) -> Value {
        self.stored.schema(self.are_lists_checked, &mut self.notes)
    }

    fn names(&self) -> Value {
        let stored = &self.stored.described;
        let kind = &stored.resource.kind;
        let singular = match text(&stored.discovered["singularName"]) {
            "" => kind,
            singular => singular,
        };
        let mut names = json!({
            "kind": kind,
            "listKind": format!("{kind}List"),
            "plural": stored.resource.plural,
            "singular": singular.to_lowercase(),
        });
        for field in ["shortNames", "categories"] {
            let mut listed = Vec::new();
            for version in self.versions() {
                for name in items(&version.described.discovered[field]) {
                    if !listed.contains(&name) {
                        listed.push(name);
                    }
                }
            }
            if !listed.is_empty() {
                names[field] = json!(listed);
            }
        }
        names
    }

    fn metadata(&self) -> Value {
        let resource = &self.stored.described.resource;
        let mut metadata = json!({"name": resource.crd_name()});

        // The API server refuses a CRD in one of Kubernetes' own domains without this annotation.
        let group = &resource.group;
        let is_protected = ["k8s.io", "kubernetes.io"]
            .iter()
            .any(|domain| group == domain || group.ends_with(&format!(".{domain}")));
        if is_protected {
            metadata["annotations"] = json!({
                "api-approved.kubernetes.io": "unapproved, moved from an aggregated server",
            });
        }
        metadata
    }
}

impl DraftVersion {
    /// Its schema, with the list types that it can have.
    fn schema(&self, are_lists_checked: bool, notes: &mut BTreeSet<String>) -> Value {
        let described = &self.described;
        let mut root = described.schema.root.clone();
        for list in &described.schema.merged_lists {
            if let Err(obstacle) = list.declare(&mut root, are_lists_checked) {
                notes.insert(atomic_note(&described.resource.kind, &list.path, &obstacle));
            }
        }
        root
    }

    /// The schema with the name of each inlined definition as its `title`.
    fn titled(&self, mut root: Value) -> Value {
        for (path, title) in &self.described.schema.titles {
            if let Some(schema) = path.schema_in(&mut root) {
                schema["title"] = json!(title);
            }
        }
        root
    }

    /// Its entry in the CRD's `versions`.
    fn entry(
        &self,
        schema: &Value,
        release: KubernetesVersion,
        notes: &mut BTreeSet<String>,
    ) -> Value {
        let Self {
            described,
            observed,
        } = self;
        let kind = &described.resource.kind;
        let known = ScalarField::all_of(&described.schema.root);
        let mut entry = json!({
            "name": described.resource.version,
            "served": true,
            "schema": {"openAPIV3Schema": schema},
            "subresources": self.subresources(&known, notes),
        });

        let declared = &described.print_columns;
        let columns = printer_columns(kind, declared, &observed.table, &known, notes);
        if !columns.is_empty() {
            entry["additionalPrinterColumns"] = json!(columns);
        }
        let selectable = selectable_fields(kind, &known, &observed.selectors, release, notes);
        if !selectable.is_empty() {
            entry["selectableFields"] = json!(selectable);
        }
        entry
    }

    fn subresources(
        &self,
        known: &[ScalarField],
        notes: &mut BTreeSet<String>,
    ) -> Map<String, Value> {
        let kind = &self.described.resource.kind;
        let mut subresources = Map::new();
        for name in self.described.resource.subresources() {
            let settings = match name.as_str() {
                "status" => Some(json!({})),
                "scale" => scale::settings(kind, known, &self.observed.scales, notes),
                _ => {
                    notes.insert(format!("{kind}: the subresource {name} is left out"));
                    None
                }
            };
            if let Some(settings) = settings {
                subresources.insert(name.clone(), settings);
            }
        }
        subresources
    }
}
