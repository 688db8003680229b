//! Answers conversion reviews.
//!
//! A review can hold a whole list of thousands of objects. kube's `ConversionReview` would parse
//! them all into `Value`s, which take many times the memory of their text and fail on an object
//! that nests too deeply. So the objects stay text here, and are converted straight into the reply.

use super::review::{Rejection, Review};
use kube::core::Status;
use serde::Deserialize;
use serde_json::json;
use slipway_core::{ConversionError, Kind, ListConversionError};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";

/// The request without its objects.
#[derive(Deserialize)]
struct ConversionRequest {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
}

pub(super) fn convert(kind: &Kind, body: &str) -> Result<Vec<u8>, Rejection> {
    let request: ConversionRequest = Review::parse(body, API_VERSION, KIND)?;

    match converted_review(kind, &request, body) {
        Ok(reply) => Ok(reply),
        Err(ListConversionError::NotAList) => {
            Err(Rejection::malformed("request.objects must be a list"))
        }
        Err(ListConversionError::Item { index, error }) => {
            let message = format!("objects[{index}]: {error}");
            match error {
                // The review itself is well formed, and the API server shows this to its user.
                ConversionError::UnknownVersion { .. } => failed_review(&request, &message),
                _ => Err(Rejection::malformed(message)),
            }
        }
    }
}

fn converted_review(
    kind: &Kind,
    request: &ConversionRequest,
    body: &str,
) -> Result<Vec<u8>, ListConversionError> {
    let uid = json!(request.uid);
    let result = json!(Status::success());
    let opening = [
        format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","#),
        format!(r#""response":{{"uid":{uid},"result":{result},"convertedObjects":"#),
    ];

    // Converted objects can be a little longer, and a buffer that has to grow doubles its size.
    let mut reply = Vec::with_capacity(body.len() + body.len() / 8);
    reply.extend_from_slice(opening.concat().as_bytes());
    let version = &request.desired_api_version;
    kind.convert_list(body, &["request", "objects"], version, &mut reply)?;
    reply.extend_from_slice(b"}}");

    // The memory limit counts a reply by its length, so it must not hold on to more than that.
    reply.shrink_to_fit();
    Ok(reply)
}

fn failed_review(request: &ConversionRequest, message: &str) -> Result<Vec<u8>, Rejection> {
    let response = json!({"uid": request.uid, "result": Status::failure(message, "")});
    let review = json!({"apiVersion": API_VERSION, "kind": KIND, "response": response});
    Ok(serde_json::to_vec(&review)?)
}
