//! Makes a version's `additionalPrinterColumns`.

use super::{
    field_path::ScalarField,
    table::{Table, words},
};
use crate::object::text;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const NAME: &str = ".metadata.name";
const CREATION_TIME: &str = ".metadata.creationTimestamp";

/// One of the columns in `x-kubernetes-print-columns`.
struct Declared<'a> {
    heading: &'a str,
    path: String,
}

/// The columns of the server's table in its order, and then those that only the document has.
///
/// It is empty if a CRD's default, the name and the age, says as much.
pub(super) fn printer_columns(
    kind: &str,
    print_columns: &str,
    table: &Table,
    known: &[ScalarField],
    notes: &mut BTreeSet<String>,
) -> Vec<Value> {
    let mut declared = parse(print_columns);
    let mut columns = Vec::new();
    // A server without a printer for the kind sends only these two columns.
    let headings = table.columns.iter().map(|column| text(&column["name"]));
    let has_printer = !table.columns.is_empty() && !headings.eq(["Name", "Created At"]);

    for (index, definition) in table.columns.iter().enumerate() {
        let heading = text(&definition["name"]);
        if !has_printer || heading.is_empty() || (index == 0 && words(heading) == ["name"]) {
            continue;
        }
        let namesake = declared
            .iter()
            .position(|column| words(column.heading) == words(heading));
        let path = match namesake {
            Some(position) => Ok(declared.remove(position).path),
            None if words(heading) == ["age"] => Ok(CREATION_TIME.to_owned()),
            None => table.field_of(index, known),
        };
        match path {
            Ok(path) => {
                declared.retain(|column| column.path != path);
                columns.push(column(heading, &path, definition, known));
            }
            Err(reason) => {
                notes.insert(format!(
                    "{kind}: the column {heading} is left out: {reason}"
                ));
            }
        }
    }

    let is_age = |column: &Value| column["jsonPath"] == CREATION_TIME;
    let before_age = columns.iter().position(is_age).unwrap_or(columns.len());
    let rest = declared
        .iter()
        .map(|declared| column(declared.heading, &declared.path, &Value::Null, known));
    columns.splice(before_age..before_age, rest);

    if columns.iter().all(is_age) {
        return Vec::new();
    }
    // A CRD that has any column of its own loses the default one.
    if !has_printer && !columns.iter().any(is_age) {
        columns.push(column("Age", CREATION_TIME, &Value::Null, known));
    }
    columns
}

/// Reads kubectl's `custom-columns=HEADING:PATH,...`, without the name, which every table has.
fn parse(print_columns: &str) -> Vec<Declared<'_>> {
    let list = print_columns.strip_prefix("custom-columns=");
    let mut columns = Vec::new();
    for entry in list.unwrap_or_default().split(',') {
        let Some((heading, path)) = entry.split_once(':') else {
            continue;
        };
        // kubectl takes a path with or without braces and the first dot.
        let path = path.trim().trim_start_matches(['{', '.']);
        let path = format!(".{}", path.trim_end_matches('}'));
        let heading = heading.trim();
        if !heading.is_empty() && path != NAME && path != "." {
            columns.push(Declared { heading, path });
        }
    }
    columns
}

/// `definition` is the column's in the server's table, or null.
fn column(heading: &str, path: &str, definition: &Value, known: &[ScalarField]) -> Value {
    let field = known.iter().find(|field| field.path.to_string() == path);
    // A string column shows a value of any type, and the others only one of their own.
    let type_name = match field.map(ScalarField::type_name) {
        _ if path == CREATION_TIME => "date",
        Some(type_name @ ("integer" | "number" | "boolean")) => type_name,
        _ => "string",
    };
    let mut column = json!({"name": heading, "type": type_name, "jsonPath": path});
    if !text(&definition["description"]).is_empty() {
        column["description"] = definition["description"].clone();
    }
    if definition["priority"].as_i64().unwrap_or(0) > 0 {
        column["priority"] = definition["priority"].clone();
    }
    column
}

#[cfg(test)]
mod tests {
    use super::*;

    const DECLARED: &str =
        "custom-columns=NAME:.metadata.name,EXTERNAL NAME:{.spec.id},SIZE:spec.size";

    /// Each column as `NAME TYPE PATH`, and then the notes.
    fn summary(print_columns: &str, headings: &[&str], cells: &[&str]) -> Vec<String> {
        let schema = json!({"properties": {"spec": {"properties": {"size": {"type": "integer"}}}}});
        let mut table = Table::new(headings.iter().map(|name| json!({"name": name})).collect());
        let cells: Vec<Value> = cells.iter().map(|cell| json!(cell)).collect();
        table.add_row(&cells, &json!({"spec": {"url": "http://a"}}));

        let mut notes = BTreeSet::new();
        let known = ScalarField::all_of(&schema);
        let columns = printer_columns("K", print_columns, &table, &known, &mut notes);
        let line = |column: &Value| {
            ["name", "type", "jsonPath"]
                .map(|key| text(&column[key]))
                .join(" ")
        };
        columns.iter().map(line).chain(notes).collect()
    }

    #[test]
    fn declared_columns_are_followed_by_the_age() {
        for headings in [&[][..], &["Name", "Created At"]] {
            assert_eq!(
                summary(DECLARED, headings, &[]),
                [
                    "EXTERNAL NAME string .spec.id",
                    "SIZE integer .spec.size",
                    "Age date .metadata.creationTimestamp",
                ]
            );
            assert!(summary("", headings, &[]).is_empty());
        }
    }

    #[test]
    fn the_servers_table_gives_the_order_and_adds_columns() {
        let headings = ["Name", "URL", "External-Name", "Status", "Age"];
        let cells = ["a", "http://a", "Class/x", "Ready", "5s"];
        assert_eq!(
            summary(DECLARED, &headings, &cells),
            [
                "URL string .spec.url",
                "External-Name string .spec.id",
                "SIZE integer .spec.size",
                "Age date .metadata.creationTimestamp",
                "K: the column Status is left out: the server computes it",
            ]
        );
    }
}
