//! One kind, in all its versions.

use crate::{
    Conversion, ConversionError,
    admission::{Defaulter, ErasedRules, Rules, Validator},
    conversion::{Converter, Document, Outline, Spelling},
    crd,
    schema::Schema,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use std::sync::OnceLock;

/// A kind's versions, with the conversions between them and the rules for admitting its objects.
pub struct Kind {
    /// Without its schemas, which take megabytes as trees and which only manifests need.
    crd: CustomResourceDefinition,
    schemas: Vec<String>,
    whole_crd: OnceLock<CustomResourceDefinition>,
    outline: Outline,
    defaults_status: bool,
    pub(crate) stored: Version,
    pub(crate) older: Vec<Version>,
    pub(crate) rules: Box<dyn ErasedRules>,
}

pub(crate) struct Version {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    /// The way to the stored version and back. The stored version has none.
    pub(crate) converter: Option<Converter>,
}

impl Version {
    pub(crate) fn has_spec(&self) -> bool {
        self.schema.at("spec").is_some()
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.converter
            .iter()
            .flat_map(|converter| &converter.spellings)
    }
}

/// Builds a [`Kind`] whose stored version is `K`.
pub struct KindBuilder<K> {
    crd: CustomResourceDefinition,
    older: Vec<(CustomResourceDefinition, Conversion)>,
    rules: Rules<K>,
    defaults_status: bool,
}

impl<K: CustomResourceExt + Clone + Serialize + DeserializeOwned + 'static> KindBuilder<K> {
    /// Serves an older version too, converted by `table`.
    pub fn also_serves<Old: CustomResourceExt>(mut self, table: Conversion) -> Self {
        self.older.push((Old::crd(), table));
        self
    }

    /// Fills in unset fields on create and update, at every version.
    pub fn defaulter(mut self, defaulter: impl Defaulter<K>) -> Self {
        self.rules.defaulter = Some(Box::new(defaulter));
        self
    }

    /// As [`defaulter`](Self::defaulter) and after it, for writes by anyone but the operator's own controllers.
    ///
    /// It suits records that only the controllers should change. It is no defence: they are known by their field manager.
    pub fn external_defaulter(mut self, defaulter: impl Defaulter<K>) -> Self {
        self.rules.external_defaulter = Some(Box::new(defaulter));
        self
    }

    /// Checks creates, updates and scaling, at every version.
    pub fn validator(mut self, validator: impl Validator<K>) -> Self {
        self.rules.validator = Some(Box::new(validator));
        self
    }

    /// Refuses to delete an object for which `guard` finds a fault.
    pub fn deletion_guard(mut self, guard: fn(&K) -> Option<crate::Fault>) -> Self {
        self.rules.deletion_guard = Some(guard);
        self
    }

    /// Gives an object without a status one whose `observedGeneration` is -1.
    ///
    /// Helm, Flux and other users of kstatus take an object with no status for ready. The status type must have that
    /// field and require no other, and the controller must set it. Older versions go on showing no status.
    pub fn pending_until_observed(mut self) -> Self {
        crd::default_observed_generation(&mut self.crd);
        self.defaults_status = true;
        self
    }

    /// Annotates the CRD, and not the objects.
    pub fn crd_annotation(mut self, key: &str, value: &str) -> Self {
        self.crd
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(key.to_owned(), value.to_owned());
        self
    }

    /// The finished kind.
    pub fn build(self) -> Kind {
        let version = |crd: &CustomResourceDefinition| Version {
            name: crd
                .spec
                .versions
                .first()
                .map(|version| version.name.clone())
                .unwrap_or_default(),
            schema: crd::object_schema(crd),
            converter: None,
        };
        let stored = version(&self.crd);
        let paths = Vec::from_iter(self.older.iter().flat_map(|(_, table)| table.paths()));
        let outline = Outline::of(
            paths
                .iter()
                .map(String::as_str)
                .chain(["metadata.annotations"]),
        );
        let (older_crds, older): (Vec<_>, Vec<_>) = (self.older.into_iter())
            .map(|(crd, table)| {
                let mut old = version(&crd);
                old.converter = Some(Converter::new(
                    table,
                    &crd.spec.group,
                    &old.schema,
                    &stored.schema,
                ));
                (crd, old)
            })
            .unzip();
        let mut crd = crd::assemble(self.crd, older_crds);
        let schemas = crd
            .spec
            .versions
            .iter_mut()
            .map(|it| serde_json::to_string(&it.schema.take()).unwrap_or_default())
            .collect();
        Kind {
            crd,
            schemas,
            whole_crd: OnceLock::new(),
            outline,
            defaults_status: self.defaults_status,
            stored,
            older,
            rules: Box::new(self.rules),
        }
    }
}

impl Kind {
    /// Starts a kind that is stored as `K`. Defaults and validation are written against that type alone.
    pub fn stored_as<K: CustomResourceExt>() -> KindBuilder<K> {
        KindBuilder {
            crd: K::crd(),
            older: Vec::new(),
            rules: Rules::default(),
            defaults_status: false,
        }
    }

    /// The CRD with every version, but without the address of a conversion webhook.
    pub fn crd(&self) -> &CustomResourceDefinition {
        self.whole_crd.get_or_init(|| {
            let mut crd = self.crd.clone();
            for (version, schema) in crd.spec.versions.iter_mut().zip(&self.schemas) {
                version.schema = serde_json::from_str(schema).unwrap_or_default();
            }
            crd
        })
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.crd.spec.group
    }

    /// The name in an object's `kind` field.
    pub fn name(&self) -> &str {
        &self.crd.spec.names.kind
    }

    /// The name in URLs and RBAC rules.
    pub fn plural(&self) -> &str {
        &self.crd.spec.names.plural
    }

    /// The versions' names, the stored one first.
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.all_versions().map(|version| version.name.as_str())
    }

    /// Whether it has a status subresource.
    pub fn has_status(&self) -> bool {
        self.crd
            .spec
            .versions
            .iter()
            .any(|version| version.subresources.iter().any(|sub| sub.status.is_some()))
    }

    /// Whether it has a scale subresource.
    pub fn has_scale(&self) -> bool {
        self.replicas_path(&self.stored).is_some()
    }

    /// Whether deletes need admission.
    pub fn guards_deletion(&self) -> bool {
        self.rules.guards_deletion()
    }

    pub(crate) fn converters(&self) -> impl Iterator<Item = &Converter> {
        self.older.iter().flat_map(|old| &old.converter)
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.older.iter().flat_map(Version::spellings)
    }

    /// Converts an object, or any fragment of one, to the version named `to`.
    pub fn convert(&self, object: &Value, to: &str) -> Result<Value, ConversionError> {
        self.convert_to_value(object.into(), to)
    }

    pub(crate) fn convert_owned(&self, object: Value, to: &str) -> Result<Value, ConversionError> {
        self.convert_to_value(object.into(), to)
    }

    fn convert_to_value(
        &self,
        mut document: Document<'_>,
        to: &str,
    ) -> Result<Value, ConversionError> {
        self.convert_document(&mut document, to)?;
        Ok(document.into_value()?)
    }

    /// As [`convert`](Self::convert), on JSON text. Fields that stay put are copied unread, however deep they nest.
    pub fn convert_raw(
        &self,
        object: &RawValue,
        to: &str,
    ) -> Result<Box<RawValue>, ConversionError> {
        let mut text = Vec::new();
        self.write_converted(object.get(), to, &mut text)?;
        Ok(serde_json::from_slice(&text)?)
    }

    /// As [`convert_raw`](Self::convert_raw), onto the end of `text`. `object` must be well formed.
    #[doc(hidden)]
    pub fn write_converted(
        &self,
        object: &str,
        to: &str,
        text: &mut Vec<u8>,
    ) -> Result<(), ConversionError> {
        let mut document = self.outline.open(object);
        self.convert_document(&mut document, to)?;
        Ok(document.write(text)?)
    }

    /// Returns whether the annotations had room for everything that had to be carried.
    pub(crate) fn convert_document(
        &self,
        document: &mut Document<'_>,
        to: &str,
    ) -> Result<bool, ConversionError> {
        let api_version = document
            .text("apiVersion")
            .ok_or(ConversionError::NoApiVersion)?;
        let from = self.version(&api_version)?;
        let to = self.version(to)?;
        if from.name == to.name {
            return Ok(true);
        }
        let fits_stored = from
            .converter
            .as_ref()
            .is_none_or(|converter| converter.to_new(document));
        // The API server puts it back whenever it reads the stored version.
        if self.defaults_status
            && to.converter.is_some()
            && document.get("status").is_some_and(is_unobserved)
        {
            document.take("status");
        }
        let fits_target = to
            .converter
            .as_ref()
            .is_none_or(|converter| converter.to_old(document));
        document.set_text("apiVersion", &self.api_version(to));
        Ok(fits_stored && fits_target)
    }

    /// Finds a version by its name, with or without the group.
    pub(crate) fn version(&self, name: &str) -> Result<&Version, ConversionError> {
        let bare = name
            .strip_prefix(self.group())
            .and_then(|rest| rest.strip_prefix('/'))
            .unwrap_or(name);
        self.all_versions()
            .find(|version| version.name == bare)
            .ok_or_else(|| ConversionError::UnknownVersion {
                kind: self.name().to_owned(),
                version: name.to_owned(),
                known: self.versions().collect::<Vec<_>>().join(", "),
            })
    }

    pub(crate) fn all_versions(&self) -> impl Iterator<Item = &Version> {
        std::iter::once(&self.stored).chain(&self.older)
    }

    pub(crate) fn api_version(&self, version: &Version) -> String {
        format!("{}/{}", self.group(), version.name)
    }

    /// The dotted path of the count that the scale subresource sets.
    pub(crate) fn replicas_path(&self, version: &Version) -> Option<&str> {
        let served = self
            .crd
            .spec
            .versions
            .iter()
            .find(|served| served.name == version.name)?;
        served
            .subresources
            .as_ref()?
            .scale
            .as_ref()?
            .spec_replicas_path
            .strip_prefix('.')
    }
}

fn is_unobserved(status: &mut Document<'_>) -> bool {
    let is_alone = status.fields().is_some_and(|fields| fields.0.len() == 1);
    is_alone
        && status
            .get("observedGeneration")
            .is_some_and(|generation| generation.to_json() == "-1")
}
