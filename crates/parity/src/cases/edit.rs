//! One change to an object.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_core::Location;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Edit {
    pub(crate) kind: EditKind,
    #[serde(rename = "at", with = "steps")]
    pub(crate) location: Location,
    /// `None` removes what is there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum EditKind {
    LeftOut,
    /// A scalar has a value that is likely to be refused.
    Wrong,
    /// Any other change, such as to a value that is likely to be valid.
    Changed,
    Added,
}

/// A location as a list of names and indices, since a map's key may hold any character.
mod steps {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use slipway_core::{Location, Segment};

    #[derive(Deserialize, Serialize)]
    #[serde(untagged)]
    enum Step {
        Index(usize),
        Name(String),
    }

    pub(super) fn serialize<S: Serializer>(at: &Location, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(at.0.iter().map(|segment| match segment {
            Segment::Index(index) => Step::Index(*index),
            _ => Step::Name(segment.name().unwrap_or_default().to_owned()),
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Location, D::Error> {
        let steps = Vec::<Step>::deserialize(from)?.into_iter();
        let segments = steps.map(|step| match step {
            Step::Index(index) => Segment::Index(index),
            Step::Name(name) => Segment::Field(name),
        });
        Ok(Location(segments.collect()))
    }
}
