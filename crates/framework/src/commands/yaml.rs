//! Formats objects as YAML.

use serde::{Serialize, Serializer};
use serde_json::Value;

/// Formats objects as a YAML stream that kubectl reads back as the same objects.
pub fn yaml(objects: &[Value]) -> anyhow::Result<String> {
    let documents = objects
        .iter()
        .map(|object| serde_saphyr::to_string(&ForKubectl(object)))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(documents.join("---\n"))
}

/// Serializes a value as usual, except that it quotes text that starts with whitespace. kubectl
/// can misjudge the indentation of a block scalar that starts that way.
struct ForKubectl<'a>(&'a Value);

impl Serialize for ForKubectl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.starts_with(char::is_whitespace) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForKubectl)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, ForKubectl(value))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
