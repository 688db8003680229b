//! Shows a migration's progress on stderr, and asks its questions on stdin.

use crate::commands::output;
use slipway_migrate::Console;
use std::io::{self, Write};

#[derive(Default)]
pub(super) struct Terminal {
    /// Whether to answer every question with yes, without asking.
    pub(super) assumes_yes: bool,
}

impl Console for Terminal {
    fn progress(&self, line: &str) {
        output::progress(output::plain(line));
    }

    fn confirm(&self, question: &str) -> bool {
        if self.assumes_yes {
            return true;
        }
        write!(io::stderr(), "{} [y/N] ", output::plain(question)).ok();
        let Some(Ok(answer)) = io::stdin().lines().next() else {
            output::progress("\nThere is nobody to ask. Pass --yes to go on unasked.");
            return false;
        };
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }
}
