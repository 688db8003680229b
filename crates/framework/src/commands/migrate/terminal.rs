//! How a migration talks to the admin.

use crate::commands::output;
use slipway_migrate::Console;
use std::io::{self, Write};

pub(super) struct Terminal {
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
        let answer = io::stdin().lines().next().and_then(Result::ok);
        if answer.is_none() {
            output::progress("\nThere is nobody to ask. Pass --yes to go on unasked.");
        }
        answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
    }
}
