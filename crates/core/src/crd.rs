//! Assembles one CRD from the derived CRDs of a kind's versions.

use crate::schema::{Schema, Shape};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceDefinitionVersion, JSON, JSONSchemaProps,
        JSONSchemaPropsOrBool,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// Takes the names from the stored version's CRD, and the versions from all.
pub(crate) fn assemble(
    mut stored: CustomResourceDefinition,
    older: impl IntoIterator<Item = CustomResourceDefinition>,
) -> CustomResourceDefinition {
    let older = older.into_iter().flat_map(|crd| crd.spec.versions);
    stored
        .spec
        .versions
        .extend(older.map(|version| CustomResourceDefinitionVersion {
            storage: false,
            ..version
        }));
    for version in &mut stored.spec.versions {
        let root = version
            .schema
            .as_mut()
            .and_then(|schema| schema.open_api_v3_schema.as_mut());
        // The derive demands `spec`. Admission reports what a missing one lacks, field by field.
        if let Some(root) = root {
            root.required = None;
            root.properties
                .iter_mut()
                .filter_map(|fields| fields.get_mut("spec"))
                .for_each(admit_null_texts);
        }
    }
    stored
}

pub(crate) fn default_observed_generation(crd: &mut CustomResourceDefinition) {
    let root = crd
        .spec
        .versions
        .first_mut()
        .and_then(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    if let Some(status) = root.and_then(|root| root.properties.as_mut()?.get_mut("status")) {
        status.default = Some(JSON(unobserved_status()));
    }
}

pub(crate) fn unobserved_status() -> Value {
    json!({"observedGeneration": -1})
}

/// `key:` in a label map is a null, which Kubernetes' own kinds read as `""`. The API server would drop the entry before
/// admission could do the same.
fn admit_null_texts(schema: &mut JSONSchemaProps) {
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties
        && entry.type_.as_deref() == Some("string")
    {
        entry.nullable = Some(true);
    }
    schema
        .properties
        .iter_mut()
        .flat_map(|fields| fields.values_mut())
        .for_each(admit_null_texts);
}

/// The schema of a whole object at the CRD's first version, with the fields that every object has.
pub(crate) fn object_schema(crd: &CustomResourceDefinition) -> Schema {
    let root = crd
        .spec
        .versions
        .first()
        .and_then(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref());
    let mut schema = Schema::from(root.unwrap_or(&JSONSchemaProps::default()));
    if let Shape::Struct(fields) = &mut schema.shape {
        let text = Schema {
            nullable: false,
            shape: Shape::Text,
        };
        fields.insert("apiVersion".to_owned(), text.clone());
        fields.insert("kind".to_owned(), text);
        fields.insert("metadata".to_owned(), metadata_schema());
    }
    schema
}

fn metadata_schema() -> Schema {
    let generator = SchemaSettings::openapi3()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let props = serde_json::from_value(generator.into_root_schema_for::<ObjectMeta>().to_value());
    let mut schema = Schema::from(&props.unwrap_or_default());
    if let Shape::Struct(fields) = &mut schema.shape {
        fields.values_mut().for_each(|field| field.nullable = true);
        fields.insert(
            "managedFields".to_owned(),
            Schema {
                nullable: true,
                shape: Shape::Any,
            },
        );
    }
    schema
}
