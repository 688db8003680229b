//! An inferred conversion, before it is text.

use serde_json::Value;
use slipway_core::Location;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Old,
    New,
}

impl Side {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }
}

/// Something that each of two versions has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::port) struct Sides<T> {
    pub(in crate::port) old: T,
    pub(in crate::port) new: T,
}

impl<T> Sides<T> {
    pub(super) fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self {
            old: make(Side::Old),
            new: make(Side::New),
        }
    }

    pub(super) fn map<'a, U>(&'a self, mut convert: impl FnMut(&'a T) -> U) -> Sides<U> {
        Sides::from_fn(|side| convert(&self[side]))
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Old => &mut self.old,
            Side::New => &mut self.new,
        }
    }
}

/// Why two fields are taken for one, the best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// They have one name, and the server showed the same values in them.
    Seen,
    /// A field beside them was seen to move in the same way.
    Sibling,
    /// The server showed the same values in them, which may be chance, since their names differ.
    Values,
    /// They have one name and shape.
    Schema,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Moved {
        paths: Sides<Location>,
        evidence: Evidence,
        /// Whether an empty string is to count as unset.
        drops_empty: bool,
    },
    /// The field has another type, so it takes functions that only the author can write.
    Retyped(Location),
    OnlyIn(Side, Location),
}

/// A field that only one version has, and that no move accounts for.
#[derive(Debug)]
pub(super) struct Unmatched {
    pub(super) side: Side,
    pub(super) schema: Value,
    pub(super) is_status: bool,
    /// Where the other version could have it.
    pub(super) new_place: Location,
}

#[derive(Debug)]
pub(in crate::port) struct Table {
    pub(in crate::port) modules: Sides<String>,
    /// In the order in which they must run.
    pub(super) steps: Vec<Step>,
    pub(super) unmatched: Vec<Unmatched>,
    /// The fields that differ, and whose names a path cannot hold.
    pub(super) unnameable: Vec<Location>,
    /// The fields that one version was given, since no annotation could keep them.
    pub(super) added: Vec<Location>,
}

impl Table {
    pub(super) fn new(modules: Sides<String>) -> Self {
        Self {
            modules,
            steps: Vec::new(),
            unmatched: Vec::new(),
            unnameable: Vec::new(),
            added: Vec::new(),
        }
    }

    /// The name of the function that returns it.
    pub(in crate::port) fn function(&self) -> String {
        format!(
            "{}_to_{}",
            self.modules.old.trim_end_matches('_'),
            self.modules.new
        )
    }
}
