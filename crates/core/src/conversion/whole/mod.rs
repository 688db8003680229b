//! Conversion by an author's functions between whole objects.
//!
//! Nothing says which fields such a function reads or writes. So [`losses`] finds what it loses by
//! converting back, and [`probe`] finds where a field goes by changing it.

mod fillers;
mod losses;
mod probe;

use super::{
    document::Document,
    endpoints::Endpoints,
    error::TableError,
    function::Function,
    report::{Failure, Report},
    side::{Side, Sides},
};
use crate::location::Location;
use losses::Losses;
use serde_json::{Map, Value, json};

/// The fields that the framework converts, whatever the functions do with them.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// An author's two functions, and the versions of the types that they take.
#[derive(Clone, Debug)]
pub(super) struct WholeFunctions {
    pub(super) versions: Sides<String>,
    pub(super) functions: Sides<Function>,
}

#[derive(Debug)]
pub(crate) struct WholeConverter {
    functions: Sides<Function>,
    /// For each side, what is kept of it while the object is at the other.
    losses: Sides<Losses>,
}

impl WholeConverter {
    pub(super) fn new(
        whole: WholeFunctions,
        endpoints: &Endpoints<'_>,
    ) -> Result<Self, TableError> {
        let Sides { old, new } = whole.versions;
        if old != endpoints.versions.old || new != endpoints.versions.new {
            return Err(TableError::OtherVersions { old, new });
        }
        Ok(Self {
            functions: whole.functions,
            losses: Sides::from_fn(|side| Losses::new(endpoints, side, &ENVELOPE)),
        })
    }

    pub(super) fn convert(&self, document: &mut Document<'_>, from: Side, report: &mut Report) {
        let to = from.other();
        let kept = self.losses[to].remove_annotations(document);
        // Those for the document's own side could only bring in values that were never validated.
        self.losses[from].remove_annotations(document);

        let metadata = readable_metadata(document);
        let mut content = take_content(document);
        self.losses[from].schema.remove_unset_fields(&mut content);
        let (converted, failure) = self.call(from, &content, &metadata);
        report.failures.extend(failure);

        let way_back = |converted: &Value| self.call(to, converted, &metadata).0;
        let count_losses =
            |converted: &Value| self.losses[from].count(&content, &way_back(converted));
        let converted = self.losses[to].restore(converted, &kept, count_losses);

        let back = way_back(&converted);
        for (key, text) in self.losses[from].annotations(&content, back) {
            report.annotate(document, &key, &text);
        }

        if let Value::Object(converted) = converted
            && let Some(fields) = document.fields()
        {
            for (name, field) in converted {
                fields.insert(name.into(), Document::Parsed(field));
            }
        }
    }

    pub(super) fn translate(
        &self,
        location: &Location,
        from: Side,
        object: &Value,
    ) -> Vec<Location> {
        if ENVELOPE.iter().any(|field| location.is_in(field)) {
            return vec![location.clone()];
        }
        let convert = |object: &Value| self.call_typed(from, object, &object["metadata"]).ok();
        let found = probe::targets(location, object, &self.losses[from].schema, convert);
        found.unwrap_or_else(|| vec![location.clone()])
    }

    pub(super) fn is_well_formed(&self, key: &str, text: &str) -> Option<bool> {
        let in_old = self.losses.old.is_well_formed(key, text);
        in_old.or_else(|| self.losses.new.is_well_formed(key, text))
    }

    /// Converts as much as the function can, and says what it could not.
    fn call(&self, from: Side, content: &Value, metadata: &Value) -> (Value, Option<Failure>) {
        let typed = |content: &Value| self.call_typed(from, content, metadata);
        let schema = &self.losses[from].schema;
        let convert = |content: &Value| {
            typed(content).or_else(|message| {
                fillers::convert_fragment(content, schema, |filled| typed(filled).ok())
                    .ok_or(message)
            })
        };
        let message = match convert(content) {
            Ok(converted) => return (converted, None),
            Err(message) => message,
        };

        // No webhook sees a status being written, so a bad one must not take the spec with it.
        let mut without_status = content.clone();
        Location::parse("status").set(&mut without_status, None);
        let (mut converted, field) = match convert(&without_status) {
            Ok(converted) => (converted, "status"),
            // A field of the same name may mean something else there, so none is copied.
            Err(_) => (
                json!({"spec": content.get("spec").map(|_| json!({}))}),
                "spec",
            ),
        };

        // A status cannot be kept, so it is copied as far as it fits.
        Location::parse("status").set(&mut converted, content.get("status").cloned());
        self.losses[from.other()].schema.prune(&mut converted);
        let failure = content.get(field).map(|_| Failure {
            location: Location::parse(field),
            message,
        });
        (converted, failure)
    }

    /// Calls a function, and returns its result without the envelope.
    fn call_typed(&self, from: Side, content: &Value, metadata: &Value) -> Result<Value, String> {
        let mut object = content.clone();
        if let Some(fields) = object.as_object_mut() {
            fields.insert("metadata".to_owned(), metadata.clone());
        }
        let mut converted = self.functions[from].call(&object)?;
        if let Some(fields) = converted.as_object_mut() {
            fields.retain(|name, _| !ENVELOPE.contains(&name.as_str()));
        }
        self.losses[from.other()]
            .schema
            .remove_unset_fields(&mut converted);
        Ok(converted)
    }
}

/// The metadata for the functions to read. `managedFields` are large, and of no use to them.
fn readable_metadata(document: &mut Document<'_>) -> Value {
    let mut metadata = Map::new();
    if let Some(fields) = document.get("metadata").and_then(Document::fields) {
        for (name, field) in fields {
            if name != "managedFields"
                && let Some(value) = field.to_value()
            {
                metadata.insert(name.to_string(), value);
            }
        }
    }
    metadata.into()
}

/// Removes all but the envelope. A field that cannot be parsed stays as it is.
fn take_content(document: &mut Document<'_>) -> Value {
    let mut content = Map::new();
    if let Some(fields) = document.fields() {
        fields.retain(|name, field| {
            if ENVELOPE.contains(&name.as_ref()) {
                return true;
            }
            let Some(value) = field.to_value() else {
                return true;
            };
            content.insert(name.to_string(), value);
            false
        });
    }
    content.into()
}
