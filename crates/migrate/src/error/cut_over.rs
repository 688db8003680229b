//! Failures of the switch from the old server to the CRDs.

use super::{Error, summarize};
use slipway_operator::describe;

/// Why the switch from the old server to the CRDs is not safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CutOverError {
    /// Somebody keeps writing to the source.
    #[error(
        "the source will not go quiet, so it was not cut over. Written: {}. {}{}",
        summarize(.writes),
        writers_sentence(.field_managers),
        old_controllers_sentence(.old_controllers)
    )]
    #[non_exhaustive]
    NotQuiet {
        /// One entry for each object that was written, the busiest first.
        writes: Vec<String>,
        /// Who wrote them, if the old server records that.
        field_managers: Vec<String>,
        /// Evidence of old controllers that still run.
        old_controllers: Vec<String>,
    },
    /// The APIService was pointed away from the CRDs after the cut-over.
    #[error("the CRDs no longer serve the group ({cause}); roll back")]
    #[non_exhaustive]
    Rerouted {
        /// What showed it.
        cause: Box<Error>,
    },
}

/// How the watch on the old server ended. A run tries the cut-over three times before it reports
/// this.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WatchError {
    /// The request could not be built.
    #[error("lost the watch on the old server: {cause}")]
    #[non_exhaustive]
    InvalidRequest {
        /// What went wrong.
        cause: http::Error,
    },
    /// The request failed.
    #[error("lost the watch on the old server: {}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Start {
        /// What went wrong.
        cause: Box<kube::Error>,
    },
    /// One kind's stream ended.
    #[error("lost the watch on the old server: it stopped sending {plural}")]
    #[non_exhaustive]
    Closed {
        /// The kind's plural.
        plural: String,
    },
    /// No stream is left.
    #[error("lost the watch on the old server: it ended")]
    Ended,
    /// An event does not decode.
    #[error("lost the watch on the old server: it sent something that is not JSON")]
    NotJson,
    /// The server sent an error in place of a change.
    #[error("lost the watch on the old server: it sent the error {message}")]
    #[non_exhaustive]
    ErrorEvent {
        /// The error's `message`, or null.
        message: serde_json::Value,
    },
}

fn writers_sentence(field_managers: &[String]) -> String {
    if field_managers.is_empty() {
        "The old server does not record who writes".to_owned()
    } else {
        format!("By: {}", summarize(field_managers))
    }
}

fn old_controllers_sentence(evidence: &[String]) -> String {
    if evidence.is_empty() {
        String::new()
    } else {
        format!(". Signs of old controllers: {}", summarize(evidence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_source_is_reported_with_whatever_is_known_of_the_writer() {
        let message = |field_managers: Vec<String>, old_controllers: Vec<String>| {
            describe(&Error::from(CutOverError::NotQuiet {
                writes: vec!["K a 2 times (spec)".to_owned()],
                field_managers,
                old_controllers,
            }))
        };
        let start = "the source will not go quiet, so it was not cut over. \
                     Written: K a 2 times (spec).";
        assert_eq!(
            message(Vec::new(), Vec::new()),
            format!("{start} The old server does not record who writes")
        );
        assert_eq!(
            message(vec!["m".to_owned()], vec!["c".to_owned()]),
            format!("{start} By: m. Signs of old controllers: c")
        );
    }
}
