//! The lists and maps that a step reaches into.

use super::{document::Document, error::TableError};
use crate::location::{Location, Segment};

const EACH: &str = "[*]";

/// The part of a path up to its last `[*]`. A step runs once on each value that this leads to.
///
/// It holds the dotted path of each list or map, from the item of the one before: `a.b[*].c[*]` is
/// `["a.b", "c"]`. The empty scope leads to the object itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope(pub(super) Vec<String>);

impl Scope {
    /// Checks a path of a table, and splits it as [`Self::split`] does.
    pub(super) fn parse(path: &str) -> Result<(Self, String), TableError> {
        let location = Location::parse(path);
        let is_plain = location.0.iter().all(|segment| match segment {
            Segment::Field(name) => !name.contains(['.', '[', ']', '*']),
            other => *other == Segment::Each,
        });
        let starts_with_field = matches!(location.0.first(), Some(Segment::Field(_)));
        if !is_plain || !starts_with_field || location.to_string() != path {
            return Err(TableError::MalformedPath(path.to_owned()));
        }
        Ok(Self::split(&location))
    }

    /// A pattern's scope, and the dotted path that follows it.
    pub(super) fn split(pattern: &Location) -> (Self, String) {
        let mut parts: Vec<String> = pattern
            .to_string()
            .split(EACH)
            .map(|part| part.trim_start_matches('.').to_owned())
            .collect();
        let field = parts.pop().unwrap_or_default();
        (Self(parts), field)
    }

    pub(super) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The pattern of the field at a dotted path in this scope.
    pub(super) fn pattern(&self, field: &str) -> Location {
        let lists: String = self.0.iter().map(|path| format!("{path}{EACH}")).collect();
        Location::parse(&format!("{lists}{field}"))
    }

    /// Calls `visit` with each value of the scope, and its position.
    pub(super) fn visit<'a>(
        &self,
        document: &mut Document<'a>,
        mut visit: impl FnMut(&[Segment], &mut Document<'a>),
    ) {
        walk(&self.0, document, &mut Vec::new(), &mut visit);
    }
}

fn walk<'a>(
    paths: &[String],
    document: &mut Document<'a>,
    position: &mut Vec<Segment>,
    visit: &mut impl FnMut(&[Segment], &mut Document<'a>),
) {
    let Some((path, inner)) = paths.split_first() else {
        visit(position, document);
        return;
    };
    let Some(container) = document.get(path) else {
        return;
    };
    let mut enter = |segment: Segment, item: &mut Document<'a>| {
        position.push(segment);
        walk(inner, item, position, visit);
        position.pop();
    };
    if let Some(items) = container.items() {
        for (index, item) in items.iter_mut().enumerate() {
            enter(Segment::Index(index), item);
        }
    } else if let Some(entries) = container.fields() {
        for (key, entry) in entries {
            enter(Segment::Key(key.to_string()), entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_splits_at_its_last_wildcard() {
        for (path, lists, field) in [
            ("a.b", &[][..], "a.b"),
            ("a.b[*].c[*].d.e", &["a.b", "c"], "d.e"),
            ("a[*][*]", &["a", ""], ""),
        ] {
            let (scope, rest) = Scope::parse(path).unwrap();
            assert_eq!(scope.0, lists);
            assert_eq!(rest, field);
            assert_eq!(scope.pattern(field).to_string(), path);
        }
    }

    #[test]
    fn other_notations_are_refused() {
        for path in [
            "", ".a", "a.", "a..b", "a[0]", "a[]", "a[*]b", "a.*.b", "[*]", "a[*",
        ] {
            let error = Scope::parse(path).unwrap_err();
            assert!(matches!(error, TableError::MalformedPath(_)), "{path}");
        }
    }
}
