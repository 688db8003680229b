//! The ways in which a conversion fails.

/// Why an input could not be converted.
///
/// An object of the kind always converts, whatever its values. These errors mean that the input is
/// something else.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversionError {
    /// The input does not say which version it is.
    #[error("not an object with an apiVersion")]
    NoApiVersion,
    /// The kind is not served at that version.
    #[error("{kind} has no version {version:?}; it has {known}")]
    UnknownVersion {
        /// The kind.
        kind: String,
        /// The version that was asked for.
        version: String,
        /// The versions that the kind has.
        known: String,
    },
    /// The input could not be read or written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// Why [`Kind::convert_list`](crate::Kind::convert_list) stopped.
#[derive(Debug, thiserror::Error)]
pub enum ListConversionError {
    /// The text has no well-formed list at the given path.
    #[error("not a list")]
    NotAList,
    /// One item did not convert. The items after it were not tried.
    #[error("item {index}: {error}")]
    Item {
        /// The item's position in the list.
        index: usize,
        /// What is wrong with the item.
        error: ConversionError,
    },
}

/// What is wrong with a [`Conversion`](crate::Conversion) as its author wrote it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// A path is not made of field names and `[*]`.
    #[error("{0:?} is not a path; write one like spec.size or spec.ports[*].name")]
    MalformedPath(String),
    /// The paths of one step differ before their last `[*]`.
    #[error(
        "the paths of one step must agree up to their last [*], but they are {0}; \
         move the list itself in a step of its own"
    )]
    DifferentLists(String),
    /// A split or a join has no paths on one side.
    #[error("the step for {0} has no paths at the other version")]
    NoPaths(String),
    /// `only_in_old` or `only_in_new` names a list's items, and not the list or a field of them.
    #[error("{0} cannot be missing from a version; name the list itself")]
    OnlyItems(String),
    /// One step keeps values for the items of a list that another step computes as a whole.
    #[error("{0} is in a list that another step computes as a whole; let that step convert it")]
    ListComputedWhole(String),
    /// Steps were added to a whole-object conversion.
    #[error("a whole-object conversion takes no further steps")]
    WholeWithSteps,
    /// A whole-object conversion is registered for other versions than its types have.
    #[error("its functions convert {old} to {new}")]
    OtherVersions {
        /// The version of its old type.
        old: String,
        /// The version of its new type.
        new: String,
    },
}
