//! Answers conversion reviews.

use super::{RESERVED_KEY, Rejection, Review};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use slipway_core::{ConversionError, Kind};
use std::{panic::resume_unwind, thread};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";
/// How many objects two threads share out before the results join the reply.
const ROUND: usize = 256;

/// The objects stay as text, so that memory grows with the request and not with a tree of it.
#[derive(Deserialize)]
struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

pub(super) fn convert(kind: &Kind, body: &[u8]) -> Result<Vec<u8>, Rejection> {
    let reply = answer(kind, body).or_else(|rejection| match str::from_utf8(body) {
        // One such object must not fail every list that it is in, so the key goes through in disguise.
        Ok(text) if text.contains(RESERVED_KEY) => {
            let disguise = format!("{RESERVED_KEY}_");
            let reply = answer(kind, text.replace(RESERVED_KEY, &disguise).as_bytes())?;
            Ok(reply.replace(&disguise, RESERVED_KEY))
        }
        _ => Err(rejection),
    });
    reply.map(String::into_bytes)
}

fn answer(kind: &Kind, body: &[u8]) -> Result<String, Rejection> {
    let request: ConversionRequest<'_> = Review::parse(body, API_VERSION, KIND)?;
    let opening =
        format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","response":{{"uid":{},"#, json!(request.uid));
    let mut reply = String::with_capacity(body.len() + body.len() / 8 + opening.len());
    reply += &opening;
    reply += r#""result":{"status":"Success"},"convertedObjects":["#;
    let rounds = request.objects.chunks(ROUND).flat_map(|round| convert_all(kind, round, &request.desired_api_version));
    for (index, converted) in rounds.enumerate() {
        let converted = match converted {
            Ok(converted) => converted,
            // The review is well formed, and the API server shows its user the message of a failure.
            Err(error @ ConversionError::UnknownVersion { .. }) => {
                let result = json!({"status": "Failure", "message": format!("objects[{index}]: {error}")});
                return Ok(format!(r#"{opening}"result":{result}}}}}"#));
            }
            Err(error) => return Err(Rejection::malformed(format!("objects[{index}]: {error}"))),
        };
        reply += if index > 0 { "," } else { "" };
        reply += converted.get();
    }
    reply += "]}}";
    Ok(reply)
}

fn convert_all(kind: &Kind, objects: &[&RawValue], to: &str) -> Vec<Result<Box<RawValue>, ConversionError>> {
    let convert = |objects: &[&RawValue]| Vec::from_iter(objects.iter().map(|object| kind.convert_raw(object, to)));
    if objects.len() < ROUND {
        return convert(objects);
    }
    let (ours, theirs) = objects.split_at(ROUND / 2);
    thread::scope(|scope| {
        let helper = scope.spawn(|| convert(theirs));
        convert(ours).into_iter().chain(helper.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
