//! An object that admission may change. Only the top-level fields that do are copied, which spares most of it.

use crate::conversion::{Document, Fields};
use serde_json::{Map, Value};

#[derive(Clone)]
pub(super) struct Draft<'a> {
    sent: &'a Value,
    untouched: Vec<(&'a str, &'a Value)>,
    /// An object with all the other fields.
    copy: Value,
}

impl<'a> From<&'a Value> for Draft<'a> {
    fn from(sent: &'a Value) -> Self {
        let Value::Object(fields) = sent else {
            return Self {
                sent,
                untouched: Vec::new(),
                copy: sent.clone(),
            };
        };
        Self {
            sent,
            untouched: fields
                .iter()
                .map(|(name, it)| (name.as_str(), it))
                .collect(),
            copy: Map::new().into(),
        }
    }
}

impl<'a> Draft<'a> {
    pub(super) fn get(&self, name: &str) -> &Value {
        self.untouched
            .iter()
            .find(|(other, _)| *other == name)
            .map_or(&self.copy[name], |(_, field)| field)
    }

    /// A fragment of the object, with the fields that `is_wanted` picks and those that were edited before.
    pub(super) fn edit(&mut self, is_wanted: impl Fn(&str, &Value) -> bool) -> &mut Value {
        for (name, field) in self
            .untouched
            .extract_if(.., |(name, field)| is_wanted(name, field))
        {
            self.copy[name] = field.clone();
        }
        &mut self.copy
    }

    pub(super) fn into_document(self) -> Document<'a> {
        let Value::Object(copied) = self.copy else {
            return self.copy.into();
        };
        let untouched = self
            .untouched
            .into_iter()
            .map(|(name, field)| (name.into(), field.into()));
        let copied = copied
            .into_iter()
            .map(|(name, field)| (name.into(), field.into()));
        Document::Object(Fields(untouched.chain(copied).collect()))
    }

    pub(super) fn into_value(mut self) -> Value {
        self.edit(|_, _| true).take()
    }

    /// The fragment that was edited, as it was sent and as it is now.
    pub(super) fn into_change(self) -> (Value, Value) {
        // Both are in the same order.
        let mut untouched = self.untouched.iter().peekable();
        let sent = self.sent.as_object().into_iter().flatten();
        let edited =
            sent.filter(|(name, _)| untouched.next_if(|(other, _)| other == name).is_none());
        (
            edited
                .map(|(name, field)| (name.as_str(), field.clone()))
                .collect(),
            self.copy,
        )
    }
}
