//! Replaces a stored object's values with stand-ins, so that it can be shown and recorded.

mod fit;
mod stand_ins;
#[cfg(test)]
mod tests;

pub(crate) use fit::fit;

use crate::{
    Cause, Shape, Subject,
    cases::Edit,
    compare::{named_by, pattern_of},
    explore::messages,
    outcome::{Fault, any, is_blank},
};
use serde_json::{Map, Value, json};
use slipway_apply::json::{fields, items, text};
use slipway_core::{Location, Segment};
use stand_ins::StandIns;
use std::collections::{BTreeSet, HashMap};

const WITHHELD: &str = "(the message may quote a stored value)";

/// The stand-in of each value and each map key of one object. A public value is its own stand-in.
pub(crate) struct Disguise {
    stand_ins: HashMap<Value, Value>,
    /// The values in the order in which the object has them.
    values: Vec<Value>,
    /// Every word of the stored object that is not public, in lower case.
    private_words: BTreeSet<String>,
    /// The disguised object's metadata. It has a made-up name if the kind needs a special one.
    metadata: Value,
}

impl Disguise {
    pub(crate) fn new(subject: &Subject, stored: &Value) -> Self {
        let mut found = Vec::new();
        let content = subject.content_of(stored);
        for (name, value) in fields(&content).filter(|(name, _)| !is_type_meta(name)) {
            let schema = &subject.schema["properties"][name];
            collect(value, schema, text(&schema["description"]), &mut found);
        }

        let mut stand_ins = HashMap::new();
        for (value, _) in found.iter().filter(|(_, is_public)| *is_public) {
            stand_ins.insert(value.clone(), value.clone());
        }
        let values: Vec<Value> = found.into_iter().map(|(value, _)| value).collect();

        // Numbers keep their order, so that a minimum stays below its maximum.
        let mut numbers: Vec<f64> = values.iter().filter_map(Value::as_f64).collect();
        numbers.retain(|number| *number > 1.0);
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        let mut strings = StandIns::default();
        for value in &values {
            let stand_in = || match value.as_f64() {
                Some(number) if number < 0.0 => json!(-1),
                Some(number) if number < 1.0 => json!(0.5),
                Some(number) => json!(2 + numbers.partition_point(|other| *other < number)),
                None => json!(strings.of(text(value))),
            };
            stand_ins.entry(value.clone()).or_insert_with(stand_in);
        }

        let mut private_words = BTreeSet::new();
        for scalar in scalars(stored) {
            if stand_ins.get(scalar) != Some(scalar) {
                private_words.extend(words(text(scalar)).map(str::to_lowercase));
            }
        }
        for value in values
            .iter()
            .filter(|value| stand_ins.get(*value) != Some(*value))
        {
            private_words.extend(words(text(value)).map(str::to_lowercase));
        }
        Self {
            stand_ins,
            values,
            private_words,
            metadata: json!({}),
        }
    }

    /// The object's content in disguise, at any version. A value that it does not know becomes a
    /// placeholder.
    pub(crate) fn apply(&self, subject: &Subject, object: &Value) -> Value {
        let mut content = subject.content_of(object);
        for (name, value) in content.as_object_mut().into_iter().flatten() {
            if !is_type_meta(name) {
                *value = self.hide(value, &subject.schema["properties"][name]);
            }
        }
        content["metadata"] = self.metadata.clone();
        content
    }

    fn hide(&self, value: &Value, schema: &Value) -> Value {
        match value {
            Value::Array(items) => {
                let items = items.iter();
                items
                    .map(|item| self.hide(item, &schema["items"]))
                    .collect()
            }
            Value::Object(entries) => {
                let mut hidden = Map::new();
                for (key, entry) in entries {
                    let Some((key, schema)) = self.hide_key(key, schema) else {
                        return any(value);
                    };
                    hidden.insert(key, self.hide(entry, schema));
                }
                Value::Object(hidden)
            }
            _ if is_trivial(value) => value.clone(),
            _ => self
                .stand_ins
                .get(value)
                .cloned()
                .unwrap_or_else(|| any(value)),
        }
    }

    /// The key as it may be shown, and the schema of its value.
    fn hide_key<'a>(&self, key: &str, schema: &'a Value) -> Option<(String, &'a Value)> {
        match schema["properties"].get(key) {
            Some(field) => Some((key.to_owned(), field)),
            None => {
                let stand_in = self.stand_ins.get(&json!(key))?.as_str()?;
                Some((stand_in.to_owned(), &schema["additionalProperties"]))
            }
        }
    }

    /// The edit that does to the stored object what `edit` does to the disguised one.
    pub(crate) fn reveal(&self, subject: &Subject, edit: &Edit) -> Edit {
        let mut location = Location::default();
        for segment in &edit.location.0 {
            location = match (subject.shape_at(&location), segment.name()) {
                (Shape::Map, Some(key)) => {
                    let key = self.reveal_value(&json!(key));
                    location.join(Segment::Key(text(&key).to_owned()))
                }
                _ => location.join(segment.clone()),
            };
        }
        Edit {
            kind: edit.kind,
            location,
            value: edit.value.as_ref().map(|value| self.reveal_value(value)),
        }
    }

    /// Only strings can refer to other parts of an object. A number means what it says.
    fn reveal_value(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.reveal_value(item)).collect(),
            Value::Object(entries) => {
                let entries = entries.iter();
                let revealed = entries.map(|(key, entry)| (key.clone(), self.reveal_value(entry)));
                Value::Object(revealed.collect())
            }
            Value::String(_) => {
                let mut values = self.values.iter();
                let real = values.find(|real| self.stand_ins.get(*real) == Some(value));
                real.unwrap_or(value).clone()
            }
            _ => value.clone(),
        }
    }

    /// What the server would have made of `shown`, given that it made `answer` of `sent`.
    ///
    /// A value that it changed may be a default or may come from the stored object, so it becomes a
    /// placeholder.
    pub(crate) fn mirror(
        &self,
        answer: &Value,
        sent: &Value,
        shown: &Value,
        schema: &Value,
    ) -> Value {
        match answer {
            _ if answer == sent => shown.clone(),
            Value::Array(answers) if answers.len() == items(sent).len() => {
                let schema = &schema["items"];
                let mirror = |(index, item)| self.mirror(item, &sent[index], &shown[index], schema);
                answers.iter().enumerate().map(mirror).collect()
            }
            Value::Object(entries) => {
                let mut mirrored = Map::new();
                for (key, entry) in entries {
                    // A key that the edit added is its own stand-in.
                    let is_added = sent.get(key).is_some() && shown.get(key).is_some();
                    let added = || is_added.then(|| (key.clone(), &schema["additionalProperties"]));
                    let Some((shown_key, schema)) = self.hide_key(key, schema).or_else(added)
                    else {
                        return any(answer);
                    };
                    let entry = self.mirror(entry, &sent[key], &shown[&shown_key], schema);
                    mirrored.insert(shown_key, entry);
                }
                Value::Object(mirrored)
            }
            _ if is_trivial(answer) => answer.clone(),
            _ => any(answer),
        }
    }

    /// A cause of a refusal of the stored object, with only the schema's names and plain words.
    pub(crate) fn censor(&self, subject: &Subject, sent: &Value, fault: &Fault) -> Fault {
        let field = named_by(subject, sent, std::slice::from_ref(fault)).unwrap_or_default();
        let is_prose = |letter: char| letter.is_ascii_alphabetic() || " ,.:'".contains(letter);
        let is_private = |word: &str| self.private_words.contains(&word.to_lowercase());
        let is_safe = fault.message.chars().all(is_prose) && !words(&fault.message).any(is_private);
        Fault {
            field: pattern_of(subject, &field).to_string(),
            message: if is_safe { &fault.message } else { WITHHELD }.to_owned(),
        }
    }

    /// Stops hiding the values that a refusal of the disguised object offers. Returns whether there
    /// were any.
    fn publish(&mut self, causes: &[Cause]) -> bool {
        let mut has_changed = false;
        for choice in causes.iter().flat_map(messages::choices).map(Value::from) {
            // The refusal quotes stand-ins too, and those say nothing of a stored value.
            let is_stand_in = self.stand_ins.values().any(|stand_in| *stand_in == choice);
            if let Some(stand_in) = self.stand_ins.get_mut(&choice).filter(|_| !is_stand_in) {
                *stand_in = choice;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Changes the stand-ins in `disguised` to what `better`, which has the same shape, has instead.
    fn adopt(&mut self, disguised: &Value, better: &Value) {
        let mut better = better.clone();
        self.metadata = std::mem::replace(&mut better["metadata"], json!({}));
        for (old, new) in scalars(disguised).into_iter().zip(scalars(&better)) {
            for stand_in in self.stand_ins.values_mut() {
                if stand_in == old {
                    stand_in.clone_from(new);
                }
            }
        }
    }
}

/// Lists the scalars and the map keys, each with whether the schema makes it public.
fn collect(value: &Value, schema: &Value, description: &str, found: &mut Vec<(Value, bool)>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect(item, &schema["items"], description, found);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                if let Some(field) = schema["properties"].get(key) {
                    collect(entry, field, text(&field["description"]), found);
                } else {
                    found.push((json!(key), false));
                    collect(entry, &schema["additionalProperties"], "", found);
                }
            }
        }
        _ if is_trivial(value) => {}
        _ => {
            // An enum's values are quoted or capitalized. Other words of a description are prose.
            let word = text(value);
            let is_described = messages::quoted(description)
                .iter()
                .any(|quoted| quoted == word)
                || (word.starts_with(char::is_uppercase)
                    && words(description).any(|described| described == word));
            let is_listed = items(&schema["enum"]).contains(value) || schema["default"] == *value;
            found.push((value.clone(), is_described || is_listed));
        }
    }
}

/// Booleans, blanks and the number 1 tell nothing, and rules often turn on them.
fn is_trivial(value: &Value) -> bool {
    is_blank(value) || value.is_boolean() || *value == 1
}

fn is_type_meta(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric());
    parts.filter(|word| !word.is_empty())
}

/// The strings, numbers and booleans in a value.
pub(crate) fn scalars(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(entries) => entries.values().flat_map(scalars).collect(),
        _ => vec![value],
    }
}
