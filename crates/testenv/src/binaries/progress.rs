//! Progress reports during an install.

use std::{
    fmt,
    io::{self, Write},
};

/// Writes straight to stderr. The test harness captures `eprintln!`, so a first run would seem to
/// hang.
pub(super) fn report_progress(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}
