//! An API reference in Markdown, from the kinds' schemas.

use crate::Kind;
use serde_json::{Value, json};
use std::collections::HashMap;

/// A structure with fewer rows is repeated, since it is quicker to read again than to look up.
const MIN_ROWS_TO_LINK: usize = 4;

/// A Markdown link to each structure that has been written out, by that structure's schema.
type Links = HashMap<String, String>;

/// An API reference with a section for each kind and version, and a table of its fields.
///
/// A structure that recurs is written out once, and linked to from the other places.
pub fn markdown_reference<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> String {
    let mut text = String::new();
    let mut links = Links::new();
    for kind in kinds {
        for version in &kind.crd().spec.versions {
            let title = format!("{} {}", kind.name(), version.name);
            let api_version = format!("{}/{}", kind.group(), version.name);
            let role = if version.storage {
                "stored"
            } else {
                "converted"
            };
            let schema = json!(version.schema);
            let root = &schema["openAPIV3Schema"];

            text += &format!("\n## {title}\n\n");
            text += &format!("`{api_version}`, {role}. {}\n\n", description(root));
            text += "| Field | Type | Description |\n|---|---|---|\n";
            text.extend(rows(root, "", &title, &mut links));
        }
    }
    text
}

/// A table row for each field of `schema`, each followed by the rows of the fields that it holds.
fn rows(schema: &Value, prefix: &str, section: &str, links: &mut Links) -> Vec<String> {
    let Some(fields) = schema["properties"].as_object() else {
        return Vec::new();
    };
    let mut table = Vec::new();
    for (name, field) in fields {
        let path = format!("{prefix}{name}");
        let (inner, inner_path) = innermost(field, path.clone());
        let structure = json!([inner["properties"], inner["required"]]).to_string();

        let mut description = description(field);
        let mut children = Vec::new();
        match links.get(&structure) {
            Some(link) => description += &format!(" Its fields are those of {link}."),
            None => children = rows(inner, &format!("{inner_path}."), section, links),
        }
        if children.len() >= MIN_ROWS_TO_LINK {
            let anchor = section.to_lowercase().replace(' ', "-");
            links.insert(structure, format!("[{section}](#{anchor}) `{inner_path}`"));
        }

        let mut type_ = type_of(field);
        let required = schema["required"].as_array();
        if required.is_some_and(|names| names.contains(&json!(name))) {
            type_ += ", required";
        }

        table.push(format!("| `{path}` | {type_} | {} |\n", description.trim()));
        table.extend(children);
    }
    table
}

/// The schema and the path of what a list or a map holds. For any other field, its own.
fn innermost(schema: &Value, path: String) -> (&Value, String) {
    match (&schema["items"], &schema["additionalProperties"]) {
        (items @ Value::Object(_), _) => innermost(items, path + "[]"),
        (_, entries @ Value::Object(_)) => innermost(entries, path + ".*"),
        _ => (schema, path),
    }
}

fn type_of(schema: &Value) -> String {
    if let Some(values) = schema["enum"].as_array() {
        let values: Vec<String> = values.iter().map(|value| format!("`{value}`")).collect();
        escape_cell(&values.join(" or "))
    } else if schema["type"] == "array" {
        format!("list of {}", type_of(&schema["items"]))
    } else if schema["additionalProperties"].is_object() {
        format!("map of {}", type_of(&schema["additionalProperties"]))
    } else if schema["format"] == "date-time" {
        "time".to_owned()
    } else if schema["x-kubernetes-int-or-string"] == true {
        "integer or string".to_owned()
    } else {
        schema["type"].as_str().unwrap_or("any").to_owned()
    }
}

/// The schema's description on one line, as a table's cell needs it.
fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    let words: Vec<&str> = text.split_whitespace().collect();
    escape_cell(&words.join(" "))
}

fn escape_cell(text: &str) -> String {
    text.replace('|', r"\|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_listed_by_path_and_a_repeated_structure_is_linked() {
        let text = json!({"type": "string", "description": "a |\nb"});
        let point = json!({
            "type": "object",
            "required": ["a"],
            "properties": {"a": text, "b": {}, "c": {"enum": [1, 2]}, "d": text},
        });
        let root = json!({"properties": {"all": {"type": "array", "items": point}, "one": point}});
        let expected = [
            "| `all` | list of object |  |",
            r"| `all[].a` | string, required | a \| b |",
            "| `all[].b` | any |  |",
            "| `all[].c` | `1` or `2` |  |",
            r"| `all[].d` | string | a \| b |",
            "| `one` | object | Its fields are those of [Map v1](#map-v1) `all[]`. |",
        ];
        let table = rows(&root, "", "Map v1", &mut Links::new()).concat();
        assert_eq!(table.lines().collect::<Vec<_>>(), expected);
    }
}
