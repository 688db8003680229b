//! Finds the field that a column of the old server's table shows.

use super::field_path::{ScalarField, is_plain_name, scalar_text};
use crate::{
    error::summarize,
    object::{fields, items, text},
};
use serde_json::Value;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// What printers show for a field that is not set.
const BLANK_CELLS: [&str; 4] = ["", "<none>", "<unset>", "<unknown>"];
/// Go leaves these values out of an object, but a printer shows them.
const ZERO_CELLS: [&str; 2] = ["0", "false"];

/// The first rows of what `kubectl get` is sent.
#[derive(Default)]
pub(super) struct Table {
    /// The `columnDefinitions`. There are none if the server prints no tables.
    pub(super) columns: Vec<Value>,
    rows: Vec<Row>,
}

struct Row {
    cells: Vec<String>,
    /// The scalars of the row's object, by JSONPath.
    values: BTreeMap<String, String>,
}

/// Why no field can stand for a column.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum NoField {
    #[error("the server computes it")]
    Computed,
    #[error("too few objects have a value in it to tell which field it shows")]
    NoEvidence,
    #[error("it could show any of {}", summarize(.0))]
    Ambiguous(Vec<String>),
}

impl Table {
    pub(super) fn new(columns: Vec<Value>) -> Self {
        let rows = Vec::new();
        Self { columns, rows }
    }

    pub(super) fn add_row(&mut self, cells: &[Value], object: &Value) {
        let mut values = BTreeMap::new();
        collect_scalars(object, "", &mut values);
        let cells = cells.iter().map(scalar_text).collect();
        self.rows.push(Row { cells, values });
    }

    /// The JSONPath of the field that the column at `index` shows.
    ///
    /// The field must agree with the cell in every row. Among those that do, the column's
    /// description and name decide.
    pub(super) fn field_of(&self, index: usize, known: &[ScalarField]) -> Result<String, NoField> {
        let column = self.columns.get(index).unwrap_or(&Value::Null);
        let cells: BTreeSet<&str> = self.rows.iter().map(|row| row.cell(index)).collect();
        let has_values = !cells.iter().all(|cell| is_unset(cell));

        let description = text(&column["description"]);
        let described: Vec<String> = known
            .iter()
            .filter(|field| !description.is_empty() && field.schema["description"] == description)
            .map(|field| field.path.to_string())
            .collect();
        let mut paths: BTreeSet<String> =
            known.iter().map(|field| field.path.to_string()).collect();
        paths.extend(self.rows.iter().flat_map(|row| row.values.keys().cloned()));
        paths.retain(|path| self.rows.iter().all(|row| row.agrees(index, path)));

        let heading = words(text(&column["name"]));
        if let [path] = &described[..]
            && paths.contains(path)
        {
            return Ok(path.clone());
        }
        if !has_values {
            // Every unset field agrees, so only one that has the column's very name will do.
            paths.retain(|path| path.rsplit('.').next().map(words).as_ref() == Some(&heading));
        }
        let paths = closest_to(&heading, paths);

        match &paths[..] {
            [] if has_values => Err(NoField::Computed),
            // A lone `1` or `true` equals some field by chance too easily.
            [path] if shared_words(&heading, path) > 0 || is_telling(&cells) => Ok(path.clone()),
            [] | [_] => Err(NoField::NoEvidence),
            _ => Err(NoField::Ambiguous(paths)),
        }
    }
}

impl Row {
    fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    fn agrees(&self, index: usize, path: &str) -> bool {
        let cell = self.cell(index);
        match self.values.get(path).map(String::as_str) {
            None => is_unset(cell),
            Some("") => BLANK_CELLS.contains(&cell),
            Some(value) => value == cell,
        }
    }
}

fn is_unset(cell: &str) -> bool {
    BLANK_CELLS.contains(&cell) || ZERO_CELLS.contains(&cell)
}

fn is_telling(cells: &BTreeSet<&str>) -> bool {
    let is_word = |cell: &&str| {
        !is_unset(cell) && cell.parse::<f64>().is_err() && !cell.eq_ignore_ascii_case("true")
    };
    cells.len() > 1 || cells.iter().any(is_word)
}

/// Of the paths that share most words with the heading, the shortest. All, if none shares a word.
fn closest_to(heading: &[String], paths: BTreeSet<String>) -> Vec<String> {
    let closeness = |path: &String| match shared_words(heading, path) {
        0 => None,
        shared => Some((shared, Reverse(words(path).len()))),
    };
    let best = paths.iter().map(closeness).max().flatten();
    let closest = paths.into_iter().filter(|path| closeness(path) == best);
    closest.collect()
}

fn shared_words(heading: &[String], path: &str) -> usize {
    let path = words(path);
    let is_shared = |word: &&String| match word.as_str() {
        "desired" if path.first().is_some_and(|top| top == "spec") => true,
        "current" if path.first().is_some_and(|top| top == "status") => true,
        _ => path.iter().skip(1).any(|other| other == *word) || path == heading,
    };
    heading.iter().filter(is_shared).count()
}

/// Splits `External-Name`, `EXTERNAL NAME` and `externalName` into the same words.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Finds the scalars that a JSONPath names in any object of the kind. An item of a list has no such
/// name, unless it is a condition.
fn collect_scalars(value: &Value, path: &str, found: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(_) => {
            for (name, field) in fields(value) {
                if name.split(['.', '/']).all(is_plain_name) {
                    let name = name.replace('.', "\\.");
                    collect_scalars(field, &format!("{path}.{name}"), found);
                }
            }
        }
        Value::Array(_) if path.ends_with(".conditions") => {
            for condition in items(value) {
                let name = text(&condition["type"]);
                if !name.split(['.', '/']).all(is_plain_name) {
                    continue;
                }
                // Not its type: a column that showed `Ready` for a false condition would mislead.
                for field in ["status", "reason", "message"] {
                    let path = format!("{path}[?(@.type==\"{name}\")].{field}");
                    collect_scalars(&condition[field], &path, found);
                }
            }
        }
        Value::Array(_) => {}
        scalar => {
            found.insert(path.to_owned(), scalar_text(scalar));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn field_of(column: Value, cells: &[Value]) -> Result<String, NoField> {
        let objects = [
            json!({
                "metadata": {"name": "a", "labels": {"example.com/zone": "north"}},
                "spec": {"replicas": 2, "secretName": "a", "url": "http://a", "paused": true},
                "status": {
                    "replicas": 2,
                    "readyReplicas": 2,
                    "conditions": [{"type": "Ready", "status": "True"}],
                },
            }),
            json!({"metadata": {"name": "b"}, "spec": {"secretName": "b"}}),
        ];
        let schema = json!({"properties": {"spec": {"properties": {
            "nodeName": {"type": "string", "description": "Where it runs."},
            "driver": {"type": "string"},
        }}}});
        let mut table = Table::new(vec![column]);
        for (cell, object) in cells.iter().zip(&objects) {
            table.add_row(std::slice::from_ref(cell), object);
        }
        table.field_of(0, &ScalarField::all_of(&schema))
    }

    #[test]
    fn a_column_gets_the_field_that_agrees_with_every_cell() {
        let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
        let zone = r".metadata.labels.example\.com/zone";
        for (name, cells, path) in [
            ("Address", json!(["http://a", "<none>"]), ".spec.url"),
            ("Secret", json!(["a", "b"]), ".spec.secretName"),
            ("Desired", json!([2, 0]), ".spec.replicas"),
            ("Current", json!([2, 0]), ".status.replicas"),
            ("Ready", json!(["2", "0"]), ".status.readyReplicas"),
            ("Ready", json!(["True", ""]), ready),
            ("Zone", json!(["north", null]), zone),
            ("Paused", json!([true]), ".spec.paused"),
            ("Driver", json!([]), ".spec.driver"),
        ] {
            let found = field_of(json!({"name": name}), items(&cells));
            assert_eq!(found.as_deref(), Ok(path), "{name}");
        }

        let described = json!({"name": "Host", "description": "Where it runs."});
        assert_eq!(field_of(described.clone(), &[]).unwrap(), ".spec.nodeName");
        assert_eq!(field_of(described, &[json!("x")]), Err(NoField::Computed));
    }

    #[test]
    fn a_column_gets_no_field_by_guesswork() {
        for (name, cells, reason) in [
            ("Status", json!(["Ready", ""]), "the server computes it"),
            ("Ready", json!(["2/2", "0/0"]), "the server computes it"),
            ("Address", json!(["http://a", "x"]), "the server computes"),
            ("Healthy", json!([true]), "too few objects"),
            ("Node", json!([]), "too few objects"),
            ("Size", json!([2, 0]), "it could show any of .spec.replicas"),
        ] {
            let found = field_of(json!({"name": name}), items(&cells)).unwrap_err();
            assert!(found.to_string().starts_with(reason), "{name}: {found}");
        }
    }
}
