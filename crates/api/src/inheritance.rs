//! Copies labels, annotations and taints from one object to another, and leaves alone those that
//! others have set.

use crate::{unset::non_empty, v1beta1::Taint, well_known::annotation};
use kube::core::ObjectMeta;
use slipway_core::names;
use std::collections::{BTreeMap, BTreeSet};

/// Annotations that describe one object, and so are never copied to another.
const OWN_ANNOTATIONS: [&str; 13] = [
    annotation::CLAIM,
    annotation::DELETION_REQUESTED,
    annotation::FORMER_OWNERS,
    annotation::IDENTITY,
    annotation::INHERITED,
    annotation::MOVED_FROM,
    annotation::MOVING,
    annotation::NODE_MACHINE,
    annotation::NODE_MACHINE_2018,
    annotation::ORIGINAL_CREATION_TIME,
    annotation::ORIGINAL_UID,
    annotation::PLACEMENT,
    annotation::RELEASED_BY,
];

/// The keys that an object inherited from its source, such as a Node from its Machine.
///
/// When the source drops a label, the object must lose it too, but must keep the labels that others
/// have added. To tell the two apart, the inherited keys of each field are recorded in the
/// annotation [`annotation::INHERITED`].
///
/// Read the record with [`of`](Self::of), update each field with a `follow` method, and write the
/// record back with [`record`](Self::record).
///
/// ```
/// use slipway_api::{Inheritance, kube::core::ObjectMeta};
/// use std::collections::BTreeMap;
///
/// fn sync_labels(node: &mut ObjectMeta, source: BTreeMap<String, String>) {
///     let mut inheritance = Inheritance::of(node);
///     inheritance.follow_labels(node.labels.get_or_insert_default(), source);
///     inheritance.record(node);
/// }
///
/// let theirs = BTreeMap::from([("zone".to_owned(), "north".to_owned())]);
/// let ours = BTreeMap::from([("pool".to_owned(), "gpu".to_owned())]);
/// let mut node = ObjectMeta::default();
/// node.labels = Some(theirs.clone());
///
/// sync_labels(&mut node, ours);
/// assert_eq!(node.labels.as_ref().unwrap().len(), 2);
///
/// // When the source drops its label, only that label is removed.
/// sync_labels(&mut node, BTreeMap::new());
/// assert_eq!(node.labels, Some(theirs));
/// ```
#[derive(Debug, Default)]
pub struct Inheritance {
    keys_by_field: BTreeMap<String, BTreeSet<String>>,
}

impl Inheritance {
    /// Reads the record from an object. If it is missing or damaged, no key counts as inherited, so
    /// none will be removed.
    pub fn of(metadata: &ObjectMeta) -> Self {
        if let Some(annotations) = &metadata.annotations
            && let Some(record) = annotations.get(annotation::INHERITED)
            && let Ok(keys_by_field) = serde_json::from_str(record)
        {
            Self { keys_by_field }
        } else {
            Self::default()
        }
    }

    /// Writes the record to the object, or removes it if nothing is inherited.
    ///
    /// Empty labels and annotations become `None`, as the API server would return them.
    pub fn record(self, metadata: &mut ObjectMeta) {
        let annotations = metadata.annotations.get_or_insert_default();
        if !self.keys_by_field.is_empty()
            && let Ok(record) = serde_json::to_string(&self.keys_by_field)
        {
            annotations.insert(annotation::INHERITED.to_owned(), record);
        } else {
            annotations.remove(annotation::INHERITED);
        }

        if annotations.is_empty() {
            metadata.annotations = None;
        }
        if metadata.labels.as_ref().is_some_and(BTreeMap::is_empty) {
            metadata.labels = None;
        }
    }

    /// Copies every entry of `source` to `target`, and removes the inherited entries that `source`
    /// no longer has. `field` is the name under which the keys are recorded.
    pub fn follow<V>(
        &mut self,
        field: &str,
        target: &mut BTreeMap<String, V>,
        source: BTreeMap<String, V>,
    ) {
        let previous = self.replace_keys(field, source.keys().cloned().collect());
        target.retain(|key, _| !previous.contains(key));
        target.extend(source);
    }

    /// Like [`follow`](Self::follow), for an object's own labels.
    ///
    /// Malformed labels, which v1alpha1 admits with a warning, are skipped. The API server would
    /// refuse the whole object for them.
    pub fn follow_labels(
        &mut self,
        target: &mut BTreeMap<String, String>,
        mut source: BTreeMap<String, String>,
    ) {
        source.retain(|key, value| names::is_label(key, value));
        self.follow("labels", target, source);
    }

    /// Like [`follow`](Self::follow), for an object's own annotations.
    ///
    /// Malformed keys are skipped, and so are the annotations in which Slipway describes the source
    /// itself.
    pub fn follow_annotations(
        &mut self,
        target: &mut BTreeMap<String, String>,
        mut source: BTreeMap<String, String>,
    ) {
        source.retain(|key, _| is_inheritable_annotation(key));
        self.follow("annotations", target, source);
    }

    /// Like [`follow`](Self::follow), for taints, which are identified by key and effect. The
    /// taints that stay keep their order.
    pub fn follow_taints(&mut self, field: &str, target: &mut Vec<Taint>, source: &[Taint]) {
        let wanted: BTreeSet<String> = source.iter().map(Taint::key_and_effect).collect();
        let previous = self.replace_keys(field, wanted.clone());
        target.retain(|taint| {
            let id = taint.key_and_effect();
            wanted.contains(&id) || !previous.contains(&id)
        });

        for taint in source {
            let value = non_empty(&taint.value).map(str::to_owned);
            let existing = target
                .iter_mut()
                .find(|other| other.key == taint.key && other.effect == taint.effect);
            match existing {
                Some(existing) => existing.value = value,
                None => target.push(Taint {
                    value,
                    ..taint.clone()
                }),
            }
        }
    }

    /// Records `keys` as the inherited keys of `field`, and returns the previous ones.
    fn replace_keys(&mut self, field: &str, keys: BTreeSet<String>) -> BTreeSet<String> {
        let previous = if keys.is_empty() {
            self.keys_by_field.remove(field)
        } else {
            self.keys_by_field.insert(field.to_owned(), keys)
        };
        previous.unwrap_or_default()
    }
}

fn is_inheritable_annotation(key: &str) -> bool {
    // An annotation's key has the syntax of a label's, except that case does not matter.
    names::is_label(&key.to_ascii_lowercase(), "")
        && !key.starts_with(annotation::CONVERSION_PREFIX)
        && !OWN_ANNOTATIONS.contains(&key)
}
