//! Field paths, written as Kubernetes writes them.

use std::fmt;

/// The place of a field in an object, such as `spec.taints[0].key`. It says what a
/// [`Fault`](crate::Fault) is about.
///
/// It is only text: nothing checks that the object has such a field. The default path is the root.
///
/// ```
/// let taints = slipway_core::Path::new("spec.taints");
/// assert_eq!(taints.index(0).field("key").as_str(), "spec.taints[0].key");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(String);

impl Path {
    /// A path from its dotted form.
    pub fn new(dotted: impl Into<String>) -> Self {
        Self(dotted.into())
    }

    /// The path of a field below this one. `name` may itself be dotted.
    pub fn field(&self, name: &str) -> Self {
        if self.0.is_empty() {
            Self::new(name)
        } else {
            Self(format!("{}.{}", self.0, name))
        }
    }

    /// The path of a list item.
    pub fn index(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }

    /// The path of a map entry.
    pub fn key(&self, key: &str) -> Self {
        Self(format!("{}[{}]", self.0, key.escape_debug()))
    }

    /// The dotted form.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn annotation(key: &str) -> Self {
        Self::new("metadata.annotations").key(key)
    }

    /// What follows `ancestor`, if this is that path or lies below it.
    pub(crate) fn below(&self, ancestor: &str) -> Option<&str> {
        self.0
            .strip_prefix(ancestor)
            .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// The paths above this one, outermost first, and then this one itself.
    pub(crate) fn ancestry(&self) -> impl Iterator<Item = &str> {
        let ends = self.0.match_indices(['.', '[']).map(|(end, _)| end);
        ends.chain([self.0.len()]).map(|end| &self.0[..end])
    }

    /// The path without its list indices, so that it stays the same when an item moves in its list.
    pub(crate) fn without_positions(&self) -> String {
        let pieces: Vec<&str> = self
            .0
            .split('[')
            .map(|piece| piece.trim_start_matches(|letter: char| letter.is_ascii_digit()))
            .collect();
        pieces.join("[")
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn below_respects_segment_boundaries() {
        let path = Path::new("spec").field("taints").index(12).field("key");
        assert_eq!(path.below("spec.taints"), Some("[12].key"));
        assert_eq!(path.below("spec.taint"), None);
        assert_eq!(path.without_positions(), "spec.taints[].key");
    }
}
