//! Paths in parsed form, for finding and changing the values of untyped objects.

use crate::Path;
use serde_json::{Map, Value};
use std::fmt;

/// One step on the way from an object's root to a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of an object.
    Field(String),
    /// An item of a list.
    Index(usize),
    /// A map's key, which a path shows in brackets.
    Key(String),
    /// Each item of a list, or each value of a map: `[*]`.
    Each,
    /// The value so far, with all that it holds. It comes only last.
    All,
}

impl Segment {
    /// The segments that lead to what a list or an object holds.
    pub(crate) fn children(value: &Value) -> Vec<Self> {
        match value {
            Value::Array(items) => (0..items.len()).map(Self::Index).collect(),
            Value::Object(fields) => fields.keys().cloned().map(Self::Field).collect(),
            _ => Vec::new(),
        }
    }

    /// The key under which a JSON object has this field or map value.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) | Self::Key(name) => Some(name),
            Self::Index(_) | Self::Each | Self::All => None,
        }
    }

    pub(crate) fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Index(index) => value.get(index),
            _ => value.get(self.name()?),
        }
    }

    pub(crate) fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Index(index) => value.get_mut(index),
            _ => value.get_mut(self.name()?),
        }
    }

    fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, _) | (_, Self::All) => false,
            (Self::Each, _) | (_, Self::Each) => true,
            (Self::Index(index), Self::Index(other)) => index == other,
            _ => self.name() == other.name(),
        }
    }
}

/// The indices and keys that stand in for the `[*]` of a pattern, outermost first.
pub(crate) type Position = Vec<Segment>;

/// The place of a value in an object. With [`Segment::Each`] in it, it is a pattern for many.
///
/// ```
/// use slipway_core::Location;
///
/// let object = serde_json::json!({"ports": [{"name": "http"}, {}]});
/// let found = Location::parse("ports[*].name").find_in(&object);
/// assert_eq!(found, [(Location::parse("ports[0].name"), &"http".into())]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(pub Vec<Segment>);

impl Location {
    /// Reads a path such as `spec.ports[0].name`, `spec.limits[example.com/gpu]` or `spec.a[*]`.
    pub fn parse(mut path: &str) -> Self {
        let mut segments = Vec::new();
        while !path.is_empty() {
            let bracketed = path.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            if let Some((inside, rest)) = bracketed {
                segments.push(match inside.parse() {
                    Ok(index) => Segment::Index(index),
                    Err(_) if inside == "*" => Segment::Each,
                    Err(_) => Segment::Key(inside.to_owned()),
                });
                path = rest;
            } else {
                let mut ends = path.match_indices(['.', '[']).map(|(end, _)| end);
                let end = ends.find(|end| *end > 0).unwrap_or(path.len());
                segments.push(Segment::Field(path[..end].to_owned()));
                path = &path[end..];
            }
            path = path.strip_prefix('.').unwrap_or(path);
        }
        Self(segments)
    }

    pub(crate) fn annotation(key: &str) -> Self {
        Self::parse("metadata.annotations").join(Segment::Key(key.to_owned()))
    }

    /// The location one step further down.
    pub fn join(&self, segment: Segment) -> Self {
        let mut segments = self.0.clone();
        segments.push(segment);
        Self(segments)
    }

    /// The location of a field of the object that is here.
    pub fn field(&self, name: &str) -> Self {
        self.join(Segment::Field(name.to_owned()))
    }

    /// The location one step further up. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The name of the field or the map's key that it ends in.
    pub fn name(&self) -> Option<&str> {
        self.0.last()?.name()
    }

    /// The pattern that it belongs to, which has `[*]` for each index and key.
    pub fn pattern(&self) -> Self {
        let segments = self.0.iter().map(|segment| match segment {
            Segment::Index(_) | Segment::Key(_) => Segment::Each,
            segment => segment.clone(),
        });
        Self(segments.collect())
    }

    /// The values that `object` has at this pattern, each with its own location. A null is no value.
    pub fn find_in<'a>(&self, object: &'a Value) -> Vec<(Self, &'a Value)> {
        let mut found = vec![(Self::default(), object)];
        for wanted in &self.0 {
            let mut next = Vec::new();
            for (location, value) in found {
                let segments = match (wanted, value) {
                    (Segment::Each, Value::Object(entries)) => {
                        entries.keys().cloned().map(Segment::Key).collect()
                    }
                    (Segment::Each, _) => Segment::children(value),
                    _ => vec![wanted.clone()],
                };
                for segment in segments {
                    if let Some(child) = segment.get(value).filter(|child| !child.is_null()) {
                        next.push((location.join(segment), child));
                    }
                }
            }
            found = next;
        }
        found
    }

    /// Whether it ends in [`Segment::All`].
    pub(crate) fn includes_all(&self) -> bool {
        self.0.last() == Some(&Segment::All)
    }

    /// The location without a final [`Segment::All`].
    pub(crate) fn without_all(&self) -> Self {
        Self(
            self.0
                .strip_suffix(&[Segment::All])
                .unwrap_or(&self.0)
                .to_vec(),
        )
    }

    /// Whether it is this top-level field, or lies in it.
    pub fn is_in(&self, field: &str) -> bool {
        self.0.first().and_then(Segment::name) == Some(field)
    }

    /// What follows `ancestor`, if this is that location or lies below it.
    pub fn below(&self, ancestor: &Self) -> Option<&[Segment]> {
        let (start, rest) = self.0.split_at_checked(ancestor.0.len())?;
        let mut pairs = start.iter().zip(&ancestor.0);
        pairs.all(|(one, other)| one.matches(other)).then_some(rest)
    }

    /// Whether one of the two lies below the other, or they are the same.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.without_all().below(&other.without_all()).is_some()
            || other.without_all().below(&self.without_all()).is_some()
    }

    /// What this location has in the places where `pattern` has `[*]`.
    pub(crate) fn position_in(&self, pattern: &Self) -> Position {
        let pairs = self.without_all().0.into_iter().zip(&pattern.0);
        pairs
            .filter(|(_, wanted)| **wanted == Segment::Each)
            .map(|(segment, _)| segment)
            .collect()
    }

    /// This pattern with each `[*]` filled in, as far as `position` goes.
    pub(crate) fn at(&self, position: &[Segment]) -> Self {
        let mut position = position.iter();
        let segments = self.0.iter().map(|segment| match segment {
            Segment::Each => position.next().unwrap_or(segment),
            _ => segment,
        });
        Self(segments.cloned().collect())
    }

    /// The value here, which may be a null.
    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(object, |value, segment| segment.get(value))
    }

    /// Sets the value here, or removes it. Does nothing if its parent is missing.
    pub fn set(&self, object: &mut Value, new: Option<Value>) {
        let Some((last, above)) = self.0.split_last() else {
            return;
        };
        let parent = above
            .iter()
            .try_fold(object, |value, segment| segment.get_mut(value));
        match (parent, last) {
            (Some(Value::Array(items)), Segment::Index(index)) if *index < items.len() => match new
            {
                Some(new) => items[*index] = new,
                None => {
                    items.remove(*index);
                }
            },
            (Some(Value::Object(fields)), Segment::Field(name) | Segment::Key(name)) => {
                match new {
                    Some(new) => fields.insert(name.clone(), new),
                    None => fields.remove(name),
                };
            }
            _ => {}
        }
    }

    /// Sets the value here, and creates the objects above it that are unset.
    pub fn insert(&self, object: &mut Value, new: Value) {
        for depth in 1..self.0.len() {
            let parent = Self(self.0[..depth].to_vec());
            if parent.get(object).is_none_or(Value::is_null) && self.0[depth].name().is_some() {
                parent.set(object, Some(Value::Object(Map::new())));
            }
        }
        self.set(object, Some(new));
    }

    /// The path for a message, in which a map's key cannot break the line.
    pub fn to_path(&self) -> Path {
        Path::new(self.to_string().replace(char::is_control, "\u{fffd}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) if depth == 0 => write!(f, "{name}")?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) => write!(f, "[{key}]")?,
                Segment::Each => write!(f, "[*]")?,
                Segment::All => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_prints_as_it_was_read() {
        for path in [
            "",
            "spec",
            "a.b[0][1].c",
            "a[example.com/b.c].d",
            "a[*].é[*]",
        ] {
            assert_eq!(Location::parse(path).to_string(), path);
        }
    }

    #[test]
    fn a_pattern_matches_indices_and_keys_and_hands_them_on() {
        let pattern = Location::parse("a[*].b[*]");
        let target = Location::parse("x[*].y[*].z");
        for (path, expected) in [
            ("a[1].b[k].c", Some("x[1].y[k].z")),
            ("a.k.b[0]", Some("x.k.y[0].z")),
            ("a[1].c[0]", None),
            ("a[1].b", None),
        ] {
            let location = Location::parse(path);
            let moved = location
                .below(&pattern)
                .map(|_| target.at(&location.position_in(&pattern)).to_string());
            assert_eq!(moved.as_deref(), expected, "{path}");
        }
    }
}
