//! Answers conversion reviews.

use super::{Rejection, Review};
use serde::Deserialize;
use serde_json::json;
use slipway_core::{ConversionError, Kind, Scanner};
use std::{ops::Range, panic::resume_unwind, thread};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";
/// How many objects two threads share out before the results join the reply.
const ROUND: usize = 256;
/// From this size, the page faults of a reply take longer than starting a thread for them.
const BULK_BYTES: usize = 1024 * 1024;
const SHORTEST_OBJECT: &str = r#"{"apiVersion":""}"#;

/// The objects stay as text, so that memory grows with the request and not with a tree of it.
#[derive(Deserialize)]
struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    #[serde(skip)]
    objects: Vec<&'a str>,
}

/// An object that did not convert, by its place in the review.
type Failure = (usize, ConversionError);

pub(super) fn convert(kind: &Kind, body: &str) -> Result<Vec<u8>, Rejection> {
    let parse = || ConversionRequest::parse(body);
    let (request, mut reply) = if body.len() < BULK_BYTES {
        (parse(), room(body.len()))
    } else {
        side_by_side(parse, || room(body.len()))
    };
    let request = request?;
    let opening = format!(
        r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","response":{{"uid":{},"#,
        json!(request.uid)
    );
    reply.extend(opening.as_bytes());
    reply.extend(br#""result":{"status":"Success"},"convertedObjects":["#);
    match request.write_all(kind, &mut reply) {
        Ok(()) => reply.extend(b"]}}"),
        // The review is well formed, and the API server shows its user the message of a failure.
        Err((index, error @ ConversionError::UnknownVersion { .. })) => {
            let result =
                json!({"status": "Failure", "message": format!("objects[{index}]: {error}")});
            reply = format!(r#"{opening}"result":{result}}}}}"#).into_bytes();
        }
        Err((index, error)) => {
            return Err(Rejection::malformed(format!("objects[{index}]: {error}")));
        }
    }
    // The memory limit counts a reply by its length, which a padded request would leave far below its room.
    reply.shrink_to_fit();
    Ok(reply)
}

impl<'a> ConversionRequest<'a> {
    fn parse(text: &'a str) -> Result<Self, Rejection> {
        let mut objects = Vec::<&str>::new();
        let keep = |object| {
            // One too short to convert ends the review, and millions more would take many times their size.
            if objects
                .last()
                .is_none_or(|last| last.len() >= SHORTEST_OBJECT.len())
            {
                objects.push(object);
            }
        };
        let cut = Scanner::cut(text, &["request", "objects"], |scanner| scanner.items(keep));
        // A copy of the rest spares the objects a second scan. The memory limit leaves no room for a large one.
        let is_small = |rest: &[&str; 3]| rest.iter().all(|piece| piece.len() < BULK_BYTES);
        let envelope = cut
            .map(|(_, rest)| rest)
            .filter(is_small)
            .map(|rest| rest.concat());
        let request = Review::parse(envelope.as_deref().unwrap_or(text), API_VERSION, KIND)?;
        cut.map(|_| Self { objects, ..request })
            .ok_or_else(|| Rejection::malformed("request.objects must be a list"))
    }

    fn write_all(&self, kind: &Kind, reply: &mut Vec<u8>) -> Result<(), Failure> {
        let mut start = 0;
        let mut theirs = Vec::new();
        while start + ROUND <= self.objects.len() {
            let middle = start + ROUND / 2;
            let end = start + ROUND;
            let (first, second) = side_by_side(
                || self.write(kind, start..middle, reply),
                || self.write(kind, middle..end, &mut theirs),
            );
            first.and(second)?;
            reply.append(&mut theirs);
            start = end;
        }
        self.write(kind, start..self.objects.len(), reply)
    }

    fn write(&self, kind: &Kind, places: Range<usize>, text: &mut Vec<u8>) -> Result<(), Failure> {
        places.into_iter().try_for_each(|index| {
            text.extend((index > 0).then_some(b','));
            kind.write_converted(self.objects[index], &self.desired_api_version, text)
                .map_err(|error| (index, error))
        })
    }
}

/// An empty buffer for a reply of about this size, with its page faults behind it.
fn room(bytes: usize) -> Vec<u8> {
    let mut reply = Vec::with_capacity(bytes + bytes / 8);
    reply.resize(bytes, b' ');
    reply.clear();
    reply
}

fn side_by_side<A, B: Send>(ours: impl FnOnce() -> A, theirs: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let helper = scope.spawn(theirs);
        (
            ours(),
            helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
        )
    })
}
