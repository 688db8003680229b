//! Applies one rule to an object.

use super::rule::{Check, Rule, is_empty};
use crate::{Fault, location::Location};
use serde_json::Value;
use std::collections::BTreeMap;

impl Rule {
    /// Fills in the field wherever it is unset, if this rule is a default.
    pub fn apply_default(&self, object: &mut Value) {
        if let Check::Default(value) = &self.check {
            for location in self.unset_in(object) {
                location.set(object, Some(value.clone()));
            }
        }
    }

    /// Where the object by itself breaks this rule.
    pub fn faults(&self, object: &Value) -> Vec<Fault> {
        if self.check == Check::Required {
            let unset = self.unset_in(object).into_iter();
            return unset
                .map(|location| Fault::required(location.to_path(), &self.check))
                .collect();
        }
        let found = self.field.find_in(object).into_iter();
        found
            .filter_map(|(location, value)| self.fault_at(&location, value, object))
            .collect()
    }

    /// The fault of an update from `stored`, if it breaks this rule.
    pub fn change_fault(&self, object: &Value, stored: &Value) -> Option<Fault> {
        if !matches!(self.check, Check::Immutable | Check::FixedOnceSet) {
            return None;
        }
        let contents = |object| {
            let found = self.field.find_in(object).into_iter();
            found
                .filter_map(|(location, value)| Some((location, content(value)?)))
                .collect::<BTreeMap<_, _>>()
        };
        let new = contents(object);
        let old = contents(stored);
        let (location, _) = new.iter().chain(&old).find(|(location, _)| {
            match (new.get(*location), old.get(*location)) {
                (Some(new), Some(old)) => new != old,
                _ => self.check == Check::Immutable,
            }
        })?;
        Some(Fault::invalid_unshown(
            location.to_path(),
            "field is immutable",
        ))
    }

    /// The places at which an object that could have the field does not.
    fn unset_in(&self, object: &Value) -> Vec<Location> {
        let Some(name) = self.field.name() else {
            return Vec::new();
        };
        let parents = self.field.parent().find_in(object).into_iter();
        parents
            .filter(|(_, parent)| parent.is_object() && parent[name].is_null())
            .map(|(location, _)| location.field(name))
            .collect()
    }

    fn fault_at(&self, location: &Location, value: &Value, object: &Value) -> Option<Fault> {
        let check = &self.check;
        let path = || location.to_path();
        let invalid = || Fault::invalid(path(), value, check);
        let required = || Fault::required(path(), check);
        let too_long = || Fault::too_long(path(), check).about(value);
        // To Go an empty string is an unset one, so it has no form to check.
        let text = value.as_str().filter(|text| !text.is_empty());
        let filled = |parent: &Value, names: &[String]| {
            let names = names.iter();
            names.filter(|name| !is_empty(&parent[name])).count()
        };

        match check {
            Check::Default(_) | Check::Required | Check::Immutable | Check::FixedOnceSet => None,
            Check::NotEmpty => (size(value)? == 0).then(required),
            Check::Enum(values) => {
                let values: Vec<&str> = values.iter().map(String::as_str).collect();
                let text = text.filter(|text| !values.contains(text))?;
                Some(Fault::unsupported(path(), text, &values))
            }
            Check::Format(_, pattern) | Check::Pattern(pattern) => {
                (!pattern.is_match(text?)).then(invalid)
            }
            Check::MinLength(limit) => (text?.chars().count() < *limit).then(invalid),
            Check::MaxLength(limit) | Check::MaxItems(limit) => {
                (size(value)? > *limit).then(too_long)
            }
            Check::Minimum(limit) => compare(value, *limit)?.is_lt().then(invalid),
            Check::Maximum(limit) => compare(value, *limit)?.is_gt().then(invalid),
            Check::AnySet(names) => names
                .iter()
                .all(|name| value[name].is_null())
                .then(required),
            Check::AnyNotEmpty(names) => (filled(value, names) == 0).then(required),
            Check::Exclusive(names) => (filled(value, names) > 1).then(|| {
                let present: Vec<bool> = names.iter().map(|name| is_empty(&value[name])).collect();
                Fault::invalid_unshown(path(), check).about(present)
            }),
            Check::ValueNeeds(wanted, _) if value != wanted => None,
            Check::Needs(names) | Check::ValueNeeds(_, names) => {
                let parent = location.parent().get(object)?;
                (!is_empty(value) && filled(parent, names) == 0)
                    .then(|| Fault::forbidden(path(), check))
            }
        }
    }
}

/// The characters of a string, or the entries of a list or a map.
fn size(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Object(entries) => Some(entries.len()),
        _ => None,
    }
}

/// Compares integers exactly, which a float could not beyond 2^53.
fn compare(value: &Value, limit: i64) -> Option<std::cmp::Ordering> {
    match value.as_i64() {
        Some(integer) => Some(integer.cmp(&limit)),
        None => value.as_f64()?.partial_cmp(&(limit as f64)),
    }
}

/// The value without its empty fields, which Go clients add and drop freely.
fn content(value: &Value) -> Option<Value> {
    match value {
        _ if is_empty(value) => None,
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter_map(|(name, field)| Some((name.clone(), content(field)?)));
            Some(Value::Object(kept.collect())).filter(|kept| *kept != serde_json::json!({}))
        }
        Value::Array(items) => Some(items.iter().map(content).collect()),
        _ => Some(value.clone()),
    }
}
