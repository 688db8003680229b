//! Failures to generate CRDs.

/// Why CRDs cannot be generated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenApiError {
    /// Neither the cluster nor the old server gave a usable document.
    #[error(
        "found no OpenAPI document for {group} ({}). Save the server's own, and pass it with \
         --openapi FILE. `migrate crds` needs --live too",
        .attempts.join("; ")
    )]
    #[non_exhaustive]
    NoDocument {
        /// The API group.
        group: String,
        /// Each URL that was tried, with its result.
        attempts: Vec<String>,
    },
    /// The document does not describe the group.
    #[error("the OpenAPI document has no paths under /apis/{group}/")]
    #[non_exhaustive]
    NoPaths {
        /// The API group.
        group: String,
    },
    /// Every one of the group's kinds had to be left out.
    #[error("no kind of {group} can be a CRD: {}", .notes.join("; "))]
    #[non_exhaustive]
    NoUsableKind {
        /// The API group.
        group: String,
        /// What was left out, and why.
        notes: Vec<String>,
    },
}
