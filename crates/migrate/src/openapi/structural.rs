//! Turns an OpenAPI definition into a structural schema that accepts all that its server accepted.

use super::{
    field_path::{FieldPath, SCALARS},
    lists::{LIST_TYPE, MergedList, atomic_note},
};
use crate::object::{fields, items, text};
use serde_json::{Map, Value, json};
use slipway_core::Format;
use std::collections::{BTreeMap, BTreeSet};

const MAX_DEPTH: usize = 40;
/// Inlining references can make a schema grow exponentially, and etcd takes no CRD much larger.
const MAX_NODES: usize = 20_000;
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(super) const UNENFORCED_NOTE: &str = "left out, since stored objects need not obey them";
/// Keywords that are left out. An aggregated server does not enforce its document, so stored
/// objects and clients may break any of them.
const UNENFORCED: [&str; 13] = [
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
];

/// Why a definition cannot be a CRD's schema.
#[derive(Debug, thiserror::Error)]
pub(super) enum SchemaError {
    #[error("its schema has more than {MAX_NODES} fields")]
    TooLarge,
    #[error("its definition is not an object")]
    NotAnObject,
}

/// A kind's definition as a CRD can have it.
#[derive(Debug)]
pub(super) struct Schema {
    /// Its lists are all atomic so far.
    pub(super) root: Value,
    /// Each place where a definition was inlined, with the definition's name.
    pub(super) titles: BTreeMap<FieldPath, String>,
    /// Those definitions by name, as the document has them.
    pub(super) definitions: BTreeMap<String, Value>,
    pub(super) merged_lists: Vec<MergedList>,
    /// What it could not express.
    pub(super) notes: BTreeSet<String>,
}

/// Walks one kind's definition, and replaces each reference by what it refers to.
struct Inliner<'a> {
    document: &'a Value,
    kind: &'a str,
    notes: BTreeSet<String>,
    merged_lists: Vec<MergedList>,
    titles: BTreeMap<FieldPath, String>,
    definitions: BTreeMap<String, Value>,
    /// The references being inlined, outermost first.
    open_references: Vec<&'a str>,
    nodes: usize,
    /// Those of the [`UNENFORCED`] keywords that the definition uses.
    left_out: BTreeSet<&'static str>,
}

/// The schema for a kind's CRD.
pub(super) fn root(
    document: &Value,
    kind: &str,
    definition: &Value,
) -> Result<Schema, SchemaError> {
    let mut inliner = Inliner {
        document,
        kind,
        notes: BTreeSet::new(),
        merged_lists: Vec::new(),
        titles: BTreeMap::new(),
        definitions: BTreeMap::new(),
        open_references: Vec::new(),
        nodes: 0,
        left_out: BTreeSet::new(),
    };
    let mut schema = inliner.inline(definition, &FieldPath::default(), 0);
    if inliner.nodes > MAX_NODES {
        return Err(SchemaError::TooLarge);
    }
    if schema["type"] != "object" {
        return Err(SchemaError::NotAnObject);
    }

    if !inliner.left_out.is_empty() {
        let keywords: Vec<&str> = inliner.left_out.into_iter().collect();
        inliner.notes.insert(format!(
            "{kind}: {UNENFORCED_NOTE}: {}",
            keywords.join(", ")
        ));
    }

    // The API server does not let a CRD define these fields any further.
    if schema["properties"].is_object() {
        schema["properties"]["apiVersion"] = json!({"type": "string"});
        schema["properties"]["kind"] = json!({"type": "string"});
        schema["properties"]["metadata"] = json!({"type": "object"});
        inliner.titles.retain(|path, _| !path.is_under("metadata"));
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove(MAP_TYPE);
    }
    Ok(Schema {
        root: schema,
        titles: inliner.titles,
        definitions: inliner.definitions,
        merged_lists: inliner.merged_lists,
        notes: inliner.notes,
    })
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, schema: &'a Value, path: &FieldPath, depth: usize) -> Value {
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
        if schema["format"] == "byte" && inlined["type"] == "string" {
            // A CRD with that format refuses an empty string, which is how Go writes no bytes.
            inlined["pattern"] = json!(Format::Base64.pattern().as_str());
        } else if schema["format"].is_string() && inlined["type"].is_string() {
            inlined["format"] = schema["format"].clone();
        }
        if schema[MAP_TYPE].is_string() && inlined["type"] == "object" {
            inlined[MAP_TYPE] = schema[MAP_TYPE].clone();
        }
        if inlined["type"] == "array" {
            self.read_list_type(schema, &mut inlined, path);
        }
        for keyword in UNENFORCED {
            if !schema[keyword].is_null() {
                self.left_out.insert(keyword);
            }
        }
        inlined
    }

    fn read_list_type(&mut self, list: &'a Value, inlined: &mut Value, path: &FieldPath) {
        if list[LIST_TYPE].is_string() {
            // A field's own list type outranks that of the definition which it refers to.
            self.merged_lists.retain(|merged| merged.path != *path);
        }
        if list[LIST_TYPE] == "atomic" {
            inlined[LIST_TYPE] = json!("atomic");
        }
        let item = self.resolve(&self.resolve(list)["items"]);
        match MergedList::read(path, list, item, &inlined["items"]) {
            Ok(merged) => self.merged_lists.extend(merged),
            Err(obstacle) => {
                self.notes.insert(atomic_note(self.kind, path, &obstacle));
            }
        }
    }

    /// The definition that a schema refers to, or else the schema itself.
    fn resolve(&self, mut schema: &'a Value) -> &'a Value {
        for _ in 0..MAX_DEPTH {
            if let Some(definition) = self.definition(text(&schema["$ref"])) {
                schema = definition;
            } else if let [only] = items(&schema["allOf"]) {
                schema = only;
            } else {
                break;
            }
        }
        schema
    }

    fn definition(&self, reference: &str) -> Option<&'a Value> {
        self.document.pointer(reference.strip_prefix('#')?)
    }

    fn inline_reference(&mut self, reference: &'a str, path: &FieldPath, depth: usize) -> Value {
        let name = reference.rsplit('/').next().unwrap_or(reference);
        self.titles.insert(path.clone(), name.to_owned());
        if let Some(schema) = well_known_schema(reference) {
            return schema;
        }
        if self.open_references.contains(&reference) {
            return self.any_value(path, "contains itself");
        }
        let Some(definition) = self.definition(reference) else {
            let reason = format!("refers to {reference}, which the document lacks");
            return self.any_value(path, &reason);
        };

        let known = self.definitions.entry(name.to_owned());
        known.or_insert_with(|| definition.clone());

        self.open_references.push(reference);
        let inlined = self.inline(definition, path, depth + 1);
        self.open_references.pop();
        inlined
    }

    fn inline_type(&mut self, schema: &'a Value, path: &FieldPath, depth: usize) -> Value {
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
                let items = self.inline(&schema["items"], &path.each_item(), depth + 1);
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
                let values = self.inline(map_values, &path.each_value(), depth + 1);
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
        path: &FieldPath,
        depth: usize,
    ) -> Map<String, Value> {
        let mut inlined = Map::new();
        for (name, schema) in fields(properties) {
            let mut field = self.inline(schema, &path.field(name), depth + 1);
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
    fn any_value(&mut self, path: &FieldPath, reason: &str) -> Value {
        if self.nodes <= MAX_NODES {
            let kind = self.kind;
            self.notes
                .insert(format!("{kind}{path} {reason}, so any value is kept there"));
        }
        json!({KEEP_UNKNOWN: true})
    }
}

/// The schema for one of the Go types whose JSON differs from what their definitions say.
fn well_known_schema(reference: &str) -> Option<Value> {
    // Where an old server's definition differs from the cluster's, the cluster's document has it
    // under a name that ends in `_v2` or the like.
    let reference = match reference.rsplit_once("_v") {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => reference,
    };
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
    fn schema_of(definitions: Value) -> Result<Schema, SchemaError> {
        let document = json!({"definitions": definitions});
        root(&document, "K", &document["definitions"]["K"])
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
        let schema = schema_of(definitions).unwrap();

        let properties = &schema.root["properties"];
        assert_eq!(properties["tree"]["items"], json!({KEEP_UNKNOWN: true}));
        assert_eq!(properties["size"], json!({"type": "integer"}));
        assert_eq!(
            schema.notes.iter().collect::<Vec<_>>(),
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
    fn a_well_known_type_is_known_under_the_name_that_the_aggregator_gives_it() {
        let name = "io.k8s.apimachinery.pkg.runtime.RawExtension_v2";
        let definitions = json!({
            "K": {"properties": {"parameters": reference(name)}},
            name: {"properties": {"Raw": {"type": "string"}}},
        });
        assert_eq!(
            schema_of(definitions).unwrap().root["properties"]["parameters"],
            json!({KEEP_UNKNOWN: true, "nullable": true})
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

        let error = schema_of(definitions).unwrap_err();
        assert_eq!(error.to_string(), "its schema has more than 20000 fields");
    }
}
