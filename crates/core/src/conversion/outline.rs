//! Opens in one pass all the objects that a table will look into. Level by level, the bulk would be read many times.

use super::Document;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, fmt};

/// The fields that lead to some paths.
#[derive(Debug, Default)]
pub(crate) struct Outline(BTreeMap<String, Outline>);

impl Outline {
    pub(crate) fn of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut root = Self::default();
        for (parent, _) in paths.into_iter().filter_map(|path| path.rsplit_once('.')) {
            parent.split('.').fold(&mut root, |outline, name| outline.0.entry(name.to_owned()).or_default());
        }
        root
    }

    /// If one of those fields is no object, nothing is opened ahead.
    pub(crate) fn open<'a>(&self, json: &'a RawValue) -> Document<'a> {
        self.deserialize(&mut serde_json::Deserializer::from_str(json.get())).unwrap_or_else(|_| Document::new(json))
    }
}

impl<'de> DeserializeSeed<'de> for &Outline {
    type Value = Document<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &Outline {
    type Value = Document<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some(name) = map.next_key::<String>()? {
            let field = match self.0.get(&name) {
                Some(below) => map.next_value_seed(below)?,
                None => Document::new(map.next_value()?),
            };
            fields.insert(name, field);
        }
        Ok(Document::Object(fields))
    }
}
