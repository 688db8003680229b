//! What a move tells its caller.

use super::{
    error::{MAX_LISTED, Side},
    object::Object,
};
use slipway_core::list_up_to;
use slipway_framework::commands::output::plain;
use std::fmt;

/// A step that a move has reached. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The checks have begun.
    Checking,
    /// This process had the move's Lease, and may have been killed.
    WaitingForLock(String),
    /// This many objects are being paused in the source.
    Pausing(usize),
    /// A manager is slow to confirm that it has paused these objects.
    WaitingForManager(Side, Vec<String>),
    /// This many objects are being copied.
    Copying(usize),
    /// The objects are the target's now, and the move can no longer be undone.
    HandedOver,
    /// This many objects are being removed, with their servers left as they are.
    Removing(Side, usize),
    /// This many objects are being given to the controllers.
    Resuming(Side, usize),
    /// These objects were created in the source too late to be moved.
    LeftBehind(Vec<String>),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Checking => write!(f, "Checking both clusters"),
            Self::WaitingForLock(holder) => {
                write!(f, "Waiting to see if {} is still at work", plain(holder))
            }
            Self::Pausing(count) => write!(f, "Pausing {}", objects(*count)),
            Self::WaitingForManager(side, names) => {
                let names = list_up_to(MAX_LISTED, ", ", names);
                write!(f, "Waiting for the manager of {side} to pause {names}")
            }
            Self::Copying(count) => write!(f, "Copying {}", objects(*count)),
            Self::HandedOver => write!(f, "Handed over to the target cluster"),
            Self::Removing(side, count) => write!(f, "Removing {} from {side}", objects(*count)),
            Self::Resuming(side, count) => write!(f, "Resuming {} in {side}", objects(*count)),
            Self::LeftBehind(names) => {
                let names = list_up_to(MAX_LISTED, ", ", names);
                write!(f, "Warning: created too late to be moved: {names}")
            }
        }
    }
}

/// How a move ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The target's manager has the objects, and the source has none of them.
    Moved {
        /// How many objects this run gave to the target's manager.
        objects: usize,
    },
    /// The source's manager has the objects again, and the target has none of them.
    Undone,
    /// No move was under way, and none was begun.
    NothingToMove,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moved { objects: count } => write!(f, "Moved {}", objects(*count)),
            Self::Undone => write!(f, "The move is undone"),
            Self::NothingToMove => write!(f, "There is nothing to move"),
        }
    }
}

/// The objects that a move would take. It displays as one line for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan(Vec<String>);

impl Plan {
    /// `is_removed` says whether an object leaves the source, or is only copied.
    pub(super) fn new(originals: &[Object], is_removed: impl Fn(&Object) -> bool) -> Self {
        let line = |original: &Object| {
            let verb = if is_removed(original) {
                "moved"
            } else {
                "copied"
            };
            let kind = original.kind.to_string().to_lowercase();
            format!("{kind}/{} would be {verb}", original.name())
        };
        Self(originals.iter().map(line).collect())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Outcome::NothingToMove.fmt(f);
        }
        f.write_str(&self.0.join("\n"))
    }
}

fn objects(count: usize) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} object{ending}")
}
