//! An API reference in Markdown, from the kinds' schemas.

use crate::Kind;
use serde_json::{Value, json};
use std::collections::HashMap;

/// A smaller structure is quicker to read again than to look up.
const FEWEST_ROWS_TO_SHARE: usize = 4;

/// A section for each kind and version, with a table of its fields. A structure that recurs is written out once.
pub fn markdown_reference<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> String {
    let mut text = String::new();
    let mut seen = HashMap::new();
    for kind in kinds {
        for version in &kind.crd().spec.versions {
            let title = format!("{} {}", kind.name(), version.name);
            let schema = json!(version.schema);
            let root = &schema["openAPIV3Schema"];
            let role = if version.storage {
                "stored"
            } else {
                "converted"
            };
            text += &format!(
                "\n## {title}\n\n`{}/{}`, {role}. {}\n\n",
                kind.group(),
                version.name,
                description(root)
            );
            text += "| Field | Type | Description |\n|---|---|---|\n";
            text.extend(rows(root, "", &title, &mut seen));
        }
    }
    text
}

/// `seen` has a link to each structure that is written out already.
fn rows(
    schema: &Value,
    prefix: &str,
    section: &str,
    seen: &mut HashMap<String, String>,
) -> Vec<String> {
    let mut all = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let mut cell = description(field);
        let (inner, inner_path) = innermost(field, path.clone());
        let structure = json!([inner["properties"], inner["required"]]).to_string();
        let children = match seen.get(&structure) {
            Some(link) => {
                cell += &format!(" Its fields are those of {link}.");
                Vec::new()
            }
            None => rows(inner, &format!("{inner_path}."), section, seen),
        };
        if children.len() >= FEWEST_ROWS_TO_SHARE {
            seen.insert(
                structure,
                format!(
                    "[{section}](#{}) `{inner_path}`",
                    section.to_lowercase().replace(' ', "-")
                ),
            );
        }
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&json!(name)));
        all.push(format!(
            "| `{path}` | {}{} | {} |\n",
            type_of(field),
            if is_required { ", required" } else { "" },
            cell.trim()
        ));
        all.extend(children);
    }
    all
}

/// What a list or a map holds.
fn innermost(schema: &Value, path: String) -> (&Value, String) {
    match (&schema["items"], &schema["additionalProperties"]) {
        (items @ Value::Object(_), _) => innermost(items, path + "[]"),
        (_, entries @ Value::Object(_)) => innermost(entries, path + ".*"),
        _ => (schema, path),
    }
}

fn type_of(schema: &Value) -> String {
    match (schema["type"].as_str(), schema["enum"].as_array()) {
        (_, Some(values)) => Vec::from_iter(values.iter().map(|value| format!("`{value}`")))
            .join(" or ")
            .replace('|', r"\|"),
        (Some("array"), _) => format!("list of {}", type_of(&schema["items"])),
        _ if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        _ if schema["format"] == "date-time" => "time".to_owned(),
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string".to_owned(),
        (name, _) => name.unwrap_or("any").to_owned(),
    }
}

/// On one line, and safe in a table's cell.
fn description(schema: &Value) -> String {
    let words = schema["description"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace();
    Vec::from_iter(words).join(" ").replace('|', r"\|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_listed_by_path_and_a_repeated_structure_is_linked() {
        let text = json!({"type": "string", "description": "a |\nb"});
        let point = json!({"type": "object", "required": ["a"], "properties": {"a": text, "b": {}, "c": {"enum": [1, 2]}, "d": text}});
        let root = json!({"properties": {"all": {"type": "array", "items": point}, "one": point}});
        let expected = [
            "| `all` | list of object |  |",
            r"| `all[].a` | string, required | a \| b |",
            "| `all[].b` | any |  |",
            "| `all[].c` | `1` or `2` |  |",
            r"| `all[].d` | string | a \| b |",
            "| `one` | object | Its fields are those of [Map v1](#map-v1) `all[]`. |",
        ];
        assert_eq!(
            Vec::from_iter(
                rows(&root, "", "Map v1", &mut HashMap::new())
                    .concat()
                    .lines()
            ),
            expected
        );
    }
}
