//! Shows a migration's progress on stderr, and asks its questions on stdin.

use crate::commands::output;
use indicatif::{ProgressBar, ProgressStyle};
use slipway_migrate::Console;
use std::{
    io::{self, IsTerminal},
    sync::{Mutex, PoisonError},
};

/// A log gets a line for each tenth of a task that has at least this many steps.
const MIN_LOGGED_STEPS: usize = 1000;
const BAR_TEMPLATE: &str = "{msg} [{bar:30}] {pos}/{len}, {eta} left";

#[derive(Default)]
pub(super) struct Terminal {
    /// Whether to answer every question with yes, without asking.
    assumes_yes: bool,
    /// The task that is under way. Its bar is drawn only on a terminal.
    task: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    pub(super) fn new(assumes_yes: bool) -> Self {
        Self {
            assumes_yes,
            task: Mutex::default(),
        }
    }
}

impl Console for Terminal {
    fn progress(&self, line: &str) {
        let print = || output::progress(output::plain(line));
        match &*self.task.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn advance(&self, name: &str, done: usize, total: usize) {
        let mut task = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = task.get_or_insert_with(new_bar);
        let tenths = |done: u64| (done * 10).checked_div(total as u64);
        let is_next_tenth = tenths(done as u64) > tenths(bar.position());
        if !io::stderr().is_terminal() && total >= MIN_LOGGED_STEPS && is_next_tenth {
            output::progress(format_args!("  {done} of {total}"));
        }

        if done >= total {
            // Dropping the bar clears it.
            *task = None;
            return;
        }
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        bar.set_message(name.to_owned());
    }

    fn confirm(&self, question: &str) -> bool {
        self.assumes_yes || output::confirm(question)
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template(BAR_TEMPLATE);
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style.progress_chars("=> "))
}
