//! The envelope of both kinds of review, and the answer to a call that is not one.

use http::StatusCode;
use serde::{Deserialize, de::IgnoredAny};

/// The HTTP status and the reason for a call that gets an error in place of a review.
#[derive(Debug)]
pub(super) struct Rejection(pub(super) StatusCode, pub(super) String);

impl Rejection {
    pub(super) fn malformed(reason: impl std::fmt::Display) -> Self {
        Self(
            StatusCode::BAD_REQUEST,
            format!("malformed review: {reason}"),
        )
    }
}

impl From<serde_json::Error> for Rejection {
    fn from(error: serde_json::Error) -> Self {
        Self::malformed(error)
    }
}

/// An `AdmissionReview` or a `ConversionReview` whose request is read as `R`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review<R> {
    api_version: String,
    kind: String,
    request: R,
}

impl<'a, R: Deserialize<'a>> Review<R> {
    /// The request of a review, which must be of this API version and kind.
    pub(super) fn parse(text: &'a str, api_version: &str, kind: &str) -> Result<R, Rejection> {
        match serde_json::from_str::<Self>(text) {
            Ok(review) => review.into_request(api_version, kind),
            Err(error) => {
                // If this is another kind of review, that is a more useful reason than the first
                // field that its request lacks.
                if let Ok(envelope) = serde_json::from_str::<Review<Option<IgnoredAny>>>(text) {
                    envelope.into_request(api_version, kind)?;
                }
                Err(error.into())
            }
        }
    }

    fn into_request(self, api_version: &str, kind: &str) -> Result<R, Rejection> {
        if self.api_version != api_version || self.kind != kind {
            return Err(Rejection::malformed(format!(
                "this path takes kind {kind} of {api_version}"
            )));
        }
        Ok(self.request)
    }
}
