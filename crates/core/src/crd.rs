//! Builds one CRD from the derived CRDs of a kind's versions.

use crate::schema::{Merge, Schema, Shape};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceDefinitionVersion, JSON, JSONSchemaProps,
        JSONSchemaPropsOrBool,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::core::crd::merge_crds;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// One CRD with the versions in their order. The first is the stored one.
pub(crate) fn merge(mut crds: Vec<CustomResourceDefinition>) -> CustomResourceDefinition {
    let stored_version = version_name(&crds[0]).to_owned();
    // The stored version decides on the short names and the categories.
    let names = crds[0].spec.names.clone();
    for crd in &mut crds {
        crd.spec.names.clone_from(&names);
    }
    // `merge_crds` appends the other versions from last to first.
    crds[1..].reverse();

    #[expect(
        clippy::expect_used,
        reason = "the CRDs come from the program's own types, and not from input"
    )]
    let mut crd = merge_crds(crds, &stored_version).expect("each type's CRD has one version");

    for root in crd.spec.versions.iter_mut().filter_map(root_schema) {
        // The derive requires `spec`. Without that, admission can report each field that a missing
        // spec lacks.
        root.required = None;
        if let Some(spec) = property(root, "spec") {
            allow_null_map_values(spec);
        }
    }
    crd
}

/// The name of a derived CRD's one version.
pub(crate) fn version_name(crd: &CustomResourceDefinition) -> &str {
    let version = crd.spec.versions.first();
    version.map_or("", |version| &version.name)
}

/// Whether some version has a status subresource.
pub(crate) fn has_status(crd: &CustomResourceDefinition) -> bool {
    let versions = crd.spec.versions.iter();
    versions
        .filter_map(|version| version.subresources.as_ref())
        .any(|subresources| subresources.status.is_some())
}

/// Makes [`unobserved_status`] the default status of a derived CRD.
pub(crate) fn default_observed_generation(crd: &mut CustomResourceDefinition) {
    if let Some(root) = crd.spec.versions.first_mut().and_then(root_schema)
        && let Some(status) = property(root, "status")
    {
        status.default = Some(JSON(unobserved_status()));
    }
}

/// The status of an object that no controller has seen yet.
pub(crate) fn unobserved_status() -> Value {
    json!({"observedGeneration": -1})
}

fn root_schema(version: &mut CustomResourceDefinitionVersion) -> Option<&mut JSONSchemaProps> {
    version.schema.as_mut()?.open_api_v3_schema.as_mut()
}

fn property<'a>(schema: &'a mut JSONSchemaProps, name: &str) -> Option<&'a mut JSONSchemaProps> {
    schema.properties.as_mut()?.get_mut(name)
}

/// Makes the values of every map of strings nullable.
///
/// In YAML, `key:` in a label map is a null, which Kubernetes' own kinds read as `""`. Admission
/// does the same, but the API server would drop an entry that is not nullable before calling it.
fn allow_null_map_values(schema: &mut JSONSchemaProps) {
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties
        && entry.type_.as_deref() == Some("string")
    {
        entry.nullable = Some(true);
    }
    if let Some(fields) = &mut schema.properties {
        for field in fields.values_mut() {
            allow_null_map_values(field);
        }
    }
}

/// The schema of a whole object of a derived CRD, with the fields that every object has.
pub(crate) fn object_schema(crd: &CustomResourceDefinition) -> Schema {
    let version = crd.spec.versions.first();
    let root = version.and_then(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref());
    let mut schema = Schema::from(root.unwrap_or(&JSONSchemaProps::default()));

    if let Shape::Struct(fields) = &mut schema.shape {
        let text = Schema::of(Shape::Text);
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
        for field in fields.values_mut() {
            field.nullable = true;
        }
        let anything = Schema {
            nullable: true,
            ..Schema::of(Shape::Any)
        };
        for (name, merge) in [
            ("finalizers", Merge::Set),
            ("ownerReferences", Merge::Keys(vec!["uid".to_owned()])),
        ] {
            if let Some(list) = fields.get_mut(name) {
                list.merge = merge;
            }
        }
        fields.insert("managedFields".to_owned(), anything);
    }
    schema
}
