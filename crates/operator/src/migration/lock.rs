//! The webhook that keeps everybody else from writing while a migration copies objects.

use super::review::UserReview;

/// The reply to a call of the lock webhook. It fails if `body` is not an AdmissionReview.
pub(crate) fn answer_lock(body: &str) -> serde_json::Result<Vec<u8>> {
    let review = UserReview::parse(body)?;
    if review.is_from_migration() {
        return Ok(review.allow());
    }
    let message = "this API is being migrated, and takes no writes here until that is done";
    Ok(review.defer(message))
}
