//! Decodes a converted document where it lies. Building a tree of it first would cost more than the conversion did.

use super::{Document, Fields};
use serde::{
    Deserializer,
    de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor, value::MapDeserializer},
    forward_to_deserialize_any,
};
use serde_json::Error;

impl Document<'_> {
    /// The same result as from [`into_value`](Self::into_value).
    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
    ) -> Result<T, serde_path_to_error::Error<Error>> {
        // The tree has the last word: it explains a failure, and reads rare types such as maps with numbers for keys.
        T::deserialize(self).or_else(|_| {
            serde_path_to_error::deserialize(&self.clone().into_value().unwrap_or_default())
        })
    }
}

impl<'de> Deserializer<'de> for &'de Document<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Document::Parsed(value) => (&**value).deserialize_any(visitor),
            Document::Object(Fields(fields)) => visitor.visit_map(MapDeserializer::new(
                fields.iter().map(|(name, field)| (&**name, field)),
            )),
            Document::Unread(_) => Err(Error::custom("the text must be parsed first")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Document::Parsed(value) => (&**value).deserialize_enum(name, variants, visitor),
            _ => self.deserialize_any(visitor),
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Document<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::Deserialize;
    use serde_json::{Value, json};
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Deserialize)]
    enum Choice {
        Plain,
        Sized { size: u8 },
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Wrapper(Vec<f32>);

    #[derive(Debug, PartialEq, Deserialize)]
    struct Spec {
        choice: Option<Choice>,
        wrapper: Option<Wrapper>,
        by_number: Option<BTreeMap<u8, String>>,
        any: Option<Value>,
    }

    #[test]
    fn an_opened_document_decodes_as_its_tree_does() {
        let fields = json!([null, 1, "Plain", [1, 2.5], {}, {"7": "a"}, {"Sized": {"size": 3}}, {"Sized": {"size": -1}}]);
        let mut decoded = 0;
        for name in ["choice", "wrapper", "by_number", "any", "unknown"] {
            for value in fields
                .as_array()
                .unwrap()
                .iter()
                .map(|field| json!({name: field}))
            {
                let expected = serde_path_to_error::deserialize::<_, Spec>(&value)
                    .map_err(|error| error.to_string());
                for opened in ["", "other", &format!("{name}.other")] {
                    let mut document = Document::from(&value);
                    document.get(opened);
                    assert_eq!(
                        document.decode().map_err(|error| error.to_string()),
                        expected,
                        "{value} to {opened}"
                    );
                }
                decoded += usize::from(expected.is_ok());
            }
        }
        assert_eq!(decoded, 24);
    }
}
