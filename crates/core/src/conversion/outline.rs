//! Opens in one pass all the objects that a table will look into. Level by level, the bulk would be read many times.

use super::{Document, Fields};
use crate::Scanner;
use std::collections::BTreeMap;

const USUAL_FIELDS: usize = 12;

/// The fields that lead to some paths.
#[derive(Debug, Default)]
pub(crate) struct Outline(BTreeMap<String, Outline>);

impl Outline {
    pub(crate) fn of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut root = Self::default();
        for (parent, _) in paths.into_iter().filter_map(|path| path.rsplit_once('.')) {
            parent.split('.').fold(&mut root, |outline, name| {
                outline.0.entry(name.to_owned()).or_default()
            });
        }
        root
    }

    /// If one of those fields cannot be opened, nothing is opened ahead.
    pub(crate) fn open<'a>(&self, json: &'a str) -> Document<'a> {
        self.open_object(&mut Scanner::new(json))
            .unwrap_or(Document::Unread(json))
    }

    pub(super) fn open_object<'a>(&self, scanner: &mut Scanner<'a>) -> Option<Document<'a>> {
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        scanner.fields(|name, scanner| {
            let field = match self.0.get(&*name) {
                Some(below) if scanner.is_at_object() => below.open_object(scanner)?,
                _ => Document::Unread(scanner.value()?),
            };
            fields.push((name, field));
            Some(())
        })?;
        Some(Document::Object(Fields(fields)))
    }
}
