//! The two versions that a conversion connects.

use std::ops::Index;

/// One of a conversion's two versions. Either may be the stored one, or neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Old,
    New,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }
}

/// A value for each side, so that one piece of code serves both directions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sides<T> {
    pub(crate) old: T,
    pub(crate) new: T,
}

impl<T> Sides<T> {
    pub(crate) fn from_fn(mut value: impl FnMut(Side) -> T) -> Self {
        Self {
            old: value(Side::Old),
            new: value(Side::New),
        }
    }

    pub(crate) fn try_from_fn<E>(mut value: impl FnMut(Side) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self {
            old: value(Side::Old)?,
            new: value(Side::New)?,
        })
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
