//! The structure that a CRD's schema gives an object.

use crate::location::{Location, Segment};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Value, json};
use std::{collections::BTreeMap, ops::RangeInclusive};

/// A structural schema, reduced to what admission, conversion and their tests need.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schema {
    pub(crate) nullable: bool,
    /// Whether the object that has this field requires it.
    pub(crate) required: bool,
    pub(crate) shape: Shape,
    pub(crate) merge: Merge,
    /// The values of an enum. For any other field, it is empty.
    pub(crate) choices: Vec<Value>,
    pub(crate) example: Option<Box<Value>>,
    /// The bounds of an integer.
    pub(crate) range: RangeInclusive<i64>,
}

/// How server-side apply divides a list or an object among managers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Merge {
    /// By field or map key.
    Granular,
    Atomic,
    /// By the items' values.
    Set,
    /// By these fields of the items.
    Keys(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Any,
    Bool,
    Int32,
    Int64,
    Number,
    Text,
    Time,
    IntOrText,
    List(Box<Schema>),
    Map(Box<Schema>),
    Struct(BTreeMap<String, Schema>),
}

impl From<&JSONSchemaProps> for Schema {
    fn from(props: &JSONSchemaProps) -> Self {
        let shape = match (props.type_.as_deref(), props.format.as_deref()) {
            _ if props.x_kubernetes_int_or_string == Some(true) => Shape::IntOrText,
            _ if props.x_kubernetes_preserve_unknown_fields == Some(true) => Shape::Any,
            (Some("boolean"), _) => Shape::Bool,
            (Some("integer"), Some("int32")) => Shape::Int32,
            (Some("integer"), _) => Shape::Int64,
            (Some("number"), _) => Shape::Number,
            (Some("string"), Some("date-time")) => Shape::Time,
            (Some("string"), _) => Shape::Text,
            (Some("array"), _) => array_shape(props),
            (Some("object"), _) => object_shape(props),
            _ => Shape::Any,
        };
        Self {
            nullable: props.nullable == Some(true),
            merge: merge_of(props),
            choices: props
                .enum_
                .iter()
                .flatten()
                .map(|choice| choice.0.clone())
                .filter(|choice| !choice.is_null())
                .collect(),
            example: props.example.clone().map(|example| Box::new(example.0)),
            range: range_of(props),
            ..Self::of(shape)
        }
    }
}

fn merge_of(props: &JSONSchemaProps) -> Merge {
    match props.x_kubernetes_list_type.as_deref() {
        Some("map") => Merge::Keys(props.x_kubernetes_list_map_keys.clone().unwrap_or_default()),
        Some("set") => Merge::Set,
        _ if props.type_.as_deref() == Some("array") => Merge::Atomic,
        _ if props.x_kubernetes_map_type.as_deref() == Some("atomic") => Merge::Atomic,
        _ => Merge::Granular,
    }
}

fn range_of(props: &JSONSchemaProps) -> RangeInclusive<i64> {
    let largest = match props.format.as_deref() {
        Some("uint32") => u32::MAX.into(),
        _ => i64::MAX,
    };
    let minimum = props.minimum.map_or(i64::MIN, |bound| bound as i64);
    let maximum = props.maximum.map_or(largest, |bound| bound as i64);
    minimum..=maximum.max(minimum)
}

fn array_shape(props: &JSONSchemaProps) -> Shape {
    match &props.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => Shape::List(Box::new(item.as_ref().into())),
        _ => Shape::Any,
    }
}

fn object_shape(props: &JSONSchemaProps) -> Shape {
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &props.additional_properties {
        return Shape::Map(Box::new(entry.as_ref().into()));
    }
    let mut fields = BTreeMap::new();
    for (name, field) in props.properties.iter().flatten() {
        let field = Schema {
            required: props
                .required
                .iter()
                .flatten()
                .any(|required| required == name),
            ..field.into()
        };
        fields.insert(name.clone(), field);
    }
    Shape::Struct(fields)
}

impl Schema {
    /// A schema that says nothing but the type.
    pub(crate) fn of(shape: Shape) -> Self {
        Self {
            nullable: false,
            required: false,
            shape,
            merge: Merge::Granular,
            choices: Vec::new(),
            example: None,
            range: i64::MIN..=i64::MAX,
        }
    }

    /// The schema of a field, a list item or a map value. Below a field that takes any JSON, there
    /// is any JSON too.
    pub(crate) fn child(&self, segment: &Segment) -> Option<&Self> {
        match &self.shape {
            Shape::Any => Some(self),
            Shape::List(item) | Shape::Map(item) if *segment != Segment::All => Some(item),
            Shape::Struct(fields) => fields.get(segment.name()?),
            _ => None,
        }
    }

    pub(crate) fn find(&self, location: &Location) -> Option<&Self> {
        location.0.iter().try_fold(self, Self::child)
    }

    /// The fields by which a list's items are known: its map keys, or else `name`, as is the custom
    /// in Kubernetes.
    pub(crate) fn item_keys(&self) -> Vec<String> {
        match (&self.merge, &self.shape) {
            (Merge::Keys(keys), _) => keys.clone(),
            (_, Shape::List(item)) if item.at("name").is_some() => vec!["name".to_owned()],
            _ => Vec::new(),
        }
    }

    /// A simple value that has all that is required: the example, if there is one.
    pub(crate) fn minimal(&self) -> Value {
        match (
            &self.shape,
            self.example.as_deref().or(self.choices.first()),
        ) {
            (_, Some(choice)) => choice.clone(),
            (Shape::Struct(fields), _) => fields
                .iter()
                .filter(|(_, field)| field.required)
                .map(|(name, field)| (name.clone(), field.minimal()))
                .collect(),
            (Shape::Time, _) => json!("1970-01-01T00:00:00Z"),
            _ => self.zero(),
        }
    }

    /// The schema of the field at a dotted path.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        self.find(&Location::parse(path))
    }

    /// The zero value, as in Go.
    pub(super) fn zero(&self) -> Value {
        match self.shape {
            Shape::Any | Shape::Time => Value::Null,
            Shape::Bool => json!(false),
            Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrText => json!(0),
            Shape::Text => json!(""),
            Shape::List(_) => json!([]),
            Shape::Map(_) | Shape::Struct(_) => json!({}),
        }
    }
}
