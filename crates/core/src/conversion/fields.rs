//! The fields of an opened object. There are few, and few lookups, so a list is cheaper to make and search than a map.

use super::Document;
use std::borrow::Cow;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fields<'a>(pub(crate) Vec<(Cow<'a, str>, Document<'a>)>);

impl<'a> Fields<'a> {
    pub(super) fn get(&mut self, name: &str) -> Option<&mut Document<'a>> {
        self.place_of(name).map(|place| &mut self.0[place].1)
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Document<'a>> {
        self.0
            .extract_if(.., |(other, _)| other == name)
            .last()
            .map(|(_, field)| field)
    }

    /// The field, which is added as a null if it is missing. Sorted names stay sorted.
    pub(super) fn entry(&mut self, name: &str) -> &mut Document<'a> {
        let place = self.place_of(name).unwrap_or_else(|| {
            let place = self.0.partition_point(|(other, _)| **other < *name);
            self.0
                .insert(place, (name.to_owned().into(), Document::Unread("null")));
            place
        });
        &mut self.0[place].1
    }

    /// Of two with one name, JSON parsers keep the last.
    fn place_of(&self, name: &str) -> Option<usize> {
        self.0.iter().rposition(|(other, _)| other == name)
    }
}
