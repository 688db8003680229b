//! An AdmissionReview that is answered by who sent it, whatever its object is.
//!
//! kube's `AdmissionReview` decodes the objects too, and fails on some that a migration must carry.

use super::names::MIGRATION_USER;
use http::StatusCode;
use kube::core::admission::{META_API_VERSION_V1, META_KIND};
use serde::{Deserialize, de::Error};
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UserReview {
    api_version: String,
    kind: String,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    /// The API server vouches for the user, unlike for a field manager.
    #[serde(default)]
    user_info: UserInfo,
}

#[derive(Default, Deserialize)]
struct UserInfo {
    #[serde(default)]
    username: String,
}

impl UserReview {
    pub(super) fn parse(body: &str) -> serde_json::Result<Self> {
        let review: Self = serde_json::from_str(body)?;
        if review.api_version != META_API_VERSION_V1 || review.kind != META_KIND {
            let reason = format!("this path takes kind {META_KIND} of {META_API_VERSION_V1}");
            return Err(Error::custom(reason));
        }
        Ok(review)
    }

    pub(super) fn is_from_migration(&self) -> bool {
        self.request.user_info.username == MIGRATION_USER
    }

    /// The reply that admits the request unchanged.
    pub(super) fn allow(&self) -> Vec<u8> {
        reply(json!({"uid": self.request.uid, "allowed": true}))
    }

    /// The reply that refuses the request. `reason` is that of a Kubernetes `Status`.
    pub(super) fn deny(&self, code: StatusCode, reason: &str, message: &str) -> Vec<u8> {
        self.refuse(failure(code, reason, message))
    }

    /// The reply that asks the client to try again in a second, which client-go does by itself.
    pub(super) fn defer(&self, message: &str) -> Vec<u8> {
        let mut status = failure(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message);
        status["details"] = json!({"retryAfterSeconds": 1});
        self.refuse(status)
    }

    fn refuse(&self, status: Value) -> Vec<u8> {
        reply(json!({"uid": self.request.uid, "allowed": false, "status": status}))
    }
}

fn failure(code: StatusCode, reason: &str, message: &str) -> Value {
    json!({"status": "Failure", "code": code.as_u16(), "reason": reason, "message": message})
}

fn reply(response: Value) -> Vec<u8> {
    let review =
        json!({"apiVersion": META_API_VERSION_V1, "kind": META_KIND, "response": response});
    review.to_string().into_bytes()
}
