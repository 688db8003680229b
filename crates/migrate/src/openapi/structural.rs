//! Turns an OpenAPI definition into a structural schema that accepts all that its server accepted.

use crate::object::{fields, items, text};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const MAX_DEPTH: usize = 40;
/// Inlining references can make a schema grow exponentially, and etcd takes no CRD much larger.
const MAX_NODES: usize = 20_000;
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const SCALARS: [&str; 4] = ["string", "integer", "number", "boolean"];
/// Keywords that are left out. An aggregated server does not enforce its document, so stored
/// objects and clients may break any of them.
const UNENFORCED: [&str; 15] = [
    "required",
    "enum",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "multipleOf",
    "default",
    "x-kubernetes-validations",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-patch-strategy",
];

/// Why a definition cannot be a CRD's schema.
#[derive(Debug, thiserror::Error)]
pub(super) enum SchemaError {
    #[error("its schema has more than {MAX_NODES} fields")]
    TooLarge,
    #[error("its definition is not an object")]
    NotAnObject,
}

/// Walks one kind's definition, and replaces each reference by what it refers to.
struct Inliner<'a> {
    document: &'a Value,
    notes: &'a mut BTreeSet<String>,
    /// The references being inlined, outermost first.
    open_references: Vec<&'a str>,
    nodes: usize,
    /// Those of the [`UNENFORCED`] keywords that the definition uses.
    left_out: BTreeSet<&'static str>,
}

/// The schema for a kind's CRD. Whatever it cannot express is added to `notes`.
pub(super) fn root<'a>(
    document: &'a Value,
    kind: &str,
    definition: &'a Value,
    notes: &'a mut BTreeSet<String>,
) -> Result<Value, SchemaError> {
    let mut inliner = Inliner {
        document,
        notes,
        open_references: Vec::new(),
        nodes: 0,
        left_out: BTreeSet::new(),
    };
    let mut schema = inliner.inline(definition, kind, 0);
    if inliner.nodes > MAX_NODES {
        return Err(SchemaError::TooLarge);
    }
    if schema["type"] != "object" {
        return Err(SchemaError::NotAnObject);
    }

    if !inliner.left_out.is_empty() {
        let keywords: Vec<&str> = inliner.left_out.into_iter().collect();
        inliner.notes.insert(format!(
            "{kind}: left out, since stored objects need not obey them: {}",
            keywords.join(", ")
        ));
    }

    // The API server does not let a CRD define these fields any further.
    if schema["properties"].is_object() {
        schema["properties"]["apiVersion"] = json!({"type": "string"});
        schema["properties"]["kind"] = json!({"type": "string"});
        schema["properties"]["metadata"] = json!({"type": "object"});
    }
    Ok(schema)
}

impl<'a> Inliner<'a> {
    /// `path` names the field in notes.
    fn inline(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return self.any_value(path, &format!("nests deeper than {MAX_DEPTH} levels"));
        }

        let mut inlined = if let Some(reference) = schema["$ref"].as_str() {
            self.inline_reference(reference, path, depth)
        } else if let [only] = items(&schema["allOf"])
            && schema["properties"].is_null()
        {
            // This is how OpenAPI 3 puts a description beside a reference.
            self.inline(only, path, depth + 1)
        } else {
            self.inline_type(schema, path, depth)
        };

        if schema["description"].is_string() {
            inlined["description"] = schema["description"].clone();
        }
        for keyword in ["format", "x-kubernetes-map-type"] {
            if schema[keyword].is_string() && inlined["type"].is_string() {
                inlined[keyword] = schema[keyword].clone();
            }
        }
        for keyword in UNENFORCED {
            if !schema[keyword].is_null() {
                self.left_out.insert(keyword);
            }
        }
        inlined
    }

    fn inline_reference(&mut self, reference: &'a str, path: &str, depth: usize) -> Value {
        if let Some(schema) = well_known_schema(reference) {
            return schema;
        }
        if self.open_references.contains(&reference) {
            return self.any_value(path, "contains itself");
        }
        let definition = reference
            .strip_prefix('#')
            .and_then(|pointer| self.document.pointer(pointer));
        let Some(definition) = definition else {
            let reason = format!("refers to {reference}, which the document lacks");
            return self.any_value(path, &reason);
        };

        self.open_references.push(reference);
        let inlined = self.inline(definition, path, depth + 1);
        self.open_references.pop();
        inlined
    }

    fn inline_type(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        if schema["format"] == "int-or-string" || schema["x-kubernetes-int-or-string"] == true {
            return json!({"x-kubernetes-int-or-string": true});
        }
        let combinators = ["allOf", "anyOf", "oneOf", "not"];
        if combinators.iter().any(|keyword| !schema[keyword].is_null()) {
            return self.any_value(path, "has several possible shapes");
        }

        let has_properties = fields(&schema["properties"]).next().is_some();
        let map_values = &schema["additionalProperties"];
        let is_open = schema[KEEP_UNKNOWN] == true || *map_values == true || map_values.is_object();
        match text(&schema["type"]) {
            scalar if SCALARS.contains(&scalar) => json!({"type": scalar}),
            "array" => {
                let items = self.inline(&schema["items"], &format!("{path}[]"), depth + 1);
                json!({"type": "array", "items": items})
            }
            "object" | "" if has_properties => {
                let properties = self.inline_properties(&schema["properties"], path, depth);
                let mut object = json!({"type": "object", "properties": properties});
                if is_open {
                    object[KEEP_UNKNOWN] = json!(true);
                }
                object
            }
            "object" | "" if map_values.is_object() => {
                let values = self.inline(map_values, &format!("{path}.*"), depth + 1);
                json!({"type": "object", "additionalProperties": values})
            }
            "object" => json!({"type": "object", KEEP_UNKNOWN: true}),
            _ if is_open => json!({KEEP_UNKNOWN: true}),
            _ => self.any_value(path, "has no type"),
        }
    }

    fn inline_properties(
        &mut self,
        properties: &'a Value,
        path: &str,
        depth: usize,
    ) -> Map<String, Value> {
        let mut inlined = Map::new();
        for (name, schema) in fields(properties) {
            let mut field = self.inline(schema, &format!("{path}.{name}"), depth + 1);
            // Go clients send null for a zero time, and for a nil pointer, list or map. Before
            // Kubernetes 1.20 the API server refuses that unless the field is nullable.
            if field["format"] == "date-time" || !SCALARS.contains(&text(&field["type"])) {
                field["nullable"] = json!(true);
            }
            inlined.insert(name.clone(), field);
        }
        inlined
    }

    /// A schema that accepts and keeps anything, with a note of why it was needed.
    fn any_value(&mut self, path: &str, reason: &str) -> Value {
        if self.nodes <= MAX_NODES {
            self.notes
                .insert(format!("{path} {reason}, so any value is kept there"));
        }
        json!({KEEP_UNKNOWN: true})
    }
}

/// The schema for one of the Go types whose JSON differs from what their definitions say.
fn well_known_schema(reference: &str) -> Option<Value> {
    let schema = if reference.ends_with("runtime.RawExtension")
        || reference.ends_with(".FieldsV1")
        || (reference.contains("apiextensions") && reference.ends_with(".JSON"))
    {
        json!({KEEP_UNKNOWN: true})
    } else if reference.ends_with("intstr.IntOrString") || reference.ends_with("resource.Quantity")
    {
        json!({"x-kubernetes-int-or-string": true})
    } else if reference.ends_with("v1.Time") || reference.ends_with("v1.MicroTime") {
        json!({"type": "string", "format": "date-time"})
    } else if reference.ends_with("v1.Duration") {
        json!({"type": "string"})
    } else if reference.ends_with("v1.ObjectMeta") {
        json!({"type": "object", KEEP_UNKNOWN: true})
    } else {
        return None;
    };
    Some(schema)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The schema for the definition `K`.
    fn schema_of(definitions: Value, notes: &mut BTreeSet<String>) -> Result<Value, SchemaError> {
        let document = json!({"definitions": definitions});
        root(&document, "K", &document["definitions"]["K"], notes)
    }

    fn reference(name: &str) -> Value {
        json!({"$ref": format!("#/definitions/{name}")})
    }

    #[test]
    fn what_cannot_be_expressed_is_kept_unchecked_and_noted() {
        let definitions = json!({
            "K": {"properties": {
                "tree": reference("Tree"),
                "lost": reference("Lost"),
                "either": {"oneOf": [{}, {}]},
                "size": {"type": "integer", "minimum": 1},
            }},
            "Tree": {"type": "array", "items": reference("Tree")},
        });
        let mut notes = BTreeSet::new();
        let schema = schema_of(definitions, &mut notes).unwrap();

        let properties = &schema["properties"];
        assert_eq!(properties["tree"]["items"], json!({KEEP_UNKNOWN: true}));
        assert_eq!(properties["size"], json!({"type": "integer"}));
        assert_eq!(
            notes.iter().collect::<Vec<_>>(),
            [
                "K.either has several possible shapes, so any value is kept there",
                "K.lost refers to #/definitions/Lost, which the document lacks, so any value is \
                 kept there",
                "K.tree[] contains itself, so any value is kept there",
                "K: left out, since stored objects need not obey them: minimum",
            ]
        );
    }

    #[test]
    fn references_that_multiply_are_refused_quickly() {
        // Each of 15 levels refers to the next one 10 times.
        let mut definitions = json!({});
        let mut name = "K".to_owned();
        for level in 1..=15 {
            let next = level.to_string();
            let properties: Map<String, Value> = (0..10)
                .map(|field| (field.to_string(), reference(&next)))
                .collect();
            definitions[name] = json!({"properties": properties});
            name = next;
        }

        let error = schema_of(definitions, &mut BTreeSet::new()).unwrap_err();
        assert_eq!(error.to_string(), "its schema has more than 20000 fields");
    }
}
