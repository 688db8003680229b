//! The ways in which an author's description of a kind can be wrong.

use crate::TableError;

/// Why [`KindBuilder::try_build`](crate::KindBuilder::try_build) refused a kind.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KindError {
    /// A version's type is not of the same kind as the stored one.
    #[error("{version} has the {what} {found}, but the stored version has {expected}")]
    OtherKind {
        /// The version that differs.
        version: String,
        /// What differs: the group, the kind, the plural or the scope.
        what: &'static str,
        /// What that version's type says.
        found: String,
        /// What the stored type says.
        expected: String,
    },
    /// Two different types claim the same version.
    #[error("two different types have the version {0}")]
    TwoTypes(String),
    /// No conversions lead from a version to the stored one.
    #[error("no conversions lead from {version} to the stored version, {stored}")]
    NoRoute {
        /// The version that is cut off.
        version: String,
        /// The stored version.
        stored: String,
    },
    /// A conversion connects versions that are connected without it, so the two could disagree.
    #[error("{old} and {new} are connected already; remove one of the conversions between them")]
    SecondRoute {
        /// The conversion's old version.
        old: String,
        /// The conversion's new version.
        new: String,
    },
    /// Two conversions preserve different fields that have one path, and so one annotation.
    #[error(
        "two versions have different fields at {0}, which another lacks; rename the newer field"
    )]
    ReusedPath(String),
    /// A field rule names a field that the stored version lacks.
    #[error("a field rule names {0}, which the stored version does not have")]
    UnknownField(String),
    /// A field rule's default would make the object unreadable.
    #[error("the default for {0} does not have its type")]
    Default(String),
    /// A field rule's pattern is no regular expression.
    #[error("the pattern for {field} is not valid: {reason}")]
    Pattern {
        /// The field that the rule is about.
        field: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A conversion cannot run as it is written.
    #[error("the conversion from {old} to {new}: {error}")]
    Table {
        /// The conversion's old version.
        old: String,
        /// The conversion's new version.
        new: String,
        /// What is wrong with it.
        error: TableError,
    },
}
