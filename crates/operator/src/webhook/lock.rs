//! The webhook that a migration puts before its copies.

use super::{Rejection, Review};
use crate::MIGRATION_USER;
use serde::Deserialize;
use serde_json::json;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LockRequest {
    uid: String,
    #[serde(default)]
    user_info: User,
}

/// Who made a request. The API server vouches for it, unlike for a field manager.
#[derive(Default, Deserialize)]
pub(super) struct User {
    #[serde(default)]
    username: String,
}

impl User {
    pub(super) fn is_migrator(&self) -> bool {
        self.username == MIGRATION_USER
    }
}

pub(super) fn answer(body: &str) -> Result<Vec<u8>, Rejection> {
    let request: LockRequest = Review::parse(body, API_VERSION, KIND)?;
    let mut response = json!({"uid": request.uid, "allowed": request.user_info.is_migrator()});
    if !request.user_info.is_migrator() {
        let message = "this API is being migrated, and takes no writes here until that is done";
        response["status"] =
            json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message});
    }
    Ok(serde_json::to_vec(
        &json!({"apiVersion": API_VERSION, "kind": KIND, "response": response}),
    )?)
}
