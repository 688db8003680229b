//! One kind, in all its versions.

use crate::{
    Conversion, ConversionError, Fault, FieldRules, KindError,
    conversion::{Outline, Sides, Spelling},
    crd,
    rules::{Defaulter, ErasedRules, Rules, Validator},
    versions::{Declared, Version, Versions},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use std::sync::OnceLock;

/// A kind's versions, with the conversions between them and the rules for admitting its objects.
///
/// Start one with [`Kind::stored_as`]. It does no I/O: the webhooks call [`mutate`](Self::mutate),
/// [`validate`](Self::validate) and [`convert_list`](Self::convert_list), and a test can call the
/// same methods without a server.
///
/// ```
/// use serde_json::json;
/// use slipway_core::{Fault, Faults, Kind, Path, admission::Request};
/// use slipway_core::{k8s_openapi, kube::{self, CustomResource}};
/// # use {schemars::JsonSchema, serde::{Deserialize, Serialize}};
///
/// #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
/// #[kube(group = "example.com", version = "v1", kind = "Job")]
/// #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
/// struct Spec {
///     command: Option<String>,
///     retries: Option<i32>,
/// }
///
/// fn default(job: &mut Job, _stored: Option<&Job>) {
///     job.spec.retries.get_or_insert(3);
/// }
///
/// fn validate(job: &Job, faults: &mut Faults) {
///     if job.spec.command.is_none() {
///         faults.refuse(Fault::required(Path::new("spec.command"), "say what to run"));
///     }
/// }
///
/// let kind = Kind::stored_as::<Job>().defaulter(default).validator(validate).build();
///
/// let job = json!({"apiVersion": "example.com/v1", "kind": "Job", "metadata": {"name": "a"}});
/// let job = kind.mutate(Request::new(&job, None)).unwrap();
/// assert_eq!(job["spec"], json!({"retries": 3}));
///
/// let verdict = kind.validate(Request::new(&job, None));
/// assert_eq!(verdict.refusals[0].to_string(), "spec.command: Required value: say what to run");
/// ```
pub struct Kind {
    /// The CRD without its schemas. Parsed, those take megabytes, and only manifests need them.
    crd: CustomResourceDefinition,
    /// The schema of each of the CRD's versions, as JSON text.
    schemas: Vec<String>,
    /// The CRD with its schemas, put together when it is first asked for.
    whole_crd: OnceLock<CustomResourceDefinition>,
    pub(crate) outline: Outline,
    pub(crate) has_default_status: bool,
    pub(crate) empty_objects: Vec<EmptyObject>,
    pub(crate) versions: Versions,
    pub(crate) rules: Box<dyn ErasedRules>,
}

/// Builds a [`Kind`] whose stored version is `K`. [`Kind::stored_as`] returns one.
///
/// A kind has at most one defaulter, one validator and so on: a second call replaces the first.
pub struct KindBuilder<K> {
    crd: CustomResourceDefinition,
    conversions: Vec<Declared>,
    rules: Rules<K>,
    has_default_status: bool,
    empty_objects: Vec<EmptyObject>,
}

/// An object that conversion shows even if it is empty. See [`KindBuilder::shows_empty_object`].
pub(crate) struct EmptyObject {
    pub(crate) version: String,
    pub(crate) path: String,
    pub(crate) is_shown: Box<dyn Fn() -> bool + Send + Sync>,
}

impl<K: CustomResourceExt + Clone + Serialize + DeserializeOwned + 'static> KindBuilder<K> {
    /// Serves an older version too. `table` says how it differs from the stored one.
    pub fn also_serves<Old: CustomResourceExt>(self, table: Conversion) -> Self {
        self.converts::<Old, K>(table)
    }

    /// Serves both of these versions. `table` says how `Old` differs from `New`.
    ///
    /// State each version against its neighbour, or against one hub, so that exactly one route
    /// leads from it to the stored version. The order of the calls does not matter, and the tables
    /// stay as they are when another version becomes the stored one.
    ///
    /// A version that is newer than the stored one is validated as strictly as that.
    /// [`Faults::refuse_or_warn`](crate::Faults::refuse_or_warn) only warns at older ones.
    pub fn converts<Old, New>(mut self, table: Conversion) -> Self
    where
        Old: CustomResourceExt,
        New: CustomResourceExt,
    {
        let crds = Sides {
            old: Old::crd(),
            new: New::crd(),
        };
        self.conversions.push((crds, table));
        self
    }

    /// Fills in unset fields on create and update, at every version.
    pub fn defaulter(mut self, defaulter: impl Defaulter<K>) -> Self {
        self.rules.defaulter = Some(Box::new(defaulter));
        self
    }

    /// Runs after the [`defaulter`](Self::defaulter), on writes by anyone but the operator's own
    /// controllers.
    ///
    /// It suits records that only the controllers should change. It is not a security boundary:
    /// the controllers are recognized by their field manager, which any client can send.
    pub fn external_defaulter(mut self, defaulter: impl Defaulter<K>) -> Self {
        self.rules.external_defaulter = Some(Box::new(defaulter));
        self
    }

    /// Checks creates, updates and scaling, at every version.
    pub fn validator(mut self, validator: impl Validator<K>) -> Self {
        self.rules.validator = Some(Box::new(validator));
        self
    }

    /// Defaults and checks that a table states. They run before the [`defaulter`](Self::defaulter)
    /// and the [`validator`](Self::validator), at every version.
    pub fn field_rules(mut self, table: FieldRules) -> Self {
        self.rules.table = table;
        self
    }

    /// Refuses to delete an object for which `guard` finds a fault.
    pub fn deletion_guard(
        mut self,
        guard: impl Fn(&K) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        self.rules.deletion_guard = Some(Box::new(guard));
        self
    }

    /// Gives an object without a status one whose `observedGeneration` is -1.
    ///
    /// Helm, Flux and other users of kstatus take an object with no status for ready. The status
    /// type must have that field and require no other, and the controller must set it. Older
    /// versions go on showing no status.
    pub fn pending_until_observed(mut self) -> Self {
        self.has_default_status = true;
        self
    }

    /// Has conversion to `version` put `{}` at the dotted `path` if nothing is there, for as long as
    /// `is_shown` returns true.
    ///
    /// A Go type always encodes its structs, so a webhook that is written with one may send a patch
    /// which fails where such an object is missing.
    pub fn shows_empty_object(
        mut self,
        version: &str,
        path: &str,
        is_shown: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.empty_objects.push(EmptyObject {
            version: version.to_owned(),
            path: path.to_owned(),
            is_shown: Box::new(is_shown),
        });
        self
    }

    /// Annotates the CRD, and not the objects.
    pub fn crd_annotation(mut self, key: &str, value: &str) -> Self {
        let annotations = self.crd.metadata.annotations.get_or_insert_default();
        annotations.insert(key.to_owned(), value.to_owned());
        self
    }

    /// The finished kind.
    ///
    /// # Panics
    ///
    /// If [`try_build`](Self::try_build) fails. That depends only on the program, so any test that
    /// builds the kind shows it.
    pub fn build(self) -> Kind {
        let name = self.crd.spec.names.kind.clone();
        match self.try_build() {
            Ok(kind) => kind,
            #[expect(
                clippy::panic,
                reason = "the fault is in the program, and not in its input"
            )]
            Err(error) => panic!("cannot register {name}: {error}"),
        }
    }

    /// The finished kind, unless its versions or conversions do not fit together.
    ///
    /// # Panics
    ///
    /// If the CRD of one of the types does not have exactly one version. Those from kube's
    /// `CustomResource` derive always do.
    pub fn try_build(self) -> Result<Kind, KindError> {
        let (versions, mut crds) = Versions::new(self.crd, self.conversions)?;
        self.rules.table.check_against(&versions.stored().schema)?;
        if self.has_default_status {
            crd::default_observed_generation(&mut crds[0]);
        }

        let mut outline = Outline::default();
        for converter in versions.converters() {
            converter.add_to_outline(&mut outline);
        }

        let mut crd = crd::merge(crds);
        let mut schemas = Vec::new();
        for version in &mut crd.spec.versions {
            schemas.push(serde_json::to_string(&version.schema.take()).unwrap_or_default());
        }

        Ok(Kind {
            crd,
            schemas,
            whole_crd: OnceLock::new(),
            outline,
            has_default_status: self.has_default_status,
            empty_objects: self.empty_objects,
            versions,
            rules: Box::new(self.rules),
        })
    }
}

impl Kind {
    /// Starts a kind that is stored as `K`. Defaults and validation are written against that type
    /// alone.
    pub fn stored_as<K: CustomResourceExt>() -> KindBuilder<K> {
        KindBuilder {
            crd: K::crd(),
            conversions: Vec::new(),
            rules: Rules::default(),
            has_default_status: false,
            empty_objects: Vec::new(),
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
        self.versions
            .all
            .iter()
            .map(|version| version.name.as_str())
    }

    /// Whether it has a status subresource.
    pub fn has_status(&self) -> bool {
        crd::has_status(&self.crd)
    }

    /// Whether it has a scale subresource.
    pub fn has_scale(&self) -> bool {
        self.replicas_path(self.versions.stored()).is_some()
    }

    /// Whether it has a deletion guard, so that deletes must go through admission.
    pub fn guards_deletion(&self) -> bool {
        self.rules.guards_deletion()
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.versions
            .all
            .iter()
            .flat_map(|version| &version.spellings)
    }

    /// Finds a version by its name, with or without the group.
    pub(crate) fn version(&self, name: &str) -> Result<&Version, ConversionError> {
        let bare_name = name
            .strip_prefix(self.group())
            .and_then(|rest| rest.strip_prefix('/'))
            .unwrap_or(name);
        self.versions
            .all
            .iter()
            .find(|version| version.name == bare_name)
            .ok_or_else(|| ConversionError::UnknownVersion {
                kind: self.name().to_owned(),
                version: name.to_owned(),
                known: self.versions().collect::<Vec<_>>().join(", "),
            })
    }

    pub(crate) fn api_version(&self, version: &Version) -> String {
        format!("{}/{}", self.group(), version.name)
    }

    /// The dotted path of the count that the scale subresource sets.
    pub(crate) fn replicas_path(&self, version: &Version) -> Option<&str> {
        let mut served = self.crd.spec.versions.iter();
        let served = served.find(|served| served.name == version.name)?;
        let scale = served.subresources.as_ref()?.scale.as_ref()?;
        scale.spec_replicas_path.strip_prefix('.')
    }
}
