//! A private temporary folder that does not outlive its owner.

use std::{
    io,
    path::{self, Path, PathBuf},
    process::Stdio,
};

use crate::{Error, watchdog::Watchdog};

// The watchdog makes the folder itself, so that it is never unwatched.
const CREATE: &str = r#"dir=$(mktemp -d "$1/slipway-XXXXXXXX") && echo "${dir##*/}""#;
// The first try can lose to a process that is still writing there.
const REMOVE: &str = r#"rm -rf "$dir" || { sleep 1; rm -rf "$dir"; }"#;

/// A folder of mode 0700. Dropping it blocks until every process that was given [`Scratch::keep_alive_stdin`]
/// has exited.
#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    watchdog: Watchdog,
}

impl Scratch {
    pub(crate) fn create_in(parent: &Path) -> Result<Self, Error> {
        let create = || {
            let parent = path::absolute(parent)?;
            let (watchdog, name_or_complaint) =
                Watchdog::start(CREATE, REMOVE, &[parent.as_os_str()])?;
            if !name_or_complaint.starts_with("slipway-") {
                return Err(io::Error::other(name_or_complaint));
            }
            Ok(Self {
                path: parent.join(name_or_complaint),
                watchdog,
            })
        };
        create().map_err(Error::file("create a folder in", parent))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The stdin for a process that writes here. It delays the removal until that process is gone,
    /// so that the process cannot bring the folder back.
    pub(crate) fn keep_alive_stdin(&self) -> Result<Stdio, Error> {
        self.watchdog
            .keep_alive_stdin()
            .map_err(Error::io("copy a pipe"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_parent_is_reported() {
        let root = tempfile::tempdir().unwrap();
        let error = Scratch::create_in(&root.path().join("absent"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("cannot create a folder in") && error.contains("mktemp"),
            "{error}"
        );
    }
}
