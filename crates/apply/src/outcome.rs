//! What became of one object.

use serde_json::Value;
use std::fmt;

/// What was done to an object, or in a dry run would have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It did not exist.
    Created,
    /// It existed, and changed.
    Configured,
    /// It was already as asked.
    Unchanged,
    /// The server applied it, and was not asked whether that changed anything.
    ServerSideApplied,
    /// It existed, and is gone or going.
    Deleted,
}

/// The outcome of applying or deleting one object. It displays as kubectl would report it, such as
/// `deployment.apps/web configured`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Applied {
    /// The object's kind in lower case, with its group, such as `deployment.apps`.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// What happened to it.
    pub change: Change,
    /// The server's warnings, and ours.
    pub warnings: Vec<String>,
    /// The object afterwards. `Debug` leaves it out, since it may be a Secret. After a deletion
    /// this may be a Status instead.
    pub object: Value,
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = match self.change {
            Change::Created => "created",
            Change::Configured => "configured",
            Change::Unchanged => "unchanged",
            Change::ServerSideApplied => "serverside-applied",
            Change::Deleted => return write!(f, "{} {:?} deleted", self.kind, self.name),
        };
        write!(f, "{}/{} {change}", self.kind, self.name)
    }
}

impl fmt::Debug for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
