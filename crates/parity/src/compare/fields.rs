//! Makes sense of the fields that servers name.

use crate::{Cause, Shape, Subject, explore::messages, outcome::Fault};
use serde_json::Value;
use slipway_core::{Location, Segment};

/// Whether two refusals may be about the same thing.
///
/// One field in common is enough, since a CRD's schema errors hide those of its other rules.
pub(super) fn agree(old: &[Fault], new: &[Fault]) -> bool {
    let mut pairs = old
        .iter()
        .flat_map(|one| new.iter().map(move |other| (one, other)));
    pairs.any(|(one, other)| are_related(&one.field, &other.field))
}

/// Servers name a field in another case, without an index, by its parent, or as another version has
/// it. So two paths are related if they end alike, or one has all of the other's names in order.
pub(super) fn are_related(one: &str, other: &str) -> bool {
    let within = |short: &[String], long: &[String]| {
        let mut rest = long.iter();
        short.iter().all(|name| rest.any(|other| other == name))
    };
    let one = names(one);
    let other = names(other);
    one.last() == other.last() || within(&one, &other) || within(&other, &one)
}

fn names(path: &str) -> Vec<String> {
    let segments = Location::parse(path).0.into_iter();
    let names = segments.filter_map(|segment| match segment {
        Segment::Field(name) => Some(name.to_lowercase()),
        _ => None,
    });
    names.collect()
}

/// The outermost field of the schema that a refusal names.
pub(crate) fn named_by(subject: &Subject, request: &Value, faults: &[Fault]) -> Option<Location> {
    let places = faults.iter().map(|fault| {
        let cause = Cause {
            field: fault.field.clone(),
            reason: String::new(),
            message: String::new(),
        };
        pattern_of(subject, &messages::locate(subject, request, &cause))
    });
    let places = places.filter(|place| !place.0.is_empty());
    places.min_by_key(|place| place.0.len())
}

/// The pattern that a place belongs to, as far as the schema describes it. So it holds no map's key.
pub(crate) fn pattern_of(subject: &Subject, location: &Location) -> Location {
    if location.is_in("metadata") {
        return Location(location.0.iter().take(2).cloned().collect());
    }
    let mut pattern = Location::default();
    for segment in &location.0 {
        pattern = match (subject.shape_at(&pattern), segment.name()) {
            (Shape::List | Shape::Map, _) => pattern.join(Segment::Each),
            (Shape::Struct, Some(name)) => pattern.field(name),
            _ => break,
        };
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loosely_named_fields_are_related() {
        for (one, other, expected) in [
            ("spec.URL", "spec.url", true),
            ("spec.ports.name", "spec.ports[2].name", true),
            ("spec.ports[0].exactly.size", "spec.ports[0].size", true),
            ("spec.ports[0]", "spec.ports[0].name", true),
            ("spec.limits[a.b/c]", "spec.limits.a.b/c", true),
            ("", "spec.size", true),
            ("spec.size", "spec.colour", false),
            ("spec.ports[0].name", "spec.ports[0].number", false),
        ] {
            assert_eq!(are_related(one, other), expected, "{one} and {other}");
            assert_eq!(are_related(other, one), expected, "{other} and {one}");
        }
    }
}
