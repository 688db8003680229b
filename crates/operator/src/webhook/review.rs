//! The envelope of both kinds of review, and the answer to a call that is not one.

use http::StatusCode;
use serde::{Deserialize, de::IgnoredAny};

/// A call that gets an HTTP error and no review.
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review<R> {
    api_version: String,
    kind: String,
    request: R,
}

impl<'a, R: Deserialize<'a>> Review<R> {
    pub(super) fn parse(text: &'a str, api_version: &str, kind: &str) -> Result<R, Rejection> {
        match serde_json::from_str::<Self>(text) {
            Ok(review) => review.request_of(api_version, kind),
            Err(error) => {
                // That it is another kind of review says more than which field its request lacks.
                if let Ok(envelope) = serde_json::from_str::<Review<Option<IgnoredAny>>>(text) {
                    envelope.request_of(api_version, kind)?;
                }
                Err(error.into())
            }
        }
    }

    fn request_of(self, api_version: &str, kind: &str) -> Result<R, Rejection> {
        if (self.api_version.as_str(), self.kind.as_str()) != (api_version, kind) {
            return Err(Rejection::malformed(format!(
                "this path takes kind {kind} of {api_version}"
            )));
        }
        Ok(self.request)
    }
}
