//! The dotted paths of a conversion table, such as `spec.size.width`. The root's path is empty.

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split_terminator('.')
}

pub(super) fn last_segment(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(parent, _)| parent)
}

/// The paths above this one, nearest first, without the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('.').map(|(dot, _)| &path[..dot])
}
