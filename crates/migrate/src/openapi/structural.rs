//! Inlines a definition into a structural schema that takes all that its server took.

use crate::object::{items, text};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const MAX_DEPTH: usize = 40;
/// References can multiply, and etcd takes no CRD much larger.
const MAX_NODES: usize = 20_000;
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const COPIED: [&str; 3] = ["description", "format", "x-kubernetes-map-type"];
/// An aggregated server does not enforce its document, so stored objects and clients may break any of these.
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

struct Inliner<'a> {
    document: &'a Value,
    notes: &'a mut BTreeSet<String>,
    /// The references being inlined, outermost first.
    trail: Vec<&'a str>,
    nodes: usize,
    left_out: BTreeSet<&'static str>,
}

pub(super) fn root<'a>(
    document: &'a Value,
    kind: &str,
    definition: &'a Value,
    notes: &'a mut BTreeSet<String>,
) -> Result<Value, String> {
    let mut inliner = Inliner {
        document,
        notes,
        trail: Vec::new(),
        nodes: 0,
        left_out: BTreeSet::new(),
    };
    let mut schema = inliner.inline(definition, kind, 0);
    if inliner.nodes > MAX_NODES {
        return Err(format!("its schema has more than {MAX_NODES} fields"));
    } else if schema["type"] != "object" {
        return Err("its definition is not an object".to_owned());
    }
    if !inliner.left_out.is_empty() {
        let keywords = Vec::from_iter(inliner.left_out).join(", ");
        inliner.notes.insert(format!(
            "{kind}: left out, since stored objects need not obey them: {keywords}"
        ));
    }
    if schema["properties"].is_object() {
        // The API server allows a CRD no say in these.
        for (field, type_) in [
            ("apiVersion", "string"),
            ("kind", "string"),
            ("metadata", "object"),
        ] {
            schema["properties"][field] = json!({"type": type_});
        }
    }
    Ok(schema)
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return self.unchecked(path, &format!("nests deeper than {MAX_DEPTH} levels"));
        }
        let mut inlined = match (schema["$ref"].as_str(), items(&schema["allOf"])) {
            (Some(reference), _) => self.follow(reference, path, depth),
            // This is how version 3 puts a description beside a reference.
            (None, [only]) if schema["properties"].is_null() => self.inline(only, path, depth + 1),
            _ => self.shape(schema, path, depth),
        };
        for keyword in COPIED
            .into_iter()
            .filter(|it| {
                schema[it].is_string() && (*it == "description" || inlined["type"].is_string())
            })
            .collect::<Vec<_>>()
        {
            inlined[keyword] = schema[keyword].clone();
        }
        self.left_out.extend(
            UNENFORCED
                .into_iter()
                .filter(|keyword| !schema[keyword].is_null()),
        );
        inlined
    }

    fn follow(&mut self, reference: &'a str, path: &str, depth: usize) -> Value {
        let definition = reference
            .strip_prefix('#')
            .and_then(|pointer| self.document.pointer(pointer));
        // Their Go types write themselves differently from what the document says.
        let is = |name: &str| reference.ends_with(name);
        match definition {
            _ if is("runtime.RawExtension")
                || is(".FieldsV1")
                || (reference.contains("apiextensions") && is(".JSON")) =>
            {
                json!({KEEP_UNKNOWN: true})
            }
            _ if is("intstr.IntOrString") || is("resource.Quantity") => {
                json!({"x-kubernetes-int-or-string": true})
            }
            _ if is("v1.Time") || is("v1.MicroTime") => {
                json!({"type": "string", "format": "date-time"})
            }
            _ if is("v1.Duration") => json!({"type": "string"}),
            _ if is("v1.ObjectMeta") => json!({"type": "object", KEEP_UNKNOWN: true}),
            _ if self.trail.contains(&reference) => self.unchecked(path, "contains itself"),
            None => self.unchecked(
                path,
                &format!("refers to {reference}, which the document lacks"),
            ),
            Some(definition) => {
                self.trail.push(reference);
                let inlined = self.inline(definition, path, depth + 1);
                self.trail.pop();
                inlined
            }
        }
    }

    fn shape(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        let fields = schema["properties"].as_object().filter(|it| !it.is_empty());
        let entries = &schema["additionalProperties"];
        let is_open = schema[KEEP_UNKNOWN] == true || *entries == true || entries.is_object();
        match (text(&schema["type"]), fields) {
            _ if schema["format"] == "int-or-string"
                || schema["x-kubernetes-int-or-string"] == true =>
            {
                json!({"x-kubernetes-int-or-string": true})
            }
            _ if ["allOf", "anyOf", "oneOf", "not"]
                .iter()
                .any(|it| !schema[it].is_null()) =>
            {
                self.unchecked(path, "has several possible shapes")
            }
            (type_ @ ("string" | "integer" | "number" | "boolean"), _) => json!({"type": type_}),
            ("array", _) => {
                json!({"type": "array", "items": self.inline(&schema["items"], &format!("{path}[]"), depth + 1)})
            }
            ("object" | "", Some(fields)) => {
                let fields = Map::from_iter(fields.iter().map(|(name, field)| {
                    (
                        name.clone(),
                        self.field(field, &format!("{path}.{name}"), depth),
                    )
                }));
                let mut object = json!({"type": "object", "properties": fields});
                if is_open {
                    object[KEEP_UNKNOWN] = json!(true);
                }
                object
            }
            ("object" | "", None) if entries.is_object() => {
                json!({"type": "object", "additionalProperties": self.inline(entries, &format!("{path}.*"), depth + 1)})
            }
            ("object", None) => json!({"type": "object", KEEP_UNKNOWN: true}),
            _ if is_open => json!({KEEP_UNKNOWN: true}),
            _ => self.unchecked(path, "has no type"),
        }
    }

    /// Go clients send a null for a zero time and for a nil pointer, list or map. Servers before 1.20 would refuse it.
    fn field(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        let mut field = self.inline(schema, path, depth + 1);
        if field["format"] == "date-time"
            || !["string", "integer", "number", "boolean"].contains(&text(&field["type"]))
        {
            field["nullable"] = json!(true);
        }
        field
    }

    fn unchecked(&mut self, path: &str, why: &str) -> Value {
        if self.nodes <= MAX_NODES {
            self.notes
                .insert(format!("{path} {why}, so any value is kept there"));
        }
        json!({KEEP_UNKNOWN: true})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inline(definitions: Value) -> (Result<Value, String>, Vec<String>) {
        let document = json!({"definitions": definitions});
        let mut notes = BTreeSet::new();
        let schema = root(&document, "K", &document["definitions"]["K"], &mut notes);
        (schema, notes.into_iter().collect())
    }

    #[test]
    fn what_cannot_be_said_is_kept_unchecked_and_noted() {
        let refer = |name: &str| json!({"$ref": format!("#/definitions/{name}")});
        let fields = json!({"tree": refer("Tree"), "lost": refer("Lost"), "either": {"oneOf": [{}, {}]}, "size": {"type": "integer", "minimum": 1}});
        let (schema, notes) = inline(
            json!({"K": {"properties": fields}, "Tree": {"type": "array", "items": refer("Tree")}}),
        );
        let fields = schema.unwrap()["properties"].take();
        assert_eq!(
            (&fields["tree"]["items"], &fields["size"]),
            (&json!({KEEP_UNKNOWN: true}), &json!({"type": "integer"}))
        );
        assert_eq!(
            notes,
            [
                "K.either has several possible shapes, so any value is kept there",
                "K.lost refers to #/definitions/Lost, which the document lacks, so any value is kept there",
                "K.tree[] contains itself, so any value is kept there",
                "K: left out, since stored objects need not obey them: minimum",
            ]
        );
    }

    #[test]
    fn references_that_multiply_are_refused_quickly() {
        let level = |next: usize| json!({"properties": Value::from_iter((0..10).map(|it| (it.to_string(), json!({"$ref": format!("#/definitions/{next}")}))))});
        let definitions = (0..15).map(|it| {
            (
                if it == 0 {
                    "K".to_owned()
                } else {
                    it.to_string()
                },
                level(it + 1),
            )
        });
        assert_eq!(
            inline(definitions.collect()).0.unwrap_err(),
            "its schema has more than 20000 fields"
        );
    }
}
