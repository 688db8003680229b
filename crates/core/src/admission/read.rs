//! Parses the objects of an admission review, within the limit on nesting.

use super::MAX_DEPTH;
use crate::{Fault, Path, Scanner, conversion::Outline};
use serde_json::{Map, Value, value::RawValue};

pub(crate) const OWNERS: &str = "metadata.managedFields";

/// Parses an object from an admission review.
///
/// It leaves out `managedFields` and a status if they nest too deeply. No webhook saw those being written, and they must
/// not stand in the way of later updates.
pub fn read_object(json: &RawValue) -> Result<Value, Fault> {
    read_raw(json, true)
}

/// As [`read_object`], and always without `managedFields`. Only the object that is to be mutated needs those.
#[doc(hidden)]
pub fn read_content(json: &RawValue) -> Result<Value, Fault> {
    read_raw(json, false)
}

fn read_raw(json: &RawValue, keeps_owners: bool) -> Result<Value, Fault> {
    read_next(&mut Scanner::new(json.get()), keeps_owners)
        .unwrap_or_else(|| read(json.get(), keeps_owners))
}

/// As [`read_object`] or [`read_content`], where the scanner is. `None` if no well-formed object is there.
#[doc(hidden)]
pub fn read_next(scanner: &mut Scanner<'_>, keeps_owners: bool) -> Option<Result<Value, Fault>> {
    let start = Some(*scanner).filter(Scanner::is_at_object)?;
    let object = if keeps_owners {
        scanner.decode()
    } else {
        without(&["metadata", "managedFields"], scanner)
    };
    object
        .filter(|object| object.is_object() && !nests_deeper(object, MAX_DEPTH))
        .map(Ok)
        .or_else(|| {
            *scanner = start;
            Some(read(scanner.value()?, keeps_owners))
        })
}

/// Parses an object, and skips the field at this path.
fn without(path: &[&str], scanner: &mut Scanner<'_>) -> Option<Value> {
    let mut fields = Map::new();
    scanner.fields(|name, scanner| {
        let field = match path {
            [skipped] if name == *skipped => return scanner.value().map(drop),
            [above, below @ ..] if name == *above => without(below, scanner)?,
            _ => scanner.decode()?,
        };
        fields.insert(name.into_owned(), field);
        Some(())
    })?;
    Some(fields.into())
}

/// Reading field by field scans the text again, and is needed only to leave one out or to name one at fault.
fn read(json: &str, keeps_owners: bool) -> Result<Value, Fault> {
    let mut document = Outline::of([OWNERS]).open(json);
    let owners = document
        .take(OWNERS)
        .filter(|_| keeps_owners)
        .and_then(|it| it.into_value().ok());
    let status = document
        .take("status")
        .and_then(|status| status.into_value().ok());
    let Some(fields) = document.fields().map(std::mem::take) else {
        return serde_json::from_str::<Map<_, _>>(json)
            .map(Value::from)
            .map_err(|error| unreadable("", &error));
    };
    let mut object = Map::new();
    for (name, field) in fields.0 {
        let value = field
            .into_value()
            .map_err(|error| unreadable(&name, &error))?;
        object.insert(name.into_owned(), value);
    }
    object.extend(
        status
            .filter(|status| !is_too_deep(status))
            .map(|status| ("status".to_owned(), status)),
    );
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        let owners = owners.filter(|owners| !nests_deeper(owners, MAX_DEPTH - 2));
        metadata.extend(owners.map(|owners| ("managedFields".to_owned(), owners)));
    }
    Ok(object.into())
}

/// Well-formed JSON can still fail to parse: for its depth, a number out of range, or half a surrogate pair.
fn unreadable(field: &str, error: &serde_json::Error) -> Fault {
    if error.to_string().starts_with("recursion limit") {
        return too_deep(field);
    }
    Fault::invalid_unshown(
        Path::new(field.escape_debug().to_string()),
        format!("cannot be read: {error}"),
    )
}

pub(super) fn too_deep(field: &str) -> Fault {
    let detail = format!("an object may nest at most {MAX_DEPTH} levels deep");
    Fault::forbidden(Path::new(field.escape_debug().to_string()), detail)
}

pub(super) fn is_too_deep(field: &Value) -> bool {
    nests_deeper(field, MAX_DEPTH - 1)
}

pub(crate) fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| nests_deeper(item, levels - 1))
        }
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| nests_deeper(field, levels - 1))
        }
        _ => false,
    }
}
