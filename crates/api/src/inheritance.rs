//! Keeps labels, annotations and taints in step with their source, and leaves those of others alone.

use crate::{v1beta1::Taint, well_known::annotation};
use kube::core::ObjectMeta;
use slipway_core::names;
use std::collections::{BTreeMap, BTreeSet};

/// Annotations that describe one object, and so are never handed down to another.
const OWN_ANNOTATIONS: [&str; 11] = [
    annotation::CLAIM,
    annotation::DELETION_REQUESTED,
    annotation::FORMER_OWNERS,
    annotation::IDENTITY,
    annotation::INHERITED,
    annotation::NODE_MACHINE,
    annotation::NODE_MACHINE_2018,
    annotation::ORIGINAL_CREATION_TIME,
    annotation::ORIGINAL_UID,
    annotation::PLACEMENT,
    annotation::RELEASED_BY,
];

/// The keys that an object got from its source, by field. It tells a key that the source dropped from one that
/// somebody else added.
#[derive(Debug, Default)]
pub struct Inheritance(BTreeMap<String, BTreeSet<String>>);

impl Inheritance {
    /// The record on an object. Without one, no key is taken away.
    pub fn of(metadata: &ObjectMeta) -> Self {
        let record = metadata
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(annotation::INHERITED));
        Self(
            record
                .and_then(|record| serde_json::from_str(record).ok())
                .unwrap_or_default(),
        )
    }

    /// Puts the record on the object.
    pub fn record(self, metadata: &mut ObjectMeta) {
        let annotations = metadata.annotations.get_or_insert_default();
        match serde_json::to_string(&self.0) {
            Ok(record) if !self.0.is_empty() => {
                annotations.insert(annotation::INHERITED.to_owned(), record)
            }
            _ => annotations.remove(annotation::INHERITED),
        };
        metadata
            .annotations
            .take_if(|annotations| annotations.is_empty());
        metadata.labels.take_if(|labels| labels.is_empty());
    }

    /// Gives `target` every entry of `source`, and removes those that it had from there before.
    pub fn follow<V>(
        &mut self,
        field: &str,
        target: &mut BTreeMap<String, V>,
        source: BTreeMap<String, V>,
    ) {
        let before = self.replace(field, source.keys().cloned().collect());
        target.retain(|key, _| !before.contains(key));
        target.extend(source);
    }

    /// As [`follow`](Self::follow), for an object's own labels.
    ///
    /// v1alpha1 lets malformed ones in with a warning. They are skipped, or the server would refuse the whole object.
    pub fn follow_labels(
        &mut self,
        target: &mut BTreeMap<String, String>,
        mut source: BTreeMap<String, String>,
    ) {
        source.retain(|key, value| names::is_label(key, value));
        self.follow("labels", target, source);
    }

    /// As [`follow_labels`](Self::follow_labels), and without the annotations that Slipway keeps about one object.
    pub fn follow_annotations(
        &mut self,
        target: &mut BTreeMap<String, String>,
        mut source: BTreeMap<String, String>,
    ) {
        source.retain(|key, _| names::is_label(&key.to_ascii_lowercase(), ""));
        source.retain(|key, _| {
            !key.starts_with(annotation::CONVERSION_PREFIX) && !OWN_ANNOTATIONS.contains(&&**key)
        });
        self.follow("annotations", target, source);
    }

    /// As [`follow`](Self::follow), for taints, which go by key and effect. Those that stay keep their order.
    pub fn follow_taints(&mut self, field: &str, target: &mut Vec<Taint>, source: &[Taint]) {
        let id = |taint: &Taint| format!("{}:{}", taint.key, taint.effect);
        let wanted: BTreeSet<String> = source.iter().map(id).collect();
        let before = self.replace(field, wanted.clone());
        target.retain(|taint| wanted.contains(&id(taint)) || !before.contains(&id(taint)));
        for taint in source {
            match target
                .iter_mut()
                .find(|present| (&present.key, &present.effect) == (&taint.key, &taint.effect))
            {
                Some(present) => {
                    present.value = taint.value.clone().filter(|value| !value.is_empty())
                }
                None => target.push(Taint {
                    value: taint.value.clone().filter(|it| !it.is_empty()),
                    ..taint.clone()
                }),
            }
        }
    }

    fn replace(&mut self, field: &str, keys: BTreeSet<String>) -> BTreeSet<String> {
        let before = if keys.is_empty() {
            self.0.remove(field)
        } else {
            self.0.insert(field.to_owned(), keys)
        };
        before.unwrap_or_default()
    }
}
