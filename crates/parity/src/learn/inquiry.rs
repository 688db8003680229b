//! Tries values in valid objects, and picks the objects that are the most likely to take them.

use crate::{
    Error, Examples, Shape, Subject,
    explore::{Prober, Trial},
};
use serde_json::Value;
use slipway_core::{Location, field_rules::is_empty};
use std::{collections::BTreeSet, sync::Arc};

/// In how many objects a rule about a value is challenged.
const VALUE_CONTEXTS: usize = 4;
/// A rule about presence depends on the fields beside it much more often.
pub(super) const PRESENCE_CONTEXTS: usize = 16;

/// A field that an object sets. A switch, which is an enum or a boolean, comes with its value.
type Feature = (Location, Option<String>);

/// A place in a valid object. The object need not have a value there.
#[derive(Clone)]
pub(super) struct Site<'a> {
    pub(super) object: &'a Value,
    pub(super) place: Location,
}

impl<'a> Site<'a> {
    /// What the object has at the place, or null.
    pub(super) fn value(&self) -> &'a Value {
        self.place.get(self.object).unwrap_or(&Value::Null)
    }

    pub(super) fn with(&self, value: Value) -> Value {
        let mut object = self.object.clone();
        self.place.set(&mut object, Some(value));
        object
    }
}

/// The state that the learning of one kind's rules shares.
pub(super) struct Inquiry<'a> {
    pub(super) prober: &'a Prober<'a>,
    pub(super) subject: &'a Subject,
    pub(super) examples: &'a Examples,
    /// A few of the stored objects. They were accepted once, perhaps only under their own names.
    pub(super) stored: &'a [Value],
    features: Vec<(&'a Value, BTreeSet<Feature>)>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(prober: &'a Prober<'a>, examples: &'a Examples, stored: &'a [Value]) -> Self {
        let subject = prober.subject;
        let patterns = subject.patterns();
        let vocabulary = prober.vocabulary();
        let features_of = |object: &'a Value| {
            let mut features = BTreeSet::new();
            for pattern in &patterns {
                let is_switch = !vocabulary.choices(subject, pattern).is_empty();
                for (_, value) in pattern.find_in(object) {
                    features.insert((pattern.clone(), is_switch.then(|| value.to_string())));
                }
            }
            (object, features)
        };
        Self {
            prober,
            subject,
            examples,
            stored,
            features: examples.all().map(features_of).collect(),
        }
    }

    /// The field in the smallest example that has it.
    pub(super) fn site_of(&self, pattern: &Location) -> Option<Site<'a>> {
        let (object, place) = self.examples.having(pattern)?;
        Some(Site { object, place })
    }

    /// The patterns of the structs that some example has, and the root.
    pub(super) fn structs(&self) -> Vec<Location> {
        let mut structs = vec![Location::default()];
        structs.extend(self.subject.patterns());
        structs.retain(|pattern| {
            self.subject.shape_at(pattern) == Shape::Struct && self.site_of(pattern).is_some()
        });
        structs
    }

    /// The values of an enum or a boolean. Any other field has none.
    pub(super) fn choices(&self, field: &Location) -> Vec<Value> {
        self.prober.vocabulary().choices(self.subject, field)
    }

    pub(super) async fn ask(&self, site: &Site<'_>, value: Value) -> Result<Arc<Trial>, Error> {
        self.prober.ask(&site.with(value)).await
    }

    pub(super) async fn accepts(&self, site: &Site<'_>, value: Value) -> Result<bool, Error> {
        Ok(self.ask(site, value).await?.answer.is_accepted())
    }

    /// Whether the server finds the value invalid here, and accepts it in no other example.
    pub(super) async fn always_refuses(
        &self,
        site: &Site<'_>,
        value: Value,
    ) -> Result<bool, Error> {
        if !self.ask(site, value.clone()).await?.answer.is_invalid() {
            return Ok(false);
        }
        let is_absence = is_empty(&value) || value == serde_json::json!({});
        let limit = if is_absence {
            PRESENCE_CONTEXTS
        } else {
            VALUE_CONTEXTS
        };

        let pattern = site.place.pattern();
        let mut others = match pattern.name() {
            Some(_) => self.contexts(&pattern.parent(), limit),
            None => self.contexts(&pattern, limit),
        };
        if let Some(name) = pattern.name() {
            for other in &mut others {
                other.place = other.place.field(name);
            }
        }
        // An object that does without the field is the likeliest to take an empty one.
        others.sort_by_key(|other| !(is_absence && other.value().is_null()));
        for other in others {
            if self.accepts(&other, value.clone()).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Up to `limit` places of the pattern, in examples that differ as much as possible.
    ///
    /// What a server asks of a field depends first on the fields beside it, and then on switches
    /// anywhere. Each example is picked for what it shows of those that the earlier ones did not.
    pub(super) fn contexts(&self, pattern: &Location, limit: usize) -> Vec<Site<'a>> {
        let mut candidates = Vec::new();
        for (object, features) in &self.features {
            if let Some((place, _)) = pattern.find_in(object).into_iter().next() {
                let near = features
                    .iter()
                    .filter(|(field, _)| field.parent() == *pattern);
                let near: Vec<&Feature> = near.collect();
                candidates.push((Site { object, place }, near, features));
            }
        }

        let mut seen_near = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut picked = Vec::new();
        while picked.len() < limit {
            let novelty = |(_, near, features): &(Site, Vec<&Feature>, &BTreeSet<Feature>)| {
                let unseen = features.iter().filter(|feature| !seen.contains(feature));
                let (switches, fields): (Vec<&Feature>, Vec<&Feature>) =
                    unseen.partition(|(_, value)| value.is_some());
                let near_switches = switches.iter().filter(|switch| near.contains(switch));
                (
                    near_switches.count(),
                    !seen_near.contains(near),
                    switches.len(),
                    fields.len(),
                )
            };
            let Some(best) = candidates.iter().max_by_key(|candidate| novelty(candidate)) else {
                break;
            };
            // Two examples are worth their far-off fields alone.
            if matches!(novelty(best), (0, false, 0, fields) if fields == 0 || picked.len() >= 2) {
                break;
            }
            let (site, near, features) = best;
            picked.push(site.clone());
            seen_near.insert(near.clone());
            seen.extend(features.iter());
        }
        picked
    }

    /// Each value that the accepted requests so far have at the pattern.
    pub(super) fn accepted_at(&self, pattern: &Location) -> Vec<Value> {
        let mut values = Vec::new();
        for trial in self.prober.trials() {
            if trial.answer.is_accepted() {
                let found = pattern.find_in(&trial.request).into_iter();
                values.extend(found.map(|(_, value)| value.clone()));
            }
        }
        values
    }
}
