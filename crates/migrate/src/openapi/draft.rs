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
use std::{collections::BTreeSet, iter};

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
            are_lists_checked: false,
        }
    }

    /// Serves the version too, if it needs no conversion.
    pub(super) fn add_version(&mut self, described: KindVersion) {
        match versions::compare(&self.stored.described, &described) {
            Ok(()) => self.others.push(DraftVersion {
                described,
                observed: Observed::default(),
            }),
            Err(disagreement) => self.note_left_out(&described, &disagreement),
        }
    }

    fn note_left_out(&mut self, version: &KindVersion, disagreement: &Disagreement) {
        let stored = &self.stored.described.resource;
        self.notes.insert(format!(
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
        let mut versions = Vec::new();
        for version in self.versions() {
            let mut entry = version.entry(&schema, release, &mut notes);
            entry["storage"] = json!(versions.is_empty());
            versions.push(entry);
        }

        let stored = &self.stored.described;
        let scope = if stored.is_namespaced {
            "Namespaced"
        } else {
            "Cluster"
        };
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": self.metadata(),
            "spec": {
                "group": stored.resource.group,
                "names": self.names(),
                "scope": scope,
                "versions": versions,
            },
        });
        (crd, notes)
    }

    fn versions(&self) -> impl Iterator<Item = &DraftVersion> {
        iter::once(&self.stored).chain(&self.others)
    }

    fn schema(&mut self) -> Value {
        let stored = &self.stored.described;
        let mut root = stored.schema.root.clone();
        for list in &stored.schema.merged_lists {
            if let Err(obstacle) = list.declare(&mut root, self.are_lists_checked) {
                let note = atomic_note(&stored.resource.kind, &list.path, &obstacle);
                self.notes.insert(note);
            }
        }
        root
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
