//! Keeps the values of stored objects out of what is learned.

use crate::explore::WILDCARD;
use serde_json::Value;
use slipway_apply::json::{fields, items};
use std::collections::BTreeSet;

/// The words of some objects that the server's own document does not have.
pub(super) struct PrivateWords(BTreeSet<String>);

impl PrivateWords {
    pub(super) fn new(objects: &[Value], schema: &Value) -> Self {
        let document = schema.to_string();
        let public: BTreeSet<&str> = words(&document).collect();
        let mut private = BTreeSet::new();
        let mut pending: Vec<&Value> = objects.iter().collect();
        while let Some(value) = pending.pop() {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => fields(value).map(|(key, _)| format!("{key} ")).collect(),
            };
            private.extend(
                words(&text)
                    .filter(|word| !public.contains(word))
                    .map(str::to_owned),
            );
            pending.extend(
                items(value)
                    .iter()
                    .chain(fields(value).map(|(_, field)| field)),
            );
        }
        Self(private)
    }

    /// The text with `...` for each private word.
    pub(super) fn censor(&self, text: &str) -> String {
        let censor_piece = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            // A value may have been padded to find its longest form.
            let is_private =
                |private: &String| word == private || (private.len() > 3 && word.contains(private));
            if self.0.iter().any(is_private) {
                return format!("...{}", &piece[word.len()..]);
            }
            piece.to_owned()
        };
        text.split_inclusive(is_separator)
            .map(censor_piece)
            .collect()
    }
}

/// Whether a value that a server lists is a constant of its API, and not the name of something.
pub(super) fn is_constant(value: &str, schema: &Value) -> bool {
    let description = schema["description"].as_str().unwrap_or_default();
    // Kubernetes writes its constants in CamelCase.
    let is_camel_case =
        value.starts_with(char::is_uppercase) && value.chars().all(char::is_alphanumeric);
    is_camel_case || value == WILDCARD || description.contains(value)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn keys_numbers_and_parts_of_values_are_censored_unless_the_document_has_them() {
        let stored = json!({"url": "https://vault.corp/x\ntenant8", "limits": {"tenant7": 8443}, "mode": "All"});
        let schema = json!({"description": "url, limits, https, and a mode such as All"});
        let private = PrivateWords::new(&[stored], &schema);
        assert_eq!(
            private
                .censor("host vaultaaa.corp of tenant7, tenant8: 8443 is not allowed with 'All'"),
            "host ....... of ..., ...: ... is not allowed with 'All'"
        );
    }
}
