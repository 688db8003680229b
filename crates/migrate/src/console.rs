//! Progress reports and questions for the admin.

use crate::error::DeclinedError;
use std::sync::Arc;

/// How a migration talks to the person who runs it. [`Migration`](crate::Migration) has an example.
pub trait Console: Send + Sync + 'static {
    /// Shows a line of progress. It may hold text from the cluster's objects, so escape control
    /// characters before writing it to a terminal.
    fn progress(&self, line: &str);

    /// Says how far a long task, such as `Copying`, has come. The last call has `done == total`. The
    /// default shows nothing.
    fn advance(&self, _task: &str, _done: usize, _total: usize) {}

    /// Asks a question, and returns whether the answer was yes. It may block.
    fn confirm(&self, question: &str) -> bool;
}

/// Asks a question, and fails with `declined` unless the answer is yes.
///
/// The console runs on a blocking thread, so that the Lease is renewed while the admin thinks.
pub(crate) async fn confirm(
    console: &Arc<dyn Console>,
    question: String,
    declined: DeclinedError,
) -> Result<(), DeclinedError> {
    let console = Arc::clone(console);
    let answer = tokio::task::spawn_blocking(move || console.confirm(&question)).await;
    match answer {
        Ok(true) => Ok(()),
        Ok(false) | Err(_) => Err(declined),
    }
}
