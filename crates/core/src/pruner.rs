//! Pruning by a CRD's schema, without an API server.

use crate::schema::Schema;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde_json::Value;

/// Removes from a value all that a CRD with some schema would drop, or refuse for its type.
///
/// It shows what would be left of an object before the object is written, as a migration needs to
/// know. It looks only at field names and types, and not at bounds, enums, patterns or CEL rules.
/// Unlike the API server, it keeps `apiVersion`, `kind` and `metadata` only as far as the schema
/// describes them.
#[derive(Clone, Debug)]
pub struct Pruner(Schema);

impl Pruner {
    /// The pruner for a structural schema.
    pub fn new(schema: &JSONSchemaProps) -> Self {
        Self(schema.into())
    }

    /// Removes unknown fields, null fields and fields of the wrong type. A list item of the wrong
    /// type becomes its type's zero value, so that later items keep their positions.
    pub fn prune(&self, value: &mut Value) {
        self.0.prune(value);
    }
}
