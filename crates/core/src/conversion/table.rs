//! The table in which an author says how two versions differ.

use super::{
    definition::Definition,
    function::{Computed, Function},
    side::Sides,
    spelling::Spelling,
    step::Action,
    whole::WholeFunctions,
};
use kube::Resource;
use serde::{Serialize, de::DeserializeOwned};
use std::{borrow::Borrow, fmt::Display};

/// How an old version differs from a newer one. The same table gives both directions, and stays as
/// it is when another version becomes the stored one.
///
/// Paths are dotted field names from the object's root. `[*]` stands for each item of a list, or
/// each value of a map, to any depth. The paths of one step must agree up to their last `[*]`, so a
/// list that is renamed needs a step of its own. A field that the table does not mention stays
/// where it is.
///
/// Conversion never fails on content, so it works on fragments and on objects that no schema has
/// checked. What the other version cannot hold is kept in an annotation, and comes back. A null, or
/// an empty object that only groups moved fields, holds no data and may be dropped.
///
/// [`check_conversion`](crate::testing::check_conversion) tests a table against both versions'
/// schemas.
///
/// ```
/// use slipway_core::Conversion;
///
/// let table = Conversion::new()
///     // A renamed field.
///     .moved("spec.cmd", "spec.command")
///     // A field that moved within each item of a list.
///     .moved("spec.disks[*].class", "spec.disks[*].storage.class")
///     // A change of type.
///     .computed("spec.port", "spec.port", str::parse::<i32>, i32::to_string)
///     // A new field, which old clients see as an annotation.
///     .only_in_new("spec.retries");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Conversion {
    pub(super) spellings: Vec<Spelling>,
    /// The moves and the computed steps, in order.
    pub(super) definitions: Vec<Definition>,
    pub(super) only_in: Sides<Vec<String>>,
    pub(super) always_empty: Vec<String>,
    pub(super) whole: Option<WholeFunctions>,
}

impl Conversion {
    /// A table for two versions that do not differ.
    pub fn new() -> Self {
        Self::default()
    }

    /// Converts whole objects by their `From` or `TryFrom`, as kubebuilder's `ConvertTo` and
    /// `ConvertFrom` do. It takes no further steps.
    ///
    /// Each field that does not survive a round trip is kept in an annotation, so the functions
    /// need no stash of their own. They can read the metadata, but what they do to it is ignored.
    ///
    /// Prefer a table if clients of both versions use server-side apply on the same object. That
    /// converts objects with fields left out, which whole-object functions fill in or cannot read,
    /// so an apply may fail to remove a field, or remove one too many.
    pub fn whole<Old, New>() -> Self
    where
        Old: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
        New: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
        Old: TryFrom<New, Error: Display>,
        New: TryFrom<Old, Error: Display>,
    {
        let whole = WholeFunctions {
            versions: Sides {
                old: Old::version(&()).into_owned(),
                new: New::version(&()).into_owned(),
            },
            functions: Sides {
                old: Function::new(|old: Old| Computed::<New>::into_result(New::try_from(old))),
                new: Function::new(|new: New| Computed::<Old>::into_result(Old::try_from(new))),
            },
        };
        Self {
            whole: Some(whole),
            ..Self::default()
        }
    }

    /// A field, with all that it holds, has another path in the new version. Several moves can
    /// take an object apart.
    ///
    /// Moves and computed steps apply in order, so `old` names the field as the earlier ones left
    /// it.
    pub fn moved(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.definitions.push(Definition::new(
            &[&old.into()],
            &[&new.into()],
            Action::Move,
        ));
        self
    }

    /// A field has another type, unit or form in the new version, and perhaps another path.
    ///
    /// Each function takes a reference to one version's value, and returns the other's, bare or in
    /// a `Result`. It is not called for a field that is unset. It must depend on nothing but its
    /// argument.
    ///
    /// The functions need not be exact inverses. If one fails, panics, or gives a value that does
    /// not convert back to the same, the original is kept in the annotation
    /// `conversion.<group>/<version>.<path>`. It comes back unless the field has been edited. After
    /// a failure, the other version lacks the field. Nothing can be kept for a status, so a step
    /// there must be lossless by itself.
    ///
    /// ```
    /// let table = slipway_core::Conversion::new().computed(
    ///     "spec.timeoutMillis",
    ///     "spec.timeoutSeconds",
    ///     |millis: &i64| millis / 1000,
    ///     |seconds: &i64| seconds.checked_mul(1000).ok_or("too long"),
    /// );
    /// ```
    pub fn computed<Old, New, ToNew, ToOld>(
        self,
        old: &str,
        new: &str,
        to_new: impl Fn(&Old) -> ToNew + Send + Sync + 'static,
        to_old: impl Fn(&New) -> ToOld + Send + Sync + 'static,
    ) -> Self
    where
        Old: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        New: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        ToNew: Computed<New::Owned>,
        ToOld: Computed<Old::Owned>,
    {
        self.with_functions(
            &[old],
            &[new],
            erase::<_, New::Owned, _>(to_new),
            erase::<_, Old::Owned, _>(to_old),
        )
    }

    /// One field of the old version is several in the new one. Otherwise it is like
    /// [`Self::computed`].
    ///
    /// The several are a tuple, in the order of their paths. Any of them may be unset, so make each
    /// an `Option`.
    ///
    /// ```
    /// type Parts = (Option<String>, Option<String>);
    ///
    /// let table = slipway_core::Conversion::new().split(
    ///     "spec.image",
    ///     ["spec.repository", "spec.tag"],
    ///     |image: &str| match image.rsplit_once(':') {
    ///         Some((repository, tag)) => (Some(repository.to_owned()), Some(tag.to_owned())),
    ///         None => (Some(image.to_owned()), None),
    ///     },
    ///     |(repository, tag): &Parts| {
    ///         let repository = repository.clone().unwrap_or_default();
    ///         match tag {
    ///             Some(tag) => format!("{repository}:{tag}"),
    ///             None => repository,
    ///         }
    ///     },
    /// );
    /// ```
    pub fn split<Old, New, ToNew, ToOld, const PARTS: usize>(
        self,
        old: &str,
        new: [&str; PARTS],
        to_new: impl Fn(&Old) -> ToNew + Send + Sync + 'static,
        to_old: impl Fn(&New) -> ToOld + Send + Sync + 'static,
    ) -> Self
    where
        Old: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        New: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        ToNew: Computed<New::Owned>,
        ToOld: Computed<Old::Owned>,
    {
        self.with_functions(
            &[old],
            &new,
            erase::<_, New::Owned, _>(to_new),
            erase::<_, Old::Owned, _>(to_old),
        )
    }

    /// Several fields of the old version are one in the new version. It mirrors [`Self::split`].
    pub fn joined<Old, New, ToNew, ToOld, const PARTS: usize>(
        self,
        old: [&str; PARTS],
        new: &str,
        to_new: impl Fn(&Old) -> ToNew + Send + Sync + 'static,
        to_old: impl Fn(&New) -> ToOld + Send + Sync + 'static,
    ) -> Self
    where
        Old: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        New: ToOwned<Owned: Serialize + DeserializeOwned> + ?Sized,
        ToNew: Computed<New::Owned>,
        ToOld: Computed<Old::Owned>,
    {
        self.with_functions(
            &old,
            &[new],
            erase::<_, New::Owned, _>(to_new),
            erase::<_, Old::Owned, _>(to_old),
        )
    }

    /// The old version has two names for the field that the new one calls `new`. This applies
    /// before any move.
    ///
    /// A client reads back the name that it wrote: the annotation `conversion.<group>/<annotation>`
    /// records the use of `other`, and shows at both versions. Inside a list or a map, `annotation`
    /// is not used: the name is kept like the original of a computed step, until the value is
    /// edited at the new version.
    pub fn spelled(mut self, usual: &str, other: &str, new: &str, annotation: &str) -> Self {
        self.spellings.push(Spelling {
            usual: usual.to_owned(),
            other: other.to_owned(),
            new: new.to_owned(),
            annotation: annotation.to_owned(),
        });
        self
    }

    /// The new version lacks this field, and preserves it in the annotation
    /// `conversion.<group>/<path>`. Name it as the old version has it.
    pub fn only_in_old(mut self, path: impl Into<String>) -> Self {
        self.only_in.old.push(path.into());
        self
    }

    /// The old version lacks this field, and preserves it in the annotation
    /// `conversion.<group>/<path>`. Name it as the new version has it.
    ///
    /// This does not suit status fields, because a status write cannot change annotations. Give
    /// those a place in the old version with [`Self::moved`].
    pub fn only_in_new(mut self, path: impl Into<String>) -> Self {
        self.only_in.new.push(path.into());
        self
    }

    /// The old version has an object here with no fields, so there is nothing to keep. Name it as
    /// the moves left it.
    pub fn always_empty(mut self, path: impl Into<String>) -> Self {
        self.always_empty.push(path.into());
        self
    }

    pub(super) fn has_steps(&self) -> bool {
        !(self.spellings.is_empty()
            && self.definitions.is_empty()
            && self.only_in.old.is_empty()
            && self.only_in.new.is_empty()
            && self.always_empty.is_empty())
    }

    fn with_functions(mut self, old: &[&str], new: &[&str], up: Function, down: Function) -> Self {
        let functions = Sides { old: up, new: down };
        self.definitions
            .push(Definition::new(old, new, Action::Compute(functions)));
        self
    }
}

fn erase<Input, Output, Returned>(
    function: impl Fn(&Input) -> Returned + Send + Sync + 'static,
) -> Function
where
    Input: ToOwned<Owned: DeserializeOwned> + ?Sized,
    Output: Serialize,
    Returned: Computed<Output>,
{
    Function::new(move |input: Input::Owned| function(input.borrow()).into_result())
}
